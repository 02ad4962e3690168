"""Which inputs the winner leans on, and whether selection by PCA dropped any of them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from softgauge.evaluation.evaluation import Evaluation
from softgauge.model.replayer import Replayer
from softgauge.schemas.errors import listed
from softgauge.statistics.folds import thinned
from softgauge.statistics.rmse import rmse

_SHUFFLED_ROWS = 8_000
_NOTABLE_LOSS = 1.05


def input_importance(evaluation: Evaluation) -> pd.DataFrame:
    """The rise in held-out RMSE when one input is shuffled: a row for each input, a column for each target.

    For a model that replays, it is how far the estimate moves with one standard deviation of the input.
    """
    features, count, recipe = evaluation.data.features, len(evaluation.folds), evaluation.data.recipe
    if isinstance(replayer := evaluation.winners[0].predictor, Replayer):
        tags = np.array(features.tags(recipe))
        worths = [
            pd.Series(own.worth, tags[own.past.tags.columns]).groupby(level=0).max() for own in replayer.followers
        ]
        return pd.concat(worths, axis=1, keys=recipe.targets).fillna(0)
    columns = np.flatnonzero(features.usable.any(axis=0))
    random = np.random.default_rng(evaluation.data.recipe.seed)
    errors = []
    for fold, tuned in zip(evaluation.folds, evaluation.tuned, strict=True):
        rows = evaluation.data[fold.test]
        rows = rows[thinned(np.arange(len(rows)), max(20, _SHUFFLED_ROWS // len(columns) // count))]
        copies = rows.inputs[np.tile(np.arange(len(rows)), len(columns) + 1)]
        X = copies.X.reshape(len(columns) + 1, len(rows), -1).copy()
        # Values come from all held-out rows, since an input may be constant within one group.
        donors = evaluation.held_out.inputs.X[random.integers(len(evaluation.held_out), size=len(rows))]
        for copy, column in enumerate(columns, start=1):
            X[copy, :, column] = donors[:, column]
        predicted = tuned[evaluation.choice.winner].fixed.predict(replace(copies, X=X.reshape(copies.X.shape)))
        errors.append(predicted.reshape(len(X), len(rows), -1) - rows.y)
    intact, *shuffled = map(rmse, np.concatenate(errors, axis=1))
    names = [features.names[column] for column in columns]
    return pd.DataFrame(np.array(shuffled) - intact, names, list(evaluation.data.recipe.targets))


def selection_losses(evaluation: Evaluation, importance: pd.DataFrame) -> list[str]:
    """A sentence for each candidate that selection made worse than the same model on all inputs."""
    candidates, names, relative = (
        evaluation.data.recipe.candidates,
        evaluation.data.features.names,
        evaluation.choice.relative,
    )
    weight = (importance / importance.abs().max().replace(0, 1)).max(axis=1).sort_values(ascending=False)
    unreduced = {c.model: name for name, c in reversed(candidates.items()) if not c.reduction}
    sentences = []
    for name, candidate in candidates.items():
        twin = unreduced.get(candidate.model)
        if candidate.reduction == "selection" and twin and relative[name] > _NOTABLE_LOSS * relative[twin]:
            adapters = [head.adapter for head in evaluation.tuned[0][name].fixed.heads]
            dropped = {names[a.columns[at]] for a in adapters if a.preparation for at in a.preparation.dropped}
            missed = [column for column in weight.index[weight > 0.05] if column in dropped]
            sentences.append(
                f"Selection by PCA made '{name}' {relative[name] / relative[twin] - 1:.0%} worse than '{twin}' "
                "in cross-validation." + (f" It dropped {listed(missed, 4)}, which matter." if missed else "")
            )
    return sentences
