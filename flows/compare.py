"""All models side by side."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from prefect import flow

from softgauge.flows.liveness import watched
from softgauge.flows.tracked import show, tracked
from softgauge.report.operations import comparison_page
from softgauge.schemas.errors import InputError
from softgauge.tracking.history import MEASURES, champion_errors, versions
from softgauge.tracking.record import publish
from softgauge.tracking.runs import key


@dataclass(frozen=True)
class Overview:
    champions: pd.DataFrame
    report: Path
    errors: pd.DataFrame


@flow
@watched
def compare() -> Overview:
    """Set all models' champions and versions side by side, with each target's error in its own unit."""
    if (table := versions()).empty:
        raise InputError("There are no models to compare yet.")
    champions, errors = table[table["champion"]].drop(columns="champion"), champion_errors()
    page = comparison_page(table, errors)
    with tracked("all models", {}) as run:
        run.log(metrics={key(m, row["model"]): row[m] for row in champions.to_dict("records") for m in MEASURES})
        run.log_table("versions", table)
        show(page.markdown(), run)
        return Overview(champions, publish(run, "all models", page), errors)
