"""The pages of `monitor` and `compare`."""

import pandas as pd
import plotly.graph_objects as go

from softgauge.evaluation.monitoring import Health
from softgauge.model.model import Model
from softgauge.report.canvas import canvas, plain, ranked_bars
from softgauge.report.error_charts import answers_chart
from softgauge.report.page import Page, Section
from softgauge.report.verdict import SIMULATED
from softgauge.report.wording import amount

_LATEST_ROWS = 400
_SHARES = {"skill": "share of the naive rule's error removed", "coverage": "share of held-out rows inside the interval"}


def monitoring_page(model: Model, version: int, health: Health) -> Page:
    recipe, rows, answers = model.recipe, health.rows.tail(_LATEST_ROWS), health.answers.tail(_LATEST_ROWS)
    sections = [Section("Verdict", health.sentences(), [readable(health.errors)])]
    if len(rows):
        measure = "shift of the mean, in standard deviations"
        sections.append(
            Section(
                "Inputs",
                figures=[ranked_bars(health.shifts.head(12), "Which inputs have drifted since training", measure)],
            )
        )
        time = None if recipe.named("series") else rows.get(recipe.named("time"))
        sections += [
            Section(name, figures=[answers_chart(time, rows, answers, name, recipe)]) for name in recipe.targets
        ]
    warnings = [SIMULATED] if model.memory.is_simulated else []
    return Page(f"{recipe.title or recipe.name}: version {version} in use", sections, warnings, health.alarms)


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Each RMSE with its unit, and each share as a percentage."""
    errors = {name: list(map(amount, table[name], table["unit"])) for name in table if "rmse" in name}
    shares = {name: table[name].map("{:.0%}".format, "ignore") for name in _SHARES if name in table}
    shown = table.assign(**errors, **shares).drop(columns="unit", errors="ignore")
    return shown.rename(columns=lambda name: name.replace("rmse", "RMSE"))


def comparison_page(versions: pd.DataFrame, errors: pd.DataFrame) -> Page:
    champions = versions[versions["champion"]].drop(columns="champion")
    labels = champions["model"] + champions["data"].map({"simulated": " (simulated)"}).fillna("")
    bars, courses = [], []
    for measure, meaning in _SHARES.items():
        title, values = measure.capitalize(), champions[measure].set_axis(labels)
        bars.append(ranked_bars(values, title, meaning).update_xaxes(tickformat=".0%"))
        lines = [
            go.Scatter(x=own["version"], y=own[measure], name=plain(name), mode="lines+markers")
            for name, own in versions.groupby("model")
        ]
        figure = canvas(title, "version", meaning, lines, showlegend=True, xaxis_type="category")
        courses.append(figure.update_yaxes(tickformat=".0%"))
    said = "Each champion on its own held-out rows. Skill is the share of the naive rule's error that it removes."
    marked = versions.assign(champion=versions["champion"].map({True: "★", False: ""}))
    sections = [
        Section("Champions", [said], [readable(errors), readable(champions)], bars),
        Section("Versions", tables=[readable(marked)], figures=courses),
    ]
    warning = "Models marked as simulated show that the pipeline works, and say nothing of accuracy."
    return Page("All models", sections, [warning] if (versions["data"] == "simulated").any() else [])
