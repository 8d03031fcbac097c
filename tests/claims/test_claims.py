import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap import claims
from dualgap.claims import CLAIMS, cases
from dualgap.claims.claim import tested as result_of
from dualgap.claims.outcomes import Refuted, Undecided, at_most
from dualgap.claims.samples import monotone_along
from dualgap.cli import main
from dualgap.core.kernels import KERNELS

NAMED = {claim.name: claim for claim in CLAIMS}


@pytest.fixture(scope="module")
def random_cases():
    return cases.cases_for(None, seed=0, trials=4)


def test_there_are_twenty():
    assert [claim.number for claim in CLAIMS] == list(range(1, 21)) and len(NAMED) == 20


@pytest.mark.parametrize("name", NAMED)
def test_it_holds_and_its_near_miss_does_not(name, random_cases):
    result = result_of(NAMED[name], random_cases)
    assert (result.holds, result.undecided) == (True, 0), result.detail
    assert result_of(NAMED[name], []).near_miss_refuted  # by its own counterexample, whatever the seed


@pytest.mark.parametrize(("name", "seed"), [("sparse-and-dense", 14), ("platt-scaling", 9)])
def test_rounding_on_tied_rows_decides_nothing(name, seed):
    result = NAMED[name].check(seed=seed)
    assert (result.holds, result.undecided) == (True, 0), result.detail


@pytest.mark.parametrize("model", ["soft-svm", "svr", "quantile", "one-class"])
def test_w_and_the_slack_are_monotone_along_a_path(model, random_cases):
    for case in random_cases:
        monotone_along(cases.certified_path(case.problem(model), 1e-3, 1e3))


def tampered(column, change, relative_gap=1e-15):
    """The path of the rows x = ±2, whose ‖w‖ rests at 1/2 and Σξ at 0 from C = 1/8 on, with other values."""
    path = replace(dg.path(dg.soft_svm([[2], [-2]], [1, -1]), C=(1, 1000)), relative_gap=relative_gap)
    path._curves[column] += change * np.linspace(0, 1, len(path._curves["C"]))
    return path


@pytest.mark.parametrize(
    ("column", "change", "relative_gap", "ending", "words"),
    [
        ("w_norm", -1e-6, 1e-15, Refuted, "falls as C grows"),  # a drift: no one step is past the allowance
        ("loss", 1e-6, 1e-15, Refuted, "rises with C"),
        ("w_norm", -2e-5, 1e-9, Undecided, "too rough"),  # each end may be √(2·gap) = 1.6e-5 off
        ("w_norm", -4e-5, 1e-9, Refuted, "falls as C grows"),
        ("loss", 1e-8, 1e-9, Undecided, "too rough"),
    ],
)
def test_a_wrong_path_is_refuted_past_what_its_gap_explains(column, change, relative_gap, ending, words):
    monotone_along(tampered(column, 0, relative_gap))
    with pytest.raises(ending, match=words):
        monotone_along(tampered(column, change, relative_gap))


def test_an_unproved_path_never_holds(monkeypatch):
    monkeypatch.setattr(cases, "SOLVE_SECONDS", 0)
    result = NAMED["monotone-in-c"].check(trials=1)
    assert result.status == "undecided" and "the path of soft-svm" in result.detail


def test_a_false_claim_fails_and_the_command_says_so(monkeypatch, capsys):
    claim = NAMED["loss-bounds"]
    false = replace(claim, _check=lambda case, **_: claim._check(case, **claim._wrong))
    monkeypatch.setattr(claims, "CLAIMS", (false,))
    assert main(["claims", "--trials", "1"]) == 1
    assert "loss-bounds FAILS: the cross-entropy is below" in capsys.readouterr().out


def test_a_check_that_cannot_fail_is_found_out(monkeypatch, capsys):
    monkeypatch.setattr(claims, "CLAIMS", (replace(CLAIMS[0], _check=lambda case, **_: None),))
    assert main(["claims", "--trials", "1"]) == 1
    assert "NOT REFUTED" in capsys.readouterr().out


