"""The commands that put a model to use."""

import multiprocessing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from softgauge.cli.options import AS_FOUND, FileFlags, ModelName, Output, With
from softgauge.cli.terminal import progress
from softgauge.schemas.errors import InputError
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
        level, model = _share(service_level), champion(name)
        from softgauge.decisions.order import Terms, plan_order
        from softgauge.rejections import keep_rejected
        from softgauge.tables.outputs import is_order, is_order_page, refuse_overwrite
        from softgauge.tables.writer import write_table, write_text

        files = reading.files(data, joined)
        inputs, page = [*files.paths, *filter(None, [plan, stock])], output.with_name(f"{output.stem}.html")
        refuse_overwrite(output, is_order, inputs)
        if budget is not None:
            if page == output:
                raise InputError("The order is a table, so name it .csv, .xlsx or .parquet. Its page goes beside it.")
            refuse_overwrite(page, is_order_page, inputs)
        planned = plan_order(model, files, Terms(lead_time, level, plan, fleet, stock, budget), keep_rejected)
        write_table(output, planned.table)
        if planned.page:
            write_text(page, planned.page.html())
    drawn = f" {page} shows service against cost." if planned.page else ""
    print(*planned.messages, f"Wrote {output}: {len(planned.table):,} series.{drawn}{caveats(model)}", sep="\n")


def trend(name: ModelName, data: Path, /, *, output: Output, joined: With = "", reading: FileFlags = AS_FOUND) -> None:
    """Draw the latest measurements, the estimate with its band, and the control limits.

    Args:
        name: A model with lags.
        data: The history, and then the rows whose measurement is not back yet.
        output: The .html page to write.
    """
    with progress("Drawing"):
        model = champion(name)
        from softgauge.decisions.trend import trend_page
        from softgauge.tables.outputs import is_page, refuse_overwrite
        from softgauge.tables.writer import write_text

        files = reading.files(data, joined)
        refuse_overwrite(output, is_page, files.paths)
        page = trend_page(model, files)
        write_text(output, page.html())
    print(
        *(line for section in page.sections for line in section.sentences),
        f"Wrote {output}.{caveats(model)}",
        sep="\n",
    )


def _share(text: str) -> float:
    from softgauge.tables.numbers import to_number

    number = to_number(text, ".", "%")
    if not 0.5 <= (share := number / 100 if number > 1 else number) <= 0.999:
        raise InputError(f"The service level must lie between 50% and 99.9%, not '{text}'.")
    return share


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
