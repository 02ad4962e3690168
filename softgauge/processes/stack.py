"""`softgauge up`: Prefect's server, MLflow's UI, the runner and the live jobs, for as long as the command runs."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from softgauge.processes.addresses import announce, mlflow_page, only_up
from softgauge.processes.orchestrator import API_URL, prefect_server
from softgauge.processes.process import LOOPBACK, Child, child, free_port, refuse_silent_server, without_password
from softgauge.workspace import Workspace, prepare_environment, tracking_uri

_PREFECT = {"PREFECT_UI_API_URL": "/api", "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "5"}


def run_stack(
    jobs: Path, has_live: bool, prefect_port: int, mlflow_port: int, on_ready: Callable[[dict[str, str]], None]
) -> None:
    """A server that the site has configured is used, not started."""
    prepare_environment()
    with only_up(), ExitStack() as stack:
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
        children.append(
            runner := stack.enter_context(child("runner", ["softgauge.flows.deployments", str(jobs), str(ready)], {}))
        )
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
                "Prefect": f"{prefect}/deployments",
                "MLflow (choose Model training)": mlflow_page("experiments") or mlflow,
            }
        )
        while True:
            time.sleep(1)
            for process in children:
                process.check()
