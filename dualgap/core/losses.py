"""The losses ℓ(y, f) and their conjugates: all that the verifier and the solvers know about a model.

With scores fₙ = wᵀzₙ + b and costs Cₙ,

    P(w, b) = ½‖w‖² + Σ Cₙ ℓ(yₙ, fₙ)        D(β) = −½ βᵀKβ + Σ gain(yₙ, βₙ, Cₙ) − b Σβ

where gain = −C ℓ*(y, −β/C), and Σβ = 0 if b is free. Each ℓ is convex with infimum 0, so each gain is
concave and 0 at β = 0; the verifier relies on that. The methods work on floats of any width and on object
arrays of fractions, so they hold no float constants.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar, Self

import numpy as np

from dualgap.core.elementary import entropy, sigmoid, softplus
from dualgap.core.numbers import Array


@dataclass(frozen=True)
class Loss:
    """A piecewise linear loss, unless a subclass says otherwise: 0 between its two `kinks`, with the slope
    −`fall` below the first and `rise` above the second. Its conjugate follows from those.

    Where `quadratic_dual` holds, the gain is yβ − `epsilon`·|β| − ½·`dual_curvature`·β² on the `domain`.
    """

    epsilon: Any = 0  # half the distance between the kinks, if there are two
    fall: Any = 1  # the sizes of the slopes far from the kinks
    rise: Any = 1
    parameters: ClassVar[tuple[str, ...]] = ()  # the keywords of `of`
    formula: ClassVar[str] = "ℓ(y, f)"
    latex: ClassVar[str] = r"\ell(y, f)"
    metric: ClassVar[str | None] = None  # the loss's name, if validation measures by it and not by errors
    two_sided: ClassVar[bool] = False  # a loss of the residual y − f; else of the margin yf, with y = ±1
    degree: ClassVar[int] = 1  # 2 for ξ², and 1 for a loss that grows in proportion to ξ
    # These choose a method. No formula is built from them.
    quadratic_dual: ClassVar[bool] = True
    smooth: ClassVar[bool] = False  # it has a `derivative` and a `curvature`
    hard: ClassVar[bool] = False  # any slack is forbidden

    @classmethod
    def of(cls, **parameters: Any) -> Self:
        """The loss with these exact parameters."""
        return cls(**parameters)

    def converted(self, number: Callable[[Any], Any]) -> Self:
        """This loss in another arithmetic. Each of its fractions is rounded once; whole defaults stay."""
        own = {name: value for name, value in vars(self).items() if isinstance(value, Fraction)}
        return replace(self, **{name: number(value) for name, value in own.items()})

    def kinks(self, y: Array) -> tuple[Array, Array]:
        """The scores below which and above which there is slack; infinite on a side that has none."""
        if self.two_sided:
            return y - self.epsilon, y + self.epsilon
        return np.where(y > 0, y, -np.inf), np.where(y > 0, np.inf, y)

    def slack(self, y: Array, f: Array) -> Array:
        """ξ: how far a score is from costing nothing."""
        return np.maximum(0, np.abs(y - f) - self.epsilon if self.two_sided else 1 - y * f)

    def value(self, y: Array, f: Array) -> Array:
        slopes = self.fall if self.fall == self.rise else np.where(f < y, self.fall, self.rise)
        return self.slack(y, f) * slopes

    def derivative(self, y: Array, f: Array) -> Array:
        """∂ℓ/∂f of a smooth loss."""
        raise NotImplementedError

    def curvature(self, y: Array, f: Array) -> Array:
        """∂²ℓ/∂f² of a smooth loss, in floats."""
        raise NotImplementedError

    def domain(self, y: Array, C: Array) -> tuple[Array, Array]:
        """The interval of each βₙ on which the gain is finite: −C times the range of ℓ's slopes."""
        down, up = (np.full(np.shape(C), s) if s == np.inf else s * C for s in (self.rise, self.fall))
        return (-down, up) if self.two_sided else (np.where(y > 0, 0, -down), np.where(y > 0, up, 0))

    def gain(self, y: Array, beta: Array, C: Array) -> Array:
        return y * beta - self.epsilon * np.abs(beta)

    def dual_curvature(self, C: Array) -> Array:
        """−∂²gain/∂β² of a quadratic dual: what the loss adds to the diagonal of K."""
        return 0 * C

    def pairs(self, y: Array, f: Array, beta: Array, C: Array, overlap: Array) -> dict[str, Array]:
        """The complementary-slackness products by name; each is 0 at an optimum."""
        if self.smooth:
            return {"β + C·ℓ′(f)": beta + C * self.derivative(y, f)}
        (below, above), (low, high) = self.kinks(y), self.domain(y, C)
        raised, lowered = np.maximum(f, below), np.minimum(f, above)
        products = {"(β − its bound)ξ": (beta - high) * (raised - f) + (beta - low) * (f - lowered)}
        if self.two_sided and not self.epsilon:  # the two kinks are one, so no score lies between them
            return products
        kink = np.where(beta > 0, y - self.epsilon, y + self.epsilon)
        return {"β(f − kink)": beta * (np.minimum(raised, above) - kink)} | products


