"""The filters through which a tag may act: a delay, and then a mean over a window or a first-order lag."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_SPANS = (1, 2, 3, 4, 6, 8, 11, 15, 20, 26, 33, 41, 50, 60)  # how many look-backs a window may cover
_LAGS = np.geomspace(0.6, 600, 25)  # time constants, in steps
_PROMPT_ODDS = 3


class Limits(NamedTuple):
    """What the recipe allows one tag, in steps."""

    delay: tuple[float, float] = (0, np.inf)
    window: tuple[float, float] = (0, np.inf)


class Shapes:
    """`weights` has a row for each, for a tag's sums over `backs`, and `prior` each tag's log chance of each.

    `near` and `far` are the places in `backs` where its window starts and ends. `speeds` are below 1 for a lag.
    """

    def __init__(self, backs: np.ndarray, limits: Sequence[Limits], with_lags: bool = False) -> None:
        near, far = np.triu_indices(len(backs), 1)
        allowed = np.array([_allowed(own, backs, near, far) for own in limits])
        is_tried = allowed.any(axis=0)
        near, far, allowed, speeds = near[is_tried], far[is_tried], allowed[:, is_tried], np.ones(is_tried.sum())
        shown = ((backs - backs[near, None]) / (backs[far] - backs[near])[:, None]).clip(0, 1)
        if with_lags:
            # One that outlasts the look-backs, or ends between two of them, cannot be told from a window.
            fits = (backs[:-1, None] + 2 * _LAGS < backs[-1]) & (_LAGS > np.diff(backs)[:, None] / 2)
            starts, lags = np.nonzero(fits)
            lagged = 1 - np.exp(-(backs - backs[starts, None]).clip(0) / _LAGS[lags, None])
            free = [(own.window == Limits().window) & _is_within(backs[starts], own.delay) for own in limits]
            near, far, allowed = np.append(near, starts), np.append(far, starts + 1), np.hstack([allowed, free])
            shown, speeds = np.vstack([shown, lagged / lagged[:, -1:]]), np.append(speeds, 1 - np.exp(-1 / _LAGS[lags]))
        self.backs, self.near, self.far, self.speeds = backs, near, far, speeds
        self.weights = -np.diff(np.diff(shown) / np.diff(backs), prepend=0, append=0)
        self.weights[np.abs(self.weights) < 1e-13] = 0
        # Short and long delays are equally likely for their size, and none at all is likelier.
        odds = np.where(near, 1, _PROMPT_ODDS) * (np.gradient(backs) / (backs + 3))[near] * allowed
        with np.errstate(divide="ignore"):
            self.prior = np.log(odds / odds.sum(axis=1, keepdims=True) / len(limits))

    def settings(self, shape: int) -> dict[str, float]:
        """As a term of an equation has them."""
        dead, speed = int(self.backs[self.near[shape]]), float(self.speeds[shape])
        return {"dead": dead, "window": int(self.backs[self.far[shape]]) - dead if speed == 1 else 1, "speed": speed}


def shown_by(weights: np.ndarray, backs: np.ndarray) -> np.ndarray:
    """How much of a step in the tag a filter shows after each look-back."""
    return np.append(0, np.cumsum(np.cumsum(weights[::-1])[::-1][1:] * np.diff(backs)))


def _is_within(values: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    return (bounds[0] - 0.5 <= values) & (values <= bounds[1] + 0.5)


def _allowed(limits: Limits, backs: np.ndarray, near: np.ndarray, far: np.ndarray) -> np.ndarray:
    """The windows within the limits, or else those that miss them least."""
    if limits == Limits():
        return np.isin(far - near, _SPANS)
    delays, widths = backs[near], backs[far] - backs[near]
    miss = np.abs(delays - delays.clip(*limits.delay)) + np.abs(widths - widths.clip(*limits.window))
    return miss <= miss.min()
