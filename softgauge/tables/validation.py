"""Holding a file to its recipe: every fault at once, under the file's own row numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd
from pandera.errors import SchemaError, SchemaErrorReason, SchemaErrors

from softgauge.schemas.columns import Column, FileOptions
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.schemas.table import table_schema
from softgauge.tables.conversion import Unread, as_text, convert
from softgauge.tables.dates import counts_steps
from softgauge.tables.header import means_no_value
from softgauge.tables.inference import infer_column
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.source import Source, file_digest

_FINDING = ["row", "column", "value", "problem", "rejects"]
_BLANK = "blank"


@dataclass(frozen=True)
class Reading:
    """What was found in one file."""

    path: Path
    layout: FileOptions
    headers: dict[str, str]
    rows_read: int
    findings: pd.DataFrame
    rejected: pd.DataFrame
    is_simulated: bool

    @property
    def rows_kept(self) -> int:
        return self.rows_read - len(self.rejected)

    @cached_property
    def digest(self) -> str:
        return file_digest(self.path)

    def rejecting(self, rows: pd.DataFrame, column: str, problem: str) -> "Reading":
        """With more rows rejected, for a fault that shows only beside another file."""
        findings = pd.concat(
            [self.findings, _finding(rows.index, column, as_text(rows[column]), problem, True)]
        )
        cells = rows.rename(columns=self.headers).rename_axis("row in file").reset_index()
        rejected = pd.concat([self.rejected, cells.assign(**{"rejected because": f"{column}: {problem}"})])
        return replace(self, findings=findings.sort_values("row", kind="stable"), rejected=rejected)

    def sentences(self) -> list[str]:
        options = self.layout.model_dump(exclude_none=True).items()
        how = ", ".join(f"{key.replace('_', ' ')} {value!r}" for key, value in options)
        counts = f"{self.rows_read:,} rows read, {self.rows_kept:,} kept, {len(self.rejected):,} rejected"
        return [f"{self.path.name}: {counts}.", *([f"Read with {how}."] if how else [])]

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


def validate(source: Source, recipe: Recipe) -> Table:
    headers = match_headers(source.headers, recipe.columns | recipe.targets, source.units)
    needed = [name for name, column in recipe.declared.items() if not column.optional]
    refuse_missing(needed, recipe.declared, headers, source.headers, source.path.name)
    numbers = [
        name for name, column in recipe.declared.items() if column.type == "number" and name in headers
    ]
    cells = source.cells([headers[name] for name in numbers])
    others = _other_inputs(source, cells, headers) if recipe.other_columns == "input" else {}
    headers |= {name: name for name in others}
    columns = {name: column for name, column in (recipe.columns | others).items() if name in headers}
    if (time := recipe.named("time")) in columns and counts_steps(cells[headers[time]]):
        columns[time] = columns[time].model_copy(update={"type": "number"})
    recipe = recipe.with_columns(columns)

    converted = convert({n: cells[headers[n]] for n in recipe.declared}, recipe.declared, source.layout)
    frame = pd.DataFrame(converted.values, index=cells.index, copy=False)
    _refuse_columns_of_words(converted.unread, frame, recipe, source.path)
    findings = _findings(frame, converted.unread, recipe)
    faults = findings[findings["rejects"]]
    reasons = (faults["column"] + ": " + faults["problem"] + "; ").groupby(faults["row"]).sum().str[:-2]
    rejected = pd.concat([reasons.rename("rejected because"), cells.loc[reasons.index]], axis=1)
    layout = source.layout.model_copy(update={"date_order": converted.date_order})
    rejected = rejected.rename_axis("row in file").reset_index(allow_duplicates=True)
    is_simulated = "origin" in cells and str(cells["origin"].iloc[0]).strip() == "simulated"
    reading = Reading(source.path, layout, headers, len(cells), findings, rejected, is_simulated)
    return Table(recipe, frame.drop(reasons.index) if len(reasons) else frame, [reading])


def refuse_mostly_bad(reading: Reading, recipe: Recipe, saved: Path) -> None:
    """A blank target is no fault of the file: the measurement may be rare, or not back yet."""
    findings = reading.findings[reading.findings["rejects"]]
    unmeasured = findings["column"].isin(recipe.targets) & (findings["problem"] == _BLANK)
    faulty = findings["row"][~unmeasured].nunique()
    if reading.rows_kept and faulty <= max(2, recipe.max_rejected * (reading.rows_kept + faulty)):
        return
    tally = reading.tally()
    causes = [
        f"  {kind.column}: {kind.problem} in {kind.count:,} rows, first in row {kind.row} {kind.value}"
        for kind in tally[tally["rejects"]].head(5).itertuples()
    ]
    raise InputError(
        f"{len(reading.rejected):,} of the {reading.rows_read:,} rows of {reading.path.name} were rejected, "
        f"more than the recipe allows ({recipe.max_rejected:.0%}). Check the units and the headers.\n"
        + "\n".join(causes)
        + f"\nThe rejected rows and their reasons are in {saved}"
    )


def _other_inputs(source: Source, cells: pd.DataFrame, headers: Mapping[str, str]) -> dict[str, Column]:
    spare = [header for header in source.headers if header not in headers.values()]
    columns = {header: infer_column(cells[header], source.units.get(header)) for header in spare}
    return {
        header: column
        for header, column in columns.items()
        if column.type == "number" and cells[header].notna().any() and not is_counter(cells[header])
    }


def is_counter(cells: pd.Series) -> bool:
    """Whether a column only numbers the rows."""
    steps = pd.to_numeric(cells.head(1000), errors="coerce").diff().iloc[1:]
    return len(steps) > 3 and bool(max((steps == step).mean() for step in (1, -1)) > 0.95)


def _refuse_columns_of_words(unread: list[Unread], frame: pd.DataFrame, recipe: Recipe, path: Path) -> None:
    for found in unread:
        column = recipe.declared[found.column]
        gaps = [word for word in found.cells.unique() if means_no_value(word) or word in column.missing]
        words = found.cells[~found.cells.isin(gaps)]
        if not found.problem.startswith("a marker") and len(words) > max(2, frame[found.column].count()):
            raise InputError(
                f"'{found.column}' in {path.name} should hold {column.type}s, but most of it is like "
                f"'{words.iloc[0]}' (row {frame.index[words.index[0]]}). Mend the column, or its type in the recipe."
            )


def _findings(frame: pd.DataFrame, unread: list[Unread], recipe: Recipe) -> pd.DataFrame:
    parts = [_finding(frame.index[u.cells.index], u.column, u.cells.array, u.problem, False) for u in unread]
    try:
        table_schema(recipe).validate(frame, lazy=True, inplace=True)
    except SchemaErrors as errors:
        parts += [_schema_finding(error, frame, recipe) for error in errors.schema_errors]
    findings = pd.concat([_finding([], "", [], "", False), *parts], ignore_index=True)
    # A word in a column that may not be blank is one fault, not two.
    if unread:
        findings["rejects"] = findings.groupby(["row", "column"])["rejects"].transform("any")
        findings = findings[~(findings.duplicated(["row", "column"]) & (findings["problem"] == _BLANK))]
    return findings.sort_values("row", kind="stable", ignore_index=True)


def _schema_finding(error: SchemaError, frame: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    if error.reason_code == SchemaErrorReason.SERIES_CONTAINS_NULLS:
        return _finding(frame.index[frame[error.schema.name].isna()], error.schema.name, "", _BLANK, True)
    rows = frame.index[~error.check_output]
    name, problem = error.schema.name, error.check.error
    if error.reason_code == SchemaErrorReason.DATAFRAME_CHECK and problem in recipe.checks:
        name, problem = recipe.comparisons[recipe.checks.index(problem)].smaller, f"breaks {problem}"
    return _finding(rows, name, as_text(frame.loc[rows, name]), problem, True)


def _finding(rows: object, column: str, values: object, problem: str, rejects: bool) -> pd.DataFrame:
    fields = dict(zip(_FINDING, (rows, column, values, problem, rejects), strict=True))
    types = {"row": "int64", "column": "str", "value": "str", "problem": "str", "rejects": "bool"}
    return pd.DataFrame(fields).astype(types)
