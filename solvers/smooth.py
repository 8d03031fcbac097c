from dualgap.solvers.newton import candidates  # noqa: F401  # SHIM
