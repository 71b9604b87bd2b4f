"""Sharpen any model's masks along the photo's edges."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from scipy.ndimage import find_objects

from maskwright.arrays import (
    MAX_LABELS,
    UNSCORED,
    as_labels,
    as_photo,
    fill_unscored,
    fit_labels,
    in_form_of,
    labels_in,
    opaque_of,
    values_in,
)
from maskwright.boundary import RuleParams, grow_and_shrink
from maskwright.crf import SOLVERS, CrfParameters, dense_crf
from maskwright.errors import InputError
from maskwright.models.sam import load_sam
from maskwright.models.weights import Folder
from maskwright.objects import Box, Object, Objects
from maskwright.pipelines.refine_crop import by_crf, by_cues
from maskwright.pipelines.refine_cues import edge_trust
from maskwright.regions import touching
from maskwright.scores import as_scores, is_tensor, on_host, photos_of_batch
from maskwright.tracking.pieces import pieces

METHODS = ("deep", "rule", *SOLVERS)
MARGIN = 0.2  # a crop reaches this share of its object's size beyond the object's box
LEAST_PIXELS = 16  # a smaller piece has no inside to learn from, and stays as it is
MOST_CROPS = 64  # per label and photo; further, smaller pieces stay as they are
SPECK = 0.01  # the default may remove a piece under this share of its label's main one...
SPECK_LIMIT = 0.001  # ...and under this share of the photo...
SPECK_TRUST = 0.5  # ...unless its outline follows the photo's edges this well

FULL = np.uint8(255)

Window = tuple[slice, slice]


def refine(
    photo: Any,
    mask: Any,
    method: str = "deep",
    parameters: Any = None,
    *,
    device: str | None = None,
    weights: Folder = None,
) -> Any:
    """Move a mask's outline to the photo's edges, and return the same kind of mask.

    Args:
        photo: RGB (H, W, 3), or one photo per item of a batch.
        mask: An array or tensor. (H, W) is a binary mask or a label map, with 0 for the
            background; a smaller one of the photo's shape is scaled. Floats (labels, H, W) are
            probabilities. Booleans or whole numbers (N, H, W) are instances, which may overlap.
            Four axes are a batch of either.
        method: "deep" weighs the mask against SAM 2.1's outlines and the colours.
            "rule" is B-PointRend's rule. "mean_field", "qp" and "qp_h" are the CRF's solvers.
        parameters: `RuleParams` for the rule, or `CrfParameters` for a solver.
        device: Where the network runs. By default, on a GPU if there is one.
        weights: A folder with its weights, in place of a download.

    >>> photo = np.zeros((20, 30, 3), np.uint8)
    >>> photo[:, :12] = 200
    >>> mask = np.tile(np.arange(30) < 13, (20, 1))  # one column too wide
    >>> int(refine(photo, mask, method="mean_field")[0].sum())
    12
    """
    refiner = Refiner(method, parameters, device, weights)
    array = on_host(mask)
    if array.ndim == 4:
        pairs = zip(photos_of_batch(photo, array.shape), array, strict=True)
        result = np.array(
            [refiner.array(as_photo(one), item, opaque=opaque_of(one)) for one, item in pairs]
        )
    else:
        result = refiner.array(as_photo(photo), array, opaque=opaque_of(photo))
    return mask.new_tensor(result) if is_tensor(mask) else result


class Refiner:
    """One method, ready for many photos. The arguments are those of `refine`."""

    def __init__(
        self,
        method: str = "deep",
        parameters: Any = None,
        device: str | None = None,
        weights: Folder = None,
    ) -> None:
        if method not in METHODS:
            raise InputError(f"method is {method!r}; use one of {', '.join(METHODS)}")
        kind = CrfParameters if method in SOLVERS else RuleParams if method == "rule" else None
        if parameters is not None and type(parameters) is not kind:
            wanted = kind.__name__ if kind else "none"
            raise InputError(f"parameters: the method {method} takes {wanted}; give that")
        self.method = method
        self.parameters: Any = parameters
        if method == "deep":
            self._sam = load_sam(device, weights)

    def array(
        self,
        photo: np.ndarray,
        array: np.ndarray,
        name: str = "mask",
        opaque: np.ndarray | None = None,
    ) -> np.ndarray:
        """Refine a mask, a label map, instances or probabilities, and return the same kind.

        Here and below, no object gets a pixel that `opaque` leaves out, except by a CRF on scores.
        """
        if array.ndim == 3 and array.shape[1:] == photo.shape[:2] and array.dtype.kind != "f":
            each = [self.array(photo, one, name, opaque) for one in array]
            return np.array(each, array.dtype).reshape(array.shape)
        if array.ndim == 3 and array.dtype.kind == "f" and not _is_picture(array, photo):
            return self.scores(photo, as_scores(array, photo.shape), opaque)
        labels, are_classes = labels_of(array, name)
        refined = self.labels(photo, fit_labels(labels, photo.shape, name), opaque)
        return refined.astype(array.dtype) if are_classes else in_form_of(refined, array)

    def objects(self, photo: np.ndarray, objects: Objects, crowds: Collection[int] = ()) -> Objects:
        """Refine each instance by itself. Those whose ids are in `crowds` stay as they are."""

        def refined(item: Object) -> Object:
            mask = self.labels(photo, item.mask_in(Box.whole(photo.shape)).view(np.uint8))
            return Object.from_mask(item.id, item.category, mask, score=item.score)

        return Objects.of(photo.shape, (o if o.id in crowds else refined(o) for o in objects))

    def labels(
        self, photo: np.ndarray, labels: np.ndarray, opaque: np.ndarray | None = None
    ) -> np.ndarray:
        """Refine a label map. No label is erased, none is new, and unscored pixels stay."""
        if (unscored := labels == UNSCORED).all():
            return labels.copy()
        given = fill_unscored(labels)
        result, claims = given.copy(), np.zeros(given.shape, np.uint8)
        for label in labels_in(given):
            for box, own, probability in self._pieces(photo, given == label):
                keeps = probability > 0.5
                left = own & ~keeps & (claims[box] == 0)
                if left.any():
                    result[box][left] = _nearest_other(given[box], label)[left]
                # A label that keeps its own pixel beats any other that wants it.
                claim = (cv2.convertScaleAbs(probability, alpha=254) * keeps) | (own & keeps) * FULL
                np.putmask(result[box], claim > claims[box], label)
                np.maximum(claims[box], claim, out=claims[box])
        for label in set(values_in(given)) - set(values_in(result)):
            result[given == label] = label
        if opaque is not None:
            result *= opaque
        result[unscored] = UNSCORED
        return result

    def scores(
        self, photo: np.ndarray, scores: np.ndarray, opaque: np.ndarray | None = None
    ) -> np.ndarray:
        """Refine probabilities (labels, H, W), or one sigmoid channel (1, H, W).

        A solver works on them directly. Other methods refine the winning labels, and where a label
        changes, the old and the new one trade their scores.
        """
        if self.method in SOLVERS:
            return dense_crf(photo, scores, self.method, self.parameters)
        before = winners(scores)
        after = self.labels(photo, before, opaque)
        y, x = np.nonzero(after != before)
        result = scores.copy()
        if len(scores) == 1:
            result[0, y, x] = 1 - scores[0, y, x]
        else:
            old, new = before[y, x], after[y, x]
            result[old, y, x], result[new, y, x] = scores[new, y, x], scores[old, y, x]
        return result

    def _pieces(
        self, photo: np.ndarray, mask: np.ndarray
    ) -> Iterator[tuple[Window, np.ndarray, np.ndarray]]:
        """Yield each crop's box, the pixels of the mask that it decides, and its probability."""
        if self.method == "rule":
            moved = grow_and_shrink(photo, mask[None], self.parameters)[0]
            box = _box(cv2.boundingRect((moved | mask).view(np.uint8)), 1)
            yield box, mask[box], moved[box].astype(np.float32)
            return
        solve = self._solver(photo.shape)
        crops = list(crops_of(mask))
        speck = 0.0
        if self.method == "deep" and crops[0][2]:
            speck = min(SPECK * int(np.count_nonzero(crops[0][1])), SPECK_LIMIT * mask.size)
        for box, own, is_worth in crops:
            if not is_worth or mask[box].all():
                yield box, own, _on_edges(photo[box], own, speck).astype(np.float32)
            elif np.count_nonzero(own) < speck and not _on_edges(photo[box], own, speck).any():
                yield box, own, np.zeros(own.shape, np.float32)
            else:
                probability = solve(np.ascontiguousarray(photo[box]), mask[box].copy())
                probability = probability * _on_edges(photo[box], probability > 0.5, speck)
                yield box, own, _attached(probability, own, speck)

    def _solver(self, shape: tuple[int, ...]) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        if self.method == "deep":
            return partial(by_cues, sam=self._sam)
        parameters = self.parameters
        if parameters is not None:  # their widths are meant for the whole photo
            wide, narrow = parameters.sigmas(*shape[:2])
            parameters = replace(parameters, bilateral_sigma=wide, gaussian_sigma=narrow)
        return partial(by_crf, solver=self.method, parameters=parameters)


