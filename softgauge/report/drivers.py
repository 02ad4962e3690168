"""The tags that drive each target: which way, by how much and how soon."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from softgauge.dynamics.tracker import Tracker
from softgauge.model.insight import Driver, Insight
from softgauge.model.model import Model
from softgauge.report.canvas import canvas, plain, ranked_bars, with_unit
from softgauge.report.page import Section
from softgauge.report.wording import amount, time_unit
from softgauge.schemas.errors import listed
from softgauge.schemas.recipe import Recipe

_TITLE = "What drives it?"
_MOST_BRIEF, _MOST_CURVES = 3, 6
_KEY = (
    "A gain is the target's change when one input rises by one unit and the others stay. Check each against the "
    "physics: logged data shows what went together, not what causes what."
)


def insights_of(model: Model | None) -> dict[str, Insight]:
    return (model and model.memory.insights) or {}


def drivers_section(model: Model | None, is_brief: bool = False) -> Section:
    if model is None:
        return Section(_TITLE, ["Drivers are those of a model, and none was kept."])
    recipe, driven = model.recipe, {name: own for name, own in insights_of(model).items() if own.drivers}
    idle = [name for name in recipe.targets if name not in driven]
    sentences = [f"No input has a clear effect on {listed(idle)}."] if idle else []
    most = _MOST_BRIEF if is_brief else None
    tables = [pd.DataFrame([_row(recipe, name, own, d) for d in own.drivers[:most]]) for name, own in driven.items()]
    if is_brief or not driven:
        return Section(_TITLE, sentences, tables)
    key = _KEY + " The delay is the time until half of the change has shown." * any("delay" in own for own in tables)
    notes = [note for name, own in driven.items() for note in _notes(name, own)] + _flow_notes(model)
    bars = [_bars(recipe, name, own) for name, own in driven.items()]
    return Section(_TITLE, [key, *sentences], tables, bars, list(dict.fromkeys(notes)))


def response_sections(model: Model) -> list[Section]:
    recipe, sections = model.recipe, []
    for name, insight in insights_of(model).items():
        change, drivers = with_unit("change from usual", recipe.targets[name].unit), insight.drivers[:_MOST_CURVES]
        figures = []
        for driver in drivers:
            line = go.Scatter(x=driver.curve[0], y=driver.curve[1], mode="lines")
            x = with_unit(driver.input, recipe.declared[driver.input].unit)
            figures.append(canvas(f"{name} over {driver.input}", x, change, [line], height=240, meta="small"))
        if drivers and insight.equation.step:
            size, unit = time_unit(recipe, max(driver.settling for driver in drivers))
            lines = [go.Scatter(x=d.response[0] / size, y=d.response[1], name=plain(d.input)) for d in drivers]
            axes = with_unit("time since the step", unit), "share that has shown"
            figure = canvas(f"{name} after a step in one input", *axes, lines, wide=True, showlegend=True)
            figures.append(figure.update_yaxes(tickformat=".0%").update_traces(mode="lines"))
        sections += [Section(f"How {name} responds", figures=figures)] if figures else []
    return sections


def _row(recipe: Recipe, name: str, insight: Insight, driver: Driver) -> dict[str, str]:
    per = recipe.declared[driver.input].unit or "unit"
    row = {
        "as this rises": driver.input,
        f"{name} then": "rises" if driver.low > 0 else "falls" if driver.high < 0 else "unclear",
        "gain": f"{amount(driver.gain, recipe.targets[name].unit, '+')} per {per}",
        "gain's range": f"{amount(driver.low, sign='+')} to {amount(driver.high, sign='+')}",
    }
    size, unit = time_unit(recipe, driver.delay)
    return row | ({"delay": amount(driver.delay / size, unit)} if insight.equation.step else {})


def _notes(name: str, insight: Insight) -> list[str]:
    groups = [sorted({driver.input, *driver.together}) for driver in insight.drivers if driver.together]
    notes = [f"{listed(group)} move together, so their effects cannot be told apart." for group in groups]
    for doubt in dict.fromkeys(driver.doubt for driver in insight.drivers if driver.doubt):
        tags = [driver.input for driver in insight.drivers if driver.doubt == doubt]
        each = "for each, " if len(tags) > 1 else ""
        notes.append(f"Advice on '{name}' will not move {listed(tags, len(tags))}, since {each}{doubt}.")
    return notes


def _flow_notes(model: Model) -> list[str]:
    flows = [own.past.tags.flow for own in getattr(model.predictor, "followers", []) if isinstance(own, Tracker)]
    names = [model.features.tags(model.recipe)[flow] for flow in flows if flow is not None]
    return [f"The delays hold at the usual '{name}', and shorten as that rises." for name in names]


def _bars(recipe: Recipe, name: str, insight: Insight) -> go.Figure:
    labels = [f"{d.input}, up by {amount(d.spread, recipe.declared[d.input].unit)}" for d in insight.drivers]
    effects = pd.Series([np.copysign(driver.effect, driver.gain) for driver in insight.drivers], labels)
    return ranked_bars(effects, f"What a usual move does to {name}", with_unit("change", recipe.targets[name].unit))
