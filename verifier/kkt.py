"""The KKT residuals, the samples' roles, and the conditions that fail. They explain; the gap proves."""

import math

import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array
from dualgap.core.problem import Problem
from dualgap.core.report import KKT, ROLES, Fault
from dualgap.verifier.bounds import score_radius, worst
from dualgap.verifier.evidence import Evidence, violation
from dualgap.verifier.kernels.linear import LinearValues
from dualgap.verifier.rounding.arithmetic import FLOAT, Terms
from dualgap.verifier.rounding.error_free import rounded_sum

LONGEST_STEP = 0.01  # of the largest |β|, so that a wrong answer's roles are still those of its own α


def floats(values: Array) -> Array:
    return np.array(values, dtype=np.float64)


def _overlap(terms: Terms, point: Candidate) -> Array:
    return 0 * terms.C if point.overlap is None else terms.arithmetic.array(point.overlap)


def _outside_box(terms: Terms, beta: Array, overlap: Array) -> Array:
    shifted = beta + np.where(beta > 0, overlap, -overlap)
    return np.maximum(np.maximum(shifted - terms.high, terms.low - shifted), np.maximum(-overlap, 0))


def residuals(problem: Problem, evidence: Evidence, beta: Array) -> KKT:
    """The four residuals of the point as given, by sample and at their worst."""
    terms, scores, point, f = evidence.terms, evidence.scores, evidence.point, evidence.f
    overlap, kept = _overlap(terms, point), terms.kept
    products = terms.loss.pairs(terms.y, f, beta, terms.C, overlap)
    pairs = {name: floats(values) * kept for name, values in products.items()}
    allowed = 0 if terms.loss.hard else point.slack
    needed = floats(terms.loss.slack(terms.y, f))
    drift, distance = np.abs(floats(scores.primal - scores.dual)), 0.0
    if scores.w is not None and scores.dual_w is not None:  # in the units of w, not of the scores
        distance = float(np.abs(floats(scores.w - scores.dual_w)).max())
        drift /= np.maximum(LinearValues(problem).sizes_times(np.ones(problem.n_features)), FLOAT.tiny)
    samples = {
        "primal_feasibility": 0 * needed if allowed is None else np.maximum(needed - allowed, 0) * kept,
        "dual_feasibility": floats(_outside_box(terms, beta, overlap)),
        "stationarity": drift,
        "complementary_slackness": np.abs(list(pairs.values())).max(axis=0),
    }
    primal, dual, stationarity, slackness = (float(values.max()) for values in samples.values())
    # Σβ = 0 is both a constraint of the dual and stationarity in b.
    imbalance = float(terms.arithmetic.total(beta).size) if problem.is_balanced else 0.0
    return KKT(
        primal, max(dual, imbalance), max(stationarity, distance, imbalance), slackness, samples, pairs
    )


def roles(evidence: Evidence, beta: Array) -> Array:
    return np.array(ROLES)[role_places(evidence.terms, beta, evidence.f)]


def role_places(terms: Terms, beta: Array, f: Array) -> Array:
    """Each row's place in `ROLES`, for one point or for several.

    Where β is at an end of its box, that decides. An interior-point answer never is, so there one
    projected gradient step decides: it leaves an optimal β where it was, however near an end.
    """
    loss = terms.loss
    size, cap = np.abs(floats(beta)), floats(np.where(beta > 0, terms.high, -terms.low))
    moved = size
    if not loss.smooth and not terms.arithmetic.is_exact:
        below, above = loss.kinks(terms.y)
        outward = floats(np.where(beta > 0, below - f, f - above))
        unit = max(float(np.ptp(terms.y)) / 2, float(loss.epsilon)) or 1.0
        moved = size + np.clip(outward / unit, -LONGEST_STEP, LONGEST_STEP) * size.max(-1, keepdims=True)
    zero = (size == 0) | (cap == 0) | ((moved <= 0) & (size < cap))
    bounded = loss.quadratic_dual & ((size >= cap) | (moved >= cap))
    return np.where(zero, 0, np.where(bounded, 2, 1))


def _worst_rows(values: Array, failing: Array) -> tuple[int, ...]:
    rows = np.flatnonzero(failing)
    return tuple(rows[np.argsort(-values[rows], kind="stable")].tolist())


