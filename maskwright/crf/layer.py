"""The dense CRF as a layer that trains (Zheng et al. 2015)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from maskwright.arrays import as_photo
from maskwright.crf import solvers
from maskwright.crf.field import CpuFilter
from maskwright.crf.lattice import Lattice
from maskwright.crf.memory import aligned
from maskwright.crf.parameters import CrfParameters
from maskwright.crf.scores import TORCH_DEVICES
from maskwright.crf.simd import ROW
from maskwright.crf.terms import Term, terms_of
from maskwright.crf.torch_field import TorchLattice
from maskwright.errors import InputError
from maskwright.scores import check_shape, photos_of_batch


class DenseCRF(nn.Module):
    """Mean-field iterations, with gradients for the logits, the weights and the compatibility.

    Untrained, it is the Potts model of `dense_crf`. The kernels' widths are not learnt.

    Args:
        labels: How many labels there are. One sigmoid channel counts as two.
        parameters: The first weights, the kernels' widths and the number of iterations.
        **changes: Fields of `parameters` to replace.

    Attributes:
        weights: (2, labels), the weight of the bilateral and the Gaussian kernel for each label.
        compatibility: (labels, labels), what the first label costs beside the second. It starts
            as minus the identity, which is the Potts model less a constant.

    >>> layer = DenseCRF(labels=3)
    >>> photos = torch.randint(256, (2, 3, 20, 30), dtype=torch.uint8)
    >>> refined = layer(photos, torch.randn(2, 3, 20, 30))
    >>> nn.functional.cross_entropy(refined, torch.randint(3, (2, 20, 30))).backward()
    >>> layer.compatibility.grad.shape
    torch.Size([3, 3])
    """

    def __init__(self, labels: int, parameters: CrfParameters | None = None, **changes: Any):
        super().__init__()
        if labels < 2:
            raise InputError(f"labels is {labels}; give 2 or more. One sigmoid channel has 2")
        self.settings = replace(parameters or CrfParameters(), **changes)
        first = [[float(self.settings.bilateral_weight)], [float(self.settings.gaussian_weight)]]
        self.weights = nn.Parameter(torch.tensor(first).repeat(1, labels))
        self.compatibility = nn.Parameter(-torch.eye(labels))

    def forward(self, photo: Any, logits: Tensor) -> Tensor:
        """Return refined logits of the same shape: float64 for float64, and otherwise float32.

        Args:
            photo: As for `dense_crf`: in its own colours, not normalised. It gets no gradient.
            logits: (labels, H, W), or (B, labels, H, W) with B photos.
        """
        if logits.ndim == 4:
            photos = photos_of_batch(photo, tuple(logits.shape))
            return torch.stack([self(*pair) for pair in zip(photos, logits, strict=True)])
        photo, labels = as_photo(photo), len(self.compatibility)
        check_shape(tuple(logits.shape), photo.shape, "logits")
        scores = logits.reshape(-1, photo.shape[0] * photo.shape[1])
        is_sigmoid = len(scores) == 1 and labels == 2
        if len(scores) != labels and not is_sigmoid:
            raise InputError(f"logits: they have {len(scores)} labels; give the layer's {labels}")
        device = logits.device if logits.device.type in TORCH_DEVICES else torch.device("cpu")
        scores = scores.to(device, torch.promote_types(logits.dtype, torch.float32))
        if is_sigmoid:
            scores = torch.cat([torch.zeros_like(scores), scores])
        with torch.autocast(device.type, enabled=False):
            learnt = self.weights.to(scores), self.compatibility.to(scores)
            field = _LayerField(terms_of(photo, self.settings), scores, *learnt)
            scores = field.logits(solvers.last(solvers.mean_field(field, self.settings.iterations)))
        return (
            (scores[1] - scores[0] if is_sigmoid else scores)
            .reshape(logits.shape)
            .to(logits.device)
        )


class _Linear(torch.autograd.Function):
    """A linear map, whose backward pass is its transpose."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, function: Callable, transpose: Callable) -> Tensor:
        ctx.maps = transpose, function
        return function(values.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Linear.apply(gradient, *ctx.maps), None, None


class _LayerField:
    """Implements `solvers.MeanField` for (labels, N) logits."""

    def __init__(
        self, terms: Sequence[Term], logits: Tensor, weights: Tensor, compatibility: Tensor
    ) -> None:
        self._logits, self._weights, self._compatibility = logits, weights, compatibility
        labels, points = logits.shape
        self._lattice: _NumbaLattice | TorchLattice
        if logits.device.type == "cpu" and logits.dtype == torch.float32:
            self._lattice = _NumbaLattice(points, terms, labels)
            self._weights = pad(weights, (0, -labels % ROW)).view(len(terms), -1, 1, ROW)
        else:
            self._lattice = TorchLattice(points, terms, logits.device)

    def logits(self, messages: Tensor | None) -> Tensor:
        """Apply the compatibility to the filtered labels, and add the unary."""
        if messages is None:
            return self._logits
        filtered = _Linear.apply(messages, self._lattice.slice, self._lattice.splat).T
        return torch.addmm(self._logits, -self._compatibility, filtered)

    def marginals(self, messages: Tensor | None) -> Tensor:
        return self.logits(messages).softmax(dim=0)

    def update(self, messages: Tensor | None) -> Tensor:
        """Splat and blur the marginals, and weigh each term's rows of the grid."""
        lattice = self._lattice
        blur = partial(lattice.blur, gains=[1.0] * len(self._weights))
        grid = _Linear.apply(self.marginals(messages).T, lattice.splat, lattice.slice)
        grid = _Linear.apply(grid, blur, partial(blur, transposed=True))
        parts = grid.split([rows.stop - rows.start for rows in lattice.rows], dim=-2)
        return torch.cat([a * b for a, b in zip(parts, self._weights, strict=True)], dim=-2)


class _NumbaLattice:
    """Numba's lattice behind the methods of `TorchLattice`. A grid is (chunks, slots, 8)."""

    def __init__(self, points: int, terms: Sequence[Term], labels: int) -> None:
        self._lattice = Lattice(points, terms)
        self._filter = CpuFilter(self._lattice, labels)
        self.rows = [graph.slots for graph in self._lattice.graphs]

    def splat(self, values: Tensor) -> Tensor:
        return torch.from_numpy(self._filter.splat(values.numpy().T))

    def blur(self, grid: Tensor, gains: Sequence[float], transposed: bool = False) -> Tensor:
        out = aligned(*grid.shape)
        self._lattice.blur(grid.contiguous().numpy(), gains, out, transposed)
        return torch.from_numpy(out)

    def slice(self, grid: Tensor) -> Tensor:
        return torch.from_numpy(self._filter.slice(grid.contiguous().numpy())).T
