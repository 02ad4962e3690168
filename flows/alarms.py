"""Alarms as Prefect events, on which an automation can notify people."""

import os
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from softgauge.processes.addresses import running_servers

ALARM = "softgauge.model.alarm"


def model_resource(name: str) -> dict[str, Any]:
    return {"prefect.resource.id": f"softgauge.model.{name}", "prefect.resource.name": name}


def herald(name: str, job: str, alarm: str, raised: int, text: str) -> bool:
    """Send a live job's alarm, if there is a server. Unlike `emit_event`, this knows whether it has arrived."""
    if not (address := os.environ.get("PREFECT_API_URL") or running_servers().get("prefect")):
        return False
    from prefect.client.orchestration import get_client  # a job without alarms does without Prefect's memory
    from prefect.events import Event
    from prefect.settings import PREFECT_API_URL, temporary_settings

    occurred, payload = datetime.fromtimestamp(raised / 1e6, UTC), {"job": job, "alarms": [text]}
    event = Event.model_validate(
        {"id": UUID(alarm), "event": ALARM, "occurred": occurred, "resource": model_resource(name), "payload": payload}
    )
    with temporary_settings({PREFECT_API_URL: address}), get_client(sync_client=True) as prefect:
        prefect.request("POST", "/events", json=[event.model_dump(mode="json")])
    return True
