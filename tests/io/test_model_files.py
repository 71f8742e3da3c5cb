import io
import json
import math
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.exceptions import NotFittedError

import qpsvm
from qpsvm.estimators import BY_NAME

Y = np.arange(30) % 3
X = np.random.default_rng(0).normal(size=(30, 3)) + 2 * np.eye(3)[Y]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.qpsvm"


def round_trip(model, path):
    qpsvm.save(model, path)
    return qpsvm.load(path)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def rewrite(path, change):
    """Call `change(document, arrays)`, and write the archive again with valid checksums."""
    with zipfile.ZipFile(path) as archive:
        document = json.loads(archive.read("model.json"))
        arrays = {name: np.load(archive.open(name)) for name in archive.namelist()[1:]}
    change(document, arrays)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(document))
        for name, array in arrays.items():
            np.save(buffer := io.BytesIO(), array)
            archive.writestr(name, buffer.getvalue())


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "rbf", qpsvm.Polynomial(2, 0.5, 1), "sigmoid"])
@pytest.mark.parametrize("name", BY_NAME)
def test_a_loaded_model_is_the_saved_one(path, name, kernel, form):
    model = BY_NAME[name](kernel=kernel, gamma=0.001).fit(form(X + 1), Y)
    loaded = round_trip(model, path)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert vars(loaded).keys() == vars(model).keys()
    assert loaded.results_ == model.results_
    np.testing.assert_array_equal(values(loaded, X), values(model, X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["z", "é\n", "$array"]),
        np.array(["z", "y", "x"], dtype=object),
        np.array([2**62, 1, -5]),
        np.array([3.0, 1.0, 2.0], np.float32),
        np.array([True, False, True]),
    ],
)
def test_labels_names_and_parameters_keep_their_types(path, labels):
    frame = pd.DataFrame(X, columns=["a", "$float", "ü"])
    model = qpsvm.SVC(C=math.inf, class_weight={labels[0]: 2}, probability=True)
    loaded = round_trip(model.fit(frame, labels[Y]), path)
    assert loaded.get_params() == model.get_params()
    assert loaded.predict(frame).dtype == labels.dtype
    np.testing.assert_array_equal(loaded.predict(frame), labels[Y])
    np.testing.assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert loaded.feature_names_in_.tolist() == list(frame)


def test_precomputed_kernels_and_no_support_vectors(path):
    K = X @ X.T
    model = qpsvm.SVC(kernel="precomputed").fit(K, Y)
    np.testing.assert_array_equal(values(round_trip(model, path), K), values(model, K))
    for form in (np.asarray, sp.csr_matrix):
        assert round_trip(qpsvm.SVR().fit(form(X), Y * 0 + 3), path).predict(X) == pytest.approx(3)


def test_objects_that_only_steer_a_fit(path):
    model = qpsvm.SVC(backend=qpsvm.SMO(), random_state=np.random.RandomState(0)).fit(X, Y)
    loaded = round_trip(model, path)
    assert (loaded.backend, loaded.random_state) == ("smo", None)


@pytest.mark.parametrize(
    "problem",
    [
        qpsvm.svc_problem(X + 50, np.where(Y, "b", "a")),
        qpsvm.nu_svc_problem(X, Y > 0, "rbf"),
        qpsvm.svr_problem(X, Y),
        qpsvm.nu_svr_problem(X, Y, "poly"),
        qpsvm.one_class_problem(X, "rbf"),
        qpsvm.svdd_problem(X),
        qpsvm.ls_svm_problem(X, Y > 0),
        qpsvm.ls_svm_problem(X, Y, "rbf"),
    ],
    ids=lambda problem: problem.model.name,
)
def test_a_result_is_saved_as_its_estimator(path, problem):
    result = qpsvm.solve(problem)
    loaded = round_trip(result, path)
    np.testing.assert_allclose(values(loaded, problem.X), result.training_values, atol=1e-9)
    np.testing.assert_array_equal(loaded.predict(problem.X), result.predict(problem.X))
    assert loaded.results_[0].certificate == result.certificate


