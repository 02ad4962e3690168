"""The coal, silicon and spares methods on public tables."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import KFold

from benchmarks.measure import Setting, markdown, peer, rmse
from softgauge import read_table
from softgauge.data.checked import CheckedData
from softgauge.evaluation.splits import Fold
from softgauge.evaluation.trainer import fit_candidate
from softgauge.features.dataset import Dataset
from softgauge.schemas.loading import recipe_text
from softgauge.schemas.recipe import Recipe

PUBLISHED = {"edm": (["DFlow", "DGap"], 0.734), "slump": (["SLUMP_cm", "FLOW_cm", "Compressive_Strength_Mpa"], 0.694)}
LAST_ASSAYS = 878
LEVEL = 0.95


def run(setting: Setting) -> str:
    return "\n\n".join(section(setting) for section in (multi_target, silicon, spares))


def multi_target(setting: Setting) -> str:
    rows = []
    for table, (targets, published) in PUBLISHED.items():
        frame = pd.concat([read_table(setting.data / "suite" / table / f"{part}.csv") for part in ("train", "test")])
        forest = {"model": "forest", "joint": True, "settings": {"max_features": "sqrt"}}
        recipe = Recipe(
            format=1,
            name=table,
            targets={name: {} for name in targets},
            columns={name: {} for name in frame.columns.drop(targets)},
            candidates={"mean": {"model": "mean"}, "forest": forest},
        )
        data, relative = Dataset.of(CheckedData.flat(recipe, frame, []), None), []
        for seed in range(5):
            errors = []
            for train, test in KFold(10, shuffle=True, random_state=seed).split(data.y):
                predictor = fit_candidate(data, Fold(train, test), "forest", [{}])
                guesses = (predictor.predict(data.inputs[test]), data.y[train].mean(axis=0))
                errors.append([((data.y[test] - guess) ** 2).sum(axis=0) for guess in guesses])
            ours, naive = np.sum(errors, axis=0)
            relative.append(np.sqrt(ours / naive).mean())
        rows.append({"table": table, "ours": np.mean(relative), "published": published})
    return f"""## The multi-target forest

Average relative RMSE of the untuned joint forest (100 trees, square-root sampling) in 10-fold cross-validation
on the whole table, pooled over the folds, as a mean of five shuffles. The published figures are from Melki and
others (2017).

{markdown(rows)}"""


def silicon(setting: Setting) -> str:
    folder, out = setting.data / "furnace", setting.scratch / "silicon.csv"
    assays = read_table(folder / "furnace-2021.xlsx").drop(columns="Fomer SI")
    assays.to_csv(whole := setting.scratch / "assays.csv", index=False)
    assays[:-LAST_ASSAYS].to_csv(earlier := setting.scratch / "earlier.csv", index=False)
    recipe = setting.scratch / "silicon.toml"
    recipe.write_text(
        recipe_text(Path("hot-metal-silicon")).replace("# result_delay = 45", "result_delay = 0"), "utf-8"
    )
    winner = json.loads(setting.run("train", recipe, earlier, "--json").output)["winner"]
    setting.run("predict", "hot-metal-silicon", whole, "-o", out)
    measured = assays["SI"][-LAST_ASSAYS:]
    rules = {f"the recipe ('{winner}')": read_table(out)["si_pred"], "the previous assay": assays["SI"].shift()}
    rows = [
        {
            "estimate": name,
            "RMSE": f"{rmse(measured, guess[-LAST_ASSAYS:]):.4f}",
            "within ±0.1": f"{((measured - guess[-LAST_ASSAYS:]).abs() <= 0.1 + 1e-9).mean():.1%}",
        }
        for name, guess in rules.items()
    ]
    report = json.loads(setting.run("train", "hot-metal-silicon", folder / "furnace-271.xlsx", "--json").output)[
        "report"
    ]
    page = Path(report).read_text(encoding="utf-8").partition("<h2>Planted outliers")[2].partition("</table>")[0]
    header, *cells = (re.findall(r"<t[dh]>(.*?)</t", row) for row in page.split("<tr>")[1:])
    return f"""## Hot-metal silicon

`furnace-2021.xlsx` without `Fomer SI`: the built-in recipe, trained on all but the last {LAST_ASSAYS} assays,
predicts each of those from what came before it, with `result_delay = 0`.

{markdown(rows)}

`furnace-271.xlsx`: the report's table of planted outliers.

{markdown(pd.DataFrame(cells, columns=header))}"""


def spares(setting: Setting) -> str:
    ledger = read_table(setting.data / "spares" / "raf.xls")
    data, recipe, out = (setting.scratch / name for name in ("raf.xlsx", "raf.toml", "order.csv"))
    ledger.iloc[:, :-12].to_excel(data, index=False)
    past, needed = ledger.iloc[:, 4:-12].to_numpy(), ledger.iloc[:, -12:].sum(axis=1).to_numpy()
    setting.run("init", data, "--name", "raf", "--target", "demand", "--series", ledger.columns[0], "-o", recipe)
    levels, seconds = {}, {}
    for label, source, name in [
        ("softgauge, built-in", "spares-demand", "spares-demand"),
        ("softgauge, drafted", recipe, "raf"),
    ]:
        costs = (setting.run("train", source, data), setting.run("order", name, data, "--lead-time", 12, "-o", out))
        levels[label], seconds[label] = (read_table(out)["stock_level"].to_numpy(), sum(c.seconds for c in costs))
    levels["Poisson on the last year"] = stats.poisson.ppf(LEVEL, past[:, -12:].sum(axis=1))
    with peer(setting.peers, job="forecast", demand=past.tolist(), months=12) as (answers, _):
        for [(name, forecast)] in (answer.items() for answer in answers):
            mean = np.maximum(forecast, 1e-6)
            variance = np.maximum(12 * past.var(axis=1), 1.001 * mean)
            levels[f"statsforecast {name}"] = stats.nbinom.ppf(LEVEL, mean**2 / (variance - mean), mean / variance)
    rows = [
        {
            "stock rule": name,
            "parts covered": f"{np.mean(needed <= stock):.1%}",
            "quantile loss": np.maximum(LEVEL * (needed - stock), (1 - LEVEL) * (stock - needed)).mean(),
            "mean stock": stock.mean(),
            "train and order, s": seconds.get(name, np.nan),
        }
        for name, stock in levels.items()
    ]
    return f"""## Spares

`raf.xls`, 5,000 parts, with the last 12 months held out: stock for a 12-month lead time at 95 %. statsforecast's
point forecasts get a negative binomial with each part's own variance. The stock model's settings were chosen on
this ledger's first 72 months and on a ledger of car parts, so the table is not wholly new to it.

{markdown(rows)}"""
