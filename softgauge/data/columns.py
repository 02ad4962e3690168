"""Settling which of a table's columns stand for which of the recipe's."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from softgauge.schemas.columns import Column
from softgauge.schemas.errors import listed
from softgauge.schemas.loading import BUILT_IN
from softgauge.schemas.recipe import Recipe
from softgauge.tables.dates import counts_steps
from softgauge.tables.inference import infer_column, is_counter
from softgauge.tables.matching import match_headers, refuse_missing
from softgauge.tables.source import Source

_ROLE_OF_TYPE = {"date": "time", "text": "id"}


@dataclass(frozen=True)
class Matched:
    """A table's cells, and the header of each column. The recipe lists exactly the columns that are there."""

    recipe: Recipe
    cells: pd.DataFrame
    headers: dict[str, str]
    remarks: list[str]
    is_simulated: bool


def match_columns(source: Source, recipe: Recipe) -> Matched:
    headers = match_headers(source.headers, recipe.columns | recipe.targets, source.units)
    _refuse_missing(source, recipe, headers, but=recipe.named("time"))
    numbers = [name for name, column in recipe.declared.items() if column.type == "number" and name in headers]
    cells = source.cells([headers[name] for name in numbers])
    is_simulated = "origin" in cells and str(cells["origin"].iloc[0]).strip() == "simulated"
    unnamed = cells.drop(columns=[*headers.values(), *["origin"] * is_simulated])
    taken = _stand_ins(recipe, recipe.columns.keys() - headers.keys(), unnamed)
    further = _further_inputs(source, unnamed) if recipe.other_columns == "input" else {}
    headers |= taken | {name: name for name in further}
    _refuse_missing(source, recipe, headers)
    columns = {name: column for name, column in (recipe.columns | further).items() if name in headers}
    columns |= {name: columns[name].also_called(header) for name, header in taken.items()}
    if (time := recipe.named("time")) in columns and counts_steps(cells[headers[time]]):
        columns[time] = columns[time].model_copy(update={"type": "number"})
    remarks = [f"'{header}' is taken as '{name}'." for name, header in taken.items()]
    if unused := [header for header in unnamed if header not in headers.values()]:
        remarks.append(f"Not used: {listed(unused)}.")
    if recipe.split.kind == "time" and time not in columns:
        remarks.append("With no time column, the rows are taken to run from the oldest to the newest.")
    return Matched(recipe.with_columns(columns), cells, headers, remarks, is_simulated)


def _further_inputs(source: Source, unnamed: pd.DataFrame) -> dict[str, Column]:
    columns = {header: infer_column(unnamed[header], source.units.get(header)) for header in unnamed}
    return {
        header: column
        for header, column in columns.items()
        if column.type == "number" and unnamed[header].notna().any() and not is_counter(unnamed[header])
    }


def _stand_ins(recipe: Recipe, absent: set[str], unnamed: pd.DataFrame) -> dict[str, str]:
    """The header for a time or an id that is not there by name, if just one column can be it.

    Else an export with its newest rows first would be trained on backwards, and predictions would name no strip.
    """
    found = {}
    for kind, role in _ROLE_OF_TYPE.items():
        if len(wanted := [name for name in absent if recipe.columns[name].role == role]) == 1:
            of_kind = [header for header in unnamed if infer_column(unnamed[header], None).type == kind]
            if len(fitting := [header for header in of_kind if unnamed[header].nunique() > len(unnamed) / 2]) == 1:
                found[wanted[0]] = fitting[0]
    return found


def _refuse_missing(source: Source, recipe: Recipe, headers: Mapping[str, str], but: str | None = None) -> None:
    needed = [name for name, column in recipe.declared.items() if not column.optional and name != but]
    copy = f" (`softgauge recipe {recipe.name} -o FILE` gives a copy)" if recipe.name in BUILT_IN else ""
    cure = f" Rename a header, or add an alias or drop the column in the recipe{copy}."
    if join := recipe.join:
        for role, names in {join.inputs: recipe.inputs, join.targets: list(recipe.targets)}.items():
            if set(names) & set(needed) and not headers.keys() & names:
                cure += f" For columns in another file, add --with {role}=FILE."
    refuse_missing(needed, recipe.declared, headers, source.headers, source.name, cure)
