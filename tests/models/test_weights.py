import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from maskwright.errors import InputError
from maskwright.models import cache
from maskwright.models.sam import load_sam
from maskwright.models.weights import DINO, SAM, find_weights


def python(code, **variables):
    command, environment = [sys.executable, "-c", code], {**os.environ, **variables}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_a_failing_hub_is_reported_within_seconds_and_with_its_cause(tmp_path):
    class Failing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(503)

    with HTTPServer(("127.0.0.1", 0), Failing) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        start = time.monotonic()
        done = python(
            "from maskwright.models.weights import *; find_weights(SAM)",
            HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}",
            HF_HUB_CACHE=str(tmp_path),
            HF_HUB_OFFLINE="0",
            MASKWRIGHT_WEIGHTS="",
            NO_PROXY="127.0.0.1",
        )
        hub.shutdown()
    line = done.stderr.splitlines()[-1]
    assert "cannot download" in line and "503" in line and f"FOLDER/{SAM}.safetensors" in line
    assert time.monotonic() - start < 20


def test_the_file_that_a_weights_folder_lacks_is_named(tmp_path):
    with pytest.raises(InputError, match=r"sam2\.1-hiera-tiny\.safetensors: no such file"):
        load_sam("cpu", tmp_path)


def test_damaged_weights_are_named(tmp_path):
    (tmp_path / f"{DINO}.safetensors").write_bytes(b"half a file")
    with pytest.raises(InputError, match="damaged"):
        find_weights(DINO, tmp_path)


def test_later_runs_do_not_import_torch():
    code = """if True:
        import sys, numpy as np, maskwright as mw
        photo = np.zeros((40, 60, 3), np.uint8)
        photo[10:30, 20:40] = 200
        mw.segment_set([photo, photo[::-1]], {0: photo[..., 0] > 0}, device="cpu")
        print("torch" in sys.modules)"""
    assert python(code).stdout == "False\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_child_runs_a_network_that_its_parent_ran_and_ends():
    code = """if True:
        import os, signal, sys, time, numpy as np
        from maskwright.models.dino import load_backbone
        photo = np.random.default_rng(0).integers(0, 255, (40, 60, 3), np.uint8)
        expected = load_backbone("cpu").encode(photo, 50)
        time.sleep(0.2)  # until the runtime's threads wait
        if not (child := os.fork()):
            sys.exit(not np.array_equal(load_backbone("cpu").encode(photo, 50), expected))
        signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
        signal.alarm(60)
        print(os.waitpid(child, 0)[1])"""
    assert python(code, OMP_NUM_THREADS="2").stdout == "0\n"


TINY = """
import torch
from maskwright.models.graph import Graph

def graphs(weights):
    with open(weights.with_name("log"), "a") as log:
        log.write("x")
    return {"double": Graph(torch.nn.Identity(), lambda _, x: (2 * x,), {"x": [(3,)]})}
"""


@pytest.fixture
def weights(tmp_path, monkeypatch):
    monkeypatch.setenv("MASKWRIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "tiny_network.py").write_text(TINY)
    (weights := tmp_path / "weights").write_text("first")
    return weights


def test_a_cache_that_cannot_be_written_is_named_and_done_without(tmp_path, weights, capsys):
    (tmp_path / "cache").write_text("not a folder")
    assert list(cache.exported_graphs("tiny_network", "numpy", weights)) == ["double"]
    assert "MASKWRIGHT_CACHE" in capsys.readouterr().err


def test_the_cache_is_built_once_and_again_when_damaged_or_outdated(tmp_path, weights):
    def load(_=None):
        return cache.exported_graphs("tiny_network", "numpy", weights)

    def exports():
        return len((tmp_path / "log").read_text())

    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(load, range(2))
    assert one == other == load() and list(one) == ["double"] and exports() == 1

    (path,) = (tmp_path / "cache").glob("*.zip")
    content = bytearray(path.read_bytes())
    content[60] ^= 1
    path.write_bytes(content)
    assert load() == one and exports() == 2

    weights.write_text("replaced")
    assert load() == one and exports() == 3
