"""The CRF's public edge."""

from dataclasses import replace
from typing import Any

import numpy as np

from maskwright.crf.parameters import CrfParameters


class PhotoCrf:
    """The CRF of one photo."""

    def __init__(self, photo: Any, cliques: Any = None) -> None:
        self._photo = np.asarray(photo)

    def solve(
        self, probs: Any, solver: str = "mean_field", parameters: CrfParameters | None = None
    ) -> Any:
        """Return the refined probabilities."""
        from maskwright.crf.lattice import gaussian_filter

        if solver != "mean_field":
            raise NotImplementedError(solver)
        p = parameters or CrfParameters()
        height, width = self._photo.shape[:2]
        wide, narrow = p.sigmas(height, width)
        xy = np.indices((height, width))[::-1].reshape(2, -1).T
        colours = self._photo.reshape(-1, 3) / p.colour_sigma
        bilateral = gaussian_filter(np.hstack([xy / wide, colours]))
        gaussian = gaussian_filter(xy / narrow)
        given = np.asarray(probs, np.float32).reshape(-1, height * width)
        both = np.vstack([1 - given, given]) if len(given) == 1 else given
        y = prior = np.maximum(both, 1e-5)
        y = y / y.sum(0)
        for _ in range(p.iterations):
            pull = p.bilateral_weight * bilateral(y) + p.gaussian_weight * gaussian(y)
            y = prior * np.exp(pull - pull.max(0))
            y /= y.sum(0)
        return y[-len(given) :].reshape(np.shape(probs)).astype(np.float32)


def dense_crf(
    photo: Any,
    probs: Any,
    solver: str = "mean_field",
    parameters: CrfParameters | None = None,
    *,
    cliques: Any = None,
    **changes: Any,
) -> Any:
    """Sharpen per-pixel probabilities along the photo's edges."""
    parameters = replace(parameters or CrfParameters(), **changes)
    return PhotoCrf(photo, cliques).solve(probs, solver, parameters)
