import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

import qpsvm

svm = pytest.importorskip("libsvm.svm")
svmutil = pytest.importorskip("libsvm.svmutil")

KERNELS = ["linear", "poly", "rbf", "sigmoid"]
TYPES = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"]  # in the order of LIBSVM's -s
SMALL = """svm_type c_svc
kernel_type linear
nr_class 2
total_sv 2
rho 0.5
label 1 -1
nr_sv 1 1
SV
1 1:1 2:2
-1 1:-1
"""


def data(labels=(7, -2, 3, 0)):
    """The classes first appear out of order, which is the order that LIBSVM keeps."""
    rng = np.random.default_rng(1)
    codes = np.arange(120) % len(labels)
    X = rng.normal(size=(120, 5)) + 1.5 * np.eye(5)[codes]
    X[rng.random(X.shape) < 0.2] = 0
    return X, np.array(labels)[codes]


def nodes(X, precomputed=False):
    first = [{0: i + 1} if precomputed else {} for i in range(len(X))]
    rows = [start | dict(enumerate(x.tolist(), 1)) for start, x in zip(first, X, strict=True)]
    return [svm.gen_svm_nodearray(row, isKernel=precomputed)[0] for row in rows]


def libsvm_predict(path, X, precomputed=False):
    model = svmutil.svm_load_model(str(path))
    return np.array([svm.libsvm.svm_predict(model, row) for row in nodes(X, precomputed)])


def libsvm_probabilities(path, X):
    """The labels, and a column per class in ascending order."""
    model = svmutil.svm_load_model(str(path))
    out, labels, rows = (svm.c_double * model.nr_class)(), [], []
    for row in nodes(X):
        labels.append(svm.libsvm.svm_predict_probability(model, row, out))
        rows.append(list(out))
    return labels, np.array(rows)[:, np.argsort(model.get_labels())]


