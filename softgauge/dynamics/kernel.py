"""How results go together: through their tags, and through what drifts in time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from softgauge.estimators.auto.gaussian_process import inverse_factor

_DRIFTS = np.array([1.5, 8, 60])  # time constants, in usual gaps between samples
_GAIN_DRIFT = 25
_DAY = 1440
_TIME_TERMS = len(_DRIFTS) + 2
_START = np.log([0.3, 0.1, 0.3, 0.03, 1, *[0.04] * _TIME_TERMS, 0.04])  # line, curve, their drifts; bend; time; noise
_DOUBT = np.array([6, 6, 6, 6, 2, *[6] * (_TIME_TERMS + 1)])
_RELEVANCE_DOUBT = 3
_BLOCK_ROWS = 250
_ITERATIONS = 22


def time_terms(times: np.ndarray, others: np.ndarray, gap: float) -> np.ndarray:
    """By pair of times: drifts at three speeds, a smooth one, the time of day, and last how alike the gains are."""
    apart = np.abs(times[:, None] - others) / gap
    terms = np.empty((_TIME_TERMS + 2, *apart.shape))
    np.multiply(apart, -1 / np.array([*_DRIFTS, 1, np.inf, _GAIN_DRIFT, np.inf])[:, None, None], out=terms)
    terms = terms[:-1]
    here, there = (
        np.array([np.cos(2 * np.pi * own / _DAY), np.sin(2 * np.pi * own / _DAY)]) for own in (times, others)
    )
    terms[-2] = 2 * (here.T @ there - 1)
    np.exp(terms, out=terms)
    terms[-3] *= 1 + apart
    return terms


class Block(NamedTuple):
    """A run of one line's samples, as their positions and their time terms."""

    rows: np.ndarray
    terms: np.ndarray


def blocks_of(times: np.ndarray, lines: np.ndarray, gap: float) -> list[Block]:
    """Samples that are in time order, in runs of about 250, which bounds the cost of a likelihood."""
    by_line = [np.flatnonzero(lines == line) for line in np.unique(lines)]
    runs = [run for rows in by_line for run in np.array_split(rows, max(1, round(len(rows) / _BLOCK_ROWS)))]
    return [Block(run, time_terms(times[run], times[run], gap)) for run in runs]


