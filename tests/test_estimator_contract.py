from sklearn.ensemble import RandomForestRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import softgauge
from softgauge.estimators.boosting import Boosting

FOREST = RandomForestRegressor(4, random_state=0)


@parametrize_with_checks(
    [
        softgauge.PCALoadingSelector(),
        softgauge.ForestSearchCV(FOREST, {"max_depth": [3, None]}, cv=2),
        softgauge.GAPSOSearchCV(FOREST, {"max_depth": (4, 9)}, n_particles=2, n_iterations=2, cv=2),
        softgauge.NSGA2SearchCV(softgauge.LSSVR(), {"C": (1, 100)}, population=4, n_generations=2, cv=2),
        softgauge.AutoRegressor(cv=2),
        softgauge.LSSVR(),
        softgauge.SparseRobustLSSVR(),
        softgauge.ELMRegressor(),
        Boosting(min_samples_leaf=5),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
