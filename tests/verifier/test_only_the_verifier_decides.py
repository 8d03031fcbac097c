"""No code outside verifier/ makes a verdict or a bound. It may compare them, and pass them on."""

import ast
from pathlib import Path

import pytest

from dualgap import Verdict

ROOT = Path(__file__).parents[2]
LINKS = ("verifier", "solvers", "formulations")
SOURCES = sorted(
    path
    for folder in ("dualgap", "solvers", "formulations")
    for path in (ROOT / folder).rglob("*.py")
    if not (folder == "dualgap" and path.relative_to(ROOT).parts[1] in LINKS)
)
DECIDED = {"verdict", "primal", "dual", "lower_bound", "proved", "at_fault"}  # fields of a report
MADE_BY_THE_VERIFIER = {"Verdict", "ExactOptimum", "LambdaCheck", "round_up", "round_down"}


def name_of(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


def is_copy(keyword):
    """None, or a value that is handed on under the name that it had."""
    return name_of(keyword.value) == keyword.arg or getattr(keyword.value, "value", 0) is None


def decisions(source):
    """The lines that make a verdict or a bound."""
    tree = ast.parse(source)
    tests = (node for node in ast.walk(tree) if isinstance(node, ast.Compare))
    compared = {part for test in tests for part in ast.walk(test)}
    lines = set()
    for node in ast.walk(tree):
        called = name_of(node.func) or "" if isinstance(node, ast.Call) else ""
        is_verdict = isinstance(node, ast.Attribute) and name_of(node.value) == "Verdict"
        if called in MADE_BY_THE_VERIFIER or (is_verdict and node not in compared):
            lines.add(node.lineno)
        elif called.endswith(("Report", "replace")):
            lines |= {word.lineno for word in node.keywords if word.arg in DECIDED and not is_copy(word)}
        elif isinstance(node, ast.FunctionDef) and "verdict" in node.name:
            results = (
                part for part in ast.walk(node) if isinstance(part, ast.Constant) and part not in compared
            )
            lines |= {part.lineno for part in results if part.value in list(Verdict)}
    return sorted(lines)


def test_nothing_outside_the_verifier_decides():
    assert len(SOURCES) > 100
    found = [
        f"{path.relative_to(ROOT)}:{line}" for path in SOURCES for line in decisions(path.read_text("utf-8"))
    ]
    assert not found


@pytest.mark.parametrize(
    ("source", "decides"),
    [
        ("x = Verdict.OPTIMAL if gap < tol else None", True),
        ("x = dg.Verdict('optimal')", True),
        ("x = replace(report, verdict='optimal')", True),
        ("x = Report(problem=p, verdict=None, primal=total)", True),
        ("x = replace(report, dual=report.primal)", True),
        ("x = round_up(a + b)", True),
        ("def verdict(self): return 'optimal' if self.good else 'undecided'", True),
        ("x = report.verdict in (Verdict.OPTIMAL, Verdict.INFEASIBLE)", False),
        ("x = Report(problem=p, verdict=other.verdict, primal=None)", False),
        ("def has_verdict(self): return self.verdict == 'optimal'", False),
    ],
)
def test_the_search_tells_making_from_reading(source, decides):
    assert bool(decisions(source)) == decides