@dataclass(frozen=True)
class Kernel:
    """A line and a Matérn curve of the features, each with a part that drifts; the time terms; a level; and noise.

    `sizes` are the variances of the line, its drift, the curve and its drift. Features are multiplied by `scales`.
    """

    scales: np.ndarray
    sizes: np.ndarray
    bend: float
    drifts: np.ndarray
    noise: float

    @classmethod
    def fit(cls, Z: np.ndarray, y: np.ndarray, blocks: Sequence[Block], groups: np.ndarray) -> Self:
        """The likeliest. `groups` has a row for each feature, and marks the relevances that it shares with others."""
        start = np.concatenate([np.zeros(groups.shape[1]), _START])
        doubt = np.concatenate([np.full(groups.shape[1], _RELEVANCE_DOUBT), _DOUBT])

        def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
            kernel = cls._at(logs, groups)
            values, gradients = zip(*(kernel.loss(Z[b.rows], y[b.rows], b.terms) for b in blocks), strict=True)
            by_scale, by_rest = np.split(np.sum(gradients, axis=0), [len(groups)])
            pull = (logs - start) / doubt
            return sum(values) + pull @ (logs - start) / 2, np.concatenate([by_scale @ groups, by_rest]) + pull

        iterations = _ITERATIONS if len(groups) else _ITERATIONS // 2
        options = {"maxiter": iterations, "maxfun": iterations + 4, "ftol": 1e-4}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(-11, 4)] * len(start), options=options)
        return cls._at(found.x, groups)

    @classmethod
    def _at(cls, logs: np.ndarray, groups: np.ndarray) -> Self:
        relevances, rest = logs[: groups.shape[1]], np.exp(logs[groups.shape[1] :])
        scales = np.exp((groups @ relevances).clip(max=5)) / np.sqrt(len(groups) or 1)
        return cls(scales, rest[:4], rest[4], rest[5:-1], rest[-1])

    def between(
        self, A: np.ndarray, B: np.ndarray, terms: np.ndarray, squares_of_B: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For features that are scaled: the covariance through the tags, and that through time alone."""
        through_tags = self.through_tags(A, B, terms[-1], squares(B) if squares_of_B is None else squares_of_B)
        return through_tags, (self.drifts @ terms[:-1].reshape(_TIME_TERMS, -1)).reshape(through_tags.shape) + 1

    def through_tags(self, A: np.ndarray, B: np.ndarray, alike: np.ndarray, squares_of_B: np.ndarray) -> np.ndarray:
        line, distance, decay = self._geometry(A, B, squares_of_B)
        curve = _matern(distance, decay)
        covariances = (self.sizes[1] * line + self.sizes[3] * curve) * alike
        covariances += self.sizes[0] * line
        covariances += self.sizes[2] * curve
        return covariances

    def own(self, A: np.ndarray) -> np.ndarray:
        """Each result's variance before anything is known."""
        of_line, of_rest = self._variances
        return of_line * squares(A) + of_rest

    @cached_property
    def _variances(self) -> tuple[float, float]:
        return self.sizes[:2].sum(), self.sizes[2:].sum() + self.drifts.sum() + 1 + self.noise

    def whitening(self, Z: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """The matrix that makes a block's results independent, each with a variance of 1."""
        A = Z * self.scales
        return inverse_factor(np.add(*self.between(A, A, terms)) + self.noise * np.eye(len(A)))

    def loss(self, Z: np.ndarray, y: np.ndarray, terms: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log likelihood, and its gradient by the logarithm of each field.

        With Q = K⁻¹ − ααᵀ, the derivative by any θ is ½ Σ Q ∘ ∂K/∂θ.
        """
        A = Z * self.scales
        line, distance, decay = self._geometry(A, A, squares(A))
        curve = _matern(distance, decay)
        of_line, of_curve = (steady + drifting * terms[-1] for steady, drifting in self.sizes.reshape(2, 2))
        K = line * of_line + curve * of_curve + np.tensordot(self.drifts, terms[:-1], 1) + 1
        K.flat[:: len(K) + 1] += self.noise
        factor = inverse_factor(K)
        Q = factor.T @ factor
        alpha = Q @ y
        Q -= np.outer(alpha, alpha)
        drifting = Q * terms[-1]
        by_size = self.sizes / 2 * [np.vdot(weights, shape) for shape in (line, curve) for weights in (Q, drifting)]
        pull = Q * of_curve * decay * (1 + distance) * (self.bend**2 / 3)
        by_bend = (pull @ A * A).sum(axis=0) - pull.sum(axis=1) @ A**2
        by_scale = (Q * of_line @ A * A).sum(axis=0) + by_bend
        by_drift, by_noise = self.drifts / 2 * np.tensordot(terms[:-1], Q, 2), self.noise / 2 * np.trace(Q)
        gradient = np.concatenate([by_scale, by_size, [by_bend.sum()], by_drift, [by_noise]])
        return y @ alpha / 2 - np.log(factor.diagonal()).sum(), gradient

    def _geometry(self, A: np.ndarray, B: np.ndarray, squares_of_B: np.ndarray) -> tuple[np.ndarray, ...]:
        products = A @ B.T
        distance = squares(A)[:, None] + squares_of_B
        distance -= 2 * products
        np.sqrt(np.abs(distance, out=distance), out=distance)
        distance *= self.bend
        return products, distance, np.exp(-distance)


def squares(rows: np.ndarray) -> np.ndarray:
    return np.vecdot(rows, rows)


def _matern(distance: np.ndarray, decay: np.ndarray) -> np.ndarray:
    curve = distance / 3
    curve += 1
    curve *= distance
    curve += 1
    curve *= decay
    return curve
