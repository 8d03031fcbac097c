"""A report on a cvxpy problem as text, a frame, JSON, LaTeX, a page and a pickle."""

import json
import pickle
import shutil
import subprocess
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import dualgap as dg

AWKWARD = r"<b>a&b</b> $\input{x}_1% #^~"


def rejected(name="x", label="limit"):
    """The optimum is 8 at (1, 0). `program-report-1.pickle` holds this report."""
    x = cp.Variable(2, name=name)
    constraints = [(x[0] + x[1] <= 1).set_label(label), x >= 0]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - [3, -2])), constraints)
    problem.solve(solver="CLARABEL")
    return dg.check(problem, values={x: [1.5, 0]})


def every_kind():
    x, y, S = cp.Variable(2), cp.Variable(), cp.Variable((2, 2), PSD=True)
    cones = cp.Problem(cp.Minimize(y + cp.trace(S)), [cp.SOC(y, x - 1), cp.ExpCone(x[0], 1, 1), S[0, 1] == 1])
    return {
        "optimal": dg.verify(cones, exact=True),
        "not-optimal": rejected(AWKWARD, AWKWARD),
        "undecided": dg.verify(cones, max_time=0),
        "infeasible": dg.verify(cp.Problem(cp.Minimize(y), [cp.SOC(1, x), x >= 1])),
        "unbounded": dg.verify(cp.Problem(cp.Minimize(y), [x >= y])),
    }


@pytest.mark.parametrize(("verdict", "report"), every_kind().items(), ids=lambda value: str(value)[:11])
def test_every_verdict_in_every_form(verdict, report, tmp_path):
    assert str(report).startswith(f"{verdict}: ") and f"<strong>{verdict}: " in report._repr_html_()
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["verdict"] == verdict
    assert {"name", "entry", "value", "stationarity"} <= set(report.to_frame())
    dg.write_page(report, tmp_path / "page.html")
    assert f"<b>{verdict}: </b>" in (tmp_path / "page.html").read_text("utf-8")
    again = pickle.loads(pickle.dumps(report))
    assert str(again) == str(report) and again.to_dict() == report.to_dict()


def test_the_answer_comes_first():
    assert str(rejected()).splitlines()[:3] == [
        "not-optimal: it misses limit (x[0] + x[1] <= 1.0), by 0.5 (0.2 of its terms); "
        "2 conditions fail in all",
        "x = (1.5, 0)",
        "minimize sum_squares(x - [ 3. -2.]); 2 unknowns, 2 constraints",
    ]


def test_the_frame_is_worst_first():
    frame = rejected().to_frame()
    assert frame[["name", "entry"]].values.tolist()[:2] == [["limit", ""], ["x", "0"]]
    assert frame.loc[0, ["multiplier", "primal_feasibility", "complementary_slackness"]].tolist() == [
        4,
        0.5,
        2,
    ]
    assert frame.loc[1, ["value", "stationarity"]].tolist() == [1.5, 1] and len(frame) == 5


def test_json_is_by_name():
    content = rejected().to_dict()
    assert (content["bounds"], content["values"], content["sense"]) == ([8, 8], {"x": [1.5, 0]}, "minimize")
    assert content["multipliers"] == {"limit": 4, "constraints[1]": [0, 8]}
    assert content["residuals"]["variables"] == {"x": {"stationarity": [1, 0]}}
    assert content["kkt"]["complementary_slackness"] == 2


def test_variables_of_one_name_stay_apart():
    a, b, c = (cp.Variable(name=name) for name in ("x", "x", "x (2)"))
    report = dg.verify(cp.Problem(cp.Minimize(a + b + c), [a >= 1, b >= 2, 3 * c >= 1]), exact=True)
    assert report.to_dict()["exact"]["values"] == {"x": "1", "x (3)": "2", "x (2)": "1/3"}
    assert "exact optimum: 10/3" in str(report)


@pytest.mark.parametrize("matrix", [np.full((40, 40), 0.123456), sparse.eye_array(40) * 0.123456])
def test_large_data_and_many_constraints_stay_short(matrix):
    x = cp.Variable(40, name="x")
    problem = cp.Problem(cp.Minimize(cp.sum(matrix @ x)), [x[n] >= 1 for n in range(40)])
    text = str(dg.check(problem, values={x: np.zeros(40)}))
    assert "[…] @ x" in text and "and 33 more, in report.faults" in text and text.count("\n") < 45


def test_names_stay_text(tmp_path):
    report = rejected(AWKWARD, AWKWARD)
    dg.write_page(report, tmp_path / "page.html")
    for html in (report._repr_html_(), (tmp_path / "page.html").read_text("utf-8")):
        assert "<b>a&" not in html and "&lt;b&gt;a&amp;b" in html
    assert r"\input" not in report.latex and r"\$\textbackslash{}input\{x\}\_1\% \#" in report.latex


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(tmp_path):
    reports = [*every_kind().values(), dg.verify(dg.soft_svm([[0], [1]], [-1, 1]), exact=True)]
    body = "\n\n".join(report.latex for report in reports)
    (tmp_path / "a.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}", "utf-8"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True, capture_output=True)


def test_a_pickle_of_version_1(tmp_path):
    report = pickle.loads(Path(__file__).with_name("program-report-1.pickle").read_bytes())
    (x,), (limit, _) = report.problem.variables(), report.problem.constraints
    assert report.reason == rejected().reason and report.to_frame().equals(rejected().to_frame())
    assert (
        report.values[x].tolist() == [1.5, 0] and report.kkt.constraints[limit]["primal_feasibility"] == 0.5
    )
    with pytest.raises(dg.InputError, match="not its proof"):
        dg.write_certificate(report, tmp_path / "proof.json")
    with pytest.raises(dg.InputError, match="a later dualgap"):
        report.__setstate__({"version": 2})
