"""A solver's steps, each judged by the verifier. `solve` verifies only its last, so this solves afresh."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from dualgap.api.arguments import check_problem
from dualgap.core.candidate import Candidate
from dualgap.core.errors import InputError, LimitError
from dualgap.core.kernels import Linear
from dualgap.core.losses import Squared
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget, Halt
from dualgap.solvers.interior_point.central_path import interior_points
from dualgap.solvers.newton.steps import loss_response, newton_steps
from dualgap.solvers.newton.task import Best, Iterate, LinearTask, linear_task
from dualgap.verifier import certify

MAX_WORK = 1_500**3  # the operations of one step
MAX_STEPS = 80
GOAL = 1e-9


def step_work(problem: Problem) -> int:
    N = problem.n_samples
    order = min(N, problem.n_features) if problem.is_linear else N
    return N * max(order, 100) ** 2


def trace(problem: Problem) -> tuple[str, Array, Array]:
    """The method's name, and the best primal and dual bounds after each step. NaN is no bound yet."""
    check_problem(problem)
    problem.loss  # noqa: B018 (refuses a model without a dual)
    problem = problem.weighted_rows()
    if step_work(problem) > MAX_WORK:
        raise LimitError(
            f"{problem.n_samples:,} × {problem.n_features:,} is too big to verify step by step: the limit is "
            "1,500 rows with a kernel, else N·max(100, min(N, d))² ≤ 1,500³; draw a subset of the rows"
        )
    explicit, to_coefficients = _with_features(problem)
    task = linear_task(explicit, Budget())
    method, steps = _method(task)
    best, primal, dual = Best(task), [np.nan], [0.0]
    with suppress(Halt), np.errstate(all="ignore"):
        for w, b, f, beta in islice(steps, MAX_STEPS):
            best.offer_primal(w, b, f)
            best.offer_dual(task.qp.feasible(beta))
            point = best.candidate(explicit)
            if to_coefficients is not None:
                point = Candidate(beta=point.beta, coefficients=to_coefficients @ point.w)
            report = certify(problem, point, 0.5, own=True)  # a loose tol keeps it in floating point
            primal.append(np.fmin(primal[-1], np.nan if report.primal is None else report.primal))
            dual.append(max(dual[-1], report.dual or 0.0))
            if primal[-1] - dual[-1] <= GOAL * primal[-1] or best.gap < GOAL / 100:
                break
    if np.isnan(primal[-1]):
        raise InputError("no step gave a primal bound to close in on; is the data separable?")
    return method, np.array(primal[1:]), np.array(dual[1:])


def _with_features(problem: Problem) -> tuple[Problem, Array | None]:
    """The problem on a factor of K, and the matrix that takes its w back to coefficients."""
    if problem.is_linear:
        return problem, None
    values, vectors = np.linalg.eigh(problem.gram())
    kept = values >= 1e-14 * values[-1]
    roots, vectors = np.sqrt(np.maximum(values[kept], 1e-300)), vectors[:, kept]
    exact = replace(problem.exact, X=None)
    return replace(problem, X=vectors * roots, kernel=Linear(), exact=exact), vectors / roots


Steps = Iterator[tuple[Array, float, Array, Array]]  # w, b, the scores and β


def _method(task: LinearTask) -> tuple[str, Steps]:
    space, origin = task.space, task.origin()
    if not task.loss.smooth:
        return "the interior-point method", (point[:4] for point in interior_points(task))
    if isinstance(task.loss, Squared) and not (space.free_b or task.loss.epsilon):
        return "conjugate gradients", _conjugate_gradients(task, origin)

    def newton() -> Steps:
        yield origin[:4]
        yield from (point[:4] for point in newton_steps(space, loss_response(task, task.C), origin))

    return "Newton's method", newton()


def _conjugate_gradients(task: LinearTask, origin: Iterate) -> Steps:
    """On (K + I/(2C))β = y. Newton's method would need one step, and leave nothing to see."""
    space, N = task.space, len(task.y)
    system = LinearOperator((N, N), lambda beta: space.scores(space.combine(beta)) + beta / (2 * task.C))
    iterates: list[Array] = []
    cg(system, task.y, rtol=1e-12, maxiter=MAX_STEPS - 1, callback=lambda beta: iterates.append(beta.copy()))
    yield origin[:4]
    for beta in iterates:
        w = space.combine(beta)
        yield w, 0.0, space.scores(w), beta
