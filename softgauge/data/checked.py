"""Checked data: a table of inputs and a table of measurements."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from softgauge.data.account import Account
from softgauge.schemas.recipe import Recipe
from softgauge.tables.zones import Clock


@dataclass(frozen=True)
class CheckedData:
    """Both tables are in time order, under the recipe's names and their files' row numbers.

    The recipe lists exactly the columns that are there, and an impossible value is a gap. For each measurement,
    `input_rows` has the position of its inputs, or -1; it is None where both tables share their rows. Nothing is
    learned from the measurements that are `rejected`, but they still count as history for later rows. A result
    that is only a bound stands as its limit, with -1 or 1 in `sides`. `remarks` say what screening found.
    """

    recipe: Recipe
    inputs: pd.DataFrame
    measurements: pd.DataFrame
    input_rows: np.ndarray | None
    rejected: Collection[int]
    accounts: list[Account]
    sides: pd.DataFrame = field(default_factory=pd.DataFrame)
    remarks: tuple[str, ...] = ()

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
    def history(self) -> pd.DataFrame:
        """The rows that a replay takes: the measurements, and after them the log if that is a table of its own."""
        if self.input_rows is None:
            return self.samples
        return with_log(self.measurements, self.inputs, self.recipe)

    @property
    def is_kept(self) -> np.ndarray:
        return ~self.measurements.index.isin(self.rejected)

    @cached_property
    def kept(self) -> pd.DataFrame:
        """The samples that were not rejected."""
        return self.samples[self.is_kept] if len(self.rejected) else self.samples

    @property
    def clock(self) -> Clock | None:
        """How the times stand to the plant's own, if they have an offset or a zone."""
        return self.accounts[0].clock

    @property
    def is_simulated(self) -> bool:
        return any(account.is_simulated for account in self.accounts)

    def saying(self, remark: str) -> Self:
        return replace(self, remarks=(*self.remarks, remark))

    def without_measurements(self, name: str, is_meant: np.ndarray, problem: str) -> Self:
        """With gaps for some of a target's values, which are listed. A row with no measurement left is rejected."""
        is_meant = is_meant & self.measurements[name].notna().to_numpy()
        measurements = self.measurements.assign(**{name: self.measurements[name].mask(is_meant)})
        is_empty = measurements[list(self.recipe.targets)].isna().all(axis=1).to_numpy()
        account = self.accounts[0].noting(self.measurements[name][is_meant & ~is_empty], problem)
        account = account.rejecting(self.samples[is_meant & is_empty], name, problem, is_fault=False)
        accounts = [account, *self.accounts[1:]]
        return replace(self, measurements=measurements, rejected=account.rejected_rows, accounts=accounts)

    def without_readings(self, name: str, is_meant: np.ndarray, problem: str) -> Self:
        """With gaps for some of an input's values, which are listed."""
        at = 0 if self.input_rows is None else len(self.accounts) - 1
        listed = self.inputs[name][is_meant & ~self.inputs.index.isin(self.accounts[at].rejected_rows)]
        inputs, accounts = self.inputs.assign(**{name: self.inputs[name].mask(is_meant)}), list(self.accounts)
        measurements = self.measurements
        if name in measurements:  # it stands on the laboratory's sheet, and the log only repeats it
            at, listed = 0, measurements[name][measurements[name].isin(self.inputs[name][is_meant])]
            measurements = measurements.assign(**{name: measurements[name].drop(listed.index)})
        accounts[at] = accounts[at].noting(listed, problem)
        return replace(self, inputs=inputs, measurements=measurements, accounts=accounts)


def beside(measurements: pd.DataFrame, inputs: pd.DataFrame, input_rows: np.ndarray | None) -> pd.DataFrame:
    own = inputs[inputs.columns.difference(measurements.columns, sort=False)]
    if input_rows is not None:
        own = own.reset_index(drop=True).reindex(input_rows).set_axis(measurements.index)
    return pd.concat([measurements, own], axis=1)


def with_log(measurements: pd.DataFrame, log: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """The measurements without their inputs, and then the log. One that names no lines is repeated for each."""
    if (line := recipe.timeline) in measurements and line not in log:
        log = log.merge(measurements[[line]].dropna().drop_duplicates(), how="cross")
    return pd.concat([measurements.drop(columns=recipe.inputs, errors="ignore"), log], ignore_index=True)


def in_time_order(frame: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    time = recipe.named("time")
    if time not in frame or frame[time].is_monotonic_increasing:
        return frame
    return frame[::-1] if frame[time].is_monotonic_decreasing else frame.sort_values(time, kind="stable")
