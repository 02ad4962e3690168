"""What to make of a file's columns that the recipe does not name."""

import pandas as pd

from softgauge.schemas.columns import Column
from softgauge.schemas.recipe import Recipe
from softgauge.tables.inference import infer_column, is_counter
from softgauge.tables.source import Source

_ROLE_OF_TYPE = {"date": "time", "text": "id"}


def further_inputs(source: Source, spare: pd.DataFrame) -> dict[str, Column]:
    columns = {header: infer_column(spare[header], source.units.get(header)) for header in spare}
    return {
        header: column
        for header, column in columns.items()
        if column.type == "number" and spare[header].notna().any() and not is_counter(spare[header])
    }


def stand_ins(recipe: Recipe, absent: set[str], spare: pd.DataFrame) -> dict[str, str]:
    """The header for a time or an id that is not there by name, if just one column can be it.

    Else an export with its newest rows first would be trained on backwards, and predictions would name no strip.
    """
    found = {}
    for kind, role in _ROLE_OF_TYPE.items():
        if len(wanted := [name for name in absent if recipe.columns[name].role == role]) == 1:
            of_kind = [header for header in spare if infer_column(spare[header], None).type == kind]
            if len(fitting := [header for header in of_kind if spare[header].nunique() > len(spare) / 2]) == 1:
                found[wanted[0]] = fitting[0]
    return found
