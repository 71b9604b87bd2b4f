"""From a mask picture's pixels to its labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from maskwright.errors import InputError
from maskwright.legend import BLACK, WHITE, Legend, distance
from maskwright.objects import MAX_CLASS, Box, Category, Colour
from maskwright.rules import numbers, shaded
from maskwright.rules.background import (
    ALIKE,
    NEARLY_ALL,
    TRANSPARENT,
    DoubtError,
    border_shares,
    choose_background,
    find_colour,
    spelled,
)
from maskwright.rules.numbers import UNSCORED, VISIBLE
from maskwright.rules.pixels import border_of, sampled
from maskwright.rules.plots import is_plot
from maskwright.rules.runs import Regions, Runs, exact_regions, is_dithered, runs_together
from maskwright.rules.shades import flat_regions, is_clearly_shaded, is_outlined, is_painted
from maskwright.rules.wide import narrowed

FULL = "filling the picture"
BAND = 0.25  # the widest grey that is surely a trimap's band, as a share of the object's size
WHOLE = 0.98  # the share of opaque pixels from which a picture is a photo rather than a cut-out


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
        is_lossy: It was saved as JPEG or the like, so its values cannot be class numbers.
        shape: The photo's, at which the labels may come back if it is the larger.
    """

    name: str
    legend: Legend
    listed: Mapping[int, Category] = field(default_factory=dict)
    is_array: bool = False
    is_lossy: bool = False
    shape: tuple[int, ...] | None = None

    def read(self, pixels: np.ndarray) -> Understood:
        """Read (H, W) or (H, W, channels) of any type of number."""
        pixels = np.atleast_3d(pixels)
        if pixels.dtype != np.uint8:
            pixels, are_labels = narrowed(pixels, self.legend, self.name, self.is_array)
            if are_labels:
                return Understood(pixels, "as class numbers")
        if self.legend.background is None and not self.is_array and is_plot(pixels):
            remedy = " if the dark rectangle is an object, or save the mask alone, as imsave does"
            margin = TRANSPARENT if pixels.shape[2] in (2, 4) and not pixels[0, 0, -1] else WHITE
            raise DoubtError(self.name, "it looks like a plot with margins", [margin], remedy)
        if pixels.shape[2] in (2, 4):
            alpha = np.ascontiguousarray(pixels[..., -1])
            are_numbers = 0 < alpha.max() < VISIBLE and (pixels == alpha[..., None]).all()
            if alpha.min() <= alpha.max() // 2 and not are_numbers:
                return self._with_alpha(pixels, alpha)
            pixels = np.ascontiguousarray(pixels[..., :-1])
        if understood := self._by_listed_colours(pixels):
            return understood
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

    def _by_listed_colours(self, pixels: np.ndarray) -> Understood | None:
        """Read a picture whose every colour is black or a listed class's, as CVAT writes them."""
        classes = {one.colour: one for one in self.listed.values() if one.colour}
        if not classes or pixels.shape[2] != 3 or self.legend.background not in (None, BLACK):
            return None
        runs = Runs(pixels)
        colours = [tuple(colour) for colour in runs.colours[: MAX_CLASS + 2].tolist()]
        if not set(colours) <= {BLACK, *classes}:
            return None
        labels = [
            0 if colour == BLACK else self.legend.declare(classes[colour]) for colour in colours
        ]
        return Understood(runs.paint(np.array(labels, np.uint8)), "on black")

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
        is_plain = counts[1:255].sum() <= min(counts[255] / 100, 32) or is_outlined(grey, counts)
        if is_plain and self.legend.background in (None, BLACK) and counts[0]:
            self.legend.usual_background = BLACK if counts[255] else self.legend.usual_background
            return Understood((grey > 127).view(np.uint8), "on black", True)
        if self.is_lossy and 2 < values[-1] < VISIBLE / 2 and len(values) > 2:
            raise InputError(
                f"{self.name}: lossy saving has blurred its class numbers; save it as PNG"
            )
        if self.is_lossy and values[-1] <= 2:
            return Understood((grey > 0).view(np.uint8), "on black", True)
        is_small = not counts[VISIBLE:UNSCORED].any() or self._are_listed(values)
        is_open = self.legend.background is None and not self._are_listed(values)
        if len(values) > 2 and (self.is_lossy or not is_small):
            runs = Runs(grey[..., None])
            if self.is_lossy or exact_regions(grey[..., None], runs) is None:
                regions = flat_regions(grey[..., None], self.shape, self.is_lossy)
                if regions and (regions.is_sure or _is_matte(regions)):
                    return self._soft_grey(grey, regions)
                if not (self.is_array and values[-1] < 2 * VISIBLE):
                    return self._shaded(grey[..., None], regions)
        elif is_open and len(values) >= (8 if self.is_array else 3) and runs_together(grey):
            cause = "it looks like a photo that is very dark, or like class numbers with soft edges"
            remedy = " if every grey is a class, or scale the mask by nearest neighbours"
            raise DoubtError(self.name, cause, [BLACK], remedy)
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
        regions = _grey_regions(grey, values)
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
            return self._regions(_grey_regions(grey, values), 0)
        is_known = self.legend.usual_background == BLACK or self._are_listed(values)
        is_open = self.legend.background is None and not is_known
        is_bright = len(values) == 2 and values[1] >= 4 * VISIBLE
        if (on_border := (border_of(grey) > 0).mean()) < 0.5 and is_bright:
            self.legend.usual_background = BLACK
        elif is_open and is_bright and on_border >= NEARLY_ALL:
            cause = f"{values[1]} runs all around its black part"
            raise DoubtError(self.name, cause, [(values[1],) * 3, BLACK])
        if len(values) > 2 and values[-1] == 255 and not self._are_listed(values):
            is_three = len(values) == 3 and values[1] in (127, 128)
            if is_three and (known := self._trimap(grey, values[1])):
                return known
            if numbers.white_is_an_object(grey, values):
                return self._regions(_grey_regions(grey, values))
        return self._numbers(grey)

    def _soft_grey(self, grey: np.ndarray, regions: Regions) -> Understood:
        ends = [
            0 if v <= ALIKE / 3 else 255 if v >= 255 - ALIKE / 3 else v for (v,) in regions.colours
        ]
        if min(ends) == 0 < max(ends) and all(v == 0 or v >= 255 - ALIKE for v in ends):
            ends, regions = [0, 255], replace(regions, indices=(grey > 127).view(np.uint8))
        middle = sorted(ends)[len(ends) // 2]
        is_three = sorted(ends) == [0, middle, 255] and abs(middle - 128) <= ALIKE / 3
        if is_three and (known := self._trimap(np.array(ends, np.uint8)[regions.indices], middle)):
            return known
        return self._regions(replace(regions, colours=[(value,) * 3 for value in ends]))

    def _trimap(self, grey: np.ndarray, middle: int) -> Understood | None:
        """Read black, white and a mid-grey, if that is a band of unknown pixels between them."""
        if (width := numbers.width_of_band(grey, middle)) is None:
            return None
        if width <= BAND or self.is_array:
            labels = np.where(grey == middle, np.uint8(UNSCORED), grey // 255)
            return Understood(labels, "on black", True)
        if self.legend.background is None:
            cause = "the grey around its white could be an object, or a trimap's unknown band"
            remedy = " if it is an object, or paint it black and white"
            raise DoubtError(self.name, cause, [BLACK], remedy)
        return None

    def _colours(self, pixels: np.ndarray) -> Understood:
        is_shaded = (sample := sampled(pixels)) is not pixels and is_clearly_shaded(sample)
        regions = None if is_shaded else self._find_regions(pixels)
        return (
            self._regions(regions) if regions and regions.is_sure else self._shaded(pixels, regions)
        )

    def _find_regions(self, pixels: np.ndarray) -> Regions | None:
        exact = None if self.is_lossy else exact_regions(pixels, Runs(pixels))
        return exact or flat_regions(pixels, self.shape, self.is_lossy)

    def _regions(self, regions: Regions, paper: int | None = None) -> Understood:
        """Give each colour but the background's its label."""
        colours, known = regions.colours, self.legend.colours.values()
        paper = choose_background(regions, self.legend, self.name) if paper is None else paper
        objects = sorted((colour, k) for k, colour in enumerate(colours) if k != paper)
        new_greys = [c for c, _ in objects if len(set(c)) == 1 and c not in known]
        is_binary = len(objects) == 1 and (bool(new_greys) or len(self.listed) == 1)
        gap = min(
            (distance(a, b) for a in colours for b in colours if a and b and a != b), default=255
        )
        tolerance = min(ALIKE // 3 if regions.is_exact else ALIKE, (gap - 1) // 2)
        voc = {numbers.voc_colour(n): one for n, one in self.listed.items() if not one.colour}
        table = np.zeros(256, np.uint8)
        for colour, place in objects:
            if colour == numbers.voc_colour(UNSCORED) and len(objects) > 1:
                table[place] = UNSCORED
                continue
            if colour in voc:
                table[place] = self.legend.declare(voc[colour])
            else:
                table[place] = 1 if is_binary else self.legend.label_of_colour(colour, tolerance)
            self.legend.used.add(int(table[place]))
        how = FULL if paper is None else f"on {spelled(colours[paper])}"
        return Understood(cv2.LUT(regions.indices, table), how, is_binary)

    def _with_alpha(self, pixels: np.ndarray, alpha: np.ndarray) -> Understood:
        """Read a cut-out, a layer of paint, or a mask with a transparent margin."""
        pixels = pixels if pixels.shape[2] == 4 else pixels[..., [0, 0, 0, 1]]
        opaque, rgb = alpha > alpha.max() // 2, pixels[..., :3]
        cut_out = Understood(opaque.view(np.uint8), "by its transparency", True)
        is_open, sample = self.legend.background != TRANSPARENT, sampled(pixels)
        if not opaque.any():  # Some programs leave the alpha of a mask at 0.
            is_mask = is_open and 1 < len(Runs(sample).colours) < 32
            if is_mask and self.legend.background is None:
                cause = "it is all transparent, but its colours show a mask"
                raise DoubtError(self.name, cause, [BLACK, TRANSPARENT])
            return self.read(rgb) if is_mask else cut_out
        is_shaded = sample is not pixels and is_clearly_shaded(_premultiplied(sample))
        regions = None if is_shaded else self._find_regions(_premultiplied(pixels))
        if not regions and is_open and opaque.mean() >= WHOLE:
            cause = "nearly all of it is opaque, as in a photo"
            raise DoubtError(self.name, cause, [TRANSPARENT], " if all that is the object")
        solid = [_unmultiplied(colour) for colour in regions.colours] if regions else []
        shown = [colour for colour in solid if colour]
        is_one = all(distance(shown[0], colour) <= ALIKE // 3 for colour in shown)
        if not regions or is_one or not regions.is_sure:
            is_known = regions and regions.is_exact
            if is_open and not is_known and (not is_one or _has_paints(sample)):
                raise shaded.run_together(self.name, TRANSPARENT)
            return cut_out
        told = find_colour(self.legend.background, shown)
        is_frame = opaque.mean() > 0.9 or Box.around(opaque).of(opaque).all()
        black, white = find_colour(BLACK, shown), find_colour(WHITE, shown)
        if told is not None or (is_frame and is_open and (black, white) != (None, None)):
            paper = shown[next(k for k in (told, black, white) if k is not None)]
            on_paper = np.where(opaque[..., None], rgb, np.array(paper, np.uint8))
            filled = replace(self, shape=None).read(on_paper)
            return replace(filled, labels=filled.labels * opaque)
        if black is not None and is_open:
            cause = "its black could be an object, or more of the background"
            raise DoubtError(self.name, cause, [TRANSPARENT, BLACK])
        distinct = sorted({TRANSPARENT, *solid})
        indices = np.array([distinct.index(colour) for colour in solid], np.uint8)[regions.indices]
        return self._regions(Regions(indices, distinct, regions.is_exact), 0)

    def _shaded(self, pixels: np.ndarray, doubtful: Regions | None) -> Understood:
        if doubtful and self.legend.background is None:
            paper = doubtful.colours[int(border_shares(doubtful).argmax())]
            raise shaded.run_together(self.name, (paper * 3)[:3])
        inside, paper = shaded.object_in(pixels, self.legend.background, self.name, self.is_lossy)
        return Understood(inside.view(np.uint8), f"on {spelled(paper)}", True)


def _is_matte(regions: Regions) -> bool:
    """Tell whether the greys are black and white alone, so that any others are a matte's."""
    greys = sorted(grey for (grey,) in regions.colours)
    return len(greys) == 2 and greys[0] <= ALIKE / 3 and greys[1] >= 255 - ALIKE


def _as_grey(rgb: np.ndarray) -> np.ndarray | None:
    """Return the one channel that says it all: that of a grey picture, or of small numbers."""
    planes = cv2.split(np.ascontiguousarray(rgb))
    tops = [int(plane.max()) for plane in planes]
    if max(tops) < VISIBLE and sum(tops) == max(tops):
        return planes[tops.index(max(tops))]
    spread = max(int(cv2.absdiff(planes[0], plane).max()) for plane in planes[1:])
    return planes[0] if spread <= (ALIKE // 3 if max(tops) > 255 - VISIBLE else 0) else None


def _grey_regions(grey: np.ndarray, values: list[int]) -> Regions:
    table = np.zeros(256, np.uint8)
    table[values] = range(len(values))
    return Regions(cv2.LUT(grey, table), [(value,) * 3 for value in values], True)


def _has_paints(rgba: np.ndarray) -> bool:
    return is_painted(np.ascontiguousarray(rgba[..., :3]), rgba[..., 3] > rgba[..., 3].max() // 2)


def _premultiplied(rgba: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(np.ascontiguousarray(rgba), cv2.COLOR_RGBA2mRGBA)


def _unmultiplied(colour: Colour) -> Colour:
    if colour[3] <= ALIKE // 3:
        return TRANSPARENT
    return tuple(min(255, round(value * 255 / colour[3])) for value in colour[:3])
