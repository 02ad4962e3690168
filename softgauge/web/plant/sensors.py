"""A live sensor as the page shows it."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from softgauge.links.contract import Estimate
from softgauge.live.champions import Reign
from softgauge.live.gauge import present, shown
from softgauge.live.results import sheet_of
from softgauge.live.setting import MINUTE, Setting
from softgauge.live.store import Store
from softgauge.report.canvas import RED, retitle, with_unit
from softgauge.report.error_charts import run_chart

_SHOWN_PATIENCES = 6  # about 25 samples
_MOST_ROWS, _MOST_POINTS = 5_000, 500


@dataclass(frozen=True)
class Sensor:
    job: str
    setting: Setting
    present: Estimate | None
    figures: list[go.Figure]


def model_of(path: Path) -> str | None:
    with closing(Store(path)) as store:
        return store.fact("model")


def sensor_of(job: str, path: Path, reign: Reign) -> Sensor:
    with closing(Store(path)) as store:
        setting = Setting(*reign, store.fact("zone"), store.fact("line"), every=0)
        estimate, _ = present(store, setting, store.fact("stale"))
        return Sensor(job, setting, estimate, _trends(store, setting) if estimate else [])


def _trends(store: Store, setting: Setting) -> list[go.Figure]:
    recipe, figures = setting.model.recipe, []
    span = min(round(_SHOWN_PATIENCES * setting.model.patience * MINUTE), _MOST_ROWS * (setting.interval or MINUTE))
    kept = list(store.estimates(store.last - span).items())
    picked = kept[:: -1 - len(kept) // _MOST_POINTS][::-1]  # with the last
    rows = pd.DataFrame([shown(utc, cells, setting) for utc, cells in picked], columns=list(setting.columns))
    sheet, doubted = sheet_of(store.results(store.last - span), recipe), rows[rows["status"] != "good"]
    sampled = [setting.wall(utc) for utc in sheet.sampled.astype(np.int64).tolist()]
    for at, (name, target) in enumerate(recipe.targets.items()):
        predicted, low, high = (rows[f"{name}_{part}"] for part in ("pred", "lo", "hi"))
        figure = run_chart(rows[setting.time], None, predicted, low, high, recipe, target)
        figure.update_traces(x=sampled, y=sheet.values[:, at], marker_size=7, selector={"name": "measured"})
        marker = {"color": RED, "size": 3}
        figure.add_scatter(
            x=doubted[setting.time], y=doubted[f"{name}_pred"], name="not good", mode="markers", marker=marker
        )
        figures.append(retitle(figure, "", "", with_unit(name, target.unit)).update_layout(height=280))
    return figures
