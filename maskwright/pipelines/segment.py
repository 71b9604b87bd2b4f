"""The main job: from masks of a few photos of a set to masks of all of them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf
from typing import TypeVar

import numpy as np

from maskwright import arrays
from maskwright.errors import InputError
from maskwright.matching.matcher import Matcher
from maskwright.matching.parameters import MatchParameters
from maskwright.matching.views import View, Views
from maskwright.models.cached import Cache, CachedSam, MemoryCache
from maskwright.models.devices import default_device
from maskwright.models.dino import load_backbone
from maskwright.models.sam import load_sam
from maskwright.models.weights import Folder
from maskwright.objects import Objects, Progress
from maskwright.pipelines.gallery import Gallery
from maskwright.pipelines.instances import InstanceOutliner
from maskwright.pipelines.outline import Outliner
from maskwright.pipelines.predictor import Prediction, Predictor
from maskwright.pipelines.quality import QUALITIES
from maskwright.pipelines.video import track_video
from maskwright.threads import run_each, thread_count
from maskwright.tracking.selection import InstanceParameters

KEY_PHOTOS = 32  # the most unmarked photos that a run learns from
KEY_MARKS = 8  # the most marked photos that shape the projection; all of them are learnt
GROWTH_STEP = 2  # key photos masked side by side; fixed, so that threads do not change results
Marks = Mapping[int, Objects | np.ndarray]
OnError = Callable[[int, InputError], None]
T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    """One photo's objects. `confidence` is their expected IoU with the truth, empty or not."""

    index: int
    objects: Objects
    confidence: float
    is_prior: bool

    @cached_property
    def mask(self) -> np.ndarray:
        """The `uint8` (H, W) map of class numbers."""
        return self.objects.class_map()


class Segmenter:
    """Masks one set of photos, as often as its marks change. Features are kept between runs.

    Args:
        photos: RGB `uint8` arrays. The sequence may be lazy: few photos are held at a time.
        previews: The same photos, if smaller copies are quicker to get. 1,024 pixels suffice.
        quality: "fast", "balanced" or "best".
        device: "cpu", or a torch device such as "cuda:1". By default a GPU if there is one.
        weights: A folder of pretrained weights, instead of a download.
        track: The photos are the frames of a video, in order.
        instances: Give an object for each instance, instead of one for each class.
        everywhere: The marked objects are in every photo, so no mask is left empty in doubt.
        cache: Where the networks' answers are kept. By default the latest stay in memory.
        phase: From 0 to 1. Processes that share a cache each begin at another place in the photos
            to learn from, and so divide that work among them.
    """

    def __init__(
        self,
        photos: Sequence[np.ndarray],
        previews: Sequence[np.ndarray] | None = None,
        quality: str = "balanced",
        device: str | None = None,
        weights: Folder = None,
        *,
        track: bool = False,
        instances: bool = False,
        everywhere: bool = False,
        cache: Cache | None = None,
        phase: float = 0,
    ):
        if quality not in QUALITIES:
            raise InputError(f"quality is {quality!r}; use one of {', '.join(QUALITIES)}")
        self.photos, self.previews = photos, photos if previews is None else previews
        self.device, self.weights = str(device or default_device()), weights
        self.track, self.instances, self.everywhere = track, instances, everywhere
        self.quality, self.matching = QUALITIES[quality], MatchParameters()
        self.splitting = InstanceParameters()
        cache = cache or MemoryCache()
        backbone, sam = load_backbone(self.device, weights), load_sam(self.device, weights)
        self.gallery, self.phase = Gallery(self.previews, backbone, self.quality, cache), phase
        self.outliner = Outliner(sam if track else CachedSam(sam, cache), self.quality.outline)

    def features(self, index: int) -> np.ndarray:
        """Encode one photo ahead of a run. Returns its (rows, columns, channels) unit vectors."""
        view = self.gallery.whole(index, keep=True)
        return view.embeddings().reshape(*view.grid, -1)

    def views(self, index: int) -> Views:
        """Read one photo, and return it with its views."""
        patches = self.splitting.zoom_patches if self.instances and not self.track else 0
        return self.gallery.views(index, self.photos[index], patches)

    def predictor(self, sample: Sequence[View]) -> Predictor:
        """Return a predictor with these settings and no marks, for photos like `sample`."""
        parameters = self.matching
        if self.instances and not self.track:  # each instance is judged later, in any colour
            parameters = replace(
                parameters, region_similarity=(0, 0), colour_share=0, twin_share=inf
            )
        matcher = Matcher(self.gallery.projection(sample, parameters), self.everywhere)
        if self.instances:
            return Predictor(matcher, InstanceOutliner(self.outliner, matcher, self.splitting))
        return Predictor(matcher, self.outliner.fresh())

    def run(
        self,
        marks: Marks,
        only: Iterable[int] | None = None,
        progress: Progress | None = None,
        on_error: OnError | None = None,
        rough: bool = False,
        done: Mapping[int, Objects] | None = None,
        cuts: Collection[int] = (),
    ) -> Iterator[Result]:
        """Yield a result per photo, in the order in which they are done.

        Args:
            marks: `Objects` or label maps, by photo index. An empty one says that its photo has
                no object. In any other marked photo, the classes that it lacks are looked for.
            only: The photos to give results for. They get the same ones as in a whole run.
            progress: Called with a stage's name, the photos done and their total. It may raise.
            on_error: Called for an unreadable photo, which is then left out. By default it raises.
            rough: The marks are guesses, so their photos are masked anew like the others.
            done: Frames that were tracked from these marks before. Tracking goes on from them.
            cuts: Frames that begin a new shot, however much they resemble the frame before.
        """
        wanted = set(range(len(self.photos)) if only is None else only)
        run = _Run(self, wanted, progress or (lambda *_: None), on_error)
        if self.track and not rough:
            return run.deliver(run.tracked(marks, done or {}, cuts))
        return run.deliver(run.results(marks, rough))