def test_an_undecided_solve_never_holds(monkeypatch):
    monkeypatch.setattr(cases, "SOLVE_SECONDS", 0)
    result = NAMED["kkt"].check(trials=2)
    assert (result.holds, result.status, result.trials, result.undecided) == (None, "undecided", 0, 2)


@pytest.mark.parametrize(("excess", "ending"), [(3, Refuted), (1.5, Undecided), (np.nan, Undecided)])
def test_only_a_difference_past_the_solves_error_refutes(excess, ending):
    with pytest.raises(ending):
        at_most([0, excess], 1, "it differs", error=1)


@pytest.mark.parametrize(("x", "y"), [([0, 0, 0], [1, 1, -1]), ([0, 1, 2, 3, 4], [1, -1, 1, 1, -1])])
def test_the_leave_one_out_bound_needs_its_hypothesis(x, y):
    result = NAMED["leave-one-out-bound"].check(dg.soft_svm(np.array(x)[:, None], y, C=0.1))
    assert result.status == "not-applicable" and result.detail == "there is no free support vector"
    assert result.near_miss_detail == f"{len(x)} leave-one-out errors with {len(x) - 1} support vectors"


def test_a_subsample_is_small_seeded_and_keeps_a_rare_class():
    X = sparse.random_array((500, 10**6), density=1e-5, rng=0, format="csr")
    problem = dg.soft_svm(X, np.arange(500) == 77)
    first, again = (cases.cases_for(problem, 5, 12) for _ in range(2))
    assert len(first) == 3
    for case, other in zip(first, again, strict=True):
        assert case.labelled.X.shape == (60, 60) and case.labelled.y.max() == 1
        assert (case.labelled.X == other.labelled.X).all()


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_case_keeps_the_kernels_values_and_epsilon(kernel):
    X = np.random.default_rng(0).normal(size=(4, 300))
    problem = dg.soft_svm(X, [0, 1, 0, 1], kernel=kernel).with_parameters(epsilon=0.25)
    (case,) = cases.cases_for(problem, 0, 1)
    np.testing.assert_allclose(case.problem().gram(), problem.gram())
    assert (case.problem("svr").epsilon, case.problem().epsilon) == (0.25, 0)


def test_the_command_on_a_regression_file(tmp_path, capsys):
    (tmp_path / "line.csv").write_text("x,y\n1,1.5\n2,1.75\n3,3.5\n5,4.25\n6,7.5\n")
    assert main(["claims", str(tmp_path / "line.csv"), "--json", "--epsilon", "1/4"]) == 0
    out, err = capsys.readouterr()
    found = {claim["name"]: claim for claim in json.loads(out)["claims"]}
    assert "/20" in err and "epsilon = 0.25" in out and all(c["near_miss_refuted"] for c in found.values())
    assert (found["kkt"]["holds"], found["kkt"]["trials"]) == (True, 1)
    assert found["platt-scaling"]["holds"] is None and "two classes" in found["platt-scaling"]["detail"]


def test_of_several_classes_the_two_largest_are_taken(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(claims, "CLAIMS", (NAMED["constant-feature"],))
    (tmp_path / "three.csv").write_text("x,y\n1,a\n2,b\n3,b\n5,c\n6,c\n")
    assert main(["claims", str(tmp_path / "three.csv"), "--kernel", "rbf"]) == 0
    out = capsys.readouterr().out
    assert "'b' and 'c'" in out and "constant-feature does not apply: it is about the linear kernel" in out


@pytest.mark.parametrize(("words", "cause"), [(["-C", "2"], "need a FILE"), (["--trials", "0"], "1 or more")])
def test_refusals(words, cause, capsys):
    assert main(["claims", *words]) == 2 and cause in capsys.readouterr().err
