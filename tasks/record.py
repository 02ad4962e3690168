"""Writing a training's data and results to MLflow."""

import shutil
from pathlib import Path

from softgauge.evaluation.results import Results
from softgauge.evaluation.studies import Study
from softgauge.statistics.diagnosis import Diagnosis
from softgauge.tables.table import Table
from softgauge.tables.writer import write_table
from softgauge.tasks.step import progress, step
from softgauge.tracking.runs import Run, key


def labels(table: Table) -> dict[str, str]:
    """The tags that must go wherever the figures go."""
    return {
        "protocol": "as-published" if table.recipe.is_as_published else "held-out",
        "data": "simulated" if table.is_simulated else "measured",
    }


@step
def record_data(run: Run, recipe_file: Path, table: Table, diagnosis: Diagnosis) -> None:
    recipe, test = table.recipe, diagnosis.bartlett
    run.log(
        params={"seed": recipe.seed, "inputs": len(recipe.inputs), "targets": ", ".join(recipe.targets)}
        | {key("split", name): value for name, value in recipe.split},
        metrics={
            "rows_read": table.readings[0].rows_read,
            "rows_rejected": len(table.readings[0].rejected),
            "kmo": diagnosis.kmo.overall,
            "bartlett_chi2": test.chi2,
            "bartlett_p": test.p,
            "components_kept": diagnosis.kept,
        },
        tags={"data_sha256": " ".join(reading.digest for reading in table.readings)},
    )
    with run.artefacts() as folder:
        shutil.copyfile(recipe_file, folder / "recipe.toml")
        write_table(folder / "data/validated.parquet", table.frame)
        write_table(folder / "data/components.csv", diagnosis.component_table())
        write_table(folder / "data/kmo.csv", diagnosis.kmo.per_column.rename_axis("column").reset_index(name="kmo"))
        for number, reading in enumerate(table.readings):
            run.log_dataset(reading.path, reading.digest, reading.rows_read)
            prefix = "joined_" if number else ""
            write_table(folder / f"data/{prefix}findings.csv", reading.findings)
            write_table(folder / f"data/{prefix}rejected.csv", reading.rejected)


@step
def record_results(run: Run, table: Table, results: Results, studies: list[Study]) -> None:
    progress.info("Logging to MLflow")
    verdicts = results.verdicts
    # These have no unit and the same keys in every experiment, so that MLflow can compare across them.
    metrics = {"skill": results.skill, "coverage": sum(v.coverage for v in verdicts.values()) / len(verdicts)}
    for target, verdict in verdicts.items():
        own = verdict.scores | {"naive_rmse": verdict.baseline_rmse, "interval_coverage": verdict.coverage}
        metrics |= {key(metric, target): value for metric, value in own.items()}
    run.log({"winner": results.choice.winner, "baseline": results.choice.baseline}, metrics)
    with run.artefacts() as folder:
        write_table(folder / "held_out.csv", results.table())
    for name in results.scores:
        with run.child(name, labels(table)) as child:
            _record_candidate(child, results, name)
            for study in (study for study in studies if study.candidate == name):
                child.log_table(study.kind, study.table)


def _record_candidate(run: Run, results: Results, name: str) -> None:
    recipe, tuned = results.data.recipe, results.outcomes[0].tuned[name]
    params = recipe.candidates[name].model_dump(exclude_defaults=True)
    for head, chosen in zip(tuned.predictor.heads, tuned.params, strict=True):
        target = " + ".join(list(recipe.targets)[at] for at in head.targets)
        params |= {key(setting, target): value for setting, value in chosen.items()}
    metrics = {key(m, target): v for target, scores in results.scores[name].items() for m, v in scores.items()}
    run.log(params, metrics | {"cv_relative_rmse": results.choice.relative[name], "seconds": results.seconds(name)})
    run.log_table("trials", trials := results.trials(name))
    if "on_front" in trials:
        run.log_table("pareto_front", trials[trials["on_front"]].drop_duplicates(["round", "target", "trial"]))
