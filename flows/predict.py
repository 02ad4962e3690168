"""Predicting a file with the champion."""

from pathlib import Path

from prefect import flow

from softgauge.flows.liveness import watched
from softgauge.flows.tracked import show, tracked
from softgauge.report.wording import markdown_text
from softgauge.schemas.columns import FileOptions
from softgauge.tasks.ingest import files_for
from softgauge.tasks.use import load_champion, write_predictions


@flow
@watched
def predict(name: str, data: Path, output: Path, joined: str = "", file: FileOptions | None = None) -> str:
    """Write the champion's prediction, interval and note for each row of a table.

    Args:
        name: The model.
        data: The rows to predict: a file, or a folder whose newest table is taken.
        output: The .csv, .xlsx or .parquet file to write.
        joined: Where the recipe declares a join, the other file as ROLE=FILE.
        file: How to read the table, where that cannot be told from it.
    """
    version, model = load_champion(name)
    with (
        files_for(model.recipe, data, file, joined) as files,
        tracked(f"{name} in use", {"version": str(version)}) as run,
    ):
        said = f"Version {version} wrote {output}. {write_predictions(run, model, files, output)}"
        show(markdown_text(said), run)
    return said
