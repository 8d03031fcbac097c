"""The reports of Platt's model and of the one that counts mistakes."""

from dualgap.api.platt import PlattReport  # noqa: F401
from dualgap.verifier.mistakes import MistakeReport  # noqa: F401

MODULES = ("two_level", "giving_up")
