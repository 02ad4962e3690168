"""A model's short equations as a file that runs without softgauge."""

import re
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from softgauge.decisions.export.workbook import MARK, is_ours, write_workbook
from softgauge.model.insight import Insight
from softgauge.model.model import Model
from softgauge.report.wording import figure_text
from softgauge.schemas.errors import InputError
from softgauge.tables.outputs import refuse_overwrite
from softgauge.tables.writer import write_text


def export(model: Model, path: str | PathLike[str]) -> list[str]:
    """Write the form that the name's ending asks for. Gives the sentences that head the file."""
    if (ending := (path := Path(path)).suffix.lower()) not in (".st", ".xlsx", ".py"):
        raise InputError(f"End the name {path} in .st for Structured Text, .xlsx for a workbook or .py for Python.")
    if not model.memory.insights:
        why = "It is from an earlier softgauge. Train it again." if model.memory.insights is None else ""
        raise InputError(f"The model '{model.recipe.name}' has no equation. {why}".strip())
    refuse_overwrite(path, is_ours)
    equations = [_described(insight, model.recipe.result_delay or 0) for insight in model.memory.insights.values()]
    templates = Environment(loader=PackageLoader(__package__), trim_blocks=True, keep_trailing_newline=True)
    templates.filters |= {"figure": figure_text, "line": _line, "real": _real, "word": _word, "note": _note}
    templates.globals |= {"mark": MARK, "equations": equations, "oldest": max(1000, 3 * equations[0]["delay_in_rows"])}
    head = templates.get_template("sentences.jinja").render(recipe=model.recipe, memory=model.memory).splitlines()
    if ending == ".xlsx":
        write_workbook(path, head, equations)
    else:
        write_text(path, templates.get_template(f"equation{ending}.jinja").render(head=head))
    return head


def _described(insight: Insight, result_delay: float) -> dict[str, Any]:
    """The equation in plain numbers, with `inputs`, which has the usual value of each tag."""
    equation = insight.equation
    inputs = {equation.reference: insight.usual - equation.level} if equation.reference else {}
    inputs |= {term.tag: term.usual for term in equation.terms}
    delay = max(1, int(np.ceil(result_delay / equation.step - 1e-6))) if equation.step else 1
    return asdict(equation, dict_factory=_finite) | {"inputs": inputs, "delay_in_rows": delay}


def _finite(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """Neither a workbook nor a controller has an infinity."""
    return {key: np.clip(v, -1e38, 1e38).item() if isinstance(v, float) else v for key, v in fields}


def _line(name: str) -> str:
    return "'" + "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in name) + "'"


def _real(number: float) -> str:
    """The standard wants a point in every real, and no sign straight after an operator."""
    return re.sub(r"^-.*", r"(\g<0>)", re.sub(r"^(-?\d+)E", r"\1.0E", repr(float(number)).upper()))


def _word(name: str) -> str:
    """The end of an identifier, whose numbered start keeps it apart from the keywords and from the others."""
    return "".join(f"_{part}" for part in re.findall(r"[A-Za-z0-9]+", name))[:22].rstrip("_")


def _note(line: str) -> str:
    """A comment in which no mark opens or closes another."""
    return "(* " + re.sub(r"(?<=[(/])(?=\*)|(?<=\*)(?=[)/])", " ", line) + " *)"
