import numpy as np

from maskwright.crf import dense_crf, memory


def test_memory_is_reused_only_after_its_last_view_has_gone():
    memory._spare.clear()
    first = memory.aligned(300, 500)
    address, view = first.ctypes.data, first[5:].T.view(np.int32)
    assert address % 64 == 0
    del first
    second = memory.aligned(300, 500)
    assert not np.shares_memory(second, view)
    del view
    assert memory.aligned(300, 499).ctypes.data == address


def test_kept_memory_is_bounded():
    memory._spare.clear()
    for size, most in [(5_000_000, 2**27), (33_000_000, 2**29)]:
        arrays = [memory.aligned(size) for _ in range(20)]
        del arrays
        assert most // 2 < sum(map(len, memory._spare)) <= most
    memory._spare.clear()


def test_old_contents_and_later_calls_change_no_result(scene):
    photo, probs, _ = scene(5, 131, 157)
    for solver in ("mean_field", "qp_h"):
        first = dense_crf(photo, probs, solver)
        kept = first.copy()
        dense_crf(photo, probs[::-1], solver)
        for owner in memory._spare.copy():  # the collector may add to it meanwhile
            owner.fill(255)  # NaN, as float32
        assert np.array_equal(dense_crf(photo, probs, solver), kept)
        assert np.array_equal(first, kept)