class _Run:
    """One run: add the marks, learn from the key photos, and predict the rest."""

    def __init__(
        self, segmenter: Segmenter, wanted: set[int], progress: Progress, on_error: OnError | None
    ):
        self._segmenter, self._gallery = segmenter, segmenter.gallery
        self._left, self._total = wanted, len(wanted)
        self._progress, self._on_error = progress, on_error

    def deliver(self, results: Iterator[Result]) -> Iterator[Result]:
        """Pass on each wanted result once, and stop the work when none is left."""
        while self._left and (result := next(results, None)):
            if result.index in self._left:
                self._left.remove(result.index)
                self._progress("Masking", self._total - len(self._left), self._total)
                yield result

    def tracked(
        self, marks: Marks, done: Mapping[int, Objects], cuts: Collection[int]
    ) -> Iterator[Result]:
        """Yield results for the frames of a video."""
        objects_in(marks)
        photos = self._segmenter.photos
        known = {i: fitted(mark, photos[i].shape, f"prior {i}") for i, mark in marks.items()}
        read = partial(self._each, photos.__getitem__)
        frames = track_video(self._segmenter, known, set(self._left), done, read, cuts)
        for index, objects, confidence in frames:
            yield Result(index, objects, confidence, index in marks)

    def results(self, marks: Marks, rough: bool) -> Iterator[Result]:
        """Yield results for an unordered set. Only the content of its photos shapes them."""
        segmenter, gallery = self._segmenter, self._gallery
        if rough and not marks:
            for index, photo in self._each(segmenter.photos.__getitem__, sorted(self._left)):
                yield Result(index, Objects.of(photo.shape), 0.0, False)
            return
        classes = objects_in(marks)
        marked = sorted(marks, key=gallery.digest)
        sample = {index: gallery.whole(index, keep=True) for index in marked[:KEY_MARKS]}
        keys = self._key_photos(
            [i for i in range(len(segmenter.photos)) if rough or i not in marks]
        )
        sample |= keys
        predictor = segmenter.predictor([sample[i] for i in sorted(sample, key=gallery.digest)])

        unfinished = set()  # marked photos that may also show classes which their marks lack
        for index in marked:
            views = segmenter.views(index)
            mark = fitted(marks[index], views.photo.shape, f"prior {index}")
            predictor.add_mark(views, mark)
            if rough:
                continue
            if 0 < len(mark.categories) < len(classes):
                unfinished.add(index)
            else:
                yield Result(index, mark, 1.0, True)

        def predict(index: int) -> Result:
            views, mark = segmenter.views(index), None
            if index in unfinished:
                mark = fitted(marks[index], views.photo.shape, f"prior {index}")
            prediction = predictor.predict(views, mark)
            return Result(index, prediction.objects, prediction.confidence, mark is not None)

        for index, prediction in self._grow(predictor, keys):
            yield Result(index, prediction.objects, prediction.confidence, False)
        for batch in gallery.batches(sorted(self._left)):
            yield from (result for _, result in self._each(predict, batch))

    def _key_photos(self, indices: list[int]) -> dict[int, View]:
        """Choose and encode the photos to learn from: those whose content has the least digest."""
        if len(indices) > KEY_PHOTOS:
            digests = self._stage("Reading", self._gallery.digest, indices)
            indices = sorted(digests, key=digests.__getitem__)[:KEY_PHOTOS]
        views = self._stage("Encoding", partial(self._gallery.whole, keep=True), indices)
        return {index: views[index] for index in sorted(views, key=self._gallery.digest)}

    def _grow(
        self, predictor: Predictor, keys: dict[int, View]
    ) -> Iterator[tuple[int, Prediction]]:
        """Predict the most familiar photos next, and learn from them."""

        def step(index: int) -> tuple[Views, Prediction]:
            views = self._segmenter.views(index)
            return views, predictor.predict(views)

        if not keys:
            return
        familiarity = dict(zip(keys, predictor.matcher.survey([*keys.values()]), strict=True))
        order = sorted(keys, key=lambda index: -familiarity[index])
        for start in range(0, len(order), GROWTH_STEP):
            batch = order[start : start + GROWTH_STEP]
            steps = dict(self._each(step, self._in_phase(batch)))
            for index in filter(steps.__contains__, batch):
                views, prediction = steps[index]
                predictor.learn(views, prediction)
                yield index, prediction

    def _stage(self, name: str, job: Callable[[int], T], indices: list[int]) -> dict[int, T]:
        outcomes = {}
        for index, outcome in self._each(job, self._in_phase(indices)):
            outcomes[index] = outcome
            self._progress(name, len(outcomes), len(indices))
        return {index: outcomes[index] for index in indices if index in outcomes}

    def _in_phase(self, indices: list[int]) -> list[int]:
        start = int(self._segmenter.phase * len(indices))
        return indices[start:] + indices[:start]

    def _each(self, job: Callable[[int], T], indices: Sequence[int]) -> Iterator[tuple[int, T]]:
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


def fitted(mark: Objects | np.ndarray, shape: tuple[int, ...], name: str) -> Objects:
    """Return a mark as `Objects` of its photo's `shape`. Other proportions are an error."""
    if not isinstance(mark, Objects):
        return Objects.from_labels(arrays.fit_labels(mark, shape, name))
    arrays.check_proportions(mark.shape, shape, name)
    return mark.resized(shape)


def objects_in(marks: Marks) -> list[int]:
    """Return the marks' class numbers, or refuse marks that nothing can be learnt from."""
    maps = (mark.class_map() if isinstance(mark, Objects) else mark for mark in marks.values())
    values = sorted({value for labels in maps for value in arrays.values_in(labels)})
    if not any(values):
        raise InputError("the priors are all empty; mark the object in at least one")
    if len(values) == 1:
        raise InputError("the priors cover their whole photos; leave the background unmarked")
    return [value for value in values if value]
