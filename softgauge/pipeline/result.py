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
from softgauge.report.drivers import drivers_section, response_sections
from softgauge.report.next_steps import next_section
from softgauge.report.page import Page, Section
from softgauge.report.study_sections import study_sections, tuning_sections
from softgauge.report.training import error_section, statistics
from softgauge.report.verdict import answer, candidate_table, caveats, headline, helps
from softgauge.report.wording import figure_text
from softgauge.schemas.errors import InputError
from softgauge.statistics.diagnosis import Diagnosis
from softgauge.tables.outputs import is_page, refuse_overwrite
from softgauge.tables.writer import write_text

_SIMULATED = "The data is simulated. These figures show that the pipeline works, and say nothing of accuracy."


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

    def page(self, status: Sequence[str] = (), name: str | None = None) -> Page:
        """`status` says what became of the model, and `name` is the one that it was registered under."""
        evaluation, model = self.evaluation, self.refitted
        opening = [
            self._use_section([], status),
            error_section(evaluation),
            drivers_section(model),
            next_section(model, name or self.data.recipe.name, helps(evaluation), is_registered=bool(status)),
        ]
        details = [
            *(response_sections(model) if model else []),
            *statistics(self.data, self.diagnosis, evaluation, model),
            *study_sections(self.studies),
            *tuning_sections(evaluation),
        ]
        return self._page(opening, details)

    def overview(self, status: Sequence[str] = ()) -> Page:
        """The verdict, the main drivers and the candidates without charts, for a terminal or a notebook."""
        sections = [
            self._use_section([account.summary for account in self.data.accounts], status),
            error_section(self.evaluation),
            drivers_section(self.refitted, is_brief=True),
            Section("Candidates", tables=[candidate_table(self.evaluation)]),
        ]
        return self._page(sections, [])

    def _use_section(self, files: Sequence[str], status: Sequence[str]) -> Section:
        evaluation = self.evaluation
        verdict = [answer(evaluation, self.refitted, self.diagnosis.leaks), headline(evaluation)]
        return Section("Can I use it?", [*verdict, *files, *self.data.remarks, *caveats(evaluation), *status])

    def _page(self, opening: list[Section], details: list[Section]) -> Page:
        recipe = self.data.recipe
        warnings = filter(
            None, [_SIMULATED * self.data.is_simulated, self.procedure.warning, *self.diagnosis.warnings()]
        )
        return Page(recipe.title or recipe.name, opening + details, list(warnings), opening=len(opening))

    def __repr__(self) -> str:
        page = self.overview()
        blocks = list(page.warnings)
        for section in page.sections:
            tables = [table.map(figure_text).to_string(index=False) for table in section.tables if len(table)]
            blocks.append("\n".join([section.title, *section.sentences, *tables]))
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        return self.overview().fragment()
