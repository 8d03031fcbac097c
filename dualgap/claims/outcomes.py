"""How a check ends, other than by holding."""

import math
from typing import Any

import numpy as np

from dualgap.core.report import Report

TOL = 1e-6


class Refuted(Exception):
    """The data contradicts the statement."""


class Undecided(Exception):
    """A solve was too poor to tell."""


class Inapplicable(Exception):
    """A hypothesis does not hold for this data."""


def require(condition: Any, failure: str) -> None:
    if not np.all(condition):
        raise Refuted(failure)


def at_most(excess: Any, allowed: float, failure: str, error: float = 0.0) -> None:
    """It holds within `allowed`, and is refuted only past what the solves' `error` could explain."""
    worst = float(np.max(excess, initial=0))
    if worst > allowed + error:
        raise Refuted(f"{failure}, by {worst:.3g}")
    if not worst <= allowed:
        raise Undecided(f"the solves are too rough to tell whether {failure}")


def w_error(*reports: Report) -> float:
    """The objective is strongly convex, so ‖w − w*‖ ≤ √(2·gap)."""
    return sum(math.sqrt(2 * abs(report.gap or 0)) for report in reports)


def score_error(*reports: Report) -> float:
    """How far a score, with its b, can be from an exact optimum's."""
    return 2 * w_error(*reports) * math.sqrt(max(np.abs(r.problem.diagonal()).max() for r in reports))
