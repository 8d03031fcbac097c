"""The sizes of an optimum's terms, worked out by hand."""

from dataclasses import astuple

import cvxpy as cp
import numpy as np
import pytest

import dualgap as dg
from dualgap.verifier.programs.sensitivity import term_sizes

x = cp.Variable(2)
FORM = cp.quad_form(x, np.array([[2, -1], [-1, 2]]))


@pytest.mark.parametrize(
    ("objective", "constraints", "sizes"),
    [
        # At (−2, −2) the squares are 9 and 25, and the slopes of the squares and of the bounds are 6 and 10.
        (cp.sum_squares(x - [1, 3]) - 7, [x <= -2], (7, 34 + 36 + 32, 32 + 32)),
        # At (1, 1) the form is 2, with the weight 3; its terms add up to 6, and the linear ones to 12.
        (3 * FORM - 6 * cp.sum(x), [], (0, 6, 2 * 3 * 6 + 12)),
        # At (1, 3) the form is 14, its terms add up to 26, and the multipliers are 6 and −30.
        (3 * FORM, [x == [1, 3]], (0, 42 + 96, 6 * 26 + 96)),
        # The second again, with the weight 3 as a multiplier.
        (-6 * cp.sum(x), [FORM <= 2], (0, 3 * (2 + 2), 2 * 3 * 6 + 12)),
        # 3·FORM² at (1, 1) is 12. It gives the form, which is 2, the weight 12; the multipliers are −24.
        (cp.quad_form(cp.hstack([FORM, 0]), 3 * np.eye(2)), [x == 1], (0, 12 + 24 + 48, 24 * 6 + 48)),
    ],
)
def test_each_term_counts_with_its_slope(objective, constraints, sizes):
    terms = term_sizes(dg.verify(cp.Problem(cp.Minimize(objective), constraints), exact=True)._proof)
    assert astuple(terms) == pytest.approx(sizes, rel=1e-3)
    assert terms.total == pytest.approx(sum(sizes), rel=1e-3)
