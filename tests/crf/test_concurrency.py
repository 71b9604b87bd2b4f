import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from maskwright import threads
from maskwright.crf import SOLVERS, dense_crf


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("labels", [2, 18])
def test_results_are_identical_for_any_number_of_threads(scene, monkeypatch, solver, labels):
    photo, probs, _ = scene(labels, 251, 283)  # enough pixels for four bands
    results = []
    for count in "125":
        monkeypatch.setenv("OMP_NUM_THREADS", count)
        results.append(dense_crf(photo, probs, solver, qp_iterations=4).tobytes())
    assert len(set(results)) == 1


def test_calls_from_several_threads_do_not_disturb_each_other(scene, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    scenes = [scene(2 + seed % 2, 130, 150 + seed, seed)[:2] for seed in range(8)]
    expected = [dense_crf(*pair) for pair in scenes]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda pair: dense_crf(*pair), scenes))
    nested = threads.run_each(lambda pair: dense_crf(*pair), scenes)
    assert all(map(np.array_equal, results + nested, expected * 2))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_forked_data_loader_workers_after_the_parent_used_its_threads(scene, monkeypatch):
    from torch.utils.data import DataLoader

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    photo, probs, _ = scene(2, 130, 150)
    expected = {solver: dense_crf(photo, probs, solver) for solver in SOLVERS}
    loader = DataLoader(
        SOLVERS,
        num_workers=2,
        collate_fn=lambda batch: dense_crf(photo, probs, batch[0]),
        multiprocessing_context="fork",
        timeout=300,
    )
    assert all(np.array_equal(a, b) for a, b in zip(loader, expected.values(), strict=True))


def test_spawned_workers(scene):
    pair = scene(2)[:2]
    expected = dense_crf(*pair)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert np.array_equal(pool.apply(dense_crf, pair), expected)


def test_a_new_process_compiles_nothing_and_loads_no_torch(scene):
    dense_crf(*scene(2)[:2])
    script = """
import sys, numpy as np
from maskwright.crf import CrfParameters
assert "numba" not in sys.modules
from maskwright.crf import dense_crf
dense_crf(np.zeros((9, 7, 3), np.uint8), np.full((9, 7), 0.6))
from maskwright.crf.mean_field_kernels import two_label_update_pass as kernel
assert kernel.stats.cache_hits and not kernel.stats.cache_misses
assert not {"torch", "skimage"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's cache folder")
@pytest.mark.parametrize("has_home", [True, False])
def test_kernels_work_where_their_folder_cannot_be_written(tmp_path, has_home):
    (tmp_path / "__pycache__").touch()  # a file in its place blocks even root
    (tmp_path / "double.py").write_text(
        "from maskwright.threads import compiled\nassert compiled(lambda x: 2 * x)(4) == 8"
    )
    home = tmp_path / ("home" if has_home else "__pycache__")
    environment = {**os.environ, "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, tmp_path / "double.py"], check=True, env=environment)
    assert bool(list(tmp_path.rglob("*.nbi"))) == has_home


def test_a_failing_job_raises_in_the_caller(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert threads.run_ranges(lambda *span: span, 10) == [(0, 3), (3, 6), (6, 10)]
    with pytest.raises(ZeroDivisionError):
        threads.run_each(lambda x: 1 / x, [3, 2, 1, 0, 4])
