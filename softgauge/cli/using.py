"""The commands that put a model to use."""

import multiprocessing
from pathlib import Path
from typing import TYPE_CHECKING

from softgauge.cli.options import AS_FOUND, Output, Reading, With
from softgauge.cli.terminal import progress
from softgauge.startup import collect_garbage_rarely

if TYPE_CHECKING:
    from softgauge.model.gauge import Gauge


def predict(
    name: str, data: Path, /, *, output: Output, others: With = None, reading: Reading = AS_FOUND
) -> None:
    """Write a prediction, an interval and a note for each row.

    Args:
        name: The model, whose champion answers.
        data: The rows to predict. Targets may be absent.
        output: A .csv, .xlsx or .parquet file.
    """
    with progress("Predicting"):
        gauge = _champion(name)
        from softgauge.model.batch import predict_file

        tally = predict_file(gauge, reading.files(data, others), output)
    print(
        f"Wrote {output}. {tally}"
        + (" The model learned from simulated data." if gauge.memory.is_simulated else "")
    )


def _champion(name: str) -> "Gauge":
    """MLflow and scikit-learn each take seconds to import, so they do it in a process each."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        download = pool.apply_async(_download, [name])
        from softgauge.model.storage import load_gauge

        return load_gauge(download.get())


def _download(name: str) -> bytes:
    collect_garbage_rarely()
    from softgauge.tracking.registry import download_model

    return download_model(name)
