"""A training's outcome in plain words, for the report, the terminal and Prefect's page alike."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from softgauge.evaluation.catalogue import row_cap
from softgauge.evaluation.evaluation import Evaluation
from softgauge.model.model import Model
from softgauge.report.canvas import with_unit
from softgauge.report.wording import figure_text
from softgauge.schemas.errors import listed
from softgauge.schemas.recipe import Recipe

_RULES = {
    "mean": "the mean",
    "latest": "the latest level known at training",
    "previous": "the last result that is back",
    "spatial": "interpolation between the sites",
    "series-mean": "each series' own mean",
    "rate": "each series' usual rate",
    "croston": "Croston's method",
    "sba": "Croston's method without its bias (SBA)",
    "tsb": "Teunter, Syntetos and Babai's method (TSB)",
    "pls-bias": "PLS with a filtered bias",
}
SIMULATED = "The model learned from simulated data. Train it on your own before you rely on it."


def answer(evaluation: Evaluation, model: Model | None, leaks: Collection[str]) -> str:
    """Whether the model can be used."""
    if model is None:
        return "No: these figures flatter, and no model was kept."
    if not helps(evaluation):
        return "Only as a simple rule: the inputs have not been shown to add anything."
    if model.memory.is_simulated:
        return "Only to try things out. Train it on your own data before you rely on it."
    rules = [evaluation.scores[name] for name, c in model.recipe.candidates.items() if c.is_naive]
    wanted, verdict = evaluation.coverage, evaluation.verdict.items()
    least = wanted - max(0.05, 2 * np.sqrt(wanted * (1 - wanted) / len(evaluation.held_out)))  # beyond chance
    doubts = {
        "a simple rule did as well for": [t for t, own in verdict if any(r[t]["rmse"] <= own["rmse"] for r in rules)],
        "the previous measurement is a better guide to": _beaten_by_previous(evaluation),
        "the interval was too narrow for": [t for t, own in verdict if own["coverage"] < least],
        "there is no score for": [t for t, own in verdict if np.isnan(own["rmse"])],
        "its score may rest on a leak through": leaks,
    }
    cares = "; ".join(f"{doubt} {listed(names)}" for doubt, names in doubts.items() if names)
    return f"With care: {cares}." if cares else "Yes, on rows like those it learned from."


def helps(evaluation: Evaluation) -> bool:
    return evaluation.choice.has_skill and not evaluation.lost_by


def headline(evaluation: Evaluation) -> str:
    choice, recipe, rows = evaluation.choice, evaluation.data.recipe, f"{len(evaluation.held_out):,} held-out rows"
    rule = rule_text(recipe, choice.baseline)
    if evaluation.lost_by:
        return (
            f"No model helps: '{evaluation.preferred.winner}' won in cross-validation, but on {rows} it errs "
            f"{evaluation.lost_by:.0%} more than {rule}, so that rule is the model."
        )
    if choice.winner == choice.baseline:
        return f"No model helps: none clearly beats {rule}, so that rule is the model."
    skills = {name: evaluation.skill_over(name) for name, c in recipe.candidates.items() if c.is_naive}
    hardest = min(skills, key=skills.__getitem__)  # a rule that lost in cross-validation may have done better since
    shown = [choice.baseline, hardest] if skills[hardest] < skills[choice.baseline] - 0.05 else [choice.baseline]
    shown += [name for name, c in recipe.candidates.items() if c.model == "pls-bias" and name != choice.winner]
    gains = ", and ".join(
        f"{abs(skill):.0%} {'less' if skill >= 0 else 'MORE'} than {rule_text(recipe, name)}"
        for name, skill in zip(shown, map(evaluation.skill_over, shown), strict=True)
    )
    if not choice.has_skill:
        return (
            f"No model helps yet: in cross-validation none clearly beats {rule}. '{choice.winner}' is the model, "
            f"since it is no worse and goes on learning. On {rows} it errs {gains}."
        )
    said = f"The winner is '{choice.winner}'. On {rows} it errs {gains}."
    if beaten := _beaten_by_previous(evaluation):
        said += f" But repeating the previous measurement of {listed(beaten)} does better. If that is at hand when "
        said += "you predict, let the model use it: draft the recipe with --lags."
    return said


def rule_text(recipe: Recipe, name: str) -> str:
    if (model := recipe.candidates[name].model) == "mean" and any(t.reference for t in recipe.targets.values()):
        return "the reference plus the mean deviation"
    return _RULES[model]


def _beaten_by_previous(evaluation: Evaluation) -> list[str]:
    beaten = [name for name, own in evaluation.verdict.items() if own.get("previous_rmse", np.inf) < own["rmse"]]
    return [] if evaluation.data.features.history else beaten


def caveats(evaluation: Evaluation) -> list[str]:
    """What the figures rest on, and why the tables may seem to disagree with the headline."""
    choice, data, said = evaluation.preferred, evaluation.data, []
    if (samples := len(np.unique(data.samples))) < 0.95 * len(data):
        said.append(f"The {len(data):,} rows are repeats of {samples:,} samples, and each sample's stay together.")
    if data.recipe.lags and data.recipe.lags.result_delay is None and not data.recipe.named("reported"):
        said.append("No result_delay is stated, so each result is taken to be back only after the next sample.")
    if evaluation.coverage < data.recipe.coverage:
        said.append(
            f"So few rows support an interval of {evaluation.coverage:.0%} at most, so that is given in place of "
            f"{data.recipe.coverage:.0%}."
        )
    if (lowest := min(choice.relative, key=choice.relative.__getitem__)) != choice.winner:
        said.append(f"'{lowest}' erred less in cross-validation, but by no more than luck could explain.")
    if len(evaluation.folds) > 1 and evaluation.choice.winner != choice.baseline:
        said.append(
            f"Groups are few, so they were held out in {len(evaluation.folds)} rounds. The winner's figures are those "
            "of the model that each round chose without its held-out groups."
        )
    return said


def verdict_table(evaluation: Evaluation) -> pd.DataFrame:
    recipe, rows = evaluation.data.recipe, []
    titles = {"rmse": "error (RMSE)", "naive_rmse": "naive rule"}
    if recipe.candidates[evaluation.choice.baseline].model != "previous":
        titles["previous_rmse"] = "previous measurement"
    for name, verdict in evaluation.verdict.items():
        unit = f" {recipe.targets[name].unit}".rstrip()
        row = {"target": name} | {title: figure_text(verdict[m]) + unit for m, title in titles.items() if m in verdict}
        row[f"{evaluation.coverage:.0%} interval"] = _half_widths(evaluation, name) + unit
        row["it covered"] = f"{verdict['coverage']:.1%}"
        for tolerance in recipe.targets[name].tolerance[:1]:
            own, naive = (scores[f"within_{tolerance:g}"] for scores in (verdict, evaluation.naive_scores[name]))
            row["predictions"] = f"{own:.1%} within ±{tolerance:g}{unit} (naive {naive:.1%})"
        rows.append(row)
    return pd.DataFrame(rows).fillna("")


def _half_widths(evaluation: Evaluation, target: str) -> str:
    """Series differ in size, so a mean over them would be true of none."""
    if not (series := evaluation.data.recipe.named("series")):
        return f"±{figure_text(evaluation.verdict[target]['half_width'])}"
    rows = evaluation.table()
    own = ((rows[f"{target}_hi"] - rows[f"{target}_lo"]) / 2).groupby(rows[series]).mean()
    return f"each {series}'s own, from ±{figure_text(own.min())} to ±{figure_text(own.max())}"


def candidate_table(evaluation: Evaluation) -> pd.DataFrame:
    targets = evaluation.data.recipe.targets
    rows = [
        {
            "candidate": name + (" ★" if name == evaluation.choice.winner else ""),
            "in cross-validation": f"{relative:.3f}",
            **{with_unit(f"RMSE {t}", targets[t].unit): own["rmse"] for t, own in evaluation.scores[name].items()},
            "seconds": round(evaluation.seconds(name), 1),
        }
        for name, relative in sorted(evaluation.choice.relative.items(), key=lambda pair: pair[1])
    ]
    return pd.DataFrame(rows)


def method(evaluation: Evaluation) -> list[str]:
    """How the rows were split, and which candidates saw a sample only."""
    recipe, first = evaluation.data.recipe, evaluation.folds[0]
    if len(evaluation.folds) > 1:
        split = f"Each group was held out once, in {len(evaluation.folds)} rounds with a choice of their own."
    elif not np.isin(first.validated, first.train).all():
        split = "A genetic search picked the test group, and some of that group's rows steered the tuning."
    else:
        which = {"time": "The latest", "group": "Whole groups with", "random": "A random"}[recipe.split.kind]
        split = (
            f"{which} {len(first.test):,} rows were held out. The winner was chosen by "
            f"{len(first.inner)}-fold cross-validation on the other {len(first.train):,}."
        )
    caps = {name: row_cap(candidate) or len(evaluation.data) for name, candidate in recipe.candidates.items()}
    sampled = [f"{name} ({cap:,})" for name, cap in caps.items() if cap < len(evaluation.data)]
    return [split, *([f"Fitted on a sample, at their row caps: {', '.join(sampled)}."] if sampled else [])]
