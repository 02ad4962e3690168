"""How far gains can be trusted: their errors, their steadiness, and tags that cannot be told apart."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

CURVE_POINTS = 9
_PARTS = 4
_TOGETHER = 0.9
_UNSTEADY = "its gain is not steady: it has not the same sign in all parts of the data"


class Checked(NamedTuple):
    """For each gain: its standard error if rows were independent, that with how parts of the rows differ, and whether
    all parts give it one sign.
    """

    gains: np.ndarray
    plain_errors: np.ndarray
    errors: np.ndarray
    is_steady: np.ndarray

    @classmethod
    def of(cls, Z: np.ndarray, gains: np.ndarray, left: np.ndarray, order: np.ndarray) -> Self:
        """`left` is what the gains leave of the target. A part's gain is that of the tag's own moves in it."""
        inverse = np.linalg.inv(Z.T @ Z + 1e-3 * np.eye(Z.shape[1]))
        own, parts = Z @ inverse / inverse.diagonal(), np.array_split(order, _PARTS)
        sizes = np.array([(own[rows] ** 2).sum(axis=0) for rows in parts]) + 1e-12
        by_part = gains + np.array([left[rows] @ own[rows] for rows in parts]) / sizes
        shares = sizes / sizes.sum(axis=0)
        between = (shares * (by_part - (shares * by_part).sum(axis=0)) ** 2).sum(axis=0) / (_PARTS - 1)
        errors = np.maximum(plain := np.sqrt(inverse.diagonal() * left.var()), np.sqrt(between))
        agrees = (by_part * gains > 0) | (shares < 0.2 / _PARTS)  # a part in which the tag hardly moved has no say
        return cls(gains, plain, errors, agrees.all(axis=0) & (np.abs(gains) > 2 * errors))

    def ranged(self, at: int, unit: float) -> dict[str, Any]:
        gain, error = unit * self.gains[at], unit * self.errors[at]
        return {"gain": gain, "low": gain - 2 * error, "high": gain + 2 * error}

    def doubt(self, at: int) -> str:
        return "" if self.is_steady[at] else _UNSTEADY


def together(columns: np.ndarray, tag: int, names: Sequence[str]) -> list[str]:
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    alike = np.abs(centred[:, tag] @ centred) / (lengths * lengths[tag] + 1e-12)
    return [names[at] for at in np.argsort(-alike, kind="stable") if alike[at] > _TOGETHER and names[at] != names[tag]]
