"""A model in MLflow's format. Stored models name this module as their loader, so it must keep its place."""

from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import requires, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema
from packaging.requirements import Requirement

from softgauge.model.model import Model
from softgauge.schemas.errors import InputError
from softgauge.storage.archive import FORMAT, read_model, write_model

_EXAMPLE_ROWS = 5
_OUTPUT_TYPES = {"f": "double", "b": "boolean"}


def save_model(model: Model, samples: pd.DataFrame, folder: Path) -> None:
    """The file is read back, and must answer as the model does."""
    example, answer = _example(model, samples)
    outputs: list[Any] = [
        ColSpec(_OUTPUT_TYPES.get(cells.dtype.kind, "string"), str(name)) for name, cells in answer.items()
    ]
    with TemporaryDirectory() as scratch:
        write_model(model, path := Path(scratch, "model.zip"))
        pd.testing.assert_frame_equal(_load_pyfunc(str(path)).predict(example), answer, obj="The stored model's answer")
        mlflow.pyfunc.save_model(
            folder,
            loader_module=__name__,
            data_path=path,
            signature=ModelSignature(Schema(list(_input_specs(model))), Schema(outputs)),
            input_example=example,
            pip_requirements=_requirements(),
            metadata={"softgauge_format": FORMAT},
        )


def _example(model: Model, samples: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The last few rows, with as much of their series' history as they need, and the answer to them."""
    recipe = model.recipe
    rows = samples.dropna(subset=list(recipe.targets), how="all")
    if model.features.history and (series := recipe.timeline):
        rows = rows[rows[series] == rows[series].mode()[0]]
    rows, count = rows[[name for name in model.intake.columns if name in rows]], _EXAMPLE_ROWS
    while True:
        example = rows.tail(count).reset_index(drop=True)
        example = example.astype(dict.fromkeys(example.select_dtypes("datetime"), "str"))
        with suppress(*[InputError] * (count < len(rows))):  # the history is too short
            return example, model.predict(example)
        count *= 2


def _requirements() -> list[str]:
    """What softgauge needs. It is on no index itself, so under its name pip would find nothing, or a stranger's."""
    needed = map(Requirement, requires("softgauge") or [])
    return [f"{package.name}=={version(package.name)}" for package in needed if not package.marker]


def _input_specs(model: Model) -> Iterable[ColSpec]:
    """MLflow drops columns that the signature lacks and refuses an int for a double.

    So every known spelling is listed, of any type, and the model's own checks do the rest.
    """
    for name, column in model.intake.columns.items():
        spellings = dict.fromkeys([name, *column.aliases, model.memory.headers.get(name, name)])
        yield from (ColSpec(AnyType(), spelling, required=False) for spelling in spellings)


def _load_pyfunc(path: str) -> Model:
    return read_model(Path(path).read_bytes())
