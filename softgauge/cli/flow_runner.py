"""Running a flow from the command line."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from softgauge.cli.terminal import progress


@contextmanager
def running(module: str) -> Iterator[Any]:
    """A module of flows, with a Prefect server ready for them. The server starts while the module loads."""
    from softgauge.processes.orchestrator import orchestrator
    from softgauge.processes.process import refuse_closed_port
    from softgauge.workspace import Workspace

    if address := Workspace().dask_address:
        refuse_closed_port(address, "SOFTGAUGE_DASK_ADDRESS")
    with progress("Starting"), orchestrator() as wait_for_server:
        flows = import_module(f"softgauge.flows.{module}")
        wait_for_server()
        try:
            yield flows
        finally:
            _send_last_events()


def _send_last_events() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all()
    EventsWorker.drain_all()
