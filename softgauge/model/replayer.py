"""Predicting all of a recipe's targets by replaying the history that the rows stand in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from softgauge.dynamics.practice import BiasedPLS
from softgauge.dynamics.replay import Progress, Replay
from softgauge.dynamics.tracker import Tracker
from softgauge.features.dataset import Inputs
from softgauge.features.timeline import Moments
from softgauge.model.intake import Notes
from softgauge.model.predictor import TargetLimits
from softgauge.schemas.recipe import Recipe

_FEWEST_RESULTS = 10
_FAR = 100  # patiences
_threads = cache(ThreadpoolController)  # finding the libraries takes milliseconds


@dataclass(frozen=True)
class Replayer:
    """It has a follower for each target."""

    followers: Sequence[Tracker | BiasedPLS]
    limits: TargetLimits

    @property
    def learned_until(self) -> float:
        return max(own.learned_until for own in self.followers)

    @property
    def long_after(self) -> float:
        """Where rows stand that have no clock, since nobody knows how long after training they come."""
        return self.learned_until + _FAR * max(own.patience for own in self.followers)

    def replay(self, inputs: Inputs, moments: Moments | None = None, shares: np.ndarray | None = None) -> Replay:
        """Each part has a column for each target. A row before its line's first reading has gaps.

        Any `shares`, by row, column of the readings and target, get the tags' parts in the estimates.
        """
        moments = moments or inputs.moments
        assert moments
        parts = np.full((len(Replay._fields), len(inputs.X), len(self.followers)), np.nan)
        # The matrices are small, and threads only wait for each other.
        with _threads().limit(limits=1, user_api="blas"):
            for line, own in moments.by_line():
                rows = own[moments.time[own] >= line.times[0]]
                for at, follower in enumerate(self.followers if len(rows) else []):
                    progress = Progress(shares=None if shares is None else [], is_brief=True)
                    parts[:, rows, at] = follower.replay(line, line.results[at], moments.time[rows], progress)
                    if shares is not None and progress.shares:
                        shares[rows[:, None], follower.past.tags.columns, at] = np.concatenate(progress.shares)
        return self.finished(parts, inputs)

    def finished(self, parts: np.ndarray, inputs: Inputs) -> Replay:
        """With the estimate and its interval in the user's units."""
        parts[:3] = self.limits.apply((inputs.offset + parts[:3]).reshape(-1, parts.shape[2])).reshape(parts[:3].shape)
        return Replay(*parts)

    def explain(self, replay: Replay, recipe: Recipe, notes: Notes) -> None:
        """Note where the laboratory's side of an estimate is in doubt."""
        notes.add_to(np.isnan(replay.results[:, 0]), "not scored: no reading of its line comes before it")
        for at, (name, follower) in enumerate(zip(recipe.targets, self.followers, strict=True)):
            is_short = replay.results[:, at] < _FEWEST_RESULTS
            doubts = {
                f"a result of {name} is implausible, and waits for the next": replay.held[:, at] > 0,
                f"fewer than {_FEWEST_RESULTS} results of {name} are known": is_short,
                f"no result of {name} for unusually long": ~is_short & (replay.age[:, at] > follower.patience),
            }
            for text, is_meant in doubts.items():
                notes.add_to(is_meant, text)
                notes.doubts |= is_meant
