"""Pickles of a `SavedModel`."""

from dualgap.io.stored.model import *  # noqa: F403

MODULES = ("model",)
