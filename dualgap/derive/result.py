"""What a test of a derivation found."""

from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import indent
from typing import Any, Literal

import numpy as np

from dualgap.core.kernels import is_built_in
from dualgap.core.report import jsonable
from dualgap.core.wording import number
from dualgap.render.text import printable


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
        notes: What the verdict does not cover, such as a wrong b from `recover`.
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

    @property
    def n_samples(self) -> int | None:
        """The number of samples in `data`."""
        return None if self.data is None else len(self.data["X"])

    def to_dict(self) -> dict[str, Any]:
        """What `dualgap check-dual --json` prints. An infinite value becomes None."""
        names = ("verdict", "reason", "diagnosis", "examples", "n_samples", "expected", "found", "snippet")
        data = self.data and {k: v.to_dict() if is_built_in(v) else v for k, v in self.data.items()}
        return jsonable({name: getattr(self, name) for name in names} | {"data": data, "notes": self.notes})

    def __bool__(self) -> bool:
        """True only for `no-counterexample`, so that `assert check_dual(...)` cannot pass by mistake."""
        return self.verdict == "no-counterexample"

    def __repr__(self) -> str:
        lines = [f"{self.verdict}: {self.reason}", *(f"note: {note}" for note in self.notes)]
        if self.data is not None:
            lines += ["", f"On these {self.n_samples} samples:"]
            for name, value in self.data.items():
                lines.append(f"  {name} = {value.tolist() if isinstance(value, np.ndarray) else value}")
        if self.found is not None:
            values = zip(self._labels, (self.expected, self.found), strict=True)
            lines += [f"  {label}: {number(value, 7)}" for label, value in values]
        if self.snippet is not None:
            lines += ["", "To reproduce it:", "", indent(self.snippet, "    ")]
        return printable("\n".join(lines))
