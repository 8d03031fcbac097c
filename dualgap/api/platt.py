"""Platt's model: a certified SVM, then a certified sigmoid on its scores."""

import time
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dualgap.api.arguments import Request, whole_option
from dualgap.api.calibration import Calibration, calibrate, draw_folds, scores_of
from dualgap.api.plans import solve_within
from dualgap.core.elementary import sigmoid as theta
from dualgap.core.errors import InputError
from dualgap.core.models import MODELS
from dualgap.core.numbers import Array, Number
from dualgap.core.prediction import predictions
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report, Step, Verdict, jsonable
from dualgap.solvers.plan import with_stop
from dualgap.solvers.sigmoid import Sigmoid, targets_of
from dualgap.verifier.second_level import cross_entropy

if TYPE_CHECKING:
    import pandas

VARIANTS = ("plain", "smoothed", "out-of-fold")


def platt(
    X: Any,
    y: Any,
    C: Number | None = None,
    *,
    lam: Number | None = None,
    kernel: Any = None,
    sample_weight: Any = None,
    variant: str = "plain",
    seed: int = 0,
) -> Problem:
    """Platt's probabilistic SVM: the soft-margin SVM, then the probability θ(A·score + B).

    `variant` is "plain" (targets of 1 and 0), "smoothed" (targets pulled inward by one row a class), or
    "out-of-fold" (smoothed targets, on scores from five folds drawn with `seed`).

    The report has no verdict. It adds `A`, `B`, `probability` (of +1, for the training rows),
    `predict_proba(X)`, `svm` (the first level's full report), `sigmoid` (the second level's evidence),
    and the two naive ideas as `naive_probability` and `naive_logistic`.
    """
    options = {"variant": variant, "seed": seed}
    problem = make_problem(
        "platt", X, y, C=C, lam=lam, kernel=kernel, sample_weight=sample_weight, options=options
    )
    _options(problem)
    return problem


def _options(problem: Problem) -> tuple[str, int]:
    """The variant and the seed."""
    given = problem.options.get("variant", VARIANTS[0])
    if (name := str(given).strip().lower().replace("_", "-")) not in VARIANTS:
        raise InputError(f"platt has no variant {given!r}; choose one of {', '.join(VARIANTS)}")
    return name, whole_option(problem, "seed")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlattReport(Report):
    """`b`, `w`, `scores` and `decision_function` are the SVM's; `predict` follows the probabilities."""

    svm: Report
    sigmoid: Sigmoid
    variant: str
    naive_logistic: Report | None  # logistic regression started from the SVM; a kernel has no w to start from

    @property
    def A(self) -> float:
        return self.sigmoid.A

    @property
    def B(self) -> float:
        return self.sigmoid.B

    @property
    def probability(self) -> Array:
        """Each training row's probability of +1."""
        return self.sigmoid.probability(scores_of(self.svm))

    @property
    def naive_probability(self) -> Array:
        """θ(score) for each training row: A = 1 and B = 0."""
        return theta(scores_of(self.svm))

    @property
    def cross_entropies(self) -> dict[str, float | None]:
        """The mean cross-entropy on the training rows, of this model and of the two naive ideas."""
        scores, problem = scores_of(self.svm), self.problem
        logits = {
            "platt": self.sigmoid.logits(scores),
            "naive_sigmoid": scores,
            "naive_logistic": None if self.naive_logistic is None else self.naive_logistic.scores,
        }
        targets = targets_of(problem.y, problem.weights, smoothed=False)
        return {
            name: None if u is None else cross_entropy(u, targets, problem.weights)
            for name, u in logits.items()
        }

    def predict_proba(self, X: Any) -> Array:
        """Two columns: each row's probabilities of −1 and of +1."""
        logits = self.sigmoid.logits(self.decision_function(X))
        return theta(np.column_stack([-logits, logits]))

    def predict(self, X: Any) -> Array:
        """The likelier label. Unless B is 0, that is not always the SVM's."""
        return predictions(self.problem, self.sigmoid.logits(self.decision_function(X)))

    def to_frame(self) -> "pandas.DataFrame":
        return self.svm.to_frame().assign(probability=self.probability)

    def to_dict(self) -> dict[str, Any]:
        names = ("A", "B", "probability", "variant", "naive_probability", "cross_entropies")
        own = {name: getattr(self, name) for name in names}
        own["sigmoid"] = asdict(self.sigmoid) | {"certified": self.sigmoid.certified(self.tol)}
        logistic = self.naive_logistic and self.naive_logistic.to_dict()
        return super().to_dict() | jsonable(own) | {"svm": self.svm.to_dict(), "naive_logistic": logistic}


