"""Checked data as the arrays that models see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from softgauge.data.checked import CheckedData
from softgauge.features.history import History
from softgauge.features.lines import Places, moments_of
from softgauge.features.timeline import Moments
from softgauge.schemas.columns import is_outside
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.statistics.repeats import sample_numbers

UNSEEN = -1
_MOST_CATEGORIES = 20
_BLOCK_ROWS = 8_192


@dataclass(frozen=True)
class Inputs:
    """Models learn (target - offset) / scale from X, in which a category is its code and a gap is NaN.

    `scatter` is how widely each row is expected to err, compared with the others. `moments` places the rows in their
    plant's history, for the models that replay it.
    """

    X: np.ndarray
    offset: np.ndarray
    scale: np.ndarray
    scatter: np.ndarray
    moments: Moments | None = None

    def __getitem__(self, rows: Any) -> "Inputs":
        moments = self.moments and self.moments[rows]
        return Inputs(self.X[rows], self.offset[rows], self.scale[rows], self.scatter[rows], moments)

    def learned(self, y: np.ndarray) -> np.ndarray:
        return (y - self.offset) / self.scale


@dataclass(frozen=True)
class Features:
    """The columns of X. `usable` has a row for each target, true where its models may use the column.

    A derived feature whose name the user has given to a column goes by the name in `renamed`.
    """

    names: list[str]
    categories: dict[str, list[str]]
    usable: np.ndarray
    history: History | None
    renamed: dict[str, str]

    @classmethod
    def of(cls, frame: pd.DataFrame, recipe: Recipe, history: History | None) -> Self:
        def known(tag: str | None) -> list[bool]:
            return [tag is None or recipe.is_known(tag, target) for target in recipe.targets]

        unused = [False] * len(recipe.targets)
        usable = {name: known(name) for name in recipe.inputs} | dict.fromkeys(recipe.position, unused)
        derived = {name: known(tag) for name, tag in history.learned_from(recipe).items()} if history else {}
        derived |= dict.fromkeys(history.for_rules(recipe) if history else [], unused)
        renamed = {name: f"{name} (derived)" for name in derived if name in recipe.declared}
        usable |= {renamed.get(name, name): by_target for name, by_target in derived.items()}
        if not usable or not np.any(list(usable.values()), axis=0).all():
            raise InputError("Each target needs at least one input that is known when it is predicted.")
        texts = [name for name in recipe.inputs if recipe.columns[name].type == "text"]
        categories = {name: sorted(frame[name].dropna().unique()) for name in texts}
        return cls(list(usable), categories, np.array(list(usable.values())).T, history, renamed)

    def columns_for(self, targets: Sequence[int]) -> np.ndarray:
        return np.flatnonzero(self.usable[list(targets)].all(axis=0))

    def origins(self, recipe: Recipe) -> list[str | None]:
        """The input that each column of X is or comes from. It is None for earlier results, and for a position."""
        derived = self.history.learned_from(recipe) if self.history else {}
        origins = {self.renamed.get(name, name): tag for name, tag in derived.items()}
        return [origins.get(name, name if name in recipe.inputs else None) for name in self.names]

    def derived_column(self, name: str) -> int:
        return self.names.index(self.renamed.get(name, name))

    def encode(self, values: Mapping[str, Any], derived: Mapping[str, Any], recipe: Recipe, rows: int) -> Inputs:
        """A column that is not given is all gaps."""
        if derived:
            values = {**values, **{self.renamed.get(name, name): cells for name, cells in derived.items()}}
        X = np.full((rows, len(self.names)), np.nan)
        for at, name in enumerate(self.names):
            if name in values:
                X[:, at] = self._codes(name, values[name]) if name in self.categories else values[name]
        return self.inputs(X, recipe)

    def inputs(self, X: np.ndarray, recipe: Recipe) -> Inputs:
        offset = np.zeros((len(X), len(recipe.targets)))
        for at, target in enumerate(recipe.targets.values()):
            if target.reference:
                offset[:, at] = X[:, self.names.index(target.reference)]
        scale, scatter = (self.history.scale, self.history.scatter) if self.history else (None, None)
        return Inputs(X, offset, self._factor(scale, X), self._factor(scatter, X))

    def tags(self, recipe: Recipe) -> list[str]:
        """The input behind each column of `readings`. A text input has one for each of its first categories."""
        return [name for name in recipe.inputs for _ in self.categories.get(name, [name])[:_MOST_CATEGORIES]]

    def readings(self, inputs: Inputs, recipe: Recipe) -> np.ndarray:
        """The possible inputs as a history keeps them, in single precision since it may be long."""
        columns, codes, low, high = self._tag_columns(recipe)
        readings = np.empty((len(inputs.X), len(columns)), np.float32)
        for start in range(0, len(readings), _BLOCK_ROWS):
            own = inputs.X[start : start + _BLOCK_ROWS, columns]
            own[is_outside(own, low, high)] = np.nan
            readings[start : start + _BLOCK_ROWS] = np.where((codes < 0) | np.isnan(own), own, own == codes)
        return readings

    def _tag_columns(self, recipe: Recipe) -> tuple[np.ndarray, ...]:
        """For each of the tags: its column in X, the code that it marks if it stands for a category, and its range."""
        if "_tags" not in vars(self):
            tags = self.tags(recipe)
            codes = [tags[:at].count(name) if name in self.categories else -1 for at, name in enumerate(tags)]
            ranges = np.array([recipe.columns[name].range for name in tags]).T
            vars(self)["_tags"] = np.array([self.names.index(name) for name in tags]), np.array(codes), *ranges
        return vars(self)["_tags"]

    def _factor(self, name: str | None, X: np.ndarray) -> np.ndarray:
        """A stored model may be older than the feature."""
        return X[:, [self.derived_column(name)]] if name and name in self.names else np.ones((len(X), 1))

    def _codes(self, name: str, cells: Any) -> list[float]:
        code_of = {category: code for code, category in enumerate(self.categories[name])}
        return [code_of.get(cell, UNSEEN) if isinstance(cell, str) else np.nan for cell in cells]


@dataclass(frozen=True)
class Dataset:
    """`y` is NaN where a target was not measured, and a limit where `sides` is -1 or 1.

    `labels` says which row is which, under the file's row numbers. Repeats of one sample share a number in `samples`.
    """

    recipe: Recipe
    features: Features
    inputs: Inputs
    y: np.ndarray
    labels: pd.DataFrame
    sides: np.ndarray
    samples: np.ndarray

    @classmethod
    def of(cls, data: CheckedData, history: History | None) -> Self:
        """The samples that were kept, have a measurement, and have enough history for the features."""
        frame, recipe, is_usable = data.samples, data.recipe, data.is_kept
        features, values, y = Features.of(data.kept, recipe, history), dict(frame.items()), frame[list(recipe.targets)]
        derived: dict[str, np.ndarray] = {}
        if history:
            derived, has_history = history.derive(values, recipe, len(frame))
            if not (is_usable := is_usable & has_history).any():
                raise InputError(f"The history is too short: {history.needs(recipe)}.")
        inputs = features.encode(values, derived, recipe, len(frame))
        if recipe.lags:
            log, count = dict(data.inputs.items()), len(data.inputs)
            blocks = (data.inputs[at : at + _BLOCK_ROWS] for at in range(0, count, _BLOCK_ROWS))
            encoded = (features.encode(dict(own.items()), {}, recipe, len(own)) for own in blocks)
            logged = Places.of(log, recipe, count), np.vstack([features.readings(own, recipe) for own in encoded])
            samples = Places.of(values, recipe, len(frame)), inputs.learned(y.to_numpy())
            inputs = replace(inputs, moments=moments_of(*samples, *logged, recipe))
        sides = data.sides.reindex(index=y.index, columns=y.columns).fillna(0).to_numpy(np.int8)
        whole = cls(recipe, features, inputs, y.to_numpy(), frame[recipe.labels], sides, np.arange(len(y)))
        is_usable = is_usable & np.isfinite(whole.y).any(axis=1)
        usable = whole if is_usable.all() else whole[np.flatnonzero(is_usable)]
        if history or recipe.split.kind == "group":
            return usable
        return replace(usable, samples=sample_numbers(usable.inputs.X, usable.y))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in ("inputs", "y", "sides", "samples")}
        return replace(self, labels=self.labels.iloc[rows], **arrays)

    @property
    def groups(self) -> np.ndarray | None:
        name = self.recipe.named("group")
        return None if name is None else self.labels[name].to_numpy()

    @property
    def learned(self) -> np.ndarray:
        """The targets as models learn them."""
        return self.inputs.learned(self.y)

    @property
    def clusters(self) -> np.ndarray | None:
        """What makes rows err alike, if anything does: their group, or their being one sample."""
        if self.recipe.split.kind == "time":
            return None
        has_repeats = len(np.unique(self.samples)) < 0.8 * len(self)
        return self.samples if self.groups is None and has_repeats else self.groups

    def nearest(self, predicted: np.ndarray) -> np.ndarray:
        """The measurements, with the value nearest to its prediction for each one that is only a bound."""
        return np.where(self.sides * (predicted - self.y) > 0, predicted, self.y)

    def errors(self, predicted: np.ndarray) -> np.ndarray:
        return self.nearest(predicted) - predicted

    def measured(self, rows: np.ndarray, targets: Sequence[int]) -> np.ndarray:
        """Those of the rows that have all of these targets."""
        return rows[np.isfinite(self.y[rows][:, targets]).all(axis=1)]
