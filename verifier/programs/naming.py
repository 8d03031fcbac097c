"""The parts of a program, as its author knows them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dualgap.verifier.programs.flattening import Block, Program
from dualgap.verifier.programs.tree import Constraint, Shape, Variable

LONGEST_TEXT = 70
_LONG_ARRAY = re.compile(r"\[[-+\d\s.einf\[\]]{24,}\]")
_SPARSE_MATRIX = re.compile(r"<[^<>]*sparse[^<>]*>(\s*Coords\s+Values(\s+(\(\d+, \d+\)\s+[-+\d.e]+|:))*)?")
_AS_TYPED = {  # what cvxpy prints, and what a person types
    r"Promote\(([-+]?[\w.]+(?:[-+]\d+)?), \([\d, ]+\)\)": r"\1",
    r"Promote\(((?:(?!Promote).)*?), \([\d, ]+\)\)": r"(\1)",
    r"quad_over_lin\(((?:(?!quad_over_lin).)*?), 1\.0, None, False\)": r"sum_squares(\1)",
    r", None, False\)": ")",
    r"\bPnorm(Approx)?\(": "norm(",
    r"\bPower(Approx)?\(": "power(",
    r" \+ -": " - ",
}
_STRUCTURES = ("symmetric", "PSD", "NSD", "diag", "sparsity")


@dataclass(frozen=True, eq=False)
class Part:
    """`source` is the user's variable or constraint that the part belongs to; None in the objective."""

    kind: Literal["variable", "constraint", "attribute", "domain"]
    name: str
    source: Any

    def __str__(self) -> str:
        return f"{self.name} ({written(self.source)})" if self.kind == "constraint" else self.name


def written(source: Any, longest: int = LONGEST_TEXT) -> str:
    """An expression or a constraint on one line, without the entries of its large constants."""
    text = " ".join(_LONG_ARRAY.sub("[…]", _SPARSE_MATRIX.sub("[…]", str(source))).split())
    text = text.removeprefix(f"{getattr(source, 'label', None)}: ")
    for pattern, replacement in _AS_TYPED.items():
        text = re.sub(pattern, replacement, text)
    return text if len(text) <= longest else f"{text[: longest // 2]} … {text[-longest // 3 :]}"


def entry_name(place: int, shape: Shape) -> str:
    """`3` in a vector, `(0, 2)` in a matrix, and nothing for a scalar."""
    index = tuple(map(int, np.unravel_index(place, shape)))
    return str(index) if index[1:] else "".join(map(str, index))


def constraint_names(problem: Any, named: Mapping[str, Any]) -> dict[Any, str]:
    """Its name in `named`, its cvxpy label, or else its first place among the problem's constraints."""
    names = {constraint: name for name, constraint in named.items()}
    for place, constraint in enumerate(problem.constraints):
        names.setdefault(constraint, getattr(constraint, "label", None) or f"constraints[{place}]")
    return names


def is_written(constraint: Constraint) -> bool:
    """Whether it is one of the problem's constraints, and not an attribute of a variable."""
    return not hasattr(constraint.source, "attributes")


def part_of(block: Block, program: Program, names: Mapping[Any, str]) -> Part:
    """The constraint that a block is, or for an atom its domain."""
    if block.owner is None:
        return Part("domain", f"the domain of {block.node.name} in the objective", None)
    constraint = program.statement.constraints[block.owner]
    if not is_written(constraint):
        return _attribute(constraint.source, ("nonneg", "pos", "nonpos", "neg", "PSD", "NSD", "bounds"))
    name = names[constraint.source]
    if block.atom.is_constraint:
        return Part("constraint", name, constraint.source)
    return Part("domain", f"the domain of {block.node.name} in {name}", constraint.source)


def structure_of(variable: Variable) -> Part:
    """The attribute that ties some of a variable's entries together, or fixes them at 0."""
    is_symmetric = any(variable.source.attributes[name] for name in _STRUCTURES[:3])
    if is_symmetric:
        return Part("attribute", f"the symmetry of {variable.name}", variable.source)
    return _attribute(variable.source, _STRUCTURES[3:])


def _attribute(variable: Any, among: tuple[str, ...]) -> Part:
    has = [name for name in among if (value := variable.attributes[name]) is not None and value is not False]
    return Part("attribute", f"the attribute {' and '.join(has)} of {variable.name()}", variable)
