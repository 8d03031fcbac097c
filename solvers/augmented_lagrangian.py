"""The augmented Lagrangian method: a run of smooth problems whose solutions tend to the optimum.

Each one maximises D(β) − Σ (βₙ − centreₙ)²/(2σₙ). Its primal has a loss with rounded kinks, so Newton's
method applies, and needs only the rows near the margin. Its β lies exactly on the bounds elsewhere.
"""

from collections.abc import Iterator

import numpy as np

from dualgap.core.numbers import Array
from dualgap.solvers.newton.steps import Response, newton_steps
from dualgap.solvers.newton.task import Best, Iterate, LinearTask

NAME = "augmented Lagrangian"


def rounded_response(task: LinearTask, centre: Array, sigma: Array) -> Response:
    qp, (below, above) = task.qp, task.loss.kinks(task.y)

    def response(f: Array) -> tuple[Array, Array]:
        if qp.epsilon:
            moved = np.maximum(centre + sigma * (below - f), 0) + np.minimum(centre + sigma * (above - f), 0)
        else:
            moved = centre + sigma * (qp.target - f)
        beta = np.minimum(np.maximum(moved, qp.lower), qp.upper)
        return beta, sigma * ((beta == moved) & (beta != 0))

    return response


def proximal_step(
    task: LinearTask, point: Iterate, sigma: Array, steps: int, share: float
) -> tuple[Iterate, int]:
    """Solve one smooth problem, until Newton's step is worth less than a share of the move in β."""
    centre = point.beta
    response, taken = rounded_response(task, centre, sigma), 0
    for point in newton_steps(task.space, response, point):  # noqa: B020
        taken += 1
        beta = response(point.f)[0]
        if taken == steps or point.decrement <= share * ((beta - centre) ** 2 / sigma).sum():
            break
    return point._replace(beta=beta), taken


def solve_proximally(task: LinearTask, best: Best, tol: float, point: Iterate) -> Iterator[None]:
    """Improve `best` from a point, and pause whenever it is worth verifying."""
    space = task.space
    sigma = 10 / np.maximum(space.diagonal, 1e-3 * space.diagonal.mean())
    goal, record, idle = tol / 2, np.inf, 0
    violations = []
    for _ in range(40 if space.fits(min(len(task.y), space.size)) else 300):
        point, taken = proximal_step(task, point, sigma, 30, 0.1)
        point = point._replace(f=space.scores(point.w) + point.b)
        best.offer_primal(point.w, point.b, point.f)
        best.offer_dual(task.qp.feasible(point.beta))
        space.budget.progress(NAME, best.gap)
        if best.gap <= goal:
            yield
            goal = best.gap / 10
        idle, record = (0, best.gap) if best.gap < 0.9 * record or best.gap > 0.5 else (idle + 1, record)
        violations.append(np.linalg.norm(task.loss.slack(task.y, point.f)))
        inseparable = best.primal == np.inf and len(violations) > 3 and violations[-1] > 0.98 * violations[-4]
        if inseparable or idle == 15 or best.gap < 1e-15:
            return
        sigma = sigma * (4 if taken <= 4 else 2 if taken <= 10 else 1)
