"""Options that several commands share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, Token

from softgauge.schemas.errors import InputError

if TYPE_CHECKING:
    from softgauge.schemas.columns import FileOptions
    from softgauge.tables.source import Files


def _model_name(_: type, tokens: Sequence[Token]) -> str:
    from softgauge.schemas.loading import load_recipe

    return load_recipe(typed).name if (typed := tokens[0].value).endswith(".toml") else typed


ModelName = Annotated[str, Parameter(converter=_model_name)]  # its name, or its recipe's file
Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object.")]
Many = Annotated[list[str] | None, Parameter(consume_multiple=True)]
With = Annotated[
    str,
    Parameter(show_default=False, name="--with", help="ROLE=FILE: a second table to join, as in process=history.csv."),
]


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True)
class FileFlags:
    sheet: str | None = None
    "The workbook's sheet."
    header_row: int | None = None
    "The header's row, counted from 1; 0 if there is none."
    encoding: str | None = None
    "Such as gbk or cp1252."
    separator: str | None = None
    "The character between cells."
    decimal: Literal[".", ","] | None = None
    "The decimal mark."
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    "How to read 01/02/21."
    timezone: str | None = None
    "The plant's time zone, such as Europe/Berlin or +08:00. It holds for both files of a join."

    def options(self) -> "FileOptions":
        from pydantic import ValidationError

        from softgauge.schemas.columns import FileOptions
        from softgauge.schemas.loading import explain

        try:
            return FileOptions(**asdict(self))
        except ValidationError as error:
            raise InputError(explain(error).strip()) from None

    def files(self, data: Path, joined: str) -> "Files":
        from softgauge.tables.arrival import newest
        from softgauge.tables.source import Files

        return newest(Files.of(data, self.options(), joined))


AS_FOUND = FileFlags()
