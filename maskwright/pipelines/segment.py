"""The main job: from masks of a few photos of a set to masks of all of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from os import PathLike
from typing import Any, TypeVar

import numpy as np

from maskwright import arrays
from maskwright.edges.enlarge import enlarge_labels
from maskwright.errors import InputError
from maskwright.models.dino import default_device, load_backbone
from maskwright.models.weights import Folder
from maskwright.pipelines.edges import settle
from maskwright.pipelines.gallery import Gallery
from maskwright.pipelines.memory import Memory, Seen, Sketch
from maskwright.threads import run_each, thread_count

KEY_PHOTOS = 32  # the most unmarked photos that a run learns from
KEY_PRIORS = 8  # the most priors that shape the embedding and the fusion head; all are matched
GROWTH_STEP = 2  # key photos masked side by side; fixed, so that threads do not change results
MOST = 0.75  # the share of the key photos that counts as most of them
LENIENCY = 0.1  # of the test for absence, at a second chance
Progress = Callable[[str, int, int], None]
OnError = Callable[[int, InputError], None]
T = TypeVar("T")


@dataclass(frozen=True)
class Quality:
    """How closely a run looks.

    Attributes:
        patches: Patches in the view of a whole photo.
        zoom_patches: Patches in the view of its objects.
        second_pass: Mask the key photos again, once all of them are learnt.
    """

    patches: int = 600
    zoom_patches: int = 1000
    second_pass: bool = False


QUALITIES = {
    "fast": Quality(patches=300, zoom_patches=500),
    "balanced": Quality(),
    "best": Quality(patches=1000, zoom_patches=1800, second_pass=True),
}


@dataclass(frozen=True)
class Result:
    """One photo's label map. `confidence` runs from 0 to 1, and under 0.5 it is worth a look."""

    index: int
    mask: np.ndarray
    confidence: float
    is_prior: bool


class Segmenter:
    """Masks one set of photos, as often as its marks change. Features are kept between runs.

    Args:
        photos: RGB `uint8` arrays. The sequence may be lazy: few photos are held at a time.
        previews: The same photos, if smaller copies are quicker to get. 1,024 pixels suffice.
        quality: "fast", "balanced" or "best".
        device: "cpu", or a torch device such as "cuda:1". By default a GPU if there is one.
        weights: A folder of pretrained weights, instead of a download.
        fusion: Also train the fusion head on the set, and average it in before the CRF.
    """

    def __init__(
        self,
        photos: Sequence[np.ndarray],
        previews: Sequence[np.ndarray] | None = None,
        quality: str = "balanced",
        device: str | None = None,
        weights: Folder = None,
        fusion: bool = False,
    ):
        if quality not in QUALITIES:
            raise InputError(f"quality is {quality!r}; use one of {', '.join(QUALITIES)}")
        self.photos, self.previews = photos, photos if previews is None else previews
        self.device, self.weights = str(device or default_device()), weights
        self.fusion = fusion
        self.quality = chosen = QUALITIES[quality]
        backbone = load_backbone(self.device, weights)
        self.gallery = Gallery(self.previews, backbone, chosen.patches, chosen.zoom_patches)

    def features(self, index: int) -> np.ndarray:
        """Encode one photo ahead of a run. Returns its (rows, columns, channels) unit vectors."""
        view = self.gallery.whole(index, keep=True)
        return view.meanings().reshape(*view.grid, -1)

    def run(
        self,
        priors: Mapping[int, np.ndarray],
        only: Iterable[int] | None = None,
        progress: Progress | None = None,
        on_error: OnError | None = None,
        rough: bool = False,
    ) -> Iterator[Result]:
        """Yield a result per photo, in the order in which they are done.

        Args:
            priors: Label maps by photo index, with 0 as the background.
            only: The photos to give results for. They get the same ones as in a whole run.
            progress: Called with a stage's name, the photos done and their total. It may raise.
            on_error: Called for an unreadable photo, which is then left out. By default it raises.
            rough: The priors are guesses, so their photos are masked anew like the others.
        """
        wanted = set(range(len(self.photos)) if only is None else only)
        run = _Run(self, wanted, progress or (lambda *_: None), on_error)
        return run.results(priors, rough)


