"""The least-squares SVM: kernel ridge regression on labels of ±1."""

from dualgap.formulations.kernel_ridge import FORMS, dual

__all__ = ["FORMS", "dual"]
