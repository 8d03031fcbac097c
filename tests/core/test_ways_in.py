"""Whatever holds the user's numbers, the problem that is proved is the one that was given."""

import tracemalloc
from collections import deque
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import dualgap as dg
from tests.examples import SIX_X, SIX_Y

BIG = 2**53
PAIR = [BIG, BIG + 1]  # equal in float64
ROWS = [[BIG, 0], [BIG + 1, 0]]
FORMATS = ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"]
has_long_double = np.finfo(np.longdouble).nmant > 52


def beside_floats(dtype):
    return pd.DataFrame({"a": pd.Series(PAIR).astype(dtype), "b": [0.5, 0.5]})


MATRICES = {
    "int64": np.array(ROWS),
    "uint64": np.array(ROWS, dtype=np.uint64) + np.uint64(2**63),
    "list": [[BIG, 0.5], [BIG + 1, 0.5]],
    "list of arrays": [np.array([BIG, 0.0]), np.array([BIG + 1, 0])],
    "deque": deque([(BIG, 0.5), (np.int64(BIG + 1), 0.5)]),
    "decimals": np.array([[Decimal(BIG) + Decimal("0.1")], [Decimal(BIG) + Decimal("1.1")]]),
    "text": np.array([[str(BIG), "0.5"], [str(BIG + 1), "0.5"]], dtype=object),
    **{f"{name} array": sparse.csr_array(np.array(ROWS)).asformat(name) for name in FORMATS},
    "csr matrix": sparse.csr_matrix(np.array(ROWS, dtype=np.uint64)),
    **{
        f"pandas {dtype}": beside_floats(dtype)
        for dtype in ("int64", "uint64", "Int64", "object", "category", "Sparse[int64]")
    },
    "pandas of both signs": pd.DataFrame({"a": np.array(PAIR, dtype=np.uint64), "b": [-1, -1]}),
    "pandas beside bool": pd.DataFrame({"a": PAIR, "b": [True, True]}),
    **{
        f"polars {dtype}": pl.DataFrame({"a": pl.Series(PAIR, dtype=dtype), "b": [0.5, 0.5]})
        for dtype in (pl.Int64, pl.UInt64, pl.Int128, pl.Decimal(20, 2))
    },
}
VECTORS = {
    "list": [float(BIG), BIG + 1],
    "column": [[float(BIG)], [BIG + 1]],
    "int64": np.array(PAIR),
    "decimals": [Decimal(BIG), Decimal(BIG + 1)],
    "pandas": pd.Series(PAIR, dtype="Int64"),
    "pandas frame": pd.DataFrame({"y": PAIR}, dtype="Int64"),
    "polars": pl.Series(PAIR),
}
if has_long_double:
    MATRICES["long double"] = np.array(ROWS, dtype=np.longdouble)
    MATRICES["sparse long double"] = sparse.csr_array(MATRICES["long double"])
    VECTORS["long double"] = np.array(PAIR, dtype=np.longdouble)


def optimum(problem):
    return dg.solve(problem, exact=True).exact.objective


@pytest.mark.parametrize("name", MATRICES)
def test_rows_one_apart_stay_one_apart(name):
    report = dg.solve(dg.hard_svm(MATRICES[name], [-1, 1]))
    assert report.verdict == "optimal"
    assert report.dual <= 2 <= report.primal


@pytest.mark.parametrize("name", VECTORS)
def test_targets_weights_and_labels_are_exact(name):
    values = VECTORS[name]
    assert optimum(dg.svr([[0], [0]], values, epsilon=0)) == 1
    assert optimum(dg.ridge([[0], [0]], [0, 1], sample_weight=values)) == BIG + 1
    labels = dg.solve(dg.hard_svm([[0], [1]], values)).predict([[0], [1]])
    assert [int(label) for label in labels] == PAIR


@pytest.mark.parametrize(
    "K",
    [
        [[BIG + 1, float(BIG)], [BIG, BIG + 1]],
        sparse.csr_array(np.array([[BIG + 1, BIG], [BIG, BIG + 1]])),
        pd.DataFrame({"a": np.array([BIG + 1, BIG], dtype=np.uint64), "b": [BIG, BIG + 1]}),
    ],
)
def test_a_gram_matrix_is_exact(K):
    """‖z₁ − z₂‖² = 2, so ½‖w‖² = 2/2."""
    assert optimum(dg.hard_svm(K, [-1, 1], kernel="precomputed")) == 1
    assert optimum(dg.hard_svm([[0], [1]], [-1, 1], kernel=lambda A, B: K)) == 1


@pytest.mark.parametrize("value", [Decimal("0.1"), np.float32(0.1), np.longdouble(1) / 10, np.int64(BIG + 1)])
def test_parameters_are_exact(value):
    exact = Fraction(int(value)) if isinstance(value, np.integer) else Fraction(*value.as_integer_ratio())
    assert optimum(dg.ridge([[0]], [1], C=value)) == exact
    assert optimum(dg.ridge([[0]], [1], lam=value)) == 1 / (2 * exact)
    assert optimum(dg.hard_svm([[0], [1]], [-1, 1], kernel=dg.Polynomial(1, value, 0))) == 2 / exact


@pytest.mark.parametrize("container", [list, pd.DataFrame, lambda rows: pl.DataFrame(rows, orient="row")])
def test_a_decimal_is_not_its_float(container):
    X = container([[Decimal("0.0"), 0.5], [Decimal("0.1"), 0.5]])
    assert optimum(dg.hard_svm(X, [-1, 1])) == 200