class _Run:
    """The three stages: encode the key photos, grow over them, and finish every photo."""

    def __init__(
        self, segmenter: Segmenter, wanted: set[int], progress: Progress, on_error: OnError | None
    ):
        self._photos, self._gallery = segmenter.photos, segmenter.gallery
        self._weights, self._fusion = segmenter.weights, segmenter.fusion
        self._second_pass = segmenter.quality.second_pass or segmenter.fusion
        self._left, self._total = wanted, len(wanted)
        self._progress, self._on_error = progress, on_error
        self._lessons: list[Sketch] = []  # what the fusion head trains on

    def results(self, priors: Mapping[int, np.ndarray], rough: bool) -> Iterator[Result]:
        if rough and not priors:
            yield from self._deliver(self._each(self._empty, sorted(self._left)))
            return
        labels = objects_in(priors)
        marked = sorted(priors)
        others = [index for index in range(len(self._photos)) if rough or index not in priors]
        keys, key_priors = spread(others, KEY_PHOTOS), spread(marked, KEY_PRIORS)

        encode = partial(self._gallery.whole, keep=True)
        views = {index: encode(index) for index in key_priors}
        for done, (index, view) in enumerate(self._each(encode, keys), 1):
            views[index] = view
            self._progress("Encoding", done, len(keys))
        memory = Memory(labels, list(views.values()))

        for index in marked:
            photo = self._photos[index]
            prior = arrays.fit_labels(priors[index], photo.shape, f"prior {index}")
            whole, zoom = memory.see(encode(index)), partial(self._gallery.zoom, index, photo)
            sketch = memory.learn_prior(whole, zoom, prior, rough)
            if self._fusion and index in key_priors and len(sketch.logits) == len(labels):
                self._lessons += [sketch] * 3  # a prior counts thrice
            if not rough:
                yield from self._deliver([(index, Result(index, prior, 1.0, True))])

        unmarked = {index: memory.see(views[index]) for index in keys if index in views}
        missed = dict(unmarked)
        for index, sketch, result in self._grow(memory, unmarked, finish=not self._second_pass):
            if sketch.logits:
                del missed[index]
                self._lessons += [sketch] * self._fusion
            if result:
                yield from self._deliver([(index, result)])
        if len(missed) >= max(4, MOST * len(unmarked)):
            memory = self._second_chance(memory, missed)
        yield from self._finish_rest(memory)

    def _grow(
        self, memory: Memory, wholes: dict[int, Seen], finish: bool, leniency: float = 0.0
    ) -> Iterator[tuple[int, Sketch, Result | None]]:
        """Mask the most familiar photos next, and learn from them. File order plays no part.

        `leniency` holds for the first step only.
        """

        def step(index: int) -> tuple[Sketch, Result | None]:
            photo = self._photos[index]
            zoom = partial(self._gallery.zoom, index, photo)
            sketch = memory.sketch(wholes[index], zoom, leniency)
            # A photo that seems to lack an object is tried again when more is known.
            is_due = finish and index in self._left and len(sketch.logits) == len(memory.labels)
            return sketch, _finish(index, photo, sketch) if is_due else None

        waiting = list(wholes)
        while waiting and self._left:
            ranks = np.argsort(-memory.familiarity([wholes[i] for i in waiting]), kind="stable")
            batch = [waiting[rank] for rank in ranks[:GROWTH_STEP]]
            for index in batch:
                memory.learn_surroundings(wholes[index])
            for index, (sketch, result) in list(self._each(step, batch)):
                if sketch.logits:
                    memory.learn(sketch)
                yield index, sketch, result
            waiting, leniency = [index for index in waiting if index not in batch], 0.0
            if not finish:
                self._progress("Learning", len(wholes) - len(waiting), len(wholes))

    def _second_chance(self, memory: Memory, missed: dict[int, Seen]) -> Memory:
        """Most photos seem empty, so the priors may be untypical: try from the nearest misses.

        The attempt is kept only if most of the other photos then show the same thing.
        """
        attempt = deepcopy(memory)
        attempt.is_guess = True
        grown = self._grow(attempt, missed, finish=False, leniency=LENIENCY)
        found = sum(bool(sketch.logits) for _, sketch, _ in grown)
        return attempt if found >= MOST * len(missed) else memory

    def _finish_rest(self, memory: Memory) -> Iterator[Result]:
        opinion = None
        if self._lessons and self._left:
            from maskwright.pipelines.fused import FusedOpinion

            opinion = FusedOpinion(self._lessons, memory.labels, self._weights)

        def mask(index: int) -> Result:
            whole, photo = memory.see(self._gallery.whole(index)), self._photos[index]
            sketch = memory.sketch(whole, partial(self._gallery.zoom, index, photo))
            return _finish(index, photo, opinion.revise(sketch) if opinion else sketch)

        for batch in self._gallery.batches(sorted(self._left)):
            yield from self._deliver(self._each(mask, batch))

    def _empty(self, index: int) -> Result:
        return Result(index, np.zeros(self._photos[index].shape[:2], np.uint8), 0.0, False)

    def _each(self, job: Callable[[int], T], indices: list[int]) -> Iterator[tuple[int, T]]:
        """Run a job on a few photos at a time, side by side, leaving out unreadable ones."""

        def attempt(index: int) -> T | InputError:
            try:
                return job(index)
            except InputError as error:
                return error

        size = min(thread_count(), 4)
        for start in range(0, len(indices), size):
            batch = indices[start : start + size]
            for index, outcome in zip(batch, run_each(attempt, batch), strict=True):
                if not isinstance(outcome, InputError):
                    yield index, outcome
                elif self._on_error is None:
                    raise outcome
                elif index in self._left:
                    self._left.remove(index)
                    self._on_error(index, outcome)

    def _deliver(self, results: Iterable[tuple[int, Result]]) -> Iterator[Result]:
        for index, result in results:
            if index in self._left:
                self._left.remove(index)
                self._progress("Masking", self._total - len(self._left), self._total)
                yield result


