"""What people do to MLflow's store behind softgauge's back, each in a workspace of its own."""

import json
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from alembic.script import ScriptDirectory
from click.testing import CliRunner
from helpers import fitted, plant, saved
from mlflow.cli import gc
from mlflow.entities import ViewType
from mlflow.pyfunc.scoring_server import invocations
from mlflow.store.db.utils import _get_alembic_config
from servers import eventually
from sqlalchemy import Engine, event

from softgauge import InputError, load_model
from softgauge.flows.predict import predict
from softgauge.flows.registry import promote, rollback
from softgauge.flows.train import train
from softgauge.tracking import registry, store
from softgauge.tracking.history import champion_errors, versions
from softgauge.tracking.runs import start_run
from softgauge.tracking.store import client
from softgauge.workspace import recipe_lock, tracking_uri

ROWS = plant(5, seed=9)


@pytest.fixture(scope="module")
def result():
    return fitted(plant(60))


@pytest.fixture(scope="module")
def stored(result, tmp_path_factory):
    """A workspace with two versions of 'plant'. The first is the champion."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOFTGAUGE_HOME", str(folder := tmp_path_factory.mktemp("stored")))
        assert [result.register().promoted for _ in range(2)] == [True, False]
    return folder


@pytest.fixture
def home(stored, tmp_path, monkeypatch):
    monkeypatch.setenv("SOFTGAUGE_HOME", str(shutil.copytree(stored, tmp_path / "home")))
    return tmp_path / "home"


def reigning(name="plant"):
    return int(registry.champion(name).version)


def collect_garbage():
    uri = tracking_uri()
    with tracking_at(uri):
        done = CliRunner().invoke(gc, ["--backend-store-uri", uri, "--tracking-uri", uri], catch_exceptions=False)
    assert "permanently deleted" in done.output


@contextmanager
def tracking_at(uri):
    """MLflow's own functions take the store from a global, which it also writes into the environment."""
    mlflow.set_tracking_uri(uri)
    try:
        yield
    finally:
        mlflow.set_tracking_uri(None)


def loaded_by_mlflow(name="plant"):
    with tracking_at(tracking_uri()):
        return mlflow.pyfunc.load_model(f"models:/{name}@champion")


def assert_predicts(result, name="plant"):
    for model in (load_model(name), loaded_by_mlflow(name)):
        np.testing.assert_allclose(model.predict(ROWS)["y_pred"], result.model.predict(ROWS)["y_pred"])


def as_stored_earlier(name):
    """A champion whose files lie in its run."""
    source = client().get_model_version_download_uri("plant", "1").removeprefix("file://")
    with start_run(name, name, {"job": "train"}) as run:
        client().log_artifacts(run.id, source, "model")
    client().create_registered_model(name)
    for replaced in ("2", "1"):
        tags = {"winner": "linear", "decision": "", "promoted": "True", "replaced": replaced}
        client().create_model_version(name, f"{client().get_run(run.id).info.artifact_uri}/model", run.id, tags)
    client().set_registered_model_alias(name, "champion", "1")
    return run


def ways_back(name):
    for _ in range(5):
        try:
            rollback(name)
        except InputError as error:
            assert "no way back" in str(error)
            return
        yield reigning(name)


@pytest.mark.usefixtures("prefect_server", "home")
def test_rollback_undoes_each_promotion_once_and_waits_for_no_training():
    with recipe_lock("plant"):
        promote("plant", 2)
        promote("plant", 1)
        assert list(ways_back("plant")) == [2, 1]


@pytest.mark.usefixtures("prefect_server", "home")
def test_rollback_follows_earlier_tags_and_passes_over_what_is_deleted(result):
    as_stored_earlier("earlier")
    assert list(ways_back("earlier")) == [2]
    registry.crown("plant", 2)
    client().set_registered_model_alias("plant", "champion", result.register().version)  # as in MLflow's UI
    client().delete_model_version("plant", "2")
    shutil.rmtree(registry.champion("plant").source.removeprefix("file://"))
    with pytest.raises(InputError, match=r"files of version 3 .* are gone"):
        load_model("plant")
    assert list(ways_back("plant")) == [1]


@pytest.mark.usefixtures("home")
def test_a_training_promotes_only_once_a_change_by_hand_is_over(result):
    with ThreadPoolExecutor(1) as pool:
        with registry.promotion_lock("plant"):
            training = pool.submit(result.register)
            eventually(lambda: len(client().search_logged_models(["1"])) == 3)
            client().delete_registered_model_alias("plant", "champion")
        assert training.result().promoted


@pytest.mark.usefixtures("prefect_server", "home")
def test_work_goes_on_after_experiments_and_models_are_deleted(tmp_path):
    recipe, data = saved(tmp_path, plant(60))
    train(str(recipe), data)
    promote("plant", 2)
    for name in ("plant", "plant in use"):
        client().delete_experiment(client().get_experiment_by_name(name).experiment_id)
    assert versions()["skill"].notna().all()
    predict("plant", data, tmp_path / "out.csv")
    assert train(str(recipe), data, skip_unchanged=True).registration.version == 4
    assert len(client().search_experiments(ViewType.DELETED_ONLY)) == 2
    client().delete_registered_model("plant")
    assert train(str(recipe), data, skip_unchanged=True).registration.promoted


@pytest.mark.usefixtures("home")
def test_a_run_that_is_deleted_under_way_says_so():
    with pytest.raises(InputError, match="deleted in MLflow"), start_run("plant", "doomed", {}) as run:
        client().delete_experiment(run.experiment)
        run.log(metrics={"skill": 1})