def test_a_repeated_row_has_an_exact_multiple_of_its_weight():
    problem = dg.ridge([[0], [0]], [1, 1], sample_weight=[0.1, 1])
    assert optimum(problem.with_rows(np.array([3, 0]))) == 3 * Fraction(0.1)


def test_float32_is_widened_and_not_reread():
    x = np.float32(0.1)
    assert (
        optimum(dg.hard_svm(np.array([[0], [x]], dtype=np.float32), [-1, 1])) == 2 / Fraction(float(x)) ** 2
    )


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
@pytest.mark.parametrize(
    "repeats",
    [
        np.array([True, True]),
        np.array([100, 100], dtype=np.int8),
        np.array([1, 2**-30], dtype=np.float32),
        np.array([1e16, *[1.0] * 40, -1e16, 3]),
    ],
)
def test_repeated_entries_add_up_as_in_toarray(layout, repeats):
    n, zeros = len(repeats), np.zeros(len(repeats), dtype=int)
    X = {
        "coo": lambda: sparse.coo_array((repeats, (zeros, zeros)), shape=(2, 1)),
        "csr": lambda: sparse.csr_array((repeats, zeros, [0, n, n]), shape=(2, 1)),
        "csc": lambda: sparse.csc_array((repeats, zeros, [0, n]), shape=(2, 1)),
    }[layout]()
    assert dg.soft_svm(X, [1, -1]).X.toarray().tolist() == X.toarray().tolist()
    assert X.nnz == n


@pytest.mark.parametrize("base", [dg.Gaussian, dg.Polynomial, dg.Linear])
@pytest.mark.parametrize("route", [dg.verify, dg.solve])
def test_a_subclass_of_a_kernel_is_a_callable(base, route):
    class Own(base):
        def __call__(self, A, B):
            return np.exp(-0.25 * np.abs(A[:, None] - B).sum(axis=2))

    report = route(dg.soft_svm(SIX_X, SIX_Y, kernel=Own()))
    assert report.verdict == "optimal"
    assert report.primal == pytest.approx(4.367287, abs=1e-6)
    np.testing.assert_allclose(report.decision_function(SIX_X), report.scores, atol=1e-9)


class Opaque:
    def __float__(self):
        return 1.0


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"a": pd.array([1, None], dtype="Int64"), "b": [0.5, 1]}), r"X\[1, 0\] is NaN"),
        (pd.DataFrame({"a": pd.array([True, None], dtype="boolean")}), r"X\[1, 0\] is NaN"),
        (pl.DataFrame({"a": [1, 2], "b": [0.5, None]}), r"X\[1, 1\] is NaN"),
        (pd.DataFrame({"a": pd.to_datetime([1, 2]), "b": [0.5, 1]}), "real numbers"),
        (pl.DataFrame({"a": pl.Series([1, 2], dtype=pl.Date), "b": [0.5, 1]}), "real numbers"),
        (np.array([[np.complex128(1j)], [0]], dtype=object), "complex"),
        ([[Decimal("sNaN")], [0]], "NaN"),
        ([[Opaque()], [0]], "exact value"),
        ([[Decimal("1e-999999999")], [0]], "below the limit"),
        ([[Decimal("1e999999999")], [0]], "infinite"),
        (sparse.csr_array(([BIG + 1], ([0], [0])), shape=(2, 10**7)), "astype"),
    ],
)
def test_what_cannot_be_kept_is_refused(X, message):
    with pytest.raises(dg.InputError, match=message):
        dg.soft_svm(X, [-1, 1])


@pytest.mark.parametrize(("y", "message"), [([1, "1"], "mixes"), (["a", np.nan], r"y\[1\] is missing")])
def test_a_label_is_not_turned_into_text(y, message):
    with pytest.raises(dg.InputError, match=message):
        dg.soft_svm([[0], [1]], y)


@pytest.mark.parametrize("X", [[[BIG + 1], [BIG + 5]], [[1], [1 + Fraction(1, 10**30)]]])
def test_a_callable_is_not_given_rows_that_rounding_spoils(X):
    with pytest.raises(dg.InputError, match="float64 rows"):
        dg.hard_svm(X, [-1, 1], kernel=lambda A, B: A @ B.T)


@pytest.mark.parametrize("kernel", [None, dg.Gaussian(1)])
def test_a_prediction_that_rounding_would_change_is_refused(kernel):
    report = dg.solve(dg.hard_svm(ROWS, [-1, 1], kernel=kernel))
    with pytest.raises(dg.InputError, match="rounding them changes the scores"):
        report.predict(ROWS)


def test_a_prediction_that_rounding_leaves_alone_is_made():
    X = [[Fraction(-1, 3)], [Fraction(1, 3)]]
    assert dg.solve(dg.hard_svm(X, [-1, 1])).predict([*X, [2**60 + 1]]).tolist() == [-1, 1, 1]


def test_a_cost_that_would_overflow_is_refused_later_too():
    with pytest.raises(dg.LimitError, match="C times a sample weight"):
        dg.ridge([[0]], [1], sample_weight=[1e100]).with_parameters(C=1e300)


def never_called(A, B):
    raise AssertionError


@pytest.mark.parametrize(
    ("rows", "kernel"),
    [(20_001, never_called), (20_001, dg.Polynomial(2, 1, -1)), (2, sparse.csr_array((30_000, 30_000)))],
)
def test_a_gram_matrix_is_refused_before_it_is_built(rows, kernel):
    tracemalloc.start()
    with pytest.raises(dg.InputError, match=r"limit of 20,000|has the shape"):
        dg.ridge(np.ones((rows, 1)), np.ones(rows), kernel=kernel)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10**7
