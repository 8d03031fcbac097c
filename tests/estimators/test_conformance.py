"""scikit-learn's own checks of an estimator."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from dualgap.estimators import (
    LSSVC,
    SVC,
    SVR,
    KernelLogisticRegression,
    KernelRidge,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
    PlattSVC,
)

WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
SCALE = 'gamma="scale" ignores the weights, as in scikit-learn; these checks run below at a numeric gamma'
WITH_SCALE = [SVC, SVR, LSSVC, KernelLogisticRegression, PlattSVC, NuSVC, NuSVR, OneClassSVM]


def excuses(estimator):
    own = (
        {"check_class_weight_classifiers": "ignored, as in scikit-learn"} if type(estimator) is NuSVC else {}
    )
    return own | (dict.fromkeys(WEIGHT_CHECKS, SCALE) if getattr(estimator, "gamma", None) == "scale" else {})


@parametrize_with_checks(
    [*(kind() for kind in WITH_SCALE), KernelRidge(), LinearSVC(), LinearSVR()],
    expected_failed_checks=excuses,
)
@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", WITH_SCALE)
@pytest.mark.parametrize("name", WEIGHT_CHECKS)
def test_the_excused_checks_pass_at_a_numeric_gamma(kind, name):
    from sklearn.utils import estimator_checks

    feasible = {"nu": 0.3} if kind is NuSVC else {}
    getattr(estimator_checks, name)(kind.__name__, kind(gamma=0.3, **feasible))
