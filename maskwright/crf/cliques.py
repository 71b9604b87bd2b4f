"""The higher-order term: disjoint cliques that pay for holding more than one label.

With `sums[p, i]` the sum of y over clique p for label i, the dissent u is the clique's size less
that sum, over the dissent that it tolerates. With a switch z in [0, 1] per clique and label, the
relaxed term is

    Σ_p C_p (Σ_i [z_pi + (1 − z_pi) u_pi] − (labels − 1))

It has one row per clique, which is little, so it is computed in NumPy for every kind of field.
"""

import numpy as np

from maskwright.crf.parameters import CrfParameters


class Cliques:
    """The cliques of a photo, from an (H, W) map of their numbers. A negative one is no clique.

    Attributes:
        members: (N,) each pixel's clique, from 0. Pixels in no clique form one that costs nothing.
        costs: (cliques, 1) C_p.
    """

    def __init__(self, photo: np.ndarray, numbers: np.ndarray, parameters: CrfParameters) -> None:
        numbers = np.maximum(numbers.ravel().astype(np.int64), -1)
        names, self.members = np.unique(numbers, return_inverse=True)
        sizes = np.bincount(self.members)
        variance = np.zeros(len(sizes))
        for channel in photo.reshape(-1, 3).T.astype(np.float64):
            mean, square = (np.bincount(self.members, v) / sizes for v in (channel, channel**2))
            variance += square - mean**2
        costs = parameters.clique_cost * np.exp(-variance / parameters.clique_variance)
        self.costs = np.where(names < 0, 0, costs)[:, None]
        self._sizes = sizes[:, None]
        self._tolerated = np.maximum(1, parameters.clique_share * self._sizes)

    def __len__(self) -> int:
        return len(self.costs)

    def first_switches(self, sums: np.ndarray) -> np.ndarray:
        """Return z to start from. At 1, a clique would have no pull from the start."""
        return 1 - sums / self._sizes

    def best_switches(self, sums: np.ndarray) -> np.ndarray:
        """Return the z that minimises the term."""
        return (self._dissent(sums) > 1).astype(np.float64)

    def bonus(self, z: np.ndarray) -> np.ndarray:
        """Return minus the gradient in y, which is the same for all pixels of a clique."""
        return self.costs * (1 - z) / self._tolerated

    def relaxed_energy(self, sums: np.ndarray, z: np.ndarray) -> float:
        """Return the term's value."""
        per_label = (1 - z) * (self._dissent(sums) - 1)
        return float(np.sum(self.costs * per_label) + self.costs.sum())

    def discrete_energy(self, counts: np.ndarray) -> float:
        """Return what a labelling pays, from each clique's count of each label."""
        dissent = self._dissent(counts.max(axis=1, keepdims=True))
        return float(np.sum(self.costs * np.minimum(1, dissent)))

    def along(
        self, sums: np.ndarray, z: np.ndarray, d_sums: np.ndarray, d_z: np.ndarray
    ) -> tuple[float, float]:
        """Return the slope and curvature of the term along a direction."""
        slope = self.costs * (1 - self._dissent(sums)) * d_z - self.bonus(z) * d_sums
        return float(slope.sum()), float(np.sum(self.costs / self._tolerated * d_z * d_sums))

    def _dissent(self, sums: np.ndarray) -> np.ndarray:
        return (self._sizes - sums) / self._tolerated
