"""Numbers and rows of a dual in the symbols of the data that they came from: 2.74 is 2C where C is 1.37."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.derive.instance import Instance

_GREEK = {"alpha": "α", "beta": "β", "epsilon": "ε", "eps": "ε", "lam": "λ", "nu": "ν", "mu": "μ", "tau": "τ"}
_FACTORS = {2: "twice too large", 0.5: "half of what it should be", -1: "of the wrong sign"}


class Names:
    """`variables` are the user's, each with its places among the unknowns."""

    def __init__(
        self, data: Instance, quantities: Collection[str], variables: Sequence[tuple[str, Array]]
    ) -> None:
        self.data = data
        self.tolerance = 1e-9 if data.is_users else 1e-5  # in our own data, a jitter is no difference
        unnamed = "α" if len(variables) == 1 else "variable {}"
        self.variables = [
            (_GREEK.get(name, name) or unnamed.format(n), places)
            for n, (name, places) in enumerate(variables, 1)
        ]
        used = sorted(
            {*quantities} - {"N", "d"} - ({"C"} if "lam" in quantities and not data.is_users else set())
        )
        known = {_GREEK.get(name, name): data.get(name) for name in used}
        self.numbers = {name: float(v) for name, v in known.items() if isinstance(v, int | float) and v}
        self.vectors = {name: v for name, v in known.items() if isinstance(v, np.ndarray) and v.ndim == 1}

    def same(self, first: Any, second: Any) -> bool:
        """Whether two finite arrays agree, to the tolerance of their largest entry."""
        size = max(np.abs(first).max(initial=0), np.abs(second).max(initial=0))
        return bool(np.abs(first - second).max(initial=0) <= self.tolerance * size + 1e-13)

    def ratio(self, first: Array, second: Array) -> float | None:
        """The number c with first = c·second, if there is one and neither is 0."""
        if self.same(first, 0) or self.same(second, 0):
            return None
        ratio = float(np.vdot(first, second) / np.vdot(second, second))
        return ratio if self.same(first, ratio * second) else None

    def factor(self, ratio: float) -> str:
        """What follows "the term is"."""
        named = (words for value, words in _FACTORS.items() if self.same(ratio, value))
        return next(named, None) or f"{self.value(ratio)} times what it should be"

    def value(self, values: Any) -> str:
        for text, known in self._expressions():
            if np.shape(known) in ((), np.shape(values)):
                for sign, mark in ((1, ""), (-1, "−")):
                    if self.same(values, sign * known):
                        return mark + text
        first = np.ravel(values)[0]
        return f"{first:.8g}".replace("-", "−") if self.same(values, first) else "(a vector)"

    def _expressions(self) -> Iterator[tuple[str, Any]]:
        """The plainest first."""
        yield from (("0", 0), *self.numbers.items(), ("1", 1), *self.vectors.items())
        numbers = self.numbers | ({"N": N} if (N := self.data.numbers.get("N")) else {})
        for p, x in numbers.items():
            yield from (
                (p, x),
                (f"2{p}", 2 * x),
                (f"{p}/2", x / 2),
                (f"1/{p}", 1 / x),
                (f"1/(2{p})", 0.5 / x),
            )
        for p, x in numbers.items():
            for q, z in (numbers | self.vectors).items():
                yield from ((f"{p}·{q}", x * z), (f"{q}/{p}", z / x))
                if q in numbers:
                    yield from ((f"1/({p}·{q})", 1 / (x * z)), (f"{p}(1 − {q})", x * (1 - z)))

    def left_side(self, row: Array) -> tuple[str, float] | None:
        """One row as "yᵀα" or "Σup − Σdown", and the factor by which it must be divided to be that."""
        parts, scale = [], 0.0
        for name, places in self.variables:
            if row[places].any():
                forms = {"Σ": np.ones(len(places))} | {f"{key}ᵀ": v for key, v in self.vectors.items()}
                found = (
                    (key, self.ratio(row[places], v)) for key, v in forms.items() if len(v) == len(places)
                )
                key, ratio = next(((key, ratio) for key, ratio in found if ratio), ("", None))
                if ratio is None or not self.same(abs(ratio), abs(scale := scale or ratio)):
                    return None
                parts.append(f"{'+' if ratio * scale > 0 else '−'} {key}{name}")
        return None if not scale else (" ".join(parts).removeprefix("+ "), scale)

    def involved(self, rows: Array) -> str:
        return " and ".join(name for name, places in self.variables if rows[..., places].any())
