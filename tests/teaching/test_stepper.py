import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qpsvm
from qpsvm.teaching import stepper as module

RBF = qpsvm.RBF(0.5)
FAMILY = {
    "svc": lambda X, y: qpsvm.svc_problem(X, y, C=2),
    "hard": lambda X, y: qpsvm.svc_problem(X + y[:, None], y, RBF, math.inf),
    "nu_svc": lambda X, y: qpsvm.nu_svc_problem(X, y, RBF),
    "svr": lambda X, y: qpsvm.svr_problem(X, X[:, 0] * y, RBF),
    "nu_svr": lambda X, y: qpsvm.nu_svr_problem(X, X[:, 0] * y, RBF),
    "one_class": lambda X, y: qpsvm.one_class_problem(X, RBF),
    "svdd": lambda X, y: qpsvm.svdd_problem(X, RBF),
    "ls_svm": lambda X, y: qpsvm.ls_svm_problem(X, y, RBF),
}


@pytest.mark.parametrize(("C", "t", "gain"), [(1, 0.5, 0.5), (0.25, 0.25, 0.375)])
def test_two_points_by_hand(C, t, gain):
    stepper = qpsvm.SMOStepper(qpsvm.svc_problem([[0], [2]], [-1, 1], C=C))
    step = stepper.step()
    assert (step.i, step.j, step.slope, step.curvature, step.unclipped) == (1, 0, 2, 4, 0.5)
    assert (step.segment, step.after, step.clipped, step.gain) == ((0, C), (t, t), C < 0.5, gain)
    assert ("clipped to 0.25" in repr(step)) == step.clipped
    assert stepper.step() is None
    assert stepper.result.status == "optimal"
    assert stepper.result_after(0).status == "max_iter"


@pytest.mark.parametrize("name", FAMILY)
def test_each_step_is_what_it_says(blobs, name):
    problem = FAMILY[name](blobs[0][:30], blobs[1][:30])
    stepper, P, d = qpsvm.SMOStepper(problem), problem.P, problem.d
    before = stepper.result
    for step in stepper:
        i, j, alpha = step.i, step.j, before.alpha
        v = -d * (P @ alpha + problem.q)
        peers = problem.group == problem.group[i]
        rises = peers & np.where(d > 0, alpha < problem.ub, alpha > problem.lb)
        falls = peers & np.where(d < 0, alpha < problem.ub, alpha > problem.lb) & (v < v[i] - 1e-9)
        curvatures = P[i, i] + P.diagonal() - 2 * d[i] * d * P[i]
        assert v[i] == pytest.approx(v[rises].max(), abs=1e-9)
        assert_allclose(step.v, v[[i, j]], atol=1e-9)
        assert step.curvature == pytest.approx(curvatures[j], abs=1e-9)
        if curvatures[falls].min() > 1e-9:
            best = ((v[i] - v[falls]) ** 2 / curvatures[falls]).max()
            assert step.slope**2 / step.curvature == pytest.approx(best, rel=1e-6)
        moved = alpha.copy()
        moved[[i, j]] += step.t * d[[i, j]] * (1, -1)
        assert_allclose(step.result.alpha, moved, atol=1e-9)
        rise = step.certificate.dual_objective - before.certificate.dual_objective
        assert 0 < step.gain == pytest.approx(rise, abs=1e-10)
        before = step.result
    peer = qpsvm.solve(problem, "osqp", 1e-6).certificate.dual_objective
    assert stepper.result.status == "optimal"
    assert stepper.table().dual_objective.iloc[-1] == pytest.approx(peer, rel=1e-4)


@pytest.mark.parametrize("name", ["svc", "nu_svc", "ls_svm"])
def test_it_follows_the_solver(blobs, name):
    problem = FAMILY[name](blobs[0][:20], blobs[1][:20])
    start = qpsvm.solve(problem, "smo", max_iter=1).alpha  # the first pair is one of many ties
    stepped = qpsvm.SMOStepper(problem, start=start).run(4)
    solved = qpsvm.solve(problem, "smo", start=start, max_iter=4)
    assert_allclose(stepped.result.alpha, solved.alpha, atol=1e-9)


def test_a_pair_by_hand():
    problem = qpsvm.svc_problem([[0, 0], [2, 2], [2, 0], [3, 0]], [-1, -1, 1, 1], C=math.inf)
    stepper = qpsvm.SMOStepper(problem)
    assert stepper.step((0, 1)).gain == 0  # one class cannot rise alone
    assert "by hand" in repr(stepper.step((0, 3)))
    assert_allclose(stepper.result.alpha, [2 / 9, 0, 0, 2 / 9])
    for pair in [(0, 0), (0, 4), (-1, 2), 3, (0.5, 1)]:
        with pytest.raises(qpsvm.InputError, match="two different numbers"):
            stepper.step(pair)
    with pytest.raises(qpsvm.InputError, match="different equalities"):
        qpsvm.SMOStepper(qpsvm.nu_svc_problem(problem.X, problem.d)).step((0, 3))


def test_an_indefinite_kernel_is_only_stationary():
    problem = qpsvm.svc_problem([[1, 2], [2, 1]], [-1, 1], "precomputed")
    stepper = qpsvm.SMOStepper(problem).run()
    assert "curvature is -2" in repr(stepper.steps[0])
    assert stepper.result.status == "stationary"


def test_no_margin_is_an_error(blobs):
    X, y = blobs
    clash = qpsvm.SMOStepper(qpsvm.svc_problem([[1], [1]], [-1, 1], C=math.inf))
    with pytest.raises(qpsvm.SolverError, match=r"without end.*finite C"):
        clash.step()
    assert not clash.result.alpha.any()
    flipped = qpsvm.SMOStepper(qpsvm.nu_svc_problem(np.r_[X, X], np.r_[y, -y], nu=0.1)).run()
    with pytest.raises(qpsvm.NoMarginError, match="larger nu"):
        _ = flipped.result


def test_a_run_without_end_is_an_error(blobs, monkeypatch):
    monkeypatch.setattr(module, "_MOST_STEPS", 200)
    with pytest.raises(qpsvm.SolverError, match=r"200 steps.*finite C"):
        qpsvm.SMOStepper(qpsvm.svc_problem(*blobs, C=math.inf)).run()
