"""The commands: parse, call, print. Each imports what it needs when it runs, so that help comes at once."""

import logging
import os
import sys
import warnings
from collections.abc import Callable

from cyclopts import App, CycloptsError, Group, Parameter

from softgauge.cli import asking, exporting, learning, live, operating, using
from softgauge.cli.terminal import print_any_text
from softgauge.schemas.errors import InputError
from softgauge.startup import collect_garbage_rarely

app = App(
    name="softgauge",
    help="Turn a plant's table into a model that operators can rely on.",
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
    result_action="return_value",
)
COMMANDS: dict[str, list[Callable[..., None]]] = {
    "From a table to a model": [
        learning.demo,
        learning.sample,
        learning.init,
        learning.recipe,
        learning.check,
        learning.train,
    ],
    "Using a model": [using.predict, using.map, using.order, using.trend, operating.serve],
    "Why, and what to do": [asking.drivers, asking.explain, asking.advise, exporting.export],
    "Operations": [
        operating.up,
        live.live,
        operating.models,
        operating.promote,
        operating.rollback,
        operating.monitor,
        operating.compare,
    ],
}
for title, commands in COMMANDS.items():
    group = Group.create_ordered(title)
    for place, command in enumerate(commands):
        app.command(command, group=group, sort_key=place)


def main(arguments: list[str] | None = None) -> int:
    """Exit code 0 means done, 2 that the input or the call is wrong, 1 that the fault is ours."""
    collect_garbage_rarely()
    print_any_text()
    _silence_libraries()
    try:
        app(arguments, exit_on_error=False)
    except CycloptsError:
        return 2
    except (InputError, PermissionError, FileNotFoundError, FileExistsError, NotADirectoryError) as error:
        print(error, file=sys.stderr)
        return 2
    except OSError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def _silence_libraries() -> None:
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_LOGGING_INTERNAL_LEVEL", "CRITICAL")
    logging.lastResort = logging.NullHandler()
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
