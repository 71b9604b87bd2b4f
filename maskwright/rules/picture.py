"""From a mask picture's pixels to its labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from maskwright.errors import InputError
from maskwright.legend import BLACK, WHITE, Colour, Legend, distance
from maskwright.objects import MAX_CLASS, Box, Category
from maskwright.rules import numbers, shaded
from maskwright.rules.background import (
    ALIKE,
    TRANSPARENT,
    DoubtError,
    border_shares,
    choose_background,
    find_colour,
    spelled,
)
from maskwright.rules.numbers import UNSCORED, VISIBLE
from maskwright.rules.runs import Regions, Runs, exact_regions, is_dithered, is_gradual
from maskwright.rules.shades import flat_regions, is_clearly_shaded

FULL = "filling the picture"


@dataclass(frozen=True)
class Understood:
    """A label map, how it was read, and whether its object came without a class."""

    labels: np.ndarray
    how: str
    is_binary: bool = False


@dataclass
class PictureRules:
    """Reads one picture.

    Attributes:
        listed: The classes of the picture's numbers, where a list beside it gives them.
        is_array: The picture is a caller's array, whose small numbers always mean themselves.
        is_lossy: It was saved as JPEG, so its values cannot be class numbers.
    """

    name: str
    legend: Legend
    listed: Mapping[int, Category] = field(default_factory=dict)
    is_array: bool = False
    is_lossy: bool = False

    def read(self, pixels: np.ndarray) -> Understood:
        """Read (H, W) or (H, W, channels) of any type of number."""
        pixels = np.atleast_3d(pixels)
        if pixels.dtype != np.uint8:
            wide = self._wide(pixels)
            if isinstance(wide, Understood):
                return wide
            pixels = wide
        if pixels.shape[2] in (2, 4):
            colours, alpha = np.ascontiguousarray(pixels[..., :-1]), pixels[..., -1]
            if alpha.min() <= alpha.max() // 2:
                return self._with_alpha(colours, alpha)
            pixels = colours
        if pixels.shape[2] == 3 and (grey := _as_grey(pixels)) is not None:
            pixels = grey[..., None]
        pixels = np.ascontiguousarray(pixels)
        return self._grey(pixels[..., 0]) if pixels.shape[2] == 1 else self._colours(pixels)

    def read_palette(self, indices: np.ndarray, palette: np.ndarray) -> Understood:
        """Read indices into a (256, 4) palette. They are classes, unless they only save bytes."""
        used = np.flatnonzero(numbers.histogram(indices)).tolist()
        colours = {index: tuple(palette[index, :3].tolist()) for index in used}
        is_told = find_colour(self.legend.background, list(colours.values())) is not None
        is_clear = palette[[index for index in used if index], 3].min(initial=255) < 255
        if used[-1] == UNSCORED and not any(used[:-1]) and colours.get(0, BLACK) == BLACK:
            is_void = len(self.listed) > 1 and colours[UNSCORED] != WHITE
            return self._numbers(indices) if is_void else self._grey(indices)
        is_known = numbers.is_class_palette(colours, self.legend) or self._are_listed(used)
        if is_known and not is_clear and not (is_told and self.legend.background != BLACK):
            return self._numbers(indices, colours)
        pixels = palette[:, : 4 if palette[used, 3].min() < 255 else 3][indices]
        if pixels.shape[2] == 3 and is_dithered(pixels, len(used)):
            return self._dithered(pixels, len(used))
        is_grey = all(len(set(colour)) == 1 for colour in colours.values())
        is_web = (palette[:226, :3] % 51 == 0).all() and palette[225, :3].min() == 255
        if is_told or is_clear or is_web or (is_grey and max(colours.values())[0] > 255 - VISIBLE):
            return self.read(pixels)
        rgb = np.ascontiguousarray(pixels[..., :3])
        if (regions := exact_regions(rgb, Runs(rgb))) is None:
            return self.read(pixels)
        if 0 not in used:
            is_plain = len(used) <= 2 or {BLACK, WHITE} & set(colours.values())
            return self.read(pixels) if is_plain else self._numbers(indices, colours)
        is_first = colours[0] == BLACK or palette[0, 3] == 0 or used[-1] >= len(used)
        if not is_first or WHITE in colours.values():
            first = regions.colours.index(colours[0])
            if choose_background(regions, self.legend, self.name, first) != first:
                return self.read(pixels)
        return self._numbers(indices, colours)

    def read_bits(self, grey: np.ndarray) -> Understood:
        """Read a 1-bit picture, given as 0 and 255."""
        pixels = grey[..., None]
        return self._dithered(pixels, 2) if is_dithered(pixels, 2) else self._grey(grey)

    def _dithered(self, pixels: np.ndarray, count: int) -> Understood:
        # Dither between few colours is coarser, and takes more blurring to even out.
        blurred = cv2.GaussianBlur(pixels, (0, 0), 2.5 if count <= 2 else 1)
        return replace(self, is_lossy=True).read(blurred)

    def _are_listed(self, values: list[int]) -> bool:
        return len(self.listed) > 1 and set(values) <= {0, *self.listed, UNSCORED}

    def _wide(self, pixels: np.ndarray) -> np.ndarray | Understood:
        """Bring other types to 8 bits, or read them as class numbers that do not fit there."""
        if pixels.dtype == bool:
            return pixels * np.uint8(255)
        low, high = float(pixels.min()), float(pixels.max())
        is_whole = pixels.dtype.kind != "f" or np.array_equal(pixels, np.rint(pixels))
        is_plane = pixels.shape[2] == 1
        if not np.isfinite([low, high]).all() or (low < 0 and not (is_whole and is_plane)):
            raise InputError(
                f"{self.name}: its values run from {low:g} to {high:g}; "
                "give class numbers, 0 to 255, or floats from 0 to 1"
            )
        if not is_whole and high <= 1.05 and self.is_array and is_plane:
            return (pixels > 0.5) * np.uint8(255)
        if pixels.dtype.kind == "f" and low >= 0 and high <= 255:
            return np.rint(pixels * (255 if high <= 1.05 else 1)).clip(0, 255).astype(np.uint8)
        if low >= 0 and high <= 255:
            return pixels.astype(np.uint8)
        if low < 0 and high == 1 and not (pixels == 0).any():  # −1 and 1, as classifiers write them
            return (pixels > 0) * np.uint8(255)
        if is_plane and (low < 0 or self._are_wide_numbers(pixels[..., 0], high)):
            if self.is_array and high > 255:
                raise InputError(
                    f"{self.name}: it has label {high:g}; use labels up to {MAX_CLASS}"
                )
            labels = numbers.renumbered(pixels[..., 0].astype(np.int64), self.legend, self.name)
            return Understood(labels, "as class numbers")
        white = 2 ** max(16 * (high > 2**14), int(np.ceil(np.log2(high + 1)))) - 1
        return np.rint(pixels * np.float32(255 / white)).astype(np.uint8)

    def _are_wide_numbers(self, plane: np.ndarray, high: float) -> bool:
        """Tell class numbers from 16-bit greys, which are two, or spread widely, or very many."""
        values = np.unique(plane[:, 1:][plane[:, 1:] != plane[:, :-1]]).tolist()
        values = sorted({*values, *np.unique(plane[:, 0]).tolist()})
        if self.is_array:
            return high < 2**15
        if len(values) <= 2:
            return values[0] == 0 and high < 2**15 and int(high) & (int(high) + 1) != 0
        is_exact = (Runs(plane.astype("<u4")[..., None].view(np.uint8)).lengths > 2).mean() > 0.7
        return bool(is_exact) and any(value % 257 and value % 256 for value in values[:-1])

    def _numbers(
        self, plane: np.ndarray, colours: Mapping[int, Colour] | None = None
    ) -> Understood:
        table = np.arange(256, dtype=np.uint8)
        for number in np.flatnonzero(numbers.histogram(plane)[:UNSCORED]).tolist():
            if number in self.listed:
                table[number] = self.legend.declare(self.listed[number])
            if number and colours and colours[number] != BLACK:
                self.legend.colours.setdefault(int(table[number]), colours[number])
        return Understood(cv2.LUT(plane, table), "as class numbers")

    def _grey(self, grey: np.ndarray) -> Understood:
        counts = numbers.histogram(grey)
        values = np.flatnonzero(counts).tolist()
        # A few stray pixels in a black-and-white mask are no class.
        is_plain = counts[1:255].sum() <= min(counts[255] / 100, 32)
        if is_plain and self.legend.background in (None, BLACK) and counts[0]:
            self.legend.usual_background = BLACK if counts[255] else self.legend.usual_background
            return Understood((grey > 127).view(np.uint8), "on black", True)
        if self.is_lossy and 2 < values[-1] < VISIBLE / 2 and len(values) > 2:
            raise InputError(f"{self.name}: JPEG has blurred its class numbers; save it as PNG")
        if self.is_lossy and values[-1] <= 2:
            return Understood((grey > 0).view(np.uint8), "on black", True)
        is_small = not counts[VISIBLE:UNSCORED].any() or self._are_listed(values)
        if len(values) > 2 and (self.is_lossy or not is_small):
            runs = Runs(grey[..., None])
            if self.is_lossy or exact_regions(grey[..., None], runs) is None:
                if (regions := flat_regions(grey[..., None], runs)) is not None:
                    return self._soft_grey(grey, regions)
                if not (self.is_array and values[-1] < 2 * VISIBLE):
                    return self._shaded(grey[..., None])
        elif (
            len(values) >= 8 and not self._are_listed(values) and is_gradual(Runs(grey[..., None]))
        ):
            raise InputError(f"{self.name}: {shaded.PHOTO}")
        return self._exact_grey(grey, values)

    def _exact_grey(self, grey: np.ndarray, values: list[int]) -> Understood:
        colours: list[Colour] = [(value,) * 3 for value in values]
        is_visible = bool((np.diff(values) >= VISIBLE).all())
        told = find_colour(self.legend.background, colours, ALIKE if is_visible else 0)
        if told is None or values[told] == 0:
            if values[0] == 0:
                return self._grey_on_black(grey, values)
            if self._are_numbers(values, is_visible):
                return self._numbers(grey)
            if len(values) == 2 and (not is_visible or values == [1, UNSCORED]):
                raise DoubtError(
                    self.name,
                    f"it holds {values[0]} and {values[1]}, and no 0",
                    colours[:1],
                    ", or --background 0 if both are classes",
                )
        table = np.zeros(256, np.uint8)
        table[values] = range(len(values))
        regions = Regions(cv2.LUT(grey, table), colours, True)
        if len(values) <= 2:
            return self._regions(regions, told)
        shares = border_shares(regions)
        if told is None and (shares.max() < 0.9 or shares.argmax() not in (0, len(values) - 1)):
            return self._numbers(grey)
        paper = int(shares.argmax()) if told is None else told
        if is_visible or values[0] == 0:
            return self._regions(regions, paper)
        return self._numbers(grey * (grey != values[paper]))

    def _are_numbers(self, values: list[int], is_visible: bool) -> bool:
        """Tell whether greys without 0 are known to be classes that cover the whole picture."""
        legend = self.legend
        if values == [255] or (values[0],) * 3 == legend.usual_background:
            return False
        is_one_class = len(values) == 1 and values[0] <= ALIKE // 3
        if is_one_class or legend.background == BLACK or self._are_listed(values):
            return True
        if len(values) > 2:
            return not is_visible or values[0] < ALIKE / 3
        if self.is_array:
            return not is_visible or len(values) == 1 or values == [1, UNSCORED]
        return set(values) <= legend.used - {1} or (not is_visible and len(legend.used) > 2)

    def _grey_on_black(self, grey: np.ndarray, values: list[int]) -> Understood:
        if values == [0, 255]:
            return Understood((grey > 0).view(np.uint8), "on black", True)
        if len(values) > 1 and all((v,) * 3 in self.legend.colours.values() for v in values[1:]):
            return self._shades_as_colours(grey, values)
        if len(values) > 2 and values[-1] == 255 and not self._are_listed(values):
            if len(values) == 3 and values[1] in (127, 128) and numbers.is_trimap(grey, values[1]):
                labels = np.where(grey == values[1], np.uint8(UNSCORED), grey // 255)
                return Understood(labels, "on black", True)
            if numbers.white_is_an_object(grey, values):
                return self._shades_as_colours(grey, values)
        return self._numbers(grey)

    def _shades_as_colours(self, grey: np.ndarray, values: list[int]) -> Understood:
        table = np.zeros(256, np.uint8)
        table[values[1:]] = [self.legend.label_of_colour((value,) * 3) for value in values[1:]]
        return Understood(cv2.LUT(grey, table), "on black")

    def _soft_grey(self, grey: np.ndarray, regions: Regions) -> Understood:
        ends = [
            0 if v <= ALIKE / 3 else 255 if v >= 255 - ALIKE / 3 else v for (v,) in regions.colours
        ]
        if min(ends) == 0 < max(ends) and all(v == 0 or v >= 255 - ALIKE for v in ends):
            ends, regions = [0, 255], replace(regions, indices=(grey > 127).view(np.uint8))
        middle = sorted(ends)[len(ends) // 2]
        if sorted(ends) == [0, middle, 255] and abs(middle - 128) <= ALIKE / 3:
            grey = np.array(ends, np.uint8)[regions.indices]
            if numbers.is_trimap(grey, middle):
                return Understood(
                    np.where(grey == middle, np.uint8(255), grey // 255), "on black", True
                )
        return self._regions(replace(regions, colours=[(value,) * 3 for value in ends]))

    def _colours(self, pixels: np.ndarray) -> Understood:
        regions = self._find_regions(pixels)
        return self._shaded(pixels) if regions is None else self._regions(regions)

    def _find_regions(self, pixels: np.ndarray) -> Regions | None:
        if is_clearly_shaded(pixels):
            return None
        runs = Runs(pixels)
        exact = None if self.is_lossy else exact_regions(pixels, runs)
        return exact or flat_regions(pixels, runs)

    def _regions(self, regions: Regions, paper: int | None = None) -> Understood:
        """Give each colour but the background's its label."""
        colours = regions.colours
        paper = choose_background(regions, self.legend, self.name) if paper is None else paper
        objects = sorted((colour, k) for k, colour in enumerate(colours) if k != paper)
        is_binary = len(objects) == 1 and (len(set(objects[0][0])) == 1 or len(self.listed) == 1)
        gap = min(
            (distance(a, b) for a in colours for b in colours if a and b and a != b), default=255
        )
        tolerance = min(ALIKE // 3 if regions.is_exact else ALIKE, (gap - 1) // 2)
        voc = {numbers.voc_colour(n): one for n, one in self.listed.items() if not one.colour}
        table = np.zeros(256, np.uint8)
        for colour, place in objects:
            if colour in voc:
                table[place] = self.legend.declare(voc[colour])
            else:
                table[place] = 1 if is_binary else self.legend.label_of_colour(colour, tolerance)
            self.legend.used.add(int(table[place]))
        how = FULL if paper is None else f"on {spelled(colours[paper])}"
        return Understood(cv2.LUT(regions.indices, table), how, is_binary)

    def _with_alpha(self, colours: np.ndarray, alpha: np.ndarray) -> Understood:
        """Read a cut-out, a layer of paint, or a mask with a transparent margin."""
        opaque = alpha > alpha.max() // 2
        cut_out = Understood(opaque.view(np.uint8), "by its transparency", True)
        if not opaque.any():
            return cut_out
        rgb = colours if colours.shape[2] == 3 else colours.repeat(3, axis=2)
        paint = cv2.multiply(rgb, cv2.merge([alpha] * 3), scale=1 / 255)
        regions = self._find_regions(np.dstack([paint, alpha]))
        if regions is None:
            return cut_out
        solid = [_unmultiplied(colour) for colour in regions.colours]
        shown = [colour for colour in solid if colour]
        if len({tuple(np.array(colour) // VISIBLE) for colour in shown}) < 2 and (
            not shown or max(distance(shown[0], colour) for colour in shown) <= ALIKE // 3
        ):
            return cut_out
        told = find_colour(self.legend.background, shown)
        is_frame = opaque.mean() > 0.9 or Box.around(opaque).of(opaque).all()
        black, white = find_colour(BLACK, shown), find_colour(WHITE, shown)
        is_open = self.legend.background != TRANSPARENT
        if told is not None or (is_frame and is_open and (black, white) != (None, None)):
            paper = shown[next(k for k in (told, black, white) if k is not None)]
            filled = self.read(np.where(opaque[..., None], rgb, np.array(paper, np.uint8)))
            return replace(filled, labels=filled.labels * opaque)
        if black is not None and is_open:
            cause = "its black could be an object, or more of the background"
            raise DoubtError(self.name, cause, [TRANSPARENT, BLACK])
        distinct = sorted({TRANSPARENT, *solid})
        indices = np.array([distinct.index(colour) for colour in solid], np.uint8)[regions.indices]
        return self._regions(Regions(indices, distinct, regions.is_exact), 0)

    def _shaded(self, pixels: np.ndarray) -> Understood:
        inside, paper = shaded.object_in(pixels, self.legend.background, self.name)
        return Understood(inside.view(np.uint8), f"on {spelled(paper)}", True)


def _as_grey(rgb: np.ndarray) -> np.ndarray | None:
    """Return the one channel that says it all: that of a grey picture, or of small numbers."""
    planes = cv2.split(np.ascontiguousarray(rgb))
    tops = [int(plane.max()) for plane in planes]
    if max(tops) < VISIBLE and sum(tops) == max(tops):
        return planes[tops.index(max(tops))]
    spread = max(int(cv2.absdiff(planes[0], plane).max()) for plane in planes[1:])
    return planes[0] if spread <= (ALIKE // 3 if max(tops) > 255 - VISIBLE else 0) else None


def _unmultiplied(colour: Colour) -> Colour:
    if colour[3] <= ALIKE // 3:
        return TRANSPARENT
    return tuple(min(255, round(value * 255 / colour[3])) for value in colour[:3])
