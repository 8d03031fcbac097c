"""Models made of support vectors, laid out as LIBSVM and scikit-learn's SVMs both do it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from dualgap.auditing.fit import Data, Part, two_class_problem
from dualgap.auditing.nu import hidden_epsilon, one_class_part
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.core.problem import make_problem
from dualgap.core.report import Report
from dualgap.fitted.libsvm_layout import LibsvmLayout, block_pairs, pack
from dualgap.fitted.multipliers import multipliers
from dualgap.verifier import certify


@dataclass(frozen=True, eq=False)
class Settings:
    """The options of the training run. `kind` is LIBSVM's svm_type, or `anchored` for our one-class model."""

    kind: str
    kernel: Any
    C: Any = None
    epsilon: Any = None
    nu: float | None = None  # None where a file's multipliers are to say
    class_weights: Array | None = None


def vector_parts(data: Data, expansion: LibsvmLayout, settings: Settings) -> list[Part]:
    if not expansion.order:
        return [_single(data, expansion, settings)]
    classes = [sorted((expansion.order[i], expansion.order[j])) for i, j, _ in block_pairs(expansion.order)]
    return [
        _pair(data, settings, *pair, *machine)
        for pair, machine in zip(classes, expansion.machines(), strict=True)
    ]


def _spread(size: int, places: Array, values: Array) -> Array:
    return np.bincount(places, values, minlength=size).astype(float)


def _pair(data: Data, settings: Settings, low: int, high: int, used: Array, values: Array, b: float) -> Part:
    member = (data.y == low) | (data.y == high)
    member[used] = True
    rows = np.flatnonzero(member)
    beta = _spread(len(rows), np.searchsorted(rows, used), values)
    weights = data.weights[rows] * np.isin(data.y[rows], (low, high))
    C, nu = settings.C, None
    if settings.kind == "nu_svc":  # LIBSVM ignores class weights here, and divides its answer by ρ = 1/C
        size = float(np.abs(beta).sum())
        if not size:
            raise InputError("every coefficient of the model is 0, which no ν allows; fit it again")
        nu = (
            settings.nu
            or size / float(np.max(np.abs(beta[weights > 0]) / weights[weights > 0])) / weights.sum()
        )
        C = size / (nu * weights.sum())
    elif settings.class_weights is not None:
        weights = weights * settings.class_weights[data.y[rows]]
    X = data.X[np.ix_(rows, rows)] if settings.kernel == "precomputed" else data.X[rows]
    classes = data.classes[low], data.classes[high]
    model, C = ("hard-svm", None) if np.inf == C else ("soft-svm", C)
    problem = two_class_problem(
        model, X, data.y[rows] == high, classes, C=C, kernel=settings.kernel, sample_weight=weights
    )
    return Part(rows, problem, Candidate(beta, b=b), f"{classes[0]!r} against {classes[1]!r}", nu)


def _single(data: Data, expansion: LibsvmLayout, settings: Settings) -> Part:
    rows, b = np.arange(len(data.weights)), float(expansion.intercepts[0])
    beta = _spread(len(rows), expansion.support, expansion.coefficients[0])
    shared = {"C": settings.C, "kernel": settings.kernel, "sample_weight": data.weights}
    if settings.kind == "anchored":
        return Part(rows, make_problem("one-class", data.X, **shared), Candidate(beta, b=b))
    share = float(np.abs(beta).sum() / data.weights.sum())
    if settings.kind == "one_class":
        if settings.nu is not None and abs(share - settings.nu) > 1e-6 * settings.nu:
            raise InputError(
                f"the model's multipliers add up to {share:.6g} of this data's total weight, and training "
                f"keeps that at ν = {settings.nu:g}; so it was not trained with this ν, these rows or these "
                "sample weights. Give the same ones as in training"
            )
        problem = make_problem("one-class", data.X, **shared)
        return one_class_part(problem, Candidate(beta), -b, settings.nu or share)
    problem = make_problem("svr", data.X, data.y, epsilon=settings.epsilon, **shared)
    if settings.kind == "epsilon_svr":
        return Part(rows, problem, Candidate(beta, b=b))
    nu, scores = settings.nu or share / problem.C, certify(problem, Candidate(beta, b=b), 0.5).scores
    if scores is not None:
        problem = problem.with_parameters(epsilon=hidden_epsilon(problem, scores, nu))
    return Part(rows, problem, Candidate(beta, b=b), nu=nu)


def vote(scores: Array, order: Sequence[int], break_ties: bool = False) -> Array:
    """Each row's class, from one column a pair with the higher class as +1. The earlier block wins a tie."""
    votes, confidence = np.zeros((2, len(scores), len(order)))
    for column, (i, j) in zip(scores.T, combinations(range(len(order)), 2), strict=True):
        for_first = column if order[i] > order[j] else -column
        votes[:, i] += for_first > 0
        votes[:, j] += for_first <= 0
        confidence[:, i] += for_first
        confidence[:, j] -= for_first
    if break_ties:
        votes += confidence / (3 * (np.abs(confidence) + 1))
    return np.asarray(order)[votes.argmax(axis=1)]


def repacked(
    parts: Sequence[Part], optima: Sequence[Report], codes: Array, order: Sequence[int]
) -> LibsvmLayout:
    """The optima of `vector_parts`, in the library's own scale."""
    machines = []
    for part, optimum in zip(parts, optima, strict=True):
        beta, b = multipliers(optimum)
        if part.threshold:
            beta, b = beta / optimum.problem.C, -2 / optimum.problem.C
        machines.append((part.rows, beta, b))
    return pack(machines, codes, order)
