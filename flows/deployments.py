"""The runner: `python -m softgauge.flows.deployments JOBS_FILE READY_FILE` serves all deployments."""

import asyncio
import multiprocessing
import os
import sys
from contextlib import suppress
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.states import Cancelled
from prefect.types.entrypoint import EntrypointType

from softgauge.flows.liveness import bury_dead_runs
from softgauge.processes.process import answers
from softgauge.schemas.jobs import Jobs
from softgauge.schemas.loading import load_toml
from softgauge.workspace import Workspace

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment

TAG = "softgauge"
_MODULE_OF = {name: name for name in ("train", "predict", "monitor", "compare")}
_MODULE_OF |= {"promote": "registry", "rollback": "registry"} | dict.fromkeys(("order", "map", "trend"), "decisions")
_RUNS_AT_ONCE = 3
_POLL_SECONDS = 1
_TIDY_SECONDS = 10


def deployments(jobs_file: Path) -> list["RunnerDeployment"]:
    """One for operators from each flow, and one for each job."""
    flows = {name: getattr(import_module(f"softgauge.flows.{module}"), name) for name, module in _MODULE_OF.items()}
    shared = {"tags": [TAG], "entrypoint_type": EntrypointType.MODULE_PATH}
    by_hand = [
        flow.to_deployment(name, parameters={"skip_unchanged": True} if name == "train" else {}, **shared)
        for name, flow in flows.items()
    ]
    return by_hand + [
        flows[job.do].to_deployment(
            name, parameters=job.parameters(jobs_file, name), schedule=Cron(job.cron, timezone=job.timezone), **shared
        )
        for name, job in load_toml(jobs_file, Jobs).scheduled.items()
    ]


async def serve(jobs_file: Path, ready: Path) -> None:
    # The flows bring in all the heavy libraries. Described in a passing process, they leave the idle runner small.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        described = pool.apply(deployments, [jobs_file])
    while not answers(f"{os.environ['PREFECT_API_URL']}/health"):
        await asyncio.sleep(0.2)
    runner = Runner(TAG, query_seconds=_POLL_SECONDS, prefetch_seconds=0, limit=_RUNS_AT_ONCE, pause_on_shutdown=False)
    served = [await runner.aadd_deployment(deployment) for deployment in described]
    await asyncio.to_thread(drop_removed_jobs, served)
    await asyncio.to_thread(drop_missed_runs, served)
    ready.touch()
    await asyncio.gather(runner.start(), _keep_tidy(served))


async def _keep_tidy(served: list[UUID]) -> None:
    while True:
        try:
            await asyncio.to_thread(bury_dead_runs)
            await asyncio.to_thread(drop_missed_runs, served)
        except Exception as error:  # a server that is away for a moment must not end the runner
            print(f"Tidying failed, and will be tried again: {error}", file=sys.stderr)
        await asyncio.sleep(_TIDY_SECONDS)


def drop_removed_jobs(served: list[UUID]) -> None:
    """Delete what this workspace served last time and serves no more, or its schedule would pile up runs."""
    record, now = Workspace().folder() / "deployments.txt", [str(deployment) for deployment in served]
    before = record.read_text().split() if record.exists() else []
    with get_client(sync_client=True) as prefect:
        for gone in set(before) - set(now):
            with suppress(ObjectNotFound):
                prefect.delete_deployment(UUID(gone))
    record.write_text("\n".join(now))


def drop_missed_runs(served: list[UUID]) -> None:
    """Of a schedule's overdue runs, only the latest is worth running."""
    overdue = {"state": {"type": {"any_": ["SCHEDULED"]}}, "expected_start_time": {"before_": datetime.now(UTC)}}
    wanted = FlowRunFilter.model_validate(
        overdue | {"deployment_id": {"any_": served}, "tags": {"all_": ["auto-scheduled"]}}
    )
    with get_client(sync_client=True) as prefect:
        runs = prefect.read_flow_runs(flow_run_filter=wanted, sort=FlowRunSort.EXPECTED_START_TIME_ASC)
        latest = {run.deployment_id: run.id for run in runs}
        for run in runs:
            if run.id != latest[run.deployment_id]:
                prefect.set_flow_run_state(
                    run.id, Cancelled(message="Missed. A later run takes its place."), force=True
                )


if __name__ == "__main__":
    from softgauge.flows.deployments import serve as importable_serve  # a spawned process needs it by name

    asyncio.run(importable_serve(*map(Path, sys.argv[1:])))
