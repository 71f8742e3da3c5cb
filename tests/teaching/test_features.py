import numpy as np
import pytest
import scipy.sparse as sp

import qpsvm


def test_the_textbook_map_of_degree_two():
    r = np.sqrt(2)
    features = qpsvm.feature_map([[2, 3]], qpsvm.Polynomial(2))
    np.testing.assert_allclose(features, [[1, 2 * r, 3 * r, 4, 6 * r, 9]])


@pytest.mark.parametrize("degree", [0, 1, 2, 5])
@pytest.mark.parametrize(("gamma", "coef0"), [(1, 0), (0.3, 2.5), (0, 1)])
@pytest.mark.parametrize("form", [np.array, sp.csr_matrix])
def test_inner_products_are_the_kernel(degree, gamma, coef0, form):
    X = np.random.default_rng(0).normal(size=(7, 3))
    features = qpsvm.feature_map(form(X), qpsvm.Polynomial(degree, gamma, coef0))
    expected = (gamma * X @ X.T + coef0) ** degree
    np.testing.assert_allclose(features @ features.T, expected, atol=1e-11)


@pytest.mark.parametrize("kernel", ["rbf", "sigmoid", qpsvm.Polynomial(2, coef0=-1)])
def test_other_kernels_have_no_map(kernel):
    with pytest.raises(qpsvm.InputError, match="no finite feature map"):
        qpsvm.feature_map([[1.0]], kernel)


def test_too_many_features_are_refused():
    with pytest.raises(qpsvm.TooLargeError, match="96,560,646 features"):
        qpsvm.feature_map(np.ones((2, 100)), qpsvm.Polynomial(5))


def test_overflow_is_named():
    with pytest.raises(qpsvm.InputError, match="infinity at row 1"):
        qpsvm.feature_map([[1.0], [1e200]], qpsvm.Polynomial(2))
