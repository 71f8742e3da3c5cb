import pytest

from qpsvm import InputError
from qpsvm.io.data import read_training_file
from qpsvm.io.source import ReadOptions

CLEAN = "+1 1:0.5 3:2\n-1 2:-1e3\n-1\n"
X = [[0.5, 0, 2], [0, -1000, 0], [0, 0, 0]]


@pytest.fixture
def read(tmp_path):
    def read(content, task="classification", **options):
        (tmp_path / "data").write_bytes(content.encode())
        return read_training_file(tmp_path / "data", task, ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", " \r\n"),
        CLEAN.replace(" ", "\t"),
        "# made by hand, today\n\n" + CLEAN.replace("\n", " # a: b\n"),
        CLEAN.replace("1 ", "1 qid:7 "),
        "+1 0:0.5 2:2\n-1 1:-1e3\n-1\n",
    ],
)
def test_each_form_reads_the_same(read, content):
    data = read(content)
    assert data.features.toarray().tolist() == X
    assert data.y.tolist() == [1, -1, -1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 2:1 1:1", "must rise, but 1 comes after 2"),
        ("1 2:1 2:1", "must rise"),
        ("1 2:x", '"2:x" is not'),
        ("1 2:nan", '"2:nan" is not'),
        ("1 2:1e200", '"2:1e200" is not'),
        ("1 2", '"2" is not'),
        ("cat 2:1", 'label "cat"'),
        ("0.5 2:1", "0.5 is not a class.*--model svr"),
        ("1 2000000000:1", "limit"),
        ("1 99999999999999999999:1", "limit"),
    ],
)
def test_a_fault_has_its_line(read, row, message):
    with pytest.raises(InputError, match=f"data, line 5: .*{message}"):
        read(f"# comment\n{CLEAN}{row}\n")


def test_rows_without_labels_serve_outlier_models(read):
    content = "1:0.5 3:2\n2:-1e3\n"
    assert read(content, "outliers").features.toarray().tolist() == X[:2]
    with pytest.raises(InputError, match="line 1: The row has no label"):
        read(content)


def test_the_first_index_can_be_given(read):
    assert read(CLEAN, zero_based=True).features.shape == (3, 4)
    with pytest.raises(InputError, match=r"line 4: .*--zero-based"):
        read(CLEAN + "1 0:1\n", zero_based=False)
