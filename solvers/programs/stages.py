"""The plan for a program: its stages, and the route on which the verifier judges what they propose."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np
from flint import arb

from dualgap.core.elementary import BITS, precision
from dualgap.core.numbers import Array
from dualgap.core.report import Step, Verdict
from dualgap.solvers.budget import Budget, Halt
from dualgap.solvers.plan import Plan, Stage, climb
from dualgap.solvers.programs.conic import ConicForm, conic_form
from dualgap.solvers.programs.interior_point import INFEASIBLE, UNBOUNDED, Hint, interior_point
from dualgap.solvers.programs.pivoting import Vertex, pivot
from dualgap.solvers.programs.repair import FeasibleSet
from dualgap.verifier.programs.bounds import evaluate
from dualgap.verifier.programs.proof import Proof
from dualgap.verifier.programs.reals import NotProved

INTERIOR_ACCURACY, ALL_DIGITS = 1e-10, 1e-15
MAX_CONFLICT_TRIALS = 80
QUICK_COEFFICIENTS = 60_000  # up to here pivoting comes before the repair
MAX_PIVOTED_SIZE = 100_000  # unknowns and rows
MAX_PIVOTING_SECONDS = 60.0


class ProgramRoute:
    """One solve of a program so far: its steps, the solver's last hint, and what the verifier accepted."""

    def __init__(self, proof: Proof, budget: Budget, form: ConicForm, *, exact: bool = False) -> None:
        self.proof, self.budget, self.form = proof, budget, form
        self.exact = exact  # whether an LP or a QP is to be finished exactly
        self.hint: Hint | None = None
        self.balanced = False
        self.pivots_until = time.perf_counter() - budget.started + MAX_PIVOTING_SECONDS
        self.steps: list[Step] = []
        self.obstacles: dict[str, str] = {}  # why the verifier last turned down each kind of evidence
        self._clock = time.perf_counter()

    @property
    def is_open(self) -> bool:
        return not self.proof.is_settled and self.budget.remaining() > 0

    def follow(self, plan: Plan) -> None:
        """A stage whose floats overflow has no hint to give, and the next may."""
        for stage in plan:
            with np.errstate(all="ignore"), suppress(OverflowError):
                climb([stage], self)

    def hint_for(
        self, form: ConicForm, accuracy: float = INTERIOR_ACCURACY, size: float | None = None
    ) -> Hint | None:
        return interior_point(form, self.budget, accuracy, balanced=self.balanced, size=size)

    def offer(self, kind: str, candidates: Iterable[Array], judged: Callable[[Array], Proof]) -> bool:
        """Have candidates judged until one is accepted."""
        for candidate in candidates:
            try:
                self.proof = judged(candidate)
                return True
            except NotProved as failure:
                self.obstacles[kind] = str(failure)
            if self.budget.remaining() <= 0:
                break
        return False

    def offer_points(self, form: ConicForm, candidates: Iterable[Array]) -> bool:
        return self.offer("point", candidates, lambda z: self.proof.with_point(form.point(z)))

    def offer_multipliers(self, form: ConicForm, candidates: Iterable[Array]) -> bool:
        """Each candidate is z followed by y."""
        return self.offer(
            "multipliers",
            candidates,
            lambda v: self.proof.with_multipliers(form.multipliers(*np.split(v, [form.width]))),
        )

    def offer_rays(self, form: ConicForm, candidates: Iterable[Array]) -> bool:
        return self.offer(
            "ray", candidates, lambda v: self.proof.with_ray(form.multipliers(*np.split(v, [form.width])))
        )

    def offer_directions(self, form: ConicForm, candidates: Iterable[Array]) -> bool:
        return self.offer("direction", candidates, lambda z: self.proof.with_direction(form.point(z)))

    def record(self, step: str, claimed: str | None = None) -> None:
        now = time.perf_counter()
        self.steps.append(replace(self.proof.step(step), claimed=claimed, seconds=now - self._clock))
        self._clock = now


def solve_in_floats(route: ProgramRoute) -> None:
    _solve(route, "Clarabel", min(max(route.proof.tol / 300, 1e-13), 1e-8))


def solve_balanced(route: ProgramRoute) -> None:
    route.balanced = True
    _solve(route, "Clarabel, in the units of the data", ALL_DIGITS)


