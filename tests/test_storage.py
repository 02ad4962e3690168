"""Stored models. Those under stored/ were written by the first release of each format, on invented rows."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, fitted, plant
from sklearn.base import clone

from softgauge import InputError, load_model
from softgauge.estimators.extraction import fit_formula
from softgauge.evaluation.catalogue import make_estimator
from softgauge.schemas.method import Candidate
from softgauge.simulators import hot_metal_silicon
from softgauge.storage.archive import read_model, write_model
from softgauge.storage.kinds import KINDS
from softgauge.tracking import flavour
from softgauge.tracking.registry import champion

STORED = Path(__file__).parent / "stored"
ANSWERS = json.loads((STORED / "answers.json").read_bytes())  # the last five rows, as first given
ROWS = pd.read_csv(STORED / "rows.csv")


def stored_file(name, format):
    [path] = STORED.glob(f"format{format}/{name}.*")
    return path.read_bytes()


@pytest.mark.parametrize("path", sorted(STORED.glob("format*/*")), ids=lambda path: path.name)
def test_a_stored_model_answers_as_it_did(path):
    rows = ROWS.assign(a=ROWS["a"] + 0.1)
    rows.loc[44, "c"], rows.loc[46, "b"] = np.nan, 8
    answer = read_model(path.read_bytes()).predict(rows).tail(5)
    for column, expected in ANSWERS[path.stem].items():
        assert list(answer[column]) == pytest.approx(expected, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize("path", sorted(STORED.glob("format2/*")), ids=lambda path: path.name)
def test_a_stored_models_explanation_adds_up(path):
    answer = (model := read_model(path.read_bytes())).explain(ROWS).tail(5)
    for name in model.recipe.targets:
        assert list(answer.filter(regex=f"^{name}_from_").sum(axis=1)) == pytest.approx(list(answer[f"{name}_pred"]))


@pytest.mark.parametrize("format", [1, 2])
def test_a_stored_model_still_knows_its_rows(format):
    model = read_model(stored_file("svr", format))
    assert list(model.is_new(pd.concat([ROWS[:3], ROWS[:2].assign(y=0.0)]))) == [False] * 3 + [True] * 2


def test_the_stored_models_hold_every_kind_of_part_and_name_no_class():
    manifests = "".join(zipfile.ZipFile(path).read("manifest.json").decode() for path in STORED.glob("format2/*"))
    assert set(re.findall(r'^ +"kind": "([a-z ]+)"', manifests, re.MULTILINE)) >= KINDS.keys()
    assert not re.search(r"(?i)softgauge|sklearn|numpy|optimizer|velocit", manifests)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("mean", {"strategy": "median"}),
        ("linear", {"fit_intercept": False}),
        ("forest", {"n_estimators": 5, "max_leaf_nodes": 9}),
        *(("svr", {"kernel": kernel, "coef0": 0.5}) for kernel in ("rbf", "linear", "poly", "sigmoid")),
        ("knn", {"algorithm": "ball_tree", "p": 3}),
        ("knn", {"metric": "cosine", "weights": "uniform"}),
        ("adaboost", {"n_estimators": 12}),
        ("network", {"solver": "sgd", "activation": "tanh", "hidden_layer_sizes": [5, 3]}),
        ("network", {"loss": "poisson", "activation": "relu", "hidden_layer_sizes": [5]}),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_formula_predicts_as_scikit_learn_does(model, settings):
    X, y = plant(400)[["a", "b", "c"]].to_numpy(), plant(400)["y"].to_numpy()
    estimator = make_estimator(Candidate(model=model, settings=settings), seed=0)
    expected = clone(estimator).fit(X[:100], y[:100]).predict(X[100:])
    np.testing.assert_allclose(fit_formula(estimator, X[:100], y[:100]).predict(X[100:]), expected, atol=1e-9)


def zipped(name, text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, text)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped("manifest.json", '{"format": 99}'), "format 99"),
        (zipped("other.txt", ""), "none of softgauge's"),
        (stored_file("linear", 1)[:3000], "damaged"),
    ],
    ids=["later", "foreign", "cut short"],
)
def test_a_file_that_cannot_be_read_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        read_model(content)


@pytest.mark.parametrize(
    "candidate",
    [
        {"model": "network", "settings": {"solver": "sgd", "hidden_layer_sizes": [8], "learning_rate_init": 0.05}},
        {"model": "knn", "settings": {"algorithm": "ball_tree"}},
    ],
    ids=lambda candidate: candidate["model"],
)
def test_a_champion_with_unusual_settings_loads_and_can_be_replaced(candidate):
    name = f"unusual-{candidate['model']}"
    result = fitted(plant(), candidates={"naive": QUICK["naive"], "odd": candidate})
    assert result.winner == "odd" and result.register(name).promoted
    pd.testing.assert_frame_equal(load_model(name).predict(plant()), result.model.predict(plant()))
    assert fitted(plant(seed=1)).register(name).version == 2


def test_a_recipe_that_joins_by_an_optional_time_loads_without_it(tmp_path):
    frame = hot_metal_silicon.simulate(80).drop(columns="time")
    fields = {"join": {"by": "time", "inputs": "process", "targets": "assays"}, "targets": ["si"]}
    model = fitted(frame, columns={"time": {"role": "time", "optional": True}}, **fields).model
    write_model(model, tmp_path / "model")
    pd.testing.assert_frame_equal(read_model((tmp_path / "model").read_bytes()).predict(frame), model.predict(frame))


def test_a_recipe_that_needs_an_absent_optional_column_is_refused_before_tuning():
    with pytest.raises(InputError, match=r"without the optional columns.*role 'group'"):
        fitted(plant(), columns={"well": {"role": "group", "optional": True}}, split={"kind": "group"})


def test_a_model_that_reads_back_wrong_is_not_registered(monkeypatch):
    other = fitted(plant(seed=1)).model
    monkeypatch.setattr(flavour, "write_model", lambda _, path: write_model(other, path))
    with pytest.raises(AssertionError, match="stored model's answer"):
        fitted(plant()).register("misread")
    assert champion("misread") is None


def test_a_damaged_champion_does_not_block_retraining():
    fitted(plant()).register("damaged")
    Path(champion("damaged").source.removeprefix("file://"), "data/model.zip").write_bytes(b"lost")
    registration = fitted(plant()).register("damaged")
    assert registration.promoted and "champion does not load" in str(registration)
