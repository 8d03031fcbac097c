"""Tables as people save them give the clean table's numbers, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import sys
from fractions import Fraction

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from dualgap.core.errors import InputError
from dualgap.core.numbers import dense
from dualgap.io.data.dataset import ReadOptions
from dualgap.io.data.reader import read

CLEAN = "size,mass,kind\n1.5,-2,no\n0.25,1250.5,yes\n3,0,yes\n-4.75,7,no\n"
BODY = CLEAN.partition("\n")[2]
X, CODES = [[1.5, -2], [0.25, 1250.5], [3, 0], [-4.75, 7]], [0, 1, 1, 0]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def table(tmp_path):
    def read_it(content, task="classification", like=None, need_target=True, **options):
        path = tmp_path / "table"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, ReadOptions(**options), task=task, like=like, need_target=need_target)

    return read_it


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets:
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


ROWS = [["size", "mass", "kind"], *([*x, ["no", "yes"][code]] for x, code in zip(X, CODES, strict=True))]
FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])
SAME = {
    "clean": CLEAN,
    "no header": BODY,
    "no final line feed": CLEAN.strip(),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "byte-order mark, no header": "\ufeff" + BODY,
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs that align": CLEAN.replace(",", "\t").replace("3\t0", "3\t\t0"),
    "tabs and spaces mixed": CLEAN.replace(",", " \t").replace("3 \t0", "3   0"),
    "spaces": CLEAN.replace(",", "   "),
    "pipes": CLEAN.replace(",", " | "),
    "comma and space": CLEAN.replace(",", ", "),
    "comma and space, no header": BODY.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "decimal commas, no header": EUROPEAN.partition("\n")[2],
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "decimal commas and spaces, no header": EUROPEAN.replace(";", " ").partition("\n")[2],
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "European thousands": EUROPEAN.replace("1250,5", "1.250,5"),
    "thin-space thousands": EUROPEAN.replace("1250,5", "1\u202f250,5"),
    "minus sign": CLEAN.replace("-", "−"),
    "Excel's sep line": "sep=;\n" + EUROPEAN,
    "title": "Parts, measured in May\n\n" + CLEAN,
    "title with a number": "Batch,2024,\n,,\n" + CLEAN,
    "title, no header": "Parts\n" + BODY,
    "title as wide as a spaced table": "Parts of May\n" + CLEAN.replace(",", " "),
    "comments": "# made by hand, in May, twice\n" + CLEAN + "# end\n",
    "comment as header": "# " + CLEAN.replace(",", " "),
    "comment in a spaced table": CLEAN.replace(",", " ").replace("3 0", "# second batch\n3 0"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on samples only": "size,mass,kind\n" + BODY.replace("\n", ",\n"),
    "trailing separators, no header": BODY.replace("\n", ",,\n"),
    "empty first columns": "".join(",," + line for line in CLEAN.splitlines(True)),
    "spaced header with commas in names": EUROPEAN.replace("size;mass", "size, cm;mass, g"),
    "case and spaces in labels": CLEAN.replace("0,yes", "0, YES ").replace("-2,no", "-2,No."),
    "capital on the later label": CLEAN.replace("yes", "Yes"),
    "a name that is also a label": CLEAN.replace("kind", "yes"),
    "0 and 1": CLEAN.replace("yes", "1").replace("no", "0"),
    "9 and 10": BODY.replace("yes", "10").replace("no", "9"),
    "spellings of ±1": CLEAN.replace("0,yes", "0,+1").replace("yes", "1.0").replace("no", "-1"),
    "pandas' index": FRAME.to_csv(),
    "pandas' index, saved twice": pd.read_csv(io.StringIO(FRAME.to_csv())).to_csv(),
    "pandas' numbered columns": FRAME.set_axis([0, 1, "kind"], axis=1).to_csv(index=False),
    "pandas' numbered columns and index": FRAME.set_axis([0, 1, 2], axis=1).to_csv(),
    "R's write.table": FRAME.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "workbook": workbook(("empty", []), ("parts", ROWS)),
    "workbook with a title and a margin": workbook(("parts", [["May"], [], *([None, *row] for row in ROWS)])),
    "workbook with notes": workbook(("about", [["Measured in May"]]), ("parts", ROWS)),
}


@pytest.mark.parametrize("name", SAME)
def test_each_form_gives_the_clean_numbers(table, name):
    data = table(SAME[name])
    assert data.X.tolist() == X
    assert data.codes.tolist() == CODES


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    data = read("-")
    assert (data.source, data.X.tolist()) == ("standard input", X)


SPECTRA = "400,410,kind\n" + BODY
REFUSED = {  # the file, what the message must say, and the options that settle it
    "thousands or decimals": (
        'a,y\n"1,250",0\n"2,500",1\n',
        "row 2, column 'a'.*--decimal",
        {"decimal": "."},
    ),
    "points among semicolons": ("a;y\n1.250;0\n2.500;1\n", "'1.250'.*--decimal", {"decimal": ","}),
    "a point among commas": ("a;y\n1,5;0\n1.125;1\n", "row 3.*'1.125'.*--decimal comma", {"decimal": ","}),
    "both marks": ("a;y\n1,5;0\n2.5;1\n", "row 2.*decimal comma.*row 3.*decimal point", None),
    "numbers as names": (SPECTRA, "row 1 .*'kind'.*--header", {"header": True}),
    "numbers as names, long": (SPECTRA + BODY * 50, "row 1 .*'kind'.*--header", {"header": True}),
    "years as names": ("2023,2024,y\n1,2,3.5\n4,5,6\n", "row 1 .*--header", {"header": True}),
    "pandas' numbers": (pd.DataFrame(np.eye(6)).to_csv(index=False), "row 1 .*--header", {"header": True}),
    "typo in the first row": (BODY.replace("1.5", "1.5o"), "row 1 .*'1.5o'", None),
    "missing in the first row": (BODY.replace("1.5,-2", ","), "row 1, column '1'", {"drop_missing": True}),
    "only a label in the first row": (",,no\n" + BODY, "row 1, column '1'", {"drop_missing": True}),
    "missing": (
        "Title\n\n" + CLEAN.replace("3,0", "3,n/a"),
        "row 6, column 'mass'.*--drop-missing",
        {"drop_missing": True},
    ),
    "missing label": (CLEAN.replace("0,yes", "0,"), "row 4, column 'kind'", {"drop_missing": True}),
    "after a cell of two lines": ('a,y\n1,"x\ny"\n2,z\nbad,z\n3,z\n', "row 5, column 'a'", None),
    "text column": ("id,a,y\np,1,0\nq,2,1\n", "row 2, column 'id'.*--ignore.*--one-hot", {"ignore": ("ID",)}),
    "dates": ("day,a,y\n2024-01-01 10:30,1,0\n2024-01-02 11:30,2,1\n", "column 'day'", {"ignore": ("1",)}),
    "underscores": ("a,y\n1,0\n2024_1,1\n3,1\n", "'2024_1' is not a number", None),
    "percent": ("a,y\n1%,0\n2%,1\n", "'1%' is not a number", None),
    "infinity": (CLEAN.replace("1250.5", "inf"), "row 3, column 'mass'.*infinite", None),
    "overflow": (CLEAN.replace("1250.5", "1e999"), "row 3, column 'mass'.*limit", None),
    "short row": (CLEAN + "1,2\n", "row 6 has 2 cells.*'kind'", {"drop_missing": True}),
    "long row": (CLEAN + "1,2,5,no\n", "row 6 has 4 cells", None),
    "unquoted decimal commas": ("a,y\n1,5,no\n2,5,yes\n3,5,no\n4,5,no\n", "row 2 has 3 cells", None),
    "unquoted decimal commas, distinct": ("a,b,y\n1,5,2,no\n2,5,7,yes\n", "row 2 has 4 cells", None),
    "open quote": (CLEAN + '1,2,"no\n3,4,no\n', "row 6.*quotation mark", None),
    "unquoted decimal commas, many": ("a,b,y\n1,5,2,5,0\n2,5,7,5,1\n", "row 2 has 5 cells", None),
    "stray quotes in a title": ('"Best" parts\n' + CLEAN, "row 1.*--skip-rows", {"skip_rows": 1}),
    "a bad first sample": ("a,y\nlow,no\n1,no\n2,yes\n", "row 2, column 'a'", None),
    "a bad first sample, no header": ("low,no\n1,no\n2,yes\n", "row 1 .*'low'", None),
    "an error cell first": ("#DIV/0!,2,no\n" + BODY, "row 1, .*'#DIV/0!'", {"drop_missing": True}),
    "a row of units": (CLEAN.replace("kind\n", "kind\ncm,g,-\n"), "row 2, column 'size'", None),
    "a header twice": (CLEAN + CLEAN, "row 6, column 'size'", None),
    "Windows text": (
        CLEAN.replace("no", "né").encode("cp1252"),
        "row 2 .*--encoding",
        {"encoding": "cp1252"},
    ),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-9], "damaged or cut short", None),
    "cut workbook": (workbook(("a", ROWS))[:-99], "damaged", None),
    "two sheets": (workbook(("a", ROWS), ("b", ROWS)), "'a', 'b'.*--sheet", {"sheet": "B"}),
    "old Excel": (b"\xd0\xcf\x11\xe0\xa1\xb1", "Excel", None),
    "empty": (" \n\n", "empty", None),
    "header only": ("a,b,y\n", "no complete row", None),
    "one column": ("1\n2\n3\n", "no column is left", None),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause_and_its_flag_settles_it(table, name):
    content, message, options = REFUSED[name]
    with pytest.raises(InputError, match=message):
        table(content)
    if options is not None:
        assert len(table(content, **options).rows) >= 2


def test_the_decimal_flag_decides_the_value(table):
    content = "a;y\n1,250;0\n2,500;1\n"
    assert table(content, decimal=",").X.ravel().tolist() == [1.25, 2.5]
    assert table(content, decimal=".").X.ravel().tolist() == [1250, 2500]


@pytest.mark.parametrize("mark", ".,")
def test_decimals_are_correctly_rounded(table, mark):
    random = np.random.default_rng(0)
    digits = [
        f"0.{random.integers(10**18)}{random.integers(10**9)}e{random.integers(-99, 99)}" for _ in range(500)
    ]
    digits += ["9007199254740993.0000001", "2.2250738585072011e-308", "4.9e-324"]
    data = table(
        "".join(f"{text.replace('.', mark)};1.5\n".replace("1.5\n", "1\n") for text in digits), "regression"
    )
    assert data.X.ravel().tolist() == [float(Fraction(text)) for text in digits]


@settings(max_examples=150, phases=[Phase.generate])
@given(st.data())
def test_any_table_that_pandas_writes_comes_back(tmp_path_factory, data):
    rows, width = data.draw(st.integers(2, 6)), data.draw(st.integers(1, 4))
    values = st.floats(-1e6, 1e6) | st.integers(-9, 9).map(float)
    frame = pd.DataFrame(
        {f"x {n}": data.draw(st.lists(values, min_size=rows, max_size=rows)) for n in range(width)}
    )
    frame["y"] = np.resize(
        data.draw(st.sampled_from([[0, 1], ["a b", "c"], ["-", "=, +"], ["#1", "#2"]])), rows
    )
    separator, header = data.draw(st.sampled_from(",;\t ")), data.draw(st.booleans())
    path = tmp_path_factory.getbasetemp() / "pandas.txt"
    mark, index = data.draw(st.sampled_from(".,")), header and separator != " " and data.draw(st.booleans())
    frame.to_csv(path, sep=separator, decimal=mark, header=header, index=index)
    try:
        found = read(path)
    except InputError as error:
        assert "--decimal" in str(error)
        found = read(path, ReadOptions(decimal=mark))
    assert found.X.tolist() == frame.iloc[:, :-1].to_numpy().tolist()
    assert found.y.tolist() == frame["y"].tolist()


@settings(max_examples=400, phases=[Phase.generate])
@given(
    st.lists(st.sampled_from([*'1205,,;.\t "#:-ea\n\n\n', "yes", "NA", "1:2"]), max_size=30), st.booleans()
)
def test_any_text_is_read_or_refused(tmp_path_factory, pieces, drop_missing):
    path = tmp_path_factory.getbasetemp() / "noise.txt"
    path.write_text("".join(pieces))
    try:
        data = read(path, ReadOptions(drop_missing=drop_missing))
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(dense(data.X)).all() and len(data.y) == data.X.shape[0] > 0


def test_columns_are_chosen_by_name_or_number(table):
    content = (
        "Kind, Serial No ,colour,w,ok,a\nno,p1,red,2,TRUE,1\nyes,p2,Blue,0.5,false,2\nyes,p3,RED,1,true,3\n"
    )
    data = table(content, target="kind", ignore=("serial  no",), one_hot=("3",), weight="-3")
    assert data.layout.feature_names == ["colour=Blue", "colour=red", "ok", "a"]
    assert data.X.tolist() == [[0, 1, 1, 1], [1, 0, 0, 2], [0, 1, 1, 3]]
    assert (data.y.tolist(), data.weights.tolist()) == (["no", "yes", "yes"], [2, 0.5, 1])
    assert "'RED' as 'red'" in "\n".join(data.describe())
    with pytest.raises(InputError, match=r"--target 'sort'.*'Kind'"):
        table(content, target="sort")
    with pytest.raises(InputError, match="both --target and --ignore"):
        table(content, target="1", ignore=("kind,colour",))


def test_a_table_of_categories_only(table):
    body = "x,s,p\nx,t,e\nb,s,e\nb,t,p\n"
    for content in (body, "cap,stem,class\n" + body):
        assert table(content, one_hot=("1,2",)).X.shape == (4, 4)


def test_case_can_be_kept(table):
    assert table("1,a\n2,A\n3,a\n").classes == ("a",)
    assert table("1,a\n2,A\n3,a\n", keep_case=True).classes == ("A", "a")


def test_dropped_rows_are_reported(table):
    data = table(CLEAN.replace("3,0", "3,?"), drop_missing=True)
    assert (data.rows.tolist(), data.to_dict()["dropped_rows"]) == ([2, 3, 5], [4])


@pytest.mark.parametrize(
    ("content", "options", "features", "said"),
    [
        (CLEAN, {}, 2, "looks like labels"),
        ("1.5,1\n2.5,-1\n3,1\n", {}, 1, "looks like labels"),
        ("1.5,1\n2.5,-1\n3,1\n", {"no_target": True}, 2, "2 features"),
        ("x,y\n1.5,7\n2.5,8\n3,9\n", {}, 2, "is a feature"),
        ("x,y\n1.5,7\n2.5,8\n3,9\n", {"target": "y"}, 1, "labels are not used"),
        ("x\n1.5\n2.5\n", {}, 1, "1 feature"),
    ],
)
def test_one_class_says_what_became_of_the_last_column(table, content, options, features, said):
    data = table(content, "one-class", **options)
    assert (data.X.shape[1], data.y) == (features, None)
    assert said in "\n".join(data.describe())


@pytest.mark.parametrize(
    "content",
    [
        "note, MASS ,size\nx,-2,1.5\ny,7,-4.75\n",
        "kind;mass;size\n?;-2;1,5\nno;7;-4,75\n",
        "1.5,-2\n-4.75,7\n",
        "1.5,-2,no\n-4.75,7,no\n",
        "0 1:1.5 2:-2\n0 1:-4.75 2:7\n",
    ],
)
def test_a_later_file_gives_the_same_features(table, content):
    assert table(content, like=table(CLEAN).layout, need_target=False).X.tolist() == [X[0], X[3]]


def test_a_later_file_with_every_column_ignored(table):
    with pytest.raises(InputError, match="0 columns"):
        table("1\n2\n", like=table("0 1:1 2:1\n").layout, need_target=False, ignore=("1",), format="table")


def test_a_later_file_of_one_row_or_one_column(table):
    assert table("1.5,-2", like=table(CLEAN).layout, need_target=False).X.tolist() == [X[0]]
    like = table("x;y\n1,5;0\n2;1\n").layout
    for content in ("x\n1.5\n2.5\n", "1.5\n2.5\n"):
        assert table(content, like=like, need_target=False).X.tolist() == [[1.5], [2.5]]
    with pytest.raises(InputError, match="--separator"):
        table("x\n1,5\n2,5\n", like=like, need_target=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("size,weight\n1,2\n", "needs the column 'mass'"),
        ("1,2,3,4\n", "4 columns.*2 feature columns"),
        ("size,mass,mass\n1,2,3\n", "2 columns named 'mass'"),
    ],
)
def test_a_later_file_that_does_not_fit(table, content, message):
    with pytest.raises(InputError, match=message):
        table(content, like=table(CLEAN).layout, need_target=False)