class Hinge(Loss):
    formula = "max(0, 1 − yf)"
    latex = r"\max (0, 1 - y f)"

    def pairs(self, y: Array, f: Array, beta: Array, C: Array, overlap: Array) -> dict[str, Array]:
        alpha, xi = y * beta, self.slack(y, f)
        return {"α(1 − ξ − yf)": alpha * (1 - xi - y * f), "(C − α)ξ": (C - alpha) * xi}


@dataclass(frozen=True)
class Margin(Loss):
    """The hinge of a ν form at one value of its margin: max(0, ρ − yf)."""

    rho: Any = 1

    def kinks(self, y: Array) -> tuple[Array, Array]:
        return np.where(y > 0, y * self.rho, -np.inf), np.where(y > 0, np.inf, y * self.rho)

    def slack(self, y: Array, f: Array) -> Array:
        return np.maximum(0, self.rho - y * f)

    def gain(self, y: Array, beta: Array, C: Array) -> Array:
        return y * beta * self.rho

    def pairs(self, y: Array, f: Array, beta: Array, C: Array, overlap: Array) -> dict[str, Array]:
        alpha, xi = y * beta, self.slack(y, f)
        return {"α(margin − ξ − yf)": alpha * (self.rho - xi - y * f), "(1 − α)ξ": (C - alpha) * xi}


@dataclass(frozen=True)
class HardMargin(Loss):
    """`value` gives the slack, which must be 0."""

    formula = "0 where yf ≥ 1, else ∞"
    latex = r"\infty \cdot [y f < 1]"
    fall: Any = np.inf
    rise: Any = np.inf
    hard = True

    def value(self, y: Array, f: Array) -> Array:
        return self.slack(y, f)

    def pairs(self, y: Array, f: Array, beta: Array, C: Array, overlap: Array) -> dict[str, Array]:
        return {"α(1 − yf)": y * beta * (1 - y * f)}


class Tube(Loss):
    formula = "max(0, abs(y − f) − ε)"
    latex = r"\max (0, |y - f| - \varepsilon)"
    parameters = ("epsilon",)
    two_sided = True

    def pairs(self, y: Array, f: Array, beta: Array, C: Array, overlap: Array) -> dict[str, Array]:
        above, below = np.maximum(0, y - f - self.epsilon), np.maximum(0, f - y - self.epsilon)
        up, down = np.maximum(beta, 0) + overlap, np.maximum(-beta, 0) + overlap
        return {
            "α^∧(ε + ξ^∧ − y + f)": up * (self.epsilon + above - y + f),
            "α^∨(ε + ξ^∨ + y − f)": down * (self.epsilon + below + y - f),
            "(C − α^∧)ξ^∧": (C - up) * above,
            "(C − α^∨)ξ^∨": (C - down) * below,
        }


class Pinball(Loss):
    formula = "max(τ(y − f), (τ − 1)(y − f))"
    latex = r"\max (\tau (y - f), (\tau - 1)(y - f))"
    metric = "pinball loss"
    parameters = ("tau",)
    two_sided = True

    @classmethod
    def of(cls, **parameters: Any) -> Self:
        return cls(fall=parameters["tau"], rise=1 - parameters["tau"])


@dataclass(frozen=True)
class _SquaredSlack(Loss):
    """ξ²."""

    fall: Any = np.inf
    rise: Any = np.inf
    degree = 2
    smooth = True

    def value(self, y: Array, f: Array) -> Array:
        return self.slack(y, f) ** 2

    def derivative(self, y: Array, f: Array) -> Array:
        return np.where(f > y, 2, -2) * self.slack(y, f)

    def curvature(self, y: Array, f: Array) -> Array:
        is_parabola = self.two_sided and not self.epsilon
        return np.where((self.slack(y, f) > 0) | is_parabola, 2.0, 0.0)

    def gain(self, y: Array, beta: Array, C: Array) -> Array:
        return super().gain(y, beta, C) - beta * (beta / (4 * C))

    def dual_curvature(self, C: Array) -> Array:
        return 1 / (2 * C)


class SquaredHinge(_SquaredSlack):
    formula = "max(0, 1 − yf)²"
    latex = r"\max (0, 1 - y f)^2"

    def pairs(self, y: Array, f: Array, beta: Array, C: Array, overlap: Array) -> dict[str, Array]:
        alpha, xi = y * beta, self.slack(y, f)
        return {"α(1 − ξ − yf)": alpha * (1 - xi - y * f), "α − 2Cξ": alpha - 2 * C * xi}


class Squared(_SquaredSlack):
    """With an ε it is the squared tube, max(0, |y − f| − ε)², which LinearSVR can fit."""

    formula = "(y − f)²"
    latex = r"(y - f)^2"
    parameters = ("epsilon",)
    two_sided = True


class Logistic(Loss):
    """Its gain is C times the entropy of α/C."""

    formula = "ln(1 + exp(−yf))"
    latex = r"\ln (1 + e^{-y f})"
    quadratic_dual = False
    smooth = True

    def slack(self, y: Array, f: Array) -> Array:
        return softplus(-y * f)

    def derivative(self, y: Array, f: Array) -> Array:
        return -y * sigmoid(-y * f)

    def curvature(self, y: Array, f: Array) -> Array:
        small = np.exp(-np.abs(f))
        return small / (1 + small) ** 2

    def gain(self, y: Array, beta: Array, C: Array) -> Array:
        alpha = y * beta
        return C * entropy(np.minimum(alpha, C - alpha) / C)
