"""scikit-learn estimators whose every fit comes with a proof.

Those that share a name with one of scikit-learn's take its place: the same parameters, defaults and fitted
attributes. All add `certificate_`, `slim`, `to_sklearn` and `predict_certain`, and raise a
`ConvergenceWarning` wherever the verdict is not `optimal`.

They build on fitted/, save through io/, and may import what is below those.
"""

from dualgap.estimators.linear import LinearSVC, LinearSVR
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
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "PlattSVC",
]
