"""Holding a file to its recipe: every fault at once, under the file's own row numbers."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from pandera.errors import SchemaError, SchemaErrorReason, SchemaErrors

from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.loading import BUILT_IN
from softgauge.schemas.recipe import Recipe
from softgauge.schemas.table import table_schema
from softgauge.tables.conversion import Unread, as_text, convert
from softgauge.tables.dates import counts_steps
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.numbers import means_no_value
from softgauge.tables.source import Source
from softgauge.tables.spare import further_inputs, stand_ins
from softgauge.tables.table import Reading, Table, finding

_BLANK = "blank"


def validate(source: Source, recipe: Recipe) -> Table:
    headers = match_headers(source.headers, recipe.columns | recipe.targets, source.units)
    _refuse_missing(source, recipe, headers, but=recipe.named("time"))
    numbers = [name for name, column in recipe.declared.items() if column.type == "number" and name in headers]
    cells = source.cells([headers[name] for name in numbers])
    is_simulated = "origin" in cells and str(cells["origin"].iloc[0]).strip() == "simulated"
    spare = cells.drop(columns=[*headers.values(), *["origin"] * is_simulated])
    taken = stand_ins(recipe, recipe.columns.keys() - headers.keys(), spare)
    others = further_inputs(source, spare) if recipe.other_columns == "input" else {}
    headers |= taken | {name: name for name in others}
    _refuse_missing(source, recipe, headers)
    columns = {name: column for name, column in (recipe.columns | others).items() if name in headers}
    columns |= {name: columns[name].also_called(header) for name, header in taken.items()}
    if (time := recipe.named("time")) in columns and counts_steps(cells[headers[time]]):
        columns[time] = columns[time].model_copy(update={"type": "number"})
    remarks = [f"'{header}' is taken as '{name}'." for name, header in taken.items()]
    if unused := [header for header in spare if header not in headers.values()]:
        remarks.append(f"Not used: {listed(unused)}.")
    if recipe.split.kind == "time" and time not in columns:
        remarks.append("With no time column, the rows are taken to run from the oldest to the newest.")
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
    reading = Reading(source.path, layout, headers, len(cells), findings, rejected, remarks, is_simulated)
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


def _refuse_missing(source: Source, recipe: Recipe, headers: Mapping[str, str], but: str | None = None) -> None:
    needed = [name for name, column in recipe.declared.items() if not column.optional and name != but]
    copy = f" (`softgauge recipe {recipe.name} -o FILE` gives a copy)" if recipe.name in BUILT_IN else ""
    cure = f" Rename a header, or add an alias or drop the column in the recipe{copy}."
    if join := recipe.join:
        for role, names in {join.inputs: recipe.inputs, join.targets: list(recipe.targets)}.items():
            if set(names) & set(needed) and not headers.keys() & names:
                cure += f" For columns in another file, add --with {role}=FILE."
    refuse_missing(needed, recipe.declared, headers, source.headers, source.path.name, cure)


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
    parts = [finding(frame.index[u.cells.index], u.column, u.cells.array, u.problem, False) for u in unread]
    try:
        table_schema(recipe).validate(frame, lazy=True, inplace=True)
    except SchemaErrors as errors:
        parts += [_schema_finding(error, frame, recipe) for error in errors.schema_errors]
    findings = pd.concat([finding([], "", [], "", False), *parts], ignore_index=True)
    # A word in a column that may not be blank is one fault, not two.
    if unread:
        findings["rejects"] = findings.groupby(["row", "column"])["rejects"].transform("any")
        findings = findings[~(findings.duplicated(["row", "column"]) & (findings["problem"] == _BLANK))]
    return findings.sort_values("row", kind="stable", ignore_index=True)


def _schema_finding(error: SchemaError, frame: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    if error.reason_code == SchemaErrorReason.SERIES_CONTAINS_NULLS:
        return finding(frame.index[frame[error.schema.name].isna()], error.schema.name, "", _BLANK, True)
    rows = frame.index[~error.check_output]
    name, problem = error.schema.name, error.check.error
    if error.reason_code == SchemaErrorReason.DATAFRAME_CHECK and problem in recipe.checks:
        name, problem = recipe.comparisons[recipe.checks.index(problem)].smaller, f"breaks {problem}"
    return finding(rows, name, as_text(frame.loc[rows, name]), problem, True)
