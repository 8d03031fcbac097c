"""The certificate of a fit that is made of several problems."""

from dualgap.core.report import Report, Verdict
from dualgap.io.data.training import joint_verdict


class Certificates(tuple[Report, ...]):
    """One report for each pair of classes, in the order of `intercept_`, or for each target."""

    @property
    def verdict(self) -> Verdict | None:
        """`optimal` only if each report is."""
        return joint_verdict(report.verdict for report in self)

    @property
    def relative_gap(self) -> float | None:
        """The largest of the reports'."""
        gaps = [report.relative_gap for report in self if report.relative_gap is not None]
        return max(gaps) if len(gaps) == len(self) else None

    @property
    def reason(self) -> str:
        doubtful = [report for report in self if report.verdict != Verdict.OPTIMAL]
        if not doubtful:
            return f"each of the {len(self)} problems, to a relative gap of {self.relative_gap:.0e}"
        worst = next(report for report in doubtful if report.verdict == self.verdict)
        classes = worst.problem.classes
        name = " against ".join(map(repr, classes)) if classes else f"target {self.index(worst)}"
        return f"{len(doubtful)} of the {len(self)} problems are not optimal; {name}: {worst.reason}"

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.reason}"
