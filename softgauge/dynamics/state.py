"""What a tracker has learned on one line. Each result moves it on by one step, in bounded time and memory."""

from collections import deque
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from softgauge.dynamics.doubt import believed
from softgauge.dynamics.kernel import time_terms
from softgauge.dynamics.member import Member, Posterior

ROOM = 400  # results
_FORGOTTEN = 60  # at a time, the oldest first
_SCORES = 200
_LOSS_MEMORY, _SIZE_MEMORY, _SCALE_MEMORY = 0.014, 0.07, 0.06  # the weight of the latest result
_SHARPNESS = 3
_CONFIRMS = 2.5  # standard deviations
_TRUST_RATE = 0.08


class Sample(NamedTuple):
    """`vagueness` is the variance, in the target's units, that silent tags add to it."""

    time: float
    features: np.ndarray
    value: float
    vagueness: float


class Outlook(NamedTuple):
    """The first parts of a `Replay`."""

    predicted: np.ndarray
    low: np.ndarray
    high: np.ndarray
    correction: np.ndarray
    unsureness: np.ndarray


@dataclass(frozen=True)
class Snapshot:
    """A state as plain data. `by_member` has rows for step, unrest, loss and variance, and `general` is the rest.

    If `are_viewed`, the features are the members' views of them, side by side.
    """

    times: np.ndarray
    features: np.ndarray
    values: np.ndarray
    steps: np.ndarray
    noises: np.ndarray
    by_member: np.ndarray
    general: list[float]
    scores: np.ndarray
    held: list | None
    are_viewed: bool = False


