"""The four KKT residuals of a program, for each constraint and variable. They prove nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.report import Residuals
from dualgap.verifier.programs.flattening import Block
from dualgap.verifier.programs.lagrangian import outside_dual_cone
from dualgap.verifier.programs.naming import Part, part_of, structure_of
from dualgap.verifier.programs.reals import rationals
from dualgap.verifier.programs.violations import Measured, floats

CONDITIONS = ("primal_feasibility", "dual_feasibility", "stationarity", "complementary_slackness")
Table = Mapping[str, Array]  # the residuals of each condition that applies


@dataclass(frozen=True, eq=False)
class ProgramKKT(Residuals):
    """The worst residual of each KKT condition, and all of them in the user's shapes, worst first."""

    _parts: Mapping[Part, Table] = field(repr=False)

    @property
    def constraints(self) -> dict[Any, Table]:
        """For each constraint, its primal and dual feasibility and its complementary slackness."""
        return {part.source: table for part, table in self._parts.items() if part.kind == "constraint"}

    @property
    def variables(self) -> dict[Any, Table]:
        """For each variable its stationarity, and the other three where it has attributes."""
        return {part.source: table for part, table in self._parts.items() if part.kind == "variable"}


def kkt(
    measured: Measured, multipliers: Mapping[Block, Array], gradient: Array, names: Mapping[Any, str]
) -> ProgramKKT:
    """`multipliers` has every constraint's, and `gradient` is the Lagrangian's slope in each unknown."""
    program, parts, own = measured.program, {}, {}
    for variable, columns in program.variables.items():
        shares = np.bincount(columns.ravel() + 1 - columns.min())[columns + 1 - columns.min()]
        own[variable.source] = {"stationarity": np.where(columns < 0, 0, np.abs(gradient[columns]) / shares)}
        parts[Part("variable", variable.name, variable.source)] = own[variable.source]
    for miss in measured.misses:
        place, table = miss.place, {"primal_feasibility": floats(miss.amounts)}
        part = part_of(place, program, names) if isinstance(place, Block) else structure_of(place)
        if isinstance(place, Block) and place.atom.is_constraint:
            table = _of_constraint(place, measured, multipliers[place], table["primal_feasibility"])
        if part.kind == "attribute":  # it counts for its variable
            known = own[part.source]
            for condition, values in table.items():
                spread = values.reshape(values.shape + (1,) * (known["stationarity"].ndim - values.ndim))
                known[condition] = np.maximum(known.get(condition, 0 * known["stationarity"]), spread)
        elif part.kind == "constraint" or table["primal_feasibility"].any():
            parts[part] = table
    worst = {c: float(np.max([0, *(t[c].max() for t in parts.values() if c in t)])) for c in CONDITIONS}
    ordered = sorted(parts.items(), key=lambda item: -max(values.max() for values in item[1].values()))
    return ProgramKKT(**worst, _parts=dict(ordered))


def _of_constraint(block: Block, measured: Measured, slopes: Array, missed: Array) -> dict[str, Array]:
    table = {
        "primal_feasibility": missed,
        "dual_feasibility": outside_dual_cone(block, rationals(slopes)),
        "complementary_slackness": np.abs((floats(slopes) * floats(measured.groups[block])).sum(axis=1)),
    }
    copies = 2 if block.node.name == "PowCone3D" else 1
    shape = block.node.shape[copies - 1 :]
    return {name: np.asarray(values.reshape(copies, *shape).max(axis=0)) for name, values in table.items()}
