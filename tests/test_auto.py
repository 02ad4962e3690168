import numpy as np
import pytest
from helpers import QUICK, fitted, plant
from scipy.optimize import approx_fprime
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

from softgauge import AutoRegressor
from softgauge.estimators.auto import gaussian_process, networks
from softgauge.estimators.auto.blend import blend_weights
from softgauge.estimators.auto.gaussian_process import GaussianProcess, inverse_factor
from softgauge.storage.archive import read_model, write_model

X, Y = make_friedman1(700, 6, noise=0.5, random_state=0)
X, Y = (X - 0.5) * 3.5, (Y - Y.mean()) / Y.std()


def test_the_inverse_factor_is_choleskys():
    K = X[:150] @ X[:150].T + np.eye(150)
    np.testing.assert_allclose(inverse_factor(K), np.linalg.inv(np.linalg.cholesky(K)), atol=1e-10)


@pytest.mark.parametrize(("smooth", "nu"), [(True, 2.5), (False, 1.5)])
def test_the_process_has_scikit_learns_likelihood_and_a_true_gradient(smooth, nu):
    logs, x, y = np.random.default_rng(0).normal(-1, 0.5, 9), X[:60], Y[:60]
    process, fixed = gaussian_process, (x, y, x @ x.T / 6 + 1, smooth)
    signal, linear, noise = np.exp(logs[6:])
    kernel = (
        signal * Matern(np.sqrt(2 * nu) / np.exp(logs[:6]), nu=nu)
        + linear / 6 * DotProduct(6**0.5)
        + WhiteKernel(noise)
    )
    likelihood = GaussianProcessRegressor(kernel, optimizer=None).fit(x, y).log_marginal_likelihood_value_
    assert process._loss(logs, *fixed)[0] == pytest.approx(-likelihood - 30 * np.log(2 * np.pi))
    numeric = approx_fprime(logs, lambda at: process._loss(at, *fixed)[0], 1e-5)
    np.testing.assert_allclose(process._loss(logs, *fixed)[1], numeric, atol=2e-3)


def test_a_basis_of_some_rows_is_close_to_the_exact_process(monkeypatch):
    exact = GaussianProcess.fit(X[:600], Y[:600], True, 0).predict(X[600:])
    monkeypatch.setattr(gaussian_process, "_EXACT_ROWS", 300)
    monkeypatch.setattr(gaussian_process, "_BASIS_ROWS", 300)
    bounded = GaussianProcess.fit(X[:600], Y[:600], True, 0)
    assert len(bounded.basis) == 300
    assert np.std(bounded.predict(X[600:]) - exact) < 0.25 * np.std(exact - Y[600:])


def test_the_networks_gradient_matches_finite_differences():
    shapes, random = ([(1, 6, 4), (1, 1, 4), (1, 4, 4), (1, 1, 4), (1, 4, 1), (1, 1, 1)], np.random.default_rng(0))
    sizes = [np.prod(shape) for shape in shapes]

    def layers(flat):
        parts = zip(np.split(flat, np.cumsum(sizes)), shapes, strict=False)
        return networks._stack([part.reshape(shape) for part, shape in parts])

    flat = random.normal(size=sum(sizes))
    numeric = approx_fprime(flat, lambda at: np.mean((layers(at).predict(X[:20]) - Y[:20]) ** 2) / 2)
    np.testing.assert_allclose(networks._gradient(layers(flat), X[None, :20], Y[None, :20]), numeric, atol=1e-4)


def test_weights_follow_the_errors_and_lean_to_equal_on_few_rows():
    errors = np.random.default_rng(0).normal(size=(100_000, 2)) * [1, 2]
    assert blend_weights([errors], np.ones(2)) == pytest.approx([0.8, 0.2], abs=0.01)
    assert 0.5 < blend_weights([errors[:25]], np.ones(2))[0] < 0.78


def test_one_wild_fold_does_not_decide_the_weights():
    folds = list(np.random.default_rng(0).normal(size=(5, 2000, 2)) * [1, 2])
    folds[0] = 100 * folds[0][:, ::-1]
    assert blend_weights(folds, np.ones(2))[0] > 0.6


def test_a_spike_in_an_input_does_not_carry_the_prediction_off():
    model = AutoRegressor().fit(X[:150], X[:150].sum(axis=1))
    spiked = np.zeros((2, 6))
    spiked[:, 0] = [2.2, 100]
    just_beyond, far_beyond = model.predict(spiked)
    assert just_beyond == pytest.approx(2.2, abs=0.1)
    assert 2.2 < far_beyond < 10


def test_a_folds_own_targets_do_not_touch_its_predictions():
    folds = [(X[:60], Y[:60], X[at : at + 20], Y[at : at + 20]) for at in (60, 80, 100)]
    before, after = (AutoRegressor().weigh([(*folds[0][:3], y), *folds[1:]]) for y in (Y[60:80], -Y[60:80]))
    np.testing.assert_array_equal(before.fold_predictions[0], after.fold_predictions[0])
    assert before.weights != after.weights


def test_the_blend_beats_a_forest_whatever_the_threads():
    one, two = (AutoRegressor(n_jobs=jobs).fit(X[:120], Y[:120]).predict(X[120:]) for jobs in (1, 2))
    np.testing.assert_array_equal(one, two)
    forest = RandomForestRegressor(random_state=0).fit(X[:120], Y[:120]).predict(X[120:])
    assert np.std(one - Y[120:]) < 0.6 * np.std(forest - Y[120:])


def test_the_blend_is_stored_whole_and_one_row_equals_a_batch(tmp_path):
    frame = plant(80).eval("y = exp(y / 4) + abs(c)").assign(constant=1.0, grade=["A", "B"] * 40)
    frame.loc[::9, "b"] = np.nan
    model = fitted(frame, candidates=QUICK | {"auto": {"model": "auto"}}).model
    write_model(model, tmp_path / "model")
    stored = read_model((tmp_path / "model").read_bytes())
    assert stored.memory.winner == "auto"
    alone = [stored.predict(row)["y_pred"][0] for row in frame.to_dict("records")]
    np.testing.assert_allclose(alone, model.predict(frame)["y_pred"], rtol=1e-6)


def test_the_naive_rule_beats_the_blend_on_noise():
    frame = plant(60, noise=1000)
    assert fitted(frame, candidates=QUICK | {"auto": {"model": "auto"}}).winner == "naive"


def test_a_pile_of_rows_is_a_limit_but_a_groups_shared_value_is_none():
    level = np.repeat(np.arange(10.0), 12)
    x = level[:, None] + np.random.default_rng(0).normal(0, 0.2, (120, 3))
    assert AutoRegressor().fit(x, level, groups=level).predict([[11, 11, 11]])[0] > 9.5
    assert AutoRegressor().fit(x, level.clip(max=6), groups=level).predict([[11, 11, 11]])[0] <= 6 + 1e-9
