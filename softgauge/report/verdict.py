"""A training's outcome in plain words, for the report, the terminal and Prefect's page alike."""

import numpy as np
import pandas as pd

from softgauge.evaluation.catalogue import row_cap
from softgauge.evaluation.evaluation import Evaluation
from softgauge.report.wording import figure_text
from softgauge.schemas.errors import listed

_RULES = {
    "mean": "the mean",
    "latest": "the latest level known at training",
    "previous": "the last result that is back",
    "pls-bias": "PLS with a filtered bias",
}
SIMULATED = "The data is simulated. These figures show that the pipeline works, and say nothing of accuracy."


def headline(evaluation: Evaluation) -> str:
    choice, rows = evaluation.choice, f"{len(evaluation.held_out):,} held-out rows"
    rule = _rule(evaluation, choice.baseline)
    if evaluation.lost_by:
        return (
            f"No model helps: '{evaluation.preferred.winner}' won in cross-validation, but on {rows} it errs "
            f"{evaluation.lost_by:.0%} more than {rule}, so that rule is the model."
        )
    if choice.winner == choice.baseline:
        return f"No model helps: none clearly beats {rule}, so that rule is the model."
    skills = {name: evaluation.skill_over(name) for name, c in evaluation.data.recipe.candidates.items() if c.is_naive}
    hardest = min(skills, key=skills.__getitem__)  # a rule that lost in cross-validation may have done better since
    shown = [choice.baseline, hardest] if skills[hardest] < skills[choice.baseline] - 0.05 else [choice.baseline]
    for name, candidate in evaluation.data.recipe.candidates.items():
        if candidate.model == "pls-bias" and name != choice.winner:
            shown, skills[name] = [*shown, name], evaluation.skill_over(name)
    gains = ", and ".join(
        f"{abs(skills[name]):.0%} {'less' if skills[name] >= 0 else 'MORE'} than {_rule(evaluation, name)}"
        for name in shown
    )
    if not choice.has_skill:
        return (
            f"No model helps yet: in cross-validation none clearly beats {rule}. '{choice.winner}' is the model, "
            f"since it is no worse and goes on learning. On {rows} it errs {gains}."
        )
    return f"The winner is '{choice.winner}'. On {rows} it errs {gains}.{_against_previous(evaluation)}"


def _rule(evaluation: Evaluation, name: str) -> str:
    return _RULES.get(evaluation.data.recipe.candidates[name].model, f"the rule '{name}'")


def _against_previous(evaluation: Evaluation) -> str:
    beaten = [
        name for name, scores in evaluation.verdict.items() if scores.get("previous_rmse", np.inf) < scores["rmse"]
    ]
    if not beaten or evaluation.data.features.history:
        return ""
    return (
        f" But repeating the previous measurement of {listed(beaten)} does better. If that is at hand when you "
        "predict, let the model use it: draft the recipe with --lags."
    )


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
    for name, verdict in evaluation.verdict.items():
        target = recipe.targets[name]
        unit = f" {target.unit}".rstrip()
        hits = [
            f"{verdict[f'within_{t:g}']:.1%} within ±{t:g}{unit} "
            f"(naive {evaluation.naive_scores[name][f'within_{t:g}']:.1%})"
            for t in target.tolerance[:1]
        ]
        rows.append(
            {
                "target": name,
                "error (RMSE)": figure_text(verdict["rmse"]) + unit,
                "naive rule": figure_text(verdict["naive_rmse"]) + unit,
                **(
                    {"previous measurement": figure_text(verdict["previous_rmse"]) + unit}
                    if "previous_rmse" in verdict
                    else {}
                ),
                f"{evaluation.coverage:.0%} interval": _half_widths(evaluation, name) + unit,
                "it covered": f"{verdict['coverage']:.1%}",
                **({"predictions": hits[0]} if hits else {}),
            }
        )
    return pd.DataFrame(rows).fillna("")


def _half_widths(evaluation: Evaluation, target: str) -> str:
    """Series differ in size, so a mean over them would be true of none."""
    if not (series := evaluation.data.recipe.named("series")):
        return f"±{figure_text(evaluation.verdict[target]['half_width'])}"
    rows = evaluation.table()
    own = ((rows[f"{target}_hi"] - rows[f"{target}_lo"]) / 2).groupby(rows[series]).mean()
    return f"each {series}'s own, from ±{figure_text(own.min())} to ±{figure_text(own.max())}"


def candidate_table(evaluation: Evaluation) -> pd.DataFrame:
    rows = [
        {
            "candidate": name + (" ★" if name == evaluation.choice.winner else ""),
            "in cross-validation": f"{relative:.3f}",
            **{f"RMSE {target}": scores["rmse"] for target, scores in evaluation.scores[name].items()},
            "seconds": round(evaluation.seconds(name), 1),
        }
        for name, relative in sorted(evaluation.choice.relative.items(), key=lambda pair: pair[1])
    ]
    return pd.DataFrame(rows)


def method(evaluation: Evaluation) -> list[str]:
    """How the rows were split, and which candidates saw a sample only."""
    recipe, first = evaluation.data.recipe, evaluation.folds[0]
    if len(evaluation.folds) > 1:
        split = (
            f"Groups are few, so each was held out once, in {len(evaluation.folds)} rounds with a choice of their own."
        )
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
