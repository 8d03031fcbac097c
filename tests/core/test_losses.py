"""Each loss's conjugate and derivatives agree with its values. A new loss is tested by being listed."""

from fractions import Fraction

import numpy as np
import pytest

from dualgap.core.losses import Loss, Squared
from dualgap.core.models import CONVEX, MODELS, PARAMETERS


class Residual(Loss):
    two_sided = True


LOSSES = {
    kind.__name__: kind.of(**{name: Fraction(PARAMETERS[name].examples[0]) for name in kind.parameters})
    for kind in (MODELS[model].loss for model in CONVEX)
    if not kind.hard
} | {
    "parabola": Squared(),
    "uneven hinge": Loss(fall=3, rise=Fraction(1, 2)),
    "uneven tube": Residual(Fraction(1, 4), fall=3),
    "uneven residual": Residual(rise=2),
}
SCORES = np.arange(-2000, 2001) / 100
COST = np.array([1.5])
both_signs = pytest.mark.parametrize("y", [np.array([-1.0]), np.array([1.0])], ids=["-1", "+1"])


@both_signs
@pytest.mark.parametrize("name", LOSSES)
def test_the_gain_is_the_least_of_cost_times_loss_plus_beta_times_score(name, y):
    loss = LOSSES[name].converted(float)
    costs, (low, high) = COST * loss.value(y, SCORES), loss.domain(y, COST)
    for beta in np.linspace(max(low[0], -3), min(high[0], 3), 7):
        assert loss.gain(y, np.array([beta]), COST)[0] == pytest.approx(
            (costs + beta * SCORES).min(), abs=1e-4
        )
    for beta in (low - 0.1, high + 0.1):  # outside the domain it falls without end
        assert np.isinf(beta) or (costs + beta * SCORES).argmin() in (0, len(SCORES) - 1)


@both_signs
@pytest.mark.parametrize("name", [name for name, loss in LOSSES.items() if loss.smooth])
def test_the_derivatives_are_the_differences(name, y):
    loss, f, h = LOSSES[name].converted(float), SCORES + 0.005, 1e-5
    for function, derivative in ((loss.value, loss.derivative), (loss.derivative, loss.curvature)):
        differences = (function(y, f + h) - function(y, f - h)) / (2 * h)
        np.testing.assert_allclose(derivative(y, f), differences, atol=1e-7)


@both_signs
@pytest.mark.parametrize("name", [name for name, loss in LOSSES.items() if not loss.smooth])
def test_the_slackness_products_make_up_the_gap(name, y):
    loss = LOSSES[name].converted(float)
    for end in np.concatenate(loss.domain(y, COST)):
        beta = np.full(len(SCORES), end / 3)
        gap = COST * loss.value(y, SCORES) - loss.gain(y, beta, COST) + beta * SCORES
        products = loss.pairs(y, SCORES, beta, COST, 0 * beta)
        np.testing.assert_allclose(np.abs(list(products.values())).sum(axis=0), gap, atol=1e-12)
