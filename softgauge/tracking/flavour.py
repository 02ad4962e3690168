"""A model in MLflow's format. `mlflow.pyfunc.load_model` comes back here, so nothing is pickled."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from softgauge.model.gauge import Gauge
from softgauge.model.storage import FORMAT, load_gauge, save_gauge
from softgauge.tracking.registry import GAUGE_FILE

_PINNED = ["softgauge", "mlflow", "lightgbm", "numpy", "pandas", "scikit-learn", "scipy", "skops"]
_OUTPUT_TYPES = {"f": "double", "b": "boolean"}


def save_model(gauge: Gauge, example: pd.DataFrame, folder: Path) -> None:
    example = example[[name for name in gauge.intake.columns if name in example]].reset_index(drop=True)
    example = example.astype(dict.fromkeys(example.select_dtypes("datetime"), "str"))
    answer = gauge.predict(example)
    outputs: list[Any] = [
        ColSpec(_OUTPUT_TYPES.get(cells.dtype.kind, "string"), str(name)) for name, cells in answer.items()
    ]
    with TemporaryDirectory() as scratch:
        save_gauge(gauge, Path(scratch, GAUGE_FILE))
        mlflow.pyfunc.save_model(
            folder,
            loader_module=__name__,
            data_path=Path(scratch, GAUGE_FILE),
            signature=ModelSignature(Schema(list(_input_specs(gauge))), Schema(outputs)),
            input_example=example,
            pip_requirements=[f"{package}=={version(package)}" for package in _PINNED],
            metadata={"softgauge_format": FORMAT},
        )


def _input_specs(gauge: Gauge) -> Iterable[ColSpec]:
    """MLflow drops columns that the signature lacks and refuses an int for a double.

    So every known spelling is listed, of any type, and the model's own checks do the rest.
    """
    for name, column in gauge.intake.columns.items():
        spellings = dict.fromkeys([name, *column.aliases, gauge.memory.headers.get(name, name)])
        yield from (ColSpec(AnyType(), spelling, required=False) for spelling in spellings)


def _load_pyfunc(path: str) -> Gauge:
    return load_gauge(Path(path).read_bytes())
