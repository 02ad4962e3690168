"""The main flow on a site's servers gives the embedded run's numbers."""

import json
import os
from contextlib import ExitStack

import pandas as pd
import pytest
from helpers import FOREST, QUICK, own_environment, plant, run_apart, saved

from softgauge import load_model
from softgauge.flows.train import train
from softgauge.processes.process import child, free_port

CANDIDATES = QUICK | {"auto": {"model": "auto"}, "forest": FOREST | {"oob_importance": True}}


@pytest.fixture(scope="module")
def embedded(prefect_server, tmp_path_factory):
    recipe, data = saved(
        tmp_path_factory.mktemp("site"), plant(80).eval("y = y + c * c"), name="site", candidates=CANDIDATES
    )
    return recipe, data, train(str(recipe), data).figures


def assert_same_numbers(embedded, environment, output):
    recipe, data, expected = embedded
    summary = json.loads(run_apart(environment, "train", recipe, data, "--json"))
    assert (summary["winner"], summary["version"]) == (expected["winner"], 1)
    for name, scores in expected["scores"].items():
        assert summary["scores"][name]["y"] == pytest.approx(scores["y"], abs=1e-6)
    run_apart(environment, "predict", "site", data, "-o", output)
    here = load_model("site").predict(pd.read_csv(data))
    pd.testing.assert_frame_equal(pd.read_csv(output).filter(like="y_"), here.filter(like="y_"), atol=1e-6, rtol=0)


def test_on_an_mlflow_server_with_postgresql(embedded, postgres, tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"
    stores = ["--backend-store-uri", postgres, "--artifacts-destination", str(tmp_path / "artefacts")]
    command = ["mlflow", "server", *stores, "--port", str(port), "--workers", "1"]
    with child("site-mlflow", command, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}) as server:
        server.wait_for(f"{url}/health")
        variables = {"MLFLOW_TRACKING_URI": url, "PREFECT_API_URL": os.environ["PREFECT_API_URL"]}
        assert_same_numbers(embedded, own_environment(tmp_path / "home", **variables), tmp_path / "out.csv")
    assert not (tmp_path / "home" / "mlflow.db").exists()


def test_on_a_dask_cluster_of_two_workers(embedded, tmp_path):
    from distributed import Client, LocalCluster, get_task_stream

    with ExitStack() as stack:
        cluster = stack.enter_context(
            LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
        )
        ran = stack.enter_context(get_task_stream(stack.enter_context(Client(cluster, set_as_default=False))))
        variables = {
            "SOFTGAUGE_DASK_ADDRESS": cluster.scheduler_address,
            "PREFECT_API_URL": os.environ["PREFECT_API_URL"],
        }
        assert_same_numbers(embedded, own_environment(tmp_path / "home", **variables), tmp_path / "out.csv")
    assert len([task for task in ran.data if "on_one_core" in str(task["key"])]) == len(CANDIDATES) + 1  # a study
