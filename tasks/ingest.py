"""Reading, validating and describing the data."""

from softgauge.features.loading import load_table
from softgauge.schemas.recipe import Recipe
from softgauge.statistics.diagnosis import Diagnosis, diagnose
from softgauge.tables.arrival import arrived, unchanged
from softgauge.tables.source import Files
from softgauge.tables.table import Table
from softgauge.tasks.step import progress, step


@step
def await_files(files: Files) -> Files:
    return arrived(files)


@step
def ingest(recipe: Recipe, files: Files) -> Table:
    progress.info("Reading %s", files.data.name)
    with unchanged(files):
        return load_table(recipe, files)


@step
def diagnose_inputs(table: Table) -> Diagnosis:
    return diagnose(table.frame, table.recipe)
