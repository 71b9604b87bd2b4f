import numpy as np
import pytest

from maskwright.crf import lattice, model, scores


@pytest.fixture
def scene():
    """Make a noisy photo of slanted stripes, its labels, and scores that are noisy too."""

    def make(labels=3, height=37, width=50, seed=0):
        random = np.random.default_rng(seed)
        y, x = np.indices((height, width))
        truth = (x + y // 2) * min(labels, 4) // (width + height // 2) * max(1, labels // 4)
        colours = random.integers(30, 220, (labels, 3))
        photo = (colours[truth] + random.integers(-8, 9, (height, width, 3))).astype(np.uint8)
        logits = 1.5 * (truth == np.arange(labels)[:, None, None])
        probs = np.exp(logits + random.normal(size=logits.shape))
        return photo, (probs / probs.sum(0)).astype(np.float32), truth

    return make


def exact_kernel(term):
    """The (N, N) Gaussian kernel of a term, symmetrically normalised."""
    y, x = np.divmod(np.arange(len(term.values)), term.width)
    features = np.column_stack([x, y, term.values]) / term.sigmas
    kernel = np.exp(-0.5 * ((features[:, None] - features) ** 2).sum(2))
    scale = kernel.sum(1) ** -0.5
    return kernel * scale * scale[:, None]


@pytest.fixture(name="exact_kernel")
def exact_kernel_fixture():
    return exact_kernel


class ExactLattice(lattice.Lattice):
    """Gives every point a slot of its own, and blurs with the exact kernel."""

    def __init__(self, points, terms):
        super().__init__(points, terms)
        self.kernels = [exact_kernel(term) for term in terms]
        self.slots = len(self.index) * 16
        self.index[:] = np.arange(self.slots).reshape(-1, 1, 16)
        self.owned = np.array([[[0, self.slots]]])
        self.weights[:] = 0
        self.weights[:, 0] = self.index[:, 0] < points

    def blur(self, grid, gains, out):
        kernel = sum(gain * kernel for gain, kernel in zip(gains, self.kernels, strict=True))
        kernel = np.pad(kernel, (0, self.slots - self.points))
        out[:] = np.einsum("ab,cb...->ca...", kernel, grid)


@pytest.fixture
def exact_filter(monkeypatch):
    """Run the real solvers and passes on the exact kernel."""
    monkeypatch.setattr(model, "Lattice", ExactLattice)


@pytest.fixture
def torch_filter(monkeypatch):
    """Send CPU tensors down the path of CUDA tensors."""
    monkeypatch.setattr(scores, "TORCH_DEVICES", ("cpu", "cuda"))
