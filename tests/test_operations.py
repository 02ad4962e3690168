import os
import re
import socket
import threading
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from helpers import plant, saved
from prefect.client.orchestration import get_client
from prefect.states import Scheduled

from softgauge import load_model
from softgauge.flows.deployments import deployments, drop_missed_runs, drop_removed_jobs
from softgauge.flows.monitor import monitor
from softgauge.flows.predict import predict
from softgauge.flows.train import train
from softgauge.processes.process import free_port
from softgauge.schemas.jobs import EXAMPLE
from softgauge.tracking.registry import champion
from softgauge.tracking.store import client

pytestmark = pytest.mark.usefixtures("prefect_server")


@pytest.fixture(scope="module")
def nightly(tmp_path_factory):
    """Three trainings of a table that grows, and whose plant changes after 100 rows."""
    folder, frame = tmp_path_factory.mktemp("nightly"), pd.concat([plant(100), plant(60, seed=1).eval("y = y + 2 * c")])
    files = (saved(folder, frame[:rows], name="nightly", split={"kind": "time"}) for rows in (100, 110, 160))
    return [train(str(recipe), data).figures for recipe, data in files]


def test_a_nightly_job_gets_its_chance_once_enough_rows_have_gathered(nightly):
    assert [summary["promoted"] for summary in nightly] == [True, False, True]
    assert "softgauge promote nightly 2" in nightly[1]["messages"][-1]
    decided = client().get_run(nightly[2]["run_id"]).data.metrics
    assert decided["promotion_rows"] == 32 and decided["promotion_relative_rmse"] < 1


def test_models_and_compare_list_each_version_with_its_skill(nightly, cli):
    listed = [row for row in cli("models", "--json")["versions"] if row["model"] == "nightly"]
    assert [row["champion"] for row in listed] == [False, False, True]
    verdict = nightly[2]["verdict"]["y"]
    assert listed[2]["skill"] == pytest.approx(1 - verdict["rmse"] / verdict["naive_rmse"])
    assert "nightly" in cli("compare")


def test_each_rollback_goes_one_champion_further_back(nightly, cli):
    cli("promote", "nightly", 2)
    assert [(cli("rollback", "nightly"), int(champion("nightly").version))[1] for _ in range(2)] == [3, 1]
    assert "no way back" in cli("rollback", "nightly", code=2)
    assert "no version 9" in cli("promote", "nightly", 9, code=2)
    cli("promote", "nightly", 3)


def test_new_columns_or_simulated_data_never_take_over_silently(cli, tmp_path):
    cli("train", *saved(tmp_path, plant(noise=3).drop(columns="b"), name="columns"))
    summary = cli("train", *saved(tmp_path, plant(seed=1), name="columns"), "--json")
    assert not summary["promoted"] and "it also needs 'b'" in summary["messages"][-1]
    assert "it also needs 'b'" in cli("promote", "columns", 2)
    recipe, data = saved(tmp_path, plant(seed=2, noise=0), name="columns")
    plant(seed=2, noise=0).assign(origin="simulated").to_csv(data, index=False)
    assert not cli("train", recipe, data, "--json")["promoted"]


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    recipe, data = saved(tmp_path_factory.mktemp("watched"), plant(), name="watched")
    train(str(recipe), data)
    return recipe


def test_monitor_judges_new_rows_alone(watched, cli, tmp_path):
    steady = cli("monitor", "watched", saved(tmp_path, pd.concat([plant(), plant(300, seed=1)]))[1], "--json")
    assert (steady["rows"], steady["alarms"]) == (300, [])
    assert steady["errors"][0]["rmse"] == pytest.approx(0.3, abs=0.04)


def test_monitor_tells_drift_without_a_measurement(watched, cli, tmp_path):
    moved = cli("monitor", "watched", saved(tmp_path, plant(seed=2).eval("b = b + 9").drop(columns="y"))[1], "--json")
    assert next(iter(moved["shifts"])) == "b" and moved["outside_domain"] > 0.9
    assert (len(moved["alarms"]), moved["errors"]) == (1, [])


