"""From what a jobs file says to a source or an output. Each kind's library is imported only if it is used."""

from collections.abc import Mapping, Sequence

from softgauge.links.contract import Output, Source, Wanted
from softgauge.links.daily_file import DailyFile
from softgauge.links.folder_source import FolderSource
from softgauge.links.sql_output import SqlOutput
from softgauge.links.sql_source import SqlSource
from softgauge.schemas.jobs import Link
from softgauge.schemas.links import FolderLink, SqlLink
from softgauge.schemas.opcua import OpcLink
from softgauge.schemas.recipe import Recipe


def open_source(link: Link, wanted: Wanted, recipe: Recipe) -> Source:
    if isinstance(link, OpcLink):
        from softgauge.links.opcua.source import OpcSource

        return OpcSource(link, wanted)
    if isinstance(link, SqlLink):
        return SqlSource(link, wanted)
    trained_on = recipe.join.file if recipe.join and not wanted.are_results else recipe.file
    options = link.file.over(trained_on.model_copy(update={"timezone": None}))
    return FolderSource(link.model_copy(update={"file": options}), wanted)


def open_output(link: Link, columns: Mapping[str, type], job: str, sources: Sequence[tuple[Link, Wanted]]) -> Output:
    if isinstance(link, FolderLink):
        return DailyFile(link, columns, job)
    if isinstance(link, SqlLink):
        return SqlOutput(link, columns)
    from softgauge.links.opcua import refuse_writing_inputs
    from softgauge.links.opcua.output import OpcOutput

    refuse_writing_inputs([(own, wanted) for own, wanted in sources if isinstance(own, OpcLink)], link)
    return OpcOutput(link, columns)
