"""An answer that nobody has checked yet."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dualgap.core.numbers import Array


@dataclass(frozen=True, eq=False)
class Candidate:
    """A dual point, a primal point, or both. Arrays are float64, or object arrays of fractions.

    The primal point is `w` (linear kernel), else Σ coefficientsₙ zₙ, else Σ βₙ zₙ.
    Without a `b`, the verifier takes the best one.
    """

    beta: Array | None = None
    w: Array | None = None
    coefficients: Array | None = None
    b: Any = None
    overlap: Array | None = None  # min(α^∧, α^∨), which β = α^∧ − α^∨ does not show
    slack: Array | None = None  # ξ as claimed; the bounds always use the least ξ that the scores allow

    def padded(self, kept: Array) -> "Candidate":
        """This candidate for the rows where the mask `kept` holds, with zeros for the other rows."""
        changes: dict[str, Any] = {}
        for name in ("beta", "coefficients", "overlap", "slack"):
            if (values := getattr(self, name)) is not None:
                changes[name] = np.zeros(len(kept), dtype=values.dtype)
                changes[name][kept] = values
        return replace(self, **changes)
