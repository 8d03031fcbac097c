"""What a test of a derivation found."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import indent
from typing import Any, Literal

import numpy as np

from dualgap.core.kernels import is_built_in
from dualgap.core.report import jsonable
from dualgap.core.wording import number
from dualgap.render.text import printable
from dualgap.verifier.apart import Enclosure
from dualgap.verifier.digits import proved_value


@dataclass(frozen=True, repr=False)
class DerivationReport:
    """The verdict on a derivation, with the evidence. It prints as a short report.

    Attributes:
        verdict: `"refuted"`, `"no-counterexample"` or `"inconclusive"`.
        reason: The diagnosis of a refutation, or the cause of an inconclusive test.
        examples: How many data sets agreed.
        diagnosis: For a refutation, one of `too-high`, `too-low`, `constant-factor`, `constant-offset`,
            `unbounded`, `infeasible`, `bounded`, `recovery` and `minimiser`.
        data: The smallest data set found that shows it, by name: `X`, `y` and the parameters in play.
        expected: The optimum there. It is infinite where the primal is infeasible or unbounded.
        found: The optimal value there of the problem under test, with the sign that makes it comparable.
        snippet: Python source that reproduces the finding.
        notes: What the verdict does not cover, such as a key of `recover` that was not checked.
        differences: How the dual differs from the derived one, where the two have the same shape.
        bounds: For a refutation that was proved, the intervals that hold `expected` and `found`.
        proofs: On how many of the `examples` both optima were proved, and not only solved.
        tried: What the data sets covered, and how they were compared. `not_tried` has what they left out.
    """

    verdict: Literal["refuted", "no-counterexample", "inconclusive"]
    reason: str
    examples: int = 0
    diagnosis: str | None = None
    data: Mapping[str, Any] | None = None
    expected: float | None = None
    found: float | None = None
    snippet: str | None = None
    notes: tuple[str, ...] = ()
    _labels: tuple[str, str] = ("expected", "found")
    _is_vacuous: bool = False  # nothing is wrong, but no data set had an optimum
    differences: tuple[str, ...] = ()
    bounds: tuple[Enclosure, Enclosure] | None = None
    proofs: int = 0
    tried: tuple[str, ...] = ()
    not_tried: tuple[str, ...] = ()

    @property
    def n_samples(self) -> int | None:
        """The number of samples in `data`: the rows of X, or else of its first array."""
        values: list[Any] = [] if self.data is None else [self.data.get("X"), *self.data.values()]
        return next((value.shape[0] for value in values if getattr(value, "shape", ())), None)

    def to_dict(self) -> dict[str, Any]:
        """What `dualgap check-dual --json` prints. An infinite value becomes None."""
        names = ["verdict", "reason", "diagnosis", "examples", "n_samples", "expected", "found", "snippet"]
        names += ["notes", "differences", "bounds", "proofs", "tried", "not_tried"]
        data = self.data and {k: v.to_dict() if is_built_in(v) else v for k, v in self.data.items()}
        return jsonable({name: getattr(self, name) for name in names} | {"data": data})

    def __bool__(self) -> bool:
        """True only for `no-counterexample`, so that `assert check_dual(...)` cannot pass by mistake."""
        return self.verdict == "no-counterexample"

    def __repr__(self) -> str:
        lines = [f"{self.verdict}: {self.reason}", *(f"note: {note}" for note in self.notes)]
        for title, parts in (("tried", self.tried), ("not tried", self.not_tried)):
            lines += [f"{title}: {'; '.join(parts)}"] if parts else []
        if self.data is not None:
            lines += ["", f"On these {self.n_samples} samples:" if "X" in self.data else "On this instance:"]
            for name, value in self.data.items():
                lines.append(f"  {name} = {value.tolist() if isinstance(value, np.ndarray) else value}")
        if self.expected is not None and self.found is not None:
            digits = 12 if math.isclose(self.expected, self.found, rel_tol=1e-4) else 7
            values = [number(value, digits) for value in (self.expected, self.found)]
            if self.bounds is not None and np.isfinite(self.bounds).all():
                values = [f"{proved_value(*ends, digits)} (proved)" for ends in self.bounds]
            lines += [f"  {label}: {value}" for label, value in zip(self._labels, values, strict=True)]
        if self.snippet is not None:
            lines += ["", "To reproduce it:", "", indent(self.snippet, "    ")]
        return printable("\n".join(lines))
