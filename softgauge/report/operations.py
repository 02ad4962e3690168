"""The pages of `monitor` and `compare`."""

import pandas as pd
import plotly.graph_objects as go

from softgauge.evaluation.monitoring import Health
from softgauge.model.model import Model
from softgauge.report.canvas import canvas, plain
from softgauge.report.error_charts import answers_chart
from softgauge.report.input_charts import ranked_bars
from softgauge.report.page import Page, Section
from softgauge.report.verdict import SIMULATED

_LATEST_ROWS = 400
_MEASURES = {
    "skill": "share of the naive rule's error removed",
    "coverage": "share of held-out rows inside the interval",
    "seconds": "seconds to train",
}


def monitoring_page(model: Model, version: int, health: Health) -> Page:
    recipe, rows, answers = model.recipe, health.rows.tail(_LATEST_ROWS), health.answers.tail(_LATEST_ROWS)
    sections = [Section("Verdict", health.sentences(), [health.errors])]
    if len(rows):
        measure = "shift of the mean, in standard deviations"
        sections.append(Section("Inputs", figures=[ranked_bars(health.shifts.head(12), "What moved most", measure)]))
        time = None if recipe.named("series") else rows.get(recipe.named("time"))
        sections += [
            Section(name, figures=[answers_chart(time, rows, answers, name, recipe)]) for name in recipe.targets
        ]
    warnings = health.alarms + ([SIMULATED] if model.memory.is_simulated else [])
    return Page(f"{recipe.title or recipe.name}: version {version} in use", sections, warnings)


def comparison_page(versions: pd.DataFrame) -> Page:
    champions = versions[versions["champion"]].drop(columns="champion")
    labels = champions["model"] + champions["data"].map({"simulated": " (simulated)"}).fillna("")
    bars = [ranked_bars(champions[m].set_axis(labels), m.capitalize(), meaning) for m, meaning in _MEASURES.items()]
    courses = []
    for measure in ("skill", "coverage"):
        lines = [
            go.Scatter(
                x=own["trained (UTC)"].astype("str"),
                y=own[measure],
                name=plain(name),
                text="version " + own["version"].astype("str"),
                mode="lines+markers",
            )
            for name, own in versions.groupby("model")
        ]
        courses.append(canvas(measure.capitalize(), "trained (UTC)", _MEASURES[measure], lines, showlegend=True))
    said = "Each champion on its own held-out rows. Skill is the share of the naive rule's error that it removes."
    sections = [
        Section("Champions", [said], [champions], bars),
        Section("Versions", tables=[versions], figures=courses),
    ]
    warning = "Models marked as simulated show that the pipeline works, and say nothing of accuracy."
    return Page("All models", sections, [warning] if (versions["data"] == "simulated").any() else [])
