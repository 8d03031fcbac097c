"""The solvers for the linear kernel, held to the verifier, to the cvxpy route and to scikit-learn."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_svmlight_file
from sklearn.svm import SVC, SVR

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.core.models import CONVEX
from dualgap.core.problem import make_problem
from dualgap.solvers import linear
from dualgap.solvers.budget import Budget
from dualgap.verifier import certify
from tests.shared import SHARED, needs_shared, shared_cases

pytestmark = pytest.mark.filterwarnings("error")
PIECEWISE_LINEAR = ("hard-svm", "soft-svm", "svr", "one-class")
LITTLE_MEMORY = 2**16  # no factorisation above order 64, so that small data takes the route of wide data


def solved(problem, start=None, **budget):
    """The first certified report, or else the last one, and the name of its step."""
    for name, candidate in linear.candidates(problem, 1e-9, Budget(**budget), start):  # noqa: B007
        report = certify(problem, candidate, own=True)
        if report.verdict == "optimal":
            break
    return report, name


def problem_on(model, X, noise=0.5, **parameters):
    rng = np.random.default_rng(1)
    scores = X @ rng.normal(size=X.shape[1])
    scores = (scores - np.median(scores)) / scores.std()
    if model != "hard-svm":
        scores = scores + noise * rng.normal(size=len(scores))
    return make_problem(
        model, X, scores if model in ("svr", "ridge", "kernel-ridge") else scores > 0, **parameters
    )


def normal(N, d, seed=0):
    return np.random.default_rng(seed).normal(size=(N, d))


def words(N, d, per_row=12):
    """Sparse rows whose columns are as uneven as the words of a text."""
    rng, frequency = np.random.default_rng(0), 1 / np.arange(1, d + 1)
    columns = rng.choice(d, N * per_row, p=frequency / frequency.sum())
    return sparse.csr_array((rng.random(N * per_row), (np.repeat(np.arange(N), per_row), columns)), (N, d))


@pytest.mark.parametrize("model", CONVEX)
def test_agrees_with_the_cvxpy_route(model):
    weights = np.random.default_rng(2).uniform(0.1, 3, 40)
    problem = problem_on(
        model, normal(40, 3) + 1, **({} if model == "hard-svm" else {"sample_weight": weights})
    )
    report, reference = solved(problem)[0], dg.verify(problem)
    assert report.verdict == reference.verdict == "optimal"
    assert report.primal == pytest.approx(reference.primal, rel=2e-9)
    assert dict(report.support) == dict(reference.support)


@pytest.mark.parametrize(("model", "peer"), [("soft-svm", SVC), ("svr", SVR)])
def test_agrees_with_scikit_learn(model, peer):
    problem = problem_on(model, normal(120, 5), C=2)
    report, fitted = solved(problem)[0], peer(kernel="linear", C=2, tol=1e-10).fit(problem.X, problem.y)
    np.testing.assert_allclose(report.w, fitted.coef_[0], atol=1e-5)
    assert report.b == pytest.approx(fitted.intercept_[0], abs=1e-5)
    assert set(np.flatnonzero(report.beta)) == set(fitted.support_)


def _linear_cases():
    cases = shared_cases("hard.json")
    return [case for case in cases if case.values[0] is None or case.values[0]["kernel"]["name"] == "linear"]


@pytest.mark.parametrize("case", _linear_cases())
def test_hard_cases(case):
    parameters = {name: float(value) for name, value in case["params"].items()}
    report, _ = solved(make_problem(case["model"], case["X"], case["y"], **parameters))
    if case["expected"]["status"] == "optimal":
        assert report.verdict == "optimal"
        assert report.primal == pytest.approx(float(case["expected"]["objective"]), rel=1.1e-9, abs=0)
    else:
        assert report.primal is None


def _real_cases():
    def is_ours(case):
        return "--kernel" not in case["args"] and "objective" in case["expected"]

    return [case for case in shared_cases("real.json") if case.values[0] is None or is_ours(case.values[0])]


@pytest.mark.parametrize("case", _real_cases())
def test_real_cases(case):
    name, given = case["data"], case["args"].split()
    options = dict(zip(given[::2], given[1::2], strict=True))
    if name == "sklearn:load_breast_cancer":
        X, y = load_breast_cancer(return_X_y=True)
    elif name.endswith(".csv"):
        import pandas

        layout = {"sep": ";"} if "wine" in name else {"header": None}
        table = pandas.read_csv(SHARED / "data" / name, **layout)
        X, y = table.iloc[:, :-1].to_numpy(), table.iloc[:, -1].to_numpy()
    else:
        X, y = load_svmlight_file(str(SHARED / "data" / name))
    model, keywords = (
        options.pop("--model", "soft-svm"),
        {"-C": "C", "--lambda": "lam", "--epsilon": "epsilon"},
    )
    report, _ = solved(make_problem(model, X, y, **{keywords[k]: Fraction(v) for k, v in options.items()}))
    assert report.verdict == "optimal"
    assert report.primal == pytest.approx(case["expected"]["objective"], rel=2e-9)


SHAPES = {
    "tall": lambda: normal(4000, 4),
    "tall with equal rows and columns": lambda: np.round(normal(4000, 3))[:, [0, 1, 2, 2]] + [0.1, 0, 0, 0],
    "tall and sparse": lambda: words(5000, 150, per_row=3),
    "wide": lambda: normal(30, 1000),
    "many free rows": lambda: normal(500, 1200),
    "mixed scales": lambda: normal(80, 4) * [1e-4, 1, 1e3, 1e5],
    "far from the origin": lambda: normal(50, 3) + 1e7,
    "a sparse matrix with one far column": lambda: sparse.hstack([words(600, 150), normal(600, 1) + 1e5]),
    "empty columns": lambda: sparse.hstack([sparse.csr_array((40, 10**6)), normal(40, 3)]),
}


@pytest.mark.parametrize("model", ["hard-svm", "soft-svm", "svr"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_is_certified(shape, model):
    assert solved(problem_on(model, SHAPES[shape]()))[0].verdict == "optimal"


@pytest.mark.parametrize("model", ["soft-svm", "svr", "one-class"])
@pytest.mark.parametrize("C", [1e-12, 1e-6, 1e6, 1e12])
@pytest.mark.parametrize("noise", [0, 1])
def test_any_c(model, C, noise):
    assert solved(problem_on(model, normal(60, 4) + 2, noise, C=C))[0].verdict == "optimal"


def test_screening_gives_exact_roles():
    """In general position, d + 1 rows lie on the margin, and each other row's role follows from its side."""
    problem = problem_on("soft-svm", normal(50_000, 5))
    report, _ = solved(problem)
    margins = problem.y * report.scores
    assert (report.verdict, report.support.free) == ("optimal", 6)
    assert (report.alpha[margins > 1 + 1e-9] == 0).all()
    assert (report.alpha[margins < 1 - 1e-9] == 1).all()


