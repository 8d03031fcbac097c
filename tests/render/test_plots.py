"""What each picture draws, read back from its artists and compared with values worked by hand."""

import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse

import dualgap as dg
from dualgap import plots
from dualgap.core.models import CONVEX, MODELS
from dualgap.core.problem import make_problem

SIX, LABELS = np.array([[0.0], [3], [4], [6], [7], [10]]), np.array([-1, -1, 1, -1, 1, 1])
RANDOM = np.random.default_rng(3)
PLANE = RANDOM.uniform(-1, 1, size=(40, 2))
SIDE = np.sign(PLANE[:, 1] - 0.6 * PLANE[:, 0] + RANDOM.normal(0, 0.4, 40))


def axes(*shape):
    return Figure().subplots(*shape)


def marks(ax, *roles):
    found = [c.get_offsets() for c in ax.collections if (c.get_gid() or "")[:-1] in roles]
    return sorted(np.concatenate(found).round(6).tolist())


def labelled(ax, start):
    (artist,) = [a for a in (*ax.lines, *ax.collections, *ax.patches) if a.get_label().startswith(start)]
    return artist


def segments(ax, start):
    return np.array(labelled(ax, start).get_segments())


@pytest.fixture(scope="module")
def six():
    return dg.solve(dg.soft_svm(SIX, LABELS))


def test_the_nu_forms_measure_their_violations_from_rho():
    """With α = 1 on the rows ±1, w = 2. Any ρ from 2 to 6 is optimal, and the middle is taken."""
    ax = plots.boundary(dg.solve(dg.nu_svm([[-3], [-1], [1], [3]], [-1, -1, 1, 1], nu=0.5)), axes())
    assert [line.get_ydata()[0] for line in ax.lines if line.get_linestyle() == "--"] == [-4, 4]
    np.testing.assert_allclose(segments(ax, "ξ"), [[[-1, -2], [-1, -4]], [[1, 2], [1, 4]]])
    # α = (1, ½, 0), so w = (2, 0) and ρ = 4: the first row is short of the boundary x = 2.
    ax = plots.boundary(dg.solve(dg.nu_one_class([[1, 1], [2, -2], [5, 0]], nu=0.5)), axes())
    np.testing.assert_allclose(segments(ax, "ξ"), [[[1, 1], [2, 1]]], atol=1e-9)


def test_the_six_points_have_their_roles_and_violations(six):
    ax = axes()
    assert plots.boundary(six, ax) is ax
    assert marks(ax, "free") == [[3, -1], [7, 1]]
    assert marks(ax, "bounded") == [[4, -0.5], [6, 0.5]]
    assert segments(ax, "ξ") == pytest.approx(np.array([[[4, -0.5], [4, 1]], [[6, 0.5], [6, -1]]]))


def test_role_and_class_need_no_colour(six):
    drawn = {c.get_gid(): c for c in plots.boundary(six, axes()).collections}
    corners = {role: len(drawn[f"{role}+"].get_paths()[0].vertices) - 1 for role in ("free", "bounded")}
    assert corners == {"free": 4, "bounded": 3}
    assert drawn["free-"].get_facecolor().tolist() == [[1, 1, 1, 1]]
    assert drawn["free+"].get_facecolor()[0, :3].mean() < 0.5


@pytest.mark.parametrize("kernel", [None, dg.Gaussian(2)])
def test_each_violation_ends_on_its_own_margin(kernel):
    report = dg.solve(dg.soft_svm(PLANE, SIDE, C=10, kernel=kernel))
    ax = plots.boundary(report, axes())
    starts, ends = segments(ax, "ξ").transpose(1, 0, 2)
    rows = np.isin(PLANE[:, 0], starts[:, 0])
    assert starts == pytest.approx(PLANE[rows]) and rows.sum() > len(ax.texts)
    assert sorted([*PLANE[rows, 0], *(text.xy[0] for text in ax.texts)]) == sorted(
        PLANE[report.slack > 1e-6, 0]
    )
    assert report.decision_function(ends) == pytest.approx(SIDE[rows], abs=0.01)
    if kernel is None:
        assert np.hypot(*(ends - starts).T) == pytest.approx(report.slack[rows] / report.w_norm)


