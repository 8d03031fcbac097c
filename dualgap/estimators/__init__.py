"""scikit-learn estimators whose every fit comes with a proof.

`SVC`, `SVR` and `KernelRidge` take the place of scikit-learn's: the same parameters, defaults and fitted
attributes. All six add `certificate_`, `intercept_range_`, `warm_start` and `predict_certain`, and raise a
`ConvergenceWarning` wherever the verdict is not `optimal`.

They build on fitted/, and may import what is below it.
"""

from dualgap.estimators.nu import NuSVC, NuSVR, OneClassSVM
from dualgap.estimators.probabilistic import KernelLogisticRegression, PlattSVC
from dualgap.estimators.regression import SVR, KernelRidge
from dualgap.estimators.voting import LSSVC, SVC

__all__ = [
    "LSSVC",
    "SVC",
    "SVR",
    "KernelLogisticRegression",
    "KernelRidge",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "PlattSVC",
]
