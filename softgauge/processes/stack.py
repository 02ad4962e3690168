"""`softgauge up`: the page, Prefect, MLflow, the runner and the live jobs, for as long as the command runs."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from softgauge.processes.addresses import announce, journal_file, mlflow_page, only_up
from softgauge.processes.orchestrator import API_URL, prefect_server
from softgauge.processes.process import (
    LOOPBACK,
    Child,
    answers,
    child,
    free_port,
    refuse_silent_server,
    without_password,
)
from softgauge.workspace import Workspace, prepare_environment, tracking_uri

_PREFECT = {"PREFECT_UI_API_URL": "/api", "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "5"}


class Ports(NamedTuple):
    """`host` is the page's. The other two always listen on loopback."""

    host: str
    page: int
    prefect: int
    mlflow: int


def run_stack(
    jobs: Path, has_live: bool, ports: Ports, on_ready: Callable[[dict[str, str]], None], on_run: Callable[[str], None]
) -> None:
    """A server that the site has configured is used, not started."""
    prepare_environment()
    host, page_port, prefect_port, mlflow_port = ports
    with only_up(), ExitStack() as stack:
        page_port = free_port(page_port, host)
        has_own_prefect, has_own_mlflow = not os.environ.get(API_URL), not tracking_uri().startswith("http")
        for is_own, port, variable in [
            (has_own_prefect, prefect_port, API_URL),
            (has_own_mlflow, mlflow_port, "MLFLOW_TRACKING_URI"),
        ]:
            free_port(port) if is_own else refuse_silent_server(variable)
        children: list[Child] = []
        waits: list[Callable[[], None]] = []
        if has_own_prefect:
            server, wait = stack.enter_context(prefect_server(prefect_port, _PREFECT))
            children, waits = [server], [wait]
        mlflow = f"http://{LOOPBACK}:{mlflow_port}" if has_own_mlflow else without_password(tracking_uri())
        if has_own_mlflow:
            children.append(ui := stack.enter_context(child("mlflow", ["softgauge.tracking.ui", str(mlflow_port)], {})))
            waits.append(lambda: ui.wait_for(f"{mlflow}/health"))
        ready = Workspace().folder("locks") / "runner.ready"
        ready.unlink(missing_ok=True)
        journal = stack.enter_context(journal_file().open("a+", encoding="utf-8", errors="replace"))  # at its end
        children.append(
            runner := stack.enter_context(child("runner", ["softgauge.flows.deployments", str(jobs), str(ready)], {}))
        )
        children.append(page := stack.enter_context(child("page", ["softgauge.web.plant", host, str(page_port)], {})))
        address = (
            f"http://{LOOPBACK if host in ('0.0.0.0', '::') else f'[{host}]' if ':' in host else host}:{page_port}"
        )
        waits.append(lambda: page.wait_until(lambda: answers(f"{address}/health")))
        for wait in waits:
            wait()
        announce(prefect=os.environ[API_URL], mlflow=mlflow)
        if has_live:
            children.append(
                stack.enter_context(child("live", ["softgauge", "live", "--standby", "--jobs", str(jobs)], {}))
            )
        runner.wait_until(ready.exists)
        prefect = without_password(os.environ[API_URL]).removesuffix("/api")
        on_ready(
            {
                "The plant's page": address,
                "Prefect": f"{prefect}/deployments",
                "MLflow (choose Model training)": mlflow_page("experiments") or mlflow,
            }
        )
        while True:
            time.sleep(1)
            for line in journal.readlines():
                on_run(line.rstrip())
            for process in children:
                process.check()
