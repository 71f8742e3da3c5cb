from dataclasses import astuple

import numpy as np
import pytest
import scipy.sparse as sp

import qpsvm
from qpsvm.estimators import small_pairs

KERNELS = [qpsvm.Linear(), qpsvm.RBF(0.3), qpsvm.Polynomial(2, 0.2), lambda A, B: A @ B.T]


def together(model):
    return ["classes are small" in result.reason for result in model.results_]


def judged_apart(model, X, y, weights):
    """Each pair's problem and α, rebuilt from the public attributes alone."""
    coef = np.zeros((len(model.classes_) - 1, len(y)))
    coef[:, model.support_] = sp.csr_matrix(model.dual_coef_).toarray()
    for result in model.results_:
        i, j = result.classes
        rows = (y == i) | (y == j)
        alpha = np.where(y == i, coef[j - 1], -coef[i])[rows]
        problem = qpsvm.svc_problem(
            X[rows], y[rows], model.kernel_, model.C, sample_weight=weights[rows]
        )
        yield result, qpsvm.certify(problem, alpha)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("strip", [1, 3000, 2**18])
@pytest.mark.parametrize("kernel", KERNELS)
def test_each_certificate_is_the_one_that_certify_gives(kernel, strip, form, clusters, monkeypatch):
    monkeypatch.setattr(small_pairs, "_STRIP_VALUES", strip)
    X, y = clusters(6, 400)
    y[0], weights = 6, np.r_[1, np.random.default_rng(0).integers(0, 3, 399)]
    model = qpsvm.SVC(kernel=kernel, C=3, decision_function_shape="ovo").fit(form(X), y, weights)
    assert all(together(model))
    for result, certificate in judged_apart(model, X, y, weights):
        assert certificate.holds(model.tol)
        assert astuple(result.certificate) == pytest.approx(astuple(certificate), abs=1e-9)


@pytest.mark.parametrize("k", [2, 5])
@pytest.mark.parametrize("shift", [0, 1e4])
def test_the_same_model_as_pair_by_pair(shift, k, clusters):
    X, y = clusters(k)
    ours, apart = (
        qpsvm.SVC(kernel="linear", tol=1e-8, backend=name).fit(X + shift, y)
        for name in ("auto", "smo")
    )
    assert (all(together(ours)), any(together(apart))) == (True, False)
    np.testing.assert_allclose(
        ours.decision_function(X + shift), apart.decision_function(X + shift), atol=1e-6
    )
    assert [(r.free, r.bound) for r in ours.results_] == [(r.free, r.bound) for r in apart.results_]


def test_a_pair_far_from_the_shared_centre_is_solved_by_itself(clusters):
    X, y = clusters(5)
    near = qpsvm.SVC(kernel="linear", tol=1e-6).fit(X, y).coef_[0]
    X[y < 2] += 1e7
    model = qpsvm.SVC(kernel="linear").fit(X, y)
    assert not together(model)[0]
    assert model.status_ == "optimal"
    assert model.coef_[0] == pytest.approx(near, abs=5e-3)


def test_it_keeps_within_cache_size(clusters):
    assert not any(together(qpsvm.SVC(cache_size=0.01).fit(*clusters())))
