"""A printed optimum, bound or gap says no more than was proved."""

import math
import re
from decimal import Decimal
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dualgap as dg
from dualgap.verifier import lower_text, proved_range, proved_value, upper_text
from dualgap.verifier.rounding.arithmetic import in_float64
from tests.examples import SIX_X, SIX_Y, random_data

floats = st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (0.0, 0.0, "0"),
        (99.9999999999, 100.00000001, "100"),
        (F(1, 3), F(1, 3), "0.333333333"),
        (1.2345671, 1.2345674, "1.234567"),
        (1.2345671, 1.2345679, "1.23457"),
        (F("1.234561"), F("1.234569"), "between 1.234561 and 1.234569"),
        (F(4, 3), F(5, 3), "between 1.33333333 and 1.66666667"),
        (F(-5, 3), None, "at least -1.66666667"),
        (-math.inf, F(1, 3), "at most 0.333333334"),
        (None, None, "unknown"),
        (math.inf, math.inf, "unknown"),
    ],
)
def test_only_shared_digits_stand_for_the_optimum(low, high, words):
    assert proved_value(low, high) == words


def test_fewer_digits_can_be_asked_for():
    assert proved_value(1.231, 1.234, 3) == "1.23"
    assert proved_value(1.231, 1.236, 3) == proved_range(1.231, 1.236, 3) == "between 1.23 and 1.24"
    assert (lower_text(None), upper_text(math.inf)) == ("none", "inf")


@given(floats, st.integers(1, 17))
def test_bounds_are_rounded_outward_by_less_than_a_unit(value, digits):
    low, high = F(lower_text(value, digits)), F(upper_text(value, digits))
    assert low <= value <= high
    assert high - low <= abs(F(value)) * F(10) ** (1 - digits)


@pytest.mark.parametrize("value", [1e-5, 1.5e-4, -0.25, 120000.0, 123456789.0, 1e9, 2.5e-300, 1e200])
def test_the_layout_is_that_of_a_float(value):
    assert proved_value(value, value) == f"{value:.9g}"


def assert_true_of(text, optimum):
    """Whatever follows "the optimum is" holds of the exact optimum, and so do the table's two bounds."""
    claims = re.findall(r"the optimum is (?:between ([\d.e+-]+) and )?([\d.e+-]+)", text)
    assert claims
    for low, number in claims:
        half_a_unit = F(10) ** Decimal(number).as_tuple().exponent / 2
        assert F(low) <= optimum <= F(number) if low else abs(F(number) - optimum) <= half_a_unit
    for high, low in re.findall(r"bound +≤ ([\d.e+-]+) +≥ ([\d.e+-]+)", text):
        assert F(low) <= optimum <= F(high)


@pytest.mark.parametrize("decimals", [2, 3, 4, 6, 12])
def test_a_rounded_right_answer_is_told_only_true_digits(decimals):
    X, y = random_data("soft-svm", 3, N=10)
    problem = dg.soft_svm(X, y, C=0.5)
    best = dg.solve(problem, exact=True)
    report = dg.check(problem, alpha=best.alpha.round(decimals), tol=0.05)
    assert report.verdict == "optimal"
    assert_true_of(str(report), best.exact.objective)
    assert float(report.reason.split()[-1]) >= report.relative_gap


def test_a_loose_proof_does_not_call_its_b_the_optimums():
    problem = dg.soft_svm(SIX_X, SIX_Y)
    alpha = np.array([0, 0.625, 1, 1, 0.625, 0])
    assert "(unique)" in str(dg.check(problem, alpha=alpha, w=[0.5]))
    assert "the best for this w is" in str(dg.check(problem, alpha=alpha, w=[0.501], tol=0.01))


@pytest.mark.parametrize("settings", [{}, {"tol": 0.5}, {"max_time": 0}])
def test_the_count_of_mistakes_is_told_only_true_digits(settings):
    assert_true_of(dg.solve(dg.mistake_count(SIX_X, SIX_Y, C=1), **settings).reason, F(17, 8))


def test_the_gain_from_a_better_intercept_is_told_within_its_bounds():
    """Far from the origin, float64 leaves the objective at the better b open in its fifth digit."""
    problem = dg.soft_svm(np.add(SIX_X, 2.0**36), SIX_Y)
    report = dg.check(problem, alpha=[0, 0.625, 1, 1, 0.625, 0], w=[0.5], b=-(2.0**35))
    low, high = re.search(r"objective to between (\S+) and (\S+)", report.faults[0].message).groups()
    assert F(low) < F(25, 8) < F(high)


def test_an_interval_is_widened_to_floats():
    low, high = in_float64(F(1, 3), F(1, 3))
    assert low < F(1, 3) < high == float(high) and low == float(low)
