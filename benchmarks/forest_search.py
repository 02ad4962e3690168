"""ForestSearchCV against GridSearchCV."""

from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV

from benchmarks.measure import Setting, markdown, rmse, timed
from softgauge import ForestSearchCV

ROWS = 618
GRID = {
    "n_estimators": [40, 80, 120],
    "max_depth": [5, 10, 15, None],
    "min_samples_split": [2, 5, 10],
    "max_features": ["sqrt", 1.0],
}
METHOD = """## Forest tuning

A 72-point grid (three sizes, four depths, three minimum splits, two `max_features`), three folds, refit
included, on 618 × 8 simulated rows (Friedman 1). Each pick is scored on 3,000 further rows.
"""


def run(setting: Setting) -> str:
    rows = []
    for seed, threads in enumerate((1, 2, 2)):
        X, y = make_friedman1(ROWS + 3000, 8, noise=1, random_state=seed)
        row = {"seed": seed, "threads": threads}
        for kind in (GridSearchCV, ForestSearchCV):
            forest = RandomForestRegressor(random_state=seed)
            search = kind(forest, GRID, cv=3, scoring="neg_mean_squared_error", n_jobs=threads)
            row[f"{kind.__name__}, s"], _ = timed(search.fit, X[:ROWS], y[:ROWS])
            row[f"{kind.__name__}, RMSE"] = rmse(y[ROWS:], search.predict(X[ROWS:]))
        rows.append(row | {"speed-up": row["GridSearchCV, s"] / row["ForestSearchCV, s"]})
    return f"{METHOD}\n{markdown(rows)}"
