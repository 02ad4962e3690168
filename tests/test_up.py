"""`softgauge up`, end to end."""

import json
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pandas as pd
import pytest
from filelock import FileLock
from helpers import SOFTGAUGE, own_environment, plant, run_apart, saved
from servers import eventually, started

from softgauge.processes.process import child, free_port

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

    def full_state(self, flow_run):
        return self.prefect.get(f"/flow_runs/{flow_run}").json()["state"]

    def lock(self, kind, name):
        (folder := self.folder / "home" / "locks" / kind).mkdir(parents=True, exist_ok=True)
        return FileLock(folder / f"{name}.lock")

    @contextmanager
    def running(self):
        with started([*SOFTGAUGE, *self.up], self.environment, stdout=subprocess.PIPE) as process:
            assert any(line.startswith("Ready") for line in process.stdout)
            self.said = []
            threading.Thread(target=self.said.extend, args=[process.stdout], daemon=True).start()
            yield
        assert process.returncode == 0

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
    site.up = ["up", "--jobs", folder / "jobs.toml", "--port", 0, "--prefect-port", ports[0], "--mlflow-port", ports[1]]
    with ExitStack() as site.stack:
        site.stack.enter_context(site.running())
        site.scheduled = site.flow_run_of(eventually(site.champion))
        often = site.prefect.get("/deployments/name/train/often").json()
        site.prefect.post(f"/deployments/{often['id']}/pause_deployment")
        yield site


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


def test_up_tells_of_a_jobs_start_and_end(site):
    title = f"often ({site.scheduled['name']})"
    eventually(lambda: any(f"{title}: Completed." in line for line in site.said))
    assert any(f"{title}: Started." in line for line in site.said)


def test_waiting_trainings_hold_up_nothing_and_take_a_models_name_and_pasted_paths(site, tmp_path):
    _, data = saved(tmp_path, bent(150, 5))
    with site.lock("recipes", "plant"):
        pasted = [f"{data}\n", f' "{data}" ', f"'{data}'\r\n"]
        runs = [site.create("train/train", parameters={"recipe": "plant\n", "data": path}) for path in pasted]
        eventually(lambda: all(site.full_state(run)["name"] == "Waiting" for run in runs))
        use = {"name": "plant", "data": pasted[1], "output": f"{tmp_path / 'out.csv'}\n"}
        promoted = site.create("promote/promote", parameters={"name": "plant", "version": 1})
        assert "wrote" in site.run("predict", **use)
        assert "is now the champion" in site.summary(promoted)
    assert (tmp_path / "out.csv").exists()
    site.prefect.delete(f"/flow_runs/{runs.pop(1)}")
    for run in runs:  # only the one before can call the next in time
        later = {"type": "SCHEDULED", "name": "Waiting", "message": site.full_state(run)["message"]}
        later["state_details"] = {"scheduled_time": "2000-01-01T00:00Z" if run == runs[0] else "2100-01-01T00:00Z"}
        site.prefect.post(f"/flow_runs/{run}/set_state", json={"state": later, "force": True}).raise_for_status()
    assert ["Nothing was trained" in site.summary(run) for run in runs] == [False, True]


def test_a_missing_or_wrong_file_ends_in_advice_without_a_traceback(site, tmp_path):
    _, wrong = saved(tmp_path, plant().rename(columns={"a": "other"}))
    missing = {"name": "plant", "data": str(tmp_path / "none.csv"), "output": str(tmp_path / "out.csv")}
    expected = {
        site.create("predict/predict", parameters=missing): r"none\.csv is not there\. Check the path[^.]*\.$",
        site.create("train/train", parameters={"recipe": "plant", "data": str(wrong)}): (
            r"^data\.csv has no column 'a'; its other headers are 'other'\. Rename [^.]*\.$"
        ),
    }

    def logs(run):
        lines = site.prefect.post("/logs/filter", json={"logs": {"flow_run_id": {"any_": [run]}}}).json()
        return [line["message"] for line in lines]

    for run, advice in expected.items():
        eventually(lambda run=run: any(line.startswith("Finished in state Failed") for line in logs(run)))
        eventually(lambda run=run: site.state(run) == "FAILED")
        message = site.full_state(run)["message"]
        assert re.search(advice, message), message
        eventually(lambda message=message: any(f"Failed. {message}" in line for line in site.said))
        assert not any("Traceback" in line for run in expected for line in logs(run))


