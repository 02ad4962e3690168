"""A training's outcome in plain words, for the report, the terminal and Prefect's page alike."""

import numpy as np
import pandas as pd

from softgauge.evaluation.catalogue import row_cap
from softgauge.evaluation.evaluation import Evaluation
from softgauge.report.wording import figure_text

SIMULATED = "The data is simulated. These figures show that the pipeline works, and say nothing of accuracy."


def headline(evaluation: Evaluation) -> str:
    choice = evaluation.choice
    if choice.winner == choice.baseline:
        return f"No model helps: none clearly beats the naive rule '{choice.baseline}', so that rule is the model."
    change = f"{abs(evaluation.skill):.0%} {'less' if evaluation.skill >= 0 else 'MORE'}"
    return (
        f"The winner is '{choice.winner}'. On {len(evaluation.held_out):,} held-out rows it errs {change} than "
        f"the naive rule '{choice.baseline}'."
    )


def caveats(evaluation: Evaluation) -> list[str]:
    """Why the tables may seem to disagree with the headline."""
    choice, said = evaluation.choice, []
    if (lowest := min(choice.relative, key=choice.relative.__getitem__)) != choice.winner:
        said.append(f"'{lowest}' erred less in cross-validation, but by no more than luck could explain.")
    if len(evaluation.folds) > 1:
        winners = ", ".join(own.winner for own in evaluation.choices)
        said.append(
            f"The verdict scores each round's own winner ({winners}), so it can differ from the winner's line. "
            "The stored model's interval comes from all rounds, and may be narrower."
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
                f"{recipe.coverage:.0%} interval": f"±{figure_text(verdict['half_width'])}{unit}",
                "it covered": f"{verdict['coverage']:.1%}",
                **({"predictions": hits[0]} if hits else {}),
            }
        )
    return pd.DataFrame(rows).fillna("")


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
