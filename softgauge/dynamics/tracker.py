"""The tracker: a model that goes on learning from each result, and its replay of a history."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from softgauge.dynamics.member import Member
from softgauge.dynamics.replay import Replay
from softgauge.dynamics.state import Outlook, Sample, Snapshot, State
from softgauge.dynamics.views import Past
from softgauge.dynamics.windows import span_of
from softgauge.features.timeline import Line, Results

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
    learned: dict[str, Snapshot]
    learned_until: float

    def state(self, snapshot: Snapshot | None = None) -> State:
        return State(self.members, self.gap, self.coverage, snapshot)

    def replay(self, line: Line, results: Results, times: np.ndarray) -> Replay:
        """The times are in order. From the end of training it goes on from what was learned then.

        Earlier times start from nothing, so that no estimate rests on a result that was not back.
        """
        snapshot = self.learned.get(line.name)
        first = np.searchsorted(times, self.learned_until) if snapshot else len(times)
        later = results[results.known > self.learned_until]
        parts = [(None, results, times[:first]), (snapshot, later, times[first:])]
        runs = [self._run(self.state(start), line, known, own) for start, known, own in parts if len(own)]
        return Replay(*np.hstack([block for run in runs for block in run]))

    def samples(self, line: Line, results: Results) -> tuple[list[Sample], np.ndarray]:
        """The results that have readings before them, in the order that they came back, and when each did."""
        results = results.as_they_came(line)
        rows = line.rows_at(results.sampled)
        columns = (
            results.sampled,
            self.past.at(line, rows),
            results.values,
            self._vagueness(line, rows, results.sampled),
        )
        return list(map(Sample._make, zip(*columns, strict=True))), results.known

    def _run(self, state: State, line: Line, results: Results, times: np.ndarray) -> Iterator[np.ndarray]:
        samples, known = self.samples(line, results[results.known <= times[-1]])
        rows, taken = line.rows_at(times).clip(0), 0
        back, vagueness = np.searchsorted(known, times, side="right"), self._vagueness(line, rows, times)
        for start in range(0, len(times), _FEATURE_ROWS):
            chunk = slice(start, start + _FEATURE_ROWS)
            features, positions = self.past.at(line, rows[chunk]), np.arange(len(times))[chunk]
            for block in _runs(back[chunk]):
                for sample in samples[taken : (taken := back[chunk][block.start])]:
                    state.take(sample)
                now = times[positions[block]]
                outlook = _towards(state.held, state.outlook(now, features[block], vagueness[positions[block]]))
                yield np.array(np.broadcast_arrays(*outlook, bool(state.held), now - state.latest, len(state)))

    def _vagueness(self, line: Line, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The variance that silent tags add to an estimate, and delayed ones that look back into a pause."""
        tags, variance = self.past.tags, np.zeros(len(rows))
        waited, (since, length) = times - line.times[rows], line.last_pause(rows, tags.step)
        for at, column in enumerate(tags.columns):
            if len(silent := np.flatnonzero((waited > 2 * tags.step) | np.isnan(line.readings[rows, column]))):
                variance[silent] += self._unseen(at, line.silence(rows[silent], column) + waited[silent])
        for at, effect in {own.tag: own for own in sorted(self.past.effects, key=lambda own: own.evidence)}.items():
            delay, window = tags.step * span_of(effect, self.past.backs)
            share = (np.minimum(delay + window, since + length) - np.maximum(delay, since + tags.step)) / (
                window or np.inf
            )
            variance += share.clip(0) ** 2 * self._unseen(at, length)
        return variance

    def _unseen(self, tag: int, minutes: np.ndarray) -> np.ndarray:
        return self.worth[tag] ** 2 * np.interp(minutes / self.past.tags.step, self.past.backs, self.wander[:, tag])


def _runs(numbers: np.ndarray) -> Iterator[slice]:
    """Short runs of equal numbers."""
    ends = [*np.flatnonzero(np.diff(numbers)) + 1, len(numbers)]
    for start, end in zip([0, *ends], ends, strict=False):
        yield from (slice(at, min(at + _BLOCK_ROWS, end)) for at in range(start, end, _BLOCK_ROWS))


def _towards(held: Sample | None, outlook: Outlook) -> Outlook:
    """While a result is held back it may yet prove true, so the interval reaches some way towards it."""
    if not held:
        return outlook
    reach = outlook.high - outlook.low
    towards = np.clip(held.value, outlook.low - reach, outlook.high + reach)
    return outlook._replace(low=np.minimum(outlook.low, towards), high=np.maximum(outlook.high, towards))
