"""The pandera schema that a recipe stands for."""

from functools import partial

import pandas as pd
import pandera.pandas as pa

from softgauge.schemas.columns import Column
from softgauge.schemas.recipe import Comparison, Recipe

_DTYPES = {"number": "float64", "text": None, "date": "datetime64[us]"}


def table_schema(recipe: Recipe) -> pa.DataFrameSchema:
    """Inputs may have gaps. A blank in a target, a reference or a column that places the row is reported."""
    needed = {*recipe.targets, *recipe.placing, *(target.reference for target in recipe.targets.values())}
    columns = {
        name: pa.Column(
            _DTYPES[column.type],
            checks=_range_checks(column),
            nullable=name not in needed,
            required=not column.optional,
            metadata={"unit": column.unit},
        )
        for name, column in recipe.declared.items()
    }
    checks = [pa.Check(partial(_holds, c), error=c.text, ignore_na=False) for c in recipe.comparisons]
    return pa.DataFrameSchema(columns, checks=checks, name=recipe.name)


def _range_checks(column: Column) -> list[pa.Check]:
    if column.type != "number" or column.range == Column().range:
        return []
    return [pa.Check(lambda cells: ~column.is_impossible(cells), error=column.out_of_range, ignore_na=False)]


def _holds(comparison: Comparison, frame: pd.DataFrame) -> pd.Series:
    return ~comparison.is_broken(frame[comparison.smaller], frame[comparison.larger])
