"""Choosing the winner, scoring once on held-out rows, and refitting on all rows."""

from softgauge.tasks.step import progress, step

from softgauge.evaluation.results import Results, final_model
from softgauge.evaluation.rounds import Round, conclude
from softgauge.evaluation.tuning import Tuned
from softgauge.features.dataset import Dataset
from softgauge.model.gauge import Gauge
from softgauge.tables.validation import Table


@step
def evaluate(data: Dataset, rounds: list[Round], tuned: list[list[Tuned]]) -> Results:
    progress.info("Scoring on held-out rows")
    return Results(
        data, [conclude(round, candidates) for round, candidates in zip(rounds, tuned, strict=True)]
    )


@step
def refit(results: Results, table: Table) -> Gauge:
    progress.info("Refitting '%s' on all rows", results.choice.winner)
    return final_model(results, table)
