"""Why a solver that keeps multipliers stopped where it did, read from the optimality conditions.

SMO keeps every multiplier in its box, and stops only when each score is within its tolerance of where that
multiplier says it must be. Conditions that fail by more show that the data or the options are other ones.
"""

import numpy as np

from dualgap.auditing.fit import Cause, MismatchError, Part, TrainingData, TrainingRun, other_data, rough
from dualgap.auditing.parts import hidden_epsilon
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem

SAME = 1e-6  # the relative difference up to which a multiplier is at its bound
EDITED = "fit it again, or use the repaired model"
ROUNDING = Cause("rounding", "the fit ended at the limit of its arithmetic", "audit with a larger tol")


class Conditions:
    """Where each score must be, given the multipliers, against where the solver saw it."""

    def __init__(self, problem: Problem, beta: Array, scores: Array) -> None:
        self.problem, self.beta, self.scores = problem, beta, scores
        low, high = problem.loss.domain(problem.y, problem.costs)
        with np.errstate(divide="ignore", invalid="ignore"):
            self.filled = np.where(beta == 0, 0, np.abs(beta) / np.maximum(-low, high))  # of each box

    def misses(self, bound: float | Array = 1.0) -> tuple[Array, Array]:
        """How far each score is too low and too high, if a box that is filled to `bound` is full."""
        (below, above), beta = self.problem.loss.kinks(self.problem.y), self.beta
        full, kept = self.filled >= bound * (1 - SAME), self.problem.weights > 0
        lowest = np.where(beta < 0, above, np.where(full & (beta > 0), -np.inf, below))
        highest = np.where(beta > 0, below, np.where(full & (beta < 0), np.inf, above))
        return np.where(kept, lowest - self.scores, -np.inf), np.where(kept, self.scores - highest, -np.inf)

    def violations(self, bound: float | Array = 1.0) -> Array:
        return np.maximum(np.maximum(*self.misses(bound)), 0)

    def worst(self, bound: float | Array = 1.0) -> float:
        return float(self.violations(bound).max())

    def worst_at_best_b(self, bound: float = 1.0) -> float:
        low, high = self.misses(bound)
        return float(low.max() + high.max()) / 2


def smo_cause(part: Part, scores: Array, run: TrainingRun, data: TrainingData) -> Cause:
    """The reason for a gap; or a MismatchError, where the model was trained on another problem."""
    problem, beta = part.problem, part.point.beta
    assert beta is not None
    if part.unit * run.tol > 0.25 and part.nu is not None and part.unit != 1 and run.limit is None:
        evidence = (
            f"the margin that ν leaves, {rough(1 / part.unit)}, is lost in the tolerance of {run.tol:g}"
        )
        return Cause(
            "small-nu", evidence, "raise ν: below the share of unavoidable errors the optimum is w = 0"
        )
    true = seen = Conditions(problem, beta, scores)
    floor = 1e-7 * float(np.abs(problem.y).max())
    allowed = 2 * run.tol * part.unit + floor
    if is_beyond_tol := true.worst() > 2 * run.tol * part.unit:
        cached = _single_precision_scores(part)
        if part.nu is not None and problem.model.task == "regression":
            problem = problem.with_parameters(epsilon=hidden_epsilon(problem, cached, part.nu))
        seen = Conditions(problem, beta, cached)
        # An entry of K that lies at a tie may have been rounded the other way.
        allowed += 0.1 * float(np.abs(cached - scores).max())
    if (edited := _edited(part, true, seen, allowed)) is not None:
        return edited
    if seen.filled.max() > 1 + SAME:
        raise _other_costs(part, seen, allowed, run)
    if run.limit is not None:
        return limit_cause(run)
    if seen.worst() > allowed and (cause := _unmet(part, seen, allowed, run, data)) is not None:
        return cause
    if is_beyond_tol and true.worst() > 2 * seen.worst():
        return Cause(
            "single-precision",
            f"LIBSVM holds kernel values as float32. With those, the optimality conditions hold to "
            f"{rough(seen.worst())}; with the true values, only to {rough(true.worst())}",
            "a smaller tolerance will not help; use the repaired model, or train with dualgap",
        )
    if is_beyond_tol and true.worst() <= floor:
        return ROUNDING
    evidence = f"the optimality conditions hold to {rough(true.worst() / part.unit)}"
    if not run.from_file:
        return Cause("loose-tolerance", f"{evidence}, and tol = {run.tol:g} asks for no more", "lower tol")
    if seen.worst() <= allowed:
        return Cause("loose-tolerance", f"{evidence}; by default -e is {run.tol:g}", "lower -e")
    return Cause(
        "loose-tolerance",
        f"{evidence}, far from the default -e of {run.tol:g}",
        "lower -e; if it was not raised, training met its iteration limit, or had other data or options",
    )


