"""The largest input that is read. Each limit is checked before the table is loaded."""

from pathlib import Path

from softgauge.schemas.errors import InputError

LIMITS = {
    "bytes": 2_000_000_000,
    "rows": 5_000_000,
    "columns": 2_000,
    "cells": 200_000_000,
    "bytes when unpacked": 500_000_000,
    "cells in a sheet": 30_000_000,
}


def refuse_past(origin: Path | str, measure: str, count: int) -> None:
    if count > LIMITS[measure]:
        name = Path(origin).name
        raise InputError(f"{name} is past the limit of {LIMITS[measure]:,} {measure}. Split it up.")


def refuse_large_table(origin: Path | str, rows: int, columns: int) -> None:
    for measure, count in {"columns": columns, "rows": rows, "cells": rows * columns}.items():
        refuse_past(origin, measure, count)
