"""The models without a dual, and the plan that each of them names."""

from collections.abc import Callable

from dualgap.api.arguments import Request
from dualgap.api.mistake_count import mistake_count, solve_mistake_count
from dualgap.api.perceptrons import pla, pocket, solve_pla, solve_pocket
from dualgap.api.platt import platt, solve_platt
from dualgap.core.problem import Problem
from dualgap.core.report import Report

__all__ = ["PLANS", "mistake_count", "pla", "platt", "pocket"]

PLANS: dict[str, Callable[[Problem, Request], Report]] = {
    "platt": solve_platt,
    "mistake-count": solve_mistake_count,
    "pla": solve_pla,
    "pocket": solve_pocket,
}
