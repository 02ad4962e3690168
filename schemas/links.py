"""What a jobs file can say about a database or a folder."""

from pathlib import Path

from softgauge.schemas.columns import FileOptions, Section


class SqlLink(Section):
    sql: str
    table: str | None = None
    query: str | None = None


class FolderLink(Section):
    folder: Path
    file: FileOptions = FileOptions()
