"""What a replay of a history gives."""

from typing import NamedTuple

import numpy as np


class Replay(NamedTuple):
    """For each moment: the estimate with its interval, and how the laboratory stands.

    `correction` is the part of the estimate that comes from results and not through the tags. `unsureness` is its
    spread against that at recent samples. `held` is 1 while a result waits to be confirmed, `age` is that of the last
    result's sample, and `results` how many are known.
    """

    predicted: np.ndarray
    low: np.ndarray
    high: np.ndarray
    correction: np.ndarray
    unsureness: np.ndarray
    held: np.ndarray
    age: np.ndarray
    results: np.ndarray
