"""The Prefect server that a command's flows report to."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock

from softgauge.processes.addresses import running_servers
from softgauge.processes.process import LOOPBACK, Child, child, free_port, refuse_silent_server
from softgauge.workspace import Workspace, prepare_environment

API_URL = "PREFECT_API_URL"
_BRIEF = {"PREFECT__SERVER_EPHEMERAL": "1", "PREFECT_UI_ENABLED": "0"}


@contextmanager
def orchestrator() -> Iterator[Callable[[], None]]:
    """The site's server, that of a running `up`, or else one of our own for as long as the block runs.

    It gives a function that waits until the server is ready, so that heavy imports can go first.
    """
    prepare_environment()
    if not os.environ.get(API_URL) and "prefect" in (servers := running_servers()):
        os.environ[API_URL] = servers["prefect"]
    if os.environ.get(API_URL):
        refuse_silent_server(API_URL)
        yield lambda: None
    else:
        with prefect_server(free_port(), _BRIEF) as (_, wait):
            yield wait


@contextmanager
def prefect_server(port: int, environment: dict[str, str]) -> Iterator[tuple[Child, Callable[[], None]]]:
    url = f"http://{LOOPBACK}:{port}/api"
    app = ["uvicorn", "--factory", "softgauge.flows.server:create_app", "--log-level", "warning"]
    settings = {
        API_URL: url,
        "PREFECT__SERVER_FINAL": "1",
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": url.removesuffix("/api"),
    }
    # Two servers that create the same database at once break it.
    starting = FileLock(Workspace().folder("locks") / "prefect.lock")
    with starting, child("prefect", [*app, "--host", LOOPBACK, "--port", str(port)], settings | environment) as server:

        def wait() -> None:
            server.wait_for(f"{url}/health")
            starting.release()

        os.environ[API_URL] = url
        try:
            yield server, wait
        finally:
            del os.environ[API_URL]
