"""Holding one table to its recipe."""

from dataclasses import replace

import pandas as pd

from softgauge.data.account import Account, as_shown
from softgauge.data.checked import CheckedData
from softgauge.data.columns import match_columns
from softgauge.data.faults import find_faults, without_impossible
from softgauge.data.span import Span
from softgauge.schemas.columns import FileOptions
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.tables.conversion import SIDES, Unread, convert
from softgauge.tables.numbers import means_no_value
from softgauge.tables.source import Source


def validate(source: Source, recipe: Recipe) -> CheckedData:
    matched = match_columns(source, recipe)
    recipe, cells = matched.recipe, matched.cells
    recipe = recipe.changed(file=FileOptions(timezone=source.layout.timezone).over(recipe.file))  # a model keeps it
    converted = convert({n: cells[matched.headers[n]] for n in recipe.declared}, recipe.declared, source.layout)
    frame = pd.DataFrame(converted.values, index=cells.index, copy=False)
    time = recipe.named("time") or ""
    clock = converted.clocks.get(time)
    if recipe.demand:  # a month is the calendar's
        frame, clock = as_shown(frame, clock), None
    _refuse_columns_of_words(converted.unread, frame, recipe, source.name)
    findings, faulty_rows = find_faults(frame, converted.unread, recipe)
    account = Account(
        name=source.name,
        path=source.path,
        layout=source.layout.model_copy(update={"date_order": converted.date_order}),
        headers=matched.headers,
        rows_read=len(cells),
        findings=findings,
        rejected=_rejected_rows(cells, findings[findings["rejects"]]),
        faulty_rows=faulty_rows,
        remarks=matched.remarks,
        is_simulated=matched.is_simulated,
        clock=clock,
        span=Span.of(frame.get(time, []), clock),
    )
    if len(faulty_rows):
        frame = pd.DataFrame(without_impossible(dict(frame.items()), recipe), cells.index).dropna(subset=recipe.placing)
    return replace(CheckedData.flat(recipe, frame, [account], account.rejected_rows), sides=_sides(findings))


def _sides(findings: pd.DataFrame) -> pd.DataFrame:
    bounds = findings.assign(side=findings["problem"].map(SIDES)).dropna(subset="side")
    return bounds.pivot(index="row", columns="column", values="side")


def _rejected_rows(cells: pd.DataFrame, faults: pd.DataFrame) -> pd.DataFrame:
    reasons = (faults["column"] + ": " + faults["problem"] + "; ").groupby(faults["row"]).sum().str[:-2]
    rows = reasons.index.to_series(name="row in file")
    return pd.concat([rows, reasons.rename("rejected because"), cells.loc[rows]], axis=1).reset_index(drop=True)


def _refuse_columns_of_words(unread: list[Unread], frame: pd.DataFrame, recipe: Recipe, origin: str) -> None:
    for found in unread:
        column = recipe.declared[found.column]
        gaps = [word for word in found.cells.unique() if means_no_value(word) or word in column.missing]
        words = found.cells[~found.cells.isin(gaps)]
        # Numbers vary and messages recur, so a tag that was down for most of the time is still one of numbers.
        has_numbers = column.type == "number" and frame[found.column].nunique() > max(2, words.nunique())
        if found.problem.startswith("not a") and len(words) > max(2, frame[found.column].count()) and not has_numbers:
            raise InputError(
                f"'{found.column}' in {origin} should hold {column.type}s, but most of it is like "
                f"'{words.iloc[0]}' (row {frame.index[words.index[0]]}). Mend the column, or its type in the recipe."
            )
