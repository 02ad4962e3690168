"""The one path from raw rows to predictions, for files, Python, MLflow and HTTP alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from softgauge.features.dataset import UNSEEN, Features, Inputs
from softgauge.model.domain import Domain
from softgauge.model.errors import ErrorSpread
from softgauge.model.intake import Intake, Notes, Rows, cells_of
from softgauge.model.predictor import Predictor
from softgauge.schemas.columns import FileOptions
from softgauge.schemas.recipe import Recipe
from softgauge.tables.conversion import convert

_PLAIN = FileOptions()


@dataclass(frozen=True)
class Memory:
    """What the model keeps about its training: which rows it saw, and how well it did on others."""

    winner: str
    headers: dict[str, str]
    hashes: np.ndarray
    groups: list[str]
    rmse: np.ndarray
    is_simulated: bool


@dataclass(frozen=True)
class Gauge:
    recipe: Recipe
    features: Features
    predictor: Predictor
    spreads: list[ErrorSpread]
    domain: Domain
    memory: Memory

    @cached_property
    def intake(self) -> Intake:
        return Intake(self.recipe, self.features)

    @property
    def outputs(self) -> list[str]:
        """The names of the figures in an answer."""
        nothing = self.features.encode({}, self.recipe, 0)
        return list(self._figures(nothing.offset, nothing))

    def predict(self, rows: Rows) -> pd.DataFrame:
        """One row out for each row in: its ids, `<target>_pred`, `_lo` and `_hi`, `in_domain` and `note`.

        `rows` is a frame, a list of dicts or one dict. A row that cannot be scored has blanks and a note.
        """
        answer = self.answer(self.intake.select(cells_of(rows)))
        return pd.DataFrame(answer, index=rows.index if isinstance(rows, pd.DataFrame) else None, copy=False)

    def answer(self, cells: Mapping[str, Any], layout: FileOptions = _PLAIN) -> dict[str, np.ndarray]:
        """`predict` by columns, for cells that are already under the recipe's names."""
        count = len(next(iter(cells.values())))
        converted = convert(cells, self.intake.columns, layout)
        inputs = self.features.encode(converted.values, self.recipe, count)
        notes = Notes(count)
        is_scorable = self.intake.screen(converted, inputs, notes)
        rows = np.flatnonzero(is_scorable.any(axis=1))
        predicted = np.full(is_scorable.shape, np.nan)
        in_domain = np.zeros(count, dtype=bool)
        if len(rows):
            predicted[rows] = self.predictor.predict(inputs[rows])
            in_domain[rows] = self._check_domain(inputs.X[rows], rows, converted.values, notes)
        predicted[~is_scorable] = np.nan
        labels = {name: converted.values[name] for name in self.recipe.labels if name in cells}
        return labels | self._figures(predicted, inputs) | {"in_domain": in_domain, "note": notes.texts}

    def _figures(self, predicted: np.ndarray, inputs: Inputs) -> dict[str, np.ndarray]:
        low, high = self.predictor.interval(predicted, inputs, self.spreads)
        figures: dict[str, np.ndarray] = {}
        for at, (name, target) in enumerate(self.recipe.targets.items()):
            figures |= {f"{name}_pred": predicted[:, at], f"{name}_lo": low[:, at], f"{name}_hi": high[:, at]}
            if chance := target.chance:
                limit = chance.threshold
                threshold = inputs.X[:, self.features.names.index(limit)] if isinstance(limit, str) else limit
                below = self.spreads[at].chance_below((threshold - predicted[:, at]) / inputs.scale[:, 0])
                figures[f"{name}_chance_{chance.name}"] = below if chance.above is None else 1 - below
        return figures

    def _check_domain(
        self, X: np.ndarray, rows: np.ndarray, values: Mapping[str, Any], notes: Notes
    ) -> np.ndarray:
        names, is_inside = self.features.names, np.ones(len(X), dtype=bool)
        outside, blamed = self.domain.check(X)
        is_inside[outside] = False
        notes.add(rows[outside], (f"outside the domain: {names[at]} is unusual" for at in blamed))
        for name in self.features.categories:
            unseen = np.flatnonzero(X[:, names.index(name)] == UNSEEN)
            is_inside[unseen] = False
            texts = (
                f"outside the domain: {name} '{values[name][row]}' was never seen" for row in rows[unseen]
            )
            notes.add(rows[unseen], texts)
        return is_inside
