import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle

import maskwright as mw
from maskwright.cli import main
from maskwright.files.coco_results import decode_mask, encode_rle

CRF = ("--method", "mean_field")


@pytest.fixture
def folder(tmp_path, scene, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("photos/cam", "given"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("a", "cam/é", "0007"):
        Image.fromarray(scene[0]).save(f"photos/{name}.png")
    images = [
        {"id": n, "file_name": f"{s}.png"} for n, s in enumerate(["a", "cam/é", "0007", "gone"])
    ]
    text = json.dumps({"images": images}, ensure_ascii=False, indent=1).replace("\n", "\r\n")
    (tmp_path / "images.json").write_bytes(text.encode("utf-8-sig"))
    return tmp_path


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["refine", "photos", *arguments])
    return stop.value.code


def run_coco(folder, entries, *options):
    (folder / "results.json").write_text(json.dumps(entries), encoding="utf-8-sig")
    return run("results.json", "-o", "out", "--annotations", "images.json", *CRF, *options)


def load(path):
    return json.loads(path.read_text())


def test_binary_masks_and_the_report(folder, scene):
    photo, _, rough = scene
    Image.fromarray((rough == 3).astype(np.uint8)).save("given/a_mask.png")
    Image.fromarray(rough == 3).save("given/0007.png")
    assert run("given", "-o", "out") == 0
    expected = mw.refine(photo, rough == 3)
    for stem in ("a", "0007"):
        assert (np.array(Image.open(f"out/masks/{stem}.png")) == 255 * expected).all()
    report = load(folder / "out/report.json")
    assert report["notes"] == ["Photos with no prediction: 1."]
    assert report["photos"][0]["changed"] == pytest.approx(
        np.sum(expected != (rough == 3)) / np.sum(expected | (rough == 3)), abs=1e-4
    )
    assert (folder / "out/report.html").read_text().count("data:image/jpeg") == 4
    assert run("given", "-o", "out") == 2


@pytest.mark.parametrize("classes", [(15,), (1, 15)])
def test_a_class_keeps_its_number_where_it_is_alone(folder, scene, classes):
    for stem, label in zip(("a", "0007"), classes, strict=False):
        Image.fromarray((scene[2] == 3) * np.uint8(label)).save(f"given/{stem}.png")
    assert run("given", "-o", "out", *CRF) == 0
    for stem, label in zip(("a", "0007"), classes, strict=False):
        assert np.unique(Image.open(f"out/masks/{stem}.png")).tolist() == [0, label]


def test_scores_with_tuned_parameters(folder, scene, capsys):
    photo, _, rough = scene
    scores = (0.1 + 0.7 * (rough == np.array([0, 3, 7])[:, None, None])).astype(np.float16)
    np.save("given/a.npy", scores[None])
    np.save("given/é.npy", rough.astype(np.int64))
    np.save("given/0007.npy", 9 * scores - 4)
    (folder / "crf.json").write_text('{"solver": "qp", "parameters": {"bilateral_weight": 7}}')
    assert run("given", "-o", "out", "--parameters", "crf.json") == 1
    assert "0007.npy: the values run from" in capsys.readouterr().err
    expected = mw.dense_crf(photo, scores, "qp", bilateral_weight=7)
    assert np.array_equal(np.load("out/scores/a.npy"), expected[None])
    assert (np.array(Image.open("out/masks/a.png")) == expected.argmax(0)).all()
    labels = np.load("out/scores/cam/é.npy")
    assert (labels.dtype, np.unique(labels).tolist()) == (np.int64, [0, 3, 7])
    assert run("out/scores", "-o", "out", "--overwrite", *CRF) == 2  # it would replace its input


def test_arrays_of_instances_and_of_high_class_numbers(folder, scene):
    photo, _, rough = scene
    instances = np.array([rough == 3, rough == 7])
    np.save("given/a.npy", instances)
    np.save("given/0007.npy", rough[None].astype(np.int64) * 20)
    assert run("given", "-o", "out", *CRF) == 0
    refined = np.load("out/scores/a.npy")
    assert refined.dtype == bool
    assert np.array_equal(refined, mw.refine(photo, instances, "mean_field"))
    assert np.array_equal(Image.open("out/masks/a.png"), refined[0] + 2 * refined[1])
    assert np.unique(Image.open("out/masks/0007.png")).tolist() == [0, 60, 140]
    assert np.array_equal(np.load("out/scores/0007.npy")[0], Image.open("out/masks/0007.png"))


def test_class_one_beside_unscored_pixels_is_no_binary_mask(folder, scene):
    labels = (scene[2] == 3).astype(np.uint8)
    labels[:4] = 255
    Image.fromarray(labels).save("given/a.png")
    assert run("given", "-o", "out", *CRF) == 0
    refined = np.array(Image.open("out/masks/a.png"))
    assert refined[30, 28] == 1
    assert np.array_equal(refined == 255, labels == 255)

    disc = labels[4:] * np.uint8(255)
    band = cv2.morphologyEx(disc, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    Image.fromarray(np.pad(np.where(band, 128, disc), [(4, 0), (0, 0)])).save("given/a.png")
    assert run("given", "-o", "trimap", *CRF) == 0
    assert np.unique(Image.open("trimap/masks/a.png")).tolist() == [0, 255]


def test_every_coco_entry_comes_back_in_order(folder, scene):
    photo, _, rough = scene
    dot = np.zeros((60, 110), bool)
    dot[59, 0] = True
    flat = np.concatenate([[0], (rough == 7).ravel("F")])
    runs = np.diff(np.flatnonzero(np.diff(flat)), prepend=0, append=rough.size).tolist()
    masks = [
        (1, encode_rle(rough == 3)),
        (0, [[69, 19, 99, 19, 99, 45, 69, 45], [1, 1, 2, 2]]),
        (3, encode_rle(rough == 3)),  # its photo is missing
        (1, {"size": [60, 110], "counts": runs}),
        (0, encode_rle(dot)),
        (0, encode_rle(dot & False)),
        (0, []),
    ]
    entries = [
        {"score": 0.1 * n, "segmentation": mask, "image_id": image, "bbox": [1.5], "note": "é<b>"}
        for n, (image, mask) in enumerate(masks)
    ]
    assert run_coco(folder, entries) == 0
    results = load(folder / "out/results.json")
    assert [list(entry) for entry in results] == [list(entry) for entry in entries]
    assert [e | {"segmentation": 0} for e in results] == [e | {"segmentation": 0} for e in entries]
    assert [results[n] for n in (2, 4, 5, 6)] == [entries[n] for n in (2, 4, 5, 6)]
    for number, label in [(0, 3), (1, 7), (3, 7)]:
        expected = mw.refine(photo, rough == label, "mean_field")
        assert (rle.decode(results[number]["segmentation"]) == expected).all()

    assert run_coco(folder, entries, "--overwrite", "--min-score", "0.25") == 0
    assert load(folder / "out/results.json") == entries[:3] + results[3:]


def test_no_detections(folder):
    assert run_coco(folder, []) == 0
    assert load(folder / "out/results.json") == []


def test_cocos_own_file_names_need_no_annotations(folder, scene):
    entry = {"image_id": 7, "segmentation": encode_rle(scene[2] == 3)}
    (folder / "results.json").write_text(json.dumps([entry]))
    assert run("results.json", "-o", "out", *CRF) == 2  # 0007.png may be any image
    (folder / "photos/0007.png").rename("photos/000000000007.png")
    assert run("results.json", "-o", "out", *CRF) == 0
    (refined,) = load(folder / "out/results.json")
    assert refined != entry

    elsewhere = entry | {"image_id": 8}
    (folder / "results.json").write_text(json.dumps([elsewhere, entry]))
    assert run("results.json", "-o", "part", *CRF) == 0
    assert load(folder / "part/results.json") == [elsewhere, refined]


def test_a_model_that_ignored_exif(folder, scene):
    photo, truth, rough = scene
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(photo).save("photos/a.png", exif=exif)
    assert run_coco(folder, [{"image_id": 0, "segmentation": encode_rle(rough == 7)}]) == 0
    (entry,) = load(folder / "out/results.json")
    assert np.sum(rle.decode(entry["segmentation"]) != (truth == 7)) < 30


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"annotations": []}, "not a COCO results file"),
        ([{"image_id": 0, "bbox": [0, 0, 1, 1]}], "no entry has a segmentation"),
        ([{"image_id": 9, "segmentation": [[0, 0, 5, 0, 5, 5]]}], "image id 9"),
        ([{"image_id": 3, "segmentation": [[0, 0, 5, 0, 5, 5]]}], "such as gone.png"),
        ([{"image_id": 0, "segmentation": [[0, 0, 1e9, 0, 5, 5]]}], "far outside"),
        ([{"image_id": 0, "segmentation": {"size": [6, 11], "counts": [66]}}], "11×6 but"),
        ([{"image_id": 0, "segmentation": {"size": [60, 110], "counts": "52"}}], "do not add up"),
    ],
)
def test_bad_results_are_one_line(folder, capsys, content, message):
    assert run_coco(folder, content) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (folder / "out/results.json").exists()


