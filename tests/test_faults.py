"""Commands in processes and workspaces of their own, when things go wrong."""

import errno
import json
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import psutil
import pytest
from helpers import QUICK, SOFTGAUGE, own_environment, plant, run_apart, saved
from servers import all_gone, eventually

from softgauge.flows.train import train
from softgauge.tracking import flavour
from softgauge.tracking.history import versions
from softgauge.tracking.store import client


def query(database, statement):
    with closing(sqlite3.connect(database)) as connection:
        return sorted(value for (value,) in connection.execute(statement))


def hear_ctrl_c():
    """A suite started in the background hands down that Ctrl-C is ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """A workspace in which two first trainings ran at once: its folder, their files and their summaries."""
    folder = tmp_path_factory.mktemp("twins")
    environment, files = own_environment(folder / "home"), saved(folder, plant())
    with ThreadPoolExecutor(2) as pool:
        summaries = list(pool.map(lambda _: json.loads(run_apart(environment, "train", *files, "--json")), range(2)))
    return shutil.move(folder / "home", folder / "moved"), files, summaries


def test_two_first_runs_at_once_both_finish(twins):
    assert sorted(summary["version"] for summary in twins[2]) == [1, 2]


def test_a_moved_workspace_predicts_from_its_new_place(twins, tmp_path):
    home, (_, data), _ = twins
    run_apart(own_environment(home), "predict", "plant", data, "-o", tmp_path / "out.csv")
    assert (pd.read_csv(tmp_path / "out.csv")["y_pred"] - plant()["y"]).std() < 0.35
    assert all(uri.startswith(home.as_uri()) for uri in query(home / "mlflow.db", "SELECT artifact_uri FROM runs"))
    assert not home.with_name("home").exists()


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="Windows cannot send these signals")
def test_killed_runs_leave_no_server_and_the_next_run_marks_them(twins, tmp_path):
    home, files, _ = twins
    environment = own_environment(home)
    slow = saved(tmp_path, plant(600, seed=1), candidates=QUICK | {"auto": {"model": "auto"}})
    for ending in (signal.SIGINT, signal.SIGKILL):
        with subprocess.Popen(
            [*SOFTGAUGE, "train", *slow], env=environment, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c
        ) as run:
            assert any("Tuning" in line for line in run.stderr)
            servers = psutil.Process(run.pid).children(recursive=True)
            run.send_signal(ending)
            assert "Traceback" not in run.stderr.read()
        eventually(lambda servers=servers: all_gone(servers), 30)
    assert json.loads(run_apart(environment, "train", *files, "--json"))["version"] == 3
    assert query(home / "mlflow.db", "SELECT status FROM runs WHERE status != 'FINISHED'") == ["KILLED"] * 2
    assert query(home / "prefect/prefect.db", "SELECT state_type FROM flow_run") == ["COMPLETED"] * 3 + ["CRASHED"] * 2


@pytest.mark.usefixtures("prefect_server")
def test_a_full_disk_leaves_the_champion_and_no_half_version(cli, tmp_path, monkeypatch):
    def run_out_of_space(model, path):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    recipe, data = saved(tmp_path, plant(), name="full")
    first = train(str(recipe), data)
    with monkeypatch.context() as patched:
        patched.setattr(flavour, "write_model", run_out_of_space)
        assert "No space left" in cli("train", recipe, data, code=1)
    assert list(versions(["full"])["champion"]) == [True]
    runs = client().search_runs([client().get_run(first.figures["run_id"]).info.experiment_id], "tags.job = 'train'")
    assert [run.info.status for run in runs] == ["FAILED", "FINISHED"]
    assert train(str(recipe), data).registration.version == 2
