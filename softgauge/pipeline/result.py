"""What a training gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from softgauge.data.checked import CheckedData
from softgauge.evaluation.evaluation import Evaluation
from softgauge.evaluation.metrics import Scores
from softgauge.evaluation.splits import Procedure
from softgauge.model.model import Model
from softgauge.papers.studies import Study
from softgauge.report.page import Page, Section
from softgauge.report.training import training_page, training_warnings, verdict_section
from softgauge.report.verdict import candidate_table, headline
from softgauge.report.wording import figure_text
from softgauge.schemas.errors import InputError
from softgauge.statistics.diagnosis import Diagnosis
from softgauge.tables.outputs import is_page, refuse_overwrite
from softgauge.tables.writer import write_text


class Verdict(dict[str, Scores]):
    """The held-out figures by target and metric. As text, it is the sentence that sums them up."""

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__(evaluation.verdict)
        self._headline = headline(evaluation)

    def __str__(self) -> str:
        return self._headline


@dataclass(frozen=True, repr=False)
class Result:
    data: CheckedData
    procedure: Procedure
    diagnosis: Diagnosis
    evaluation: Evaluation
    studies: list[Study]
    refitted: Model | None

    @property
    def model(self) -> Model:
        """The winner, fitted to all rows."""
        if self.refitted is None:
            raise InputError(self.procedure.warning)
        return self.refitted

    @property
    def winner(self) -> str:
        return self.evaluation.choice.winner

    @property
    def baseline(self) -> str:
        return self.evaluation.choice.baseline

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.evaluation)

    @property
    def scores(self) -> dict[str, dict[str, Scores]]:
        """The held-out figures by candidate, target and metric."""
        return self.evaluation.scores

    @property
    def held_out(self) -> pd.DataFrame:
        """The held-out rows with their measurements, predictions and intervals."""
        return self.evaluation.table()

    def report(self, path: str | PathLike[str]) -> Path:
        """Write the whole report as one HTML file."""
        refuse_overwrite(Path(path), is_page)
        write_text(Path(path), self.page().html())
        return Path(path)

    def page(self, status: Sequence[str] = ()) -> Page:
        """`status` says what became of the model."""
        return training_page(self.data, self.procedure, self.diagnosis, self.evaluation, self.studies, status)

    def overview(self, status: Sequence[str] = ()) -> Page:
        """The verdict and the candidates without charts, for a terminal or a notebook."""
        opening, recipe = verdict_section(self.data, self.evaluation, status), self.data.recipe
        sentences = [*(account.summary for account in self.data.accounts), *opening.sentences]
        section = Section(opening.title, sentences, [candidate_table(self.evaluation), *opening.tables])
        return Page(
            recipe.title or recipe.name, [section], training_warnings(self.data, self.procedure, self.diagnosis)
        )

    def __repr__(self) -> str:
        page = self.overview()
        tables = [table.map(figure_text).to_string(index=False) for table in page.sections[0].tables]
        return "\n\n".join(["\n".join([*page.warnings, *page.sections[0].sentences]), *tables])

    def _repr_html_(self) -> str:
        return self.overview().fragment()
