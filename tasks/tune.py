"""Splitting the rows, and tuning every candidate on the training part."""

from threadpoolctl import threadpool_limits

from softgauge.evaluation.rounds import Round, Training, plan_rounds
from softgauge.evaluation.tuning import Tuned, tune
from softgauge.features.dataset import Dataset
from softgauge.tables.table import Table
from softgauge.tasks.step import gathered, step


@step
def split(table: Table) -> tuple[Dataset, list[Round]]:
    data = Dataset.of(table.frame, table.recipe)
    return data, plan_rounds(data)


@step
def tune_candidate(training: Training, name: str) -> Tuned:
    threadpool_limits(1, "blas")  # the cores are busy with folds, and one thread keeps sums reproducible
    return tune(training, name)


def tune_all(rounds: list[Round]) -> list[list[Tuned]]:
    """For each round, all candidates, as tasks that run side by side."""
    names = list(rounds[0].held_out.recipe.candidates)
    futures = [tune_candidate.with_options(name=f"tune {n}").submit(r.training, n) for r in rounds for n in names]
    tuned = gathered(futures, "Tuning candidates")
    return [tuned[start : start + len(names)] for start in range(0, len(tuned), len(names))]
