from tests.auditing.tools import packages, tools

__all__ = ["packages", "tools"]
