"""What a live job asks of a source and of an output. After any error it closes the link, and opens a new one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from softgauge.schemas.columns import Column

BATCH_ROWS = 5_000

# `predict`'s columns, with None for a blank. Its time is a datetime on the plant's clock, and comes first.
# Then follow `version`, and `utc`, which tells apart the two passes of the hour that autumn repeats. No time has a
# zone.
Estimate: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Wanted:
    """The columns to read, under the recipe's names. `time` is among them, and a source must have the `needed` ones.

    `zone` is that of times without an offset. `line` is a column and a value: where a source has that column, only
    the rows with that value count.
    """

    columns: Mapping[str, Column]
    time: str
    needed: Sequence[str]
    zone: str
    every: float = 60
    line: tuple[str, str] | None = None
    are_results: bool = False


class Batch(NamedTuple):
    """Rows in time order. `times` are in UTC, as datetime64[us], and so are the cells of any other column of dates.

    Any other cell is a number, a text, or None where nothing was logged. A reading of bad quality is a word.
    `has_more` says that further rows are waiting. `is_whole` says that a result which is missing has been withdrawn;
    else only a blank one is.
    """

    times: np.ndarray
    cells: Mapping[str, Sequence[Any]]
    has_more: bool = False
    is_whole: bool = False

    def head(self, count: int) -> "Batch":
        return Batch(self.times[:count], {name: cells[:count] for name, cells in self.cells.items()})


class Source(Protocol):
    def read(self, after: np.datetime64 | None) -> Batch:
        """The rows later than a time in UTC, or else from the first on.

        Readings come in batches of about BATCH_ROWS, with one row for each time. Results come all at once.
        """

    def close(self) -> None: ...


class Output(Protocol):
    def append(self, estimates: Sequence[Estimate]) -> None:
        """Keep estimates, which are in time order. After a kill some come again, and must not be kept twice."""

    def show(self, present: Estimate | None, is_stale: bool) -> None:
        """Put out the newest estimate, if there is one. This is called in every cycle."""

    def close(self) -> None: ...
