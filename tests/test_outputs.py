"""A command renews its own earlier output, and replaces nothing else."""

import pytest
from helpers import fitted, plant, saved

from softgauge import InputError


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    fitted(plant()).register("plant")
    return saved(tmp_path_factory.mktemp("outputs"), plant())


@pytest.fixture(params=["sample", "predict", "init", "recipe"])
def command(request, files):
    return {
        "sample": ["sample", "hot-metal-silicon", "--rows", 20],
        "predict": ["predict", *files],
        "init": ["init", files[1], "--name", "m", "--target", "y"],
        "recipe": ["recipe", "strip-width"],
    }[request.param]


def test_the_users_table_is_not_replaced(cli, command, tmp_path):
    plant(5).to_csv(own := tmp_path / "plant.csv")
    before = own.read_bytes()
    assert "is there already" in cli(*command, "-o", own, code=2)
    assert own.read_bytes() == before and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("ending", [".csv", ".xlsx", ".parquet"])
def test_its_own_output_is_renewed(cli, command, tmp_path, ending):
    for _ in range(2):
        assert "Wrote" in cli(*command, "-o", tmp_path / f"out{ending}")


def test_predict_does_not_replace_its_recipe(cli, files):
    assert "is there already" in cli("predict", *files, "-o", files[0], code=2)


def test_a_report_replaces_only_a_report(tmp_path):
    result, own = fitted(plant()), tmp_path / "notes.html"
    own.write_text("<p>Mine</p>")
    assert result.report(result.report(tmp_path / "report.html")).exists()
    with pytest.raises(InputError, match="is there already"):
        result.report(own)
