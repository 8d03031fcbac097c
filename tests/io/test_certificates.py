"""Every certificate that is written holds, and claims what its report claims."""

import json
from dataclasses import replace
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap.cli import main
from dualgap.core.kernels import KERNELS
from dualgap.core.models import CONVEX
from dualgap.io import certificates
from dualgap.verifier import recheck
from dualgap.verifier.programs.atom import Atom
from tests.examples import SIX_X, SIX_Y, random_data, random_problem
from tests.verifier.recheck.support import (
    BOUNDED,
    NAMES,
    bounds,
    certificate,
    places,
    programs,
    read,
    report_of,
    status,
    written,
)


def holding(report):
    """The content of its certificate, which must hold, with the report's bounds."""
    content = json.loads(written(report))
    assert status(content) == 0
    stated = getattr(report, "bounds", None) or (report.dual, report.primal)
    for claimed, end in zip(bounds(content), stated, strict=True):
        assert claimed is None if end is None else claimed == pytest.approx(end, rel=1e-13, abs=1e-30)
    return content


@pytest.mark.parametrize("name", NAMES)
def test_the_claim_is_the_reports(name):
    report = report_of(name)
    content = holding(report)
    assert report.verdict == ("optimal" if name in BOUNDED else name.split()[0])
    assert content["claim"] == (report.verdict if name.startswith(("infeasible", "unbounded")) else "bounds")
    if name in BOUNDED:
        low, high = bounds(content)
        assert 0 <= high - low <= report.tol * max(abs(low), abs(high))
    evidence = [holder[key] for holder, key in places([content["point"], content["multipliers"]])]
    assert all(str(Fraction(x)) == x for x in evidence if not isinstance(x, dict | list | None))


def test_every_atom_has_a_round_trip():
    def kinds(base):
        return {kind for child in base.__subclasses__() for kind in (child, *kinds(child))}

    used = {block["atom"]["name"] for name in programs() for block in certificate(name)["problem"]["blocks"]}
    assert used == {kind.__name__ for kind in kinds(Atom) if kind.value is not Atom.value}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("model", CONVEX)
def test_every_model_with_every_kernel_and_weights(model, kernel):
    weights = [0, 1, 2, 0.5, 1, 1, Fraction(1, 3), 1]
    holding(dg.solve(random_problem(model, 1, kernel, N=8, sample_weight=weights)))


def test_an_exact_optimum_has_equal_bounds():
    x = cp.Variable(name="x")
    assert holding(dg.verify(cp.Problem(cp.Maximize(x), [3 * x <= 1])))["bounds"] == ["1/3", "1/3"]
    report = dg.verify(dg.soft_svm(SIX_X, SIX_Y, C=Fraction(1, 3)), exact=True)
    assert bounds(holding(report)) == [report.exact.objective] * 2


def test_a_tiny_optimum_keeps_its_relative_gap():
    report = dg.solve(dg.logistic([[1e100], [-1e100], [3e100]], [1, -1, 1]))
    low, high = bounds(holding(report))
    assert 0 < high - low < report.tol * low < 1e-200


def test_numbers_of_thousands_of_digits():
    x, ratio = cp.Variable(330, name="x"), 1 + 2.0**-52
    chain = cp.Problem(cp.Minimize(x[-1]), [x[0] >= 1, x[1:] >= ratio * x[:-1]])
    content = json.loads(written(dg.verify(chain, exact=True)))
    assert status(content) == 0 and len(content["bounds"][0]) > 10_000
    assert recheck.numbers(content["bounds"]) == [Fraction(ratio) ** 329] * 2


def test_exact_sparse_and_supplied_data():
    X, y = random_data("soft-svm", 0, N=8)
    wide = sparse.csr_array(sparse.hstack([X, sparse.csr_array((8, 10**6))]))
    assert holding(dg.solve(dg.soft_svm(wide, y)))["problem"]["X"][0].keys() == {"x0", "x1", "x2"}
    thirds = [[Fraction(n, 3)] for (n,) in SIX_X]
    assert holding(dg.solve(dg.soft_svm(thirds, SIX_Y)))["problem"]["X"][2] == {"x0": "4/3"}
    whole = np.round(4 * X)
    for kernel in (whole @ whole.T, dg.Gaussian(0.5)(X, X), lambda A, B: np.exp(A @ B.T)):
        assert (
            holding(dg.solve(dg.soft_svm(X, y, kernel=kernel)))["problem"]["kernel"]["name"] == "precomputed"
        )


