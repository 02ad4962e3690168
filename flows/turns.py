"""A model trains once at a time. A run that must wait gives its place in the runner to others."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from filelock import Timeout
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import Pause
from prefect.runtime import deployment, flow_run
from prefect.states import Scheduled, State

from softgauge.workspace import recipe_lock

WAITING = "Waiting"
_PATIENCE = timedelta(minutes=2)  # a training that is killed calls nobody


@contextmanager
def turn_to_train(name: str) -> Iterator[None]:
    lock, why = recipe_lock(name), f"Another training of '{name}' is running."
    can_come_back = deployment.id and not flow_run.parent_flow_run_id
    try:
        lock.acquire(timeout=0 if can_come_back else -1)
    except Timeout:
        later: State = Scheduled(name=WAITING, message=why, scheduled_time=datetime.now(UTC) + _PATIENCE)
        with get_client(sync_client=True) as prefect:
            prefect.set_flow_run_state(flow_run.id, later, force=True)
        raise Pause(state=later) from None  # at which Prefect ends the process and leaves the state alone
    try:
        yield
    finally:
        lock.release()
        with suppress(Exception):  # they come back by themselves too, so this must not fail a training
            _call_next(why)


def _call_next(why: str) -> None:
    waiting = FlowRunFilter.model_validate({"state": {"name": {"any_": [WAITING]}}})
    with get_client(sync_client=True) as prefect:
        runs = prefect.read_flow_runs(flow_run_filter=waiting, sort=FlowRunSort.EXPECTED_START_TIME_ASC)
        if first := next((run for run in runs if run.state and run.state.message == why), None):
            prefect.set_flow_run_state(first.id, Scheduled())
