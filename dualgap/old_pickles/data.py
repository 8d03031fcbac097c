"""The layout and the scaling inside the pickle of a `SavedModel` or a `Selection`."""

from dualgap.io.data.dataset import Column, Layout, ReadOptions
from dualgap.io.data.scaling import Scaler

__all__ = ["Column", "Layout", "ReadOptions", "Scaler"]
MODULES = ("dataset", "scaling")
