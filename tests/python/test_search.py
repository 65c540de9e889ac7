"""The fitter's core, on made-up responses whose answers are known."""

import zlib

import numpy as np
import pytest

from nicsim_calibration.numerics.interpolation import interpolate
from nicsim_calibration.numerics.loss import Problem
from nicsim_calibration.numerics.search import default_budget, search, search_roughly
from nicsim_calibration.numerics.sensitivity import Verdict, analyse, outlying
from nicsim_calibration.numerics.trials import Trials
from nicsim_calibration.numerics.uncertainty import estimate_errors

# Each row takes its own mix of three costs.
MIXES = np.array([[1, 0, 0], [1, 1, 0], [1, 0, 2], [1, 4, 0], [0, 1, 1], [2, 1, 5], [1, 1, 1.0]])
TRUTH = np.array([1.8, 0.6, 2.5])


def problem_of(model, measured, size, lower=-9.0, upper=9.0):
    def residuals(points):
        return [np.log(model(np.exp(point)) / measured) for point in points]

    spread = np.full(size, np.log(2))
    return Problem(residuals, spread, np.full(size, lower), np.full(size, upper), noise=0.02)


def optimum_of(problem, budget=None, seed=0):
    """The search's result, and every point that it tried."""
    trials = Trials(problem, 0)
    return search(trials, budget or default_budget(len(problem.spread)), seed), list(trials)


def best_of(problem):
    return optimum_of(problem)[0].best


def test_recovers_costs_from_noisy_rows():
    noise = np.random.default_rng(1).normal(1, 0.01, len(MIXES))
    best = best_of(problem_of(lambda costs: MIXES @ costs, MIXES @ TRUTH * noise, 3))
    assert np.exp(best.point) == pytest.approx(TRUTH, rel=0.04)


def test_an_outlying_row_is_named_and_does_not_drag_the_fit():
    measured = MIXES @ TRUTH
    measured[3] *= 2
    problem = problem_of(lambda costs: MIXES @ costs, measured, 3)
    best = best_of(problem)
    assert np.exp(best.point) == pytest.approx(TRUTH, rel=0.03)
    assert np.flatnonzero(outlying(problem, best.residuals)).tolist() == [3]


def test_rows_that_no_value_can_all_meet_get_a_compromise():
    measured = np.geomspace(1.0, 2.0, 4).repeat(6)
    best = best_of(problem_of(lambda cost: cost.repeat(24), measured, 1))
    assert np.exp(best.point[0]) == pytest.approx(np.sqrt(2), rel=0.02)


def test_one_row_can_move_a_cost_far_from_its_prior():
    best = best_of(problem_of(lambda cost: cost, np.array([8.0]), 1))
    assert np.exp(best.point[0]) == pytest.approx(8, rel=0.01)


def test_crosses_a_plateau_on_which_a_descent_sees_no_slope():
    # A round trip that locks to whole periods of a throttle.
    problem = problem_of(lambda cost: np.ceil(cost / 2.5).repeat(3), np.full(3, 2.0), 1)
    best = best_of(problem)
    assert not best.residuals.any()
    assert 2.5 < np.exp(best.point[0]) < 3.75, "the half of the plateau nearer the prior"


def test_stays_within_bounds_and_budget():
    problem = problem_of(lambda costs: MIXES @ costs, MIXES @ TRUTH, 3, upper=np.log(2.2))
    optimum, trials = optimum_of(problem, budget=150)
    assert len(trials) <= 150
    assert max(trial.point.max() for trial in trials) <= np.log(2.2)
    assert np.exp(optimum.best.point[2]) == pytest.approx(2.2, rel=0.01)


def test_a_budget_of_one_gives_the_priors():
    optimum, _ = optimum_of(problem_of(lambda costs: MIXES @ costs, MIXES @ TRUTH, 3), budget=1)
    assert not optimum.best.point.any()


def test_repeats_exactly_and_leaves_the_global_generator_alone():
    problem = problem_of(lambda costs: MIXES @ costs, MIXES @ TRUTH, 3)
    before = np.random.get_state()[1].tobytes(), np.random.get_state()[2]
    first, second = ([t.point.tolist() for t in optimum_of(problem, 200, 3)[1]] for _ in range(2))
    assert first == second
    assert (np.random.get_state()[1].tobytes(), np.random.get_state()[2]) == before