def _finish(index: int, photo: np.ndarray, sketch: Sketch) -> Result:
    mask, view = np.zeros(photo.shape[:2], np.uint8), sketch.zoomed.view
    if sketch.logits:
        covers = settle(np.stack([*sketch.logits.values()]), view.picture)
        view.box.of(mask)[:] = enlarge_labels(covers, [*sketch.logits], view.box.of(photo))
    return Result(index, mask, sketch.confidence, False)


def objects_in(priors: Mapping[int, np.ndarray]) -> list[int]:
    """Return the priors' labels, or refuse priors that nothing can be learnt from."""
    values = sorted({value for prior in priors.values() for value in arrays.values_in(prior)})
    if not any(values):
        raise InputError("the priors are all empty; mark the object in at least one")
    if len(values) == 1:
        raise InputError("the priors cover their whole photos; leave the background unmarked")
    return [value for value in values if value]


def spread(indices: list[int], most: int) -> list[int]:
    """Return at most `most` of `indices`, evenly spaced."""
    count = min(len(indices), most)
    return [indices[place * len(indices) // count] for place in range(count)]


@dataclass
class _Converted(Sequence[np.ndarray]):
    """The caller's photos, each converted when it is needed."""

    given: Sequence[Any]

    def __len__(self) -> int:
        return len(self.given)

    def __getitem__(self, index: Any) -> Any:
        return arrays.as_photo(self.given[index], f"photo {index}")


def segment_set(
    photos: Sequence[Any],
    priors: Mapping[int, Any] | None = None,
    *,
    quality: str = "balanced",
    device: str | None = None,
    weights: Folder = None,
    fusion: bool = False,
) -> list[np.ndarray]:
    """Mask the same objects in every photo of a set.

    Args:
        photos: RGB (H, W, 3) arrays, tensors or Pillow images, of any sizes and in any order.
        priors: Masks by photo index: binary for one object, or label maps for several. With none,
            the object that stands out and is common to the photos is chosen.
        quality, device, weights, fusion: As for `Segmenter`.

    Returns:
        One (H, W) mask per photo, in the priors' form: boolean, 0 and 255, or their labels.
        With no priors, boolean. A photo that lacks the object gets an empty mask.

    Example:
        >>> masks = segment_set(photos, priors={0: mask})  # doctest: +SKIP
    """
    shape = list(getattr(photos, "shape", []))
    is_one_photo = len(shape) == 2 or (len(shape) == 3 and shape[-1] <= 4)
    if is_one_photo or isinstance(photos, str | PathLike | Mapping):
        raise InputError("photos: give a list of RGB arrays, even for one photo")
    photos = photos if hasattr(photos, "__getitem__") else list(photos)
    if not len(photos):
        raise InputError("photos: there are none; give a list of RGB arrays")
    if priors is not None and not isinstance(priors, Mapping):
        raise InputError("priors: give a dict from photo index to mask, such as {0: mask}")
    converted, legend, label_maps = _Converted(photos), arrays.Legend(), {}
    for index, mask in (priors or {}).items():
        if not (isinstance(index, Integral) and -len(photos) <= index < len(photos)):
            raise InputError(f"prior {index!r}: give a photo's index, 0 to {len(photos) - 1}")
        labels = arrays.fill_unscored(arrays.as_labels(mask, f"prior {index}", legend))
        size = converted[index].shape
        label_maps[index % len(photos)] = arrays.fit_labels(labels, size, f"prior {index}")

    segmenter = Segmenter(converted, None, quality, device, weights, fusion)
    if not priors:
        from maskwright.pipelines.discover import discover_priors

        label_maps = discover_priors(segmenter)
    found = {result.index: result.mask for result in segmenter.run(label_maps, rough=not priors)}
    masks = [found[index] for index in range(len(photos))]
    if not priors:
        return [mask > 0 for mask in masks]
    if legend.used != {1}:
        return masks
    model = next(mask for index, mask in priors.items() if label_maps[index % len(photos)].any())
    one = arrays.in_form_of(np.ones((), np.uint8), model)
    return [mask.astype(one.dtype) * one for mask in masks]
