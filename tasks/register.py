"""Storing the model, and promoting it if it has earned that."""

from dataclasses import dataclass

import pandas as pd

from softgauge.evaluation.promotion import Decision, judge
from softgauge.evaluation.results import Results
from softgauge.model.gauge import Gauge
from softgauge.tables.table import Table
from softgauge.tasks.step import progress, step
from softgauge.tracking import registry
from softgauge.tracking.flavour import save_model
from softgauge.tracking.runs import Run

_EXAMPLE_ROWS = 5


@dataclass(frozen=True)
class Registration:
    name: str
    version: int
    decision: Decision

    def __str__(self) -> str:
        if self.decision.promote:
            return f"Version {self.version} is now the champion. {self.decision.reason}"
        return (
            f"Version {self.version} is registered, not promoted. {self.decision.reason} "
            f"To use it anyway: softgauge promote {self.name} {self.version}"
        )


@step
def register(run: Run, gauge: Gauge, results: Results, table: Table) -> Registration:
    progress.info("Registering the model")
    name = gauge.recipe.name
    with run.artefacts() as folder:
        save_model(gauge, _example(table), folder / "model")
    champion = registry.load_model(name) if registry.champion(name) else None
    decision = judge(gauge, champion, results, table.frame)
    record = {"promoted": str(decision.promote), "decision": decision.reason}
    version = registry.register(name, run, record | {"winner": gauge.memory.winner})
    figures = {"promotion_rows": decision.rows, "promotion_relative_rmse": decision.relative_rmse}
    run.log(metrics=figures, tags=record | {"version": version, "mlflow.runName": f"{name} version {version}"})
    if decision.promote:
        registry.crown(name, version)
    return Registration(name, version, decision)


def _example(table: Table) -> pd.DataFrame:
    """The last rows, of one series and with the history that they need."""
    frame, recipe = table.frame, table.recipe
    if recipe.needs_history:
        frame = frame.dropna(subset=list(recipe.targets))
        if series := recipe.timeline:
            frame = frame[frame[series] == frame[series].mode()[0]]
    delayed = 200 if recipe.lags and recipe.lags.result_delay else 0
    return frame.tail(_EXAMPLE_ROWS + delayed + (recipe.lags.depth if recipe.lags else 0))