def solve_again(route: ProgramRoute) -> None:
    """In the units that the last answer showed."""
    assert route.hint is not None
    route.form = conic_form(route.proof.program, route.hint.z)
    size = abs(route.hint.value)
    _solve(route, "Clarabel, in the units of its answer", ALL_DIGITS, size if 1e-100 < size < 1e100 else None)


def has_point(route: ProgramRoute) -> bool:
    return route.is_open and route.proof.point is not None


def solve_around_point(route: ProgramRoute) -> None:
    """In the units of the best feasible point, which a solver that calls the problem infeasible lacks."""
    program = route.proof.program
    assert route.proof.point is not None
    with precision(BITS):
        near = np.array([float(arb(value)) for value in evaluate(program, route.proof.point)])
    route.form = conic_form(program, np.clip(near, -1e150, 1e150))
    _solve(route, "Clarabel, around the best point", ALL_DIGITS)


def _solve(route: ProgramRoute, step: str, accuracy: float, size: float | None = None) -> None:
    route.hint = route.hint_for(route.form, accuracy, size)
    route.record(step, "failed" if route.hint is None else route.hint.status)


def has_answer(route: ProgramRoute) -> bool:
    return route.is_open and route.hint is not None and route.hint.is_answer


def repair_answer(route: ProgramRoute) -> None:
    assert route.hint is not None
    route.offer_points(route.form, _points(route, route.form, route.hint))
    if route.is_open:
        route.offer_multipliers(route.form, _multipliers(route, route.form, route.hint))
    route.record("exact repair")


def _points(route: ProgramRoute, form: ConicForm, hint: Hint) -> Iterator[Array]:
    """Make the equalities exact; where that leaves a cone, step toward an interior point."""
    points = FeasibleSet.primal(form, route.budget)
    yield from points.nearby(hint.z)
    if (inside := route.hint_for(form.without_objective())) is not None and inside.is_answer:
        yield from points.inward(hint.z, inside.z)
    yield from points.rounded(hint.z)


def _multipliers(route: ProgramRoute, form: ConicForm, hint: Hint) -> Iterator[Array]:
    multipliers, start = FeasibleSet.dual(form, route.budget), np.append(hint.z, hint.y)
    yield from multipliers.nearby(start)
    if (inside := route.hint_for(form.homogeneous())) is not None and inside.is_answer:
        y, negative_z = np.split(inside.y, [form.rows.size])
        yield from multipliers.inward(start, np.concatenate([[1.0], -negative_z[1:], y]))
    yield from multipliers.rounded(start)


def is_quick_to_pivot(route: ProgramRoute) -> bool:
    return has_answer(route) and _is_small_qp(route.form)


def needs_pivoting(route: ProgramRoute) -> bool:
    """The last resort for an LP or a QP, and the way to the fractions that `exact` asks for."""
    wanted = route.exact and route.proof.verdict == Verdict.OPTIMAL and route.proof.gap != 0
    return route.form.is_polyhedral and route.budget.remaining() > 0 and (wanted or route.is_open)


def _is_small_qp(form: ConicForm) -> bool:
    coefficients = len(form.rows.values) + len(form.gradient.values)
    return form.is_polyhedral and coefficients <= QUICK_COEFFICIENTS


def pivot_exactly(route: ProgramRoute) -> None:
    form, hint = route.form, route.hint
    vertex = _pivoted(route, form, hint)
    if vertex is not None and vertex.is_ray:
        _ = route.offer_rays(form, [vertex.v]) or route.offer_directions(form, [vertex.v])
    elif vertex is not None:
        route.offer_points(form, [vertex.v])
        route.offer_multipliers(form, [vertex.v])
    route.record("exact pivoting", None if vertex else "gave up")


def _pivoted(route: ProgramRoute, form: ConicForm, hint: Hint | None) -> Vertex | None:
    if form.width + form.rows.size > MAX_PIVOTED_SIZE:
        return None
    if hint is None or not hint.is_answer:
        hint = Hint("", np.eye(1, form.width)[0], np.zeros(form.rows.size), 0.0)
    budget, seconds = route.budget, route.budget.seconds
    budget.seconds = min(seconds, route.pivots_until)  # the same budget, so that Ctrl-C reaches it
    try:
        return pivot(form, hint.z, hint.y, budget)
    except Halt:
        return None
    finally:
        budget.seconds = seconds


