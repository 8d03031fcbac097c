"""The problems that a library solved, from a model's support vectors or its hyperplanes, and the way back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dualgap.auditing.fit import AuditedFit, MismatchError, Part, TrainingData
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report
from dualgap.fitted.liblinear import against_the_rest, model_of, with_constant
from dualgap.fitted.libsvm_layout import LibsvmLayout, block_pairs, pack
from dualgap.fitted.multipliers import multipliers
from dualgap.fitted.pairs import Labels, Pair, pair_problem
from dualgap.fitted.reports import part_name
from dualgap.verifier import certify


@dataclass(frozen=True, eq=False)
class TrainingOptions:
    """What the library was asked for."""

    kind: str  # a loss of LIBLINEAR, or LIBSVM's svm_type, or `anchored` for our one-class model
    C: Any
    epsilon: Any
    class_weights: Array | None
    kernel: Any = None
    nu: float | None = None  # None where a file's multipliers are to say
    free_b: bool = True
    bias: float | None = None  # the value of the constant feature, where the intercept is its weight


def full_machines(layout: LibsvmLayout, N: int) -> list[tuple[Array, float]]:
    """Each machine's β over all N rows, and its b."""
    return [(np.bincount(rows, beta, N).astype(float), b) for rows, beta, b in layout.machines()]


def vector_parts(data: TrainingData, layout: LibsvmLayout, options: TrainingOptions) -> list[Part]:
    machines, order = full_machines(layout, len(data.y)), layout.order
    if not order:
        return [_single(data, options, *machines[0])]
    pairs = [(min(order[i], order[j]), max(order[i], order[j])) for i, j, _ in block_pairs(order)]
    return [_pair(data, options, pair, beta, b) for pair, (beta, b) in zip(pairs, machines, strict=True)]


def _pair(data: TrainingData, options: TrainingOptions, pair: Pair, beta: Array, b: float) -> Part:
    labels, C, nu = Labels(data.classes, data.y), options.C, None
    weights = data.weights * labels.members(pair)
    if options.kind == "nu_svc":  # LIBSVM ignores class weights here, and divides its answer by ρ = 1/C
        if not (size := float(np.abs(beta).sum())):
            raise InputError("every coefficient of the model is 0, which no ν allows; fit it again")
        bound = float(np.max(np.abs(beta[weights > 0]) / weights[weights > 0]))
        nu = options.nu or size / bound / weights.sum()
        C = size / (nu * weights.sum())
    elif options.class_weights is not None:
        weights = weights * options.class_weights[data.y]
    model = {"model": "hard-svm"} if np.inf == C else {"model": "soft-svm", "C": C}
    rows = np.flatnonzero(labels.members(pair) | (beta != 0))  # a faulty model may use other classes' rows
    _, problem = pair_problem(data.X, labels, pair, weights, rows=rows, kernel=options.kernel, **model)
    return Part(rows, problem, Candidate(beta[rows], b=b), part_name(problem, 0), nu)


def _single(data: TrainingData, options: TrainingOptions, beta: Array, b: float) -> Part:
    rows, point = np.arange(len(beta)), Candidate(beta, b=b)
    shared = {"C": options.C, "kernel": options.kernel, "sample_weight": data.weights}
    share = float(np.abs(beta).sum() / data.weights.sum())
    if options.kind == "anchored":
        return Part(rows, make_problem("one-class", data.X, **shared), point)
    if options.kind == "one_class":
        if options.nu is not None and abs(share - options.nu) > 1e-6 * options.nu:
            raise MismatchError(
                f"the model's multipliers add up to {share:.6g} of this data's total weight, and training "
                f"keeps that at ν = {options.nu:g}; give the ν, the rows and the sample weights of training"
            )
        return one_class_part(make_problem("one-class", data.X, **shared), point, -b, options.nu or share)
    problem = make_problem("svr", data.X, data.y, epsilon=options.epsilon, **shared)
    if options.kind == "epsilon_svr":
        return Part(rows, problem, point)
    nu, scores = options.nu or share / problem.C, certify(problem, point, 0.5).scores
    if scores is not None:
        problem = problem.with_parameters(epsilon=hidden_epsilon(problem, scores, nu))
    return Part(rows, problem, point, nu=nu)