def test_preprocessing_comes_back(path):
    model = qpsvm.SVC().fit(X, Y)
    model.preprocessing_ = {"changes": ["scaled"], "by": {"mean": X[0], "$csr": None}}
    np.testing.assert_equal(round_trip(model, path).preprocessing_, model.preprocessing_)
    assert not hasattr(round_trip(model.fit(X, Y), path), "preprocessing_")


@pytest.mark.parametrize(
    ("make", "error", "named"),
    [
        (qpsvm.SVC, NotFittedError, "not fitted"),
        (lambda: svm.SVC().fit(X, Y), qpsvm.InputError, "not sklearn"),
        (lambda: qpsvm.SVC(kernel=np.inner).fit(X, Y), qpsvm.InputError, "custom kernel"),
        (lambda: qpsvm.solve(qpsvm.DualProblem(X, q=1, ub=1)), qpsvm.InputError, "no estimator"),
    ],
)
def test_a_refused_save_keeps_the_file(path, make, error, named):
    path.write_text("kept")
    with pytest.raises(error, match=named):
        qpsvm.save(make(), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["kept"]


def test_the_file_of_version_1_still_loads():
    """It holds the hard margin between x = 0 ("no") and x = 2 ("yes"): f(x) = x − 1."""
    model = qpsvm.load(Path(__file__).with_name("version-1.qpsvm"))
    assert model.decision_function([[0.5], [4]]) == pytest.approx([-0.5, 3])
    assert model.predict([[0.5], [4]]).tolist() == ["no", "yes"]
    assert (model.C, model.status_) == (math.inf, "optimal")


def test_a_newer_version(path):
    qpsvm.save(qpsvm.SVC().fit(X, Y), path)
    rewrite(path, lambda document, _: document.update(version=2, fitted=None))
    with pytest.raises(qpsvm.InputError, match=r"version 2.*Upgrade"):
        qpsvm.load(path)


def test_foreign_files(path):
    np.savez(archive := io.BytesIO(), X=X)
    for content in (b"", b"a,b\n1,2\n", b"\x80\x04K\x01.", archive.getvalue()):
        path.write_bytes(content)
        with pytest.raises(qpsvm.InputError, match="not a model file"):
            qpsvm.load(path)


def test_truncation_and_flipped_bytes_never_give_another_model(path):
    model = qpsvm.SVC().fit(sp.csr_matrix(X), Y)
    qpsvm.save(model, path)
    whole = path.read_bytes()
    for place in range(2, len(whole), 37):
        path.write_bytes(whole[:place])
        with pytest.raises(qpsvm.InputError, match="truncated"):
            qpsvm.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            loaded = qpsvm.load(path)
        except qpsvm.InputError:
            continue
        np.testing.assert_array_equal(values(loaded, X), values(model, X))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda array: array[:-1],
        lambda array: array[None],
        lambda array: array.astype(object),
        lambda array: array * np.nan if array.dtype.kind == "f" else array - 10**6,
        lambda array: array + np.inf if array.dtype.kind == "f" else array + 10**6,
    ],
)
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_every_array_is_checked(path, kernel, spoil):
    model = qpsvm.SVC(kernel=kernel, probability=True).fit(sp.csr_matrix(X @ X.T), Y + 0.0)
    qpsvm.save(model, path)
    whole = path.read_bytes()
    with np.load(path) as members:
        names = [f"{name}.npy" for name in members.files[1:] if members[name].size]
    for name in names:
        path.write_bytes(whole)
        rewrite(path, lambda _, arrays, name=name: arrays.update({name: spoil(arrays[name])}))
        with pytest.raises(qpsvm.InputError, match="damaged"):
            qpsvm.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document.update(estimator="SVR"),
        lambda document: document.update(estimator="BaseSVM"),
        lambda document: document["parameters"].update(n_jobs="many"),
        lambda document: document["fitted"].update(shape=[30, 4]),
        lambda document: document["fitted"].update(shape=[30.0, 3]),
        lambda document: document["fitted"]["kernel"].update(gamma=-1),
        lambda document: document["fitted"]["results"].pop(),
        lambda document: document["fitted"].pop("intercept"),
    ],
)
def test_the_document_is_checked(path, change):
    qpsvm.save(qpsvm.SVC().fit(X, Y), path)
    rewrite(path, lambda document, _: change(document))
    with pytest.raises(qpsvm.InputError, match="damaged"):
        qpsvm.load(path)