def may_be_infeasible(route: ProgramRoute) -> bool:
    return route.is_open and route.proof.point is None


def find_ray(route: ProgramRoute) -> None:
    _try_constraints(route, conic_form(route.proof.program.feasibility()))
    route.record("the constraints alone")


def _try_constraints(route: ProgramRoute, form: ConicForm) -> None:
    """Solve for a feasible point, which gives either one or a ray."""
    if _is_small_qp(form) and _try_elastic(route, form):
        return
    hint = route.hint_for(form)
    if hint is not None and hint.suggests(INFEASIBLE):
        rays, start = (
            FeasibleSet.dual(form, route.budget),
            np.append(np.eye(1, form.width), hint.y / np.abs(hint.y).max()),
        )
        route.offer_rays(form, chain(rays.rounded(start), rays.nearby(start)))
    elif hint is not None and route.proof.ray is None:
        points = FeasibleSet.primal(form, route.budget)
        route.offer_points(form, chain(points.nearby(hint.z), points.rounded(hint.z)))


def _try_elastic(route: ProgramRoute, form: ConicForm) -> bool:
    """The least violation of an LP's rows is either 0, or its multipliers are a ray."""
    elastic = form.elastic()
    if (vertex := _pivoted(route, elastic, route.hint_for(elastic, 1e-12))) is None:
        return False
    z, (violation,), y, mirrored = np.split(vertex.v[:-1], np.cumsum([form.width, 1, form.rows.size]))
    if violation > 0:
        y[form.kinds == "zero"] -= mirrored
        return route.offer_rays(form, [np.append(z, y)])
    return route.proof.ray is not None or route.offer_points(form, [z])


def has_wide_conflict(route: ProgramRoute) -> bool:
    return route.proof.ray is not None and len(route.proof.conflict) > 1


def narrow_conflict(route: ProgramRoute) -> None:
    """Leave out half of the constraints at a time, then a quarter, down to one, while the rest conflict."""
    size, trials = len(route.proof.conflict), 0
    while size > 1:
        size, needed = (size + 1) // 2, set[int]()
        while left := [owner for owner in route.proof.conflict if owner not in needed][:size]:
            if (trials := trials + 1) > MAX_CONFLICT_TRIALS or route.budget.remaining() <= 0:
                break
            rest = set(route.proof.conflict) - set(left)
            _try_constraints(route, conic_form(route.proof.program.feasibility(rest)))
            needed.update(left)
    route.record("fewer constraints in conflict")


def may_be_unbounded(route: ProgramRoute) -> bool:
    return route.is_open and route.proof.point is not None and route.proof.low is None


def find_direction(route: ProgramRoute) -> None:
    form = route.form.homogeneous()
    hint = route.hint_for(form)
    if hint is not None and hint.suggests(UNBOUNDED):
        directions, start = (
            FeasibleSet.primal(form, route.budget),
            np.append(1.0, hint.z[1:] / np.abs(hint.z[1:]).max()),
        )
        route.offer_directions(form, chain(directions.rounded(start), directions.nearby(start)))
    route.record("Clarabel on the directions", "failed" if hint is None else hint.status)


def is_open(route: ProgramRoute) -> bool:
    return route.is_open


_FROM_A_HINT = (
    Stage(pivot_exactly, when=is_quick_to_pivot),
    Stage(repair_answer, when=has_answer),
    Stage(find_ray, when=may_be_infeasible),
    Stage(find_direction, when=may_be_unbounded),
)
_AGAIN = Stage(solve_again, when=has_answer), Stage(repair_answer, when=has_answer)
PLAN = (
    Stage(solve_in_floats, when=is_open),
    *_FROM_A_HINT,
    *_AGAIN,
    Stage(solve_balanced, when=is_open),
    *_FROM_A_HINT,
    *_AGAIN * 2,
    Stage(solve_around_point, when=has_point),
    Stage(repair_answer, when=has_answer),
    *_AGAIN,
    Stage(pivot_exactly, when=needs_pivoting),
    Stage(narrow_conflict, when=has_wide_conflict),
)
