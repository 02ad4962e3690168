"""`softgauge.fit`, the way in from a notebook."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, fitted, own_environment, plant, recipe_fields

from softgauge import InputError, fit, load_model
from softgauge.tracking.registry import champion
from softgauge.tracking.store import client

SCRIPT = """
import sys, numpy, pandas, softgauge
frame = pandas.DataFrame(numpy.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"]).eval("y = a - b / 3")
frame.loc[3, "y"] = None
result = softgauge.fit(frame, target="y")
result.model.predict(frame), repr(result), result.page().html()
print(sorted({name.partition(".")[0] for name in sys.modules} & {"mlflow", "prefect"}))
"""


def test_it_needs_no_server_workspace_or_file(tmp_path):
    environment = own_environment(tmp_path / "home")
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")
    assert not list(tmp_path.iterdir())


def test_a_result_shows_its_verdict_and_keeps_names_as_text(tmp_path):
    result = fitted(plant().rename(columns={"y": "<b>y"}), targets=["<b>y"])
    assert "'linear'" in str(result.verdict) and str(result.verdict) in repr(result)
    assert "<table>" in result._repr_html_() and "<b>" not in result._repr_html_()
    assert "Plotly" in result.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_index_of_times_categories_and_flags_are_columns_like_a_files():
    frame = plant(60).assign(grade=pd.Categorical(["A", "B"] * 30), on=[True, True, False] * 20)
    frame = frame.assign(y=frame["y"] + 3 * frame["on"], a=frame["a"].astype("Float64").drop(4))
    frame.index = pd.date_range("2024-01-01", periods=60, freq="h")
    result = fit(frame[::-1], target="y")
    assert list(result.held_out["time"]) == list(frame.index[-12:])
    answer = result.model.predict(frame)
    assert answer.index.equals(frame.index) and (answer["y_pred"] - frame["y"]).drop(frame.index[4]).std() < 0.5


def test_a_second_frame_is_joined_by_the_recipe():
    frame = plant(60).assign(time=pd.date_range("2024-01-01", periods=60, freq="h"))
    join = {"by": "time", "inputs": "process", "targets": "lab"}
    recipe = recipe_fields(frame, columns={"time": {"role": "time"}}, join=join)
    assert fit(frame[["time", "y"]], process=frame.drop(columns="y"), recipe=recipe).scores == (
        fit(frame, recipe=recipe).scores
    )


def test_register_names_the_model_and_logs_its_run():
    result = fitted(plant())
    assert repr(result.register("renamed")) == "Version 1 is now the champion. It is the first version."
    assert load_model("renamed").recipe.name == "renamed"
    np.testing.assert_array_equal(
        *(model.predict(plant())["y_pred"] for model in (load_model("renamed"), result.model))
    )
    assert client().get_run(champion("renamed").run_id).data.metrics["rmse/y"] == result.verdict["y"]["rmse"]


def test_as_published_gives_no_model():
    result = fit(plant(), recipe=recipe_fields(plant(), published={"split": {"test": 0.3}}), as_published=True)
    assert len(result.held_out) == 60 and repr(result).startswith("As published")
    with pytest.raises(InputError, match="No model is registered"):
        result.register("flattered")
    assert champion("flattered") is None


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (plant(), {}, "Give either `target`"),
        (plant(), {"target": "y", "recipe": {"candidates": QUICK}}, "`recipe` alone"),
        (plant(), {"targt": "y"}, "Did you mean 'target'"),
        (plant(), {"target": "yy"}, "no column 'yy'"),
        (plant()[:0], {"target": "y"}, "no rows"),
        ("plant.csv", {"target": "y"}, "must be a DataFrame"),
    ],
    ids=range(6),
)
def test_a_wrong_call_is_named(frame, options, message):
    with pytest.raises(InputError, match=message):
        fit(frame, **options)
