"""The commands that keep models in service."""

import signal
from contextlib import suppress
from functools import partial
from pathlib import Path

from softgauge.cli.flow_runner import running
from softgauge.cli.options import AS_FOUND, FileFlags, Json, ModelName, With
from softgauge.cli.terminal import show_json, show_table
from softgauge.schemas.errors import InputError


def models(*, json: Json = False) -> None:
    """List the registered models and their versions."""
    from softgauge.tracking.history import versions

    table = versions()
    if json:
        return show_json({"versions": table.to_dict("records")})
    if table.empty:
        return print("There are no models yet. Try `softgauge demo`.")
    show_table(table.assign(champion=table["champion"].map({True: "★", False: ""})))


def promote(name: ModelName, version: int, /) -> None:
    """Make a version the champion, whatever the comparison said."""
    with running("registry") as flows:
        said = flows.promote(name, version)
    print(said)


def rollback(name: ModelName, /) -> None:
    """Bring back the version that the champion replaced."""
    with running("registry") as flows:
        said = flows.rollback(name)
    print(said)


def monitor(
    name: ModelName, data: Path, /, *, joined: With = "", json: Json = False, reading: FileFlags = AS_FOUND
) -> None:
    """Check new rows for drift, and the champion's error on those that have been measured.

    Args:
        name: The model.
        data: Recent rows. Targets may be absent or blank.
    """
    with running("monitor") as flows:
        summary = flows.monitor(name, data, joined, reading.options())
    if json:
        return show_json(summary)
    from softgauge.report.operations import readable

    show_table(readable(summary.errors))
    print(*summary.messages, *(f"Alarm: {alarm}" for alarm in summary.alarms), f"Report: {summary.report}", sep="\n")


def compare() -> None:
    """Set all models side by side, with each target's error in its own unit."""
    with running("compare") as flows:
        comparison = flows.compare()
    from softgauge.report.operations import readable

    show_table(readable(comparison.champions))
    show_table(readable(comparison.errors))
    print(f"Report: {comparison.report}")


def serve(name: ModelName, /, *, port: int = 8000, host: str = "127.0.0.1") -> None:
    """Answer over HTTP with the champion, and follow promotions.

    Args:
        name: The model.
        port: The port to listen on.
        host: Any address but loopback needs a token in SOFTGAUGE_TOKEN.
    """
    import uvicorn

    from softgauge.processes.process import LOCAL_HOSTS, free_port
    from softgauge.web.endpoint import create_app
    from softgauge.workspace import Workspace

    token = Workspace().token
    if not token and host not in LOCAL_HOSTS:
        raise InputError(f"Listening on {host} needs a token. Set SOFTGAUGE_TOKEN to a long secret.")
    free_port(port, host)
    app = create_app(name, token)
    print(f"Serving '{name}' at http://{host}:{port}/predict. Its columns are at /docs.", flush=True)
    uvicorn.run(app, host=host, port=port, log_level="warning")


def up(
    *,
    jobs: Path | None = None,
    port: int | None = None,
    host: str = "127.0.0.1",
    prefect_port: int = 4200,
    mlflow_port: int = 5000,
) -> None:
    """Start the plant's page, Prefect and MLflow, and run the jobs, until Ctrl-C.

    Args:
        jobs: The file of schedules. By default the workspace's jobs.toml, which the first start writes.
        port: The page's port. By default 8080, or any free one if that is taken.
        host: The page's address. Any but loopback needs a password in SOFTGAUGE_PASSWORD.
        prefect_port: The port of Prefect's server and UI.
        mlflow_port: The port of MLflow's UI.
    """
    from softgauge.processes.process import LOCAL_HOSTS, free_port
    from softgauge.processes.stack import Ports, run_stack
    from softgauge.schemas.jobs import EXAMPLE, Jobs
    from softgauge.schemas.loading import load_toml
    from softgauge.workspace import Workspace

    if not Workspace().password and host not in LOCAL_HOSTS:
        raise InputError(f"Listening on {host} needs a password. Set SOFTGAUGE_PASSWORD to a long secret.")
    if port is None:
        port = 0
        with suppress(InputError):
            port = free_port(8080, host)
    if not (own := Workspace().folder() / "jobs.toml").exists():
        own.write_bytes(EXAMPLE.read_bytes())
    jobs = jobs or own
    stated = load_toml(jobs, Jobs)
    counts = f"Schedules: {len(stated.checked(jobs))}, live jobs: {len(live := stated.live(jobs.parent))}, from {jobs}"

    def show(addresses: dict[str, str]) -> None:
        lines = [f"{name}: {address}" for name, address in addresses.items()]
        print(*lines, counts, "Ready. Ctrl-C stops everything.", sep="\n", flush=True)

    print("Starting", flush=True)
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        run_stack(
            jobs.resolve(), bool(live), Ports(host, port, prefect_port, mlflow_port), show, partial(print, flush=True)
        )
