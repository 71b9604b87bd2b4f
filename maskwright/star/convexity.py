"""One graph cut whose object holds the geodesic path from each of its pixels to the strokes."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from maskwright.star.colours import colour_cost
from maskwright.star.graph_cut import DIRECTIONS, graph_cut

_SQUARED_LENGTHS = np.square(DIRECTIONS).sum(axis=1).astype(np.float32)


@dataclass(frozen=True)
class StarParameters:
    """The settings of geodesic star convexity."""

    components: int = 5  # Gaussians in each label's colour mixture
    uniform: float = 0.05  # the uniform density's share of that mixture
    gamma: float = 0.3  # colour's share of a path's length: 0 makes the paths straight
    smoothness: float = 150.0  # the cost of a cut between two neighbours of one colour
    contrast: float = 4.0  # how fast that cost falls with their colour difference


def star_cut(
    photo: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    parameters: StarParameters | None = None,
) -> np.ndarray:
    """Return the (H, W) boolean mask of one object, star-convex around its strokes.

    Args:
        photo: RGB `uint8` (H, W, 3).
        inside: boolean (H, W), the object's strokes. At least one pixel.
        outside: boolean (H, W), the background's strokes. With none, the photo's outermost
            pixels lend the background their colours, but stay free to join the object.
    """
    p = parameters or StarParameters()
    background = outside
    if not outside.any():
        background = np.ones_like(outside)
        background[1:-1, 1:-1] = False
    preference = colour_cost(photo, photo[background], p.components, p.uniform)
    preference -= colour_cost(photo, photo[inside], p.components, p.uniform)
    preference[inside], preference[outside] = np.inf, -np.inf

    steps = colour_steps(photo)
    edges = contrast_edges(steps, p.smoothness, p.contrast)
    forest = geodesic_forest(steps, inside, p.gamma)
    edges[forest[..., None] == np.arange(8)] = np.inf
    return graph_cut(preference, edges)


def colour_steps(photo: np.ndarray) -> np.ndarray:
    """Return |Δcolour|² to each neighbour over its mean, (H, W, 8); infinite off the grid."""
    height, width = photo.shape[:2]
    planes = np.ascontiguousarray(photo.transpose(2, 0, 1), np.float32)
    framed = np.pad(planes, ((0, 0), (1, 1), (1, 1)), constant_values=np.inf)
    steps = np.empty((height, width, 8), np.float32)
    for k, (dy, dx) in enumerate(DIRECTIONS):
        neighbour = framed[:, 1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width]
        steps[..., k] = np.square(planes - neighbour).sum(axis=0)
    real = steps[np.isfinite(steps)]
    return steps / real.mean() if real.any() else steps


def contrast_edges(steps: np.ndarray, smoothness: float, contrast: float) -> np.ndarray:
    """Return the cost of parting each pair of neighbours: low where their colours differ."""
    return np.exp(-contrast * steps) * (smoothness / np.sqrt(_SQUARED_LENGTHS))


def geodesic_forest(steps: np.ndarray, roots: np.ndarray, gamma: float) -> np.ndarray:
    """Return the direction of each pixel's first step towards the roots; −1 at a root."""
    width, size = roots.shape[1], roots.size
    on_grid = np.isfinite(steps).reshape(size, 8)
    colour = _SQUARED_LENGTHS.mean() * np.where(on_grid, steps.reshape(size, 8), 0)
    lengths = np.sqrt((1 - gamma) * _SQUARED_LENGTHS + gamma * colour)
    neighbours = np.arange(size)[:, None] + [dy * width + dx for dy, dx in DIRECTIONS]
    starts = np.append(0, on_grid.sum(axis=1).cumsum())
    graph = csr_matrix((lengths[on_grid], neighbours[on_grid], starts), (size, size))
    parents = dijkstra(
        graph, indices=np.flatnonzero(roots), min_only=True, return_predecessors=True
    )[1]
    directions = ((neighbours == parents[:, None]) & on_grid).argmax(axis=1)
    return np.where(roots, -1, directions.reshape(roots.shape))
