"""`scoring` and `class_weight`, against scikit-learn's search on the same folds."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_predict
from sklearn.svm import SVC, SVR

import dualgap as dg
from tests.selection.refits import sample

GRID = {"C": [0.3, 3], "gamma": [0.5]}


def rare(N=100, positives=8, labels=(0, 1)):
    X, values = sample(N, 0)
    return X, np.array(labels)[1 * (values >= np.sort(values)[-positives])]


@pytest.mark.parametrize(
    ("data", "scoring", "class_weight"),
    [
        (rare(), "roc_auc", "balanced"),
        (rare(), "average_precision", None),
        (rare(labels=(2, 1)), "f1", {1: 5}),
        (rare(labels=("ok", "fraud")), "balanced_accuracy", "balanced"),
        (sample(60, 3), "f1_macro", {0: 3}),
        (sample(60, 3), "top_k_accuracy", "balanced"),
        (sample(60, 0), "r2", None),
    ],
)
def test_scores_are_those_of_grid_search(data, scoring, class_weight):
    name, peer = (
        ("svr", SVR(tol=1e-9)) if scoring == "r2" else ("soft-svm", SVC(tol=1e-9, class_weight=class_weight))
    )
    result = dg.select(
        *data, model=name, kernel="rbf", **GRID, cv=3, scoring=scoring, class_weight=class_weight
    )
    search = GridSearchCV(peer, GRID, scoring=scoring, cv=result.folds).fit(*data)
    assert result.verdict == "optimal"
    np.testing.assert_allclose(
        [cell.score for cell in result.cells], search.cv_results_["mean_test_score"], atol=1e-5
    )
    assert result.best["C"] == search.best_params_["C"]
    assert f"the highest {scoring}" in result.reason
    if scoring != "r2":
        np.testing.assert_array_equal(result.predict(data[0]), search.predict(data[0]))


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_leave_one_out_pools_the_scores_of_true_refits(class_weight):
    X, y = sample(30)
    y[:5] = 0
    result = dg.select(
        X, y, kernel="rbf", C=1, gamma=0.5, cv="loo", scoring="roc_auc", class_weight=class_weight
    )
    peer = SVC(gamma=0.5, tol=1e-9, class_weight=class_weight)
    scores = cross_val_predict(peer, X, y, cv=LeaveOneOut(), method="decision_function")
    assert result.best.score == pytest.approx(roc_auc_score(y, scores))
    np.testing.assert_array_equal(result.best.predictions, scores > 0)
    assert result.best.is_bound == (class_weight is None)


def test_a_best_cell_that_never_predicts_the_rare_class_is_called_a_constant():
    X, y = rare(positives=4)
    result = dg.select(X, y, C=[0.001, 0.01], cv=4)
    assert not result.beats_constant and not result.to_dict()["beats_constant"]
    assert "no better than a constant" in result.reason
    assert "always predicting 0 gives 0.04" in str(result)
    advised = dg.select(X, y, C=[0.001, 0.1], cv=4, scoring="balanced_accuracy", class_weight="balanced")
    assert advised.beats_constant and "constant" not in str(advised)
    noise = np.random.default_rng(1).normal(size=100)
    assert not dg.select(X, noise, model="ridge", C=1).beats_constant


def test_a_checkpoint_keeps_the_scores_and_knows_its_class_weights(tmp_path):
    def search(**more):
        return dg.select(*rare(), C=[1, 2], cv=2, checkpoint=tmp_path / "search", **more)

    assert search(scoring="roc_auc").to_dict() == search(scoring="roc_auc").to_dict()
    for other in ({"scoring": "f1"}, {"scoring": "roc_auc", "class_weight": "balanced"}):
        with pytest.raises(dg.InputError, match="other settings"):
            search(**other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "roc-auc"}, "such as roc_auc"),
        ({"scoring": "neg_log_loss"}, "probabilities"),
        ({"scoring": "roc_auc", "model": "svr"}, "use r2"),
        ({"scoring": "f1", "y": np.arange(100) % 3}, "f1_macro"),
        ({"scoring": "roc_auc", "cv": KFold(25)}, "fewer folds"),
        ({"class_weight": {2: 1}}, "the classes are 0"),
        ({"class_weight": {1: -1}}, "positive"),
        ({"class_weight": "auto"}, "balanced"),
        ({"class_weight": "balanced", "model": "svr"}, "for classifiers"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(dg.InputError, match=message):
        dg.select(**dict(zip("Xy", rare(), strict=True)) | options)
