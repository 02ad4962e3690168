"""Reading and checking the user's files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from softgauge.data.checked import CheckedData
from softgauge.pipeline.loading import load
from softgauge.rejections import keep_rejected
from softgauge.schemas.columns import FileOptions
from softgauge.schemas.jobs import KEPT, SOURCES
from softgauge.schemas.recipe import Recipe
from softgauge.tables.arrival import arrived, unchanged
from softgauge.tables.source import Files
from softgauge.tasks.step import progress, step


@contextmanager
def files_for(recipe: Recipe, data: Path, file: FileOptions | None, joined: str) -> Iterator[Files]:
    """The user's files once they are complete, or files of what a live job has kept or a job's sources hold."""
    if str(data).startswith((KEPT, SOURCES)):
        from softgauge.live.gathering import gathered  # only then are the links' libraries needed

        with gathered(str(data), recipe) as files:
            yield files
    else:
        yield await_files(Files.of(data, file, joined))


@step
def await_files(files: Files) -> Files:
    return arrived(files)


@step
def ingest(recipe: Recipe, files: Files) -> CheckedData:
    progress.info("Reading %s", files.data.name)
    with unchanged(files):
        return load(recipe, files, keep_rejected)
