"""The letters of a derivation: unknowns, arrays of data, and their names."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Matrix
from dualgap.verifier.programs.tree import Shape

_SPELLED = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
GREEK = dict(zip(_SPELLED.split(), "αβγδεζηθικλμνξπρστφχψωΓΔΘΛΞΠΣΦΨΩ", strict=True))
_serials = count()


@dataclass(eq=False)
class Symbol:
    """It is named once all the names in use are known."""

    shape: Shape
    name: str = ""
    serial: int = field(default_factory=lambda: next(_serials), kw_only=True)

    @property
    def symbols(self) -> frozenset["Symbol"]:
        return frozenset({self})

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(eq=False)
class Unknown(Symbol):
    """A variable of the primal or of the dual, or the value of an atom."""

    is_symmetric: bool = False
    is_signs = False


@dataclass(eq=False, kw_only=True)
class Datum(Symbol):
    """A constant. `kept` is the cvxpy expression that the dual holds in place of `values`, if any.

    One with a `formula`, such as √C, is printed as that. The factor F of a matrix has FFᵀ as its `square`.
    """

    values: Matrix
    kept: Any = None
    formula: Any = None
    square: Any = None

    @cached_property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.values.data if sparse.issparse(self.values) else self.values).all())

    @cached_property
    def is_symmetric(self) -> bool:
        if len(self.shape) != 2 or self.shape[0] != self.shape[1]:
            return False
        if self.kept is not None:
            return bool(self.kept.is_symmetric())
        return not (self.values != self.values.T).sum()

    @cached_property
    def is_signs(self) -> bool:
        """Whether it is an array of labels ±1, so that y∘y is 1."""
        is_fixed_array = self.kept is None and self.shape and not sparse.issparse(self.values)
        return bool(is_fixed_array and (np.abs(self.values) == 1).all() and np.ptp(self.values) == 2)


def name_parts(name: str) -> tuple[str, str]:
    """The stem and the subscript: xi_2 is ξ and 2, and xi_up is ξ and up."""
    parts = re.fullmatch(r"([^\W\d_]+)(?:_?([0-9]+)|_([A-Za-z]+))?", name)
    stem, digits, word = parts.groups("") if parts else (name, "", "")
    stem = {"lam": "lambda", "lambd": "lambda", "eps": "epsilon"}.get(stem, stem)
    return GREEK.get(stem, stem), digits or word


def unused_names(letters: Sequence[str], taken: set[tuple[str, str]]) -> Iterator[str]:
    """The letters, then the first one with subscripts. Each name handed out joins `taken`, by its parts."""
    for number in count(-len(letters)):
        name = letters[number] if number < 0 else f"{letters[0]}_{number + 2}"
        if name_parts(name) not in taken:
            taken.add(name_parts(name))
            yield name
