"""A model as the page shows it, and its what-if."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from softgauge.model.model import Model
from softgauge.report.wording import figure_text
from softgauge.schemas.errors import InputError
from softgauge.tables.numbers import to_number
from softgauge.tracking.store import client
from softgauge.workspace import Workspace


@dataclass(frozen=True)
class Field:
    """One input of a what-if. A text input has `choices`."""

    name: str
    unit: str
    value: str
    choices: list[str]


def sentences_in(markdown: str) -> list[str]:
    """A summary's warnings and its first section as plain text, without tables and links. A question stays."""
    opening = "".join(re.split(r"(?m)^(?=### )", markdown)[:2])
    paragraphs = re.sub(r"(?m)^### (.*\?)\n\n", r"\1 ", opening).split("\n\n")
    return [re.sub(r"\\(.)|\*\*", r"\1", text) for text in paragraphs if text and text[0] not in "#|["]


def verdict_of(run_id: str | None) -> list[str]:
    """The opening of a training's report."""
    note = client().get_run(run_id).data.tags.get("mlflow.note.content", "") if run_id else ""
    return sentences_in(note[max(0, note.find("### ")) :])[:2]


def report_of(run_id: str | None) -> Path | None:
    is_id = run_id and re.fullmatch(r"\w+", run_id)
    return next(Workspace().folder("reports").glob(f"*/{run_id}.html"), None) if is_id else None


def fields_of(model: Model) -> list[Field]:
    """Without a history, all inputs at their usual values, the drivers first. With one, changes of the drivers."""
    recipe, features = model.recipe, model.features
    drivers = list(
        dict.fromkeys(own.input for insight in (model.memory.insights or {}).values() for own in insight.drivers)
    )
    if features.history:
        return [Field(name, recipe.columns[name].unit, "0", []) for name in drivers if recipe.lags]
    fields = []
    for name in dict.fromkeys([*drivers, *model.intake.needed]):
        usual, choices = model.usual_row[features.names.index(name)], features.categories.get(name, [])
        value = "" if np.isnan(usual) else choices[int(usual)] if choices else f"{usual:.6g}"
        fields.append(Field(name, recipe.columns[name].unit, value, choices))
    return fields


def what_if(model: Model, given: Mapping[str, str]) -> list[str]:
    if model.features.history:
        return _changes(model, given)
    [answer], said = model.explain(given).to_dict("records"), []
    for name, target in model.recipe.targets.items():
        if answer[f"{name}_why"]:
            ends = f"{figure_text(answer[f'{name}_lo'])} and {figure_text(answer[f'{name}_hi'])} {target.unit}".rstrip()
            said.append(f"{answer[f'{name}_why']} It lies between {ends} in {model.recipe.coverage:.0%} of cases.")
    return [*said, f"The status is {answer['status']}{': ' * bool(answer['note'])}{answer['note']}."]


def _changes(model: Model, given: Mapping[str, str]) -> list[str]:
    changes, said = {name: to_number(text or "0", None) for name, text in given.items()}, []
    for name in [name for name, change in changes.items() if not np.isfinite(change)]:
        raise InputError(f"'{given[name]}' is no number. Give the change of {name}, such as -2.5.")
    for name, insight in model.insights.items():
        moved, unit = [own for own in insight.drivers if changes.get(own.input)], model.recipe.targets[name].unit
        total = sum(own.gain * changes[own.input] for own in moved)
        doubt = np.linalg.norm([(own.high - own.gain) * changes[own.input] for own in moved])
        said.append(f"Once settled, {name} changes by {f'{total:+.3g} ± {doubt:.2g} {unit}'.rstrip()}.")
        said += [f"Do not rely on {own.input}, since {own.doubt}." for own in moved if own.doubt]
        said += [
            f"{own.input} never changed by that much in training."
            for own in moved
            if abs(changes[own.input]) > np.ptp(own.curve[0])
        ]
    return said
