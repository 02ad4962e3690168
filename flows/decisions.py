"""Orders, maps and trends from the champion."""

from collections.abc import Callable
from pathlib import Path

from prefect import flow

from softgauge.decisions.maps import write_maps
from softgauge.decisions.order import Terms, service_share, write_order
from softgauge.decisions.trend import write_trend
from softgauge.flows.liveness import watched
from softgauge.flows.tracked import show, tracked
from softgauge.model.model import Model
from softgauge.rejections import keep_rejected
from softgauge.report.wording import markdown_text
from softgauge.schemas.columns import FileOptions
from softgauge.tables.source import Files
from softgauge.tasks.ingest import files_for
from softgauge.tasks.use import keep_outputs, load_champion


@flow
@watched
def order(
    name: str,
    data: Path,
    output: Path,
    lead_time: str,
    service_level: str = "0.95",
    stock: Path | None = None,
    budget: float | None = None,
    plan: Path | None = None,
    fleet: float | None = None,
    joined: str = "",
    file: FileOptions | None = None,
) -> str:
    """Work out a stock level and an order for each series.

    Args:
        name: A demand model.
        data: The demand so far: a file, or a folder whose newest table is taken.
        output: The .csv, .xlsx or .parquet file to write.
        lead_time: Months, or the column that holds them.
        service_level: The chance of not running out within the lead time, as 0.95 or 95%.
        stock: A list of the parts with their stock on hand and on order.
        budget: The most to spend.
        plan: The drivers of the coming months.
        fleet: The number of aircraft, where consumption is per aircraft.
        joined: Where the recipe declares a join, the other file as ROLE=FILE.
        file: How to read the table, where that cannot be told from it.
    """
    terms = Terms(lead_time, service_share(service_level), plan, fleet, stock, budget)
    written = [output, *([output.with_suffix(".html")] if budget is not None else [])]
    return _decided(
        name,
        data,
        file,
        joined,
        lambda model, files: (write_order(model, files, terms, output, keep_rejected), written),
    )


@flow
@watched
def map(name: str, data: Path, output: Path, joined: str = "", file: FileOptions | None = None) -> str:
    """Map the predictions over a survey grid.

    Args:
        name: A model whose recipe has x and y.
        data: The grid's points with their inputs: a file, or a folder whose newest table is taken.
        output: The folder to write to.
        joined: Leave it empty, since a grid stands alone.
        file: How to read the table, where that cannot be told from it.
    """

    def draw(model: Model, files: Files) -> tuple[list[str], list[Path]]:
        written = list(write_maps(model, files, output))
        return [f"Wrote {' and '.join(str(path) for path in written)}."], written

    return _decided(name, data, file, joined, draw)


@flow
@watched
def trend(name: str, data: Path, output: Path, joined: str = "", file: FileOptions | None = None) -> str:
    """Draw the latest measurements, the estimate with its band, and the control limits.

    Args:
        name: A model with lags.
        data: The history: a file, a folder whose newest table is taken, or live:JOB.
        output: The .html page to write.
        joined: Where the recipe declares a join, the other file as ROLE=FILE.
        file: How to read the table, where that cannot be told from it.
    """
    return _decided(name, data, file, joined, lambda model, files: (write_trend(model, files, output), [output]))


def _decided(
    name: str,
    data: Path,
    file: FileOptions | None,
    joined: str,
    write: Callable[[Model, Files], tuple[list[str], list[Path]]],
) -> str:
    version, model = load_champion(name)
    with (
        files_for(model.recipe, data, file, joined) as files,
        tracked(f"{name} in use", {"version": str(version)}) as run,
    ):
        said, written = write(model, files)
        keep_outputs(run, files, written)
        said += ["The model learned from simulated data."] * model.memory.is_simulated
        show("\n\n".join(markdown_text(line) for line in said), run)
    return " ".join(said)
