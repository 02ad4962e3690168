"""Finding which tags move a target, after what delay and over what window."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, logsumexp

from softgauge.dynamics.kernel import Block, Kernel
from softgauge.dynamics.shapes import Limits, Shapes

_GROWTH = 0.1  # of the look-backs, from one to the next
_FEWEST_EFFECTS, _MOST_EFFECTS = 3, 8
_WORTH_TRYING, _WORTH_KEEPING = -4, -1  # as logarithms of a Bayes factor


@dataclass(frozen=True)
class Effect:
    """One tag's filter: `weights` for its sums over each look-back. `evidence` is the log of its Bayes factor."""

    tag: int
    weights: np.ndarray
    evidence: float


def span_of(effect: Effect, backs: np.ndarray) -> np.ndarray:
    """The delay and the width of the plain window that is most like a filter, in steps."""
    by_bin = np.abs(np.cumsum(effect.weights[::-1])[::-1][1:]) * np.diff(backs)
    shares = np.append(0, np.cumsum(by_bin)) / (by_bin.sum() or 1)
    first, last = np.interp([0.1, 0.9], shares, backs)
    margin = (last - first) / 8  # so that a plain window is given whole
    return np.round([max(0, first - margin), last - first + 2 * margin])


def look_backs(most: float, limits: Sequence[Limits]) -> np.ndarray:
    """Every step at first, then a tenth further each time, and whatever the recipe states."""
    stated = [(own.delay[end], own.delay[end] + own.window[end]) for own in limits for end in (0, 1)]
    stated = np.round(np.ravel(stated)[np.isfinite(np.ravel(stated))])
    backs = [0]
    while backs[-1] <= max(most, *stated):
        backs.append(backs[-1] + max(1, round(_GROWTH * backs[-1])))
    return np.union1d(backs, stated)


def find_effects(
    sums: np.ndarray, y: np.ndarray, blocks: Sequence[Block], backs: np.ndarray, limits: Sequence[Limits]
) -> tuple[list[Effect], np.ndarray]:
    """The effects, and each tag's evidence on its own. `sums` is by sample, look-back and tag.

    The search runs on data from which the drift is taken out, so that two things that merely drift together do not
    count as related. It runs twice, since what looked like drift at first may be the tags' doing.
    """
    left, shapes = y, Shapes(backs, limits)
    for _ in range(2):
        whitening = Whitening(left, blocks)
        search = Search(whitening(sums), whitening(y), shapes, limits)
        effects = search.run()
        left = y - features(sums, effects) @ search.gains(effects)
    return effects, search.evidence([])[0]


class Whitening:
    """Takes out of any columns the drift that `y` has."""

    def __init__(self, y: np.ndarray, blocks: Sequence[Block]) -> None:
        nothing = np.empty((len(y), 0))
        drift = Kernel.fit(nothing, y, blocks, np.empty((0, 0)))
        self._parts = [(drift.whitening(nothing[block.rows], block.terms), block.rows) for block in blocks]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([np.tensordot(matrix, values[rows], 1) for matrix, rows in self._parts])


def strongest_window(
    sums: np.ndarray, y: np.ndarray, backs: np.ndarray, limits: Sequence[Limits]
) -> tuple[float, float, float]:
    """In whitened data, the evidence for the likeliest tag, and the look-backs just outside its best window."""
    by_tag, gains = Search(sums, y, shapes := Shapes(backs, limits), limits).evidence([])
    window = np.abs(gains[by_tag.argmax()]).argmax()
    return by_tag.max(), *backs.take([shapes.near[window] - 1, shapes.far[window] + 1], mode="clip")


def features(sums: np.ndarray, effects: Sequence[Effect]) -> np.ndarray:
    return np.array([sums[:, :, effect.tag] @ effect.weights for effect in effects]).reshape(-1, len(sums)).T