@pytest.mark.parametrize("kernel", KERNELS)
def test_inseparable_data_has_a_ray(kernel):
    report = dg.solve(dg.hard_svm([[0], [1], [1], [2]], [1, -1, 1, -1], kernel=kernel))
    assert holding(report)["claim"] == "infeasible"


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
def test_a_given_answer_that_misses_a_hard_margin_by_a_hair(kernel):
    problem = random_problem("hard-svm", 0, kernel, N=8)
    report = dg.check(problem, alpha=dg.solve(problem).alpha * (1 - 1e-11))
    assert report.verdict == "optimal"
    holding(report)


def test_a_wrong_answer_still_proves_its_bounds():
    report = dg.check(dg.soft_svm(SIX_X, SIX_Y), alpha=[0, 0.5, 0.5, 0, 0, 0])
    assert report.verdict == "not-optimal"
    holding(report)


def test_names_that_clash_are_told_apart():
    first, second, third = cp.Variable(name="x"), cp.Variable(name="x"), cp.Variable(name="1", nonneg=True)
    S = cp.Variable((2, 2), name="x" * 999, symmetric=True)
    problem = cp.Problem(cp.Minimize(first + second + third + cp.sum(S)), [first >= 1, second >= 2, S >= 1])
    content = holding(dg.verify(problem))
    assert [*content["point"].items()][:3] == [("x", "1"), ("x#2", "2"), ("1#2", "0")]
    assert [name[-6:] for name in content["point"]][3:] == ["x[0,0]", "x[0,1]", "x[1,1]"]
    assert "constraints[1]: 2 - x#2 <= 0" in "\n".join(read(content).problem.describe(None))


def refusals():
    A, p = np.random.default_rng(0).normal(size=(6, 2)), cp.Variable(6)
    ridge = cp.Problem(cp.Minimize(cp.quad_form(p, A @ A.T) + cp.sum_squares(p - 1)))
    return {
        "bound the variables of the quad_form": lambda: dg.verify(ridge),
        "not semidefinite.*use a built-in kernel": lambda: dg.solve(dg.soft_svm(A, SIX_Y, kernel=A @ A.T)),
        "pocket has no dual": lambda: dg.solve(dg.pocket(SIX_X, SIX_Y)),
        "holds no evidence": lambda: dg.Report(problem=dg.soft_svm(SIX_X, SIX_Y), verdict=None, reason=""),
        "wider than tol": lambda: replace(
            dg.solve(dg.soft_svm(SIX_X, SIX_Y)), point=report_of("ridge linear").point
        ),
        "not from a Problem": lambda: ridge,
    }


@pytest.mark.parametrize("message", refusals())
def test_a_refusal_says_why_and_leaves_the_old_file(message, tmp_path):
    (path := tmp_path / "proof.json").write_text("old")
    with pytest.raises(dg.InputError, match=message):
        dg.write_certificate(refusals()[message](), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("proof.json", "old")]


@pytest.mark.parametrize(
    ("module", "limit", "name"),
    [
        (certificates, "MAX_COEFFICIENTS", "lp"),
        (certificates, "MAX_COEFFICIENTS", "soft-svm linear"),
        (certificates, "MAX_KERNEL_WORK", "soft-svm gaussian"),
        (recheck, "MAX_KERNEL_ROWS", "soft-svm gaussian"),
        (recheck, "MAX_WORK", "lp"),
        (recheck, "MAX_BYTES", "lp"),
    ],
)
def test_a_size_past_a_limit_is_refused(module, limit, name, monkeypatch):
    report = report_of(name)
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(dg.LimitError, match="past the limit of 5"):
        written(report)


def test_the_command(tmp_path, capsys):
    dg.write_certificate(report_of("lp"), path := tmp_path / "proof.json")
    assert main(["recheck", "--help"]) == 0 and recheck.__file__ in capsys.readouterr().out
    assert main(["recheck", path]) == 0
    assert "\nPROVED: the optimum is exactly" in capsys.readouterr().out
    path.write_text(json.dumps(certificate("lp") | {"bounds": ["100", None]}))
    assert [main(["recheck", path, "--all"]), main(["recheck", tmp_path / "absent.json"])] == [1, 2]


def test_the_report_of_a_check_certifies_the_optimum():
    x = cp.Variable()
    report = dg.check(cp.Problem(cp.Minimize(x), [3 * x >= 1]), values={x: 1})
    assert report.verdict == "not-optimal" and holding(report)["claim"] == "bounds"
