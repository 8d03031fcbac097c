"""Whatever state the processor and the libraries are in, a bound is true or absent."""

from fractions import Fraction as F

import numpy as np
import pytest

import dualgap as dg
from benchmarks.oracle import Oracle, exact
from benchmarks.processor import CAN_SET_MODES, MODES, processor_mode
from dualgap.core.candidate import Candidate
from dualgap.verifier import certify, evidence
from dualgap.verifier.batch import prove_many
from dualgap.verifier.corollaries.calibration import sigmoid_radius
from dualgap.verifier.corollaries.certainty import score_bounds
from dualgap.verifier.rounding import probe
from dualgap.verifier.rounding.arithmetic import round_up
from tests.examples import SIX_X, SIX_Y

needs_modes = pytest.mark.skipif(not CAN_SET_MODES, reason="needs x86-64 with glibc")
BETA = np.array([0, -0.625, 1, -1, 0.625, 0])


@needs_modes
@pytest.mark.parametrize("seed", range(10))
def test_an_x87_unit_cut_to_53_bits_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    problem = dg.svr(rng.normal(size=(14, 2)), 1e6 + rng.normal(size=14))
    best, oracle = dg.solve(problem, exact=True).point, Oracle(problem)
    optimum = oracle.primal(best)[0]
    assert optimum == oracle.dual(exact(best.beta))
    with processor_mode("53-bits"):
        report = dg.solve(problem)
    assert (report.verdict, report.arithmetic) == ("optimal", "double-double")
    assert report.dual <= optimum <= report.primal


@needs_modes
@pytest.mark.parametrize("kernel", [None, dg.Polynomial(1, 1, 0), np.outer(SIX_X, SIX_X)])
@pytest.mark.parametrize("mode", [name for name in MODES if name != "53-bits"])
def test_another_mode_leaves_only_exact_arithmetic(mode, kernel, monkeypatch):
    problem = dg.soft_svm(SIX_X, SIX_Y, kernel=kernel)
    with processor_mode(mode):
        report = certify(problem, Candidate(BETA))
        many = prove_many(problem, BETA[None], np.ones(1), np.ones((1, 6)))
        monkeypatch.setattr(evidence, "MAX_EXACT_WORK", 0)
        large = certify(problem, Candidate(BETA))
        above = round_up(F(1, 10**315))
    assert (report.verdict, report.arithmetic, report.primal, report.dual) == (
        "optimal",
        "exact",
        3.125,
        3.125,
    )
    assert (many.gap[0], many.dual[0], many.radius.min()) == (np.inf, -np.inf, np.inf)
    assert many.primal[0] == np.inf
    assert (large.verdict, large.primal, large.dual) == ("undecided", None, None)
    assert ("round to nearest" if "round" in mode else "subnormal") in large.reason
    assert above >= F(1, 10**315)
    assert probe.arithmetic_fault() is None


@pytest.mark.parametrize("factor", [1 + 2.0**-49, 1 - 2.0**-49, np.nan])
@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "matmul"])
def test_a_poor_library_is_noticed(name, factor, monkeypatch):
    function = getattr(np, name)
    monkeypatch.setattr(probe, "_library_fault", probe._library_fault.__wrapped__)
    assert probe.arithmetic_fault() is None
    monkeypatch.setattr(np, name, lambda *arguments: function(*arguments) * factor)
    assert ("BLAS" if name == "matmul" else f"{name} is off") in probe.arithmetic_fault()


@pytest.mark.parametrize("factor", [1 + 2.0**-20, 1 - 2.0**-20, np.nan])
@pytest.mark.parametrize("name", ["exp", "matmul"])
def test_a_poor_float32_is_noticed(name, factor, monkeypatch):
    function, factors = getattr(np, name), iter([factor])

    def poor(*arguments, **options):
        result = function(*arguments, **options)
        if result.dtype == np.float32:
            result.flat[-1] *= next(factors, 1)  # one entry of one call
        return result

    assert probe.has_true_float32.__wrapped__()
    monkeypatch.setattr(np, name, poor)
    assert not probe.has_true_float32.__wrapped__()


def test_what_follows_from_a_gap_needs_sound_arithmetic_too(monkeypatch):
    report, y = dg.solve(dg.soft_svm(SIX_X, SIX_Y)), np.array(SIX_Y)
    sigmoid = 1e-9, 0, report.scores / 1e3, (report.scores / 1e3,) * 2, 0.5 + 0 * y, np.full(6, 1 / 6)

    def upper_ends():
        return score_bounds(report)[1][0], sigmoid_radius(*sigmoid)

    assert np.isfinite(upper_ends()).all()
    monkeypatch.setattr(probe, "_mode_fault", lambda: "a fault")
    assert upper_ends() == (np.inf,) * 2