def test_a_violation_is_written_where_its_margin_is_out_of_view():
    report = dg.solve(dg.soft_svm(PLANE[:8], [1, -1] * 4, C=0.01, kernel=dg.Gaussian(1)))
    written = [float(text.get_text()) for text in plots.boundary(report, axes()).texts]
    assert written == pytest.approx(report.slack, abs=0.06)


@pytest.mark.filterwarnings("error")
def test_identical_samples_have_no_boundary():
    ax = plots.boundary(dg.solve(dg.soft_svm(np.ones((4, 2)), [0, 1, 0, 1])), axes())
    assert ax.get_title().startswith("no boundary") and [text.get_text() for text in ax.texts] == ["1"] * 4


def test_many_features_are_laid_out_along_the_first_principal_component():
    X = np.column_stack([5 * PLANE[:, 0] + 100, PLANE[:, 1], PLANE[::-1, 0]])
    centred = X - X.mean(axis=0)
    component = centred @ np.linalg.svd(centred)[2][0]
    report = dg.solve(dg.soft_svm(sparse.csr_array(X), SIDE))
    x, height = np.transpose(marks(plots.boundary(report, axes()), "non_sv", "free", "bounded"))
    assert np.sort(np.abs(x)) == pytest.approx(np.sort(np.abs(component)), abs=1e-5)
    assert np.sort(height) == pytest.approx(np.sort(report.scores), abs=1e-5)


def test_a_conflict_is_ringed():
    report = dg.solve(dg.hard_svm(PLANE, SIDE))
    rings = labelled(plots.boundary(report, axes()), "in conflict").get_offsets()
    assert np.array_equal(rings, PLANE[list(report.conflict)])


def test_the_tube_tells_above_from_below():
    ax = plots.tube(dg.solve(dg.svr([[0], [1], [2]], [0, 1, 2], C=0.1, epsilon=0.5)), axes())
    # w = 0.2 and b = 0.8, the middle of its range
    assert segments(ax, r"$\xi^{\wedge}") == pytest.approx(np.array([[[2, 2], [2, 1.7]]]))
    assert segments(ax, r"$\xi^{\vee}") == pytest.approx(np.array([[[0, 0], [0, 0.3]]]))
    assert labelled(ax, r"$\xi^{\wedge}").get_linestyle() != labelled(ax, r"$\xi^{\vee}").get_linestyle()


@pytest.mark.parametrize("kernel", [None, dg.Gaussian(2)], ids=["linear", "gaussian"])
@pytest.mark.parametrize("model", CONVEX)
def test_every_optimum_is_on_its_staircase_and_is_closed_in_on(model, kernel):
    y = PLANE.sum(axis=1) + SIDE / 4 if MODELS[model].task == "regression" else SIDE
    y, C = (np.sign(PLANE[:, 0]), None) if model == "hard-svm" else (y, 3)
    weights = np.arange(40) % 3
    report = dg.solve(make_problem(model, PLANE, y, C=C, kernel=kernel, sample_weight=weights))
    ax = plots.staircase(report, axes(), legend=False)
    across, up = labelled(ax, "allowed").get_data()
    x, height = np.transpose(marks(ax, "non_sv", "free", "bounded"))
    ends = [np.interp(x + step, across, up) for step in (-1e-4, 1e-4)]
    assert len(x) == np.count_nonzero(weights)
    assert np.all((np.minimum(*ends) - 0.01 <= height) & (height <= np.maximum(*ends) + 0.01))

    ax = plots.closing_in(report, axes())
    primal, dual = (labelled(ax, side).get_ydata() for side in ("primal", "dual"))
    assert len(primal) >= 3 and dual[0] < 0.9 * report.dual
    assert np.nanmin(primal) >= report.dual and dual.max() <= report.primal
    assert primal[-1] == pytest.approx(dual[-1], rel=1e-7)


def test_the_bounds_close_on_the_known_optimum_digit_by_digit(six):
    ax = plots.closing_in(six.problem, axes(), log=True)
    primal, dual = (labelled(ax, side).get_ydata() for side in ("primal", "dual"))
    assert ax.get_title().startswith("3.125,")
    assert len(primal) >= 6 and primal[0] > 0.1 and 0 <= primal[-1] < 1e-9 and -1e-9 < dual[-1] <= 0


