"""The tags' past as features, and the different views that the members of a tracker take of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag

from softgauge.dynamics.windows import Effect, span_of
from softgauge.features.timeline import Line

_BINS = 7
_MOST_TAGS = 24
_REACH = 1  # ranges beyond the training rows
_BLOCK_ROWS = 256


@dataclass(frozen=True)
class Tags:
    """The columns of a line's readings that are used, with the mean and spread that standardise them.

    A look-back counts steps of time, or else of the column `flow` at its mean.
    """

    columns: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    step: float
    flow: int | None = None

    def sums(self, line: Line, rows: np.ndarray, backs: np.ndarray) -> np.ndarray:
        """By row, look-back and tag."""
        return self.sums_of(np.arange(len(self.columns)), line, rows, backs[:, None])

    def sums_of(self, which: np.ndarray, line: Line, rows: np.ndarray, backs: np.ndarray) -> np.ndarray:
        """For pairs of a tag and a look-back. A tag that has given no reading yet stands at its mean."""
        line, step = self.clock(line)
        sums = (line.sums(rows, backs, step, self.columns[which]) - backs * self.mean[which]) / self.spread[which]
        sums[np.isnan(sums)] = 0
        return sums

    def clock(self, line: Line) -> tuple[Line, float]:
        """The line on the clock that look-backs count on, and one step of that."""
        if self.flow is None:
            return line, self.step
        return line.by_flow(self.flow), self.step * self.mean[self.columns == self.flow].item()


@dataclass(frozen=True)
class Past:
    """A row's features: each effect's filter, and then every tag's mean over bins that widen with their age."""

    tags: Tags
    backs: np.ndarray
    effects: list[Effect]
    edges: np.ndarray
    ends: np.ndarray | None = None

    def at(self, line: Line, rows: np.ndarray) -> np.ndarray:
        found = np.vstack(
            [self._at(line, rows[at : at + _BLOCK_ROWS]) for at in range(0, max(1, len(rows)), _BLOCK_ROWS)]
        )
        return found if self.ends is None else found.clip(*self.ends)

    def within(self, features: np.ndarray) -> Self:
        """Held to somewhat more than the range of the training rows, so that an upset cannot carry a line off."""
        reach = _REACH * np.ptp(features, axis=0)
        ends = np.array([features.min(axis=0) - reach, features.max(axis=0) + reach])
        return replace(self, ends=ends)

    def shift(self, tag: int) -> np.ndarray:
        """How the features move if a tag's whole past is one spread higher."""
        filtered = [effect.weights @ self.backs * (effect.tag == tag) for effect in self.effects]
        return np.concatenate([filtered, np.tile(np.arange(len(self.tags.columns)) == tag, len(self.edges) - 1)])

    @cached_property
    def furthest(self) -> float:
        """How many steps back a row's features look at most, with a margin for the windows that stand for filters."""
        return 2 + max(self.backs[-1], *(sum(span_of(own, self.backs)) for own in self.effects))

    @property
    def owners(self) -> np.ndarray:
        """The tag of each feature."""
        bins = np.tile(np.arange(len(self.tags.columns)), len(self.edges) - 1)
        return np.append([effect.tag for effect in self.effects], bins).astype(int)

    def first_row(self, line: Line, time: float) -> int:
        """The first row that bears on the features from that time on."""
        row, clocks = max(0, int(line.rows_at(np.array(time)))), [(line, self.tags.step), self.tags.clock(line)]
        return max(0, min(int(own.rows_at(own.times[row] - step * self.furthest)) for own, step in clocks))

    def _at(self, line: Line, rows: np.ndarray) -> np.ndarray:
        tags, backs, weights, starts = self._pairs
        filtered = np.add.reduceat(self.tags.sums_of(tags, line, rows, backs) * weights, starts, axis=1)
        if len(self.edges) < 2:
            return filtered
        sums = replace(self.tags, flow=None).sums(line, rows, self.edges)
        means = (sums[:, 1:] - sums[:, :-1]) / (self.edges[1:] - self.edges[:-1])[:, None]
        return np.concatenate([filtered, means.reshape(len(rows), means.shape[1] * means.shape[2])], axis=1)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        """The tag, look-back and weight of each sum in the filters, and where each filter starts among them."""
        weights = np.array([effect.weights for effect in self.effects]).reshape(-1, len(self.backs))
        effect, back = np.nonzero((weights != 0) | (self.backs == 0))
        tags = np.array([own.tag for own in self.effects], dtype=int)[effect]
        return tags, self.backs[back], weights[effect, back], np.flatnonzero(back == 0)


