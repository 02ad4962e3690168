"""A table as the arrays that models see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from softgauge.features.demand import SIZE
from softgauge.features.derived import derive, history_needed, usable_features
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe

UNSEEN = -1


@dataclass(frozen=True)
class Inputs:
    """Models learn (target - offset) / scale from X, in which a category is its code and a gap is NaN."""

    X: np.ndarray
    offset: np.ndarray
    scale: np.ndarray

    def __getitem__(self, rows: Any) -> "Inputs":
        return Inputs(self.X[rows], self.offset[rows], self.scale[rows])

    def learned(self, y: np.ndarray) -> np.ndarray:
        return (y - self.offset) / self.scale


@dataclass(frozen=True)
class Features:
    """The columns of X. `usable` has a row for each target, true where its models may use the column."""

    names: list[str]
    categories: dict[str, list[str]]
    usable: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, recipe: Recipe) -> Self:
        by_name = usable_features(recipe)
        names, usable = list(by_name), np.array(list(by_name.values())).T
        if not names or not usable.any(axis=1).all():
            raise InputError("Each target needs at least one input that is known when it is predicted.")
        texts = [name for name in recipe.inputs if recipe.columns[name].type == "text"]
        return cls(names, {name: sorted(frame[name].dropna().unique()) for name in texts}, usable)

    def columns_for(self, targets: Sequence[int]) -> np.ndarray:
        return np.flatnonzero(self.usable[list(targets)].all(axis=0))

    def encode(self, values: Mapping[str, Any], recipe: Recipe, rows: int) -> Inputs:
        """A column that `values` lacks is all gaps."""
        X = np.full((rows, len(self.names)), np.nan)
        for at, name in enumerate(self.names):
            if name in values:
                X[:, at] = self._codes(name, values[name]) if name in self.categories else values[name]
        offset = np.zeros((rows, len(recipe.targets)))
        for at, target in enumerate(recipe.targets.values()):
            if target.reference:
                offset[:, at] = X[:, self.names.index(target.reference)]
        return Inputs(X, offset, X[:, [self.names.index(SIZE)]] if recipe.demand else np.ones((rows, 1)))

    def _codes(self, name: str, cells: Any) -> list[float]:
        code_of = {category: code for code, category in enumerate(self.categories[name])}
        return [code_of.get(cell, UNSEEN) if isinstance(cell, str) else np.nan for cell in cells]


@dataclass(frozen=True)
class Dataset:
    """`labels` holds the columns that say which row is which, under the file's row numbers."""

    recipe: Recipe
    features: Features
    inputs: Inputs
    y: np.ndarray
    labels: pd.DataFrame
    hashes: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, recipe: Recipe) -> Self:
        """The rows that have their targets, and enough history for the features."""
        features, values = Features.of(frame, recipe), dict(frame.items())
        derived, has_history = derive(values, recipe, len(frame))
        if not has_history.any():
            raise InputError(f"The history is too short: {history_needed(recipe)}.")
        inputs = features.encode(values | derived, recipe, len(frame))
        y = frame[list(recipe.targets)].to_numpy()
        data = cls(recipe, features, inputs, y, frame[recipe.labels], row_hashes(frame, recipe))
        return data[np.flatnonzero(has_history & np.isfinite(y).all(axis=1))] if recipe.needs_history else data

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> Self:
        labels, hashes = self.labels.iloc[rows], self.hashes[rows]
        return replace(self, inputs=self.inputs[rows], y=self.y[rows], labels=labels, hashes=hashes)

    @property
    def groups(self) -> np.ndarray | None:
        name = self.recipe.named("group")
        return None if name is None else self.labels[name].to_numpy()

    @property
    def learned(self) -> np.ndarray:
        """The targets as models learn them."""
        return self.inputs.learned(self.y)


def row_hashes(frame: pd.DataFrame, recipe: Recipe) -> np.ndarray:
    """A fingerprint of each row. Single precision keeps it when a spreadsheet drops the last digits."""
    placing = [name for name in recipe.labels if recipe.columns[name].role != "id"]
    values = frame.reindex(columns=sorted([*recipe.inputs, *recipe.targets, *placing]))
    rounded = values.astype(dict.fromkeys(values.select_dtypes("float"), "float32"))
    return pd.util.hash_pandas_object(rounded, index=False).to_numpy()
