"""The job runner in real processes: killed, interrupted, and shared under torchrun."""

import json
import signal
import subprocess
import sys
import time

import pytest
from PIL import Image

SCRIPT = """
import os, sys, time
from pathlib import Path
from maskwright.cli.job import Job
from maskwright.files.photos import find_photos
from maskwright.objects import Objects

def work(index, photo):
    with open(sys.argv[1] + ".log", "a") as log:
        print(os.environ.get("RANK", 0), index, file=log)
    if index >= int(sys.argv[2]):
        time.sleep(60)
    return lambda: job.outcome(index, photo, Objects([photo[..., 0] > photo[..., 1]]), index / 30)

photos = find_photos(Path("photos"))
with Job("test", photos, Path(sys.argv[1]), resume=True, order="confidence") as job:
    job.map(work)
"""
COUNT = 24


@pytest.fixture
def start(capture, tmp_path):
    capture(*(f"{number:02}.jpg" for number in range(COUNT)))
    (tmp_path / "job.py").write_text(SCRIPT)

    def launch(out, stall_at=COUNT, launcher=()):
        command = [sys.executable, *launcher, "job.py", out, str(stall_at)]
        return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)

    return launch


def visible(files):
    return {name: data for name, data in files.items() if "/." not in f"/{name}"}


def work_done(tmp_path, out):
    log = tmp_path / f"{out}.log"
    return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


def test_kills_at_any_moment_leave_whole_files_and_lose_little(start, snapshot, tmp_path):
    inputs = snapshot("photos")
    start("unbroken").communicate()
    whole = visible(snapshot("unbroken"))
    moments = (1, 6, 12, 18)
    for moment in moments:
        process = start("out", stall_at=COUNT - 1)
        while len(work_done(tmp_path, "out")) < moment and process.poll() is None:
            time.sleep(0.001)
        process.kill()
        process.communicate()
        assert visible(snapshot("out")).items() <= whole.items()
    start("out").communicate()
    assert visible(snapshot("out")) == whole and snapshot("photos") == inputs
    assert not list((tmp_path / "out").rglob("*.part"))
    assert len(work_done(tmp_path, "out")) <= COUNT + 4 * len(moments)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send one process a Ctrl-C")
def test_ctrl_c_finishes_the_pending_writes(start, tmp_path):
    process = start("out", stall_at=5)
    while len(work_done(tmp_path, "out")) < 6 and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert "--resume" in process.communicate()[1]
    masks = sorted((tmp_path / "out/masks").iterdir())
    assert [Image.open(path).size for path in masks] == [(128, 96)] * 5


def test_two_processes_share_the_photos_and_write_one_report(start, snapshot, tmp_path):
    damaged = tmp_path / "photos/03.jpg"  # in the second process's share
    damaged.write_bytes(damaged.read_bytes()[:2000])
    torchrun = ("-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2")
    start("one").communicate()
    errors = start("two", launcher=(*torchrun, "--local-addr=127.0.0.1")).communicate()[1]
    assert visible(snapshot("two")) == visible(snapshot("one")), errors
    assert sorted(work_done(tmp_path, "two"), key=lambda line: int(line[1])) == [
        [str(index % 2), str(index)] for index in range(COUNT) if index != 3
    ]
    assert json.loads(snapshot("two")["report.json"])["failed"][0]["name"] == "03.jpg"
