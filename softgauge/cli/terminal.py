"""Printing. Users' text is never read as markup."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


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
