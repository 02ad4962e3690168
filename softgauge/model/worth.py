"""What missing inputs were worth, so that an interval can widen by it."""

from functools import lru_cache

import numpy as np

from softgauge.features.dataset import Inputs
from softgauge.model.predictor import Predictor

_MOST_PATTERNS = 200
_MARGIN = 1.15  # a tag that nobody can see may also have moved on since training


class Worth:
    """How far the predictions of some training rows move when the same inputs are taken from them."""

    def __init__(self, predictor: Predictor, reference: np.ndarray) -> None:
        self._predictor, self._reference = predictor, reference
        self._whole = predictor.learned(reference)
        self._variance = lru_cache(maxsize=4096)(self._variance_without)

    def of(self, inputs: Inputs, gaps: np.ndarray) -> np.ndarray:
        """The standard deviation that each row's gaps add to each target, in the target's units.

        Two inputs that stand in for each other are worth more together than apart, so each pattern of gaps is tried
        whole. Only where gaps are strewn in hundreds of patterns are the inputs' own worths added up.
        """
        packed, pattern_of = np.unique(np.packbits(gaps, axis=1), axis=0, return_inverse=True)
        patterns = [tuple(np.flatnonzero(bits)) for bits in np.unpackbits(packed, axis=1)]
        if len(patterns) <= _MOST_PATTERNS:
            variances = np.array([self._variance(columns) for columns in patterns])[pattern_of.ravel()]
        else:
            columns = np.flatnonzero(gaps.any(axis=0))
            variances = gaps[:, columns] @ np.array([self._variance((column,)) for column in columns])
        return _MARGIN * inputs.scale * np.sqrt(variances)

    def _variance_without(self, columns: tuple[int, ...]) -> np.ndarray:
        X = self._reference.copy()
        X[:, list(columns)] = np.nan
        return np.nan_to_num(np.mean((self._predictor.learned(X) - self._whole) ** 2, axis=0))
