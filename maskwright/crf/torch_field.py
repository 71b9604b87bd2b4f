"""The lattice and its field in torch operations, for tensors on a GPU.

Splatting and slicing are both `embedding_bag`, which adds in a fixed order. `index_add_` would
not, on CUDA, and results would differ from run to run.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise, starmap

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from maskwright.crf.terms import Term, key_steps


class TorchLattice:
    """The symmetrically normalised filters of all terms. A grid is (vertices, channels).

    Each term's last vertex stands for a missing neighbour, and holds zeros.

    Attributes:
        rows: Each term's rows of a grid.
    """

    def __init__(self, points: int, terms: Sequence[Term], device: torch.device) -> None:
        index, weights = [], []
        self._neighbours: list[Tensor] = []
        self._gains = [term.gain for term in terms]
        starts = [0]
        for term in terms:
            steps = torch.tensor(key_steps(term.corners), device=device)
            keys, barycentric = _enclose(_features(points, term, device), term, steps)
            vertices, numbers = torch.unique(keys, return_inverse=True)
            wanted = vertices + torch.stack([steps, -steps], dim=1)[..., None]
            places = torch.searchsorted(vertices, wanted).clamp(max=len(vertices) - 1)
            places[vertices[places] != wanted] = len(vertices)
            self._neighbours.append(torch.nn.functional.pad(places, (0, 1), value=len(vertices)))
            index.append(numbers + starts[-1])
            weights.append(barycentric)
            starts.append(starts[-1] + len(vertices) + 1)
        self.rows = list(starmap(slice, pairwise(starts)))
        self._index, self._weights = torch.cat(index, dim=1), torch.cat(weights, dim=1)
        slots, order = self._index.flatten().sort(stable=True)
        self._points = order.div(self._index.shape[1], rounding_mode="floor")
        self._offsets = torch.searchsorted(slots, torch.arange(starts[-1], device=device))
        self._splat_weights = self._weights.flatten()[order]
        ones = torch.ones(points, 1, device=device)
        shares = self._weights * self.blur(self.splat(ones), [1.0] * len(terms))[self._index, 0]
        for term, stop in zip(terms, accumulate(term.corners for term in terms), strict=True):
            columns = slice(stop - term.corners, stop)
            self._weights[:, columns] *= (shares[:, columns].sum(1, keepdim=True) + 1e-20).rsqrt()
        self._splat_weights = self._weights.flatten()[order]

    def splat(self, values: Tensor) -> Tensor:
        """Return the grid of (N, channels) values."""
        values, weights = values.contiguous(), self._splat_weights.to(values.dtype)
        return embedding_bag(
            self._points, values, self._offsets, mode="sum", per_sample_weights=weights
        )

    def blur(self, grid: Tensor, gains: Sequence[float], transposed: bool = False) -> Tensor:
        """Blur each term's vertices and multiply them by its gain, as `Lattice.blur` does."""
        out = torch.empty_like(grid)
        for t, (rows, neighbours) in enumerate(zip(self.rows, self._neighbours, strict=True)):
            part = grid[rows]
            for after, before in neighbours.flip(0) if transposed else neighbours:
                part = part + 0.5 * (part[after] + part[before])
            out[rows] = part * (gains[t] * self._gains[t])
        return out

    def slice(self, grid: Tensor) -> Tensor:
        """Return the (N, channels) values of a grid."""
        weights = self._weights.to(grid.dtype)
        return embedding_bag(self._index, grid, mode="sum", per_sample_weights=weights)


def _features(points: int, term: Term, device: torch.device) -> Tensor:
    pixels = torch.arange(points, device=device)
    x, y = pixels % term.width, pixels.div(term.width, rounding_mode="floor")
    values = torch.tensor(term.values, device=device)
    return torch.cat([x[:, None].float(), y[:, None].float(), values.float()], dim=1)


def _enclose(features: Tensor, term: Term, steps: Tensor) -> tuple[Tensor, Tensor]:
    """Return the keys and weights of each point's simplex, as `lattice_kernels._enclose` does."""
    lifting = torch.tensor(term.lifting, device=features.device)
    lifted = features.new_zeros(len(features), term.corners)
    for feature, column in zip(features.T, lifting.T, strict=True):
        lifted.addcmul_(feature[:, None], column)  # a matrix product could run in half precision
    whole = lifted.floor()
    parts, order = (lifted - whole).sort(dim=1, descending=True, stable=True)
    keys = (whole.long() * steps).sum(dim=1, keepdim=True) + steps[order].cumsum(dim=1)
    return keys, parts - torch.cat([parts[:, 1:], parts[:, :1] - 1], dim=1)


def negative_log(probs: Tensor, floor: float) -> tuple[Tensor, float]:
    """Return −ln max(p, floor), and how far the probabilities stray from ½."""
    return -probs.clamp(min=floor).log(), float((probs - 0.5).abs().max())


class TorchField:
    """Implements `solvers.Field` for the Potts model, on the device of `unary`."""

    def __init__(self, lattice: TorchLattice, unary: Tensor, pulls: Sequence[float]) -> None:
        self._lattice, self._unary, self._pulls = lattice, unary, pulls
        self.shape = unary.shape[0], unary.shape[1]

    def unary_cost(self, y: Tensor) -> float:
        return self.dot(self._unary, y)

    def splat(self, y: Tensor) -> Tensor:
        return self._lattice.splat(y.T)

    def blur(self, grid: Tensor, overwrite: bool = False) -> Tensor:
        return self._lattice.blur(grid, self._pulls)

    def slice(self, messages: Tensor) -> Tensor:
        return self._lattice.slice(messages).T

    def marginals(self, messages: Tensor | None) -> Tensor:
        scores = -self._unary if messages is None else self.slice(messages) - self._unary
        return scores.softmax(dim=0).contiguous()

    def update(self, messages: Tensor | None) -> Tensor:
        return self.blur(self.splat(self.marginals(messages)))

    def best_labels(
        self, messages: Tensor, cliques: Tensor | None, bonus: np.ndarray | None
    ) -> tuple[Tensor, Tensor, float]:
        scores = self.slice(messages) - self._unary
        if bonus is not None:
            scores += self.from_host(bonus.astype(np.float32))[cliques].T
        labels = scores.argmax(dim=0)
        vertex = torch.zeros_like(self._unary).scatter_(0, labels[None], 1.0)
        return labels, self.splat(vertex), self.unary_cost(vertex)

    def move_towards(self, y: Tensor, labels: Tensor, step: float) -> None:
        y.mul_(1 - step)[labels, torch.arange(len(labels), device=y.device)] += step

    def blend(self, grid: Tensor, other: Tensor, step: float) -> None:
        grid.lerp_(other, step)

    def dot(self, a: Tensor, b: Tensor) -> float:
        return float((a * b).sum(dtype=torch.float64))

    def clique_sums(self, cliques: Tensor, count: int, y: Tensor) -> np.ndarray:
        labels = len(self._unary)
        if y.ndim == 1:
            sums = torch.bincount(cliques * labels + y, minlength=count * labels)
            return sums.reshape(count, labels).cpu().numpy()
        unit = 2.0**30  # whole numbers add up alike in any order
        sums = cliques.new_zeros(count, labels).index_add_(0, cliques, (y.T * unit).long())
        return sums.cpu().numpy() / unit

    def from_host(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self._unary.device)
