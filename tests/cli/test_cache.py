"""OUT's cache: a correction repeats little, and gives the masks of a fresh run."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import sleep

import cv2
import numpy as np
import pytest
from PIL import Image

from maskwright.models.cached import MemoryCache, key_of
from maskwright.models.runtime import Network
from maskwright.workspace import cache as module
from maskwright.workspace.cache import DiskCache
from maskwright.workspace.store import Store

SEGMENT = ("segment", "photos", "--quality", "fast", "--no-track", "--overwrite")


@pytest.fixture
def calls(monkeypatch):
    """Count the runs of each graph."""
    counts, run = Counter(), Network.run

    def counted(network, graph, *inputs):
        counts[graph] += 1
        return run(network, graph, *inputs)

    monkeypatch.setattr(Network, "run", counted)
    return counts


@pytest.fixture
def open_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(DiskCache, "_maker", b"")
    monkeypatch.setattr(module, "SPARED_DISK", 0)
    return lambda is_shared=False: DiskCache(Store(tmp_path), None, None, is_shared)


def misses(cache, numbers):
    """Ask for an entry of 10 kB for each number, and return those that had to be computed."""
    missed = []
    for number in numbers:
        wanted = np.full((50, 25), number, np.int64)
        (found,) = cache.once("crops", bytes([number]), lambda: missed.append(number) or [wanted])  # noqa: B023
        assert np.array_equal(found, wanted)
    return missed


def test_a_correction_encodes_less_and_equals_a_fresh_run(cli, capture, snapshot, report, calls):
    truth = capture("a.jpg", "b.jpg", "c.jpg")
    strokes = np.zeros((96, 128, 3), np.uint8)
    strokes[cv2.erode(truth["a.jpg"].view(np.uint8), np.ones((13, 13))) > 0] = 0, 255, 0
    Image.fromarray(strokes).save("a.png")
    first, both = ("--strokes", "a.png"), ("--strokes", "a.png", "--prior", "truth/b.png")
    cli(*SEGMENT, *first, "-o", "out")
    calls.clear()
    assert cli(*SEGMENT, *first, "-o", "out").code == 0 and not calls
    cli(*SEGMENT, *both, "-o", "out")
    assert calls.pop("encode", 0) <= 2
    cli(*SEGMENT, *both, "-o", "fresh")
    assert calls["encode"] >= 7
    assert snapshot("out/masks") == snapshot("fresh/masks") and report() == report("fresh")


def test_a_set_larger_than_the_cache_still_finds_most_of_it(open_cache, monkeypatch, tmp_path):
    monkeypatch.setitem(module.BUDGETS, "crops", 205_000)
    for numbers in (range(50), range(100, 150)):  # the second set must displace the first
        for _ in range(6):
            (cache := open_cache()).trim()
            missed = misses(cache, numbers)
            assert sum(path.stat().st_size for path in tmp_path.rglob("*.npz")) <= 205_000
            sleep(0.01)
        assert 30 <= len(missed) <= 36


def test_damaged_entries_are_computed_again(open_cache, tmp_path):
    assert misses(open_cache(), [1, 2, 3, 4, 1]) == [1, 2, 3, 4]
    flipped, short, empty, _ = tmp_path.rglob("*.npz")
    data = flipped.read_bytes()
    flipped.write_bytes(data[:5000] + b"!" + data[5001:])
    os.truncate(short, 5000)
    empty.write_bytes(b"")
    assert len(misses(open_cache(), [1, 2, 3, 4])) == 3 and not misses(open_cache(), [1, 2, 3, 4])


def test_no_damaged_byte_gives_a_part_of_an_entry(open_cache, tmp_path):
    cache, arrays = open_cache(), [np.arange(3), np.ones(2)]
    cache.once("crops", b"", lambda: arrays)
    (path,) = tmp_path.rglob("*.npz")
    data = path.read_bytes()
    for at in range(len(data)):
        path.write_bytes(data[:at] + bytes([data[at] ^ 128]) + data[at + 1 :])
        assert key_of(cache.once("crops", b"", lambda: arrays)) == key_of(arrays)


@pytest.mark.usefixtures("open_cache")
@pytest.mark.parametrize("how", ["deleted", "changed", "added"])
def test_it_keeps_nothing_of_a_photo_that_is_gone(cli, capture, by_colour, view, how):
    capture("a.jpg", "b.jpg", "c.jpg")
    command = (*SEGMENT[:-1], "--prior", "truth/a.png", "-o", "out")
    cli(*command)
    misses(DiskCache(Store(Path("out")), None, None, False), [1])
    (entry,) = Path("out").rglob("*.npz")
    if how == "deleted":
        os.remove("photos/c.jpg")
    else:
        Image.fromarray(view(9)[0]).save("photos/c.jpg" if how == "changed" else "photos/d.jpg")
    assert cli(*command, "--resume").code == 0 and entry.exists() == (how == "added")


def test_a_nearly_full_disk_is_left_to_the_results(open_cache, monkeypatch, tmp_path):
    monkeypatch.setattr(module, "SPARED_DISK", 10**18)
    assert misses(open_cache(), [1, 1]) == [1, 1] and not list(Path(tmp_path).rglob("*.npz"))


def test_writers_that_share_it_compute_each_entry_once(open_cache):
    with ThreadPoolExecutor(3) as pool:
        missed = pool.map(misses, [open_cache(is_shared=True) for _ in range(3)], [range(20)] * 3)
    assert sorted(number for some in missed for number in some) == list(range(20))


def test_the_memory_cache_keeps_the_latest_and_shares_no_array(monkeypatch):
    monkeypatch.setattr("maskwright.models.cached.MEMORY_BUDGETS", {"crops": 25_000})
    cache = MemoryCache()
    assert misses(cache, [1, 2, 1, 3, 1, 2]) == [1, 2, 3, 2]
    cache.once("crops", bytes([2]), pytest.fail)[0][:] = 0
    assert not misses(cache, [2])
    assert cache.once("crops", b"large", lambda: [np.ones(10**4)])[0].all()


def test_keys_tell_shapes_types_and_nesting_apart():
    zeros = np.zeros((2, 6), np.int32)
    arrays = [zeros, zeros.reshape(3, 4), zeros.view(np.float32), zeros + 1]
    parts = [*([one] for one in arrays), [1, 23], [12, 3], [(1,), 23], ["1", 23], [None], []]
    assert len({key_of(*one) for one in parts}) == len(parts)
    assert key_of(np.asfortranarray(zeros + range(6))) == key_of(zeros + range(6))
