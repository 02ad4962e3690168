"""Identifying a plant: how much each tag moves a target once settled, and through which filter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.optimize import lsq_linear

from softgauge.dynamics.samples import Samples
from softgauge.dynamics.shapes import Limits, Shapes
from softgauge.dynamics.windows import Effect, Search, Whitening, features

_ROUNDS = 2


@dataclass(frozen=True)
class Responses:
    """Tags and `y` are standardised. `sums` is by sample, look-back and tag, and `whiten` makes errors independent."""

    sums: np.ndarray
    y: np.ndarray
    shapes: Shapes
    signs: np.ndarray
    whiten: Callable[[np.ndarray], np.ndarray]
    effects: list[Effect]
    evidence: dict[int, float]  # for each tag that has effects, given the other tags'
    terms: list[tuple[int, int]]  # for an equation: each effect as its tag and its one best shape

    @classmethod
    def in_time(cls, samples: Samples) -> Self:
        signs, sums = samples.signs, samples.gather(partial(samples.tags.sums, backs=samples.backs))
        shapes = Shapes(samples.backs, samples.limits, with_lags=True)
        whitening = partial(Whitening, blocks=samples.blocks)
        return cls._found(sums, samples.values, shapes, samples.limits, signs, whitening)

    @classmethod
    def in_rows(cls, standard: np.ndarray, values: np.ndarray, signs: np.ndarray) -> Self:
        """Where each row stands alone."""

        def whitening(left: np.ndarray) -> Callable:
            return lambda columns: (columns - columns.mean(axis=0)) / max(left.std(), 1e-6)

        sums, limits = np.stack([0 * standard, standard], axis=1), [Limits()] * standard.shape[1]
        return cls._found(sums, values, Shapes(np.arange(2.0), limits), limits, signs, whitening)

    @classmethod
    def _found(
        cls,
        sums: np.ndarray,
        values: np.ndarray,
        shapes: Shapes,
        limits: Sequence[Limits],
        signs: np.ndarray,
        whitening: Callable,
    ) -> Self:
        """What looked like drift or noise at first may be the tags' doing, so it searches again with less of that."""
        left = y = (values - values.mean()) / (values.std() or 1)
        for _ in range(_ROUNDS):
            whiten = whitening(left)
            search = Search(whiten(sums), whiten(y), shapes, limits, signs)
            effects = search.run(fewest=0)  # one without evidence would only disturb the settled gain
            left = y - features(sums, effects) @ search.gains(effects)
        evidence = {e.tag: search.evidence([own for own in effects if own.tag != e.tag])[0][e.tag] for e in effects}
        terms = []
        for effect in effects:
            by_shape = search.evidence([own for own in effects if own is not effect])[1][effect.tag]
            terms.append((effect.tag, int(np.abs(by_shape).argmax())))
        return cls(sums, y, shapes, signs, whitening(left), effects, evidence, terms)

    @cached_property
    def gains(self) -> np.ndarray:
        """One for each effect."""
        signs = self.signs[[own.tag for own in self.effects]]
        return signed_gains(self.whiten(features(self.sums, self.effects)), self.whiten(self.y), signs)


def signed_gains(Z: np.ndarray, y: np.ndarray, signs: np.ndarray, penalty: float = 1) -> np.ndarray:
    """Ridge regression in which a gain has the sign that is stated for it, if one is."""
    if not Z.shape[1]:
        return np.zeros(0)
    factor = np.linalg.cholesky(Z.T @ Z + penalty * np.eye(Z.shape[1]))
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return lsq_linear(factor.T, np.linalg.solve(factor, Z.T @ y), bounds, method="bvls").x.clip(*bounds)
