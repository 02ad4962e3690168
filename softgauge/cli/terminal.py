"""Printing. Users' text is never read as markup."""

import io
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


class Stop(Event):
    """Waits in short spells, since Windows runs the handler of Ctrl-C only once a wait has ended."""

    def wait(self, timeout: float | None = None) -> bool:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not self.is_set() and (left := deadline - time.monotonic()) > 0:
            super().wait(min(left, 0.5))
        return self.is_set()


def print_any_text() -> None:
    """Windows gives a file or a pipe its old code page, which lacks most signs. A terminal keeps its own encoding."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def show_json(document: Any) -> None:
    from pydantic_core import to_json

    def plain(value: Any) -> Any:
        return value.to_dict("records") if hasattr(value, "columns") else value.item()

    print(to_json(document, inf_nan_mode="null", ensure_ascii=True, fallback=plain).decode())


def show_table(frame: "pd.DataFrame") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from softgauge.report.wording import figure_text

    if len(frame):
        table = Table(*(Column(str(name), overflow="fold") for name in frame.columns), box=box.SIMPLE_HEAD)
        for row in frame.itertuples(index=False):
            table.add_row(*map(figure_text, row))
        Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print(table)


@contextmanager
def progress(first: str) -> Iterator[None]:
    """Show the steps that softgauge logs, on standard error: a spinner in a terminal, else a line each."""
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)
    with console.status(first) as status:
        show = status.update if console.is_terminal else console.print

        def pass_on(record: logging.LogRecord) -> bool:
            show(Text(record.getMessage()))
            return True

        # A filter, since Prefect replaces this logger's handlers when it starts.
        logger = logging.getLogger("softgauge")
        logger.addFilter(pass_on)
        try:
            yield
        finally:
            logger.removeFilter(pass_on)