class State:
    """The members are blended by their recent errors, and by how sure each is now compared with usual.

    The interval is their blended spread, times how large recent errors ran, times the quantiles of what those two
    leave. On top, `trust` grows with each miss and shrinks with each hit, which holds the coverage through change.
    """

    def __init__(
        self, members: Sequence[Member], gap: float, coverage: float, snapshot: Snapshot | None = None
    ) -> None:
        self._gap, self._coverage = gap, coverage
        self._posteriors = [Posterior(member, ROOM) for member in members]
        (self._times, self._values), self._scores = np.zeros((2, ROOM)), deque[float](maxlen=_SCORES)
        self._losses, self._variances = np.zeros((2, len(members)))
        self._seen, self._slips, self._size, self._scale, self._trust = 0.0, 0.0, 0.0, 1.0, 1.0
        self.held: Sample | None = None
        if snapshot:
            self._restore(snapshot)
        self._ends = self._quantiles()

    def __len__(self) -> int:
        return self._posteriors[0].count

    def copy(self) -> "State":
        return deepcopy(self, {id(own.member): own.member for own in self._posteriors})

    @property
    def latest(self) -> float:
        """When the latest sample was taken that it has learned from."""
        return self._times[: len(self)].max(initial=-np.inf)

    def outlook(self, times: np.ndarray, features: np.ndarray, vagueness: np.ndarray) -> Outlook:
        _, _, means, variances, drifts = self._expect(times, features)
        both = self._in_units(np.concatenate([means, means - drifts], axis=1), np.concatenate([variances] * 2, axis=1))
        (estimates, spreads), uncorrected = both[:, :, : len(times)], both[0, :, len(times) :]
        weights, predicted, spread = self._blend(estimates, spreads)
        low, high = predicted + self._ends[:, None] * np.sqrt(spread**2 * self._scale + vagueness) * self._trust
        correction = predicted - (weights * uncorrected).sum(axis=0)
        unsureness = np.full(len(times), np.inf)
        if self._seen:
            unsureness = np.sqrt(((spreads**2 + vagueness) / self._variances[:, None]).min(axis=0))
        return Outlook(predicted, low, high, correction, unsureness)

    def estimator(self, times: np.ndarray, features: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """The estimate at a row's time for other features, with the members as sure as they are of that row."""
        _, _, means, variances, drifts = self._expect(times, features)
        weights = self._blend(*self._in_units(means, variances))[0]
        alike = time_terms(times, self._times[: len(self)], self._gap)[-1]

        def estimate(rows: np.ndarray, probes: np.ndarray) -> np.ndarray:
            through_tags = np.array([own.mean_through_tags(probes, alike[rows]) for own in self._posteriors])
            estimates, _ = self._in_units(through_tags + drifts[:, rows], variances[:, rows])
            return (weights[:, rows] * estimates).sum(axis=0)

        return estimate

    def take(self, sample: Sample) -> None:
        """An implausible result waits for the next. If that is off in the same way, the plant has taken a step.

        Where its decimal point has plainly slipped, the value that was meant stands in for it.
        """
        expected = self._expect(np.array([sample.time]), sample.features[None])
        held, self.held = self.held, None
        _, predicted, spread = self._blend(*self._in_units(*expected[2:4]))
        error = sample.value - predicted[0]
        if held and abs(sample.value - held.value) < abs(error) > _CONFIRMS * spread[0] * np.sqrt(self._scale):
            self._learn(held, self._expect(np.array([held.time]), held.features[None]), is_step=True)
            self._learn(sample, self._expect(np.array([sample.time]), sample.features[None]))
            return
        if (value := self._believed(sample, *expected[2:4])) != sample.value:
            self.held, self._slips = sample, self._slips + np.isfinite(value)
        if np.isfinite(value):
            self._learn(sample._replace(value=value), expected)

    def snapshot(self) -> Snapshot:
        count, posteriors = len(self), self._posteriors
        samples = self._times[:count].copy(), np.hstack([own.views for own in posteriors]), self._values[:count].copy()
        steps, noises = (np.array([getattr(own, name)[:count] for own in posteriors]) for name in ("steps", "noises"))
        by_member = [
            [own.step for own in posteriors],
            [own.unrest for own in posteriors],
            self._losses,
            self._variances,
        ]
        general = [self._seen, self._slips, self._size, self._scale, self._trust]
        held = list(self.held) if self.held else None
        return Snapshot(*samples, steps, noises, np.array(by_member), general, np.array(self._scores), held, True)

    def _restore(self, snapshot: Snapshot, first: int = 0) -> None:
        times, features, values = snapshot.times[first:], snapshot.features[first:], snapshot.values[first:]
        self._times[: len(times)], self._values[: len(times)] = times, values
        members, terms = [own.member for own in self._posteriors], time_terms(times, times, self._gap)
        viewed = features if snapshot.are_viewed else np.hstack([own.view(features) for own in members])
        views = np.hsplit(viewed, np.cumsum([len(own.centre) for own in members]))
        for at, own in enumerate(self._posteriors):
            own.reset(views[at], values, terms, snapshot.steps[at, first:], snapshot.noises[at, first:])
            own.step, own.unrest = snapshot.by_member[:2, at]
        self._losses, self._variances = snapshot.by_member[2:].copy()
        self._seen, self._slips, self._size, self._scale, self._trust = snapshot.general
        self._scores, self.held = deque(snapshot.scores, _SCORES), Sample(*snapshot.held) if snapshot.held else None

    def _expect(self, times: np.ndarray, features: np.ndarray) -> tuple:
        """By member: the rows' views, and what `Posterior.expect` gives for them."""
        terms = time_terms(times, self._times[: len(self)], self._gap)
        views = [own.member.view(features) for own in self._posteriors]
        shared, *rest = zip(
            *(own.expect(view, terms) for own, view in zip(self._posteriors, views, strict=True)), strict=True
        )
        return views, shared, *map(np.array, rest)

    def _in_units(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        pairs = zip(self._posteriors, means, variances, strict=True)
        return np.array([own.member.warp.moments(mean, variance) for own, mean, variance in pairs]).swapaxes(0, 1)

    def _blend(self, estimates: np.ndarray, spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights = np.ones_like(estimates)
        if self._seen:
            weights = ((self._losses + 0.1) ** -_SHARPNESS * self._variances)[:, None] / spreads**2
        weights /= weights.sum(axis=0)
        predicted = (weights * estimates).sum(axis=0)
        return weights, predicted, np.sqrt((weights * (spreads**2 + (estimates - predicted) ** 2)).sum(axis=0))

    def _believed(self, sample: Sample, means: np.ndarray, variances: np.ndarray) -> float:
        if not len(self):
            return sample.value
        warps, slips = [own.member.warp for own in self._posteriors], self._slips / max(self._seen, _SCORES / 2)
        spreads = np.sqrt(variances * max(1, self._scale) + self._noises(sample)[:, None])
        return believed(np.array([sample.value]), warps, means, spreads, slips)[0]

    def _noises(self, sample: Sample) -> np.ndarray:
        return sample.vagueness * np.array(
            [own.member.warp.slope(np.asarray(sample.value)) ** 2 for own in self._posteriors]
        )

    def _learn(self, sample: Sample, expected: tuple, is_step: bool = False) -> None:
        views, shared, means, variances, _ = expected
        self._keep_score(sample, *self._in_units(means, variances))
        for at, (own, noise) in enumerate(zip(self._posteriors, self._noises(sample), strict=True)):
            error = own.member.warp.forward(np.asarray(sample.value)) - means[at, 0]
            own.add(views[at][0], shared[at][0], error, variances[at, 0], noise, is_step)
        self._times[len(self) - 1], self._values[len(self) - 1] = sample.time, sample.value
        if len(self) == ROOM:
            self._restore(self.snapshot(), first=_FORGOTTEN)

    def _keep_score(self, sample: Sample, estimates: np.ndarray, spreads: np.ndarray) -> None:
        _, predicted, spread = self._blend(estimates, spreads)
        score = (sample.value - predicted[0]) / np.sqrt(spread[0] ** 2 * self._scale + sample.vagueness)
        is_missed = not self._ends[0] * self._trust <= score <= self._ends[1] * self._trust
        self._trust = float(np.clip(self._trust * np.exp(_TRUST_RATE * (is_missed - 1 + self._coverage)), 0.8, 2))
        self._scale = max(0.05, self._scale * (1 + _SCALE_MEMORY * (min(score**2, 16) - 1)))
        self._scores.append(score)
        self._ends = self._quantiles()
        # Errors count relative to their recent size, so that one upset does not decide the weights for long.
        squares, self._seen = (sample.value - estimates[:, 0]) ** 2, self._seen + 1
        self._size += max(_SIZE_MEMORY, 1 / self._seen) * (squares.mean() - self._size)
        weight = max(_LOSS_MEMORY, 1 / self._seen)
        self._losses += weight * (squares / (self._size + 1e-300) - self._losses)
        self._variances += weight * (spreads[:, 0] ** 2 - self._variances)

    def _quantiles(self) -> np.ndarray:
        """A normal's, giving way to the scores' own as these gather."""
        normal, count = ndtri((1 + self._coverage) / 2) * np.array([-1, 1]), len(self._scores)
        if not count:
            return normal
        ordered, rank = np.sort(self._scores), int(count * (1 - self._coverage) / 2)
        own = np.array([min(ordered[rank], normal[0] / 3), max(ordered[-1 - rank], normal[1] / 3)])
        return (count * own + 30 * normal) / (count + 30)
