"""A model in MLflow's format. Stored models name this module as their loader, so it must keep its place."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import requires, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema
from packaging.requirements import Requirement

from softgauge.model.intake import Rows
from softgauge.model.model import Model
from softgauge.schemas.errors import InputError
from softgauge.storage.archive import FORMAT, read_model, write_model
from softgauge.tables.conversion import as_text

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
            signature=ModelSignature(Schema(list(_input_specs(model, samples))), Schema(outputs)),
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


def _input_specs(model: Model, samples: pd.DataFrame) -> Iterable[ColSpec]:
    """MLflow drops columns that the signature lacks, and refuses an int for a double or for a string.

    So every known spelling is listed, of any type, and the model's own checks do the rest. The exception is a text
    that would be lost once MLflow had read it as a number.
    """
    categories = model.features.categories
    lost = [name for name, known in categories.items() if _numbered(known).index.has_duplicates]
    if model.features.history and (series := model.recipe.timeline) and series in samples:
        lines = _numbered(samples[series].dropna().unique())
        lost += [series] * bool((as_text(lines.index) != lines).any())
    for name, column in model.intake.columns.items():
        spellings = dict.fromkeys([name, *column.aliases, model.memory.headers.get(name, name)])
        yield from (ColSpec("string" if name in lost else AnyType(), own, required=False) for own in spellings)


def _numbered(texts: Iterable[str]) -> pd.Series:
    """Those texts that MLflow's scoring server reads from a CSV as numbers, under those numbers."""
    own = pd.Series(list(texts), dtype=object)
    numbers = pd.to_numeric(own, errors="coerce").dropna()
    return own[numbers.index].set_axis(numbers)


@dataclass(frozen=True)
class _Scorer:
    """The model behind MLflow, which may have turned the category '01' into 1."""

    model: Model

    def predict(self, rows: Rows) -> pd.DataFrame:
        if isinstance(rows, pd.DataFrame) and (categories := self.model.features.categories):
            headers = self.model.intake.match([str(header) for header in rows.columns])
            for name, header in headers.items():
                if name in categories and header in rows and rows[header].dtype.kind in "iuf":
                    spelled = _numbered(categories[name])
                    spelled = spelled[~spelled.index.duplicated(keep=False)].to_dict()
                    rows = rows.assign(**{header: [spelled.get(cell, cell) for cell in rows[header]]})
        return self.model.predict(rows)


def _load_pyfunc(path: str) -> _Scorer:
    return _Scorer(read_model(Path(path).read_bytes()))
