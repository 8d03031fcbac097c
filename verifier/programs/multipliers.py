"""The verdict on somebody else's multipliers: their signs, and the least value of their Lagrangian."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.report import Fault, Verdict
from dualgap.verifier.digits import proved_value
from dualgap.verifier.programs import reasons
from dualgap.verifier.programs.bounds import Multipliers
from dualgap.verifier.programs.lagrangian import lagrangian, outside_dual_cone, with_tolls, within_box
from dualgap.verifier.programs.naming import part_of
from dualgap.verifier.programs.proof import Proof
from dualgap.verifier.programs.reals import as_fraction, rational
from dualgap.verifier.programs.report import ProgramReport
from dualgap.verifier.programs.violations import Measured, floats, in_floats

SPREAD = 100  # no cost counts for more than this many times the smallest, or it would hide that one's errors


class Margins(NamedTuple):
    """An error up to `right` passes, and one past `wrong` fails. They differ where costs are far apart."""

    right: float
    wrong: float


def lagrangian_trial(report: ProgramReport, measured: Measured, multipliers: Multipliers) -> Proof:
    """An empty proof for the least value of the Lagrangian in a box around the optimum.

    With optimal multipliers that value is the optimum. Without the box, an LP's would be −∞ by rounding.
    """
    proof, program = report._proof, measured.program
    centre = floats(measured.point if proof.point is None else proof.point)
    radii = np.abs(centre) + measured.scales[1 : 1 + program.free]
    trial, terms = lagrangian(program, multipliers), _terms(measured)
    if (_capped(terms) < terms).any():  # the margin no longer covers an error of tol in a large multiplier
        trial = with_tolls(trial, centre, report.tol * _slope_sizes(proof))
    return Proof(within_box(trial, centre, radii), 0.0, _value_margins(report, measured).right / 8)


def judge_multipliers(
    report: ProgramReport, measured: Measured, multipliers: Multipliers, trial: Proof
) -> ProgramReport:
    """Add the verdict on the user's own multipliers to that on the point. `trial` is their Lagrangian's."""
    proof, (right, wrong) = report._proof, map(rational, _value_margins(report, measured))
    signs = _sign_margins(report, measured, multipliers)
    faults = _wrong_signs(report, measured, multipliers, signs.wrong)
    if not faults and trial.high is not None and proof.low and trial.high < proof.low.value - wrong:
        faults.append(_not_a_minimum(report, measured, multipliers, trial))
    if faults:
        reason = report.reason if report.faults else f"the multipliers are at fault: {faults[0].message}"
        return replace(
            report,
            verdict=Verdict.NOT_OPTIMAL,
            reason=reason,
            faults=(*report.faults, *faults),
            at_fault="both" if report.faults else "dual",
        )
    if report.verdict != Verdict.OPTIMAL:
        return report
    is_minimum = trial.low is not None and trial.low.value >= proof.high - right
    if is_minimum and not _wrong_signs(report, measured, multipliers, signs.right):
        return report
    reason = f"the point is optimal, but its multipliers were proved neither right nor wrong; {report.reason}"
    return replace(report, verdict=Verdict.UNDECIDED, reason=reason)


def _costs(measured: Measured) -> Array:
    return np.abs(in_floats(measured.program.objective, measured.program.width).toarray()[0, 1:])


def _terms(measured: Measured) -> Array:
    sizes = np.abs(np.nan_to_num(floats(measured.z), posinf=0, neginf=0)) + measured.scales
    return _costs(measured) * sizes[1:]


def _capped(sizes: Array) -> Array:
    return np.minimum(sizes, SPREAD * sizes[sizes > 0].min(initial=np.inf))


def _slope_sizes(proof: Proof) -> Array:
    """For each free entry, the terms that cancel in the slope of the optimum's own Lagrangian."""
    program = proof.program
    sizes = np.abs(in_floats(program.objective, program.width).toarray()[0])
    for block, slopes in (proof.multipliers or {}).items():
        if block.atom.is_constraint:
            sizes += np.abs(floats(slopes)).ravel() @ abs(in_floats(block.argument, program.width))
    return np.minimum(sizes[1 : 1 + program.free], 1e300)


def _value_margins(report: ProgramReport, measured: Measured) -> Margins:
    """By how much the Lagrangian may fall short of the optimum: tol, of the objective's terms."""
    terms, gap = _terms(measured), float(floats([report._proof.gap or 0])[0])
    whole, capped = (report.tol * min(float(part.sum()) or 1.0, 1e300) for part in (terms, _capped(terms)))
    right = max(report.atol, capped, min(2 * gap, whole))
    return Margins(right, max(right, whole / SPREAD))


def _sign_margins(report: ProgramReport, measured: Measured, multipliers: Multipliers) -> Margins:
    """How far outside its cone a multiplier may be: tol of the largest one, or of the costs."""
    costs = _costs(measured)
    largest = max(np.abs(floats(part)).max(initial=0) for part in (costs, *multipliers.values()))
    right = report.tol * min(largest, SPREAD * costs[costs > 0].min(initial=np.inf))
    return Margins(right, max(right, report.tol * largest / SPREAD))


def _wrong_signs(
    report: ProgramReport, measured: Measured, multipliers: Multipliers, allowed: float
) -> list[Fault]:
    faults = []
    for block, slopes in multipliers.items():
        steps = outside_dual_cone(block, slopes)
        if rows := tuple(int(row) for row in np.argsort(-steps, kind="stable") if steps[row] > allowed):
            part, where = part_of(block, measured.program, report._names), block.node.shape
            wrong = "is negative" if block.shape[1] == 1 else "is outside the dual cone"
            message = f"the multiplier of {part} {wrong}{reasons.at_entries(rows, where)}"
            faults.append(Fault("dual_feasibility", f"{message}, by {steps[rows[0]]:.3g}", rows))
    return faults


def _not_a_minimum(
    report: ProgramReport, measured: Measured, multipliers: Multipliers, trial: Proof
) -> Fault:
    assert trial.high is not None
    sign, way = (-1, "rises") if measured.program.statement.maximise else (1, "falls")
    reached = as_fraction(sign * trial.high)
    message = (
        f"their Lagrangian {way} to {proved_value(reached, reached)}, and {reasons.optimum(report._proof)}"
    )
    products = {
        b: np.abs((floats(s) * floats(measured.groups[b])).sum(axis=1)) for b, s in multipliers.items()
    }
    block = max(products, key=lambda block: products[block].max())
    if report.faults or not products[block].max() > _value_margins(report, measured).wrong:
        return Fault("stationarity", f"the optimum is not stationary: {message}")
    rows = (int(products[block].argmax()),)
    where = f"{part_of(block, measured.program, report._names)}{reasons.at_entries(rows, block.node.shape)}"
    return Fault("complementary_slackness", f"{where} has both slack and a multiplier: {message}", rows)
