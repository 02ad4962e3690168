"""The commands that ask a model why, and what to do."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from softgauge.cli.options import AS_FOUND, FileFlags, Json, Many, ModelName, Output, With
from softgauge.cli.terminal import progress, show_json, show_table
from softgauge.cli.using import caveats, champion
from softgauge.schemas.errors import InputError


def drivers(name: ModelName, /, *, json: Json = False) -> None:
    """List the inputs that drive each target, with their gains and delays.

    Args:
        name: The model.
    """
    model = champion(name)
    if json:
        return show_json({"drivers": model.drivers})
    from softgauge.report.drivers import drivers_section

    section = drivers_section(model if model.insights else None)
    for table in section.tables:
        show_table(table)
    print(*section.sentences, *section.notes, sep="\n")


def explain(
    name: ModelName, data: Path, /, *, output: Output, joined: With = "", reading: FileFlags = AS_FOUND
) -> None:
    """Write each prediction with the parts that add up to it, and a sentence on why it is what it is.

    Args:
        name: The model, whose champion answers.
        data: The rows to explain.
        output: A .csv, .xlsx or .parquet file.
    """
    with progress("Explaining"):
        model = champion(name)
        from softgauge.model.explaining import explained
        from softgauge.pipeline.predicting import predict_file

        tally = predict_file(model, reading.files(data, joined), output, partial(explained, model))
    print(f"Wrote {output}. {tally}{caveats(model)}")


def advise(
    name: ModelName,
    data: Path,
    /,
    *,
    aim: Annotated[list[str], Parameter(consume_multiple=True)],
    move: Many = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    joined: With = "",
    json: Json = False,
    reading: FileFlags = AS_FOUND,
) -> None:
    """Say by how little some inputs must move for a target to reach its aim.

    Args:
        name: The model, whose champion answers.
        data: The present state. Its latest row is advised on.
        aim: TARGET=VALUE, or the limit of a chance, as in mean_width_chance_narrow=5%.
        move: An input that may move, or INPUT=LOW:HIGH to keep it within limits.
        output: A .csv, .xlsx or .parquet file. Without a history it gets advice for every row.
    """
    aims = {target: _number(text, text.rpartition("=")[2]) for text in aim for target in [text.rpartition("=")[0]]}
    with progress("Advising"):
        model = champion(name)
        from softgauge.decisions.advice import advise_on

        advice = advise_on(model, reading.files(data, joined), aims, dict(map(_limits, move or [])), output)
    if json:
        return show_json({"advice": advice})
    print(advice["advice"].iloc[-1] + caveats(model), *([f"Wrote {output}."] if output else []), sep="\n")


def _limits(text: str) -> tuple[str, tuple[float | None, float | None]]:
    tag, _, limits = text.rpartition("=")
    if not (tag and ":" in limits):
        return text, (None, None)
    low, high = (_number(text, part) if part else None for part in limits.split(":", 1))
    return tag, (low, high)


def _number(option: str, text: str) -> float:
    from softgauge.tables.numbers import to_number

    if "=" not in option or (number := to_number(text, None)) != number:
        raise InputError(f"'{option}' cannot be read. Write an aim as kappa=20, and limits as steam=55:70.")
    return number / 100 if text.endswith("%") and "_chance_" in option else number
