"""A table as people save it gives what the clean one gives, or an error that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qpsvm import InputError
from qpsvm.io import columns, labels, layout
from qpsvm.io.data import read_file_like, read_training_file
from qpsvm.io.source import ReadOptions

HEADER = "size,weight,colour,label\n"
BODY = """\
1500.5,0.25,red,yes
2300.25,-1.5,blue,no
900,2.125,red,yes
12000.75,3,green,no
640,-0.5,blue,yes
77.5,1,green,no
"""
CLEAN = HEADER + BODY
ROWS = [[1500.5, 0.25, "red"], [2300.25, -1.5, "blue"], [900, 2.125, "red"]]
ROWS += [[12000.75, 3, "green"], [640, -0.5, "blue"], [77.5, 1, "green"]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, task="classification", name="data.csv", like=None, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if like:
            return read_file_like(path, like.schema, ReadOptions(**options), numbers=False)
        return read_training_file(path, task, ReadOptions(**options))

    return read


def each_line(template, text=CLEAN):
    return "".join(template.format(line, i) + "\n" for i, line in enumerate(text.splitlines()))


def assert_clean(data):
    assert data.features.to_numpy().tolist() == ROWS
    assert data.y.tolist() == ["yes", "no"] * 3


SAME = {
    "clean": CLEAN,
    "no header": BODY,
    "byte order mark": "\ufeff" + CLEAN,
    "byte order mark and no header": "\ufeff" + BODY,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": each_line("  {} ", CLEAN.replace(",", "   ")),
    "decimal commas": EUROPEAN,
    "decimal commas and no header": EUROPEAN.partition("\n")[2],
    "thousands points": EUROPEAN.replace("12000", "12.000"),
    "thousands spaces": EUROPEAN.replace("12000", "12\xa0000"),
    "thousands commas": CLEAN.replace("12000.75", '"12,000.75"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "spaces around cells": each_line(" {} ", CLEAN.replace(",", " , ")),
    "quotes": each_line('"{}"', CLEAN.replace(",", '" , "')),
    "title": "Report, March\n\n" + CLEAN,
    "padded title": "Report,,,\nExported,2024,,\n,,,\n" + CLEAN,
    "title and no header": "Report\n" + BODY,
    "comments above": "# from the lab, by hand\n# " + CLEAN,
    "empty rows": CLEAN.replace("\n900", "\n\n  \n,,,\n900") + ",,,\n\n",
    "separator at each end": each_line("{},"),
    "separator after the data only": HEADER + each_line("{},", BODY),
    "index of pandas": "," + HEADER + each_line("{1},{0}", BODY),
    "shuffled identifiers": "userId," + HEADER + each_line("7{1}3,{0}", BODY),
    "row numbers and no header": each_line("{1},{0}", BODY),
    "names of rows": "name," + HEADER + each_line("row {1}x,{0}", BODY),
}


@pytest.mark.parametrize("form", SAME)
def test_a_saved_form_reads_as_the_clean_file(read, form):
    assert_clean(read(SAME[form]))


@pytest.mark.parametrize("form", [form for form in SAME if form != "row numbers and no header"])
def test_a_saved_form_reads_the_same_for_prediction(read, form):
    assert_clean(read(SAME[form], like=read(CLEAN)))


# The file, what the error must say, and the options that settle it, if some do.
REFUSED = {
    "bad cell": (CLEAN.replace("900", "9oo"), 'line 4, column "size": "9oo" is not a number', None),
    "bad first cell": (BODY.replace("1500.5", "oops"), 'line 1, column 1: "oops"', None),
    "bad first row": (BODY.replace("1500.5,0.25", "oops,oops"), "line 1: .*--no-header", None),
    "infinity": (CLEAN.replace("900", "inf"), 'line 4, column "size"', None),
    "percent": (CLEAN.replace(",red", "%,red"), '"0.25%" is not a number', None),
    "short row": (CLEAN.replace("900,", ""), "line 4: This row has 3 cells", None),
    "long row": (CLEAN.replace("900", "9,00"), "line 4: This row has 5 cells", None),
    "short first row": (BODY.replace("1500.5,", ""), "line 1: .*3 cells", None),
    "open quote": (CLEAN.replace("red", '"red'), "line 2: A quote is left open", None),
    "quote open to the end": (
        CLEAN.replace("green,no", 'green,"no', 1),
        "line 5: A quote is",
        None,
    ),
    "json": ('[{"a": 1, "b": 2},\n{"a": 3, "b": 4}]', "This is JSON", None),
    "missing label": (CLEAN.replace("red,yes", "red,"), "line 2.*label is missing.*1 more", None),
    "label in two cases": (CLEAN.replace("blue,no", "blue,No"), '"no" is nearly "No"', None),
    "two names": (CLEAN.replace("weight", "size"), 'Two columns are named "size"', None),
    "empty": ("\n \n", "is empty", None),
    "header alone": (HEADER, "no row of data", None),
    "one class": (CLEAN.replace(",no", ",yes"), "needs two classes", None),
    "labels alone": ("label\nyes\nno\nyes\nno\n", "no column but the labels", None),
    "spreadsheet": (b"PK\x03\x04\x14\x00\xb5U0#", "save it as CSV", None),
    "units": (HEADER + "m,kg,,\n" + BODY, "Lines 1 and 2 .*--skip-lines 2", {"skip_lines": "2"}),
    "header again": (CLEAN + HEADER, "line 8: The header is here again", {"skip_lines": "8"}),
    "total": (CLEAN + ",,Total,\n", "line 8: This row sums up", {"skip_lines": "8-9"}),
    "unnamed total": (CLEAN + "17419,4.375,,\n", "line 8: This row sums up", {"skip_lines": "8"}),
    "numbers as names": ("400,410,c,d\n" + BODY, "line 1: .*--header", {"header": True}),
    "cp1252": (
        CLEAN.replace("size", "größe").encode("cp1252"),
        "--encoding",
        {"encoding": "cp1252"},
    ),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    "utf-16 unmarked": (CLEAN.encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_fault_is_named_and_its_option_settles_it(read, fault):
    content, message, options = REFUSED[fault]
    with pytest.raises(InputError, match=rf"data\.csv.*{message}"):
        read(content)
    if options:
        assert_clean(read(content, **options))


@pytest.mark.parametrize(("mark", "point", "comma"), [(",", 1234, 1.234), (".", 1.234, 1234)])
def test_a_mark_that_may_group_thousands_is_not_guessed(read, mark, point, comma):
    content = f"x;y\n1{mark}234;0\n17;1\n"
    with pytest.raises(InputError, match=r"line 2.*--decimal"):
        read(content)
    assert read(content, decimal=".").features[0][0] == point
    assert read(content, decimal=",").features[0][0] == comma


def test_a_bad_cell_far_below_the_first_rows_has_its_line(read):
    rows = [f'{i / 7},"two\nlines",{i % 2}\n' for i in range(3000)]
    rows[2500] = "#DIV/0!,one,1\n"
    with pytest.raises(InputError, match='line 5003, column "x": "#DIV/0!"'):
        read("x,text,y\n\n" + "".join(rows))
    assert np.isnan(read("".join(rows), missing=["#DIV/0!"]).features[0][2500])


def test_a_table_of_words_alone(read):
    body = "red,round,a\nblue,flat,b\nred,flat,a\nblue,round,b\nred,round,b\n"
    for content in (body, "colour,shape,kind\n" + body, "Shapes\ncolour,shape,kind\n" + body):
        data = read(content)
        assert data.y.tolist() == [*"ababb"]
    assert len(read("red,flat\n", like=data).features) == 1
    assert len(read("colour,shape\nred,flat\n", like=data).features) == 1


def test_the_numbered_header_of_pandas_is_no_row(read):
    body = "0.5,1.5,2.5,0\n3.5,4.5,5.5,1\n"
    data = read("0,1,2,3\n" + body)
    assert data.y.tolist() == [0, 1]
    assert "--no-header" in data.notes[0]
    with pytest.raises(InputError, match="--header or --no-header"):
        read("1,2,3,1\n" + body)
    assert read("1,2,3,1\n" + body, header=False).y.tolist() == [1, 0, 1]


def test_a_header_of_years_is_not_taken_for_data(read):
    content = "2019,2020,2021\n" + "".join(f"{i / 7},{i / 3},{i % 2}\n" for i in range(9))
    with pytest.raises(InputError, match="--header or --no-header"):
        read(content)
    assert read(content, header=True).schema.names == ["2019", "2020", "2021"]


def test_a_first_row_of_missing_values_is_data(read):
    data = read("?,,red,no\n" + BODY)
    assert len(data.y) == 7
    assert data.features.iloc[0, :2].isna().all()


def test_row_numbers_are_left_out_unless_kept(read):
    content = SAME["row numbers and no header"]
    assert "--keep 1" in read(content).notes[0]
    assert read(content, keep=["1"]).features[0].tolist() == [0, 1, 2, 3, 4, 5]
    only = read("".join(f"{i},{i * i}\n" for i in range(30)), task="regression")
    assert only.features[0].tolist() == [*range(30)]


def test_a_sorted_feature_is_no_row_number(read):
    content = "area,rooms,y\n" + "".join(f"{i * i + 30},{i % 4},{i % 2}\n" for i in range(30))
    assert read(content).schema.numeric == [0, 1]


def test_columns_are_chosen_by_name_or_number(read):
    for target in ("colour", "COLOUR", "3"):
        assert read(CLEAN, target=target).y[:2].tolist() == ["red", "blue"]
    assert read(CLEAN, ignore=["label"]).schema.target == 2
    assert read(CLEAN, categorical=["weight"]).schema.text == [1, 2]
    with pytest.raises(InputError, match=r'--target "kind" is not a column.*"size"'):
        read(CLEAN, target="kind")
    assert "--target Class" in read(CLEAN.replace("colour,label", "Class,wet")).notes[0]


def test_columns_are_matched_by_name(read):
    rows = [line.split(",") for line in CLEAN.replace("size", "Size").splitlines()]
    shuffled = "".join(f"{d},{b},more,{c},{a}\n" for a, b, c, d in rows)
    assert_clean(read(shuffled, like=read(CLEAN)))
    with pytest.raises(InputError, match='needs column "weight"'):
        read(CLEAN.replace("weight", "mass"), like=read(CLEAN))
    with pytest.raises(InputError, match="needs 3 columns, or 4 with the labels, not 2"):
        read("1,2\n", like=read(CLEAN))


def test_labels_are_classes_or_a_quantity(read):
    with pytest.raises(InputError, match=r"line 2.*0\.25 is not a class.*--model svr"):
        read(CLEAN, target="weight")
    assert read(CLEAN, task="regression", target="weight").y.tolist() == [row[1] for row in ROWS]
    with pytest.raises(InputError, match="regression needs numbers"):
        read(CLEAN, task="regression")
    many = read("".join(f"{i / 7},{i % 25}\n" for i in range(50)))
    assert "25 whole numbers" in many.notes[0]
    spelt = read("0.5,+1\n1.5,007\n2.5,1.0\n")
    assert spelt.schema.spelt(spelt.y) == ["+1", "007", "+1"]
    assert read("0.5,1.1\n1.5,1.10\n", categorical=["2"]).y.tolist() == ["1.1", "1.10"]
    assert read("0.5,NA\n1.5,EU\n", missing=[""]).y.tolist() == ["NA", "EU"]


def test_outlier_models_set_labels_aside_and_keep_measurements(read):
    assert read(CLEAN, task="outliers").schema.features == [0, 1, 2]
    assert read(CLEAN, task="outliers", target="none").schema.features == [0, 1, 2, 3]
    assert read("1.5,2.5\n3.5,4\n", task="outliers").schema.features == [0, 1]


def test_the_limits_are_refused_by_name(read):
    n = labels.MAX_CLASSES + 1
    with pytest.raises(InputError, match="1,001 classes, and the limit"):
        read("".join(f"0.5,{i % n}\n" for i in range(2 * n)))
    n = columns.MAX_CATEGORIES + 1
    with pytest.raises(InputError, match=r"5,001 categories.*--ignore 2"):
        read("".join(f"0.5,town{i % n},{i % 2}\n" for i in range(3 * n)), header=False)
    with pytest.raises(InputError, match="200,001 columns, and the limit"):
        read(("1," * layout.MAX_COLUMNS + "1\n") * 2)


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.csv", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("gz", gzip.compress), ("BZ2", bz2.compress), ("xz", lzma.compress), ("zip", zipped)],
)
def test_compressed_files(read, suffix, compress):
    packed = compress(CLEAN.encode())
    assert_clean(read(packed, name=f"data.csv.{suffix}"))
    with pytest.raises(InputError, match="damaged"):
        read(packed[:-9], name=f"data.csv.{suffix}")


@given(
    numbers=st.lists(st.floats(-1e100, 1e100), min_size=6, max_size=6),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    word=st.text("aé,;|\"' =", min_size=1, max_size=5),
)
def test_what_the_csv_module_writes_is_read_back(
    tmp_path_factory, numbers, separator, quoting, word
):
    path, names = tmp_path_factory.mktemp("csv") / "data.csv", [f"x{word}x", "other"] * 3
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerows([("value", "label"), *zip(numbers, names, strict=True)])
    data = read_training_file(path, "classification", ReadOptions(decimal="."))
    assert data.features[0].tolist() == pytest.approx(numbers, rel=1e-15, abs=0)
    assert data.y.tolist() == names