def limit_cause(run: TrainingRun) -> Cause:
    return Cause("iteration-limit", f"the solver stopped at max_iter = {run.limit}", "raise max_iter")


def _single_precision_scores(part: Part) -> Array:
    problem, beta = part.problem, part.point.beta
    assert beta is not None
    used = np.flatnonzero(beta)
    if not len(used):
        return np.full(len(beta), part.point.b)
    step = max(256, 2**21 // len(used))
    with np.errstate(over="ignore", invalid="ignore"):
        blocks = [
            problem.gram(slice(n, n + step), used).astype(np.float32).astype(float) @ beta[used]
            for n in range(0, len(beta), step)
        ]
    return np.concatenate(blocks) + part.point.b


def _edited(part: Part, true: Conditions, seen: Conditions, allowed: float) -> Cause | None:
    beta, top = seen.beta, float(seen.filled.max())
    if part.problem.free_b and abs(beta.sum()) > SAME * np.abs(beta).sum():
        return Cause(
            "edited", f"its coefficients add up to {beta.sum():.3g}; training keeps that at 0", EDITED
        )
    if 0 < top < np.inf and abs(top - 1) > SAME and min(true.worst(top), seen.worst(top)) > allowed:
        undone = Conditions(seen.problem, beta / top, true.scores / top)
        if undone.worst_at_best_b() <= allowed:
            return Cause("edited", f"its coefficients are {top:.6g} times those of a finished fit", EDITED)
    return None


def _unmet(
    part: Part, seen: Conditions, allowed: float, run: TrainingRun, data: TrainingData
) -> Cause | None:
    """The solver would not have stopped here, unless a file was trained with a looser tolerance."""
    problem, worst, recorded = seen.problem, seen.worst(), not run.from_file
    regression = problem.model.task == "regression"
    if seen.worst_at_best_b() <= allowed and (recorded or worst > 10 * allowed):
        low, high = seen.misses()
        shift = (low.max() - high.max()) / 2 / (part.unit if part.threshold else 1)
        remark = "; or these targets are shifted by as much" if regression else ""
        return Cause("intercept", f"the coefficients fit, but b is off by {abs(shift):.3g}{remark}", EDITED)
    top = float(seen.filled.max())
    tied = np.sum(seen.filled >= top * (1 - SAME)) >= 3
    if seen.worst(0.0) <= allowed or (not recorded and tied and top > 0 and seen.worst(top) < 0.75 * worst):
        raise _other_costs(part, seen, allowed, run)
    used = seen.beta != 0
    if regression and part.nu is None and used.any():
        _check_epsilon(seen, allowed, recorded)
    violations, free = seen.violations(), int(np.sum(used & (seen.filled < 1 - SAME)))
    among_used, row = violations[used].max(initial=0), data.name(int(part.rows[violations.argmax()]))
    if among_used <= allowed and (recorded or (free >= 3 and worst > 25 * allowed)):
        raise other_data(
            f"its support vectors meet the optimality conditions, but {row} misses the "
            f"{'tube' if regression else 'margin'} by {worst:.3g} and has no multiplier",
            "give the rows, targets and sample weights that it was trained on",
            proved=False,
        )
    far = recorded or worst > max(25 * allowed, 0.5 * problem.y.std() if regression else 2)
    if far and (regression or problem.takes_gram):
        what = "kernel matrix" if problem.takes_gram else "rows"
        raise other_data(
            f"at {row} the optimality conditions fail by {worst:.3g}, where its solver stops at {run.tol:g}",
            f"give the targets and the {what} that it was trained on",
            proved=False,
        )
    if not recorded:
        return None
    evidence = f"the optimality conditions fail by {worst:.2g}, though the solver ended within tol"
    return Cause("edited", f"{evidence} = {run.tol:g}: the model or its parameters changed since", EDITED)


def _check_epsilon(seen: Conditions, allowed: float, recorded: bool) -> None:
    problem = seen.problem
    residuals = np.sign(seen.beta) * (problem.y - seen.scores)
    free = (seen.beta != 0) & (seen.filled < 1 - SAME)
    epsilon = max(0.0, float(np.median(residuals[free]) if free.any() else residuals[seen.beta != 0].min()))
    other = Conditions(problem.with_parameters(epsilon=epsilon), seen.beta, seen.scores)
    if other.worst() <= allowed and (recorded or free.sum() >= 3):
        advice = "fit it again" if recorded else "pass that as --epsilon"
        raise MismatchError(
            f"the model was trained with epsilon = {epsilon:.3g} or so, and not {problem.epsilon:g}: its "
            f"free support vectors lie on that tube; {advice}"
        )


def _other_costs(part: Part, seen: Conditions, allowed: float, run: TrainingRun) -> MismatchError:
    """Rows beyond the margin have their multipliers at the bound, so they show what the bound was."""
    problem, in_file = seen.problem, run.from_file
    weights = "pass the same --weight" if in_file else "pass the same sample_weight as to fit"
    if part.nu is not None and problem.model.task != "regression":
        return MismatchError(
            f"the model's multipliers do not stop at the bounds that ν = {part.nu:g} and this data give: it "
            f"probably had another ν, other rows or other sample weights; {weights}, and the same ν"
        )
    top, slack = seen.filled.max(), problem.loss.slack(problem.y, seen.scores)
    pinned = (seen.beta != 0) & ((slack > max(allowed, seen.worst(0.0)) * 2) | (seen.filled == top))
    bounds = problem.C * seen.filled
    groups = [bounds[pinned & (problem.y == sign)] for sign in (-1, 1)] if problem.classes else []
    if np.isfinite(top) and np.ptp(bounds[pinned]) <= SAME * bounds.max():
        advice = f"pass -C {bounds.max():.7g}" if in_file else f"if C was not changed after fit, {weights}"
        if in_file and seen.worst(top) > allowed:
            advice += f", or if the rows had weights, {weights}"
        least = "" if (slack[pinned] > allowed).any() else " or more"
        return MismatchError(
            f"wrong C: the model was trained with C = {bounds.max():.7g}{least}, as its multipliers show, "
            f"and not with C = {problem.C:g}; {advice}"
        )
    if np.isfinite(top) and groups and all(len(g) and np.ptp(g) <= SAME * g.max() for g in groups):
        assert problem.classes is not None
        found = " and ".join(f"{g[0]:.7g} for {c!r}" for g, c in zip(groups, problem.classes, strict=True))
        advice = "pass -C, and --class-weight LABEL=WEIGHT for each -w" if in_file else weights
        return MismatchError(
            f"the model was trained with other class weights: its multipliers show C = {found}, "
            f"and not {problem.C:g}; {advice}"
        )
    return MismatchError(
        f"the model's multipliers do not stop at C = {problem.C:g} times each row's weight, so it was "
        f"probably trained with other sample weights or another C; {weights}"
    )
