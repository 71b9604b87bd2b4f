"""The colour model of a label: a Gaussian mixture with a uniform floor."""

import numpy as np

_SAMPLES = 20_000
_NOISE = np.eye(3)  # keeps a flat stroke's covariance invertible, in grey levels squared


def colour_cost(
    photo: np.ndarray, samples: np.ndarray, components: int, uniform: float
) -> np.ndarray:
    """Return −ln p of each pixel, (H, W), under a mixture fitted to (N, 3) sample colours."""
    samples = samples[:: -(-len(samples) // _SAMPLES)].astype(np.float64)
    pixels = photo.reshape(-1, 3).astype(np.float32)
    density = np.full(len(pixels), uniform / 256**3, np.float32)
    for cluster in _split(samples, components):
        root = np.linalg.cholesky(np.cov(cluster.T, bias=True) + _NOISE)
        white = (pixels - np.float32(cluster.mean(axis=0))) @ np.float32(np.linalg.inv(root).T)
        peak = len(cluster) / len(samples) / np.diag(root).prod() / (2 * np.pi) ** 1.5
        density += (1 - uniform) * peak * np.exp(-0.5 * np.einsum("ij,ij->i", white, white))
    return -np.log(density).reshape(photo.shape[:2])


def _split(samples: np.ndarray, count: int) -> list[np.ndarray]:
    """Keep halving the widest cluster along its main axis (Orchard and Bouman 1991)."""
    clusters = [samples]
    for _ in range(count - 1):
        clusters.sort(key=lambda cluster: cluster.var(axis=0).sum() * len(cluster))
        widest = clusters.pop()
        centred = widest - widest.mean(axis=0)
        beyond = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
        clusters += [half for half in (widest[beyond], widest[~beyond]) if len(half)]
    return clusters
