"""The samples that a dynamic model learns from."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from softgauge.dynamics.kernel import Block, blocks_of
from softgauge.dynamics.shapes import Limits
from softgauge.dynamics.views import Past, Tags, bin_edges
from softgauge.dynamics.windows import Effect, look_backs
from softgauge.features.timeline import Line, Moments

_LATEST_SAMPLES = 750
_MISSED_SAMPLES = 3
_SAMPLED_ROWS = 5_000
_FLOW = r"(?i)flow|rate|feed|speed|^f[iticq]{0,3}[-_ \d]|流量|速度"


@dataclass(frozen=True)
class Samples:
    """One target's latest results, with the usual `gap` between them, and the tags as they were up to the last.

    `backs` are the look-backs to search, and `limits` what the recipe allows each tag. Both count steps.
    """

    target: int
    moments: Moments
    values: np.ndarray
    gap: float
    tags: Tags
    backs: np.ndarray
    limits: list[Limits]
    are_flows: np.ndarray
    signs: np.ndarray

    @classmethod
    def of(
        cls,
        target: int,
        moments: Moments,
        values: np.ndarray,
        names: Mapping[int, str],
        stated: Mapping[int, Limits],
        signs: Mapping[int, int],
    ) -> Self:
        """`names` has the columns that may be used, and `stated` the recipe's limits on some, in minutes.
        `signs` has 1 or -1 for a column whose gain has a stated sign, and else 0.

        It looks back over 20 samples or 60 steps, but over no more than a sixth of the history.
        """
        gaps, steps, readings, columns = [], [], [], np.array(list(names))
        for line, own in moments.by_line():
            rows = max(0, int(line.rows_at(moments.time[own[-1]]))) + 1
            gaps.append(np.diff(moments.time[own]))
            steps.append(np.diff(line.times[:rows]))
            readings.append(line.readings[: rows : 1 + rows // _SAMPLED_ROWS, columns])
        known, gap, step = np.ma.masked_invalid(np.vstack(readings).astype(float)), _usual(gaps), _usual(steps)
        mean, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        moves = spread > 1e-7 * np.abs(mean)
        moves[0] |= not moves.any()  # with nothing that moves, the results alone are followed
        tags = Tags(columns[moves], mean[moves], np.where(spread > 0, spread, 1)[moves], step)
        limits = [Limits(*map(tuple, np.divide(stated.get(column, Limits()), step))) for column in tags.columns]
        backs = look_backs(max(2, min(np.ptp(moments.time) / step / 6, max(60, 20 * gap / step))), limits)
        are_flows = np.array([bool(re.search(_FLOW, names[column])) for column in tags.columns])
        own_signs = np.array([signs[column] for column in tags.columns])
        whole = cls(target, moments, values, gap, tags, backs, limits, are_flows, own_signs)
        return whole[np.argsort(moments.time, kind="stable")[-_LATEST_SAMPLES:]]

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, moments=self.moments[rows], values=self.values[rows])

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_free(self) -> np.ndarray:
        """For each tag, whether the recipe leaves its delay and window open."""
        return np.array([own == Limits() for own in self.limits])

    @cached_property
    def patience(self) -> float:
        """How old the last result may get before the laboratory counts as silent: well beyond its usual rhythm."""
        ages = []
        for line, own in self.moments.by_line():
            results, times = line.results[self.target], self.moments.time[own]
            ages.append(results.age_at(results.known[(times[0] < results.known) & (results.known <= times[-1])] - 1e-3))
        oldest = np.concatenate(ages)[np.isfinite(np.concatenate(ages))]
        if not len(oldest):
            return _MISSED_SAMPLES * self.gap
        return float(max(np.median(oldest) + _MISSED_SAMPLES * self.gap, 1.25 * np.quantile(oldest, 0.95)))

    @cached_property
    def blocks(self) -> list[Block]:
        return blocks_of(self.moments.time, self.moments.line, self.gap)

    def past(self, effects: list[Effect]) -> Past:
        """Its bins reach back over 64 steps or four samples."""
        furthest = min(self.backs[-2], max(64, 4 * self.gap / self.tags.step))
        return Past(self.tags, self.backs, effects, bin_edges(furthest))

    def gather(self, function: Callable[[Line, np.ndarray], np.ndarray]) -> np.ndarray:
        """What a function of a line and its rows gives for each sample."""
        parts = self.moments.by_line()
        found = np.concatenate([function(line, line.rows_at(self.moments.time[own]).clip(0)) for line, own in parts])
        return found[np.argsort(np.concatenate([own for _, own in parts]))]


def _usual(intervals: list[np.ndarray]) -> float:
    joined = np.concatenate(intervals)
    return float(np.median(joined[joined > 0])) if (joined > 0).any() else 1.0