@pytest.mark.parametrize("seed", range(5))
def test_rle_reads_as_pycocotools_reads_it(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(1, 200, 2)) < 0.1**seed
    assert (decode_mask(rle.encode(np.asfortranarray(mask, np.uint8)), mask.shape) == mask).all()


def test_two_processes_and_a_resumed_run_give_what_one_run_gives(folder, scene):
    entries = [
        {"image_id": image, "segmentation": encode_rle(np.roll(scene[2], image, 0) == label)}
        for label in (3, 7)
        for image in (2, 0, 1)
    ]
    (folder / "results.json").write_text(json.dumps(entries))
    command = ["results.json", "--annotations", "images.json", "-o"]
    assert run(*command, "one") == 0

    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    here = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    program = ["-m", "maskwright", "refine", "photos"]
    subprocess.run([*torchrun, *here, *program, *command, "two"], check=True)

    whole = (folder / "photos/a.png").read_bytes()
    (folder / "photos/a.png").write_bytes(whole[:500])
    assert run(*command, "resumed") == 1
    assert load(folder / "resumed/results.json")[1] == entries[1]
    (folder / "photos/a.png").write_bytes(whole)
    assert run(*command, "resumed", "--resume") == 0

    for other in ("two", "resumed"):
        assert load(folder / other / "results.json") == load(folder / "one/results.json") != entries
        assert (
            load(folder / other / "report.json")["photos"]
            == load(folder / "one/report.json")["photos"]
        )


