"""Storing a model, and promoting it if it has earned that."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from softgauge.evaluation.promotion import Decision, judge
from softgauge.model.model import Model
from softgauge.pipeline.result import Result
from softgauge.schemas.errors import InputError
from softgauge.tracking import registry
from softgauge.tracking.flavour import save_model
from softgauge.tracking.runs import Run


@dataclass(frozen=True, repr=False)
class Registration:
    name: str
    version: int
    decision: Decision

    @property
    def promoted(self) -> bool:
        return self.decision.promote

    def __repr__(self) -> str:
        if self.promoted:
            return f"Version {self.version} is now the champion. {self.decision.reason}"
        return (
            f"Version {self.version} is registered, not promoted. {self.decision.reason} "
            f"To use it anyway: softgauge promote {self.name} {self.version}"
        )


def register(run: Run, result: Result, name: str) -> Registration:
    model = replace(result.model, recipe=result.model.recipe.changed(name=name))
    with TemporaryDirectory() as scratch:
        save_model(model, result.data.kept, folder := Path(scratch, "model"))
        logged = run.log_model(folder)
    with registry.promotion_lock(name):
        decision = _decide(model, result)
        record = {"promoted": str(decision.promote), "decision": decision.reason}
        version = registry.register(name, logged, record | {"winner": model.memory.winner})
        figures = {"promotion_rows": decision.rows, "promotion_relative_rmse": decision.relative_rmse}
        run.log(metrics=figures, tags=record | {"version": version, "mlflow.runName": f"{name} version {version}"})
        if decision.promote:
            registry.crown(name, version)
    return Registration(name, version, decision)


def _decide(model: Model, result: Result) -> Decision:
    name = model.recipe.name
    try:
        champion = registry.load_model(name) if registry.champion(name) else None
    except InputError as error:
        return Decision(True, f"The champion does not load. {error}")
    return judge(model, champion, result.evaluation, result.data)
