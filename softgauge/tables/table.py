"""A validated table, and the account of how its files were read."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from softgauge.schemas.columns import FileOptions
from softgauge.schemas.recipe import Recipe
from softgauge.tables.conversion import as_text
from softgauge.tables.source import file_digest


@dataclass(frozen=True)
class Reading:
    """What was found in one file."""

    path: Path
    layout: FileOptions
    headers: dict[str, str]
    rows_read: int
    findings: pd.DataFrame
    rejected: pd.DataFrame
    remarks: list[str]
    is_simulated: bool

    @property
    def rows_kept(self) -> int:
        return self.rows_read - len(self.rejected)

    @cached_property
    def digest(self) -> str:
        return file_digest(self.path)

    def rejecting(self, rows: pd.DataFrame, column: str, problem: str) -> "Reading":
        """With more rows rejected, for a fault that shows only beside another file."""
        findings = pd.concat([self.findings, finding(rows.index, column, as_text(rows[column]), problem, True)])
        cells = rows.rename(columns=self.headers).rename_axis("row in file").reset_index()
        rejected = pd.concat([self.rejected, cells.assign(**{"rejected because": f"{column}: {problem}"})])
        return replace(self, findings=findings.sort_values("row", kind="stable"), rejected=rejected)

    @property
    def summary(self) -> str:
        counts = f"{self.rows_read:,} rows read, {self.rows_kept:,} kept, {len(self.rejected):,} rejected"
        return " ".join([f"{self.path.name}: {counts}.", *self.remarks])

    def sentences(self) -> list[str]:
        options = self.layout.model_dump(exclude_none=True).items()
        how = ", ".join(f"{key.replace('_', ' ')} {value!r}" for key, value in options)
        return [self.summary, *([f"Read with {how}."] if how else [])]

    def tally(self) -> pd.DataFrame:
        """The findings counted by kind, the most frequent first. Each word in a number column is a kind."""
        findings = self.findings
        word = findings["value"].where(findings["problem"].str.match("not a number|a marker"), "")
        kinds = findings.assign(word=word).groupby(["column", "problem", "word", "rejects"], sort=False)
        counts = kinds.agg(count=("row", "size"), row=("row", "first"), value=("value", "first"))
        return counts.reset_index().sort_values("count", ascending=False, kind="stable")

    def tally_table(self) -> pd.DataFrame:
        tally = self.tally()
        tally["outcome"] = tally["rejects"].map({True: "row rejected", False: "left as a gap"})
        titles = {"count": "rows", "row": "first in row"}
        return tally[["column", "problem", "value", "count", "row", "outcome"]].rename(columns=titles)


@dataclass(frozen=True)
class Table:
    """Rows that passed, under the recipe's names. The recipe lists exactly the columns that are there."""

    recipe: Recipe
    frame: pd.DataFrame
    readings: list[Reading]

    @property
    def is_simulated(self) -> bool:
        return any(reading.is_simulated for reading in self.readings)


def finding(rows: object, column: str, values: object, problem: str, rejects: bool) -> pd.DataFrame:
    fields = {"row": rows, "column": column, "value": values, "problem": problem, "rejects": rejects}
    return pd.DataFrame(fields).astype(
        {"row": "int64", "column": "str", "value": "str", "problem": "str", "rejects": "bool"}
    )
