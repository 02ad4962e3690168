import numpy as np
import pandas as pd
import pytest
from helpers import fitted, plant, recipe_for
from scipy import stats

from softgauge import PCALoadingSelector, bartlett, kmo
from softgauge.statistics.adequacy import dependent_columns
from softgauge.statistics.components import count_to_keep
from softgauge.statistics.diagnosis import diagnose
from softgauge.statistics.standard import Standardiser


def correlated(seed, rows=150, columns=7):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 2)) @ random.normal(size=(2, columns)) + random.normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("x")


def test_kmo_equals_the_ratio_from_regression_residuals():
    frame = correlated(0)
    X = (frame - frame.mean()).to_numpy()
    partial = np.zeros((7, 7))
    for i, j in zip(*np.triu_indices(7, 1), strict=True):
        others = np.delete(X, [i, j], axis=1)
        residuals = X[:, [i, j]] - others @ np.linalg.lstsq(others, X[:, [i, j]])[0]
        partial[i, j] = partial[j, i] = np.corrcoef(residuals.T)[0, 1]
    shared = (frame.corr().to_numpy() - np.eye(7)) ** 2
    assert kmo(frame).overall == pytest.approx(shared.sum() / (shared + partial**2).sum())
    assert kmo(frame).per_column.to_numpy() == pytest.approx(shared.sum(0) / (shared + partial**2).sum(0))


def test_bartlett_p_is_uniform_on_independent_columns():
    random = np.random.default_rng(0)
    p = [bartlett(pd.DataFrame(random.normal(size=(60, 4)))).p for _ in range(200)]
    assert stats.kstest(p, "uniform").pvalue > 0.01


def test_bartlett_survives_a_determinant_that_underflows():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(400, 1)) + 1e-3 * random.normal(size=(400, 80)))
    assert np.linalg.det(frame.corr()) == 0
    assert 1e5 < bartlett(frame).chi2 < np.inf


def test_the_strip_papers_eigenvalues_give_eight_components():
    leading = [10.858, 9.932, 6.074, 5.096, 3.579, 2.994, 1.796, 1.548, 1.146, 0.944]
    eigenvalues = np.array(leading + [(49 - sum(leading)) / 39] * 39)
    assert count_to_keep(eigenvalues) == 8
    assert eigenvalues[:8].sum() / 49 == pytest.approx(0.8546, abs=1e-4)


@pytest.mark.parametrize(("column", "named"), [("0 * a + 0.1", ["d"]), ("a + b", ["a", "b", "d"])])
def test_a_singular_table_is_named_and_still_trains(column, named):
    frame = plant().eval(f"d = {column}")
    inputs = frame.drop(columns="y")
    assert dependent_columns(inputs) == named
    for result, figure in ((kmo(inputs), "overall"), (bartlett(inputs), "chi2")):
        assert np.isnan(getattr(result, figure))
        assert all(f"'{name}'" in result.undefined for name in named)
    assert fitted(frame).winner == "linear"


def test_more_columns_than_rows_is_said():
    assert "more than 5 rows" in kmo(correlated(0, rows=5)).undefined


@pytest.mark.parametrize("factor", [1e6, -1, 1e-9])
@pytest.mark.parametrize("seed", range(3))
def test_units_change_neither_kmo_nor_selection(seed, factor):
    frame = correlated(seed)
    scaled = frame.assign(x2=frame["x2"] * factor)
    assert kmo(scaled).overall == pytest.approx(kmo(frame).overall)
    assert list(PCALoadingSelector().fit(scaled).support_) == list(PCALoadingSelector().fit(frame).support_)


def test_selection_keeps_the_columns_that_load():
    random = np.random.default_rng(0)
    common = random.normal(size=(500, 1))
    X = np.hstack([common + 0.2 * random.normal(size=(500, 4)), 0.5 * common + random.normal(size=(500, 1))])
    assert list(PCALoadingSelector().fit(X).get_support()) == [True] * 4 + [False]


def test_a_copy_of_the_target_is_named_as_a_leak():
    frame = plant().eval("copy = 1000 * y + 3")
    assert diagnose(frame, recipe_for(frame)).leaks == {"copy": "y"}


@pytest.mark.parametrize("seed", range(3))
def test_gaps_take_the_normals_conditional_mean(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(3000, 2)) @ random.normal(size=(2, 6)) + random.normal(0, 0.3, (3000, 6))
    rows = np.where(random.permuted([[1, 1, 0, 0, 0, 0]] * 40, axis=1), np.nan, X[:40] / 2)
    covariance = np.corrcoef(X.T) + (0.01 + 6 / 3000 / 3) * np.eye(6)
    for row, filled in zip((rows - X.mean(axis=0)) / X.std(axis=0), Standardiser.of(X).apply(rows), strict=True):
        known = ~np.isnan(row)
        expected = covariance[~known][:, known] @ np.linalg.solve(covariance[known][:, known], row[known])
        np.testing.assert_allclose(filled[~known], expected, atol=1e-9)
