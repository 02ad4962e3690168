"""`softgauge up`, end to end."""

import json
import subprocess

import httpx
import pandas as pd
import pytest
from helpers import SOFTGAUGE, own_environment, plant, run_apart, saved
from servers import eventually, started

from softgauge.processes.process import free_port

JOBS = """
[jobs.often]
do = "train"
recipe = "recipe.toml"
data = "data.csv"
cron = "* * * * *"
timezone = "Asia/Shanghai"
"""


class Site:
    def __init__(self, prefect_port, mlflow_port):
        self.prefect = httpx.Client(base_url=f"http://127.0.0.1:{prefect_port}/api", timeout=60, trust_env=False)
        self.mlflow = httpx.Client(
            base_url=f"http://127.0.0.1:{mlflow_port}/api/2.0/mlflow", timeout=60, trust_env=False
        )

    def create(self, deployment, **fields):
        found = self.prefect.get(f"/deployments/name/{deployment}").json()
        return (
            self.prefect.post(f"/deployments/{found['id']}/create_flow_run", json=fields)
            .raise_for_status()
            .json()["id"]
        )

    def state(self, flow_run):
        return self.prefect.get(f"/flow_runs/{flow_run}").json()["state_type"]

    def summary(self, flow_run):
        eventually(lambda: self.state(flow_run) not in ("SCHEDULED", "PENDING", "RUNNING"))
        assert self.state(flow_run) == "COMPLETED"
        wanted = {"artifacts": {"flow_run_id": {"any_": [flow_run]}}}
        return self.prefect.post("/artifacts/filter", json=wanted).json()[0]["data"]

    def run(self, flow, **parameters):
        return self.summary(self.create(f"{flow}/{flow}", parameters=parameters))

    def champion(self):
        answer = self.mlflow.get("/registered-models/alias", params={"name": "plant", "alias": "champion"}).json()
        return answer.get("model_version")

    def flow_run_of(self, version):
        tags = self.mlflow.get("/runs/get", params={"run_id": version["run_id"]}).json()["run"]["data"]["tags"]
        return self.prefect.get(f"/flow_runs/{next(t['value'] for t in tags if t['key'] == 'prefect_flow_run')}").json()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """`up`, behind a proxy that is down, once its schedule has trained the first champion."""
    folder, nowhere = tmp_path_factory.mktemp("up"), f"http://127.0.0.1:{free_port()}"
    saved(folder, plant(150).eval("y = y + 2 * c"))
    (folder / "jobs.toml").write_text(JOBS)
    site = Site(*(ports := (free_port(), free_port())))
    site.folder = folder
    site.environment = own_environment(
        folder / "home", HTTP_PROXY=nowhere, http_proxy=nowhere, no_proxy="", NO_PROXY=""
    )
    site.up = ["up", "--jobs", folder / "jobs.toml", "--prefect-port", ports[0], "--mlflow-port", ports[1]]
    with started([*SOFTGAUGE, *site.up], site.environment, stdout=subprocess.PIPE) as process:
        assert any(line.startswith("Ready") for line in process.stdout)
        site.scheduled = site.flow_run_of(eventually(site.champion))
        often = site.prefect.get("/deployments/name/train/often").json()
        site.prefect.post(f"/deployments/{often['id']}/pause_deployment")
        yield site
    assert process.returncode == 0


def bent(rows, seed):
    return plant(rows, seed).eval("y = y + 3 * c")


def test_a_second_up_is_refused(site):
    assert "already runs" in run_apart(site.environment, *site.up, code=2)


def test_a_scheduled_run_links_to_mlflow(site):
    assert "auto-scheduled" in site.scheduled["tags"]
    assert f"http://127.0.0.1:{site.up[-1]}/#/experiments/" in site.summary(site.scheduled["id"])


def test_an_operators_worse_model_is_not_promoted(site, tmp_path):
    worse = pd.concat([bent(120, 2).eval("y = y + 1.5"), bent(30, 3).eval("y = y - c")])
    recipe, data = saved(tmp_path, worse, split={"kind": "time"})
    assert "is registered, not promoted" in site.run("train", recipe=str(recipe), data=str(data))


def test_an_operator_trains_a_better_model_once_and_rolls_it_back(site, tmp_path):
    recipe, data = map(str, saved(tmp_path, bent(150, 1)))
    assert "is now the champion" in site.run("train", recipe=recipe, data=data)
    assert site.flow_run_of(site.champion())["parameters"]["data"] == data
    assert "Nothing was trained" in site.run("train", recipe=recipe, data=data)
    assert "Version 1 of 'plant' is now the champion" in site.run("rollback", name="plant")
    assert site.champion()["version"] == "1"


def test_a_command_uses_these_servers_and_its_alarm_becomes_an_event(site, tmp_path):
    _, data = saved(tmp_path, bent(100, 4).eval("y = y + 4"))
    watched = json.loads(run_apart(site.environment, "monitor", "plant", data, "--json"))
    assert site.flow_run_of(watched)["state_type"] == "COMPLETED"
    alarms = {"filter": {"event": {"name": ["softgauge.model.alarm"]}}}
    eventually(lambda: site.prefect.post("/events/filter", json=alarms).json()["total"])
