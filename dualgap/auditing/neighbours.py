"""Whether a model without a box of multipliers is the optimum of a nearby problem, as for another C."""

import math
from itertools import product

import numpy as np

from dualgap.api.plans import reference
from dualgap.auditing.fit import (
    Cause,
    MismatchError,
    Part,
    TrainingRun,
    rough,
)
from dualgap.auditing.parts import with_free_intercept
from dualgap.core.candidate import Candidate
from dualgap.core.problem import Problem
from dualgap.verifier.corollaries.distance import Judged, against_optimum, percent

EXPLAINED = 20  # another problem explains a model that is this many times closer to its optimum
HINTED = 5  # and is worth a hint at this many
ROUGH = 1e-8
NEAREST, FARTHEST = 0.04, 4.0  # the powers of 10 by which another C may differ


def neighbour_cause(part: Part, judged: Judged, run: TrainingRun, may_be_early: bool) -> Cause | None:
    """Raises if the model is plainly the optimum for other options, and hints where it only may be."""
    problem, point, in_file = part.problem, part.point, run.from_file
    excess = judged.suboptimality[0]
    plain = min(excess / EXPLAINED, 1e-2 if in_file else 1e-4)

    def excess_in(other: Problem, point: Candidate) -> float:
        return against_optimum(other, point, reference(other, ROUGH), ROUGH).suboptimality[1]

    if run.method == "direct" and point.beta is not None:
        _check_ridge_weights(part, judged)
    if in_file and part.bias is not None and point.w is not None and _free_excess(judged) <= plain:
        free = Candidate(w=point.w[:-1], b=point.w[-1] * part.bias)
        if (found := excess_in(with_free_intercept(problem), free)) <= plain:
            raise MismatchError(
                f"the model was probably trained with a free intercept (-R): it is {percent(found)} above "
                f"that optimum, and {percent(excess)} above the one that penalises b; pass --free-intercept"
            )
    # With one or two features nearly any w is close to the optimum for some C.
    if (may_be_early and problem.n_features < 3) or _least_excess(judged) > excess / HINTED:
        return None
    if (C := _implied_cost(judged)) is None:
        return None
    if is_smaller := C < problem.C:  # stopping early has much the same effect, so this takes more evidence
        plain = min(plain, excess / 100, 1e-4) if may_be_early else min(plain, 1e-3)
        if may_be_early and not problem.loss.smooth and judged.support and judged.support.bounded == 0:
            return None  # a hard-margin w that falls short is just what a smaller C gives
    other = problem.with_parameters(C=C)
    name, attribute = ("alpha", "lam") if problem.model.name.endswith("ridge") else ("C", "C")
    evidence = (
        f"the model is {percent(found := excess_in(other, point))} above the optimum for {name} = "
        f"{rough(getattr(other, attribute))}, and {percent(excess)} above that for "
        f"{getattr(problem, attribute):g}"
    )
    advice = "pass the -C of training" if in_file else "if it is as in fit, pass the same sample_weight too"
    if found <= plain:
        raise MismatchError(f"wrong {name}: {evidence}; {advice}")
    hints = in_file and found <= excess / HINTED and not (is_smaller and may_be_early)
    advice += "; if this is it, lower -e, since stopping early acts like a smaller C" * is_smaller
    return Cause("other-c", evidence, advice) if hints else None


def _free_excess(judged: Judged) -> float:
    """The model is at least this far above the optimum that has no penalty on b. It takes no solve."""
    own, rival = (
        math.inf if each.primal is None or each.w is None else each.primal - each.w[-1] ** 2 / 2
        for each in (judged, judged.optimum)
    )
    return own / rival - 1 if 0 < rival < math.inf else 0.0


def _least_excess(judged: Judged) -> float:
    """The model is at least this far above the optimum for any other C. It takes no solve.

    Its rivals are multiples of itself, of the optimum at hand, and of their mean.
    """
    problem, optimum = judged.problem, judged.optimum
    if judged.scores is None or optimum.scores is None or judged.w_norm is None or optimum.w_norm is None:
        return 0.0
    steps = np.geomspace(1e-3, 1, 8)
    rivals = [
        (
            (factor * ((1 - share) * judged.w_norm + share * optimum.w_norm)) ** 2 / 2,
            problem.costs
            @ problem.loss.value(problem.y, factor * ((1 - share) * judged.scores + share * optimum.scores)),
        )
        for share, factor in product((0, 0.5, 1), (1, *(1 - steps), *(1 + steps)))
    ]
    ratios = np.logspace(NEAREST, FARTHEST, 4000)
    penalties, losses = np.transpose(rivals)
    objectives = penalties + np.outer([*ratios, *(1 / ratios)], losses)  # the model's own is the first
    return float((objectives[:, 0] / objectives.min(axis=1)).min() - 1)


def _check_ridge_weights(part: Part, judged: Judged) -> None:
    """Kernel ridge has βₙ = sₙ(yₙ − fₙ)/λ, so each row shows its own weight."""
    problem, kept = part.problem, part.problem.weights > 0
    assert part.point.beta is not None and judged.scores is not None
    with np.errstate(divide="ignore", invalid="ignore"):
        shown = problem.lam * part.point.beta / (problem.y - judged.scores)
    ratios = shown[kept] / problem.weights[kept]
    if len(ratios) >= 20 and (shown >= 0).all() and ratios.max() > 1.5 * ratios.min():
        raise MismatchError(
            "the model was probably trained with other sample weights: its coefficients are its residuals "
            f"times weights from {shown.min() + 0:.3g} to {shown.max():.3g}; pass the sample_weight of fit"
        )


def _implied_cost(judged: Judged) -> float | None:
    """The C whose optimum has the model's ‖w‖, which grows with C. None if it is the given one or far off."""
    from scipy.optimize import brentq

    problem, norm = judged.problem, judged.w_norm or 0.0
    known = {0.0: (judged.optimum.w_norm or 0.0) - norm}

    def surplus(power: float) -> float:
        if power not in known:
            other = reference(problem.with_parameters(C=problem.C * 10.0**power), ROUGH)
            known[power] = (other.w_norm or 0.0) - norm
        return known[power]

    near, direction = 0.0, -math.copysign(1, known[0.0])
    for far in direction * np.array([1.0, 2.0, FARTHEST]):
        if surplus(far) * known[0.0] <= 0:
            power = brentq(surplus, near, far, xtol=2e-3, maxiter=10, disp=False)
            return problem.C * 10.0**power if abs(power) > NEAREST else None
        near = far
    return None
