"""Plant practice, which a tracker has to beat: PLS on delayed means, plus a filtered bias."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Self

import numpy as np
from scipy.signal import lfilter
from sklearn.cross_decomposition import PLSRegression

from softgauge.dynamics.replay import Progress, Replay
from softgauge.dynamics.samples import Samples
from softgauge.dynamics.views import Past
from softgauge.dynamics.windows import Effect, features
from softgauge.features.timeline import Line, Results

_WINDOWS = (1, 3, 10)  # steps
_COMPONENTS = (1, 2, 4, 8)
_FILTERS = (0.02, 0.1, 0.3, 0.6, 1)  # the weight of the latest result
_FITTED_SHARE = 0.6
_FORGETTING = 12  # time constants


@dataclass(frozen=True)
class BiasedPLS:
    """`gains` has one for each of the past's effects. `ends` are the interval's, from the estimate."""

    past: Past
    gains: np.ndarray
    level: float
    filter: float
    ends: np.ndarray
    patience: float
    learned_until: float

    @classmethod
    def train(cls, samples: Samples, coverage: float) -> Self:
        """Each setting is fitted on the earlier samples, and replayed over the later ones."""
        sums, y = samples.gather(partial(samples.tags.sums, backs=samples.backs)), samples.values
        count = max(2, int(_FITTED_SHARE * len(y)))
        trials = []
        for window, is_delayed in product(_WINDOWS, (False, True)):
            for number, fitted in enumerate(cls._fits(samples[np.arange(count)], sums[:count], window, is_delayed)):
                for weight, estimates in zip(_FILTERS, fitted._estimates(samples, _FILTERS), strict=True):
                    trials.append(((y - estimates)[count:], window, is_delayed, number, weight))
        errors, window, is_delayed, number, weight = min(trials, key=lambda trial: np.sum(trial[0] ** 2))
        best = cls._fits(samples, sums, window, is_delayed)[number]
        return replace(best, filter=weight, ends=np.quantile(errors, [(1 - coverage) / 2, (1 + coverage) / 2]))

    @property
    def worth(self) -> np.ndarray:
        return np.abs(self.gains)

    @property
    def warm_up(self) -> float:
        """The minutes after which its filter has forgotten where it started."""
        return self.past.furthest * self.past.tags.step + self.patience * _FORGETTING / self.filter

    def replay(self, line: Line, results: Results, times: np.ndarray, progress: Progress | None = None) -> Replay:
        """With `progress`, it goes on from an earlier call, and the results are those that have come back since."""
        progress = progress or Progress()
        start, count, latest = progress.state or (0, 0, -np.inf)
        [bias], back = self._biases(line, results, times, (self.filter,), start)
        predicted, age = self._without_bias(line, times) + bias, np.minimum(results.age_at(times), times - latest)
        low, high = predicted + np.array([min(self.ends[0], 0), max(self.ends[1], 0)])[:, None]
        if progress.shares is not None:
            progress.shares.append(self.past.at(line, line.rows_at(times).clip(0)) * self.gains)
        progress.state = [bias[-1], count + back[-1], times[-1] - age[-1]]
        return Replay(predicted, low, high, bias, np.full(len(times), np.inf), np.zeros(len(times)), age, count + back)

    @classmethod
    def _fits(cls, samples: Samples, sums: np.ndarray, window: int, is_delayed: bool) -> list[Self]:
        """One for each number of components."""
        backs, y = samples.backs, samples.values - samples.values.mean()
        effects = []
        for tag, limits in enumerate(samples.limits):
            miss = np.abs(backs[:-1] - backs[:-1].clip(*limits.delay))
            near = np.flatnonzero(miss == miss.min())[: None if is_delayed else 1]
            far = np.searchsorted(backs, backs[near] + np.clip(window, *limits.window)).clip(near + 1, len(backs) - 1)
            windows = (np.eye(len(backs))[far] - np.eye(len(backs))[near]) / (backs[far] - backs[near])[:, None]
            means = sums[:, :, tag] @ windows.T
            effects.append(Effect(tag, windows[np.abs(y @ means / (means.std(axis=0) + 1e-9)).argmax()], 0))
        X, past, fits = features(sums, effects), Past(samples.tags, backs, effects, np.zeros(1)), []
        for components in _COMPONENTS:
            gains = np.zeros(X.shape[1])
            if y.any() and (rank := np.linalg.matrix_rank(X - X.mean(axis=0), tol=1e-6)):
                with warnings.catch_warnings(action="ignore"):  # that nothing is left to explain
                    gains = PLSRegression(min(components, rank)).fit(X, y).coef_[0]
            gains[gains * samples.signs < 0] = 0
            level, until = samples.values.mean() - X.mean(axis=0) @ gains, samples.moments.time.max()
            fits.append(cls(past, gains, level, 1, np.zeros(2), samples.patience, until))
        return fits

    def _without_bias(self, line: Line, times: np.ndarray) -> np.ndarray:
        return self.past.at(line, line.rows_at(times).clip(0)) @ self.gains + self.level

    def _biases(
        self, line: Line, results: Results, times: np.ndarray, filters: tuple, start: float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The bias at each time for each filter, and how many results are back."""
        results = results.as_they_came(line)
        left = results.values - self._without_bias(line, results.sampled)
        back = results.known.searchsorted(times, side="right")
        return np.array([lfilter([own], [1, own - 1], np.append(start / own, left))[back] for own in filters]), back

    def _estimates(self, samples: Samples, filters: tuple) -> np.ndarray:
        """The samples' estimates, for each filter."""
        estimates = np.zeros((len(filters), len(samples)))
        for line, own in samples.moments.by_line():
            results, times = line.results[samples.target], samples.moments.time[own]
            recent = results[(times[0] <= results.sampled) & (results.sampled <= times[-1])]
            estimates[:, own] = self._without_bias(line, times) + self._biases(line, recent, times, filters)[0]
        return estimates
