"""The main job: from a table to a tracked, registered model."""

import time
from pathlib import Path

from prefect import flow

from softgauge.flows.liveness import recipe_lock, watched
from softgauge.flows.tracked import show, tracked
from softgauge.flows.workers import task_runner
from softgauge.schemas.columns import FileOptions
from softgauge.schemas.loading import load_recipe, recipe_path
from softgauge.tables.arrival import fingerprint
from softgauge.tables.source import Files
from softgauge.tasks.evaluate import evaluate, refit, study_all
from softgauge.tasks.ingest import await_files, diagnose_inputs, ingest
from softgauge.tasks.record import labels, record_data, record_results
from softgauge.tasks.register import register
from softgauge.tasks.report import Summary, report
from softgauge.tasks.tune import split, tune_all
from softgauge.tracking.history import is_trained_on


@flow(task_runner=task_runner())
@watched
def train(
    recipe: str,
    data: Path,
    joined: str = "",
    file: FileOptions | None = None,
    as_published: bool = False,
    skip_unchanged: bool = False,
    demo_budget: bool = False,
) -> Summary | None:
    """Train a recipe's candidates on a table, register the winner, and promote it if it is better.

    Args:
        recipe: A built-in recipe's name, or the path of a recipe file.
        data: The table to learn from: a file, or a folder whose newest table is taken.
        joined: Where the recipe declares a join, the other file as ROLE=FILE.
        file: How to read the table, where that cannot be told from it.
        as_published: Follow the paper's own protocol, and register nothing.
        skip_unchanged: Do nothing if the data and the recipe are as in the last training.
        demo_budget: Use the smaller row caps of the recipe's [demo] section.
    """
    declared = load_recipe(recipe).as_published() if as_published else load_recipe(recipe)
    declared = declared.for_demo() if demo_budget else declared
    with recipe_lock(declared.name):
        started = time.perf_counter()
        files = await_files(Files.of(data, file, joined))
        content = fingerprint(files, declared.model_dump_json())
        if skip_unchanged and is_trained_on(declared.name, content):
            show("Nothing was trained: the data and the recipe are as in the last training.")
            return None
        table = ingest(declared, files)
        dataset, rounds = split(table)
        with tracked(declared.name, labels(table) | {"fingerprint": content}) as run:
            diagnosis = diagnose_inputs(table)
            record_data(run, recipe_path(recipe), table, diagnosis)
            results = evaluate(dataset, rounds, tune_all(rounds))
            studies = study_all(results)
            record_results(run, table, results, studies)
            registration = None if as_published else register(run, refit(results, table), results, table)
            summary = report(run, table, diagnosis, results, studies, registration)
            run.log(metrics={"seconds": time.perf_counter() - started})
            show(summary.markdown, run)
    return summary
