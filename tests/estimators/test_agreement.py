"""The estimators against scikit-learn's, and against a derivation where it has none."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.metrics import log_loss

import qpsvm
from qpsvm.estimators import classifiers

SHARED = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def both(name, X, y, **parameters):
    return [getattr(home, name)(tol=1e-7, **parameters).fit(X, y) for home in (qpsvm, svm)]


def close(ours, theirs, atol=2e-3):
    """scikit-learn's kernel values are float32, which limits how far it can agree."""
    assert sp.issparse(ours) == sp.issparse(theirs)
    ours, theirs = (a.toarray() if sp.issparse(a) else a for a in (ours, theirs))
    assert np.shape(ours) == np.shape(theirs)
    np.testing.assert_allclose(ours, theirs, atol=atol)


@pytest.mark.parametrize("name", SHARED)
def test_takes_the_parameters_of_scikit_learn_with_their_defaults(name, clusters):
    theirs, ours = getattr(svm, name)().get_params(), getattr(qpsvm, name)().get_params()
    assert not hasattr(getattr(qpsvm, name)(**theirs).fit(*clusters()), "predict_proba")
    theirs.pop("probability", None)
    assert {key: ours[key] for key in theirs} == theirs


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("name", SHARED)
def test_attributes_have_the_values_signs_and_shapes(name, kernel, k, form, clusters):
    X, y = clusters(k)
    X, new = form(X + 0.5), form(clusters(k, seed=1)[0])
    ours, theirs = both(name, X, y, kernel=kernel, coef0=1)
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    for attribute in ("support_vectors_", "n_support_", "dual_coef_", "intercept_", "shape_fit_"):
        close(getattr(ours, attribute), getattr(theirs, attribute))
    for attribute in ("coef_", "offset_", "classes_", "class_weight_", "fit_status_"):
        assert hasattr(ours, attribute) == hasattr(theirs, attribute)
        close(getattr(ours, attribute, 0), getattr(theirs, attribute, 0))
    for method in ("predict", "decision_function", "score_samples"):
        if hasattr(theirs, method):
            close(getattr(ours, method)(new), getattr(theirs, method)(new))
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert ours.status_ == "optimal"


@pytest.mark.parametrize(
    "parameters",
    [
        {"decision_function_shape": "ovo"},
        {"break_ties": True},
        {"class_weight": "balanced", "gamma": "auto"},
        {"class_weight": {0: 5, 3: 0.5}, "C": 3},
        {"kernel": "sigmoid", "gamma": 0.01},
    ],
)
def test_many_classes_vote_and_break_ties_alike(parameters, clusters):
    ours, theirs = both("SVC", *clusters(6), **parameters)
    new = np.random.default_rng(2).normal(1, 2, size=(2000, 4))
    close(ours.decision_function(new[:100]), theirs.decision_function(new[:100]))
    np.testing.assert_array_equal(ours.predict(new), theirs.predict(new))


def test_the_data_above_has_tied_votes(clusters):
    model = qpsvm.SVC().fit(*clusters(6))
    new = np.random.default_rng(2).normal(1, 2, size=(2000, 4))
    assert (model.predict(new) != model.set_params(break_ties=True).predict(new)).any()


def test_a_value_of_exactly_zero_votes_alike():
    ours, theirs = both("SVC", [[-1.0], [1.0]], ["a", "b"], kernel="linear")
    assert ours.decision_function([[0.0]]) == 0
    assert ours.predict([[0.0]]) == theirs.predict([[0.0]])


def test_batches_of_rows_change_nothing(clusters, monkeypatch):
    X, y = clusters()
    model = qpsvm.SVC().fit(X, y)
    labels, scores = model.predict(X), model.decision_function(X)
    monkeypatch.setattr(classifiers, "_BATCH_VALUES", 100)
    np.testing.assert_array_equal(model.predict(X), labels)
    close(model.decision_function(X), scores, 1e-12)
    np.testing.assert_array_equal([model.predict(x[None])[0] for x in X], labels)


