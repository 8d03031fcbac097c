"""What a proof shows, in words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from flint import fmpq

from dualgap.core.report import Fault, Verdict
from dualgap.core.wording import listing
from dualgap.verifier.digits import lower_text, proved_value, upper_text
from dualgap.verifier.programs.naming import Part, entry_name, part_of
from dualgap.verifier.programs.proof import Proof
from dualgap.verifier.programs.reals import as_fraction, rationals
from dualgap.verifier.programs.tree import Shape

NEAR_ZERO = fmpq(1, 10**5)  # of the objective's terms: a gap that an atol may fairly excuse
MOST_NAMED = 4  # constraints in a reason; the faults have them all


def reason(proof: Proof, obstacles: Mapping[str, str], names: Mapping[Any, str]) -> str:
    """`obstacles` says, for each kind of evidence, why the last one offered was turned down."""
    if proof.verdict == Verdict.INFEASIBLE:
        return _infeasible(proof, [part.name for part, _, _ in _in_conflict(proof, names)])
    if proof.verdict == Verdict.UNBOUNDED:
        way = "rises" if proof.program.statement.maximise else "falls"
        return f"from a feasible point, the objective {way} without end along a direction"
    if proof.verdict == Verdict.UNDECIDED:
        return f"{cause(proof, obstacles)}; {optimum(proof)}"
    gap = proof.relative_gap
    if gap is None or gap > proof.tol:
        return f"{optimum(proof)}, to a gap of {upper_text(as_fraction(proof.gap), 1)}"
    return f"{optimum(proof)}, to a relative gap of {upper_text(gap, 1)}"


def optimum(proof: Proof, digits: int = 9, subject: str = "the optimum") -> str:
    is_assumed = proof.low is not None and proof.low.assumed
    assumption = ", assuming that its quad_form is semidefinite" if is_assumed else ""
    return f"{subject} is {proved_value(*proof.bounds, digits)}{assumption}"


def cause(proof: Proof, obstacles: Mapping[str, str]) -> str:
    """Why the bounds are not closer."""

    def why(kind: str) -> str:
        return f" ({obstacles[kind]})" if kind in obstacles else ""

    if "time" in obstacles:
        return "the proof was not finished"
    if proof.point is None:
        return (
            f"neither an exactly feasible point{why('point')} nor a ray was found: the problem may have no "
            "strictly feasible point, or be infeasible by a hair"
        )
    if proof.gap is None:
        return (
            f"neither multipliers{why('multipliers')} nor a direction were found: the optimum may not be "
            "attained, the dual have no strictly feasible point, or the data have nearly dependent columns"
        )
    if proof.gap < 0:
        return "a quad_form is indefinite by a rounding error, and that is enough to make the bounds cross"
    if proof.least_size == 0:
        costs = np.abs(rationals(proof.program.objective.values)).sum()
        if proof.gap > NEAR_ZERO * costs * np.abs(proof.point).max(initial=1):
            return "the best points found leave a wide gap; scale the data"
        width = upper_text(as_fraction(proof.gap), 1)
        return f"no relative gap can be proved around 0; give an atol of {width} or more"
    gap = upper_text(proof.relative_gap, 2)
    return (
        f"the best points found leave a relative gap of {gap}; scale the data, leave out columns that others "
        "nearly determine, or raise tol or atol"
    )


def notes(proof: Proof) -> tuple[str, ...]:
    if proof.low is None or not proof.low.charged:
        return ()
    if proof.low.assumed:
        return (
            "assumed, not proved: a quad_form's matrix is within rounding of a semidefinite one, and is "
            "taken to be semidefinite, since nothing bounds its argument. Bound the variables, or write "
            "sum_squares of a factor",
        )
    return ("a quad_form's matrix is semidefinite only to within rounding; the bound allows for that",)


def conflict_faults(proof: Proof, names: Mapping[Any, str]) -> tuple[Fault, ...]:
    """Each constraint, attribute and domain that the ray needs, with its entries, heaviest first."""
    return tuple(
        Fault("conflict", f"{part}{at_entries(rows, shape)}", rows)
        for part, rows, shape in _in_conflict(proof, names)
    )


def at_entries(rows: Sequence[int], shape: Shape) -> str:
    if math.prod(shape) == 1 or not rows:
        return ""
    return f" at {'entries' if rows[1:] else 'entry'} {listing(rows, lambda row: entry_name(row, shape))}"


def _in_conflict(proof: Proof, names: Mapping[Any, str]) -> list[tuple[Part, tuple[int, ...], Shape]]:
    if proof.ray is None:
        return []
    found: dict[tuple[str, int], tuple[Part, tuple[int, ...], Shape]] = {}
    weighted = np.zeros(proof.program.width, bool)  # an atom without weight has a slope only for its domain
    for block in reversed(proof.program.blocks):
        if block not in proof.ray or not proof.ray[block].any():
            continue
        sizes = np.abs(proof.ray[block]).max(axis=1)
        rows = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        has_domain = any(block.atom.signs(block.shape[1]))
        if block.atom.is_constraint or (has_domain and not weighted[block.columns[rows]].all()):
            part = part_of(block, proof.program, names)
            earlier = found.get(key := (part.name, id(part.source)), (part, ()))[1]
            found[key] = part, tuple(dict.fromkeys([*earlier, *rows.tolist()])), block.node.shape
        is_used = np.isin(block.argument.rows // block.shape[1], rows)
        weighted[block.argument.columns[is_used]] = True
    return list(reversed(found.values()))


def _infeasible(proof: Proof, parts: list[str]) -> str:
    by = None if proof.violation is None else lower_text(proof.violation, 3)
    if len(parts) <= 1:
        return f"{''.join(parts) or 'its constraints'} cannot hold" + (
            f"; every point misses it by at least {by}" if by else ""
        )
    if len(parts) > MOST_NAMED:
        parts = [*parts[: MOST_NAMED - 1], f"{len(parts) - MOST_NAMED + 1} more"]
    missed = f"; every point misses one of them by at least {by}" if by else ""
    return f"{', '.join(parts[:-1])} and {parts[-1]} cannot hold together{missed}"
