"""Keeps the BLAS on one thread while a solver makes many short calls to it.

Its threads wait for each other by spinning, so with one core busy such a solve takes ten times as long.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from scipy import sparse
from threadpoolctl import ThreadpoolController

from dualgap.core.problem import Problem

SHORT_STEP = 2e9  # multiply-adds in one step of a solver, below which threads gain little

_lock, _limits, _users = threading.Lock(), ExitStack(), set[object]()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own)

    return ThreadpoolController().select(user_api="blas")


def _has_short_steps(problem: Problem) -> bool:
    N, d = problem.X.shape
    if not problem.is_linear:
        return N * N * max(N, d) <= SHORT_STEP
    order = min(N, d)
    if sparse.issparse(problem.X):  # a step is one factorisation, or past that size only sums of vectors
        return order**3 / 3 <= SHORT_STEP or order > 10_000
    return N * d * order <= SHORT_STEP


@contextmanager
def threads_for(problem: Problem) -> Iterator[None]:
    """The setting is the process's, so the first solve to enter makes it and the last to leave undoes it."""
    if not _has_short_steps(problem):
        yield
        return
    with _lock:
        if not _users:
            _limits.enter_context(_blas().limit(limits=1))
        _users.add(user := object())
    try:
        yield
    finally:
        with _lock:
            _users.remove(user)
            if not _users:
                _limits.close()