def assert_every_submission_makes_a_run(site, environment, folder):
    prefect = site.prefect
    flow = prefect.post("/flows/", json={"name": "unserved"}).json()["id"]
    deployment = prefect.post("/deployments/", json={"name": "unserved", "flow_id": flow}).json()["id"]

    def count(**wanted):
        return prefect.post("/flow_runs/count", json={"flow_runs": wanted}).json()

    def submit(_):
        return prefect.post(f"/deployments/{deployment}/create_flow_run", json={}).status_code

    with ThreadPoolExecutor(10) as pool:
        # The trainings cannot end before the last submission.
        with site.lock("promotions", "one"), site.lock("promotions", "two"):
            files = [saved(folder / name, plant(), name=name) for name in ("one", "two")]
            trainings = [pool.submit(run_apart, environment, "train", *paths) for paths in files]
            eventually(lambda: count(state={"type": {"any_": ["RUNNING"]}}) >= 2)
            answers = list(pool.map(submit, range(200)))
        assert all("is now the champion" in training.result() for training in trainings)
    assert answers.count(201) == 200
    assert count(deployment_id={"any_": [deployment]}) == 200


def test_200_submissions_during_two_trainings_on_sqlite(site, tmp_path):
    assert_every_submission_makes_a_run(site, site.environment, tmp_path)


def test_200_submissions_during_two_trainings_on_postgresql(postgres, tmp_path):
    other, url = Site(port := free_port(), 0), f"http://127.0.0.1:{port}/api"
    other.folder = tmp_path
    database = {"PREFECT_SERVER_DATABASE_CONNECTION_URL": postgres.replace("psycopg2", "asyncpg")}
    command = ["uvicorn", "--factory", "prefect.server.api.server:create_app", "--port", str(port)]
    with child("site-prefect", command, database | {"PREFECT_UI_ENABLED": "0", "PREFECT_API_URL": url}) as server:
        server.wait_for(f"{url}/health")
        assert_every_submission_makes_a_run(other, own_environment(tmp_path / "home", PREFECT_API_URL=url), tmp_path)


def test_a_restart_keeps_what_people_have_set_in_prefect_and_follows_the_jobs_file(site):
    def deployment(name):
        return site.prefect.get(f"/deployments/name/{name}").json()

    def schedules(name):
        return {(found["schedule"]["cron"], found["active"]) for found in deployment(name)["schedules"]}

    [own] = (often := deployment("train/often"))["schedules"]
    site.prefect.patch(f"/deployments/{often['id']}/schedules/{own['id']}", json={"active": False})
    site.prefect.patch(f"/deployments/{often['id']}", json={"concurrency_limit": 1})
    added = {"train/often": {}, "compare/compare": {"active": False}, "predict/predict": {"slug": "yearly"}}
    for name, fields in added.items():
        schedule = {"schedule": {"cron": "0 3 1 7 *"}} | fields
        site.prefect.post(f"/deployments/{deployment(name)['id']}/schedules", json=[schedule]).raise_for_status()
    site.stack.close()
    (site.folder / "jobs.toml").write_text(JOBS.replace("* * * * *", "0 2 * * *"))
    site.stack.enter_context(site.running())
    assert deployment("train/often")["paused"] and not deployment("train/train")["paused"]
    assert deployment("train/often")["global_concurrency_limit"]["limit"] == 1
    assert schedules("train/often") == {("0 2 * * *", False), ("0 3 1 7 *", True)}
    assert schedules("compare/compare") == {("0 3 1 7 *", False)}
    assert schedules("predict/predict") == {("0 3 1 7 *", True)}
