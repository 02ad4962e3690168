"""Never writing over what is the user's. A command may renew only its own earlier output."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from softgauge.schemas.columns import FileOptions
from softgauge.schemas.errors import InputError
from softgauge.tables.source import Source, open_table

PAGE_MARK = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'"  # in the head of each of our pages


def refuse_overwrite(output: Path, is_ours: Callable[[Path], bool], inputs: Iterable[Path] = ()) -> None:
    if not output.is_file():
        return
    if any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input. Choose another name for the output.")
    if output.stat().st_size and not is_ours(output):
        raise InputError(
            f"{output} is there already, and is no earlier output of this command. Choose another name, or remove it."
        )


def is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return PAGE_MARK.encode() in file.read(1000)


def is_order_page(path: Path) -> bool:
    """Its name is not the user's choice, so it may not replace even a report."""
    with path.open("rb") as file:
        return is_page(path) and b"<title>Order</title>" in file.read(2000)


def is_recipe(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.search(rb"(?m)^format\s*=", file.read(100_000)))


def is_predictions(path: Path) -> bool:
    source = _table(path)
    return bool(source and source.headers[-1] in ("in_domain", "note", "status") and "in_domain" in source.headers)


def is_advice(path: Path) -> bool:
    source = _table(path)
    return bool(source and source.headers[-3:] == ["reached", "advice", "status"])


def is_order(path: Path) -> bool:
    source = _table(path)
    return bool(source and {"lead_time", "expected", "stock_level"} <= set(source.headers))


def is_sample(path: Path) -> bool:
    """One that has been filled in as a template is the user's."""
    source = _table(path)
    return bool(source and "origin" in source.headers and (source.cells()["origin"] == "simulated").all())


def _table(path: Path) -> Source | None:
    try:
        return open_table(path, FileOptions(header_row=1, decimal="."), {})
    except InputError:
        return None
