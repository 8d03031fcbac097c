"""Platt's probabilistic SVM: the soft-margin SVM, then logistic regression on its scores."""

import cvxpy as cp

from dualgap.core.numbers import Array
from dualgap.formulations import soft_svm
from dualgap.formulations.constants import named, sample_weights
from dualgap.formulations.formulation import Formulation


def sigmoid(scores: Array, targets: Array, weights: Array) -> Formulation:
    """min (1/N) Σ tₙ ln(1 + exp(−uₙ)) + (1 − tₙ) ln(1 + exp(uₙ)),  with uₙ = A·scoreₙ + B.

    With targets of 1 and 0 each term is the lecture's ln(1 + exp(−yₙuₙ)). It equals ln(1 + exp(uₙ)) − tₙuₙ.
    """
    A, B = cp.Variable(name="A"), cp.Variable(name="B")
    u, t = A * named(scores, "f") + B, named(targets, "t")
    errors = cp.logistic(u) - cp.multiply(t, u)
    return Formulation(cp.Minimize(sample_weights(weights) @ errors / named(weights.sum(), "N")))


FORMS = {"sigmoid": sigmoid, "svm": soft_svm.slack}
