"""Starting runs of Prefect's deployments and looking them up, over its REST API."""

import os
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import httpx

from softgauge.processes.process import without_password

_FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


@dataclass(frozen=True)
class FlowRun:
    id: str
    name: str
    state: str
    message: str
    created: datetime
    parameters: dict[str, Any]
    tracked: str | None  # the id of its MLflow run

    @classmethod
    def of(cls, found: dict[str, Any]) -> Self:
        tracked = next((tag.removeprefix("mlflow:") for tag in found["tags"] if tag.startswith("mlflow:")), None)
        state, started = found["state"] or {}, datetime.fromisoformat(found["expected_start_time"] or found["created"])
        about = state.get("type", "PENDING"), state.get("message") or "", started.astimezone()
        return cls(found["id"], found["name"], *about, found["parameters"], tracked)

    @property
    def has_ended(self) -> bool:
        return self.state in _FINAL


class Prefect:
    def __init__(self) -> None:
        api, login, key = (os.environ.get(f"PREFECT_API_{part}", "") for part in ("URL", "AUTH_STRING", "KEY"))
        user, _, password = login.partition(":")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._http = httpx.Client(base_url=api, auth=(user, password) if login else None, headers=headers, timeout=90)
        self.pages = os.environ.get("PREFECT_UI_URL") or without_password(api).removesuffix("/api")

    def submit(self, flow: str, title: str, parameters: dict[str, Any]) -> str:
        """A run of the operators' deployment of a flow."""
        deployment = self._call("GET", f"/deployments/name/{flow}/{flow}")["id"]
        run = {"name": title, "parameters": parameters}
        return self._call("POST", f"/deployments/{deployment}/create_flow_run", run)["id"]

    def run(self, run_id: str) -> FlowRun:
        return FlowRun.of(self._call("GET", f"/flow_runs/{run_id}"))

    def latest_runs(self, count: int) -> list[FlowRun]:
        due = {"tags": {"all_": ["softgauge"]}, "expected_start_time": {"before_": f"{datetime.now().astimezone()}"}}
        wanted = {"flow_runs": due, "sort": "EXPECTED_START_TIME_DESC", "limit": count}
        return [FlowRun.of(found) for found in self._call("POST", "/flow_runs/filter", wanted)]

    def summary(self, run_id: str) -> str:
        """In Markdown."""
        found = self._call("POST", "/artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [run_id]}}})
        return found[0]["data"] if found else ""

    def _call(self, method: str, path: str, body: Any = None) -> Any:
        return self._http.request(method, path, json=body).raise_for_status().json()
