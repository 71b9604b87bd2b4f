"""Reading back one of our masks, also after another program has changed it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from maskwright.arrays import fill_unscored, fit_labels
from maskwright.files.masks import read_picture
from maskwright.legend import BLACK
from maskwright.objects import Category, Object, Objects
from maskwright.workspace.classes import coloured, legend_of


def read_result(
    path: Path,
    shape: tuple[int, int],
    palette: Sequence[Category],
    classes: Mapping[int, Category],
    before: Objects | None,
) -> Objects:
    """Return the objects of a mask file that was written with the classes of `palette`.

    An editor may have saved the palette as plain colours, or added one of OUT's other `classes`.
    `before` holds the objects that the file was made from. They keep their ids.
    """
    known = {**classes, **{one.number: one for one in palette}}
    legend = legend_of(map(coloured, known.values()))
    legend.usual_background = BLACK
    picture = read_picture(path, legend, {})
    labels = fit_labels(fill_unscored(picture.labels), shape, str(path))
    if picture.is_binary and palette:  # one class is stored as 0 and 255, without its number
        labels = labels * np.uint8((before[0].category if before else palette[0]).number)
    objects = Objects.from_labels(labels, legend.categories)
    return objects if before is None else with_instances(objects, before)


def with_instances(regions: Objects, before: Objects) -> Objects:
    """Split each class's region among the objects that it had before.

    A new pixel joins the nearest object. A new piece that touches none becomes an object of its
    own, if the photo told instances apart.
    """
    items: list[Object] = []
    has_instances = len(before) > len(before.categories)
    next_id = 1 + max((item.id for item in (*before, *regions)), default=0)
    for region in regions:
        earlier = [item for item in before if item.category.number == region.category.number]
        owners = np.zeros(region.box.shape, np.int32)
        for item in earlier:
            owners[item.mask_in(region.box) & region.mask] = item.id
        if not has_instances:
            is_taken = any(item.id == region.id for item in before)
            items.append(
                replace(region, id=earlier[0].id if earlier else next_id if is_taken else region.id)
            )
            next_id += 1
            continue
        pieces = cv2.connectedComponents(region.mask.view(np.uint8))[1]
        for piece in np.setdiff1d(pieces[region.mask], pieces[owners > 0]):
            owners[pieces == piece] = next_id
            next_id += 1
        nearest = cv2.distanceTransformWithLabels(
            (owners == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
        )[1]
        owners = owners[owners > 0][nearest - 1] * region.mask
        items += [
            Object.from_mask(int(id), region.category, owners == id, region.box)
            for id in np.unique(owners[region.mask])
        ]
    return Objects.of(regions.shape, items)
