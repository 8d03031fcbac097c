"""What a test of a derivation found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any, Literal

import numpy as np

from dualgap.core.kernels import Kernel
from dualgap.core.report import jsonable
from dualgap.core.summary import number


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
    """

    verdict: Literal["refuted", "no-counterexample", "inconclusive"]
    reason: str
    examples: int = 0
    diagnosis: str | None = None
    data: Mapping[str, Any] | None = None
    expected: float | None = None
    found: float | None = None
    snippet: str | None = None
    _labels: tuple[str, str] = field(default=("expected", "found"))

    @property
    def n_samples(self) -> int | None:
        """The number of samples in `data`."""
        return None if self.data is None else len(self.data["X"])

    def to_dict(self) -> dict[str, Any]:
        """What `dualgap check-dual --json` prints. An infinite value becomes None."""
        names = ("verdict", "reason", "diagnosis", "examples", "n_samples", "expected", "found", "snippet")
        data = self.data and {k: v.to_dict() if isinstance(v, Kernel) else v for k, v in self.data.items()}
        return jsonable({name: getattr(self, name) for name in names} | {"data": data})

    def __bool__(self) -> bool:
        """True only for `no-counterexample`, so that `assert check_dual(...)` cannot pass by mistake."""
        return self.verdict == "no-counterexample"

    def __repr__(self) -> str:
        lines = [f"{self.verdict}: {self.reason}"]
        if self.data is not None:
            lines += ["", f"On these {self.n_samples} samples:"]
            for name, value in self.data.items():
                lines.append(f"  {name} = {value.tolist() if isinstance(value, np.ndarray) else value}")
        if self.found is not None:
            values = zip(self._labels, (self.expected, self.found), strict=True)
            lines += [f"  {label}: {number(value, 7)}" for label, value in values]
        if self.snippet is not None:
            lines += ["", "To reproduce it:", "", indent(self.snippet, "    ")]
        return "\n".join(lines)
