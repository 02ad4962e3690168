"""Whether selection by PCA dropped inputs that matter."""

from collections.abc import Sequence

from softgauge.evaluation.evaluation import Evaluation
from softgauge.schemas.errors import listed

_NOTABLE_LOSS = 1.05


def selection_losses(evaluation: Evaluation, drivers: Sequence[str]) -> list[str]:
    """A sentence for each candidate that selection made worse than the same model on all inputs."""
    candidates, names, relative = (
        evaluation.data.recipe.candidates,
        evaluation.data.features.names,
        evaluation.choice.relative,
    )
    unreduced = {c.model: name for name, c in reversed(candidates.items()) if not c.reduction}
    sentences = []
    for name, candidate in candidates.items():
        twin = unreduced.get(candidate.model)
        if candidate.reduction == "selection" and twin and relative[name] > _NOTABLE_LOSS * relative[twin]:
            adapters = [head.adapter for head in evaluation.tuned[0][name].fixed.heads]
            dropped = {names[a.columns[at]] for a in adapters if a.preparation for at in a.preparation.dropped}
            missed = [name for name in dict.fromkeys(drivers) if name in dropped]
            sentences.append(
                f"Selection by PCA made '{name}' {relative[name] / relative[twin] - 1:.0%} worse than '{twin}' "
                "in cross-validation." + (f" It dropped {listed(missed, 4)}, which matter." if missed else "")
            )
    return sentences
