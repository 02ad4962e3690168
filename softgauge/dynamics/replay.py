"""What a replay of a history gives, and where it stands."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from softgauge.dynamics.state import State


@dataclass
class Progress:
    """What one target's follower has learned so far, and whether that builds on what it learned in training.

    If `shares` is a list, it gets each tag's part in the estimates, in blocks of rows. One that `is_brief` serves a
    single call, as many others will.
    """

    state: Any = None
    is_trained: bool = False
    shares: list[np.ndarray] | None = None
    is_brief: bool = False

    def saved(self) -> list:
        """The arguments that restore it, as plain data."""
        if isinstance(self.state, State):
            return [self.state.snapshot() if len(self.state) else None, self.is_trained]
        return [self.state, self.is_trained]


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
