"""Maps of pixels, as the mean over several layers of superpixels."""

import cv2
import numpy as np

from maskwright.markov.chain import group_borders, link_nodes, stretch, walk, weigh_links
from maskwright.markov.parameters import SaliencyParameters
from maskwright.markov.superpixels import border_regions, means, neighbours, slic


def colour_saliency(lab: np.ndarray, parameters: SaliencyParameters) -> np.ndarray:
    """Run the chain on each layer of a Lab image (H, W, 3), and fuse the layers."""
    total = np.zeros(lab.shape[:2], np.float32)
    groups = None
    for count in parameters.layers:
        labels = slic(lab, count, parameters.compactness)
        borders = border_regions(labels)
        links = link_nodes(neighbours(labels), borders)
        weights = weigh_links(means(labels, lab), links, parameters.sigma_squared)
        if groups is None:
            groups = group_borders(weights, borders, parameters.borders)
        total += walk(weights, borders, groups, parameters.threshold).astype(np.float32)[labels]
    return total / len(parameters.layers)


def spread_over_layers(
    coarse: np.ndarray, lab: np.ndarray, parameters: SaliencyParameters
) -> np.ndarray:
    """Give a coarse map the edges of a Lab image: average it in each superpixel, and fuse.

    Patches that merely touch the object are salient too. Cubing the result darkens that halo.
    """
    smooth = cv2.resize(coarse, lab.shape[1::-1])
    total = np.zeros(lab.shape[:2], np.float32)
    for count in parameters.layers:
        labels = slic(lab, count, parameters.compactness)
        total += means(labels, smooth[..., None])[:, 0].astype(np.float32)[labels]
    return stretch(total) ** 3