@dataclass(frozen=True)
class Signed:
    """The part of an estimate that comes from the tags whose sign is stated: a gain for each of the past's effects."""

    past: Past
    gains: np.ndarray

    def at(self, line: Line, rows: np.ndarray) -> np.ndarray:
        return self.past.at(line, rows) @ self.gains

    def by_tag(self, features: np.ndarray) -> np.ndarray:
        return features * self.gains @ np.eye(len(self.past.tags.columns))[self.past.owners]


def bin_edges(furthest: float) -> np.ndarray:
    return np.unique(np.round([0, *np.geomspace(1, max(2, furthest), _BINS)]))


class View(NamedTuple):
    """`projection` takes a row's features to the view's. `groups` marks the relevances that those share."""

    projection: np.ndarray
    groups: np.ndarray


class Views:
    """`evidence` is each tag's own. Tags whose delay is stated have none, and are seen through their effects alone."""

    def __init__(self, past: Past, features: np.ndarray, evidence: np.ndarray) -> None:
        self._features, self._effects, self._widths = features, len(past.effects), np.diff(past.edges)
        self._is_free = np.isfinite(evidence)
        best = np.argsort(-evidence, kind="stable")[: min(_MOST_TAGS, self._is_free.sum())]
        self._best_tags = np.eye(len(evidence))[:, np.sort(best)]

    def effects(self, which: np.ndarray) -> View:
        """The filters that the search found."""
        spread = self._features[:, which].std(axis=0)
        projection = np.zeros((self._features.shape[1], len(which)))
        projection[which, np.arange(len(which))] = 1 / np.where(spread > 1e-9, spread, np.inf)
        return View(projection, np.eye(len(which)))

    def recent_means(self) -> View:
        """Each tag's mean over its latest step, and over ever longer times up to now."""
        lengths = np.triu(np.outer(self._widths, np.ones(len(self._widths))))
        return self._binned(lengths / lengths.sum(axis=0), self._best_tags)

    def contrasts(self) -> View:
        """The bins, with the tags' common moves played down, so that their differences show."""
        means = self._features[:, self._effects :].reshape(len(self._features), len(self._widths), -1)
        recent = means[:, :4].mean(axis=1) * self._is_free
        variances, vectors = np.linalg.eigh((recent - recent.mean(axis=0)).T @ recent / len(recent))
        mixing = vectors * (variances.clip(0) + 0.02) ** -0.35
        mixing = (mixing @ vectors.T if len(mixing) <= _MOST_TAGS else mixing[:, -_MOST_TAGS:]) * self._is_free[:, None]
        return self._binned(np.eye(len(self._widths)), mixing / ((recent @ mixing).std() or 1))

    def effects_and_bins(self, which: np.ndarray) -> View:
        effects, bins = self.effects(which), self._binned(np.eye(len(self._widths)), self._best_tags)
        balance = np.sqrt(max(1, len(bins.groups)) / len(effects.groups))
        projection = np.hstack([balance * effects.projection, bins.projection / 2])
        return View(projection, block_diag(effects.groups, bins.groups))

    def _binned(self, over_bins: np.ndarray, over_tags: np.ndarray) -> View:
        """A feature's relevance is that of its bin times that of its tag."""
        bins, tags = over_bins.shape[1], over_tags.shape[1]
        projection = np.vstack([np.zeros((self._effects, bins * tags)), np.kron(over_bins, over_tags)])
        return View(projection, np.hstack([np.tile(np.eye(tags), (bins, 1)), np.repeat(np.eye(bins), tags, axis=0)]))
