import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from qpsvm import InputError
from qpsvm.io.preprocessing import Preprocessing
from qpsvm.io.schema import Schema

SCHEMA = Schema(2, ["id", "x", "c", "y"], 3, numeric=[1], text=[2], categories=[["", "7", "a"]])
FRAME = pd.DataFrame({"x": [1.0, 5.0, np.nan, 3.0], "c": ["a", "7", None, "a"]})
# The mean is 3, and the variance of 1, 5, 3, 3 is 2.
EXPECTED = np.array([[-(2**0.5), 0, 0, 1], [2**0.5, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])


@pytest.fixture
def restored():
    return Preprocessing.from_dict(Preprocessing(SCHEMA).fit(FRAME).to_dict())


def test_it_imputes_scales_and_encodes(restored):
    np.testing.assert_allclose(restored.transform(FRAME), EXPECTED)
    np.testing.assert_allclose(restored.unscaled(EXPECTED)[:, 0], [1, 5, 3, 3])
    assert restored.get_feature_names_out().tolist() == ["x", "c=", "c=7", "c=a"]
    assert [change.split()[0] for change in restored.changes_] == [
        "filled",
        "scaled",
        "one-hot",
        "left",
    ]


def test_raw_rows_may_come_in_any_form(restored):
    rows = [[0, 1, "A"], [1, "5", 7.0], [2, "?", "?"], [3, 3, " a"]]
    np.testing.assert_allclose(restored.transform(rows), EXPECTED)
    np.testing.assert_allclose(restored.transform(FRAME[["c", "x"]].assign(z=0)), EXPECTED)
    with pytest.raises(InputError, match='needs column "x"'):
        restored.transform(FRAME[["c"]])


def test_a_new_category_is_none_of_the_old(restored):
    with pytest.warns(UserWarning, match='"b" in 1 row'):
        assert restored.transform([[3, "b"]]).tolist() == [[0, 0, 0, 0]]


def test_sparse_data_stays_sparse():
    X = sp.csr_matrix([[2.0, 0, 0], [-4, 0, 0], [0, 0, 3]])
    scaled = Preprocessing(Schema(3)).fit_transform(X)
    assert sp.issparse(scaled)
    assert scaled.toarray().tolist() == [[0.5, 0, 0], [-1, 0, 0], [0, 0, 1]]
    assert X[0, 0] == 2
    assert Preprocessing(Schema(3)).fit(scaled).changes_ == []


def test_many_categories_are_encoded_sparsely():
    words = sorted(f"w{i}" for i in range(200))
    schema = Schema(1, ["c"], text=[0], categories=[words])
    encoded = Preprocessing(schema).fit_transform(pd.DataFrame({"c": words}))
    assert (encoded != sp.eye(200)).nnz == 0


def test_a_damaged_description_is_refused(restored):
    with pytest.raises(InputError, match="does not fit"):
        Preprocessing.from_dict(restored.to_dict() | {"unit": np.ones(3)})
