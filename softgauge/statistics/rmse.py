"""The root mean squared error."""

import numpy as np


def rmse(errors: np.ndarray) -> np.ndarray:
    """For each column of errors, over those that are known. It is NaN for a column with none."""
    with np.errstate(invalid="ignore"):
        return np.sqrt(np.nansum(errors**2, axis=0) / np.sum(~np.isnan(errors), axis=0))