def libsvm_train(path, X, y, options):
    svmutil.svm_save_model(str(path), svmutil.svm_train(y.tolist(), X.tolist(), f"-q {options}"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.txt"


@pytest.mark.parametrize("labels", [(7, -2, 3, 0), (5, 2), (2, 5)])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", TYPES)
def test_reads_what_libsvm_trains_and_writes_it_back(path, name, kernel, labels):
    X, y = data(labels)
    libsvm_train(path, X, y, f"-s {TYPES.index(name)} -t {KERNELS.index(kernel)} -r 0.3 -g 0.1")
    new = X[::-1] + 0.1
    model, expected = qpsvm.load(path), libsvm_predict(path, new)
    assert type(model).__name__ == name
    np.testing.assert_allclose(model.predict(new), expected, atol=1e-9)
    qpsvm.save(model, path, format="libsvm")
    np.testing.assert_allclose(libsvm_predict(path, new), expected, atol=1e-12)


@pytest.mark.parametrize("labels", [(7, -2, 3, 0), (5, 2)])
@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
@pytest.mark.parametrize("name", [*TYPES, "LSSVC", "LSSVR"])
def test_libsvm_predicts_with_what_we_write(path, name, kernel, labels):
    X, y = data(labels)
    new, precomputed = X[::-1] + 0.1, kernel == "precomputed"
    if precomputed:
        X, new = qpsvm.RBF(0.2)(X, X), qpsvm.RBF(0.2)(new, X)
    model = getattr(qpsvm, name)(kernel=kernel, gamma=0.02, coef0=0.1).fit(X, y)
    qpsvm.save(model, path, format="libsvm")
    expected = model.predict(new)
    np.testing.assert_allclose(libsvm_predict(path, new, precomputed), expected, atol=1e-9)
    np.testing.assert_allclose(qpsvm.load(path).predict(new), expected, atol=1e-9)


@pytest.mark.parametrize("labels", [(7, -2, 3, 0), (5, 2), (2, 5)])
def test_probabilities_cross_both_ways(path, labels):
    X, y = data(labels)
    libsvm_train(path, X, y, "-b 1")
    predicted, expected = libsvm_probabilities(path, X)
    model = qpsvm.load(path)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-9)
    np.testing.assert_array_equal(model.predict(X), predicted)
    model.set_params(probability=False)
    np.testing.assert_array_equal(model.predict(X), libsvm_predict(path, X))

    model = qpsvm.SVC(probability=True).fit(sp.csr_matrix(X), y)
    qpsvm.save(model, path, format="libsvm")
    np.testing.assert_allclose(libsvm_probabilities(path, X)[1], model.predict_proba(X), atol=1e-9)


def test_a_model_with_no_support_vectors(path):
    X, _ = data()
    qpsvm.save(qpsvm.SVR().fit(X, np.full(len(X), 3.0)), path, format="libsvm")
    np.testing.assert_allclose(libsvm_predict(path, X), 3)
    np.testing.assert_allclose(qpsvm.load(path).predict(X), 3)


def test_rows_of_another_width_count_as_in_libsvm(path):
    X, y = data()
    libsvm_train(path, X[:, :4], y, "-s 3")
    model = qpsvm.load(path)
    np.testing.assert_allclose(model.predict(X), libsvm_predict(path, X), atol=1e-9)
    narrow = X[:, :3]
    np.testing.assert_allclose(model.predict(sp.csr_matrix(narrow)), libsvm_predict(path, narrow))
    with pytest.raises(ValueError, match="expecting 4 features"):
        model.predict(narrow)
    with pytest.raises(ValueError, match="expecting 6 features"):
        qpsvm.load(path, n_features=6).predict(X)
    with pytest.raises(qpsvm.InputError, match="4 features, but n_features=3"):
        qpsvm.load(path, n_features=3)


def test_the_first_index(path):
    path.write_text(SMALL)
    model = qpsvm.load(path)
    assert (model.first_index_, model.coef_.tolist(), model.intercept_) == (1, [[2, 2]], -0.5)
    assert qpsvm.load(path, zero_based=True).coef_.tolist() == [[0, 2, 2]]
    path.write_text(SMALL.replace("1:", "0:"))
    assert qpsvm.load(path).coef_.tolist() == [[2, 0, 2]]
    with pytest.raises(qpsvm.InputError, match="index 0"):
        qpsvm.load(path, zero_based=False)


@pytest.mark.parametrize("labels", ["1 -1", "-1 1"])
def test_a_tie_goes_as_in_libsvm_even_after_our_own_format(path, tmp_path, labels):
    path.write_text(SMALL.replace("1 -1", labels, 1))
    on_the_boundary = np.array([[0.25, 0.0]])
    qpsvm.save(qpsvm.load(path), tmp_path / "own")
    for model in map(qpsvm.load, (path, tmp_path / "own")):
        assert model.predict(on_the_boundary) == libsvm_predict(path, on_the_boundary)


@pytest.mark.parametrize(
    ("model", "labels", "named"),
    [
        (qpsvm.SVDD(), (0, 1), "SVDD"),
        (qpsvm.SVC(), ("no", "yes"), "labels .* 'no'"),
        (qpsvm.SVC(), (0, 2**31), "labels .* 2147483648"),
        (qpsvm.SVC(kernel=lambda A, B: A @ B.T), (0, 1), "custom kernel"),
        (qpsvm.SVC(break_ties=True), (0, 1, 2), "break_ties"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_by_name(path, model, labels, named):
    path.write_text("kept")
    with pytest.raises(qpsvm.InputError, match=named):
        qpsvm.save(model.fit(*data(labels)), path, format="libsvm")
    assert path.read_text() == "kept"


def test_preprocessing_is_refused_only_if_it_changes_something(path):
    model = qpsvm.SVC().fit(*data())
    model.preprocessing_ = {"changes": ["scaled 5 features"]}
    with pytest.raises(qpsvm.InputError, match="scaled 5 features"):
        qpsvm.save(model, path, format="libsvm")
    model.preprocessing_ = {"changes": []}
    qpsvm.save(model, path, format="libsvm")
    assert path.read_text().startswith("svm_type c_svc")


def test_every_truncation_is_refused(path):
    for length in range(len(SMALL)):
        path.write_text(SMALL[:length])
        with pytest.raises(qpsvm.InputError, match=r"model\.txt"):
            qpsvm.load(path)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("c_svc", "magic", "svm_type 'magic'"),
        ("linear", "rbf", "no gamma"),
        ("nr_class 2", "nr_class 1", "one class"),
        ("nr_class 2", "nr_class 2000000000", "rho has 1 values"),
        ("total_sv 2", "total_sv 2000000000", "2 of 2000000000"),
        ("nr_sv 1 1", "nr_sv 3 -1", "nr_sv"),
        ("label 1 -1", "label 1 1", "distinct classes"),
        ("rho 0.5", "rho nan", "NaN"),
        ("2:2", "2:inf", "infinity"),
        ("2:2", "-2:2", "index"),
        ("1:1 2:2", "2:1 1:2", "sorted"),
    ],
)
def test_damage_is_named(path, old, new, named):
    path.write_text(SMALL.replace(old, new))
    with pytest.raises(qpsvm.InputError, match=named):
        qpsvm.load(path)


def test_the_64_published_models_give_their_recorded_predictions(shared_data):
    paths = sorted((shared_data / "libsvm-models").glob("*/*.libsvm"))
    assert len(paths) == 64
    for path in paths:
        X = load_svmlight_file(path.parent / "problem.in", zero_based=True)[0]
        model = qpsvm.load(path)
        probable = hasattr(model, "predict_proba")
        recorded = np.loadtxt(f"{path}-predicted", skiprows=int(probable), ndmin=2)
        # They were recorded to six digits.
        np.testing.assert_allclose(model.predict(X), recorded[:, 0], rtol=5e-6, err_msg=path.name)
        if probable:
            np.testing.assert_allclose(model.predict_proba(X), recorded[:, 1:], rtol=5e-6)
