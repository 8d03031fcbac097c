"""A large feature index changes nothing but the length of w."""

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from tests.examples import SIX_X, SIX_Y

WIDTH, COLUMN = 3_000_000, 2_500_000
WIDE = sparse.csr_array((np.ravel(SIX_X), [COLUMN] * 6, range(7)), shape=(6, WIDTH))


@pytest.mark.parametrize("model", [dg.soft_svm, dg.logistic, dg.svr])
def test_empty_columns_do_not_matter(model):
    wide, narrow = dg.solve(model(WIDE, SIX_Y)), dg.solve(model(SIX_X, SIX_Y))
    assert wide.verdict == "optimal"
    assert (wide.w.shape, np.flatnonzero(wide.w).tolist()) == ((WIDTH,), [COLUMN])
    assert wide.w[COLUMN] == pytest.approx(narrow.w[0])
    assert wide.decision_function(WIDE) == pytest.approx(narrow.scores)
    assert dg.solve(model(WIDE, SIX_Y, C=2), warm_start=wide).verdict == "optimal"


def test_weight_on_an_empty_column_still_costs():
    w = np.zeros(WIDTH)
    w[[7, COLUMN]] = 2, 0.5
    report = dg.check(dg.soft_svm(WIDE, SIX_Y), w=w, b=-2.5, alpha=[0, 0.625, 1, 1, 0.625, 0])
    assert (report.verdict, report.primal) == ("not-optimal", pytest.approx(25 / 8 + 2))