def test_a_rare_class_gives_w_zero():
    y = np.arange(3000) % 20 == 0
    report, _ = solved(make_problem("soft-svm", normal(3000, 2), y))
    assert report.verdict == "optimal"
    assert report.primal == pytest.approx(2 * y.sum(), rel=1e-9)


@pytest.mark.parametrize("C", [1e6, 1e9])
def test_targets_that_are_linear_up_to_rounding(C):
    X = normal(100, 3)
    report, _ = solved(make_problem("svr", X, X @ [0.3, -1.1, 0.7], C=C, epsilon=0))
    assert report.verdict == "optimal"
    np.testing.assert_allclose(report.w, [0.3, -1.1, 0.7], rtol=1e-12)


@pytest.mark.parametrize("scale", [1, 1e6])
def test_an_exact_fit_with_a_large_c(scale):
    """The optimum is the shortest w that interpolates. No float64 w has small enough residuals."""
    X, y = normal(5, 20) * scale, normal(5, 1, seed=1)[:, 0]
    report, _ = solved(make_problem("svr", X, y, C=1e8, epsilon=0))
    w = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-12)[0]
    assert report.verdict == "optimal"
    assert report.primal == pytest.approx(w @ w / 2, rel=2e-9, abs=0)


@pytest.mark.parametrize(
    ("model", "C", "step"),
    [
        ("soft-svm", 0.01, None),
        ("soft-svm", 1, "coordinate descent"),
        ("soft-svm", 1000, "augmented Lagrangian"),
        ("svr", 0.1, "coordinate descent"),
        ("svr", 100, "augmented Lagrangian"),
        ("one-class", 0.1, "coordinate descent"),
        ("hard-svm", None, None),
    ],
)
def test_the_wide_route_agrees_with_the_interior_point_method(model, C, step):
    problem = problem_on(model, words(300, 300), C=C)
    (report, name), (reference, other) = solved(problem, memory=LITTLE_MEMORY), solved(problem)
    assert other == "interior point" != name == (step or name)
    assert report.verdict == reference.verdict == "optimal"
    assert report.primal == pytest.approx(reference.primal, rel=2e-9)


