"""Every fault in a table's values at once, and what each one costs: a cell, or its row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandera.errors import SchemaError, SchemaErrorReason, SchemaErrors

from softgauge.data.account import finding
from softgauge.schemas.recipe import Recipe
from softgauge.schemas.table import table_schema
from softgauge.tables.conversion import Unread, as_text

_BLANK = "blank"


def find_faults(frame: pd.DataFrame, unread: list[Unread], recipe: Recipe) -> tuple[pd.DataFrame, pd.Index]:
    """The findings, and the rows that are faulty for more than a blank target.

    A fault in a target costs that measurement alone. It rejects the row only if the row has no other.
    """
    parts = [finding(frame.index[u.cells.index], u.column, u.cells.array, u.problem, False) for u in unread]
    try:
        table_schema(recipe).validate(frame, lazy=True, inplace=True)
    except SchemaErrors as errors:
        parts += [_schema_finding(error, frame, recipe) for error in errors.schema_errors]
    findings = pd.concat([finding([], "", [], "", False), *parts], ignore_index=True)
    if unread:  # a word in a column that may not be blank is one fault, not two
        findings["rejects"] = findings.groupby(["row", "column"])["rejects"].transform("any")
        findings = findings[~(findings.duplicated(["row", "column"]) & (findings["problem"] == _BLANK))]
    in_target = findings["column"].isin(recipe.targets)
    faulty = findings["row"][findings["rejects"] & ~(in_target & (findings["problem"] == _BLANK))]
    if in_target.any():
        measured = pd.DataFrame(without_impossible(dict(frame.items()), recipe), frame.index)[list(recipe.targets)]
        findings["rejects"] &= ~(in_target & findings["row"].isin(frame.index[measured.notna().any(axis=1)]))
    return findings.sort_values("row", kind="stable", ignore_index=True), pd.Index(faulty.unique())


def without_impossible(values: Mapping[str, Any], recipe: Recipe) -> dict[str, Any]:
    """With a gap for each value outside its range, and for each measurement that breaks a check."""
    columns = {name: c for name, c in recipe.declared.items() if c.type == "number" and name in values}
    is_wrong = {name: column.is_impossible(values[name]) for name, column in columns.items()}
    for check in recipe.comparisons:
        if {check.smaller, check.larger} <= columns.keys():
            for name in recipe.targets.keys() & {check.smaller, check.larger}:
                is_wrong[name] |= check.is_broken(values[check.smaller], values[check.larger])
    gaps = {name: np.where(wrong, np.nan, values[name]) for name, wrong in is_wrong.items() if wrong.any()}
    return {**values, **gaps}


def _schema_finding(error: SchemaError, frame: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    if error.reason_code == SchemaErrorReason.SERIES_CONTAINS_NULLS:
        return finding(frame.index[frame[error.schema.name].isna()], error.schema.name, "", _BLANK, True)
    rows = frame.index[~error.check_output]
    name, problem = error.schema.name, error.check.error
    if error.reason_code == SchemaErrorReason.DATAFRAME_CHECK and problem in recipe.checks:
        name, problem = recipe.comparisons[recipe.checks.index(problem)].smaller, f"breaks {problem}"
    return finding(rows, name, as_text(frame.loc[rows, name]), problem, True)
