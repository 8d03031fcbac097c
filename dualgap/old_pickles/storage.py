"""Pickles of a `SavedModel`."""

from dualgap.io.stored.model import Certificate, Machine, SavedModel, Training

__all__ = ["Certificate", "Machine", "SavedModel", "Training"]
MODULES = ("model",)
