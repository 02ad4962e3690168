"""Grid search."""

from typing import Any

import pandas as pd
from sklearn.model_selection import ParameterGrid

from softgauge.search.base import Search
from softgauge.search.trials import Scoring, Trials


class ForestSearchCV(Search):
    """`GridSearchCV` for forests, at a fraction of the cost.

    Trees are grown once for each fold and each combination of the other parameters, and all values of
    `n_estimators`, `max_depth` and `min_samples_split` are scored from them. The best setting is then
    fitted as a plain scikit-learn forest. Any other regressor is searched too, with a fit for each setting.
    `n_jobs` counts threads.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: dict[str, Any] | list[dict[str, Any]],
        *,
        cv: Any = 5,
        scoring: Scoring = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.cv = cv
        self.scoring = scoring
        self.n_jobs = n_jobs

    def _tuned_names(self) -> set[str]:
        return {name for grid in ParameterGrid(self.param_grid).param_grid for name in grid}

    def _explore(self, trials: Trials) -> tuple[int, pd.DataFrame]:
        numbers = trials.run(list(ParameterGrid(self.param_grid)))
        return int(trials.mean_scores().argmax()), pd.DataFrame({"trial": numbers})
