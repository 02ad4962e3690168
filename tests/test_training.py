"""The main flow, on real Prefect and MLflow."""

import os
import re
from pathlib import Path

import httpx
import mlflow
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, plant, saved
from prefect.client.orchestration import get_client
from servers import eventually

from softgauge import fit, load_model
from softgauge.cli import main
from softgauge.flows.train import train
from softgauge.tracking.registry import champion
from softgauge.tracking.runs import key
from softgauge.tracking.store import client
from softgauge.workspace import tracking_uri

pytestmark = pytest.mark.usefixtures("prefect_server")


def artefacts(run_id, folder=None):
    return {artefact.path for artefact in client().list_artifacts(run_id, folder)}


FRAME = plant().assign(c=lambda f: (10 * f["c"]).astype(int), grade=["A", "B"] * 100, b=lambda f: f["b"].drop(3))


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    """A drafted recipe's table, and what `train` said of it."""
    folder = tmp_path_factory.mktemp("tracked")
    _, data = saved(folder, FRAME)
    main(["init", str(data), "--name", "tracked", "--target", "y", "-o", str(folder / "drafted.toml")])
    return data, train(str(folder / "drafted.toml"), data).figures


def test_a_training_is_tracked_with_its_data_and_its_candidates(tracked):
    _, summary = tracked
    run = client().get_run(summary["run_id"])
    assert (run.info.status, champion("tracked").run_id) == ("FINISHED", summary["run_id"])
    assert run.data.metrics["rmse/y"] == summary["verdict"]["y"]["rmse"] == pytest.approx(0.3, abs=0.1)
    assert run.data.tags["data_sha256"].startswith(run.inputs.dataset_inputs[0].dataset.digest)
    assert artefacts(run.info.run_id) == {"data", "held_out.csv", "recipe.toml", "report.html"}
    children = client().search_runs([run.info.experiment_id], f"tags.mlflow.parentRunId = '{run.info.run_id}'")
    assert {child.info.run_name for child in children} == summary["scores"].keys()
    assert all(artefacts(child.info.run_id) == {"trials.json"} for child in children)


def test_the_steps_show_as_prefect_tasks(tracked):
    flow_run = client().get_run(tracked[1]["run_id"]).data.tags["prefect_flow_run"]
    with get_client(sync_client=True) as prefect:
        assert f"mlflow:{tracked[1]['run_id']}" in prefect.read_flow_run(flow_run).tags
    steps = {"ingest", "diagnose", "split", "tune auto", "tune linear", "refit the winner", "register the model"}

    def shown():
        wanted = {"flow_runs": {"id": {"any_": [flow_run]}}}
        tasks = httpx.post(f"{os.environ['PREFECT_API_URL']}/task_runs/filter", json=wanted).json()
        return {task["name"].rpartition("-")[0] for task in tasks}

    eventually(lambda: steps <= shown(), 30)


def test_fit_gives_the_commands_numbers(tracked, cli, tmp_path):
    data, summary = tracked
    result = fit(FRAME, target="y")
    assert (result.winner, result.baseline) == (summary["winner"], summary["baseline"])
    assert result.verdict["y"] == pytest.approx(summary["verdict"]["y"], abs=1e-9)
    for name, scores in summary["scores"].items():
        assert result.scores[name]["y"] == pytest.approx(scores["y"], abs=1e-9)
    cli("predict", "tracked", data, "-o", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv").filter(like="y_")
    pd.testing.assert_frame_equal(result.model.predict(FRAME).filter(like="y_"), written, atol=1e-9, rtol=0)


def test_mlflow_loads_the_model_and_is_not_sent_to_an_index_for_us(tracked):
    mlflow.set_tracking_uri(tracking_uri())
    loaded = mlflow.pyfunc.load_model("models:/tracked@champion")
    assert loaded.metadata.signature and loaded.input_example is not None
    np.testing.assert_allclose(loaded.predict(FRAME)["y_pred"], load_model("tracked").predict(FRAME)["y_pred"])
    requirements = Path(mlflow.pyfunc.get_model_dependencies("models:/tracked@champion")).read_text()
    assert "scikit-learn==" in requirements and "softgauge" not in requirements


def test_a_prediction_never_replaces_its_input(tracked, cli):
    assert "is an input" in cli("predict", "tracked", tracked[0], "-o", tracked[0], code=2)


def test_odd_names_stay_whole_distinct_and_text(cli, tmp_path):
    targets = ["Si(%)", "Si[%]", "宽度[mm]"]
    frame = plant(60).rename(columns={"a": "</script><b>x</b>", "b": "=1+1"})
    frame = frame.assign(**{name: frame["y"] * n for n, name in enumerate(targets, 1)}).drop(columns="y")
    long_names = [f"{'a very long tag name ' * 15}{n}" for n in range(500)]
    frame = frame.join(pd.DataFrame(np.random.default_rng(0).normal(size=(60, 500)), columns=long_names))
    summary = cli("train", *saved(tmp_path, frame, name="odd", targets=targets), "--json")
    metrics = client().get_run(summary["run_id"]).data.metrics
    assert len({metrics[key("rmse", name)] for name in targets}) == 3
    page = Path(summary["report"]).read_text(encoding="utf-8").partition("<body>")[2]
    assert "宽度[mm]" in page and "<b>x" not in page and not re.search(r"(src|href)=", page)
    cli("predict", "odd", tmp_path / "data.csv", "-o", tmp_path / "out.csv")
    assert {f"{name}_pred" for name in targets} <= set(pd.read_csv(tmp_path / "out.csv"))


def test_as_published_is_labelled_and_registers_nothing(cli, tmp_path):
    files = saved(tmp_path, plant(), name="published", published={"split": {"test": 0.3}})
    summary = cli("train", *files, "--as-published", "--json")
    assert (summary["version"], summary["as_published"], champion("published")) == (None, True, None)
    assert client().get_run(summary["run_id"]).data.tags["protocol"] == "as-published"
    assert "As published" in Path(summary["report"]).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        ({"grid": {"max_dept": [1]}}, "Did you mean 'max_depth'?"),
        ({"settings": {"max_features": "most"}}, "max_features"),
    ],
)
def test_a_wrong_setting_is_the_users_to_mend(cli, tmp_path, candidate, message):
    files = saved(tmp_path, plant(), name="wrong", candidates=QUICK | {"forest": {"model": "forest"} | candidate})
    assert message in cli("train", *files, code=2)
    assert champion("wrong") is None
