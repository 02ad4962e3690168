from sklearn.ensemble import RandomForestRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import softgauge

FOREST = RandomForestRegressor(4, random_state=0)


@parametrize_with_checks(
    [
        softgauge.PCALoadingSelector(),
        softgauge.ForestSearchCV(FOREST, {"max_depth": [3, None]}, cv=2),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