def test_dense_data_beyond_the_memory_is_swept_too():
    report, name = solved(problem_on("soft-svm", normal(100, 400)), memory=LITTLE_MEMORY)
    assert (report.verdict, name) == ("optimal", "coordinate descent")


@pytest.mark.parametrize(
    ("X", "memory"), [(normal(60, 2), 2**30), (normal(5000, 3), 2**30), (words(300, 100), LITTLE_MEMORY)]
)
def test_inseparable_data_stops_soon(X, memory):
    steps = []
    problem = make_problem("hard-svm", X, normal(X.shape[0], 1, seed=5)[:, 0] > 0)
    report, _ = solved(problem, memory=memory, on_progress=lambda *step: steps.append(step))
    assert report.primal is None
    assert len(steps) < 80


@pytest.mark.parametrize(
    ("X", "memory"), [(normal(200, 5), 2**30), (normal(5000, 5), 2**30), (words(300, 300), LITTLE_MEMORY)]
)
def test_a_warm_start_saves_steps(X, memory):
    problem, cold, warm = problem_on("soft-svm", X), [], []
    first, _ = solved(problem, memory=memory, on_progress=lambda *step: cold.append(step))
    start = Candidate(beta=first.beta, w=first.w)
    again, _ = solved(problem, start, memory=memory, on_progress=lambda *step: warm.append(step))
    assert again.verdict == "optimal"
    assert len(warm) <= 1 < len(cold)
    for C in (0.1, 10):
        assert solved(problem.with_parameters(C=C), start, memory=memory)[0].verdict == "optimal"


@pytest.mark.parametrize("value", [np.nan, 1e300, -3.0])
@pytest.mark.parametrize("X", [normal(50, 3), normal(3000, 3)])
def test_a_useless_warm_start_does_no_harm(X, value):
    start = Candidate(beta=np.full(len(X), value), w=np.full(3, value))
    assert solved(problem_on("soft-svm", X), start)[0].verdict == "optimal"


@pytest.mark.parametrize(
    ("X", "memory"), [(normal(2000, 400), 2**30), (normal(5000, 5), 2**30), (words(300, 300), LITTLE_MEMORY)]
)
def test_an_interrupt_gives_the_best_point_so_far(X, memory):
    problem, budget = problem_on("soft-svm", X), Budget(memory=memory)
    budget.on_progress = lambda phase, gap: setattr(budget, "interrupted", gap < 0.1)
    ((_, candidate),) = linear.candidates(problem, 1e-9, budget)
    assert 1e-9 < certify(problem, candidate, own=True).relative_gap < 0.1


def test_no_time_at_all_still_gives_a_point():
    assert solved(problem_on("soft-svm", normal(50, 3)), seconds=0)[0].verdict == "undecided"


SIGNS = np.array([1, -1] * 4)
HOSTILE = {
    "tiny": (normal(8, 2) * 1e-150, slice(None)),
    "huge": (normal(8, 2) * 1e150, slice(None)),
    "both": (normal(8, 2) * [1e-150, 1e150], slice(None)),
    "constant": (np.ones((8, 2)), slice(None)),
    "no entries": (sparse.csr_array((8, 5)), slice(None)),
    "twins": (np.repeat(normal(4, 2), 2, axis=0), slice(None)),
    "one row": (normal(8, 2), [0]),
    "two rows": (normal(8, 2), [0, 1]),
    "one class": (normal(8, 2), SIGNS > 0),
}


@pytest.mark.parametrize("model", [*PIECEWISE_LINEAR, "logistic", "squared-hinge", "ridge"])
@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_numbers_give_finite_points(name, model):
    X, rows = HOSTILE[name]
    found = list(linear.candidates(make_problem(model, X, SIGNS).subset(rows), 1e-9, Budget()))
    assert 0 < len(found) < 10
    for _, candidate in found:
        assert np.isfinite(np.r_[candidate.beta, candidate.w].astype(float)).all()


@needs_shared
def test_svr_on_unscaled_data():
    X, y = load_svmlight_file(str(SHARED / "data" / "cpusmall"))
    report, _ = solved(make_problem("svr", X, y))
    assert (report.verdict, report.support.free) == ("optimal", 13)