def test_tells_determined_from_confounded_from_unseen():
    # The second and third costs always occur together, and the fourth never.
    mixes = np.array([[1, 0, 0, 0], [1, 1, 1, 0], [1, 3, 3, 0], [4, 1, 1, 0.0]])
    problem = problem_of(lambda costs: mixes @ costs, mixes @ [1.5, 1.2, 1.4, 3], 4)
    optimum, _ = optimum_of(problem)
    best = optimum.best
    sensitivity = analyse(problem, best.residuals, optimum.slopes)
    assert [(finding.verdict, finding.partners) for finding in sensitivity.findings] == [
        (Verdict.DETERMINED, ()),
        (Verdict.IN_COMBINATION, (2,)),
        (Verdict.IN_COMBINATION, (1,)),
        (Verdict.UNDETERMINED, ()),
    ]
    assert sensitivity.directions == 2
    assert best.point[3] == pytest.approx(0, abs=0.02), "an unseen cost stays at its prior"


def many_costs(seed, rows, chance=0.0):
    """Fifteen costs, whose rows move by `chance` at any change, as a busy simulation's do."""
    random = np.random.default_rng(seed)
    mixes = random.exponential(1, (rows, 15)) * (random.random((rows, 15)) < 0.4) + 1e-3
    mixes[:, -3:] = 0

    def model(costs):
        shuffle = np.random.default_rng(zlib.crc32(costs.tobytes()))
        return mixes @ costs * shuffle.normal(1, chance, rows)

    truth = random.normal(0, 0.6, 15)
    return problem_of(model, mixes @ np.exp(truth), 15), truth


@pytest.mark.parametrize("seed", range(3))
def test_fifteen_costs_take_a_hundred_evaluations(seed):
    problem, truth = many_costs(seed, 36)
    optimum, trials = optimum_of(problem, budget=100)
    assert len(trials) <= 100
    assert optimum.best.loss < problem.loss(truth, np.zeros(36))


def test_rough_trials_that_are_blind_to_a_cost_are_given_up():
    measured = np.full(3, 3.0)
    true, blind = (Trials(problem_of(f, measured, 1), 0) for f in (lambda c: c.repeat(3), np.sign))
    optimum, _ = search_roughly(true, blind, 100, 0)
    assert np.exp(optimum.best.point[0]) == pytest.approx(3, rel=0.02)


def test_stops_when_nothing_improves():
    _, trials = optimum_of(problem_of(lambda costs: MIXES @ costs, MIXES @ TRUTH, 3), budget=5000)
    assert len(trials) < 150


def test_a_simulations_noise_does_not_seem_to_determine_a_cost():
    problem, _ = many_costs(0, 36, chance=0.005)
    optimum, _ = optimum_of(problem, budget=200)
    findings = analyse(problem, optimum.best.residuals, optimum.slopes).findings
    assert Verdict.DETERMINED not in [finding.verdict for finding in findings[-3:]]


def test_a_fit_with_a_cost_for_each_row_does_not_claim_its_tiny_residuals():
    problem = problem_of(lambda costs: costs, np.array([1.5, 0.7, 1.3]), 3)
    optimum, _ = optimum_of(problem)
    errors = estimate_errors(problem, optimum, range(3), ["rate"] * 3)
    assert np.abs(optimum.best.residuals).max() < 0.002
    assert errors.residual.min() > 2 * problem.noise
    assert errors.left_out.min() > np.log(1.3)


def plane(x, y, kind="udp"):
    return {"x": float(x), "y": float(y), "kind": kind}, 1 + 2 * x + 3 * y + 100 * (kind == "tcp")


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (plane(2, 30), 95),
        (plane(2, 30, "tcp"), 105),  # The rows of this kind vary only in x.
        (plane(50, 0), 21),  # Outside: the nearest row.
    ],
)
def test_interpolates_among_rows_of_the_same_kind(wanted, expected):
    known = [plane(x, y) for x in (0, 10) for y in (0, 100)]
    known += [plane(0, 0, "tcp"), plane(10, 0, "tcp")]
    assert interpolate(known, wanted[0]) == pytest.approx(expected)
