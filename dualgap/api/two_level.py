from dualgap.api.calibration import FOLDS  # noqa: F401  # SHIM
from dualgap.api.platt import PlattReport  # noqa: F401  # SHIM