def test_an_alarm_can_start_a_training(watched, tmp_path):
    _, changed = saved(tmp_path, plant(seed=3).eval("y = y + 2"))
    assert len(monitor("watched", changed, retrain_on=changed, retrain_recipe=str(watched)).alarms) == 2
    assert int(champion("watched").version) == 2


def test_only_new_content_is_trained_on(tmp_path):
    recipe, data = saved(tmp_path, plant(), name="unchanged")
    assert train(str(recipe), data, skip_unchanged=True).registration.version == 1
    assert train(str(recipe), data, skip_unchanged=True) is None
    saved(tmp_path, plant(seed=1), name="unchanged")
    assert train(str(recipe), data, skip_unchanged=True).registration.version == 2


def test_half_a_file_is_never_read(tmp_path):
    recipe, data = saved(tmp_path, plant(), name="changing")
    lines = plant(100, seed=1).to_csv(index=False).splitlines(keepends=True)

    def export_slowly():
        for line in lines[1:]:
            with data.open("a") as file:
                file.write(line)
            time.sleep(0.03)

    data.write_text(lines[0])
    (exporter := threading.Thread(target=export_slowly)).start()
    summary = train(str(recipe), data, skip_unchanged=True)
    exporter.join()
    assert client().get_run(summary.figures["run_id"]).data.metrics["rows_read"] == 100


def test_the_newest_table_of_a_folder_is_predicted(watched, tmp_path):
    saved(tmp_path, plant(100, seed=1))
    (tmp_path / "older.csv").write_text("a,b,c\n1,2,3\n")
    os.utime(tmp_path / "older.csv", (0, 0))
    predict("watched", tmp_path, tmp_path / "out" / "predicted.csv")
    expected = load_model("watched").predict(plant(100, seed=1))["y_pred"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out" / "predicted.csv")["y_pred"], expected)


def test_twelve_missed_runs_leave_one(tmp_path):
    (tmp_path / "jobs.toml").write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", EXAMPLE.read_text()))
    described = {deployment.name: deployment for deployment in deployments(tmp_path / "jobs.toml")}
    assert len(described) == 12
    fields = described["train"]._parameter_openapi_schema.properties
    assert all(field["description"] for field in fields.values()) and "recipe" in fields
    deployment = described["nightly-training"].apply()
    with get_client(sync_client=True) as prefect:
        times = [Scheduled(scheduled_time=datetime.now(UTC) - timedelta(days=days)) for days in range(12, 0, -1)]
        runs = [prefect.create_flow_run_from_deployment(deployment, state=s, tags=["auto-scheduled"]) for s in times]
        drop_missed_runs([deployment])
        assert [prefect.read_flow_run(run.id).state_name for run in runs] == ["Cancelled"] * 11 + ["Scheduled"]


@pytest.mark.parametrize("variable", ["PREFECT_API_URL", "MLFLOW_TRACKING_URI", "SOFTGAUGE_DASK_ADDRESS"])
def test_a_server_that_is_down_is_named(cli, tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, address := f"http://127.0.0.1:{free_port()}")
    assert f"{address} ({variable}) does not answer" in cli("train", *saved(tmp_path, plant(), name="down"), code=2)


def test_a_taken_port_is_named_and_other_hosts_need_a_token(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port}" in cli("serve", "any", "--port", port, code=2)
    assert "needs a token" in cli("serve", "any", "--host", "0.0.0.0", code=2)


def test_a_job_that_has_left_the_file_leaves_prefect(tmp_path):
    (tmp_path / "jobs.toml").write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", EXAMPLE.read_text()))
    kept, removed, foreign = (deployment.apply() for deployment in deployments(tmp_path / "jobs.toml")[-3:])
    drop_removed_jobs([kept, removed])
    drop_removed_jobs([kept])
    with get_client(sync_client=True) as prefect:
        assert {deployment.id for deployment in prefect.read_deployments()} & {kept, removed, foreign} == {
            kept,
            foreign,
        }
