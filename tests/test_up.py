"""`softgauge up`, end to end."""

import json
import os
import subprocess

import httpx
import pandas as pd
from helpers import SOFTGAUGE, own_environment, plant, run_apart, saved
from servers import eventually, started

from softgauge.servers.process import free_port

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


def test_schedules_operators_promotion_and_rollback(tmp_path):
    def bent(rows, seed):
        return plant(rows, seed).eval("y = y + 3 * c")

    recipe, _ = saved(tmp_path, plant(150).eval("y = y + 2 * c"))
    (tmp_path / "jobs.toml").write_text(JOBS)
    bent(150, 1).to_csv(better := tmp_path / "better.csv", index=False)
    worse = pd.concat([bent(120, 2).eval("y = y + 4"), bent(30, 3).eval("y = y - c")])
    in_order, worse_data = saved(tmp_path / "worse", worse, split={"kind": "time"})
    nowhere = f"http://127.0.0.1:{free_port()}"
    environment = own_environment(tmp_path / "home", HTTP_PROXY=nowhere, http_proxy=nowhere, no_proxy="", NO_PROXY="")
    ports = free_port(), free_port()
    site, up = (
        Site(*ports),
        ["up", "--jobs", tmp_path / "jobs.toml", "--prefect-port", ports[0], "--mlflow-port", ports[1]],
    )

    with started([*SOFTGAUGE, *up], environment, stdout=subprocess.PIPE) as process:
        assert any(line.startswith("Ready") for line in process.stdout)
        assert "already runs" in run_apart(environment, *up, code=2)
        scheduled = site.flow_run_of(eventually(site.champion))
        assert "auto-scheduled" in scheduled["tags"]
        assert f"http://127.0.0.1:{ports[1]}/#/experiments/" in site.summary(scheduled["id"])

        assert "Version 2 is registered, not promoted" in site.run("train", recipe=str(in_order), data=str(worse_data))
        often = site.prefect.get("/deployments/name/train/often").json()
        site.prefect.post(f"/deployments/{often['id']}/pause_deployment")
        assert "is now the champion" in site.run("train", recipe=str(recipe), data=str(better))
        assert site.flow_run_of(site.champion())["parameters"]["data"] == str(better)
        os.utime(better, (0, 0))
        assert "Nothing was trained" in site.run("train", recipe=str(recipe), data=str(better))
        assert "Version 1 of 'plant' is now the champion" in site.run("rollback", name="plant")
        assert site.champion()["version"] == "1"

        watched = json.loads(run_apart(environment, "monitor", "plant", worse_data, "--json"))
        assert site.flow_run_of(watched)["state_type"] == "COMPLETED"  # the command used these servers
        alarms = {"filter": {"event": {"name": ["softgauge.model.alarm"]}}}
        eventually(lambda: site.prefect.post("/events/filter", json=alarms).json()["total"])
    assert process.returncode == 0
