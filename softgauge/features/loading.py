"""From the user's files to one validated table, in time order."""

from dataclasses import replace
from pathlib import Path

from softgauge.schemas.columns import FileOptions
from softgauge.schemas.recipe import Recipe
from softgauge.tables.source import Files, open_table
from softgauge.tables.validation import Reading, Table, refuse_mostly_bad, validate
from softgauge.tables.writer import write_table
from softgauge.workspace import Workspace


def load_table(recipe: Recipe, files: Files) -> Table:
    table = _read(recipe, files.data, files.options.over(recipe.file))
    if time := table.recipe.named("time"):
        frame = table.frame
        newest_first = frame[time].is_monotonic_decreasing and not frame[time].is_monotonic_increasing
        return replace(table, frame=frame[::-1] if newest_first else frame.sort_values(time, kind="stable"))
    return table


def rejected_path(recipe: Recipe, reading: Reading) -> Path:
    return Workspace().folder("rejected", recipe.name) / f"{reading.path.stem}.rejected.csv"


def _read(recipe: Recipe, path: Path, options: FileOptions) -> Table:
    table = validate(open_table(path, options, recipe.declared), recipe)
    [reading] = table.readings
    if len(reading.rejected):
        write_table(rejected_path(recipe, reading), reading.rejected)
        refuse_mostly_bad(reading, recipe, rejected_path(recipe, reading))
    return table