class Search:
    """A filter is a weighted sum of a tag's sums, so one Gram matrix for each tag scores all its filters.

    The sums and `y` are whitened. `signs` has 1 or -1 for a tag whose gain must have that sign, and else 0.
    """

    def __init__(
        self, sums: np.ndarray, y: np.ndarray, shapes: Shapes, limits: Sequence[Limits], signs: np.ndarray | None = None
    ) -> None:
        self._sums, self._y, self._shapes, self._limits, self._signs = sums, y, shapes, limits, signs
        self._is_signed = np.zeros(len(limits)) if signs is None else signs
        self._by_tag = np.ascontiguousarray(sums.transpose(2, 1, 0))
        self._squares = np.array([np.vecdot(shapes.weights @ (own @ own.T), shapes.weights) for own in self._by_tag])

    def run(self, fewest: int = _FEWEST_EFFECTS) -> list[Effect]:
        """Tags with a stated delay or sign come first, and stay. Each effect is found again once others join it."""
        stated = [tag for tag, own in enumerate(self._limits) if own != Limits() or self._is_signed[tag]]
        effects: list[Effect] = []
        for tag in stated:
            effects.append(self._best(effects, tag))
        while len(effects) < len(stated) + _MOST_EFFECTS:
            if (found := self._best(effects)).evidence < _WORTH_TRYING and len(effects) >= fewest:
                break
            effects.append(found)
            if len(effects) > len(stated) + 1:
                effects[-2] = self._best([*effects[:-2], found])
        for at in range(len(effects)):
            effects[at] = self._best(effects[:at] + effects[at + 1 :], stated[at] if at < len(stated) else None)
        while len(effects) > max(fewest, len(stated)):
            if (weakest := min(effects[len(stated) :], key=lambda e: e.evidence)).evidence >= _WORTH_KEEPING:
                break
            effects = [effect for effect in effects if effect is not weakest]
            for at, effect in enumerate(effects):
                again = self.evidence(effects[:at] + effects[at + 1 :])[0][effect.tag]
                effects[at] = Effect(effect.tag, effect.weights, again)
        return effects

    def gains(self, effects: Sequence[Effect]) -> np.ndarray:
        Z = features(self._sums, effects)
        return np.linalg.solve(Z.T @ Z + np.eye(len(effects)), Z.T @ self._y)

    def evidence(self, given: Sequence[Effect]) -> tuple[np.ndarray, np.ndarray]:
        """Beyond what the given effects explain: each tag's evidence, and each shape's gain times its chance."""
        Z = features(self._sums, given)
        basis = Z @ np.linalg.inv(np.linalg.cholesky(Z.T @ Z + np.eye(len(given)))).T
        left = self._y - basis @ (basis.T @ self._y)
        products = (self._by_tag @ np.column_stack([left, basis])).transpose(2, 0, 1) @ self._shapes.weights.T
        precision, products = (self._squares - (products[1:] ** 2).sum(axis=0)).clip(0) + 1, products[0]
        explained = (products**2 / precision / (self._y @ left + 1e-12)).clip(max=1 - 1e-9)
        odds = self._shapes.prior - len(left) / 2 * np.log1p(-explained) - np.log(precision) / 2
        if self._signs is not None:
            sureness = self._signs[:, None] * products / np.sqrt(precision * (self._y @ left + 1e-12) / len(left))
            odds += np.log(2) + log_ndtr(sureness)
        by_tag = logsumexp(odds, axis=1)
        return by_tag, np.exp(odds - by_tag[:, None]) * products / precision

    def _best(self, given: Sequence[Effect], tag: int | None = None) -> Effect:
        """The likeliest tag, with all its shapes averaged by their chance. That is smoother than the best alone."""
        by_tag, gains = self.evidence(given)
        tag = int(by_tag.argmax()) if tag is None else tag
        shares = gains[tag] / (np.abs(gains[tag]).sum() + 1e-300) * (np.sign(gains[tag].sum()) or 1)
        return Effect(tag, shares @ self._shapes.weights, by_tag[tag])
