import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import maskwright as mw
from maskwright.cli import main
from maskwright.metrics.saliency import to_levels


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def lab(photos, out, *flags):
    return run("saliency", photos, "-o", out, "--features", "lab", *flags)


def maps_in(out):
    paths = sorted((out / "maps").rglob("*.png"))
    return {p.relative_to(out / "maps").as_posix(): np.array(Image.open(p)).tolist() for p in paths}


def report_of(out):
    return json.loads((out / "report.json").read_text())


def test_the_default_is_the_functions_deep_map(tmp_path, pasted):
    photo, _ = pasted("gravel", ("chelsea", (100, 200), 65))
    Image.fromarray(photo).save(tmp_path / "cat.png")
    assert run("saliency", tmp_path / "cat.png", "-o", tmp_path / "out") == 0
    assert maps_in(tmp_path / "out") == {"cat.png": to_levels(mw.saliency(photo)).tolist()}


def test_files_as_users_save_them(tmp_path, scene, capsys):
    photo, _ = scene((48, 64))
    grey, picture, folder = photo[..., 0], Image.fromarray(photo), tmp_path / "photos"
    (folder / "cam 1").mkdir(parents=True)
    picture.save(folder / "a.png")
    picture.save(folder / "a.PPM")
    picture.save(folder / "cam 1" / "é照片.webp", lossless=True)
    picture.convert("RGBA").save(folder / "alpha.png")
    picture.convert("CMYK").save(folder / "cmyk.tif")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(photo)).save(folder / "turned.png", exif=exif)
    Image.fromarray(grey.astype(np.uint16) * 257).save(folder / "deep.png")
    Image.new("RGB", (8, 9), "teal").save(folder / "flat.JPG")
    Image.fromarray(grey).save(folder / "alpha_mask.png")
    (folder / "Thumbs.db").write_text("not a photo")
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:900])
    (folder / "empty.jpg").touch()

    assert lab(folder, folder / "out") == 1
    same = ["a.png.png", "a.PPM.png", "cam 1/é照片.png", "alpha.png", "cmyk.png", "turned.png"]
    assert maps_in(folder / "out") == {
        **dict.fromkeys(same, to_levels(mw.saliency(photo, "lab")).tolist()),
        "deep.png": to_levels(mw.saliency(grey, "lab")).tolist(),
        "flat.png": [[0] * 8] * 9,
    }
    report, errors = report_of(folder / "out"), capsys.readouterr().err
    assert [row["name"] for row in report["failed"]] == ["cut.png", "empty.jpg"]
    assert {"Thumbs.db", "alpha_mask.png"} <= {row["name"] for row in report["skipped"]}
    assert "cut.png" in errors
    assert "empty.jpg" in errors


def test_a_used_folder_is_refused_and_a_resumed_run_does_only_the_rest(dataset, tmp_path):
    out = tmp_path / "out"
    assert lab(dataset / "images", out) == 0
    whole, written = maps_in(out), (out / "maps" / "0.png").stat().st_mtime_ns
    assert lab(dataset / "images", out) == 2
    assert run("saliency", dataset / "images", "-o", out, "--resume") == 2  # other features
    (out / "maps" / "1.png").unlink()
    assert lab(dataset / "images", out, "--resume") == 0
    assert maps_in(out) == whole
    assert (out / "maps" / "0.png").stat().st_mtime_ns == written


def test_missing_weights_stop_the_command_before_it_writes(dataset, tmp_path, capsys):
    out = tmp_path / "out"
    assert run("saliency", dataset / "images", "-o", out, "--weights", tmp_path / "none") == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not out.exists()


def test_score_reads_the_maps(dataset, tmp_path, capsys):
    lab(dataset / "images", tmp_path / "out")
    capsys.readouterr()
    assert run("score", tmp_path / "out", dataset / "masks", "--json") == 0
    assert json.loads(capsys.readouterr().out)["mean"]["max_f"] > 0.97


def test_lab_imports_no_network_runtime():
    code = (
        "import sys, numpy, maskwright; maskwright.saliency(numpy.eye(9, 12), 'lab'); "
        "assert not {'torch', 'onnxruntime'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_two_processes_give_the_same_as_one(dataset, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    lab(dataset / "images", one)
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command = ["-m", "maskwright", "saliency", dataset / "images", "-o", two, "--features", "lab"]
    subprocess.run([*launch, "--local-addr=127.0.0.1", *command], check=True, timeout=600)
    assert maps_in(two) == maps_in(one)
    assert report_of(two) == report_of(one)
