"""A sheet of cells before anything is known about its header."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from softgauge.schemas.columns import FileOptions

HEAD_ROWS = 150
_BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class Grid:
    """`head` is the first rows as text. `body(skip, width)` gives the rows after `skip`, in chunks.

    `whole(skip, width, numbers, decimal)` is a quicker way to all of them, with the columns at the positions
    `numbers` as floats. It gives None if a row or a number is not plain.
    """

    head: list[list[str]]
    body: Callable[[int, int], Iterator[pd.DataFrame]]
    layout: FileOptions
    whole: Callable[[int, int, list[int], str], pd.DataFrame | None] | None = None


def batch_rows(width: int) -> int:
    return max(1, _BATCH_CELLS // width)


def batches(rows: Iterable[list], width: int) -> Iterator[list[list]]:
    remaining = iter(rows)
    while batch := list(islice(remaining, batch_rows(width))):
        yield batch
