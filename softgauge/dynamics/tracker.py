"""The tracker: a model that goes on learning from each result, and its replay of a history."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from softgauge.dynamics.member import Member
from softgauge.dynamics.replay import Progress, Replay
from softgauge.dynamics.state import Outlook, Sample, Snapshot, State
from softgauge.dynamics.views import Past, Signed
from softgauge.dynamics.windows import span_of
from softgauge.features.timeline import Line, Results
from softgauge.statistics import shapley

_BLOCK_ROWS = 192  # at a time, so that the kernel's arrays stay in the cache
_FEATURE_ROWS = 4_096


@dataclass(frozen=True)
class Tracker:
    """`learned` has each line's state at the time `learned_until`, when training ended.

    `worth` is by how much one spread of each tag moves the estimate. `wander` is each tag's mean square change over
    each of the look-backs, which is how wrong its last reading gets while it is silent.
    """

    past: Past
    members: list[Member]
    gap: float
    patience: float
    coverage: float
    worth: np.ndarray
    wander: np.ndarray
    learned: Mapping[str, Snapshot]
    learned_until: float
    signed: Signed | None = None

    def state(self, snapshot: Snapshot | None = None) -> State:
        return State(self.members, self.gap, self.coverage, snapshot)

    @property
    def warm_up(self) -> float:
        """The minutes of readings and results that it needs from before the end of its training."""
        return self.past.furthest * self.past.tags.step * (1 if self.past.tags.flow is None else 3) + self.patience

    def replay(self, line: Line, results: Results, times: np.ndarray, progress: Progress | None = None) -> Replay:
        """The times are in order. From the end of training it goes on from what was learned then.

        Earlier times start from nothing, so that no estimate rests on a result that was not back. With `progress`,
        it goes on from an earlier call, and the results are those that have come back since.
        """
        progress, blocks = progress or Progress(), list[np.ndarray]()
        first = times.searchsorted(self.learned_until) if line.name in self.learned else len(times)
        for own, is_trained in ((times[:first], False), (times[first:], True)):
            if len(own):
                if is_trained and not progress.is_trained:
                    start = self._restored(line.name).copy() if progress.is_brief else self.learned[line.name]
                    progress.state, progress.is_trained = start, True
                if not isinstance(progress.state, State):
                    progress.state = self.state(progress.state)
                is_due = (results.known <= own[-1]) & (results.known > (self.learned_until if is_trained else -np.inf))
                blocks += self._run(progress.state, line, results[is_due], own, progress.shares)
        return Replay(*np.concatenate(blocks, axis=1))

    def samples(self, line: Line, results: Results) -> tuple[list[Sample], np.ndarray]:
        """The results that have readings before them, in the order that they came back, and when each did."""
        results = results.as_they_came(line)
        rows = line.rows_at(results.sampled)
        columns = (
            results.sampled,
            self.past.at(line, rows),
            results.values - (self.signed.at(line, rows) if self.signed else 0),
            self._vagueness(line, rows, results.sampled),
        )
        return list(map(Sample._make, zip(*columns, strict=True))), results.known

    def _run(
        self, state: State, line: Line, results: Results, times: np.ndarray, shares: list | None
    ) -> Iterator[np.ndarray]:
        samples, known = self.samples(line, results) if len(results) else ([], results.known)
        rows, taken = np.maximum(line.rows_at(times), 0), 0
        back, vagueness = known.searchsorted(times, side="right"), self._vagueness(line, rows, times)
        for start in range(0, len(times), _FEATURE_ROWS):
            chunk = slice(start, start + _FEATURE_ROWS)
            features = self.past.at(line, rows[chunk])
            signed = self.signed.by_tag(self.signed.past.at(line, rows[chunk])) if self.signed else 0 * features[:, :1]
            for block in _runs(back[chunk]):
                for sample in samples[taken : (taken := back[chunk][block.start])]:
                    state.take(sample)
                now = times[chunk][block]
                outlook = _towards(state.held, state.outlook(now, features[block], vagueness[chunk][block]))
                each = np.ones(len(now))
                parts = np.array([*outlook, each * bool(state.held), now - state.latest, each * len(state)])
                parts[:3] += signed[block].sum(axis=1)
                if shares is not None:
                    shares.append(self._shares(state, now, features[block]) + signed[block])
                yield parts

    def _shares(self, state: State, times: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Each tag's part, against its usual value all through the past, and by what has been learned until now."""
        count, usual = len(self.past.tags.columns), np.zeros(features.shape[1])
        return shapley.shares(state.estimator(times, features), features, usual, self.past.owners, count)[:, :count, 0]

    def _vagueness(self, line: Line, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The variance that silent tags add to an estimate, and delayed ones that look back into a pause."""
        tags, variance = self.past.tags, np.zeros(len(rows))
        if not len(rows):
            return variance
        waited, (since, length) = times - line.times[rows], line.last_pause(rows, tags.step)
        is_late, has_gaps = waited > 2 * tags.step, np.isnan(line.readings[rows.min() : rows.max() + 1].min(axis=0))
        for at in np.flatnonzero(has_gaps[tags.columns] | is_late.any()).tolist():
            silent = np.flatnonzero(is_late | np.isnan(line.readings[rows, tags.columns[at]]))
            variance[silent] += self._unseen(at, line.silence(rows[silent], tags.columns[at]) + waited[silent])
        for at, (delay, window) in self._spans.items() if since.min() < self.past.furthest * tags.step else ():
            unlogged = np.minimum(delay + window, since + length) - np.maximum(delay, since + tags.step)
            variance += (unlogged.clip(0) / (window or np.inf)) ** 2 * self._unseen(at, length)
        return variance

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name in self.__dataclass_fields__}

    @cached_property
    def _restored(self) -> Callable[[str], State]:
        """Copying a line's state is ten times quicker than restoring it."""
        learned, new = self.learned, partial(State, self.members, self.gap, self.coverage)
        return lru_cache(maxsize=4)(lambda line: new(learned[line]))

    @cached_property
    def _spans(self) -> dict[int, np.ndarray]:
        """The delay and the window of each tag's best effect, in minutes."""
        effects = sorted(self.past.effects, key=lambda own: own.evidence)
        return {own.tag: self.past.tags.step * span_of(own, self.past.backs) for own in effects}

    def _unseen(self, tag: int, minutes: np.ndarray) -> np.ndarray:
        return self.worth[tag] ** 2 * np.interp(minutes / self.past.tags.step, self.past.backs, self.wander[:, tag])


def _runs(numbers: np.ndarray) -> Iterator[slice]:
    """Short runs of equal numbers."""
    ends = [*np.flatnonzero(numbers[1:] != numbers[:-1]) + 1, len(numbers)]
    for start, end in zip([0, *ends], ends, strict=False):
        yield from (slice(at, min(at + _BLOCK_ROWS, end)) for at in range(start, end, _BLOCK_ROWS))


def _towards(held: Sample | None, outlook: Outlook) -> Outlook:
    """While a result is held back it may yet prove true, so the interval reaches some way towards it."""
    if not held:
        return outlook
    reach = outlook.high - outlook.low
    towards = np.clip(held.value, outlook.low - reach, outlook.high + reach)
    return outlook._replace(low=np.minimum(outlook.low, towards), high=np.maximum(outlook.high, towards))
