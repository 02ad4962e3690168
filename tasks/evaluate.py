"""Choosing the winner, scoring once on held-out rows, and refitting on all rows."""

from softgauge.evaluation.outcome import conclude
from softgauge.evaluation.results import Results, final_model
from softgauge.evaluation.rounds import Round
from softgauge.evaluation.studies import Study, studies_of
from softgauge.evaluation.tuning import Tuned
from softgauge.features.dataset import Dataset
from softgauge.model.gauge import Gauge
from softgauge.tables.table import Table
from softgauge.tasks.step import gathered, progress, step


@step
def evaluate(data: Dataset, rounds: list[Round], tuned: list[list[Tuned]]) -> Results:
    progress.info("Scoring on held-out rows")
    return Results(data, [conclude(round, candidates) for round, candidates in zip(rounds, tuned, strict=True)])


@step
def study(results: Results, name: str) -> list[Study]:
    return studies_of(results, name)


def study_all(results: Results) -> list[Study]:
    names = [name for name, candidate in results.data.recipe.candidates.items() if candidate.is_studied]
    futures = [study.with_options(name=f"study {name}").submit(results, name) for name in names]
    return [found for studies in gathered(futures, "Further comparisons") for found in studies]


@step
def refit(results: Results, table: Table) -> Gauge:
    progress.info("Refitting '%s' on all rows", results.choice.winner)
    return final_model(results, table)
