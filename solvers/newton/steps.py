"""Newton's method on ½‖w‖² + Σ φₙ(fₙ), for convex φ with a piecewise smooth slope."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from dualgap.core.numbers import Array, fractions
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Halt
from dualgap.solvers.newton.spaces import FeatureSpace, is_parabola
from dualgap.solvers.newton.task import Best, Iterate, NewtonTask
from dualgap.verifier import certify
from dualgap.verifier.evidence import MAX_EXACT_WORK, work

Response = Callable[[Array], tuple[Array, Array]]  # from the scores to β = −φ′(f) and h = φ″(f)
MAX_STEPS = 500


def line_search(
    response: Response, f: Array, df: Array, slope: float, bend: float, longest: float = np.inf
) -> tuple[float, float]:
    """The t near the least of slope·t + ½·bend·t² + Σ φ(f + t·df), and minus the derivative at t = 0."""
    decrement = response(f)[0] @ df - slope
    if not 0 < decrement < np.inf:
        return 1.0, 0.0  # rounding hides the descent, which happens only beside the optimum
    low, high, t = 0.0, np.inf, 1.0
    for _ in range(80):
        beta, h = response(f + t * df)
        derivative = slope + t * bend - beta @ df
        if derivative <= 1e-4 * decrement and (derivative >= -0.01 * decrement or t == longest):
            return t, decrement
        low, high = (t, high) if derivative < 0 else (low, t)
        if high - low <= 1e-9 * low:
            break
        t -= derivative / (bend + (h * df) @ df)
        if high == np.inf:
            t = min(min(t, 16 * low) if t > 1.1 * low else 1.1 * low, longest)
        elif not low + (high - low) / 1000 < t < high - (high - low) / 1000:
            t = np.sqrt(low * high) if low else high / 16
    return low, decrement


def best_intercept(response: Response, point: Iterate) -> Iterate:
    beta, h = response(point.f)
    if not (excess := beta.sum()):
        return point
    longest = 1 + np.abs(point.f).max()
    db = np.clip(excess / h.sum(), -longest, longest)
    db *= line_search(response, point.f, np.full(len(beta), db), 0.0, 0.0)[0]
    return point._replace(b=point.b + db, f=point.f + db)


def newton_steps(space: FeatureSpace, response: Response, point: Iterate) -> Iterator[Iterate]:
    """The iterates from a point. A factorisation is kept for as long as the curvatures stay the same."""
    last_h = None
    # A step beyond 2 would enlarge the part of an expansion that a singular K hides.
    longest = np.inf if space.explicit else 1.9
    while True:
        space.budget.check()
        stationary, h = response(point.f)
        if space.free_b and not h.any():
            point = best_intercept(response, point)
            stationary, h = response(point.f)
        if last_h is None or not np.array_equal(h, last_h):
            system = None  # frees the old factor first
            system, last_h = space.system(h), h
        assert system is not None
        w, b, f, beta, _ = point
        if not space.explicit:
            beta = w
        step = system(w, beta, stationary - beta)
        scores = step.f - step.b
        slope, bend = space.inner(w, step.w, scores), abs(space.inner(step.w, step.w, scores))
        t, decrement = line_search(response, f, step.f, slope, bend, longest)
        beta = np.where(h > 0, beta + step.beta, stationary)
        point = Iterate(w + t * step.w, b + t * step.b, f + t * step.f, beta, decrement)
        if not np.isfinite(point.f.sum() + beta.sum()):
            raise Halt
        yield point


def loss_response(task: NewtonTask, C: Array) -> Response:
    y, loss = task.y, task.loss
    return lambda f: (0 - C * loss.derivative(y, f), C * loss.curvature(y, f))


def _first_point(task: NewtonTask, best: Best, w: Array | None, beta: Array | None) -> Iterate:
    """The better of the origin and the warm start."""
    space, N, response = task.space, len(task.y), loss_response(task, task.C)
    points = [task.origin()]
    best.offer_primal(points[0].w, points[0].b, points[0].f)
    if w is None:
        return points[0]
    if space.free_b and not space.explicit:
        w = w - np.abs(w) * (w.sum() / (np.abs(w).sum() or 1))
    points.append(Iterate(w, task.intercept, space.scores(w) + task.intercept, np.zeros(N)))
    if beta is not None:
        best.offer_dual(task.qp.feasible(beta))
    if space.free_b:
        points = [best_intercept(response, point) for point in points]
    cold, warm = (best.offer_primal(point.w, point.b, point.f) for point in points)
    return points[int(warm < cold)]


def _one_class_left(task: NewtonTask) -> bool:
    return task.space.free_b and not task.loss.two_sided and np.ptp(task.y) == 0


def _approach(task: NewtonTask, best: Best, point: Iterate, goal: float) -> Iterate:
    """Reach a large C through smaller ones, since Newton's model of the loss holds only near an optimum."""
    space, explicit = task.space, task.space.explicit
    if task.loss.two_sided or (explicit and not task.loss.quadratic_dual):
        return point
    share = (1e6 if explicit else 1e3) / (task.C.mean() * space.diagonal.mean())
    for _ in range(9):  # a C beyond the last stage is beyond float64 too, unless the data is separable
        if not 0 < share < 0.1 or best.gap <= goal:
            break
        C = share * task.C
        for point in islice(newton_steps(space, loss_response(task, C), point), 20):  # noqa: B020
            w, b, f = point.w, point.b, point.f
            if point.decrement <= 1e-2 * abs(space.inner(w, w, f - b)):
                break
        beta = task.qp.feasible(point.beta)
        if task.loss.quadratic_dual and (margin := (task.y * f).min() - 1e-13) > 0:
            # Separable data: the hard-margin point is as good as float64 can tell.
            w, b, f = w / margin, b / margin, f / margin
        best.offer_pair(w, b, f, beta)
        space.budget.progress("Newton", best.gap)
        share *= 100
    return point


