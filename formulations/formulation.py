"""What every formulation is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import cvxpy as cp
import numpy as np

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array


def multipliers(constraint: cp.Constraint) -> Array:
    """A solved constraint's multipliers; zeros from a solver that gives none, such as SCIP."""
    return np.zeros(constraint.shape) if constraint.dual_value is None else constraint.dual_value


@dataclass(frozen=True, eq=False)
class Formulation:
    """A cvxpy problem with its named parts, and the map from its solution back to a candidate.

    `constraints` holds the constraints by name, and `scale` times the objective is the C form's.
    """

    objective: cp.Minimize | cp.Maximize
    constraints: Mapping[str, cp.Constraint] = field(default_factory=dict)
    recover: Callable[[], Candidate] = Candidate
    scale: float = 1.0

    @cached_property
    def cvxpy(self) -> cp.Problem:
        """The plain cvxpy problem."""
        return cp.Problem(self.objective, list(self.constraints.values()))

    @property
    def variables(self) -> dict[str, cp.Variable]:
        """The variables by name."""
        return {variable.name(): variable for variable in self.cvxpy.variables()}

    @property
    def size(self) -> tuple[int, int]:
        """How many scalar variables and scalar constraints it has."""
        variables = sum(variable.size for variable in self.cvxpy.variables())
        return variables, sum(constraint.size for constraint in self.constraints.values())

    def __repr__(self) -> str:
        constraints = ", ".join(self.constraints) or "nothing"
        return f"<{self.objective.NAME} over {', '.join(self.variables)}, subject to {constraints}>"
