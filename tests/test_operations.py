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
from softgauge.schemas.jobs import EXAMPLE
from softgauge.servers.process import free_port
from softgauge.tracking.registry import champion
from softgauge.tracking.store import client

pytestmark = pytest.mark.usefixtures("prefect_server")


def test_a_nightly_job_gets_its_chance_once_enough_rows_have_gathered(cli, tmp_path):
    frame = pd.concat([plant(100).eval("y = y + c"), plant(60, seed=1).eval("y = y + 3 * c")])
    summaries = [
        cli("train", *saved(tmp_path, frame[:rows], name="nightly", split={"kind": "time"}), "--json")
        for rows in (100, 110, 160)
    ]
    assert [summary["promoted"] for summary in summaries] == [True, False, True]
    assert "softgauge promote nightly 2" in summaries[1]["messages"][-1]
    decided = client().get_run(summaries[2]["run_id"]).data.metrics
    assert decided["promotion_rows"] == 32 and decided["promotion_relative_rmse"] < 1

    cli("promote", "nightly", 2)
    assert [(cli("rollback", "nightly"), int(champion("nightly").version))[1] for _ in range(2)] == [3, 1]
    assert "no way back" in cli("rollback", "nightly", code=2)
    assert "no version 9" in cli("promote", "nightly", 9, code=2)
    listed = [row for row in cli("models", "--json")["versions"] if row["model"] == "nightly"]
    assert [row["champion"] for row in listed] == [True, False, False]
    assert listed[2]["skill"] == decided["skill"]
    assert "nightly" in cli("compare")


def test_new_columns_or_simulated_data_never_take_over_silently(cli, tmp_path):
    cli("train", *saved(tmp_path, plant(noise=3).drop(columns="b"), name="columns"))
    summary = cli("train", *saved(tmp_path, plant(seed=1), name="columns"), "--json")
    assert not summary["promoted"] and "it also needs 'b'" in summary["messages"][-1]
    assert "it also needs 'b'" in cli("promote", "columns", 2)
    recipe, data = saved(tmp_path, plant(seed=2, noise=0), name="columns")
    plant(seed=2, noise=0).assign(origin="simulated").to_csv(data, index=False)
    assert not cli("train", recipe, data, "--json")["promoted"]


def test_monitor_tells_drift_and_error_and_can_retrain(cli, tmp_path):
    recipe, data = saved(tmp_path, plant(), name="watched")
    cli("train", recipe, data)

    def watch(frame):
        return cli("monitor", "watched", saved(tmp_path / "new", frame)[1], "--json")

    assert watch(plant())["rows"] == 0
    steady = watch(pd.concat([plant(), plant(300, seed=1)]))
    assert (steady["rows"], steady["alarms"]) == (300, [])
    assert steady["errors"][0]["rmse"] == pytest.approx(0.3, abs=0.04)
    moved = watch(plant(seed=2).eval("b = b + 9").drop(columns="y"))
    assert next(iter(moved["shifts"])) == "b" and moved["outside_domain"] > 0.9
    assert (len(moved["alarms"]), moved["errors"]) == (1, [])

    _, changed = saved(tmp_path / "new", plant(seed=3).eval("y = y + 2"))
    assert len(monitor("watched", changed, retrain_on=changed, retrain_recipe=str(recipe)).alarms) == 2
    assert int(champion("watched").version) == 2


def test_only_new_content_is_trained_on_and_never_half_a_file(tmp_path):
    recipe, data = saved(tmp_path, plant(), name="changing")
    assert train(str(recipe), data, skip_unchanged=True).version == 1
    assert train(str(recipe), data, skip_unchanged=True) is None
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
    assert client().get_run(summary.run_id).data.metrics["rows_read"] == 100

    (tmp_path / "older.csv").write_text("a,b,c\n1,2,3\n")
    os.utime(tmp_path / "older.csv", (0, 0))
    predict("changing", tmp_path, tmp_path / "out" / "predicted.csv")
    expected = load_model("changing").predict(plant(100, seed=1))["y_pred"]
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out" / "predicted.csv")["y_pred"], expected)


def test_twelve_missed_runs_leave_one(tmp_path):
    (tmp_path / "jobs.toml").write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", EXAMPLE.read_text()))
    described = {deployment.name: deployment for deployment in deployments(tmp_path / "jobs.toml")}
    assert len(described) == 9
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
