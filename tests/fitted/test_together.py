"""Pairs that are solved together, against the same pairs solved one at a time."""

import dataclasses
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import dualgap as dg
from dualgap.cli import main
from dualgap.estimators import SVC, pairwise, probabilistic
from dualgap.fitted import together
from dualgap.solvers.decomposition import many_small

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
RANDOM = np.random.default_rng(0)
Y = RANDOM.permutation(np.repeat(np.arange(5), [8, 20, 1, 12, 9]))
X = RANDOM.normal(size=(5, 3))[Y] + RANDOM.normal(size=(len(Y), 3))
WEIGHTS = np.where(Y == 2, 1, RANDOM.integers(0, 4, len(Y)) / 3)


def were_together(model):
    return [report.route[0].step == "all pairs in one pass" for report in model.certificate_]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "settings",
    [
        {"C": 100},
        {"kernel": "linear", "class_weight": "balanced"},
        {"kernel": "poly", "coef0": 1},
        {"C": 1e-3},
    ],
    ids=str,
)
def test_the_model_is_that_of_the_ordinary_route(monkeypatch, settings, form):
    model = SVC(**settings, probability=True, random_state=0, decision_function_shape="ovo")
    fast = pickle.loads(pickle.dumps(model.fit(form(X), Y, WEIGHTS)))
    monkeypatch.setattr(pairwise, "solve_together", lambda *given: {})
    monkeypatch.setattr(probabilistic, "held_out_scores", lambda *given: {})
    slow = model.fit(form(X), Y, WEIGHTS)
    assert all(were_together(fast)) and not any(were_together(slow))
    assert_allclose(fast.decision_function(X), slow.decision_function(X), atol=1e-7)
    assert_allclose(fast.intercept_range_, slow.intercept_range_, atol=1e-7)
    assert_allclose(fast.predict_proba(X), slow.predict_proba(X), atol=1e-6)
    for one, other in zip(fast.certificate_, slow.certificate_, strict=True):
        assert one.dual <= other.primal and other.dual <= one.primal and one.relative_gap <= 1e-9


def test_a_pairs_report_is_whole_when_it_is_asked_for():
    report = SVC(gamma=0.5).fit(X, Y).certificate_[2]
    rows = np.isin(Y, (0, 3))
    direct = dg.solve(dg.soft_svm(X[rows], Y[rows], kernel=dg.Gaussian(0.5)))
    assert isinstance(report, dg.Report) and report.problem.classes == (0, 3)
    assert report.to_dict().keys() == direct.to_dict().keys() and report.support == direct.support
    assert_allclose(report.to_frame()["slack"], direct.slack, atol=1e-9)
    assert report.w_norm == pytest.approx(direct.w_norm) and 0 <= report.rounding <= report.gap
    assert str(report).startswith("optimal: the optimum is") and max(report.kkt.values()) < 1e-9
    changed = pickle.loads(pickle.dumps(dataclasses.replace(report, notes=("seen",))))
    assert_array_equal(changed.scores, report.scores)


def test_a_wrong_proposal_is_never_believed(monkeypatch):
    right, solve = SVC().fit(X, Y), many_small.solve_small

    def spoiled(gram, fits):
        return solve(gram, fits) * np.where(np.arange(len(fits.rows)) % 2, 0.999, 1)[:, None]

    monkeypatch.setattr(many_small, "solve_small", spoiled)
    model = SVC().fit(X, Y)
    assert were_together(model) == [True, False] * 5
    assert_allclose(model.dual_coef_, right.dual_coef_, atol=1e-7)


def test_groups_cover_each_pair_once_and_leave_out_a_large_class(monkeypatch):
    right = SVC().fit(X, Y)
    monkeypatch.setattr(together, "CLASS_ROWS", 15)
    monkeypatch.setattr(together, "GROUP_ROWS", 12)
    model = SVC().fit(X, Y)
    assert were_together(model)[:7] == [False, True, True, True, False, False, False]
    assert_allclose(model.dual_coef_, right.dual_coef_, atol=1e-7)


def test_forty_tiny_classes_need_no_ordinary_solve():
    rows, y = np.random.default_rng(0).normal(size=(200, 10)), np.arange(200) % 40
    model = SVC().fit(rows, y)
    assert model.certificate_.verdict == "optimal" and all(were_together(model))


def test_the_command_solves_many_classes_together_and_its_file_is_audited(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows, y = np.random.default_rng(0).normal(size=(54, 3)), np.arange(54) % 9
    np.savetxt("rows.csv", np.column_stack([rows, y]), delimiter=",")
    for kernel in ("gaussian", "linear"):
        assert main(["fit", "rows.csv", "--kernel", kernel, "--save", "model", "--json"]) == 0
        found = json.loads(capsys.readouterr().out)
        assert {pair["route"][0]["step"] for pair in found["pairs"]} == {"all pairs in one pass"}
        assert main(["fit", "rows.csv", "--kernel", kernel, "--max-time", "600", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["primal"] == pytest.approx(found["primal"], rel=1e-9)
        assert main(["audit", "model", "rows.csv"]) == 0
        capsys.readouterr()
