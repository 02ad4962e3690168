"""Options that several commands share."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from softgauge.schemas.errors import InputError

if TYPE_CHECKING:
    from softgauge.schemas.columns import FileOptions
    from softgauge.tables.source import Files

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object.")]
Many = Annotated[list[str] | None, Parameter(consume_multiple=True)]
With = Annotated[
    list[str] | None, Parameter(name="--with", help="ROLE=FILE: the other table, where the recipe declares a join.")
]


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True)
class Reading:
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
    date_order: Literal["day-first", "month-first"] | None = None
    "How to read 01/02/2021."

    def options(self) -> "FileOptions":
        from pydantic import ValidationError

        from softgauge.schemas.columns import FileOptions
        from softgauge.schemas.loading import explain

        try:
            return FileOptions(**asdict(self))
        except ValidationError as error:
            raise InputError(explain(error).strip()) from None

    def files(self, data: Path, pairs: list[str] | None) -> "Files":
        from softgauge.tables.source import Files

        return Files(data, self.options(), joined(pairs))


AS_FOUND = Reading()


def joined(pairs: list[str] | None) -> dict[str, Path]:
    if wrong := [pair for pair in pairs or [] if "=" not in pair]:
        raise InputError(f"--with takes ROLE=FILE, not '{wrong[0]}'.")
    return {role: Path(path).expanduser() for role, path in (pair.split("=", 1) for pair in pairs or [])}
