"""Recognising the rows that a model learned from, so that it is never judged on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from softgauge.schemas.recipe import Recipe
from softgauge.statistics.sequences import last_digit

_MOST_COMPARED = 8
_LEAST_TOLERANCE = 1e-4  # standard deviations
_GAP = 1e15  # in tolerances, so that a gap is near a gap and nothing else


@dataclass(frozen=True)
class SeenRows:
    """A row was seen if its `key_columns` hash to one of `keys`, and its `compared` columns round to a row of `values`.

    A date, with the series where there is one, is key enough. Other rows are known by their numbers, since a counter
    may start again in each file.
    """

    key_columns: list[str]
    keys: np.ndarray
    compared: list[str]
    values: np.ndarray

    @classmethod
    def of(cls, rows: pd.DataFrame, recipe: Recipe) -> Self:
        time = recipe.named("time")
        if time and recipe.columns[time].type == "date":
            key_columns, compared = recipe.placing, []
        else:
            known = rows[[*recipe.placing, *recipe.inputs]]
            numbers = known.select_dtypes("number")
            key_columns = list(known.columns.difference(numbers.columns))
            compared = [*recipe.targets, *numbers.nunique().nlargest(_MOST_COMPARED).index]
        key_columns = [name for name in key_columns if name not in recipe.position]
        spellings = [rows]
        if time and not compared and recipe.file.timezone:  # a file that ends in another season is kept an hour off
            spellings += [rows.assign(**{time: rows[time] + pd.Timedelta(hours=hours)}) for hours in (-1, 1)]
        keys = np.unique([_hashes(spelling, key_columns) for spelling in spellings])
        return cls(key_columns, keys, compared, rows[compared].to_numpy(float))

    def contains(self, rows: pd.DataFrame) -> np.ndarray:
        is_seen = np.isin(_hashes(rows, self.key_columns), self.keys)
        given = rows.reindex(columns=self.compared).to_numpy(float)
        if not self.compared or not (is_there := np.isfinite(given).any(axis=0)).any():
            return is_seen & (not self.compared)
        given, learned = given[:, is_there], self.values[:, is_there]
        spread = np.nan_to_num(pd.DataFrame(learned).std().to_numpy())
        tolerance = np.maximum(0.501 * np.maximum(last_digit(given), last_digit(learned)), _LEAST_TOLERANCE * spread)
        given, learned = (np.nan_to_num(values / tolerance, nan=_GAP) for values in (given, learned))
        return is_seen & np.isfinite(KDTree(learned).query(given, p=np.inf, distance_upper_bound=1)[0])


def _hashes(rows: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """Single precision keeps a hash when a spreadsheet drops the last digits."""
    if not columns:
        return np.zeros(len(rows), dtype=np.uint64)
    values = rows.reindex(columns=columns)
    rounded = values.astype(dict.fromkeys(values.select_dtypes("float"), "float32"))
    return pd.util.hash_pandas_object(rounded, index=False).to_numpy()
