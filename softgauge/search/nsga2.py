"""NSGA-II on pymoo, for least error and greatest correlation at once."""

from typing import Any

import numpy as np
import pandas as pd
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

from softgauge.search.base import Search
from softgauge.search.space import ParameterBounds, Space
from softgauge.search.trials import Scoring, Trials


class NSGA2SearchCV(Search):
    """Real-coded NSGA-II. `bounds` gives each parameter's (low, high).

    The objectives are the score and the correlation of estimate with measurement, each a mean over the
    folds. `pareto_front_` holds the trials that no other beats in both, and the knee of it is chosen.
    LS-SVR reuses one decomposition for each σ.
    """

    def __init__(
        self,
        estimator: Any,
        bounds: ParameterBounds,
        *,
        population: int = 30,
        n_generations: int = 20,
        cv: Any = 5,
        scoring: Scoring = "neg_root_mean_squared_error",
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.bounds = bounds
        self.population = population
        self.n_generations = n_generations
        self.cv = cv
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _tuned_names(self) -> set[str]:
        return set(self.bounds)

    def _explore(self, trials: Trials) -> tuple[int, pd.DataFrame]:
        space = Space(self.bounds, self.estimator)
        algorithm = NSGA2(pop_size=self.population, eliminate_duplicates=False)
        algorithm.setup(Problem(n_var=len(space), n_obj=2, xl=0, xu=1), seed=self.random_state)
        correlations: list[float] = []
        generations = []
        for generation in range(1, self.n_generations + 1):
            offspring = algorithm.ask()
            numbers = trials.run([space.params(position) for position in offspring.get("X")])
            correlations += [_correlation(trials, n) for n in range(len(correlations), len(trials.params))]
            losses = -np.column_stack([trials.mean_scores().clip(-1e100), correlations])
            algorithm.tell(infills=offspring.set("F", losses[numbers]))
            generations.append(pd.DataFrame({"generation": generation, "trial": numbers}))
        front = np.sort(NonDominatedSorting().do(losses, only_non_dominated_front=True))
        self.pareto_front_ = pd.DataFrame([trials.params[number] for number in front], front).assign(
            score=-losses[front, 0], correlation=-losses[front, 1]
        )
        history = pd.concat(generations, ignore_index=True)
        history["correlation"], history["on_front"] = (-losses[history["trial"], 1], history["trial"].isin(front))
        return int(front[_knee(losses[front])]), history


def _correlation(trials: Trials, number: int) -> float:
    """A constant estimate counts as uncorrelated."""
    found = []
    for fold, predicted in zip(trials.folds, trials.predictions[number], strict=True):
        a, b = (np.ravel(values - values.mean(axis=0)) for values in (fold.y_valid, predicted))
        found.append(a @ b / (np.sqrt((a @ a) * (b @ b)) or np.inf))
    return float(np.mean(found))


def _knee(losses: np.ndarray) -> int:
    """The point furthest below the line between the front's two ends. A tie goes to the better score."""
    scaled = (losses - losses.min(axis=0)) / np.ptp(losses, axis=0).clip(1e-12)
    return int(np.lexsort([losses[:, 0], scaled.sum(axis=1).round(9)])[0])
