from dualgap.solvers.decomposition.neighbours import Neighbours, Point  # noqa: F401  # SHIM
