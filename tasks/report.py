"""The report, and the summary that a training ends with."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from softgauge.evaluation.importance import permutation_importance
from softgauge.evaluation.metrics import Scores
from softgauge.evaluation.results import Results
from softgauge.evaluation.studies import Study
from softgauge.report.page import Page
from softgauge.report.training import training_page
from softgauge.report.verdict import candidate_table
from softgauge.statistics.diagnosis import Diagnosis
from softgauge.tables.table import Table
from softgauge.tables.writer import write_text
from softgauge.tasks.register import Registration
from softgauge.tasks.step import progress, step
from softgauge.tracking.runs import Run
from softgauge.workspace import Workspace


@dataclass(frozen=True)
class Summary:
    name: str
    run_id: str
    version: int | None
    promoted: bool
    winner: str
    baseline: str
    report: Path
    scores: dict[str, dict[str, Scores]]
    verdict: dict[str, Scores]
    as_published: bool
    simulated: bool
    messages: list[str]
    tables: list[pd.DataFrame]
    markdown: str


@step
def report(
    run: Run,
    table: Table,
    diagnosis: Diagnosis,
    results: Results,
    studies: list[Study],
    registration: Registration | None,
) -> Summary:
    progress.info("Writing the report")
    status = [str(registration)] if registration else []
    page = training_page(table, diagnosis, results, permutation_importance(results), studies, status)
    opening = page.sections[0]
    return Summary(
        name=table.recipe.name,
        run_id=run.id,
        version=registration.version if registration else None,
        promoted=bool(registration and registration.decision.promote),
        winner=results.choice.winner,
        baseline=results.choice.baseline,
        report=publish(run, table.recipe.name, page),
        scores=results.scores,
        verdict={
            target: v.scores | {"naive_rmse": v.baseline_rmse, "coverage": v.coverage, "half_width": v.half_width}
            for target, v in results.verdicts.items()
        },
        as_published=table.recipe.is_as_published,
        simulated=table.is_simulated,
        messages=[*page.warnings, *(r.summary for r in table.readings), *opening.sentences],
        tables=[candidate_table(results), *opening.tables],
        markdown=page.markdown(),
    )


def publish(run: Run, name: str, page: Page) -> Path:
    """Put a page into the run and into the workspace, and its opening into the run's description."""
    html, path = page.html(), Workspace().folder("reports", name) / f"{run.id}.html"
    write_text(path, html)
    with run.artefacts() as folder:
        write_text(folder / "report.html", html)
        (folder / "figures").mkdir()
        for number, figure in enumerate((f for section in page.sections for f in section.figures), start=1):
            title = re.sub(r"\W+", "-", figure.layout.title.text)[:50]
            figure.write_json(folder / "figures" / f"{number:02}-{title}.json")
    run.log(tags={"mlflow.note.content": page.markdown()[:4900]})
    return path
