from . import claims, estimators, plots, testing
from .api.checking import check
from .api.forms import dual, primal
from .api.other_models import mistake_count, pla, platt, pocket
from .api.paths.result import Path
from .api.paths.tracing import path
from .api.problems import (
    hard_svm,
    kernel_logistic,
    kernel_ridge,
    logistic,
    lssvm,
    nu_one_class,
    nu_svm,
    nu_svr,
    one_class,
    quantile,
    ridge,
    soft_svm,
    squared_hinge,
    svr,
)
from .api.solving import solve
from .api.verifying import verify
from .auditing.scikit import audit
from .core.errors import InputError, LimitError
from .core.kernels import Gaussian, Laplacian, Linear, Polynomial
from .core.problem import Problem
from .core.report import Report, Verdict
from .derive.dualization import Dualization, dualize
from .derive.duals import check_dual
from .derive.equivalence import check_equivalent
from .derive.result import DerivationReport
from .formulations.formulation import Formulation
from .io.certificates import write_certificate
from .io.stored.file import load, save
from .io.stored.model import SavedModel
from .render.page import write_page
from .selection.influence import influence
from .selection.result import Selection
from .selection.search import select
from .selection.study import Range
from .verifier.programs.report import ProgramReport

__version__: str
__all__ = [
    "DerivationReport",
    "Dualization",
    "Formulation",
    "Gaussian",
    "InputError",
    "Laplacian",
    "LimitError",
    "Linear",
    "Path",
    "Polynomial",
    "Problem",
    "ProgramReport",
    "Range",
    "Report",
    "SavedModel",
    "Selection",
    "Verdict",
    "audit",
    "check",
    "check_dual",
    "check_equivalent",
    "claims",
    "dual",
    "dualize",
    "estimators",
    "hard_svm",
    "influence",
    "kernel_logistic",
    "kernel_ridge",
    "load",
    "logistic",
    "lssvm",
    "mistake_count",
    "nu_one_class",
    "nu_svm",
    "nu_svr",
    "one_class",
    "path",
    "pla",
    "platt",
    "plots",
    "pocket",
    "primal",
    "quantile",
    "ridge",
    "save",
    "select",
    "soft_svm",
    "solve",
    "squared_hinge",
    "svr",
    "testing",
    "verify",
    "write_certificate",
    "write_page",
]
