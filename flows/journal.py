"""A line when a run starts and one when it ends, for `up` to print."""

from datetime import datetime
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter

from softgauge.processes.addresses import journal_file

_UNDER_WAY = ["PENDING", "RUNNING", "CANCELLING"]


class Journal:
    """It asks Prefect, which also knows of the runs that were killed or cancelled."""

    def __init__(self, served: dict[UUID, str]) -> None:
        self._served = served
        self._started: set[UUID] = set()

    async def update(self, prefect: PrefectClient) -> None:
        wanted = {"operator": "or_", "state": {"type": {"any_": _UNDER_WAY}}, "id": {"any_": list(self._started)}}
        for run in await prefect.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate(wanted),
            deployment_filter=DeploymentFilter.model_validate({"id": {"any_": list(self._served)}}),
        ):
            if not (run.state and run.deployment_id):
                continue
            title = f"{self._served[run.deployment_id]} ({run.name})"
            if run.id not in self._started:
                self._started.add(run.id)
                _write(f"{title}: Started.")
            elif run.state.type.value not in _UNDER_WAY:
                self._started.remove(run.id)
                _write(f"{title}: {run.state.name}. {run.state.message or ''}")


def _write(text: str) -> None:
    with journal_file().open("a", encoding="utf-8") as file:
        print(f"{datetime.now():%Y-%m-%d %H:%M:%S}", *text.split(), file=file)
