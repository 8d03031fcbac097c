from dualgap.api.arguments import check_problem, tolerance  # noqa: F401  # SHIM
from dualgap.solvers.stages import fits_exact  # noqa: F401  # SHIM
