"""The table itself, which the files beside this one fill."""

from collections.abc import Callable
from typing import Any

from dualgap.verifier.programs import tree
from dualgap.verifier.programs.atom import Atom

# A reader takes the cvxpy atom or constraint, and then its arguments as trees.
Reader = Callable[..., Any]
READERS: dict[str, Reader] = {}


def reads(*names: str) -> Callable[[Reader], Reader]:
    """Enter a reader under the names of cvxpy's classes, which differ between its releases."""

    def enter(reader: Reader) -> Reader:
        READERS.update(dict.fromkeys(names, reader))
        return reader

    return enter


def along_axis(name: str, atom: Atom, source: Any, u: tree.Node, sign: int = 1) -> tree.Applied:
    """An atom that reduces `u` along the axis that `source` has, or else all of it."""
    groups = tree.grouped(u.shape, getattr(source, "axis", None))
    return tree.applied(name, atom, source.shape, [u], groups, sign)
