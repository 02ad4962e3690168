import pandera.pandas as pa
import pytest
from helpers import plant, saved

from softgauge.schemas.loading import BUILT_IN, load_recipe
from softgauge.schemas.table import table_schema


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_sample_passes_its_own_recipe(cli, tmp_path, name):
    cli("sample", name, "-o", tmp_path / "sample.xlsx", "--rows", 300, "--seed", 3)
    checked = cli("check", name, tmp_path / "sample.xlsx", "--json")
    assert checked["rows_kept"] == checked["rows_read"] == 300
    assert checked["findings"] == []
    assert isinstance(table_schema(load_recipe(name)), pa.DataFrameSchema)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"splitt": {}}, "Unknown key 'splitt'. Did you mean 'split'?"),
        ({"columns": {"a": {"unti": "mm"}}}, "columns.a: Unknown key 'unti'. Did you mean 'unit'?"),
        ({"candidates": {"f": {"model": "forrest"}}}, "Did you mean 'forest'?"),
        ({"candidates": {"f": {"model": "forest"}}}, "need a naive rule"),
        ({"checks": ["a <= bb"]}, "'bb' is not a number column of this recipe. Did you mean 'b'?"),
        ({"split": {"kind": "group"}}, "needs a column with the role 'group'"),
        ({"format": 2}, "format"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(cli, tmp_path, fields, message):
    assert message in cli("check", *saved(tmp_path, plant(), **fields), code=2)


def test_init_finds_roles_and_sets_no_ranges(cli, tmp_path):
    frame = plant(40).assign(grade=["A", "B"] * 20, coil=[f"C{n}" for n in range(40)], n=range(40))
    frame = frame.assign(when=[f"2021-01-01 00:{n:02}" for n in range(40)]).rename(columns={"a": 'gas "x" index'})
    frame.to_csv(tmp_path / "data.csv", index=False)
    cli("init", tmp_path / "data.csv", "--name", "p", "--target", "Y", "--ignore", "c", "-o", tmp_path / "p.toml")
    recipe = load_recipe(tmp_path / "p.toml")
    assert (recipe.inputs, recipe.labels) == (['gas "x" index', "b", "grade"], ["coil", "n", "when"])
    assert (list(recipe.targets), recipe.split.kind, recipe.lags) == (["y"], "time", None)
    assert {column.range for column in recipe.declared.values()} == {(-float("inf"), float("inf"))}