def test_only_a_violation_is_ringed(six):
    wrong = dg.check(six.problem, alpha=[0.25, 0.625, 1, 1, 0.625, 0.25], w=[0.5], b=-2.5)
    rings = labelled(plots.staircase(wrong, axes()), "off the curve").get_offsets()
    assert rings.tolist() == [[2.5, 0.25], [2.5, 0.25]]
    assert not any(c.get_label().startswith("off") for c in plots.staircase(six, axes()).collections)
    assert labelled(plots.closing_in(wrong, axes()), "the given").get_ydata()[0] == pytest.approx(3.125)


def test_the_objective_is_flat_over_the_range_of_b_and_nowhere_else():
    ax = plots.objective_over_b(dg.solve(dg.soft_svm([[1], [-1]], [1, -1], C=0.25)), axes())
    b, objective = labelled(ax, "primal").get_data()
    assert objective == pytest.approx(3 / 8 + np.maximum(0, np.abs(b) - 0.5) / 4)
    assert ax.get_title() == "flat from -0.5 to 0.5"


def test_the_losses():
    ax = plots.classification_losses(axes())
    for name, values in {"hinge": [3, 1, 0], "scaled": np.log2(1 + np.exp([2, 0, -2]))}.items():
        assert np.interp([-2, 0, 2], *labelled(ax, name).get_data()) == pytest.approx(values)
    assert len({line.get_linestyle() for line in ax.lines}) == 3
    ax = plots.regression_losses(axes(), epsilon=0.25)
    for name, values in {"tube": [0.75, 0, 1.75], "squared": [1, 0, 4]}.items():
        assert np.interp([-1, 0, 2], *labelled(ax, name).get_data()) == pytest.approx(values)


def test_sparsity_counts_the_coefficients(six):
    ax = plots.sparsity([six, dg.solve(dg.logistic(SIX, LABELS))], axes())
    assert labelled(ax, "soft-svm: 4 of 6").get_ydata()[:6] == pytest.approx([1, 1, 5 / 8, 5 / 8, 0, 0])
    assert labelled(ax, "logistic: 6 of 6").get_ydata().min() > 0


def test_platt_and_its_calibration():
    report = dg.solve(dg.platt(SIX, np.where(LABELS > 0, "yes", "no")))
    score, probability = labelled(plots.platt_sigmoid(report, axes()), "θ(A").get_data()
    assert probability == pytest.approx(report.predict_proba(2 * score[:, None] + 5)[:, 1])
    X, y = [[1]] * 4 + [[9]] * 4, ["no", "no", "no", "yes", "yes", "no", "yes", "yes"]
    predicted, seen = labelled(plots.calibration(report, axes(), X=X, y=y), "Platt").get_data()
    assert predicted == pytest.approx(report.predict_proba([[1], [9]])[:, 1])
    assert seen.tolist() == [0.25, 0.75]
    with pytest.raises(dg.InputError, match="y holds 'maybe'"):
        plots.calibration(report, axes(), X=[[1]], y=["maybe"])


def test_the_panels_name_what_they_fit():
    line, quartic = plots.overfitting_panels(PLANE, SIDE, axes(1, 2), C=10)
    assert quartic.get_title().endswith(" 0 misclassified") and " 0 mis" not in line.get_title()
    titles = [ax.get_title().split("\n")[0] for ax in plots.cost_panels(PLANE, SIDE, axes(1, 3))]
    assert titles == ["C = 1", "C = 10", "C = 100"]
    grid = plots.grid_panels(PLANE, SIDE, axes(2, 1), C=[2], gamma=[5, 0.5])
    assert grid[1, 0].get_title().startswith("C = 2, γ = 0.5")
    errors = [float(ax.get_title().split()[-1]) for ax in plots.ridge_panels(SIX, LABELS, axes(1, 2))]
    assert errors[1] < errors[0] / 10


def test_each_cell_of_a_search_is_in_its_place():
    search = dg.select(PLANE, SIDE, kernel="gaussian", C=[1, 10, 100], gamma=[0.5, 50], n_jobs=1)
    errors, supports = plots.selection_grid(search, axes(1, 2))
    assert [tick.get_text() for tick in errors.get_yticklabels()] == ["0.5", "50"]
    for cell in search.cells:
        place = [1, 10, 100].index(cell["C"]), [0.5, 50].index(cell["gamma"])
        written = [
            {text.get_position(): text.get_text() for text in ax.texts}[place] for ax in (errors, supports)
        ]
        assert list(map(float, written)) == pytest.approx([cell.error, cell.n_support / 40])
        assert (tuple(errors.patches[0].get_center()) == place) == (cell is search.best)


