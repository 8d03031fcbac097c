"""The curves of a path, read back from their artists and compared with separate solves."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import dualgap as dg
from dualgap import plots
from tests.render.paths import PROBLEMS, with_a_hole


def drawn(path):
    return plots.path_curves(path, Figure().subplots(2, 2)).ravel()


def height(line, C):
    """As the eye reads it, on the straight piece in log C."""
    return np.interp(np.log(C), np.log(line.get_xdata()), line.get_ydata())


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_curves_pass_through_separate_solves(name):
    problem = PROBLEMS[name]
    alpha, objective, margin, support = drawn(dg.path(problem, C=(0.01, 100)))
    assert {ax.get_xscale() for ax in (alpha, objective, margin, support)} == {"log"}
    rows = [int(line.get_gid().split()[1]) for line in alpha.lines]
    assert sorted(rows) == np.flatnonzero(problem.weights).tolist()
    for C in (0.013, 0.21, 1.7, 37):
        report = dg.solve(problem.with_parameters(C=C))
        wanted = (report.beta if problem.model.task == "regression" else report.alpha)[rows]
        assert [height(line, C) for line in alpha.lines] == pytest.approx(wanted, abs=1e-3 * C)
        assert height(objective.lines[0], C) == pytest.approx(report.primal, rel=1e-4)
        assert height(margin.lines[0], C) == pytest.approx(1 / report.w_norm, rel=1e-4)
        counts = [line.get_ydata()[np.searchsorted(line.get_xdata(), C) - 1] for line in support.lines]
        assert counts[1:] == [report.support.bounded, report.support.free] and counts[0] == sum(counts[1:])


def test_two_points_by_hand():
    """α = min(C, 1/8) and w = 4α."""
    alpha, objective, margin, _ = drawn(dg.path(dg.soft_svm([[2], [-2]], [1, -1]), C=(0.01, 1)))
    C = alpha.lines[0].get_xdata()
    wanted = np.minimum(C, 1 / 8)
    assert alpha.lines[0].get_ydata() == pytest.approx(wanted)
    assert objective.lines[0].get_ydata() == pytest.approx(2 * wanted - 8 * wanted**2)
    assert margin.lines[0].get_ydata() == pytest.approx(1 / (4 * wanted))


def test_nothing_is_drawn_across_an_unproved_stretch():
    for ax in drawn(with_a_hole(PROBLEMS["soft-svm"])):
        (shade,) = ax.patches
        assert (shade.get_x(), shade.get_width(), shade.get_label()) == (0.5, 1.5, "unproved")
        for line in ax.lines:
            C = np.where(np.isnan(line.get_ydata()), np.nan, line.get_xdata())
            assert not ((C[:-1] < 2) & (C[1:] > 0.5)).any() and np.nanmin(C) == 0.01 and np.nanmax(C) == 100


def test_many_rows_are_thinned_and_w_of_0_has_no_margin():
    alpha, _, margin, _ = drawn(dg.path(dg.soft_svm(np.ones((50, 1)), np.arange(50) % 2), C=(0.1, 1)))
    assert (len(alpha.lines), alpha.get_title()) == (30, "30 of the 50 rows")
    assert not margin.lines and "w = 0" in margin.get_title()


def test_a_report_is_refused():
    with pytest.raises(dg.InputError, match="needs the result of path, not Report"):
        plots.path_curves(dg.solve(PROBLEMS["svr"]))
