"""The tracker's numerical shortcuts, against brute force."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from softgauge.dynamics.doubt import believed
from softgauge.dynamics.kernel import Block, Kernel, time_terms
from softgauge.dynamics.member import Member, Posterior
from softgauge.dynamics.state import ROOM, Sample, State
from softgauge.dynamics.warp import Warp
from softgauge.dynamics.windows import Effect, span_of
from softgauge.features.timeline import Line, Results, known_times


def kernel_at(logs):
    values = np.exp(logs)
    return Kernel(values[:2], values[2:6], values[6], values[7:-1], values[-1])


def covariances(kernel, Z, times):
    """Written out from the method's description."""
    A, terms = Z * kernel.scales, time_terms(times, times, 1)
    r = kernel.bend * np.linalg.norm(A[:, None] - A, axis=2)
    line, curve = A @ A.T, (1 + r + r**2 / 3) * np.exp(-r)
    steady, drifting = (kernel.sizes[at] * line + kernel.sizes[at + 2] * curve for at in (0, 1))
    through_time = sum(size * term for size, term in zip(kernel.drifts, terms[:-1], strict=True))
    return steady + drifting * terms[-1] + through_time + 1 + kernel.noise * np.eye(len(A))


def problem(seed, rows=25):
    random = np.random.default_rng(seed)
    return (
        random.normal(-1, 0.5, 13),
        random.normal(size=(rows, 2)),
        random.normal(size=rows),
        random.random(rows).cumsum(),
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_likelihood_and_its_gradient(seed):
    logs, Z, y, times = problem(seed)

    def exact(at):
        return -multivariate_normal(cov=covariances(kernel_at(at), Z, times)).logpdf(y) - len(y) / 2 * np.log(2 * np.pi)

    loss, gradient = kernel_at(logs).loss(Z, y, time_terms(times, times, 1))
    assert loss == pytest.approx(exact(logs))
    assert gradient == pytest.approx(approx_fprime(logs, exact, 1e-6), abs=1e-3)


def test_learning_one_result_at_a_time_is_conditioning_on_all():
    logs, Z, y, times = problem(0)
    kernel, y = kernel_at(np.append([0, 0], logs[2:])), y / 5  # no result is a surprise
    posterior, K = Posterior(Member(np.eye(2), np.zeros(2), Warp(0, 1), kernel), 30), covariances(kernel, Z, times)
    for at in range(len(y)):
        shared, mean, variance, _ = posterior.expect(Z[[at]], time_terms(times[[at]], times[:at], 1))
        weights = np.linalg.solve(K[:at, :at], K[at, :at])
        assert [*mean, *variance] == pytest.approx([weights @ y[:at], K[at, at] - weights @ K[at, :at]])
        posterior.add(Z[at], shared[0], y[at] - mean[0], variance[0], 0, is_step=False)


def test_leaving_each_result_out():
    logs, Z, y, times = problem(2)
    kernel = kernel_at(np.append([0, 0], logs[2:]))
    blocks, K = [Block(np.arange(len(y)), time_terms(times, times, 1))], covariances(kernel, Z, times)
    means, spreads = Member(np.eye(2), np.zeros(2), Warp(0, 1), kernel).left_out(Z, y, blocks)
    for at, others in enumerate(~np.eye(len(y), dtype=bool)):
        weights = np.linalg.solve(K[others][:, others], K[at, others])
        assert [means[at], spreads[at] ** 2] == pytest.approx(
            [weights @ y[others], K[at, at] - weights @ K[at, others]]
        )


def test_a_state_stays_bounded_and_its_snapshot_is_whole():
    logs, Z, y, times = problem(1, rows=ROOM + 150)
    members = [Member(np.eye(2), np.zeros(2), Warp(0, 1), kernel_at(np.append([0, 0], logs[2:])))]
    state = State(members, 1, 0.9)
    for time, features, value in zip(times, Z, y, strict=True):
        state.take(Sample(time, features, value, 0))
        assert len(state) < ROOM
    question = times[-1:] + 1, Z[:1], np.zeros(1)
    restored = State(members, 1, 0.9, state.snapshot())
    assert np.ravel(restored.outlook(*question)) == pytest.approx(np.ravel(state.outlook(*question)))


@pytest.mark.parametrize("seed", range(5))
def test_sums_on_an_irregular_clock_with_gaps(seed):
    random = np.random.default_rng(seed)
    times, readings = random.integers(1, 5, 60).cumsum(), random.integers(10, size=(60, 2)).astype(float)
    readings[1:][random.random((59, 2)) < 0.2] = np.nan
    rows, backs = np.array([0, 7, 59]), np.array([0, 1, 4, 30])
    sums = Line("", times.astype(float), readings, []).sums(rows, backs[:, None], 1, np.arange(2))
    for (row, back, tag), found in np.ndenumerate(sums):
        given = np.isfinite(readings[:, tag])
        minutes = times[rows[row]] - np.arange(backs[back])
        held = [readings[given & (times <= max(minute, times[0])), tag][-1] for minute in minutes]
        assert found == pytest.approx(sum(held))


def test_when_a_result_counts():
    sampled, blank = np.array([0.0, 60, 120]), np.full(3, np.nan)
    assert known_times(sampled, blank, 45) == pytest.approx([45, 105, 165], abs=1e-3)
    assert known_times(sampled, blank, None) == pytest.approx([60, 120, np.inf], abs=1e-3)
    assert (known_times(sampled, blank, 0) > sampled).all()
    known = known_times(sampled, np.array([200, np.nan, 130]), 45)
    assert Results(sampled, known, blank).age_at(np.array([100, 110, 130, 210])).tolist() == [np.inf, 50, 10, 90]


def test_a_plain_window_is_reported_as_it_is():
    backs = np.array([0, 2, 5, 10, 20, 40])
    assert span_of(Effect(0, np.array([0, 0, -1, 0, 1, 0]) / 15, 0), backs).tolist() == [5, 15]


def test_a_laboratory_that_often_slips_is_doubted_sooner():
    """Expected is 3, give or take 40 %. A result of 17 is unlikely, and may have been meant as 1.7."""
    logged, mean, spread = Warp(0, 1, shift=0, floor=1e-3), np.log([[3.0] * 3]), np.full((1, 3), 0.4)
    results = np.array([3.5, 17, 1e4])
    assert believed(results, [logged], mean, spread, slips=0) == pytest.approx([3.5, 17, np.nan], nan_ok=True)
    assert believed(results, [logged], mean, spread, slips=0.03)[1] == pytest.approx(1.7)
