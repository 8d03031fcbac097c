from dualgap.api.plans import SMALL, reference  # noqa: F401  # SHIM
