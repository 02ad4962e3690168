"""The pandera schema that a recipe stands for."""

import math
from functools import partial

import pandas as pd
import pandera.pandas as pa

from softgauge.schemas.columns import Column
from softgauge.schemas.recipe import Comparison, Recipe

_DTYPES = {"number": "float64", "text": None, "date": "datetime64[us]"}
_NEVER_BLANK = ("time", "group", "series", "x", "y")


def table_schema(recipe: Recipe) -> pa.DataFrameSchema:
    """Inputs may have gaps. Targets, and the columns that place a row, may not."""
    needed = {*recipe.targets, *(target.reference for target in recipe.targets.values())}
    columns = {
        name: pa.Column(
            _DTYPES[column.type],
            checks=_range_checks(column),
            nullable=name not in needed and column.role not in _NEVER_BLANK,
            required=not column.optional,
            metadata={"unit": column.unit},
        )
        for name, column in recipe.declared.items()
    }
    checks = [
        pa.Check(partial(_compare, comparison), error=comparison.text, ignore_na=False)
        for comparison in recipe.comparisons
    ]
    return pa.DataFrameSchema(columns, checks=checks, name=recipe.name)


def _range_checks(column: Column) -> list[pa.Check]:
    if column.type != "number" or all(map(math.isinf, column.range)):
        return []
    return [pa.Check.in_range(*column.range, error=column.out_of_range)]


def _compare(comparison: Comparison, frame: pd.DataFrame) -> pd.Series:
    smaller, larger = frame[comparison.smaller], frame[comparison.larger]
    return comparison.holds(smaller, larger) | smaller.isna() | larger.isna()
