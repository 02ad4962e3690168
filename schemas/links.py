"""What a jobs file can say about a database or a folder."""

import re
from pathlib import Path
from typing import Self

from pydantic import Field, NonNegativeFloat, model_validator

from softgauge.schemas.columns import FileOptions, Section


class SqlLink(Section):
    """`time`, `tag`, `value`, `quality` and `order` name columns of a source. What is left out is found."""

    sql: str = Field(repr=False)
    table: str | None = None
    query: str | None = None
    time: str | None = None
    tag: str | None = None
    value: str | None = None
    quality: str | None = None
    order: str | None = None  # rises as rows are added
    good: list[int | str] = []  # the codes of good quality
    wait: NonNegativeFloat = 5  # seconds for the tags of one moment to arrive

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.table) == bool(self.query):
            raise ValueError("Give either 'table' or 'query'.")
        if bool(self.tag) != bool(self.value):
            raise ValueError("Give both 'tag' and 'value', or neither.")
        return self

    def located(self, folder: Path) -> Self:
        """With SQLite's path counted from the folder, unless it begins with a variable."""
        if not (found := re.fullmatch(r"(sqlite[+\w]*:///)(?!\$\{|file:|:memory:)(.+)", self.sql)):
            return self
        start = Path(str(folder.resolve()).replace("%", "%25").replace("?", "%3F"))
        return self.model_copy(update={"sql": f"{found[1]}{start / Path(found[2]).expanduser()}"})


class FolderLink(Section):
    folder: Path
    file: FileOptions = FileOptions()

    def located(self, folder: Path) -> Self:
        return self.model_copy(update={"folder": (folder / self.folder.expanduser()).resolve()})
