import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap.fitted.pairs import Labels, check_classes, pair_problems
from dualgap.fitted.predictor import Predictor
from dualgap.fitted.reports import Reports
from dualgap.fitted.voting import log_probabilities, winners

X = np.array([[0.0], [10], [2], [4], [12], [6]])
LABELS = Labels(("a", "B", "c"), np.array([0, 2, 0, 1, 2, 1]))


def solved(X, **settings):
    rows, problems = zip(*pair_problems(X, LABELS, model="hard-svm", **settings), strict=True)
    return rows, Reports(map(dg.solve, problems))


def test_the_later_class_of_each_pair_is_positive():
    rows, reports = solved(X)
    assert [part.tolist() for part in rows] == [[0, 2, 3, 5], [0, 1, 2, 4], [1, 3, 4, 5]]
    assert [report.problem.classes for report in reports] == [("a", "B"), ("a", "c"), ("B", "c")]
    assert [report.w[0] for report in reports] == pytest.approx([1, 1 / 4, 1 / 2])


def test_the_reports_bound_the_sum_of_the_optima():
    _, reports = solved(X)
    assert reports.verdict == "optimal"
    assert 21 / 32 - 1e-9 < reports.dual <= 21 / 32 <= reports.primal < 21 / 32 + 1e-9


def test_the_reason_names_the_pair_that_fails():
    _, reports = solved(np.array([[0.0], [10], [2], [4], [5], [6]]))
    assert reports.verdict == "infeasible" and reports.primal is None
    assert "1 of the 3" in reports.reason and "'B' against 'c'" in reports.reason


@pytest.mark.parametrize("is_gram", [False, True])
def test_features_and_their_gram_matrix_predict_alike(is_gram):
    data, new = (X @ X.T, np.array([[1.0], [5], [9]]) @ X.T) if is_gram else (X, np.array([[1.0], [5], [9]]))
    rows, reports = solved(data, kernel="precomputed" if is_gram else None)
    predictor = Predictor.of(rows, reports, data, is_gram=is_gram)
    expected = [[-2, -1.25, -3.5], [2, -0.25, -1.5], [6, 0.75, 0.5]]
    assert predictor.scores(new) == pytest.approx(np.array(expected), abs=1e-6)
    assert predictor.winners(new, 3).tolist() == [0, 1, 2]


@pytest.mark.parametrize("kernel", [None, dg.Gaussian(0.1)])
def test_a_widened_predictor_is_that_of_rows_padded_with_zeros(kernel):
    wide, new = np.pad(X, ((0, 0), (0, 2))), sparse.csr_array([[3.0, 1, 2]])
    narrow, padded = (Predictor.of(*solved(data, kernel=kernel), data, is_gram=False) for data in (X, wide))
    assert narrow.widened(3).scores(new) == pytest.approx(padded.scores(new), abs=1e-6)


def test_each_rule_settles_a_circle_of_votes_in_its_own_way():
    scores = np.array([[1.0, -3, 0.5], [0.1, -0.1, 3]])  # 1 beats 0, 0 beats 2, and 2 beats 1
    assert winners(scores, 3).tolist() == [0, 0]
    assert winners(scores, 3, "votes-then-scores").tolist() == [0, 2]
    assert winners(scores, 3, "coupling").tolist() == [1, 2]


def test_a_score_of_zero_goes_to_the_earlier_class_unless_asked():
    assert winners(np.zeros((1, 3)), 3).tolist() == [0]
    assert winners(np.zeros((1, 3)), 3, zero_is_later=True).tolist() == [2]


def test_odds_that_agree_give_their_probabilities_back():
    odds = np.log([[3 / 5, 2 / 5, 2 / 3]])
    assert np.exp(log_probabilities(odds, 3))[0] == pytest.approx([0.5, 0.3, 0.2])


@pytest.mark.parametrize(
    ("classes", "weights", "message"),
    [
        (("a",), None, "only one class"),
        (tuple(range(201)), None, "limit is 200"),
        ((1.0, 2.0, 2.5), None, "do not look like classes"),
        (("a", "b"), np.array([1.0, 0]), "'b' has the weight 0"),
    ],
)
def test_labels_that_cannot_be_trained_on_are_refused(classes, weights, message):
    with pytest.raises(dg.InputError, match=message):
        check_classes(Labels(classes, np.arange(len(classes))), weights, "the target has some", "advice")
