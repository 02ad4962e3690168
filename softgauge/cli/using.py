"""The commands that put a model to use."""

import multiprocessing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from softgauge.cli.options import AS_FOUND, FileFlags, ModelName, Output, With
from softgauge.cli.terminal import progress
from softgauge.startup import collect_garbage_rarely

if TYPE_CHECKING:
    from softgauge.model.model import Model


def predict(
    name: ModelName, data: Path, /, *, output: Output, joined: With = "", reading: FileFlags = AS_FOUND
) -> None:
    """Write a prediction, an interval, a note and a status for each row.

    Args:
        name: The model, whose champion answers.
        data: The rows to predict. Targets may be absent.
        output: A .csv, .xlsx or .parquet file.
    """
    with progress("Predicting"):
        model = champion(name)
        from softgauge.pipeline.predicting import predict_file

        tally = predict_file(model, reading.files(data, joined), output)
    print(f"Wrote {output}. {tally}{caveats(model)}")


def map(name: ModelName, grid: Path, /, *, output: Output, reading: FileFlags = AS_FOUND) -> None:
    """Map the predictions over a survey grid, and export them as x, y and values.

    Args:
        name: A model whose recipe has x and y.
        grid: The grid's points with their inputs.
        output: The folder to write to.
    """
    with progress("Mapping"):
        model = champion(name)
        from softgauge.decisions.maps import write_maps

        written = write_maps(model, reading.files(grid, ""), output)
    print(f"Wrote {' and '.join(str(path) for path in written)}.{caveats(model)}")


def order(
    name: ModelName,
    data: Path,
    /,
    *,
    lead_time: str,
    output: Output,
    service_level: str = "0.95",
    stock: Path | None = None,
    budget: Annotated[float | None, Parameter(validator=validators.Number(gte=0))] = None,
    plan: Path | None = None,
    fleet: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    joined: With = "",
    reading: FileFlags = AS_FOUND,
) -> None:
    """Work out a stock level and an order for each series, for the months after the data ends.

    Args:
        name: A demand model.
        data: The demand so far.
        lead_time: Months, or the column that holds them. 0 counts as one month.
        output: A .csv, .xlsx or .parquet file. With --budget, a page of the same name shows service against cost.
        service_level: The chance of not running out within the lead time, as 0.95 or 95%.
        stock: A list of the parts with their stock on hand and on order, and any description, price and criticality.
        budget: The most to spend. It goes where it removes most expected shortage.
        plan: The drivers of the coming months.
        fleet: The number of aircraft, where consumption is per aircraft.
    """
    with progress("Planning"):
        model = champion(name)
        from softgauge.decisions.order import Terms, service_share, write_order
        from softgauge.rejections import keep_rejected

        terms = Terms(lead_time, service_share(service_level), plan, fleet, stock, budget)
        said = write_order(model, reading.files(data, joined), terms, output, keep_rejected)
    print("\n".join(said) + caveats(model))


def trend(name: ModelName, data: Path, /, *, output: Output, joined: With = "", reading: FileFlags = AS_FOUND) -> None:
    """Draw the latest measurements, the estimate with its band, and the control limits.

    Args:
        name: A model with lags.
        data: The history, and then the rows whose measurement is not back yet.
        output: The .html page to write.
    """
    with progress("Drawing"):
        model = champion(name)
        from softgauge.decisions.trend import write_trend

        said = write_trend(model, reading.files(data, joined), output)
    print("\n".join(said) + caveats(model))


def caveats(model: "Model") -> str:
    simulated = " The model learned from simulated data." * model.memory.is_simulated
    if not model.recipe.candidates[model.memory.winner].is_naive:
        return simulated
    from softgauge.report.verdict import rule_text

    return f"{simulated} No model beat {rule_text(model.recipe, model.memory.winner)}, so that rule answers."


def champion(name: str) -> "Model":
    """MLflow and scikit-learn each take seconds to import, so they do it in a process each."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        download = pool.apply_async(_download, [name])
        from softgauge.storage.archive import read_model

        return read_model(download.get())


def _download(name: str) -> bytes:
    collect_garbage_rarely()
    from softgauge.tracking.registry import download_model

    return download_model(name)
