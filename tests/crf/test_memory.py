import multiprocessing
from functools import cache

import numpy as np
import pytest

from maskwright.crf import dense_crf, memory


def test_memory_is_reused_only_after_its_last_view_has_gone():
    memory._arena.cache_clear()
    first = memory.aligned(300, 500)
    address, view = first.ctypes.data, first[5:].T.view(np.int32)
    assert address % 64 == 0
    del first
    second = memory.aligned(300, 500)
    assert not np.shares_memory(second, view)
    del view
    assert memory.aligned(300, 499).ctypes.data == address


def test_live_arrays_never_overlap_and_a_full_region_still_gives_arrays(monkeypatch):
    monkeypatch.setattr(memory, "_REGION", 2**22)
    monkeypatch.setattr(memory, "_arena", cache(memory._Arena))
    random, live, outside = np.random.default_rng(0), {}, 0
    region = np.frombuffer(memory._arena().region, np.uint8)
    for turn in range(300):
        array = memory.aligned(int(random.integers(30_000, 200_000)))
        array[:] = turn
        live[random.integers(12)] = array, turn
        outside += not np.shares_memory(array, region)
        assert array.ctypes.data % 64 == 0
        assert all(old.min() == old.max() == value for old, value in live.values())
    assert 0 < outside < 200


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_does_not_write_to_its_parents_arrays():
    array = memory.aligned(300, 500)
    array.fill(1)
    child = multiprocessing.get_context("fork").Process(target=array.fill, args=(2,))
    child.start()
    child.join()
    assert child.exitcode == 0 and (array == 1).all()


def test_old_contents_and_later_calls_change_no_result(scene):
    photo, probs, _ = scene(5, 131, 157)
    for solver in ("mean_field", "qp_h"):
        first = dense_crf(photo, probs, solver)
        kept = first.copy()
        dense_crf(photo, probs[::-1], solver)
        free = [memory.aligned(2**15) for _ in range(200)]
        for array in free:
            array.fill(np.nan)
        del free, array
        assert np.array_equal(dense_crf(photo, probs, solver), kept)
        assert np.array_equal(first, kept)
