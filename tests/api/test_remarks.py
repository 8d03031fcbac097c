import numpy as np
import pytest
from scipy import sparse

import dualgap as dg

# w = 2/3 and b = −1, so α = 2/9 on both samples.
PAIR = dg.soft_svm([[0], [3]], [-1, 1], C=1)
# The same, with the second sample twice: the two copies share its 2/9 in any way.
TWINS = {"X": [[0], [3], [3]], "y": [-1, 1, 1], "C": 1}


def says(report, words):
    return any(words in note for note in report.notes) and words in " ".join(str(report).split())


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [
        ({"alpha": [0.222, 0.222]}, True),
        ({"w": [0.667], "b": -1}, True),
        ({"alpha": [0.2222, 0.2222], "w": [0.67], "b": -1}, True),
        ({"alpha": [0.224, 0.224]}, False),
        ({"alpha": [0.222, 0.222], "w": [0.7], "b": -1}, False),
        ({"w": [0.667], "b": -1.01}, False),
    ],
)
def test_a_rounded_optimum_is_rejected_but_called_right_to_its_digits(answer, is_right):
    report = dg.check(PAIR, **answer)
    assert report.verdict == "not-optimal"
    assert says(report, "right to the digits typed") == is_right


def test_any_of_the_optimal_answers_may_be_the_one_that_was_rounded():
    problem = dg.soft_svm(**TWINS)
    assert says(dg.check(problem, alpha=[0.222, 0.022, 0.2]), "right to the digits typed")
    assert not says(dg.check(problem, alpha=[0.222, 0.032, 0.2]), "right to the digits typed")


@pytest.mark.parametrize(
    ("problem", "is_unique"),
    [
        (PAIR, True),
        (dg.soft_svm(**TWINS), False),
        (dg.soft_svm(**TWINS | {"X": sparse.csr_array(TWINS["X"])}), False),
        (dg.soft_svm(**TWINS, kernel=dg.Gaussian(1)), False),
        (dg.soft_svm(**TWINS, kernel=dg.Polynomial(2, 1, 1)), False),
        (dg.soft_svm(**TWINS, sample_weight=[1, 1, 0]), True),
        (dg.squared_hinge(**TWINS), True),
        (dg.hard_svm([[0, 0], [0, 1], [2, 0], [2, 1]], [-1, -1, 1, 1]), False),
        # All four are on the margin, but the two classes overlap in one point alone.
        (dg.hard_svm([[0, 0], [0, 1], [2, 1], [2, 2]], [-1, -1, 1, 1]), True),
        (dg.soft_svm([[0], [3], [3 + 1e-9]], [-1, 1, 1], C=1), True),
        (dg.svr([[0], [1], [2]], [0, 1, 2], C=10, epsilon=0), False),
        (dg.svr([[0], [1], [2]], [0, 1, 2], C=10, epsilon=0.25), True),
    ],
)
def test_it_says_that_alpha_is_not_unique_just_where_that_is_so(problem, is_unique):
    best = dg.solve(problem)
    for report in (dg.check(problem, beta=best.point.beta, tol=1e-7), dg.check(problem, beta=0 * best.beta)):
        assert says(report, "α is not unique") != is_unique


def test_an_optimal_alpha_at_either_end_gets_the_note():
    for alpha in ([2, 2, 0], [2, 0, 2], [2.0001, 1, 1.0001]):
        report = dg.check(dg.soft_svm(**TWINS), alpha=np.array(alpha) / 9, tol=1e-3)
        assert report.verdict == "optimal"
        assert says(report, "rows 1, 2")