def test_gc_spares_every_version(result, home, monkeypatch):
    earlier = as_stored_earlier("earlier")
    store._connect.cache_clear()  # as for the next command
    client().delete_run(registry.champion("plant").run_id)
    collect_garbage()
    assert_predicts(result)
    for experiment in ("1", earlier.experiment):
        client().delete_experiment(experiment)
    collect_garbage()
    monkeypatch.setenv("SOFTGAUGE_HOME", str(home.rename(home.with_name("moved"))))
    for name in ("plant", "earlier"):
        assert_predicts(result, name)
    assert len(versions()) == 4 and len(champion_errors()) == 2
    assert result.register().version == 3


@pytest.mark.usefixtures("prefect_server", "home")
def test_a_copy_works_under_any_name_and_outlives_its_original(result):
    client().copy_model_version("models:/plant/1", name := 'Bob\'s "best" 100%?')
    promote(name, 1)
    client().delete_registered_model("plant")
    assert load_model(name).predict(ROWS).equals(result.model.predict(ROWS))
    assert list(versions().dropna(subset="skill")["model"]) == [name]


def test_other_peoples_models_are_left_alone(result, home, cli):
    for name in ("Bob's model", "bobs"):
        client().create_registered_model(name)
        client().create_model_version(name, home.as_uri())
        client().set_registered_model_alias(name, "champion", "1")
    assert registry.model_names() == list(champion_errors()["model"]) == ["plant"]
    assert "Bob" not in cli("models")
    for use in (load_model, result.register):
        with pytest.raises(InputError, match="not softgauge's"):
            use("bobs")
    assert len(client().search_model_versions("name = 'bobs'")) == 1


@pytest.mark.parametrize(
    ("folder", "variables"),
    [
        ("restored", {"SOFTGAUGE_HOME": "{}", "MLFLOW_TRACKING_URI": "sqlite:///{}/../restored/mlflow.db"}),
        ("restored", {"MLFLOW_TRACKING_URI": "sqlite:///{}/mlflow.db"}),
        ("my%20plant", {"SOFTGAUGE_HOME": "{}"}),
        ("which? #2 厂", {"SOFTGAUGE_HOME": "{}", "MLFLOW_TRACKING_URI": "sqlite:///{}/mlflow.db"}),
    ],
)
def test_a_restored_workspace_uses_its_own_files(result, stored, tmp_path, monkeypatch, folder, variables):
    restored = shutil.copytree(stored, tmp_path / folder)
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value.format(restored))
    registry.crown("plant", result.register().version)
    assert all(version.source.startswith(restored.as_uri()) for version in client().search_model_versions())
    assert len(list(restored.rglob("model.zip"))) == 3 and list(tmp_path.iterdir()) == [restored]
    assert load_model("plant").predict(ROWS).equals(result.model.predict(ROWS))


@pytest.mark.parametrize("is_older", [True, False])
def test_another_schema_is_named_with_its_cure(home, cli, is_older):
    scripts = ScriptDirectory.from_config(_get_alembic_config(""))
    revision = scripts.get_revision("head").down_revision if is_older else "0123456789ab"
    with closing(sqlite3.connect(home / "mlflow.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = ?", [revision])
    assert f'mlflow db upgrade "sqlite:///{home}/mlflow.db"' in cli("models", code=2)


def test_a_damaged_database_is_named_with_its_cure(home, cli):
    (home / "mlflow.db").write_bytes(b"lost" * 1000)
    assert "backup" in cli("models", code=2)


@pytest.mark.usefixtures("home")
def test_a_full_database_is_named_with_its_cure():
    def forbid_growth(connection):
        connection.exec_driver_sql("PRAGMA max_page_count = 1")

    with pytest.raises(OSError, match=r"No space left.* Free some"), start_run("plant", "full", {}) as run:
        event.listen(Engine, "engine_connect", forbid_growth)
        try:
            run.log(params={f"p{n}": "x" * 5000 for n in range(100)})
        finally:
            event.remove(Engine, "engine_connect", forbid_growth)


def test_a_refused_password_is_named_with_its_cure(cli, monkeypatch):
    class Gate(BaseHTTPRequestHandler):
        """A proxy that lets nobody through."""

        def do_GET(self):
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Gate) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://bob:hunter2@127.0.0.1:{server.server_port}")
        try:
            said = cli("models", code=2)
        finally:
            server.shutdown()
    assert "MLFLOW_TRACKING_PASSWORD" in said and "hunter2" not in said


@pytest.mark.usefixtures("home")
@pytest.mark.parametrize("grades", [["01", "02"], ["1.1", "1.10"], ["1", "2"]])
def test_mlflows_scoring_keeps_a_category_that_looks_like_a_number(grades):
    frame = plant(60).assign(grade=grades * 30, y=lambda rows: rows["y"] + [0, 5] * 30)
    (result := fitted(frame)).register("graded")
    model, rows = loaded_by_mlflow("graded"), frame.drop(columns="y")[:4]
    bodies = [
        (rows.to_csv(index=False), "text/csv"),
        (json.dumps({"dataframe_records": rows.to_dict("records")}), "application/json"),
        (json.dumps({"inputs": rows.to_dict("list")}), "application/json"),
    ]
    for body, kind in bodies:
        answer = json.loads(invocations(body, kind, model, model.metadata.get_input_schema()).response)
        pd.testing.assert_frame_equal(
            pd.DataFrame(answer["predictions"]), result.model.predict(rows), check_dtype=False
        )
    if len(set(map(float, grades))) == 2:  # a program may have read them as numbers
        assert model.predict(rows.astype({"grade": int})).equals(result.model.predict(rows))


@pytest.mark.usefixtures("home")
def test_charts_are_logged_in_the_report_alone():
    logged = {file.path for file in client().list_artifacts(registry.champion("plant").run_id)}
    assert "report.html" in logged and "figures" not in logged
