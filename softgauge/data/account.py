"""The account of how one table was read: what was found in it, and which rows were rejected."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from softgauge.data.span import Span
from softgauge.schemas.columns import FileOptions
from softgauge.tables.conversion import SIDES, as_text
from softgauge.tables.zones import Clock


@dataclass(frozen=True)
class Account:
    """`faulty_rows` does not count a blank target: the measurement may be rare, or not back yet."""

    name: str
    path: Path | None
    layout: FileOptions
    headers: dict[str, str]
    rows_read: int
    findings: pd.DataFrame
    rejected: pd.DataFrame
    faulty_rows: pd.Index
    remarks: list[str]
    is_simulated: bool
    clock: Clock | None = None
    span: Span | None = None

    @property
    def rejected_rows(self) -> pd.Index:
        return pd.Index(self.rejected.iloc[:, 0])

    @property
    def rows_kept(self) -> int:
        return self.rows_read - len(self.rejected)

    def noting(self, cells: pd.Series, problem: str, rejects: bool = False) -> "Account":
        """With more findings, which show only in the table as a whole or beside another."""
        found = finding(cells.index, str(cells.name), as_text(cells), problem, rejects)
        return replace(self, findings=pd.concat([self.findings, found]).sort_values("row", kind="stable"))

    def rejecting(self, rows: pd.DataFrame, column: str, problem: str, is_fault: bool = True) -> "Account":
        rows = rows[~rows.index.isin(self.rejected_rows)]
        rows = as_shown(rows, self.clock)
        cells = rows[rows.columns.intersection(list(self.headers))].rename(columns=self.headers)
        reasons = pd.DataFrame({"row in file": rows.index, "rejected because": f"{column}: {problem}"}, rows.index)
        return replace(
            self.noting(rows[column], problem, rejects=True),
            rejected=pd.concat([self.rejected, pd.concat([reasons, cells], axis=1)], ignore_index=True),
            faulty_rows=self.faulty_rows.union(rows.index) if is_fault else self.faulty_rows,
        )

    def excess_of_faults(self, most: float) -> str:
        """If more than that share of the rows are faulty, and more than two, the main causes."""
        faulty, rows = len(self.faulty_rows), self.rows_kept + self.faulty_rows.isin(self.rejected_rows).sum()
        if self.rows_kept and faulty <= max(2, most * rows):
            return ""
        tally = self.tally()
        tally = tally[tally["rejects"] | tally["row"].isin(self.faulty_rows)].head(5)
        causes = [
            f"  {kind.column}: {kind.problem} in {kind.count:,} rows, first in row {kind.row} {kind.value}"
            for kind in tally.itertuples()
        ]
        return (
            f"{faulty or self.rows_read:,} of the {self.rows_read:,} rows of {self.name} are faulty, more than "
            f"the recipe allows ({most:.0%}). Check the units and the headers.\n" + "\n".join(causes)
        )

    @property
    def summary(self) -> str:
        counts = f"{self.rows_read:,} rows read, {self.rows_kept:,} kept, {len(self.rejected):,} rejected"
        return " ".join([f"{self.name}: {counts}.", *self.remarks])

    def sentences(self) -> list[str]:
        options = self.layout.model_dump(exclude_none=True).items()
        how = ", ".join(f"{key.replace('_', ' ')} {value!r}" for key, value in options)
        return [self.summary, *([str(self.span)] if self.span else []), *([f"Read with {how}."] if how else [])]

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
        tally.loc[tally["problem"].isin(SIDES), "outcome"] = "learned as a bound"
        titles = {"count": "rows", "row": "first in row"}
        return tally[["column", "problem", "value", "count", "row", "outcome"]].rename(columns=titles)


def as_shown(rows: pd.DataFrame, clock: Clock | None) -> pd.DataFrame:
    """The rows with their times as the plant's clock showed them."""
    return rows.assign(**{name: clock.shown(rows[name]) for name in rows.select_dtypes("datetime")}) if clock else rows


def finding(rows: object, column: str, values: object, problem: str, rejects: bool) -> pd.DataFrame:
    fields = {"row": rows, "column": column, "value": values, "problem": problem, "rejects": rejects}
    return pd.DataFrame(fields).astype(
        {"row": "int64", "column": "str", "value": "str", "problem": "str", "rejects": "bool"}
    )