def solve_platt(problem: Problem, request: Request) -> Report:
    variant, seed = _options(problem)
    svm = _first_level(problem, request)
    started = time.perf_counter()
    calibration = _calibrate(svm, variant, seed, request)
    fit, notes = calibration.sigmoid, []
    if calibration.unproved:
        notes.append(f"the SVMs of {calibration.unproved} folds are not proved optimal")
    if calibration.is_constant:
        notes.append(
            "the SVM's w is 0 within the gap, so its scores say nothing: A is 0, and B gives the share of +1"
        )
    found = "certified" if fit.certified(request.tol) else "not certified"
    step = Step("Newton's method on A and B", None, found, None, time.perf_counter() - started)
    reason = f"platt has no dual; its SVM is {svm.verdict}, and "
    if fit.separated:
        reason += (
            "the plain fit has no minimiser: the scores separate the classes, so A would grow without end. "
            f"A and B are those of the smoothed targets, {found}"
        )
    else:
        reason += f"A and B are {found} by their Newton decrement"
    logistic = None
    if problem.is_linear and not request.budget.spent():
        logistic = solve_within(
            replace(problem, model=MODELS["logistic"]), request.tol, request.budget, warm_start=svm
        )
    shared = ("b", "beta", "w", "coefficients", "w_norm", "scores", "slack", "roles")
    report = PlattReport(
        problem=problem,
        verdict=None,
        reason=reason,
        tol=request.tol,
        route=(*svm.route, step),
        notes=tuple(notes),
        svm=svm,
        sigmoid=fit,
        variant=variant,
        naive_logistic=logistic,
        **{name: getattr(svm, name) for name in shared},
    )
    is_finished = svm.verdict == Verdict.OPTIMAL and not calibration.unproved
    return report if is_finished else with_stop(report, request.budget)


def second_level(problem: Problem) -> tuple[Array, Array, Array]:
    """The scores, targets and weights that the sigmoid of this problem is fitted to."""
    (variant, seed), request, kept = _options(problem), Request(), problem.weights > 0
    scores = _calibrate(_first_level(problem, request), variant, seed, request).scores
    targets = targets_of(problem.y, problem.weights, smoothed=variant != "plain")
    return scores[kept], targets[kept], problem.weights[kept]


def _first_level(problem: Problem, request: Request) -> Report:
    svm = replace(problem, model=MODELS["soft-svm"], options={})
    if request.verify is None:
        return solve_within(svm, request.tol, request.budget, exact=request.exact)
    if request.form is not None:
        raise InputError("platt always solves both of its levels; leave out the form")
    seconds = request.budget.remaining()
    found = request.verify(svm, solver=request.solver, tol=request.tol, exact=request.exact, max_time=seconds)
    # The second level needs scores, and `solve` has some however little time is left.
    is_empty = found.stopped_by is not None and found.scores is None
    return solve_within(svm, request.tol, request.budget) if is_empty else found


def _calibrate(svm: Report, variant: str, seed: int, request: Request) -> Calibration:
    solve = partial(solve_within, tol=request.tol, budget=request.budget)
    held_out = draw_folds(svm.problem.y, svm.problem.weights, variant, np.random.default_rng(seed))
    return calibrate(svm, variant, held_out, solve)
