"""Augmentations that stand in for the other views when training on a single prior."""

from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS
from numpy import random  # MMEngine seeds the global generator in each loader process

from maskwright.arrays import UNSCORED


@TRANSFORMS.register_module()
class RandomClutter(BaseTransform):
    """Paint random shapes behind the objects.

    A prior shows one background. Trained on that alone, a head takes whatever else another view
    shows for the object.

    Args:
        prob: The share of images that get shapes.
        shapes: The most shapes in one image.
    """

    def __init__(self, prob: float = 0.5, shapes: int = 30):
        self.prob = prob
        self.shapes = shapes

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if random.rand() >= self.prob:
            return results
        image = results["img"]
        size = np.array(image.shape[1::-1])
        canvas = image.copy()
        for number in range(1, random.randint(self.shapes) + 2):
            # Later shapes are smaller, and most colours are dark or pale, as in real scenes.
            corners = size * (random.rand(2) + random.randn(4, 2) * number**-0.8)
            colour = 255 * random.rand() ** 2 * (1 - random.rand(3) * random.rand())
            outline = cv2.convexHull(corners.astype(np.int32))
            if random.rand() < 0.7:
                cv2.fillConvexPoly(canvas, outline, colour.tolist(), cv2.LINE_AA)
            else:
                cv2.polylines(canvas, [outline], False, colour.tolist(), random.randint(1, 5))
        canvas = cv2.GaussianBlur(canvas, (0, 0), random.uniform(0.5, 2))
        results["img"] = np.where(results["gt_seg_map"][..., None] == 0, canvas, image)
        return results


@TRANSFORMS.register_module()
class RandomLighting(BaseTransform):
    """Put a part of the objects in shade, then light the whole image unevenly.

    Args:
        shade_prob: The share of images in which a part is darkened and loses its texture.
        spread: The standard deviation of the exposure's logarithm.
    """

    def __init__(self, shade_prob: float = 0.7, spread: float = 0.4):
        self.shade_prob = shade_prob
        self.spread = spread

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image, labels = results["img"], results["gt_seg_map"]
        size = image.shape[1::-1]
        if random.rand() < self.shade_prob:
            inside = ((labels > 0) & (labels != UNSCORED)).astype(np.float32)
            waves = cv2.resize(random.randn(4, 4), size, interpolation=cv2.INTER_CUBIC)
            shade = (np.clip(4 * waves + 0.5, 0, 1) * inside)[..., None].astype(np.float32)
            # Only the objects' own colours are blurred into the shade.
            sigma = random.uniform(0.3, 6)
            blurred = cv2.GaussianBlur(image * inside[..., None], (0, 0), sigma)
            blurred /= cv2.GaussianBlur(inside, (0, 0), sigma)[..., None] + 1e-4
            image = (image + shade * (blurred * random.uniform(0.2, 1) - image)).astype(np.uint8)
        overall, local, tint = random.randn() - 0.5, random.randn(4, 4, 1), random.randn(4, 4, 3)
        gain = np.exp(self.spread * (overall + 0.75 * local + 0.125 * tint)).astype(np.float32)
        results["img"] = cv2.multiply(image, cv2.resize(gain, size), dtype=cv2.CV_8U)
        return results
