"""The part of a prediction that comes from the inputs whose gain has a stated sign."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ramps:
    """For each of X's `columns`, a broken line that bends at its two `knots`, and in which a gap is its `usual` value.

    `slopes` has a row for each piece and a column for each target. The estimator is not shown the `hidden` columns.
    """

    columns: np.ndarray
    usual: np.ndarray
    knots: np.ndarray
    slopes: np.ndarray
    hidden: np.ndarray

    def pieces(self, X: np.ndarray) -> np.ndarray:
        own, (first, second) = np.where(np.isnan(X[:, self.columns]), self.usual, X[:, self.columns]), self.knots
        return np.hstack([np.minimum(own - first, 0), own.clip(first, second) - first, np.maximum(own - second, 0)])

    def at(self, X: np.ndarray) -> np.ndarray:
        return self.pieces(X) @ self.slopes

    def without(self, X: np.ndarray) -> np.ndarray:
        return np.where(self.hidden, 0, X)