def labels_of(mask: np.ndarray, name: str) -> tuple[np.ndarray, bool]:
    """Return a mask as a label map, and whether its own numbers are the labels.

    A picture's high values may be soft edges or shades of grey. In an array, several objects keep
    their numbers, and so does all that has the wide integers of an `argmax` and no white.
    """
    is_whole = mask.ndim == 2 and mask.dtype.kind in "iu" and mask.size > 0
    if is_whole and mask.itemsize > 1 and 0 <= mask.min() <= mask.max() < UNSCORED:
        return mask.astype(np.uint8), True
    labels = as_labels(mask, name)
    if is_whole and mask.max() <= UNSCORED:
        if len(labels_in(labels)) > 1 or np.array_equal(labels, mask):
            return mask.astype(np.uint8), True
        return fill_unscored(labels), False  # 0 and 255 leave no value for a trimap's band
    return labels, False


def _is_picture(floats: np.ndarray, photo: np.ndarray) -> bool:
    """Tell a mask's colours (H, W, channels), from 0 to 255, from scores of any shape."""
    is_labels_first = floats.shape[1:] == photo.shape[:2]
    return not is_labels_first and floats.shape[2] <= 4 and floats.min() >= 0 and floats.max() > 1


def winners(scores: np.ndarray, name: str = "scores") -> np.ndarray:
    """Return the label map of highest probability."""
    if len(scores) > MAX_LABELS + 1:
        raise InputError(f"{name}: {len(scores)} labels; give at most {MAX_LABELS + 1}")
    return (scores[0] > 0.5 if len(scores) == 1 else scores.argmax(axis=0)).astype(np.uint8)


