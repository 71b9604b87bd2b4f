"""Caching the networks' answers by their inputs, so that a correction repeats none of them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from hashlib import sha256
from threading import Lock
from typing import Any, Literal, Protocol

import numpy as np
from cachetools import LRUCache

from maskwright.models.sam import CELL, Decoded, Embedding, Memory, Sam

Kind = Literal["views", "crops", "answers", "model"]
Arrays = Sequence[np.ndarray]
MB = 10**6
MEMORY_BUDGETS: dict[Kind, int] = {"crops": 180 * MB, "answers": 60 * MB}  # for about 35 photos


class Cache(Protocol):
    """Arrays by key. Several threads may use it, and it may forget any entry."""

    def once(self, kind: Kind, key: bytes, compute: Callable[[], Arrays]) -> Arrays:
        """Return the arrays of `key`, which are computed if they are not known."""


class NoCache:
    """A `Cache` that keeps nothing."""

    def once(self, kind: Kind, key: bytes, compute: Callable[[], Arrays]) -> Arrays:
        return compute()


NO_CACHE = NoCache()


class MemoryCache:
    """A `Cache` of SAM's latest crops and answers. Each caller gets arrays of its own."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._kinds = {
            kind: LRUCache[bytes, Arrays](budget, size_of)
            for kind, budget in MEMORY_BUDGETS.items()
        }

    def once(self, kind: Kind, key: bytes, compute: Callable[[], Arrays]) -> Arrays:
        if (entries := self._kinds.get(kind)) is None:
            return compute()
        with self._lock:
            arrays = entries.get(key)
        if arrays is None:
            arrays = compute()
            with self._lock, suppress(ValueError):  # it is larger than the whole budget
                entries[key] = arrays
        return [array.copy() for array in arrays]


def size_of(arrays: Arrays) -> int:
    """Return the bytes of an entry."""
    return sum(array.nbytes for array in arrays)


def key_of(*parts: Any) -> bytes:
    """Return a digest of arrays, plain values, and sequences and dataclasses of them."""
    digest = sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        elif isinstance(part, list | tuple):
            digest.update(key_of(*part))
        elif is_dataclass(part):
            digest.update(key_of(*_values(part)))
        else:
            digest.update(f"{part!r},".encode())
    return digest.digest()


@dataclass
class _Deferred:
    """Stands for an `Embedding`, which is only made if an answer is not known."""

    key: bytes
    grid: tuple[int, int]
    logits_shape: tuple[int, int]
    make: Callable[[], Embedding]

    @cached_property
    def embedding(self) -> Embedding:
        return self.make()


class CachedSam(Sam):
    """Gives exactly the answers of `sam`. Its embeddings serve only its own methods."""

    def __init__(self, sam: Sam, cache: Cache):
        self._sam, self._cache, self.device = sam, cache, sam.device

    def encode(self, picture: np.ndarray, side: int | tuple[int, int]) -> Any:
        height, width = (side, side) if isinstance(side, int) else side
        key = key_of(picture, height, width)

        def compute() -> Arrays:
            return _values(self._sam.encode(picture, side))

        def make() -> Embedding:
            return Embedding(*self._cache.once("crops", key, compute))

        return _Deferred(key, (height // CELL, width // CELL), (height // 4, width // 4), make)

    def recall(self, embedding: Any, memories: Sequence[tuple[int, Memory]]) -> Any:
        def make() -> Embedding:
            return self._sam.recall(embedding.embedding, memories)

        key = key_of(embedding.key, memories)
        return _Deferred(key, embedding.grid, embedding.logits_shape, make)

    def decode(
        self, embedding: Any, points: np.ndarray, hints: np.ndarray | None = None
    ) -> Decoded:
        def compute() -> Arrays:
            return self._sam.decode(embedding.embedding, points, hints)

        key = key_of("decode", embedding.key, points, hints)
        return Decoded(*self._cache.once("answers", key, compute))

    def memorise(self, embedding: Any, mask: np.ndarray, pointer: np.ndarray) -> Memory:
        def compute() -> Arrays:
            return _values(self._sam.memorise(embedding.embedding, mask, pointer))

        key = key_of("memorise", embedding.key, mask, pointer)
        return Memory(*self._cache.once("answers", key, compute))


def _values(record: Any) -> list[Any]:
    return [getattr(record, field.name) for field in fields(record)]
