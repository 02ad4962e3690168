"""Checked data: a table of inputs and a table of measurements."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from softgauge.data.account import Account
from softgauge.schemas.recipe import Recipe


@dataclass(frozen=True)
class CheckedData:
    """Both tables are in time order, under the recipe's names and their files' row numbers.

    The recipe lists exactly the columns that are there, and an impossible value is a gap. For each measurement,
    `input_rows` has the position of its inputs, or -1; it is None where both tables share their rows. Nothing is
    learned from the measurements that are `rejected`, but they still count as history for later rows.
    """

    recipe: Recipe
    inputs: pd.DataFrame
    measurements: pd.DataFrame
    input_rows: np.ndarray | None
    rejected: Collection[int]
    accounts: list[Account]

    @classmethod
    def flat(cls, recipe: Recipe, frame: pd.DataFrame, accounts: list[Account], rejected: Collection[int] = ()) -> Self:
        frame = in_time_order(frame, recipe)
        measurements = frame[[*recipe.labels, *recipe.targets]]
        return cls(recipe, frame.drop(columns=list(recipe.targets)), measurements, None, rejected, accounts)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Each measurement beside its inputs."""
        return beside(self.measurements, self.inputs, self.input_rows)

    @property
    def is_kept(self) -> np.ndarray:
        return ~self.measurements.index.isin(self.rejected)

    @cached_property
    def kept(self) -> pd.DataFrame:
        """The samples that were not rejected."""
        return self.samples[self.is_kept] if len(self.rejected) else self.samples

    @property
    def is_simulated(self) -> bool:
        return any(account.is_simulated for account in self.accounts)


def beside(measurements: pd.DataFrame, inputs: pd.DataFrame, input_rows: np.ndarray | None) -> pd.DataFrame:
    own = inputs[inputs.columns.difference(measurements.columns, sort=False)]
    if input_rows is not None:
        own = own.reset_index(drop=True).reindex(input_rows).set_axis(measurements.index)
    return pd.concat([measurements, own], axis=1)


def in_time_order(frame: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    time = recipe.named("time")
    if time not in frame or frame[time].is_monotonic_increasing:
        return frame
    return frame[::-1] if frame[time].is_monotonic_decreasing else frame.sort_values(time, kind="stable")
