"""Kernel machines that come with a proof: solvers propose, and an independent verifier decides.

Public: the names below, and the modules `estimators`, `plots`, `claims` and `testing`. The rest is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `import dualgap` stays instant.
_EXPORTS = {
    "dualgap.api.problems": [
        "hard_svm",
        "soft_svm",
        "svr",
        "squared_hinge",
        "one_class",
        "logistic",
        "kernel_logistic",
        "ridge",
        "kernel_ridge",
        "lssvm",
    ],
    "dualgap.api.other_models": ["platt", "mistake_count", "pla", "pocket"],
    "dualgap.api.forms": ["primal", "dual"],
    "dualgap.formulations.formulation": ["Formulation"],
    "dualgap.api.verifying": ["verify"],
    "dualgap.api.checking": ["check"],
    "dualgap.api.solving": ["solve"],
    "dualgap.derive.dualization": ["dualize", "Dualization"],
    "dualgap.derive.duals": ["check_dual"],
    "dualgap.derive.equivalence": ["check_equivalent"],
    "dualgap.derive.result": ["DerivationReport"],
    "dualgap.auditing.scikit": ["audit"],
    "dualgap.selection.search": ["select"],
    "dualgap.selection.result": ["Selection"],
    "dualgap.core.kernels": ["Linear", "Polynomial", "Gaussian"],
    "dualgap.core.errors": ["InputError", "LimitError"],
    "dualgap.core.problem": ["Problem"],
    "dualgap.core.report": ["Report", "Verdict"],
    "dualgap.report": ["write_page"],
    "dualgap.storage.file": ["save", "load"],
    "dualgap.storage.model": ["SavedModel"],
}
_MODULES = ("claims", "estimators", "plots", "testing")
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from dualgap.api.checking import check
    from dualgap.api.forms import primal, dual
    from dualgap.api.other_models import platt, mistake_count, pla, pocket
    from dualgap.api.problems import (
        hard_svm,
        soft_svm,
        svr,
        squared_hinge,
        one_class,
        logistic,
        kernel_logistic,
        ridge,
        kernel_ridge,
        lssvm,
    )
    from dualgap.api.solving import solve
    from dualgap.api.verifying import verify
    from dualgap.auditing.scikit import audit
    from dualgap.core.errors import InputError, LimitError
    from dualgap.core.kernels import Linear, Polynomial, Gaussian
    from dualgap.core.problem import Problem
    from dualgap.core.report import Report, Verdict
    from dualgap.report import write_page
    from dualgap.selection.result import Selection
    from dualgap.selection.search import select
    from dualgap.storage.file import load, save
    from dualgap.storage.model import SavedModel
    from dualgap.derive.dualization import Dualization, dualize
    from dualgap.derive.duals import check_dual
    from dualgap.derive.equivalence import check_equivalent
    from dualgap.derive.result import DerivationReport


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"dualgap.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'dualgap' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]
