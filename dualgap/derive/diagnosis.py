"""What two optimal values show, and what a wrong one says about the derivation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dualgap.core.numbers import Array
from dualgap.core.wording import listing, number
from dualgap.derive.instance import Instance
from dualgap.derive.solving import Backend, OptimalValue
from dualgap.verifier.apart import Enclosure, scaled_bounds, side_of

_OR_A_TERM = ", or a term is wrong"
# The powers of N and of C in each.
FACTORS = {"": (0, 0), "·N": (1, 0), "/N": (-1, 0), "·C": (0, 1), "/C": (0, -1)}
FACTORS |= {"·N·C": (1, 1), "/(N·C)": (-1, -1)}


@dataclass(frozen=True)
class Finding:
    """What one solver, or the verifier, shows on one data set. Without a `diagnosis` the two sides agree."""

    expected: float
    found: float
    diagnosis: str | None = None
    reason: str = ""
    accurate: bool = True
    excess: Any = None  # the discrepancy, where it is not that of the two values
    notes: Mapping[str, str] = field(default_factory=dict)  # by topic, so that a search gives each once
    bounds: tuple[Enclosure, Enclosure] | None = None  # where both values are proved
    terms: float = 0.0  # the size of the terms that make up the proved values
    obstacle: str | None = None  # why they could not be

    @property
    def is_conclusive(self) -> bool:
        """Agreement, or two finite optima proved apart. Rounded data can make a problem just infeasible."""
        is_proved = self.bounds is not None and self.excess is None and np.isfinite(self.bounds).all()
        return self.diagnosis is None or bool(is_proved)

    def confirms(self, other: "Finding") -> bool:
        """Whether both show the same discrepancy, to a tenth of its size."""
        if self.diagnosis != other.diagnosis or not (self.accurate and other.accurate):
            return False
        first, second = (f.found - f.expected if f.excess is None else f.excess for f in (self, other))
        if np.isinf(first).any() or np.isinf(second).any():
            return bool(np.array_equal(first, second))
        return bool(np.linalg.norm(first - second) <= np.linalg.norm(first) / 10)


def vector_text(values: Array) -> str:
    """Without the entries' noise: to a millionth of the largest, or of 1."""
    places = 6 - int(np.clip(np.log10(np.abs(values).max() or 1), -290, 0))
    return f"({listing(np.ravel(values).round(places).tolist(), lambda value: number(value, 5))})"


def side_by_side(first: OptimalValue, second: OptimalValue, scale: float) -> Finding:
    """The first value and `scale` times the second, not yet judged."""
    finding = Finding(first.value, scale * second.value, accurate=first.accurate and second.accurate)
    if first.bounds is None or second.bounds is None:
        return finding
    assumed = "the bounds assume that a quad_form within rounding of a semidefinite one is semidefinite"
    notes = {"assumed": assumed} if first.assumes or second.assumes else {}
    bounds = first.bounds, scaled_bounds(second.bounds, scale)
    terms = first.terms.total + abs(scale) * second.terms.total
    return replace(finding, bounds=bounds, terms=terms, notes=notes)


def is_swamped(finding: Finding, unit: float) -> bool:
    """Whether two values agree only because the allowance is about as large as they are."""
    if finding.diagnosis or not np.isfinite([finding.expected, finding.found]).all():
        return False
    spread = np.ptp(finding.bounds or (finding.expected, finding.found))
    if finding.bounds and finding.bounds[0][0] <= 0 <= finding.bounds[0][1]:
        unit = max(unit, np.sqrt(finding.terms))  # an optimum of 0 has no size but that of its terms
    return bool(spread > max(1e-3 * abs(finding.expected), 1e-6 * unit**2))


def side(finding: Finding, solver: Backend, below: float = 0, above: float = 0) -> int:
    """+1 if the finite value found is too high, −1 if it is too low, and else 0, with these allowances."""
    if finding.bounds is not None:
        return side_of(*finding.bounds, below, above)
    excess, tolerance = finding.found - finding.expected, solver.tolerance(finding.expected)
    return int(excess > tolerance + above) - int(-excess > tolerance + below)


def compared(finding: Finding, sense: int, solver: Backend, short_by: float, beyond_by: float) -> Finding:
    """A dual's value against the optimum of a primal with this sense, with an allowance on each side."""
    expected, found = finding.expected, finding.found
    beyond, short = ("high", "low")[::sense]
    is_beyond = sense * found > sense * expected
    if expected == found or (np.isinf([expected, found]).all() and not is_beyond):
        return finding  # a primal and its dual can both be infeasible
    if np.isinf(expected) and is_beyond:
        diagnosis = f"too-{beyond}"
        why = f"too {beyond}: it is feasible though the primal is unbounded, so a constraint is missing"
    elif np.isinf(expected):
        diagnosis = "bounded"
        why = "bounded, though the primal is infeasible: it has a constraint or a penalty too many"
    elif np.isinf(found) and is_beyond:
        diagnosis = "unbounded"
        why = "unbounded, though the primal has an optimum: a constraint is missing, or a sign is wrong"
    elif np.isinf(found):
        diagnosis, why = "infeasible", "infeasible, though the primal has an optimum: a constraint is wrong"
    elif not side(finding, solver, *(short_by, beyond_by)[::sense]):
        return finding
    elif is_beyond:
        diagnosis = f"too-{beyond}"
        why = f"too {beyond}: it breaks weak duality, so a constraint is missing or too loose{_OR_A_TERM}"
    else:
        diagnosis = f"too-{short}"
        why = f"too {short}: it cannot reach the optimum, so a constraint is too tight or extra{_OR_A_TERM}"
    return replace(finding, diagnosis=diagnosis, reason=why)


def with_pattern(finding: Finding, others: Sequence[tuple[Instance, Finding]]) -> Finding:
    """Name a factor or an offset that explains every one of the values."""
    expected, found = np.array([(other.expected, other.found) for _, other in others]).reshape(-1, 2).T
    if len(expected) < 5 or not np.isfinite(found).all():
        return finding
    spread = min(1e-4, 1e-2 * np.abs(found / expected - 1).max())
    N, C = (np.array([data.numbers.get(name) or 1.0 for data, _ in others]) for name in ("N", "C"))
    for name, (of_N, of_C) in FACTORS.items():
        ratios = found / expected / (N**of_N * C**of_C)
        if np.ptp(ratios) < spread * abs(ratio := float(np.median(ratios))):
            hint = "; a maximum must equal the optimum, and a minimum its negative" if ratio < 0 else ""
            factor = number(ratio, 5 if spread == 1e-4 else 8) + name
            why = f"off by a constant factor: its value is {factor} times the optimum{hint}"
            return replace(finding, diagnosis="constant-factor", reason=why)
    offsets = found - expected
    if np.ptp(offsets) < 1e-3 * abs(offset := float(np.median(offsets))):
        why = f"off by a constant: its value less the optimum is always {offset:.4g}"
        return replace(finding, diagnosis="constant-offset", reason=why)
    return finding
