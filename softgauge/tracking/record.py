"""Writing a training's data, scores and report to its MLflow run."""

from pathlib import Path

import numpy as np

from softgauge.data.checked import CheckedData
from softgauge.evaluation.evaluation import Evaluation
from softgauge.evaluation.splits import Procedure
from softgauge.pipeline.result import Result
from softgauge.report.page import Page
from softgauge.tables.source import file_digest
from softgauge.tables.writer import write_table, write_text
from softgauge.tracking.runs import Run, key
from softgauge.workspace import Workspace


def labels(data: CheckedData, procedure: Procedure) -> dict[str, str]:
    """The tags that must go wherever the figures go."""
    return {"protocol": procedure.name, "data": "simulated" if data.is_simulated else "measured"}


def record_data(run: Run, recipe_text: str, data: CheckedData) -> None:
    recipe, digests = data.recipe, {a.path: file_digest(a.path) for a in data.accounts if a.path}
    run.log(
        params={"seed": recipe.seed, "inputs": len(recipe.inputs), "targets": ", ".join(recipe.targets)}
        | {key("split", name): value for name, value in recipe.split},
        metrics={"rows_read": data.accounts[0].rows_read, "rows_rejected": len(data.accounts[0].rejected)},
        tags={"data_sha256": " ".join(digests.values())},
    )
    with run.artefacts() as folder:
        write_text(folder / "recipe.toml", recipe_text)
        write_table(folder / "data/validated.parquet", data.kept)
        for prefix, account in zip(("", "joined_"), data.accounts, strict=False):
            if account.path:
                run.log_dataset(account.path, digests[account.path], account.rows_read)
            write_table(folder / f"data/{prefix}findings.csv", account.findings)
            write_table(folder / f"data/{prefix}rejected.csv", account.rejected)


def record_result(run: Run, result: Result) -> None:
    evaluation, diagnosis = result.evaluation, result.diagnosis
    # These two have no unit and the same keys in every experiment, so that MLflow can compare across them.
    coverage = float(np.nanmean([scores["coverage"] for scores in evaluation.verdict.values()]))
    metrics = {"skill": evaluation.skill, "coverage": coverage}
    metrics |= {"kmo": diagnosis.kmo.overall, "components_kept": diagnosis.kept}
    metrics |= {"bartlett_chi2": diagnosis.bartlett.chi2, "bartlett_p": diagnosis.bartlett.p}
    for target, scores in evaluation.verdict.items():
        metrics |= {key("interval_coverage" if m == "coverage" else m, target): value for m, value in scores.items()}
    run.log({"winner": result.winner, "baseline": result.baseline}, metrics)
    with run.artefacts() as folder:
        write_table(folder / "held_out.csv", result.held_out)
        write_table(folder / "data/components.csv", diagnosis.component_table())
        write_table(folder / "data/kmo.csv", diagnosis.kmo.per_column.rename_axis("column").reset_index(name="kmo"))
    for name in evaluation.scores:
        with run.child(name, labels(result.data, result.procedure)) as child:
            _record_candidate(child, evaluation, name)
            for study in (study for study in result.studies if study.candidate == name):
                child.log_table(study.kind, study.table)


def publish(run: Run, name: str, page: Page) -> Path:
    """Put a page into the run and into the workspace, and its opening into the run's description."""
    html, path = page.html(), Workspace().folder("reports", name) / f"{run.id}.html"
    write_text(path, html)
    with run.artefacts() as folder:
        write_text(folder / "report.html", html)  # MLflow's UI shows it, with its charts
    run.log(tags={"mlflow.note.content": page.markdown()[:4900]})
    return path


def _record_candidate(run: Run, evaluation: Evaluation, name: str) -> None:
    recipe, tuned = evaluation.data.recipe, evaluation.tuned[0][name]
    params = recipe.candidates[name].model_dump(exclude_defaults=True)
    for target, chosen in zip(tuned.trials["target"].unique(), tuned.params, strict=True):
        params |= {key(setting, target): value for setting, value in chosen.items()}
    metrics = {key(m, target): v for target, scores in evaluation.scores[name].items() for m, v in scores.items()}
    metrics |= {"cv_relative_rmse": evaluation.choice.relative[name], "seconds": evaluation.seconds(name)}
    run.log(params, metrics)
    run.log_table("trials", trials := evaluation.trials(name))
    if "on_front" in trials:
        run.log_table("pareto_front", trials[trials["on_front"]].drop_duplicates(["round", "target", "trial"]))
