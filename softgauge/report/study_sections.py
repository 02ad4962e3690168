"""The report's sections on the tuners' course and on further comparisons."""

import pandas as pd
import plotly.graph_objects as go

from softgauge.evaluation.evaluation import Evaluation
from softgauge.papers.studies import Study
from softgauge.report.canvas import RED, canvas, plain, ranked_bars
from softgauge.report.page import Section

_LOSS = "validation RMSE (standardised)"


def tuning_sections(evaluation: Evaluation) -> list[Section]:
    """From the first round, if anything was tuned."""
    recipe = evaluation.data.recipe
    settings, curves, fronts = [], [], []
    for name, tuned in evaluation.tuned[0].items():
        for params, (target, trials) in zip(tuned.params, tuned.trials.groupby("target", sort=False), strict=True):
            if params:
                settings.append({"candidate": name, "target": target, "trials": len(trials), "chosen": params})
            label = name if len(tuned.params) == 1 else f"{name}: {target}"
            if "generation" in trials:
                best = -trials.groupby("generation")["score"].max().cummax()
                curves.append(go.Scatter(x=best.index, y=best, name=plain(label)))
            if recipe.candidates[name].tuner == "nsga2":
                fronts.append(_pareto(trials, label))
    convergence = [canvas("Convergence", "generation", f"best {_LOSS}", curves, showlegend=True)] if curves else []
    return [Section("Tuning", tables=[pd.DataFrame(settings)], figures=convergence + fronts)] if settings else []


def study_sections(studies: list[Study]) -> list[Section]:
    def joined(kind: str) -> list[pd.DataFrame]:
        tables = {study.candidate: study.table for study in studies if study.kind == kind}
        return [pd.concat(tables, names=["candidate"]).reset_index(level=0)] if tables else []

    repeats = "The chosen settings, refitted with other seeds and scored on the held-out rows."
    outliers = (
        "The chosen settings, refitted with errors of 3 to 6 standard deviations planted in the training "
        "targets, and scored on the untouched held-out rows. Each figure is the mean of ten plantings."
    )
    sections = [Section("Repeats", [repeats], [table]) for table in joined("repeats")]
    sections += [Section("Planted outliers", [outliers], [table]) for table in joined("outliers")]
    for table in joined("oob_importance"):
        figures = [
            ranked_bars(
                rows.set_index("input")["importance"].head(12),
                f"{target}, by '{name}'",
                "rise in out-of-bag MSE when shuffled (standardised)",
            )
            for (name, target), rows in table.groupby(["candidate", "target"], sort=False)
        ]
        sections.append(Section("Out-of-bag importance", figures=figures))
    for study in (study for study in studies if study.kind == "picked_groups"):
        line = go.Scatter(x=study.table["generation"], y=study.table["error"])
        said = f"In the first round, '{study.candidate}' learned from {study.table['groups'].iloc[0]}."
        figure = canvas("The genetic search over groups", "generation", "the judge's RMSE (standardised)", [line])
        sections.append(Section("Picked groups", [said], figures=[figure]))
    return sections


def _pareto(trials: pd.DataFrame, label: str) -> go.Figure:
    """Each generation's front, from pale to dark."""
    traces, last = [], trials["generation"].max()
    for generation in range(1, last + 1):
        so_far = trials[trials["generation"] <= generation].sort_values("score", ascending=False)
        front = so_far[so_far["correlation"] > so_far["correlation"].cummax().shift(fill_value=-2)]
        colour = f"rgba(31, 111, 181, {0.15 + 0.85 * (generation / last) ** 2:.2f})"
        style = {"mode": "lines+markers", "line_color": colour, "showlegend": generation in (1, last)}
        traces.append(go.Scatter(x=-front["score"], y=front["correlation"], name=f"generation {generation}", **style))
    knee = trials[trials["chosen"]].head(1)
    star = {"symbol": "star", "size": 14, "color": RED}
    traces.append(go.Scatter(x=-knee["score"], y=knee["correlation"], name="knee", mode="markers", marker=star))
    return canvas(f"Pareto front of {label}", _LOSS, "correlation", traces)
