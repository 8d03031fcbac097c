"""Platt's model: a certified SVM, then a certified sigmoid on its scores."""

import time
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dualgap.api.other_models import Request, variant_of, whole_option
from dualgap.api.solving import solve_within
from dualgap.core.elementary import sigmoid as theta
from dualgap.core.errors import InputError
from dualgap.core.models import MODELS
from dualgap.core.numbers import Array, frozen
from dualgap.core.prediction import predictions
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Step, Verdict, jsonable
from dualgap.core.summary import Section, number
from dualgap.solvers.sigmoid import Sigmoid, fit_sigmoid, targets_of
from dualgap.verifier.second_level import cross_entropy

if TYPE_CHECKING:
    import pandas

FOLDS = 5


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
        return self.sigmoid.probability(_scores(self.svm))

    @property
    def naive_probability(self) -> Array:
        """θ(score) for each training row: A = 1 and B = 0."""
        return theta(_scores(self.svm))

    @property
    def cross_entropies(self) -> dict[str, float | None]:
        """The mean cross-entropy on the training rows, of this model and of the two naive ideas."""
        scores, problem = _scores(self.svm), self.problem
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

    def _sections(self) -> list[Section]:
        answer, *_, notes = super()._sections()
        fit, losses = self.sigmoid, self.cross_entropies
        line = f"P(+1) = θ(A·score + B), with A = {number(fit.A, 6)} and B = {number(round(fit.B, 12), 6)}"
        second = (
            f"second level ({'smoothed' if fit.separated else self.variant}): loss {number(fit.loss)}, "
            f"Newton decrement {number(fit.decrement, 2)}"
        )
        if fit.excess is not None:
            second += f", so at most {number(fit.excess, 2)} above the minimum"
        names = (
            "Platt: θ(A·score + B)",
            "naive: θ(score)",
            "naive: logistic regression started from the SVM",
        )
        shown = ("needs the linear kernel" if loss is None else number(loss, 6) for loss in losses.values())
        table = [("", "cross-entropy on the training rows"), *zip(names, shown, strict=True)]
        first, *evidence = self.svm._sections()
        return [
            Section([answer.lines[0], line, *answer.lines[1:]]),
            Section([second], table),
            notes,
            Section([f"first level, {first.lines[0]}", *first.lines[3:]]),
            *evidence,
        ]


def solve_platt(problem: Problem, request: Request) -> PlattReport:
    variant = variant_of(problem)
    svm, scores, notes = _first_level(problem, request)
    started = time.perf_counter()
    fit = fit_sigmoid(scores, problem.y, problem.weights, smoothed=variant != "plain")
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
    return PlattReport(
        problem=problem,
        verdict=None,
        reason=reason,
        tol=request.tol,
        route=(*svm.route, step),
        notes=notes,
        svm=svm,
        sigmoid=fit,
        variant=variant,
        naive_logistic=logistic,
        **{name: getattr(svm, name) for name in shared},
    )


def second_level(problem: Problem) -> tuple[Array, Array, Array]:
    """The scores, targets and weights that the sigmoid of this problem is fitted to."""
    scores, kept = _first_level(problem, Request())[1], problem.weights > 0
    targets = targets_of(problem.y, problem.weights, smoothed=variant_of(problem) != "plain")
    return scores[kept], targets[kept], problem.weights[kept]


def _first_level(problem: Problem, request: Request) -> tuple[Report, Array, tuple[str, ...]]:
    """The SVM, the scores for the sigmoid, and what is to be said about them."""
    machine = replace(problem, model=MODELS["soft-svm"], options={})
    if request.verify is None:
        svm = solve_within(machine, request.tol, request.budget, exact=request.exact)
    else:
        if request.form is not None:
            raise InputError("platt always solves both of its levels; leave out the form")
        svm = request.verify(machine, solver=request.solver, tol=request.tol, exact=request.exact)
    scores, notes = _scores(svm), []
    if variant_of(problem) == "out-of-fold":
        scores, unproved = _held_out_scores(machine, whole_option(problem, "seed"), request)
        if unproved:
            notes.append(f"the SVMs of {unproved} folds are not proved optimal")
    # Where w = 0 what is left of it is rounding, and a sigmoid would fit that with a huge A.
    if (svm.w_norm or 0) ** 2 <= 2 * abs(svm.gap or 0) and np.ptp(_scores(svm)[problem.weights > 0]) < 1e-6:
        notes.append("the SVM's w is 0, so its scores say nothing: A is 0, and B gives the share of +1")
        scores = np.zeros(len(scores))
    return svm, scores, tuple(notes)


def _scores(svm: Report) -> Array:
    if svm.scores is None:
        raise InputError(f"platt needs the SVM's scores, and there are none: {svm.reason}")
    return svm.scores


def _held_out_scores(machine: Problem, seed: int, request: Request) -> tuple[Array, int]:
    """Each row's score from the SVM that did not see it, and how many of those SVMs are unproved."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(machine.weights))
    rows = rows[np.argsort(machine.y[rows], kind="stable")]  # dealt out in turn, each class spreads evenly
    scores, unproved = np.zeros(machine.n_samples), 0
    for fold in range(min(FOLDS, len(rows))):
        seen = machine.weights > 0
        seen[rows[fold::FOLDS]] = False
        report = solve_within(with_rows(machine, seen), request.tol, request.budget)
        scores[~seen] = _scores(report)[~seen]
        unproved += report.verdict != Verdict.OPTIMAL
    return scores, unproved


def with_rows(problem: Problem, kept: Array) -> Problem:
    """The problem with the weight 0 outside the mask `kept`, so that its report still scores every row."""
    exact = None if problem.exact.weights is None else problem.exact.weights * kept
    return replace(
        problem, weights=frozen(problem.weights * kept), exact=replace(problem.exact, weights=exact)
    )