def test_a_coco_data_set_comes_back_with_new_areas_and_boxes(folder, scene):
    document = json.loads((folder / "images.json").read_text("utf-8-sig"))
    entry = {"id": 5, "image_id": 0, "category_id": 2, "area": 1, "bbox": [0, 0, 1, 1]}
    entry["segmentation"] = encode_rle(scene[2] == 7)
    document |= {"categories": [{"id": 2, "name": "bar"}]}
    document["annotations"] = [entry, entry | {"id": 6, "iscrowd": 1}]
    (folder / "set.json").write_text(json.dumps(document))
    assert run("set.json", "-o", "out", *CRF) == 0
    result = load(folder / "out/annotations.json")
    refined, crowd = result["annotations"]
    assert (refined["id"], refined["bbox"]) == (5, [68, 18, 30, 26])
    assert refined["area"] == rle.area(refined["segmentation"])
    assert crowd == document["annotations"][1]
    assert result | {"annotations": 0} == document | {"annotations": 0}


def test_yolo_instances_stay_instances_with_their_names(folder, scene):
    bar = np.array([[69, 19], [99, 19], [99, 45], [69, 45]]) / (110, 60)
    disc = (29, 31) + 18 * np.array([(np.cos(t), np.sin(t)) for t in np.arange(0, 6.2, 0.4)])
    lines = [" ".join(map(str, [0, *points.ravel()])) for points in (bar, disc / (110, 60))]
    (folder / "given/a.txt").write_text("\n".join(lines))
    (folder / "given/data.yaml").write_text("names: [toy]")
    assert run("given", "-o", "out", "--format", "coco", *CRF) == 0
    result = load(folder / "out/coco/annotations.json")
    assert [category["name"] for category in result["categories"]] == ["toy"]
    for entry, label in zip(result["annotations"], (7, 3), strict=True):
        assert np.sum(rle.decode(entry["segmentation"]) != (scene[1] == label)) < 30


def test_no_object_keeps_a_transparent_pixel(folder, scene):
    rgba = np.dstack([scene[0], np.tile((np.arange(110) < 90) * np.uint8(255), (60, 1))])
    Image.fromarray(rgba).save("photos/a.png")
    Image.fromarray(scene[2] == 7).save("given/a.png")
    assert run("given", "-o", "out", *CRF) == 0
    for mask in np.array(Image.open("out/masks/a.png")), mw.refine(rgba, scene[2] == 7, "qp"):
        assert mask[30, 80]
        assert not mask[:, 90:].any()
