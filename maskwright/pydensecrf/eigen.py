"""pydensecrf's matrix wrappers. Here they are plain NumPy arrays."""

from typing import Any

import numpy as np

MatrixXf = VectorXf = np.ndarray


def matrixXf(values: Any) -> np.ndarray:
    """Return a float32 copy."""
    return np.array(values, np.float32)


vectorXf = matrixXf
