import math
import pickle

import numpy as np
import pytest

import qpsvm


def test_the_classifiers_matrices_by_hand():
    problem = qpsvm.svc_problem(
        [[10], [11], [13]], ["b", "a", "b"], C=2, sample_weight=[1, 1, 3], class_weight={"a": 5}
    )
    assert problem.P.tolist() == [[100, -110, 130], [-110, 121, -143], [130, -143, 169]]
    assert problem.q.tolist() == [-1, -1, -1]
    assert (problem.A_eq.tolist(), problem.b_eq.tolist()) == ([[1, -1, 1]], [0])
    assert (problem.lb.tolist(), problem.ub.tolist()) == ([0, 0, 0], [2, 10, 6])


def test_regression_has_two_variables_per_row():
    problem = qpsvm.nu_svr_problem([[1], [2]], [3, 5], C=4, nu=0.5)
    assert problem.P.tolist() == np.kron([[1, -1], [-1, 1]], [[1, 2], [2, 4]]).tolist()
    assert problem.q.tolist() == [-3, -5, 3, 5]
    assert problem.A_eq.tolist() == [[1, 1, 0, 0], [0, 0, -1, -1]]
    assert problem.b_eq.tolist() == [2, -2]


def test_a_hard_margin_leaves_out_rows_of_weight_zero():
    problem = qpsvm.svc_problem([[0], [1], [2]], [1, 0, 1], C=math.inf, sample_weight=[0, 1, 1])
    result = qpsvm.solve(problem, tol=1e-9)
    assert (result.w[0], result.b, result.margin) == pytest.approx((2, -3, 1))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"d": [1, 0]}, "only -1 and"),
        ({"lb": 1, "ub": 0}, "no value for variable 0"),
        ({"ub": 1, "b_eq": 3}, "infeasible"),
        ({"b_eq": [0, 0]}, "Equality 1 has no variable"),
        ({"sample": [0, 2]}, "from 0 to 1"),
        ({"diagonal": [1, 2, 3]}, "length 2"),
    ],
)
def test_a_problem_built_directly_is_checked(parts, message):
    with pytest.raises(qpsvm.InputError, match=message):
        qpsvm.DualProblem([[0], [1]], q=-1, **parts)


def test_a_restricted_problem_has_the_same_optimum(blobs):
    problem = qpsvm.nu_svc_problem(*blobs, "rbf")
    alpha = qpsvm.solve(problem, tol=1e-10).alpha
    part = problem.restricted(np.arange(40), problem.d * alpha, problem.expand(problem.d * alpha))
    assert qpsvm.solve(part, tol=1e-10).alpha == pytest.approx(alpha[:40], abs=1e-6)


def test_the_result_reads_well_and_pickles(blobs):
    X, y = blobs
    result = pickle.loads(pickle.dumps(qpsvm.solve(qpsvm.svc_problem(X, y), tol=1e-8)))
    assert "27 (3 free, 24 at the bound)" in str(result)
    assert result.slack == pytest.approx(np.maximum(0, 1 - y * (X @ result.w + result.b)))
    with pytest.raises(AttributeError, match="linear kernel only"):
        _ = qpsvm.solve(qpsvm.svc_problem(X, y, "rbf")).w
    with pytest.raises(qpsvm.InputError, match=r"shape \(100, 2\)"):
        result.predict(X[:, :1])