def minimise(
    task: NewtonTask, best: Best, tol: float, w: Array | None, beta: Array | None
) -> Iterator[tuple[str, Best]]:
    """Newton's method on a smooth loss, from w and β if they are given."""
    space = task.space
    quadratic, name = is_parabola(task.loss), "Newton"
    goal, idle, record, lowest = tol / 100, 0, np.inf, np.inf
    with suppress(Halt):
        if _one_class_left(task):
            raise Halt
        point = _first_point(task, best, w, beta)
        if not point.w.any() or best.gap > 0.99:
            point = _approach(task, best, point, goal)
        for point in islice(newton_steps(space, loss_response(task, task.C), point), MAX_STEPS):  # noqa: B020
            value = best.offer_pair(point.w, point.b, point.f, task.qp.feasible(point.beta))
            if quadratic:
                is_direct = min(space.size, len(task.y)) <= space.direct_limit
                name = "Cholesky" if is_direct else "conjugate gradients"
            space.budget.progress(name, best.gap)
            # The model of a quadratic is exact, so its next step may as well be the last.
            useful = 0.0 if quadratic else max(best.gap, 1e-6)
            space.accuracy = min(max(useful, goal / 10 / (best.gap or 1)), 1e-2)
            if best.gap <= goal:
                yield name, best
                goal = best.gap / 100
            idle = 0 if best.gap < 0.9 * record or value < lowest * (1 - 1e-13) else idle + 1
            record, lowest = min(record, best.gap), min(lowest, value)
            if idle >= 5 or best.gap < 1e-15:
                break
    yield name, best


def sharpened(problem: Problem, task: NewtonTask, best: Best, tol: float) -> Iterator[tuple[str, Best]]:
    """Newton steps in float64 that add up in fractions, each from the verifier's exact scores."""
    trial = best.candidate(problem)
    if work(problem, trial) > MAX_EXACT_WORK:
        return
    response = loss_response(replace(task, y=problem.y), task.C)
    w, record, idle = fractions(best.w), np.inf, 0
    for _ in range(12):
        task.space.budget.check()
        report = certify(problem, replace(trial, coefficients=w), tol, own=True)
        if report.scores is None or report.relative_gap is None or trial.beta is None:
            return
        if report.relative_gap < record:
            if record < np.inf or report.relative_gap <= tol:
                best.w, best.beta = w, trial.beta
                yield "Newton in fractions", best
            record, idle = report.relative_gap, 0
        elif (idle := idle + 1) == 2:
            return
        (stationary, h), rounded = response(report.scores), w.astype(float)
        step = task.space.system(h)(rounded, rounded, stationary - rounded)
        if not np.isfinite(step.w).all():
            return
        w = w + fractions(step.w)
        trial = replace(trial, beta=task.qp.feasible(np.where(h > 0, rounded + step.w, stationary)))
