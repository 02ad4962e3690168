"""Reading and checking the user's files."""

from softgauge.data.checked import CheckedData
from softgauge.pipeline.loading import load
from softgauge.rejections import keep_rejected
from softgauge.schemas.recipe import Recipe
from softgauge.tables.arrival import arrived, unchanged
from softgauge.tables.source import Files
from softgauge.tasks.step import progress, step


@step
def await_files(files: Files) -> Files:
    return arrived(files)


@step
def ingest(recipe: Recipe, files: Files) -> CheckedData:
    progress.info("Reading %s", files.data.name)
    with unchanged(files):
        return load(recipe, files, keep_rejected)
