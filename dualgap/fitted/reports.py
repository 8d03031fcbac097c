"""The reports of a fit that is made of several problems."""

from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.verifier import joint_bounds, joint_verdict, upper_text


class Reports(tuple[Report, ...]):
    """One report for each pair of classes, in the order (0, 1), (0, 2), … (1, 2), …, or for each target."""

    @property
    def verdict(self) -> Verdict | None:
        """`optimal` only if each report is."""
        return joint_verdict(report.verdict for report in self)

    @property
    def primal(self) -> float | None:
        """An upper bound on the sum of the optima."""
        return joint_bounds(self)[1]

    @property
    def dual(self) -> float | None:
        """A lower bound on the sum of the optima."""
        return joint_bounds(self)[0]

    @property
    def relative_gap(self) -> float | None:
        """The largest of the reports'."""
        gaps = [report.relative_gap for report in self if report.relative_gap is not None]
        return max(gaps) if len(gaps) == len(self) else None

    @property
    def kkt(self) -> dict[str, float] | None:
        """The worst residual of each KKT condition."""
        known = [report.kkt for report in self if report.kkt is not None]
        return {name: max(kkt[name] for kkt in known) for name in known[0]} if known else None

    @property
    def reason(self) -> str:
        if self.verdict is None:
            return f"the {len(self)} problems have no dual to check"
        others = [report for report in self if report.verdict != Verdict.OPTIMAL]
        if not others:
            gap = upper_text(self.relative_gap or 0.0, 1)
            return f"each of the {len(self)} problems, to a relative gap of {gap}"
        worst = next(report for report in others if report.verdict == self.verdict)
        name = part_name(worst.problem, self.index(worst))
        return f"{len(others)} of the {len(self)} problems are not proved optimal; {name}: {worst.reason}"

    def __repr__(self) -> str:
        return f"{self.verdict or 'no verdict'}: {self.reason}"


def part_name(problem: Problem, place: int) -> str:
    """What one problem of several is called: by its two classes, or by its place among the targets."""
    return " against ".join(map(repr, problem.classes)) if problem.classes else f"target {place}"
