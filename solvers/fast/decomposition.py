from dualgap.solvers.decomposition import candidates  # noqa: F401  # SHIM
