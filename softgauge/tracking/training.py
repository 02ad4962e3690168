"""A finished training's way into MLflow: its scores, its model and its report."""

from dataclasses import dataclass
from pathlib import Path

from softgauge.pipeline.result import Result
from softgauge.pipeline.steps import Steps
from softgauge.report.page import Page
from softgauge.tracking.record import labels, publish, record_data, record_result
from softgauge.tracking.registration import Registration, register
from softgauge.tracking.runs import Run, start_run


@dataclass(frozen=True)
class Summary:
    """`figures` is what `train --json` prints."""

    registration: Registration | None
    overview: Page
    report: Path
    figures: dict[str, object]


def conclude(run: Run, result: Result, name: str, steps: Steps) -> Summary:
    steps.run("log the scores", lambda: record_result(run, result))
    registration = steps.run("register the model", lambda: register(run, result, name)) if result.refitted else None
    status = [str(registration)] if registration else []
    report = steps.run("write the report", lambda: publish(run, name, result.page(status, name)))
    overview = result.overview(status)
    figures: dict[str, object] = {
        "name": name,
        "run_id": run.id,
        "version": registration and registration.version,
        "promoted": bool(registration and registration.promoted),
        "winner": result.winner,
        "baseline": result.baseline,
        "report": report,
        "scores": result.scores,
        "verdict": result.evaluation.verdict,
        "drivers": result.refitted.drivers if result.refitted else {},
        "as_published": result.refitted is None,
        "simulated": result.data.is_simulated,
        "messages": [*overview.warnings, *overview.sections[0].sentences],
    }
    return Summary(registration, overview, report, figures)


def register_result(result: Result, name: str, recipe_text: str) -> Registration:
    """For a training that ran outside a flow."""
    tags = {"job": "train", **labels(result.data, result.procedure)}
    with start_run(name, name, tags) as run:
        record_data(run, recipe_text, result.data)
        registration = conclude(run, result, name, Steps()).registration
    assert registration
    return registration
