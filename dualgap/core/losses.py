"""The losses ℓ(y, f) and their conjugates: all that the verifier and the solvers know about a model.

With scores fₙ = wᵀzₙ + b and costs Cₙ,

    P(w, b) = ½‖w‖² + Σ Cₙ ℓ(yₙ, fₙ)        D(β) = −½ βᵀKβ + Σ gain(yₙ, βₙ, Cₙ) − b Σβ

where gain = −C ℓ*(y, −β/C), and Σβ = 0 if b is free. Each ℓ is convex with infimum 0, so each gain is
concave and 0 at β = 0; the verifier relies on that. The methods work on float64, on long double and on
object arrays of fractions, so they hold no float constants.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dualgap.core.elementary import entropy, sigmoid, softplus
from dualgap.core.numbers import Array


@dataclass(frozen=True)
class Loss:
    """A loss whose gain is yβ − ε|β|, less β²/(4C) where it is `squared`, unless it overrides `gain`."""

    epsilon: Any = 0
    quadratic_dual: ClassVar[bool] = True  # the dual is a QP with the gain above
    squared: ClassVar[bool] = False
    smooth: ClassVar[bool] = False  # it has a `slope`; else it is piecewise linear
    hard: ClassVar[bool] = False  # any slack is forbidden

    def slack(self, y: Array, f: Array) -> Array:
        """ξ: how far a score is from costing nothing."""
        return np.maximum(0, 1 - y * f)

    def value(self, y: Array, f: Array) -> Array:
        return self.slack(y, f) ** 2 if self.squared else self.slack(y, f)

    def domain(self, y: Array, C: Array) -> tuple[Array, Array]:
        """The interval of each βₙ on which the gain is finite."""
        return np.where(y > 0, 0, -C), np.where(y > 0, C, 0)

    def gain(self, y: Array, beta: Array, C: Array) -> Array:
        linear = y * beta - self.epsilon * np.abs(beta)
        return linear - beta * (beta / (4 * C)) if self.squared else linear

    def slope(self, y: Array, f: Array) -> Array:
        """∂ℓ/∂f."""
        raise NotImplementedError

    def kinks(self, y: Array) -> tuple[Array, Array]:
        """The scores below which ξ has slope −1, and above which it has slope +1."""
        return np.where(y > 0, y, -np.inf), np.where(y > 0, np.inf, y)

    def pairs(self, y: Array, f: Array, beta: Array, C: Array, overlap: Array) -> dict[str, Array]:
        """The complementary-slackness products by name; each is 0 at an optimum."""
        return {"β + C·ℓ′(f)": beta + C * self.slope(y, f)}


class Hinge(Loss):
    """max(0, 1 − yf)."""

    def pairs(self, y: Array, f: Array, beta: Array, C: Array, overlap: Array) -> dict[str, Array]:
        alpha, xi = y * beta, self.slack(y, f)
        return {"α(1 − ξ − yf)": alpha * (1 - xi - y * f), "(C − α)ξ": (C - alpha) * xi}


class _Unbounded(Loss):
    def domain(self, y: Array, C: Array) -> tuple[Array, Array]:
        return np.where(y > 0, 0, -np.inf), np.where(y > 0, np.inf, 0)


class HardMargin(_Unbounded):
    """0 where yf ≥ 1, else ∞. `value` gives the slack, which must be 0."""

    hard = True

    def pairs(self, y: Array, f: Array, beta: Array, C: Array, overlap: Array) -> dict[str, Array]:
        return {"α(1 − yf)": y * beta * (1 - y * f)}


class SquaredHinge(_Unbounded):
    """max(0, 1 − yf)²."""

    squared = smooth = True

    def slope(self, y: Array, f: Array) -> Array:
        return -2 * y * self.slack(y, f)

    def pairs(self, y: Array, f: Array, beta: Array, C: Array, overlap: Array) -> dict[str, Array]:
        alpha, xi = y * beta, self.slack(y, f)
        return {"α(1 − ξ − yf)": alpha * (1 - xi - y * f), "α − 2Cξ": alpha - 2 * C * xi}


class _TwoSided(Loss):
    def slack(self, y: Array, f: Array) -> Array:
        return np.maximum(0, np.abs(y - f) - self.epsilon)

    def kinks(self, y: Array) -> tuple[Array, Array]:
        return y - self.epsilon, y + self.epsilon


class Tube(_TwoSided):
    """max(0, |y − f| − ε)."""

    def domain(self, y: Array, C: Array) -> tuple[Array, Array]:
        return -C, C

    def pairs(self, y: Array, f: Array, beta: Array, C: Array, overlap: Array) -> dict[str, Array]:
        above, below = np.maximum(0, y - f - self.epsilon), np.maximum(0, f - y - self.epsilon)
        up, down = np.maximum(beta, 0) + overlap, np.maximum(-beta, 0) + overlap
        return {
            "α^∧(ε + ξ^∧ − y + f)": up * (self.epsilon + above - y + f),
            "α^∨(ε + ξ^∨ + y − f)": down * (self.epsilon + below + y - f),
            "(C − α^∧)ξ^∧": (C - up) * above,
            "(C − α^∨)ξ^∨": (C - down) * below,
        }


class Squared(_TwoSided):
    """(y − f)², or with an ε the squared tube, max(0, |y − f| − ε)², which LinearSVR can fit."""

    squared = smooth = True

    def domain(self, y: Array, C: Array) -> tuple[Array, Array]:
        return np.full(len(y), -np.inf), np.full(len(y), np.inf)

    def slope(self, y: Array, f: Array) -> Array:
        return 2 * np.where(f > y, 1, -1) * self.slack(y, f)


class Logistic(Loss):
    """ln(1 + exp(−yf)). Its gain is C times the entropy of α/C."""

    quadratic_dual = False
    smooth = True

    def slack(self, y: Array, f: Array) -> Array:
        return softplus(-y * f)

    def gain(self, y: Array, beta: Array, C: Array) -> Array:
        alpha = y * beta
        return C * entropy(np.minimum(alpha, C - alpha) / C)

    def slope(self, y: Array, f: Array) -> Array:
        return -y * sigmoid(-y * f)
