"""The main job: from a table to a tracked, registered model."""

import time
from pathlib import Path

from filelock import FileLock
from joblib import cpu_count
from prefect import flow
from prefect.task_runners import ThreadPoolTaskRunner
from softgauge.flows.tracked import tracked
from softgauge.schemas.columns import FileOptions
from softgauge.schemas.loading import load_recipe, recipe_path
from softgauge.tasks.evaluate import evaluate, refit, study_all
from softgauge.tasks.ingest import diagnose_inputs, ingest
from softgauge.tasks.record import labels, record_data, record_results
from softgauge.tasks.register import register
from softgauge.tasks.report import Summary, report
from softgauge.tasks.tune import split, tune_all

from softgauge.tables.source import Files
from softgauge.workspace import Workspace


@flow(task_runner=ThreadPoolTaskRunner(max_workers=cpu_count()))
def train(
    recipe: str,
    data: Path,
    joined: dict[str, Path] | None = None,
    file: FileOptions | None = None,
    as_published: bool = False,
    demo_budget: bool = False,
) -> Summary:
    """Train a recipe's candidates on a table, register the winner, and promote it if it is better.

    Args:
        recipe: A built-in recipe's name, or the path of a recipe file.
        data: The table to learn from.
        joined: Where the recipe declares a join, the other file under its role.
        file: How to read the table, where that cannot be told from it.
        as_published: Follow the paper's own protocol, and register nothing.
        demo_budget: Use the smaller row caps of the recipe's [demo] section.
    """
    started = time.perf_counter()
    declared = load_recipe(recipe).as_published() if as_published else load_recipe(recipe)
    declared = declared.for_demo() if demo_budget else declared
    with FileLock(Workspace().folder("locks", "recipes") / f"{declared.name}.lock"):
        table = ingest(declared, Files(data, file or FileOptions(), joined or {}))
        dataset, rounds = split(table)
        with tracked(declared.name, labels(table)) as run:
            diagnosis = diagnose_inputs(table)
            record_data(run, recipe_path(recipe), table, diagnosis)
            results = evaluate(dataset, rounds, tune_all(rounds))
            studies = study_all(results)
            record_results(run, table, results, studies)
            registration = None if as_published else register(run, refit(results, table), results, table)
            summary = report(run, table, diagnosis, results, studies, registration)
            run.log(metrics={"seconds": time.perf_counter() - started})
    return summary
