"""How a model that replays did through time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from softgauge.evaluation.evaluation import Evaluation
from softgauge.features.timeline import Moments
from softgauge.model.replayer import Replayer
from softgauge.report.canvas import BLUE, GREY, canvas, retitle, with_unit
from softgauge.report.error_charts import run_chart
from softgauge.report.wording import amount, time_unit
from softgauge.statistics.folds import thinned

_MOST_MOMENTS = 2_000
_SHOWN_RESULTS = 150
_AGE_BINS = 5
_FURTHER_DELAYS = (0, 1, 3, 7)  # usual gaps between samples


class ReplayCharts:
    """One target's held-out time."""

    def __init__(self, evaluation: Evaluation, name: str) -> None:
        replayer, recipe = evaluation.winners[0].predictor, evaluation.data.recipe
        assert isinstance(replayer, Replayer)
        self._evaluation, self._replayer = evaluation, replayer
        self._recipe = recipe.changed(coverage=evaluation.coverage)
        self._name, self._at, self._unit = name, list(recipe.targets).index(name), recipe.targets[name].unit

    def through_time(self) -> list[go.Figure]:
        """The estimate at and between the latest samples of the line that has most, and then its correction."""
        held_out, at, time = self._evaluation.held_out, self._at, self._recipe.named("time")
        moments = held_out.inputs.moments
        assert moments
        line, own = max(moments.by_line(), key=lambda pair: len(pair[1]))
        own = own[-_SHOWN_RESULTS:]
        sampled, labels = moments.time[own], held_out.labels[time].to_numpy()[own] if time else moments.time[own]
        logged = line.times[(sampled[0] < line.times) & (line.times < sampled[-1])]
        times = np.sort(np.append(sampled, logged[thinned(np.arange(len(logged)), _MOST_MOMENTS)]))
        latest = np.searchsorted(sampled, times, side="right") - 1
        placed = Moments([line], np.zeros(len(times), dtype=int), times)
        replay = self._replayer.replay(replace(held_out.inputs[own[latest]], moments=placed))
        since = times - sampled[latest]
        x = labels[latest] + (pd.to_timedelta(since, "min").to_numpy() if labels.dtype.kind == "M" else since)
        measured = np.where(since == 0, held_out.y[own[latest], at], np.nan)
        predicted, low, high = (part[:, at] for part in replay[:3])
        estimate = run_chart(x, measured, predicted, low, high, self._recipe, self._recipe.targets[self._name])
        which, along = f"{self._name} {line.name}".strip(), time or "row"
        retitle(estimate, f"{which} through time", along, with_unit(self._name, self._unit))
        trend = [go.Scatter(x=x, y=replay.correction[:, at], mode="lines", line_color=BLUE)]
        title = f"{which}: the laboratory's correction, which keeps growing if the model ages"
        return [estimate, canvas(title, along, with_unit("correction", self._unit), trend, wide=True)]

    def by_age(self) -> go.Figure:
        """The held-out samples, replayed again with their results further delayed, so that old ages occur too."""
        squares = pd.concat(map(self._squares_with_delay, _FURTHER_DELAYS)).replace(np.inf, np.nan).dropna()
        ranks = squares["age"].round(3).rank(method="min", pct=True).to_numpy()
        bins, errors = squares.groupby((ranks * _AGE_BINS).astype(int)).mean(), ["winner", "last result"]
        size, unit = time_unit(self._recipe, bins["age"].max())
        ages = [amount(age / size) for age in bins["age"]]
        bars = [
            go.Bar(x=ages, y=bins[name] ** 0.5, name=name, marker_color=colour)
            for name, colour in zip(errors, (BLUE, GREY), strict=True)
        ]
        x, y = with_unit("age of the last result", unit), with_unit("RMSE", self._unit)
        return canvas(f"{self._name}: error by the last result's age", x, y, bars, xaxis_type="category")

    def _squares_with_delay(self, gaps: float) -> pd.DataFrame:
        rows, follower, found = self._evaluation.held_out, self._replayer.followers[self._at], []
        assert rows.inputs.moments
        for line, own in rows.inputs.moments.by_line():
            results, times, y = line.results[self._at], rows.inputs.moments.time[own], rows.learned[own, self._at]
            further = gaps * np.median(np.diff(times)) if len(times) > 1 else 0
            later = replace(results, known=results.known + further * (results.known > follower.learned_until))
            age, predicted = later.age_at(times), follower.replay(line, later, times).predicted
            last = np.append(np.nan, results.values)[np.searchsorted(results.sampled, times - age + 1e-6)]
            found.append(pd.DataFrame({"age": age, "winner": (y - predicted) ** 2, "last result": (y - last) ** 2}))
        return pd.concat(found)
