from dualgap.solvers.threads import Team  # noqa: F401  # SHIM
