"""A training's outcome in plain words, for the report, the terminal and Prefect's page alike."""

import pandas as pd

from softgauge.evaluation.catalogue import row_cap
from softgauge.evaluation.results import Results
from softgauge.report.wording import figure_text

SIMULATED = "The data is simulated. These figures show that the pipeline works, and say nothing of accuracy."
AS_PUBLISHED = (
    "As published: the paper's own protocol lets test rows and later values into the model, so these "
    "figures flatter it. No model is registered."
)


def headline(results: Results) -> str:
    choice = results.choice
    if choice.winner == choice.baseline:
        return f"No model helps: none clearly beats the naive rule '{choice.baseline}', so that rule is the model."
    change = f"{abs(results.skill):.0%} {'less' if results.skill >= 0 else 'MORE'}"
    return (
        f"The winner is '{choice.winner}'. On {len(results.rows):,} held-out rows it errs {change} than "
        f"the naive rule '{choice.baseline}'."
    )


def caveats(results: Results) -> list[str]:
    """Why the tables may seem to disagree with the headline."""
    choice, said = results.choice, []
    if (lowest := min(choice.relative, key=choice.relative.__getitem__)) != choice.winner:
        said.append(f"'{lowest}' erred less in cross-validation, but by no more than luck could explain.")
    if len(results.outcomes) > 1:
        winners = ", ".join(outcome.choice.winner for outcome in results.outcomes)
        said.append(
            f"The verdict scores each round's own winner ({winners}), so it can differ from the winner's line. "
            "The stored model's interval comes from all rounds, and may be narrower."
        )
    return said


def verdict_table(results: Results) -> pd.DataFrame:
    recipe, rows = results.data.recipe, []
    for name, verdict in results.verdicts.items():
        target = recipe.targets[name]
        unit = f" {target.unit}".rstrip()
        hits = [
            f"{verdict.scores[f'within_{t:g}']:.1%} within ±{t:g}{unit} "
            f"(naive {verdict.baseline_scores[f'within_{t:g}']:.1%})"
            for t in target.tolerance[:1]
        ]
        rows.append(
            {
                "target": name,
                "error (RMSE)": figure_text(verdict.rmse) + unit,
                "naive rule": figure_text(verdict.baseline_rmse) + unit,
                f"{recipe.coverage:.0%} interval": f"±{figure_text(verdict.half_width)}{unit}",
                "it covered": f"{verdict.coverage:.1%}",
                **({"predictions": hits[0]} if hits else {}),
            }
        )
    return pd.DataFrame(rows).fillna("")


def candidate_table(results: Results) -> pd.DataFrame:
    rows = [
        {
            "candidate": name + (" ★" if name == results.choice.winner else ""),
            "in cross-validation": f"{relative:.3f}",
            **{f"RMSE {target}": scores["rmse"] for target, scores in results.scores[name].items()},
            "seconds": round(results.seconds(name), 1),
        }
        for name, relative in sorted(results.choice.relative.items(), key=lambda pair: pair[1])
    ]
    return pd.DataFrame(rows)


def method(results: Results) -> list[str]:
    """How the rows were split, and which candidates saw a sample only."""
    recipe, first = results.data.recipe, results.outcomes[0].round
    if len(results.outcomes) > 1:
        split = (
            f"Groups are few, so each was held out once, in {len(results.outcomes)} rounds with a choice of their own."
        )
    elif first.training.fitted is not first.training.data:
        split = "A genetic search picked the test group, and some of that group's rows steered the tuning."
    else:
        which = {"time": "The latest", "group": "Whole groups with", "random": "A random"}[recipe.split.kind]
        split = (
            f"{which} {len(first.held_out):,} rows were held out. The winner was chosen by "
            f"{len(first.training.folds)}-fold cross-validation on the other {len(first.training.data):,}."
        )
    caps = {name: row_cap(candidate) or len(results.data) for name, candidate in recipe.candidates.items()}
    sampled = [f"{name} ({cap:,})" for name, cap in caps.items() if cap < len(results.data)]
    return [split, *([f"Fitted on a sample, at their row caps: {', '.join(sampled)}."] if sampled else [])]
