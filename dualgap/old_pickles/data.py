"""The layout and the scaling inside the pickle of a `SavedModel` or a `Selection`."""

from dualgap.io.data.dataset import *  # noqa: F403
from dualgap.io.data.scaling import *  # noqa: F403

MODULES = ("dataset", "scaling")