def optimal_layout(fit: AuditedFit, optima: Sequence[Report]) -> LibsvmLayout:
    """The optima of `vector_parts`, in the library's own scale."""
    machines = []
    for part, optimum in zip(fit.parts, optima, strict=True):
        beta, b = multipliers(optimum)
        if part.threshold:
            beta, b = beta / optimum.problem.C, -2 / optimum.problem.C
        machines.append((part.rows, beta, b))
    return pack(machines, fit.data.y, fit.order)


def hidden_epsilon(problem: Problem, scores: Array, nu: float) -> float:
    """The best ε for these scores: the weighted (1 − ν) quantile of the absolute residuals."""
    sizes = np.abs(problem.y - scores)
    order = np.argsort(-sizes)
    outside, share = np.cumsum(problem.weights[order]), nu * problem.weights.sum()
    # Where ν of the weight ends exactly between two rows, every ε between their residuals is best.
    ends = np.searchsorted(outside, [share * (1 - 1e-12), share * (1 + 1e-12)])
    return 0.0 if nu >= 1 else float(np.append(sizes[order], 0)[ends].mean())


def one_class_part(problem: Problem, point: Candidate, rho: float, nu: float) -> Part:
    """The boundary wᵀz = ρ, rescaled to the margin wᵀz = 2 of the C form."""
    if not rho > 0:
        raise InputError(
            f"the model's offset is {rho:.3g}, so it does not part the data from the origin: either the fit "
            "failed, or the data surrounds the origin and the optimum is w = 0. No relative gap exists "
            "there; use the Gaussian kernel, or do not centre the data"
        )
    C = 2 / rho
    beta, w = (None if values is None else C * values for values in (point.beta, point.w))
    return Part(np.arange(problem.n_samples), problem.with_parameters(C=C), Candidate(beta, w, b=-1.0), nu=nu)


def linear_parts(
    data: TrainingData, W: Array, intercepts: Array, positives: Sequence[int], options: TrainingOptions
) -> list[Part]:
    """A part for each row of W. `positives` has the class that each scores as +1."""
    model, bias = model_of(options.kind, free_b=options.free_b), options.bias
    X, rows = with_constant(data.X, bias), np.arange(len(data.y))
    if bias is not None:
        W, intercepts = np.column_stack([W, intercepts / bias]), np.zeros(len(W))
    points = [Candidate(w=w, b=b) for w, b in zip(W, intercepts.tolist(), strict=True)]
    if model.task == "regression":
        settings = {"C": options.C, "epsilon": options.epsilon, "sample_weight": data.weights}
        return [Part(rows, make_problem(model, X, data.y, **settings), points[0], bias=bias)]
    labels, codes = Labels(data.classes, data.y), positives[: len(W)]
    problems = against_the_rest(
        X, labels, codes, data.weights, options.class_weights, model=model, C=options.C
    )
    return [
        Part(rows, problem, point, f"{data.classes[code]!r} against the rest", bias=bias)
        for code, problem, point in zip(codes, problems, points, strict=True)
    ]


def optimal_hyperplanes(fit: AuditedFit, optima: Sequence[Report]) -> tuple[Array, Array]:
    """W and the intercepts of the optima of `linear_parts`."""
    W, intercepts = zip(*map(Part.hyperplane, fit.parts, optima), strict=True)
    return np.array(W), np.array(intercepts)


def with_free_intercept(problem: Problem) -> Problem:
    """A problem that has a constant last column, with a free b in its place."""
    return replace(problem, model=replace(problem.model, intercept=None), X=problem.X[:, :-1])
