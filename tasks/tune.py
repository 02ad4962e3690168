"""Splitting the rows, and tuning every candidate on the training part."""

import numpy as np
from softgauge.tasks.step import progress, step
from threadpoolctl import threadpool_limits

from softgauge.evaluation.rounds import Round, plan_rounds
from softgauge.evaluation.splits import Part
from softgauge.evaluation.tuning import Tuned, tune
from softgauge.features.dataset import Dataset
from softgauge.tables.validation import Table


@step
def split(table: Table) -> tuple[Dataset, list[Round]]:
    data = Dataset.of(table.frame, table.recipe)
    return data, plan_rounds(data)


@step
def tune_candidate(training: Dataset, folds: list[Part], name: str, all_X: np.ndarray | None) -> Tuned:
    threadpool_limits(1, "blas")  # the cores are busy with folds, and one thread keeps sums reproducible
    return tune(training, folds, name, all_X)


def tune_all(data: Dataset, rounds: list[Round]) -> list[list[Tuned]]:
    """For each round, all candidates, as tasks that run side by side."""
    all_X = data.inputs.X if data.recipe.is_as_published else None
    futures = [
        [
            tune_candidate.with_options(name=f"tune {name}").submit(round.training, round.folds, name, all_X)
            for name in data.recipe.candidates
        ]
        for round in rounds
    ]
    waiting = [future for of_round in futures for future in of_round]
    for done, future in enumerate(waiting):
        progress.info("Tuning candidates: %d of %d done", done, len(waiting))
        future.result()
    return [[future.result() for future in of_round] for of_round in futures]
