"""What all flows share: recipes by a model's name, pasted paths, advice, and work on Dask."""

from pathlib import Path

import pytest
from helpers import fitted, plant, saved
from prefect import flow
from prefect.context import TaskRunContext

from softgauge.flows.recipes import find_recipe
from softgauge.flows.refusals import advice, as_meant
from softgauge.flows.train import train
from softgauge.flows.workers import task_runner
from softgauge.schemas.errors import InputError
from softgauge.tasks.step import AsTasks


def test_a_models_name_gives_its_champions_recipe(cli, tmp_path):
    fitted(plant(60), seed=7).register("named")
    assert find_recipe("model:named")[0].seed == 7
    assert "none.csv is not there" in cli("train", "named", tmp_path / "none.csv", code=2)
    assert "Did you mean 'named'?" in cli("train", "namde", tmp_path, code=2)


def test_a_flow_raises_its_refusal_to_a_caller(prefect_server, tmp_path):
    recipe, _ = saved(tmp_path, plant(60))
    with pytest.raises(InputError, match="is not there"):
        train(str(recipe), tmp_path / "none.csv")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (Path(' "/plant/May 2.csv"\r\n'), Path("/plant/May 2.csv")),
        (Path("“/plant/a.csv”"), Path("/plant/a.csv")),
        (Path("/plant/Bob's"), Path("/plant/Bob's")),
        ("process = '/plant/a.csv'\n", "process =/plant/a.csv"),
        (None, None),
    ],
)
def test_a_pasted_path_is_taken_as_meant(typed, meant):
    assert as_meant(typed) == meant


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (InputError("a.csv is empty."), "a.csv is empty. Export the table again as CSV or Excel."),
        (
            InputError("There is no model 'No. 2'. Did you mean 'no2'?"),
            "There is no model 'No. 2'. Did you mean 'no2'?",
        ),
        (
            InputError("r.toml has mistakes:\n  seed: Input should be a number\n  name: Field required"),
            "r.toml has mistakes: seed: Input should be a number; name: Field required. Correct that, and run again.",
        ),
        (
            InputError("9 rows of a.csv are faulty. Check the units.\n  a: too high in 9 rows\nThe rows are in b.csv"),
            "9 rows of a.csv are faulty; a: too high in 9 rows. Check the units.",
        ),
        (
            PermissionError(13, "Permission denied", "a.csv"),
            "a.csv cannot be used (Permission denied). Check the path, and who may read or write there.",
        ),
    ],
)
def test_advice_is_a_fault_and_a_cure(error, said):
    assert advice(error) == said


def test_a_dask_worker_needs_no_way_to_prefect(prefect_server, monkeypatch):
    from distributed import LocalCluster, get_worker

    def where():
        return get_worker().name, TaskRunContext.get()

    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        monkeypatch.setenv("SOFTGAUGE_DASK_ADDRESS", cluster.scheduler_address)

        @flow(task_runner=task_runner())
        def on_dask():
            return AsTasks().run_all("Asking", [("where", where)])

        assert on_dask() == [(0, None)]
