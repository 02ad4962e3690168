"""The runner: `python -m softgauge.flows.deployments JOBS_FILE READY_FILE` serves all deployments."""

import asyncio
import multiprocessing
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.states import Cancelled
from prefect.types.entrypoint import EntrypointType

from softgauge.flows.journal import Journal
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
# How many runs at once. Each kind has a runner of its own, so that none waits for another kind.
_LANES = {
    ("train",): 2,
    ("monitor",): 2,
    ("promote", "rollback"): 1,
    ("predict", "order", "map", "trend", "compare"): 3,
}
_JOB = "jobs-file"  # the tag of a job's deployment, and the slug of its schedule
_KEPT = {"schedule", "active", "max_scheduled_runs", "parameters", "slug"}
_POLL_SECONDS = 1
_TIDY_SECONDS = 10


def deployments(jobs_file: Path) -> list["RunnerDeployment"]:
    """One for operators from each flow, and one for each job."""
    flows = {name: getattr(import_module(f"softgauge.flows.{module}"), name) for name, module in _MODULE_OF.items()}
    shared = {"entrypoint_type": EntrypointType.MODULE_PATH}
    by_hand = [
        flow.to_deployment(name, parameters={"skip_unchanged": True} if name == "train" else {}, tags=[TAG], **shared)
        for name, flow in flows.items()
    ]
    return by_hand + [
        flows[job.do].to_deployment(
            name,
            parameters=job.parameters(jobs_file, name),
            schedule=Cron(job.cron, timezone=job.timezone, slug=_JOB),
            tags=[TAG, _JOB],
            **shared,
        )
        for name, job in load_toml(jobs_file, Jobs).scheduled.items()
    ]


async def serve(jobs_file: Path, ready: Path) -> None:
    # The flows bring in all the heavy libraries. Described in a passing process, they leave the idle runner small.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        described = pool.apply(deployments, [jobs_file])
    while not answers(f"{os.environ['PREFECT_API_URL']}/health"):
        await asyncio.sleep(0.2)
    runners, served = [], {}
    async with get_client() as prefect:
        for flows, limit in _LANES.items():
            runners.append(
                runner := Runner(TAG, _POLL_SECONDS, prefetch_seconds=0, limit=limit, pause_on_shutdown=False)
            )
            for deployment in (found for found in described if found.flow_name in flows):
                with suppress(ObjectNotFound):
                    _keep_changes(deployment, await prefect.read_deployment_by_name(deployment.full_name))
                served[await runner.aadd_deployment(deployment)] = deployment.name
        await asyncio.to_thread(drop_removed_jobs, list(served))
        await asyncio.to_thread(drop_missed_runs, list(served))
        ready.touch()
        chores = [
            _repeat(_POLL_SECONDS, partial(Journal(served).update, prefect)),
            _repeat(_TIDY_SECONDS, partial(asyncio.to_thread, bury_dead_runs)),
            _repeat(_TIDY_SECONDS, partial(asyncio.to_thread, drop_missed_runs, list(served))),
        ]
        await asyncio.gather(*(runner.start() for runner in runners), *chores, _stop_together(runners))


def _keep_changes(deployment: "RunnerDeployment", before: DeploymentResponse) -> None:
    """What people have set in Prefect stays. Only a job's own schedule follows the jobs file."""
    deployment.paused = before.paused
    if before.global_concurrency_limit:
        deployment.concurrency_limit = before.global_concurrency_limit.limit
        deployment.concurrency_options = before.concurrency_options
    own: Any = next(iter(deployment.schedules or []), None)
    former = next((found for found in before.schedules if own and found.slug == _JOB), None)
    if own and _JOB not in before.tags:  # an earlier release gave the job's schedule no slug, but made it first
        former = min(before.schedules, key=lambda found: str(found.created), default=None)
    if former:
        own.active = former.active
    added = [
        DeploymentScheduleCreate(**found.model_dump(include=_KEPT)) for found in before.schedules if found != former
    ]
    deployment.schedules = [*filter(None, [own]), *added]


async def _repeat(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except Exception as error:  # a server that is away for a moment must not end the runner
            print(f"A chore failed, and will be tried again: {error}", file=sys.stderr)
        await asyncio.sleep(seconds)


async def _stop_together(runners: list[Runner]) -> None:
    """Each runner claims SIGTERM for itself as it starts."""

    def stop(*_: object) -> None:
        for runner in runners:
            runner.handle_sigterm()

    signal.signal(signal.SIGTERM, stop)


def drop_removed_jobs(served: list[UUID]) -> None:
    """Delete what this workspace served last time and serves no more, or its schedule would pile up runs."""
    record, now = Workspace().folder() / "deployments.txt", [str(deployment) for deployment in served]
    before = record.read_text("utf-8").split() if record.exists() else []
    with get_client(sync_client=True) as prefect:
        for gone in set(before) - set(now):
            with suppress(ObjectNotFound):
                prefect.delete_deployment(UUID(gone))
    record.write_text("\n".join(now), "utf-8")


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
