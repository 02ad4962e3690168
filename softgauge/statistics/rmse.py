"""The root mean squared error."""

import numpy as np


def rmse(errors: np.ndarray) -> np.ndarray:
    """For each column of errors."""
    return np.sqrt(np.mean(errors**2, axis=0))
