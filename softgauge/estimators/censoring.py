"""Learning from results that are only known to lie beyond a limit."""

import numpy as np
from scipy.special import erfcx
from sklearn.linear_model import Ridge, RidgeCV

_ROUNDS = 25


def beyond_limits(X: np.ndarray, y: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """`y` with each limit replaced by what the result is expected to have been. `sides` is 1 above, -1 below, or 0.

    This is a Tobit regression by expectation-maximisation, so that any learner can then take the rows as measured.
    """
    X = np.column_stack([np.nan_to_num(X), np.zeros(len(X))])
    bounded, filled = sides != 0, y.copy()
    tuned = RidgeCV(np.logspace(-3, 4, 15), store_cv_results=True).fit(X, y)
    optimism = tuned.cv_results_.mean(axis=0).min() / (np.mean((y - tuned.predict(X)) ** 2) + 1e-12)
    line, doubt = Ridge(tuned.alpha_), 0.0
    for _ in range(_ROUNDS):
        expected = line.fit(X, filled).predict(X)
        spread = np.sqrt(min(optimism, 2) * np.mean((filled - expected) ** 2) + doubt) + 1e-9
        margin = (sides * (y - expected))[bounded] / spread
        overshoot = np.sqrt(2 / np.pi) / erfcx(margin / np.sqrt(2))  # the mean of a normal beyond that margin
        filled[bounded] = expected[bounded] + sides[bounded] * spread * overshoot
        doubt = spread**2 * np.sum(1 + margin * overshoot - overshoot**2) / len(y)
    return filled
