"""Opening the two tables of a join, each with its part of the recipe."""

from softgauge.schemas.columns import Column, FileOptions
from softgauge.schemas.errors import InputError
from softgauge.schemas.recipe import Recipe
from softgauge.tables.matching import match_headers
from softgauge.tables.source import Source, Tables


def open_halves(recipe: Recipe, tables: Tables) -> list[tuple[Recipe, Source]]:
    """The table of measurements and the table of inputs. A column that either may hold is read where it is."""
    join, [role] = recipe.join, tables.others
    if not join:
        raise InputError(
            f"The recipe '{recipe.name}' declares no join, so it takes no --with. `init --with` drafts one that does."
        )
    if role not in (join.inputs, join.targets):
        raise InputError(f"--with takes one of {join.inputs}=FILE and {join.targets}=FILE.")
    shared = {name: recipe.columns[name].model_copy(update={"optional": False}) for name in recipe.join_keys}
    inputs = {name: c for name, c in recipe.columns.items() if c.role in ("input", "ignore", "fleet")}
    labels = {name: c for name, c in recipe.columns.items() if name not in inputs}
    # The zone is the plant's, so it holds for both tables.
    zone = FileOptions(timezone=getattr(tables, "options", recipe.file).timezone or recipe.file.timezone)
    lab = tables.open(
        zone.over(recipe.file), _read((labels if recipe.demand else shared) | recipe.targets), join.targets
    )
    log = tables.open(join.file.over(zone), _read(inputs | shared), join.inputs)
    if lab.path and log.path and lab.path.samefile(log.path) and lab.layout.sheet == log.layout.sheet:
        what = f"The sheet '{lab.layout.sheet}' of {lab.name}" if lab.layout.sheet else lab.name
        raise InputError(f"{what} would be joined to itself. Leave out --with, or give it another table.")
    # An id or a group may stand in either file. It must not be taken for an input.
    passed_over = {name: c.model_copy(update={"role": "ignore"}) for name, c in labels.items()}
    if not recipe.demand and join.by != "position":
        in_lab, in_log = (match_headers(table.headers, recipe.columns | recipe.targets) for table in (lab, log))
        for name in [name for name in recipe.inputs if name in in_lab and name not in in_log]:
            labels[name] = inputs.pop(name)
        for name in [name for name in recipe.labels if name in in_log and name not in shared]:
            if join.by == "key":
                inputs[name] = labels.pop(name)
            elif name == recipe.timeline:
                inputs[name] = labels[name]
        passed_over |= {name: c.model_copy(update={"role": "ignore"}) for name, c in recipe.targets.items()}
    return [
        (recipe.with_columns(labels | shared, other_columns="ignore", join=None), lab),
        (recipe.with_columns(passed_over | inputs | shared, targets={}, file=join.file, join=None), log),
    ]


def _read(columns: dict[str, Column]) -> dict[str, Column]:
    return {name: column for name, column in columns.items() if column.role != "ignore"}