@pytest.mark.parametrize("name", SHARED)
def test_precomputed_callable_and_object_kernels(name, clusters):
    (X, y), new, kernel = clusters(), clusters(seed=1)[0], qpsvm.RBF(0.3)
    ours, theirs = both(name, kernel(X, X), y, kernel="precomputed")
    close(ours.support_vectors_, theirs.support_vectors_)
    close(ours.predict(kernel(new, X)), expected := theirs.predict(kernel(new, X)))
    for given in (kernel, lambda A, B: kernel(A, B)):
        close(getattr(qpsvm, name)(kernel=given, tol=1e-7).fit(X, y).predict(new), expected)


def test_data_frames_and_text_labels(clusters):
    X, y = clusters()
    frame = pd.DataFrame(X, columns=list("abcd"))
    ours, theirs = both("SVC", frame, pd.Series(np.array(list("zyxw"))[y], dtype="category"))
    np.testing.assert_array_equal(ours.predict(frame), theirs.predict(frame))
    with pytest.raises(qpsvm.InputError, match="same order"):
        ours.predict(frame[list("dcba")])
    with pytest.warns(UserWarning, match="feature names"):
        ours.predict(X)
    assert not hasattr(ours.fit(X, y), "feature_names_in_")


def least_squares(K, t, C):
    """The LS-SVM's linear system: coefficients, then b."""
    ones = np.ones((len(t), 1))
    return np.linalg.solve(np.block([[K + np.eye(len(t)) / C, ones], [ones.T, 0]]), [*t, 0])


def test_least_squares_models_solve_their_linear_systems(clusters):
    (X, y), kernel = clusters(3), qpsvm.RBF(0.3)
    *coef, b = least_squares(kernel(X, X), y, 5)
    close(qpsvm.LSSVR(C=5, gamma=0.3, tol=1e-9).fit(X, y).predict(X), kernel(X, X) @ coef + b, 1e-7)
    model = qpsvm.LSSVC(C=5, gamma=0.3, tol=1e-9, decision_function_shape="ovo").fit(X, y)
    pair = y != 1
    *coef, b = least_squares(kernel(X[pair], X[pair]), 1 - y[pair], 5)
    close(model.decision_function(X)[:, 1], kernel(X, X[pair]) @ coef + b, 1e-7)


def test_svdd_finds_the_circle_round_a_square():
    X = np.array([[1.0, 1], [1, 3], [3, 1], [3, 3], [2, 2.5]])
    model = qpsvm.SVDD(kernel="linear", nu=0.01, tol=1e-9).fit(X)
    assert model.radius_ == pytest.approx(2**0.5)
    close(model.score_samples([[2, 2], [5, 6]]), [0, -25], 1e-6)
    assert model.predict([*X, [2, 3.5]]).tolist() == [1, 1, 1, 1, 1, -1]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_probabilities_are_as_good_as_those_of_scikit_learn(name, k, clusters):
    new, truth = clusters(k, 500, seed=1)
    ours, theirs = both(name, *clusters(k, 300), probability=True, random_state=0)
    p, expected = ours.predict_proba(new), theirs.predict_proba(new)
    close(p.sum(axis=1), np.ones(500), 1e-12)
    close(np.exp(ours.predict_log_proba(new)), p, 1e-12)
    assert np.abs(p - expected).mean() < 0.02  # the folds differ
    assert log_loss(truth, p) < log_loss(truth, expected) + 0.02


def test_probabilities_repeat_and_take_a_class_of_one_row(clusters):
    X, y = clusters()
    y[0] = 9
    first, second = (qpsvm.SVC(probability=True).fit(X, y).predict_proba(X) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert np.isfinite(first).all()


def test_svmguide1_scores_as_in_the_guide(shared_data):
    data = np.load(shared_data / "svmguide1.npz")
    model = qpsvm.SVC(C=2, gamma=2).fit(data["X"], data["y"])
    assert model.score(data["X_test"], data["y_test"]) == 0.96875
