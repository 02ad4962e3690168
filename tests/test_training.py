"""The main flow, on real Prefect and MLflow."""

import re
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from helpers import FOREST, QUICK, plant, saved
from prefect.client.orchestration import get_client

from softgauge.tracking.registry import champion
from softgauge.tracking.runs import key
from softgauge.tracking.store import client
from softgauge.workspace import tracking_uri

pytestmark = pytest.mark.usefixtures("prefect_server")


def artefacts(run_id, folder=None):
    return {artefact.path for artefact in client().list_artifacts(run_id, folder)}


def test_a_training_is_tracked_registered_and_loadable(cli, tmp_path):
    frame = plant().assign(c=lambda f: (10 * f["c"]).astype(int), grade=["A", "B"] * 100)
    frame.loc[3, "b"] = np.nan
    recipe, data = saved(tmp_path, frame, name="tracked", candidates=QUICK | {"forest": FOREST})
    summary = cli("train", recipe, data, "--json")
    assert [summary[field] for field in ("version", "promoted", "winner", "baseline")] == [1, True, "linear", "naive"]
    assert summary["scores"]["linear"]["y"]["rmse"] == pytest.approx(0.3, abs=0.1)

    run = client().get_run(summary["run_id"])
    assert (run.info.status, champion("tracked").run_id) == ("FINISHED", summary["run_id"])
    assert run.data.metrics["rmse/y"] == summary["scores"]["linear"]["y"]["rmse"]
    assert run.data.tags["data_sha256"].startswith(run.inputs.dataset_inputs[0].dataset.digest)
    assert artefacts(run.info.run_id) == {"data", "figures", "held_out.csv", "model", "recipe.toml", "report.html"}
    children = client().search_runs([run.info.experiment_id], f"tags.mlflow.parentRunId = '{run.info.run_id}'")
    assert {child.info.run_name for child in children} == {"naive", "linear", "forest"}
    assert all(artefacts(child.info.run_id) == {"trials.json"} for child in children)
    with get_client(sync_client=True) as prefect:
        assert f"mlflow:{run.info.run_id}" in prefect.read_flow_run(run.data.tags["prefect_flow_run"]).tags

    cli("predict", "tracked", data, "-o", tmp_path / "out.csv")
    mlflow.set_tracking_uri(tracking_uri())
    loaded = mlflow.pyfunc.load_model("models:/tracked@champion")
    assert loaded.metadata.signature and loaded.input_example is not None
    np.testing.assert_allclose(loaded.predict(frame)["y_pred"], pd.read_csv(tmp_path / "out.csv")["y_pred"])
    assert "is an input" in cli("predict", "tracked", data, "-o", data, code=2)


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