def broken_constraints(problem: Problem, evidence: Evidence, beta: Array, tol: float) -> list[Fault]:
    """Constraints that the point as given misses by more than tol. Any of them rules out `optimal`."""
    terms, point, faults = evidence.terms, evidence.point, []
    assert point.beta is not None
    overlap = _overlap(terms, point)
    beta, outside = floats(point.beta), floats(_outside_box(terms, beta, overlap))
    largest = float(np.abs(beta).max() + np.abs(floats(overlap)).max())
    # A miss is measured against the end of the box on β's side, or the other end where that one is 0.
    high, low = floats(terms.high), -floats(terms.low)
    end = np.where(((beta > 0) & (high > 0)) | (low == 0), high, low)
    scale = np.where(terms.kept, np.minimum(end, largest), largest)
    if (failing := outside > (tol + 16 * FLOAT.u) * scale).any():
        message = f"dual feasibility: α is outside its box by up to {outside.max():.3g}"
        faults.append(Fault("dual_feasibility", message, _worst_rows(outside, failing)))
    if (
        problem.is_balanced
        and abs(total := rounded_sum(beta)) > tol * largest + 16 * FLOAT.u * np.abs(beta).sum()
    ):
        name = "Σ(α^∧ − α^∨)" if problem.model.has_tube else "Σβ" if terms.loss.two_sided else "Σyα"
        faults.append(Fault("dual_feasibility", f"dual feasibility: {name} is {total:.3g}, not 0"))
    if terms.loss.hard:
        short = np.maximum(floats(violation(evidence)), 0)
        if (short > tol).any():
            message = f"primal feasibility: yf is below 1 by up to {short.max():.3g}"
            faults.append(Fault("primal_feasibility", message, _worst_rows(short, short > tol)))
    elif point.slack is not None:
        needed, y = terms.loss.slack(terms.y, evidence.f), terms.y[terms.kept]
        radius = score_radius(terms, evidence.scores, terms.arithmetic.number(point.b))
        rounding = floats(worst(terms.loss.slack, terms, evidence.f, radius) - needed)
        excess, unit = np.where(terms.kept, point.slack - floats(needed), 0), np.ptp(y) or abs(y[0])
        allowed = rounding + (tol + 16 * FLOAT.u) * floats(unit + needed)
        for condition, wrong, message in (
            ("primal_feasibility", -excess, "primal feasibility: ξ is smaller than the violation"),
            ("slack", excess, "slack: ξ is larger than the violation"),
        ):
            if (wrong > allowed).any():
                faults.append(Fault(condition, message, _worst_rows(wrong, wrong > allowed)))
    return faults


def gap_carriers(problem: Problem, evidence: Evidence, beta: Array, kkt: KKT, tol: float) -> list[Fault]:
    """The gap is ½‖w − Σβz‖² plus one bracket a sample, none of them negative: which of them carry it?"""
    if evidence.primal is None:
        return []
    terms, scores, f, faults = evidence.terms, evidence.scores, evidence.f, []
    beta, kept = np.minimum(np.maximum(beta, terms.low), terms.high), terms.kept
    brackets = floats(beta * f + 2 * terms.loss.epsilon * _overlap(terms, evidence.point))
    losses = 0 if terms.loss.hard else (terms.C * terms.loss.value(terms.y, f))[kept]
    brackets[kept] += floats(losses - terms.loss.gain(terms.y[kept], beta[kept], terms.C[kept]))
    gap = float(evidence.primal.high - evidence.dual.low)
    noticeable = max(tol * float(evidence.primal.high), gap / 1000) / 2
    if brackets.sum() > noticeable:
        rows = _worst_rows(brackets, brackets > max(noticeable / len(f), brackets.max() / 1000))
        pair = max(kkt.pairs, key=lambda name: np.abs(kkt.pairs[name]).max())
        message = f"complementary slackness: {pair} reaches {np.abs(kkt.pairs[pair]).max():.3g}, not 0"
        faults.append(Fault("complementary_slackness", message, rows))
    half_distance = float((scores.norm.low + scores.dual_norm.low) / 2) - float(beta @ scores.primal)
    has_own_w = evidence.point.w is not None or evidence.point.coefficients is not None
    if has_own_w and half_distance > noticeable:
        message = f"stationarity: w is {math.sqrt(2 * half_distance):.3g} away from Σβz"
        faults.append(Fault("stationarity", message))
    return faults
