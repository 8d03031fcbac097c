"""The problems behind a model that is made of support vectors, as LIBSVM and scikit-learn's SVMs are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualgap.auditing.fit import AuditedFit, MismatchError, Part, TrainingData
from dualgap.auditing.nu import hidden_epsilon, one_class_part
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.problem import make_problem
from dualgap.core.report import Report
from dualgap.fitted.libsvm_layout import LibsvmLayout, block_pairs, pack
from dualgap.fitted.multipliers import multipliers
from dualgap.fitted.pairs import Labels, Pair, pair_problem
from dualgap.fitted.reports import part_name
from dualgap.verifier import certify


@dataclass(frozen=True, eq=False)
class SvmOptions:
    """The options of training. `kind` is LIBSVM's svm_type, or `anchored` for our one-class model."""

    kind: str
    kernel: Any
    C: Any = None
    epsilon: Any = None
    nu: float | None = None  # None where a file's multipliers are to say
    class_weights: Array | None = None


def full_machines(layout: LibsvmLayout, N: int) -> list[tuple[Array, float]]:
    """Each machine's β over all N rows, and its b."""
    return [(np.bincount(rows, beta, N).astype(float), b) for rows, beta, b in layout.machines()]


def vector_parts(data: TrainingData, layout: LibsvmLayout, options: SvmOptions) -> list[Part]:
    machines, order = full_machines(layout, len(data.y)), layout.order
    if not order:
        return [_single(data, options, *machines[0])]
    pairs = [(min(order[i], order[j]), max(order[i], order[j])) for i, j, _ in block_pairs(order)]
    return [_pair(data, options, pair, beta, b) for pair, (beta, b) in zip(pairs, machines, strict=True)]


def _pair(data: TrainingData, options: SvmOptions, pair: Pair, beta: Array, b: float) -> Part:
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


def _single(data: TrainingData, options: SvmOptions, beta: Array, b: float) -> Part:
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