def test_names_are_never_read_as_mathematics():
    name = r"$\nonsense{$"
    report = dg.solve(dg.soft_svm(PLANE, np.where(SIDE > 0, name, "$a^$")))
    for ax in (
        plots.boundary(report, axes(), feature_names=[name, "a\x00b"]),
        plots.tube(dg.solve(dg.ridge(SIX, LABELS)), axes(), feature_names=[name], target_name=name),
    ):
        ax.figure.savefig(io.BytesIO(), format="svg")  # mathtext would raise
        assert ax.get_xlabel() == name


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda six: plots.tube(six, axes()), "use boundary"),
        (lambda six: plots.boundary(dg.solve(dg.ridge(SIX, LABELS)), axes()), "use tube"),
        (lambda six: plots.boundary(six.problem, axes()), "needs a report"),
        (lambda six: plots.boundary(six, axes(1, 2)), "one matplotlib Axes"),
        (lambda six: plots.boundary(six, axes(), feature_names=["a", "b"]), "2 names"),
        (lambda six: plots.staircase(dg.solve(dg.hard_svm(SIX, LABELS)), axes()), "infeasible"),
        (lambda six: plots.staircase(dg.solve(dg.pocket(SIX, LABELS)), axes()), "no dual"),
        (lambda six: plots.objective_over_b(dg.solve(dg.ridge(SIX, LABELS)), axes()), "fixes b"),
        (lambda six: plots.closing_in(dg.hard_svm(SIX, LABELS), axes()), "separable"),
        (lambda six: plots.closing_in(dg.one_class(np.ones((1501, 1)), kernel=dg.Gaussian())), "1,500 rows"),
        (lambda six: plots.selection_grid(six, axes(1, 2)), "result of select"),
        (lambda six: plots.platt_sigmoid(six, axes()), "platt problem"),
        (lambda six: plots.calibration(six, axes()), "no probabilities"),
        (lambda six: plots.cost_panels(PLANE, SIDE, axes(1, 2)), "needs 3 axes"),
        (lambda six: plots.grid_panels(PLANE, SIDE, C=1), "must be a list"),
    ],
)
def test_a_picture_that_does_not_apply_says_why(six, draw, message):
    with pytest.raises(dg.InputError, match=message):
        draw(six)


def test_pyplot_is_loaded_only_where_no_axes_are_given():
    script = """
import sys, dualgap as dg
from matplotlib.figure import Figure
dg.plots.cost_panels([[0, 0], [1, 1]], [0, 1], Figure().subplots(), C=[1])
assert "matplotlib.pyplot" not in sys.modules
assert dg.plots.classification_losses().figure is sys.modules["matplotlib.pyplot"].gcf()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_logistic_regression_shows_probabilities_and_no_support_vectors():
    X, y = np.array([[0.0, 0], [1, 2], [2, 0], [3, 2], [4, 1]]), [0, 0, 1, 0, 1]
    report = dg.solve(dg.kernel_logistic(X, y, C=20, kernel=dg.Gaussian(0.5)))
    ax = plots.boundary(report, axes())
    assert legend_of(ax) == [
        "class 1 (y = +1)",
        "class 0 (y = −1)",
        "boundary",
        "probability of class 1 (y = +1)",
    ]
    assert ax.texts
    for text in ax.texts:
        (score,) = report.decision_function([text.get_position()])
        assert 1 / (1 + np.exp(-score)) == pytest.approx(float(text.get_text()), abs=0.01)
    line = dg.solve(dg.logistic(X[:, :1], y, C=1))
    heights = [height for _, height in marks(plots.boundary(line, axes()), "non_sv")]
    assert sorted(heights) == pytest.approx(sorted(1 / (1 + np.exp(-line.scores))), abs=1e-6)  # marks rounds


def test_no_number_is_buried_under_the_samples():
    X, y = np.zeros((4, 2)), [1, -1, 1, -1]
    ax = plots.boundary(dg.solve(dg.soft_svm(X, y, C=1)), axes())
    assert min(text.zorder for text in ax.texts) > max(marks.zorder for marks in ax.collections)
    assert "a number is its sample's ξ" in legend_of(ax)
    assert not plots.cost_panels(X, y, [axes()], C=[1])[0].texts
