"""LIBSVM text, with scikit-learn's writer as the independent side."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from dualgap.core.errors import InputError
from dualgap.core.numbers import dense
from dualgap.io.data.dataset import ReadOptions
from dualgap.io.data.reader import read

CLEAN = "+1 1:0.5 3:2\n-1\n-1 2:-1e-3\n"
X = [[0.5, 0, 2], [0, 0, 0], [0, -0.001, 0]]


@pytest.fixture
def text(tmp_path):
    def read_it(content, like=None, **options):
        (tmp_path / "text").write_bytes(content.encode())
        return read(tmp_path / "text", ReadOptions(**options), like=like, need_target=like is None)

    return read_it


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", " \r\n").replace(" ", "\t"),
        "# three rows, über\n\n" + CLEAN.replace("\n", " # a_b 9:9\n\n"),
        "2 qid:1 1:0.5 3:2\n1 qid:1\n1 qid:2 2:-1e-3\n",
        "1 0:0.5 2:2\n0\n0 1:-1e-3\n",
        "yes 3:2 1:0.5\nno\nNO 2:−1e-3 1:0",
    ],
)
def test_each_form_gives_the_clean_numbers(text, content):
    data = text(content)
    assert (data.X.tolist(), data.codes.tolist()) == (X, [1, 0, 0])


@pytest.mark.parametrize("zero_based", [False, True])
def test_wide_data_stays_sparse(tmp_path, zero_based):
    wide = sparse.csr_matrix(([1.5, 2, -3], ([0, 1, 2], [0, 70, 99_999])))
    dump_svmlight_file(wide, [0.5, 1, 2], str(tmp_path / "wide"), zero_based=zero_based, comment="made up")
    data = read(tmp_path / "wide", task="regression")
    assert sparse.issparse(data.X) and not (wide != data.X).nnz
    assert data.y.tolist() == [0.5, 1, 2]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 2:1 2:3", "row 6: the index 2 appears twice"),
        ("1 2:x", "row 6, index 2: 'x' is not a number"),
        ("1 2:1_0", "row 6, index 2"),
        ("1 2:1,5", "decimal point"),
        ("1 -2:1", "row 6: '-2:1' is not index:value"),
        ("1 2:1 7", "row 6: '7' is not index:value"),
        ("1 2:1\u00a07", "row 6: '7' is not index:value"),
        ("1 1:1\x1f7 2:1\u20038", "row 6: '7' is not index:value"),
        ("1 1:1 2:", "row 6, index 2.*--drop-missing"),
        ("1 2:nan", "row 6, index 2.*--drop-missing"),
        ("1 2:", "row 6, index 2.*--drop-missing"),
        ("1 2:inf", "row 6, index 2"),
        ("1,2 2:1", "row 6.*one label"),
        ("2:1", "row 6, column 'label'"),
    ],
)
def test_a_fault_is_traced_to_its_row(text, row, message):
    with pytest.raises(InputError, match=message):
        text(f"# comment\n\n{CLEAN}{row}\n")


def test_missing_values_can_be_dropped(text):
    data = text("1 2:nan\n" + CLEAN, drop_missing=True)
    assert (data.X.tolist(), data.dropped) == (X, (1,))


def test_a_test_file_keeps_the_training_files_index_base(text):
    from_zero, from_one = text("1 0:1 2:1\n0 1:1\n").layout, text(CLEAN).layout
    assert dense(text("1 1:5\n", from_zero).X).tolist() == [[0, 5, 0]]
    assert dense(text("1:5\n", from_one).X).tolist() == [[5, 0, 0]]
    assert dense(text("1\n-1\n", from_one).X).tolist() == np.zeros((2, 3)).tolist()
    with pytest.raises(InputError, match=r"row 2 has the index 0.*--index-base"):
        text("1 1:5\n1 0:5\n", from_one)
    assert dense(text("1 0:5\n", from_one, index_base=0).X).tolist() == [[5, 0, 0]]


def test_a_precomputed_kernel_is_not_taken_for_features(text):
    rows = [f"{n % 2} 0:{n} " + " ".join(f"{m}:{1 + (m == n)}" for m in range(1, 6)) for n in range(1, 6)]
    with pytest.raises(InputError, match="precomputed"):
        text("# a Gram matrix\n" + "\n".join(rows))


def test_a_flag_for_tables_is_not_ignored(text):
    with pytest.raises(InputError, match="--ignore does not apply to LIBSVM"):
        text(CLEAN, ignore=("1",))


@pytest.mark.parametrize("colon", [" : ", " :", ": ", "\t:\t"])
def test_blanks_around_the_colons(text, colon):
    assert dense(text(CLEAN.replace(":", colon)).X).tolist() == X


def test_a_blank_after_a_colon_does_not_hide_a_missing_value(text):
    with pytest.raises(InputError, match="row 4, index 1: the value is missing"):
        text(CLEAN + "1 1: 2:3\n")
