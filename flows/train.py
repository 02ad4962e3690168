"""The main job: from a table to a tracked, registered model."""

import time
from pathlib import Path

from prefect import flow

from softgauge.evaluation.splits import HELD_OUT
from softgauge.flows.liveness import watched
from softgauge.flows.recipes import find_recipe
from softgauge.flows.tracked import show, tracked
from softgauge.flows.turns import turn_to_train
from softgauge.flows.workers import task_runner
from softgauge.papers.protocol import AS_PUBLISHED, published_recipe
from softgauge.pipeline.learning import learn
from softgauge.schemas.columns import FileOptions
from softgauge.tables.arrival import fingerprint
from softgauge.tasks.ingest import files_for, ingest
from softgauge.tasks.step import AsTasks
from softgauge.tracking.history import is_trained_on
from softgauge.tracking.record import labels, record_data
from softgauge.tracking.training import Summary, conclude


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
        recipe: A built-in recipe, the path of a recipe file, or a model's name for its champion's recipe.
        data: The table to learn from: a file, a folder whose newest table is taken, or live:JOB.
        joined: Where the recipe declares a join, the other file as ROLE=FILE.
        file: How to read the table, where that cannot be told from it.
        as_published: Follow the paper's own protocol, and register nothing.
        skip_unchanged: Do nothing if the data and the recipe are as in the last training.
        demo_budget: Use the smaller row caps of the recipe's [demo] section.
    """
    (declared, text), procedure = find_recipe(recipe), HELD_OUT
    if as_published:
        declared, procedure = published_recipe(declared), AS_PUBLISHED
    declared = declared.for_demo() if demo_budget else declared
    with turn_to_train(declared.name), files_for(declared, data, file, joined) as files:
        started, steps = time.perf_counter(), AsTasks()
        content = fingerprint(files, declared.model_dump_json())
        if skip_unchanged and is_trained_on(declared.name, content):
            show("Nothing was trained: the data and the recipe are as in the last training.")
            return None
        checked = ingest(declared, files)
        with tracked(declared.name, labels(checked, procedure) | {"fingerprint": content}) as run:
            steps.run("log the data", lambda: record_data(run, text, checked))
            result = learn(checked, procedure, steps)  # diagnose, split, tune, choose, score, refit
            summary = conclude(run, result, declared.name, steps)  # log, register, promote, report
            run.log(metrics={"seconds": time.perf_counter() - started})
            show(summary.overview.markdown(), run)
    return summary