def crops_of(mask: np.ndarray) -> Iterator[tuple[Window, np.ndarray, bool]]:
    """Yield boxes around a mask's pieces, largest first, each with the pixels that it is for.

    A piece that lies inside a larger one's crop shares it. The last box, marked False, holds the
    pieces that are not worth a crop.
    """
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    whole = _box((x, y, width, height), _margin(width, height))
    parts: Any
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask[whole].view(np.uint8))
    low, high, areas = stats[:, :2], stats[:, :2] + stats[:, 2:4], stats[:, 4]
    waiting = np.arange(len(stats)) > 0
    for _ in range(MOST_CROPS):
        largest = int(np.argmax(areas * waiting))
        if not waiting[largest] or areas[largest] < LEAST_PIXELS:
            break
        reach = _margin(*stats[largest, 2:4])
        inside = (low >= low[largest] - reach) & (high <= high[largest] + reach)
        group = waiting & inside.all(axis=1)
        waiting &= ~group
        corner, size = low[group].min(axis=0), high[group].max(axis=0) - low[group].min(axis=0)
        local = _box((*corner, *size), _margin(*size))
        own = group[parts[local]]
        top, left = whole[0].start + local[0].start, whole[1].start + local[1].start
        yield np.s_[top : top + own.shape[0], left : left + own.shape[1]], own, True
    if waiting.any():
        yield whole, waiting[parts], False


def _margin(width: int, height: int) -> int:
    return int(MARGIN * (float(width) * height) ** 0.5) + 4


def _box(rectangle: Any, margin: int) -> Window:
    x, y, width, height = map(int, rectangle)
    return np.s_[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]


def _attached(probability: np.ndarray, own: np.ndarray, speck: float) -> np.ndarray:
    """Drop the regions that touch no given piece, and give back the pieces that would vanish.

    Pieces of fewer than `speck` pixels may vanish.
    """
    found = probability > 0.5
    probability = probability * touching(found, own)
    numbers, areas = pieces(own & ~touching(own, found))
    probability[(areas >= max(speck, 1))[numbers]] = 1
    return probability


def _on_edges(photo: np.ndarray, mask: np.ndarray, speck: float) -> np.ndarray:
    """Drop the pieces of fewer than `speck` pixels, unless the photo shows something there."""
    if not speck:
        return mask
    numbers, areas = pieces(mask)
    stays = areas > 0
    for number, place in enumerate(find_objects(numbers), 1):
        if areas[number] < speck:
            box = _box((place[1].start, place[0].start, *numbers[place].shape[::-1]), 6)
            stays[number] = edge_trust(photo[box], numbers[box] == number) > SPECK_TRUST
    return stays[numbers]


def _nearest_other(labels: np.ndarray, label: int) -> np.ndarray:
    """Return, for each pixel of `label`, the nearest other label: what it becomes if it leaves."""
    others = [value for value in values_in(labels) if value != label]
    if len(others) == 1:
        return np.broadcast_to(np.uint8(others[0]), labels.shape)
    return fill_unscored(np.where(labels == label, np.uint8(UNSCORED), labels))
