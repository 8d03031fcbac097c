import pytest

from dualgap.core.errors import InputError
from dualgap.io.data.dataset import ReadOptions
from dualgap.io.data.reader import read

HEADER = """% a remark
@RELATION 'cut parts'

@attribute 'full length' NUMERIC
@attribute\tcount\tinteger
@attribute grade {1,2}
@attribute passed {no,'yés, 100%'}
@data
"""


@pytest.fixture
def arff(tmp_path):
    def read_it(content, **options):
        (tmp_path / "f").write_bytes(content.encode())
        return read(tmp_path / "f", ReadOptions(**options))

    return read_it


@pytest.mark.parametrize(
    "rows",
    [
        "0,1.5,1,no\n% between\n2, 9007199254740993, 2, 'yés, 100%'\n",
        "{1 1.5}\n\n{0 2, 1 9007199254740993, 2 2, 3 'yés, 100%'}",
    ],
)
def test_dense_and_sparse_rows_keep_their_numbers(arff, rows):
    data = arff(HEADER + rows)
    assert data.exact("X").tolist() == [[0, 1.5, 1, 0], [2, 2**53 + 1, 0, 1]]
    assert data.layout.feature_names == ["full length", "count", "grade=1", "grade=2"]
    assert (data.classes, data.rows.tolist()) == (("no", "yés, 100%"), [9, 11])


def test_dates_and_strings_are_text(arff):
    header = '@relation r\n@attribute date date "yyyy-MM-dd"\n@attribute n string\n@attribute date2 real\n'
    data = arff(
        header + "@attribute y {a,b}\n@data\n2024-01-02,'p q',1,a\n2024-01-03,r,2,b\n", ignore=("date,n",)
    )
    assert data.X.tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,?,1,no\n", "row 9, column 'count': the value is missing"),
        ("1,2,1,no,5%\n", "line 9"),
        ("1,2,1,maybe\n", "maybe"),
        ("1,2,'1,no\n", "not valid ARFF"),
        ("", "no row of data"),
    ],
)
def test_refusals(arff, rows, message):
    with pytest.raises(InputError, match=message):
        arff(HEADER + rows)
