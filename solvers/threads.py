"""The threads of a solve: its own team, and the BLAS's, which are held to one while its calls are short.

The BLAS's threads wait for each other by spinning, so with one core busy short calls take ten times as long.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache, cached_property

from scipy import sparse
from threadpoolctl import ThreadpoolController

from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget, Halt
from dualgap.verifier.rounding.pieces import blas_threads

SHORT_STEP = 2e9  # multiply-adds in one step of a solver, below which threads gain little
SHARED_WORK = 2e7  # multiply-adds below which waking a thread costs more than it saves
PIECE_WORK = 3e9  # about a tenth of a second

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


def threads_for(problem: Problem) -> AbstractContextManager[None]:
    """The setting under which to solve a problem."""
    return one_blas_thread() if _has_short_steps(problem) else nullcontext()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the process's, so the first solve to enter makes it and the last to leave undoes it."""
    with _lock, _briefly_in_control():
        if not _users:
            _limits.callback(_blas().limit(limits=1).restore_original_limits)
        _users.add(user := object())
    try:
        yield
    finally:
        with _lock, _briefly_in_control():
            _users.remove(user)
            if not _users:
                _limits.close()


def _briefly_in_control() -> AbstractContextManager[object]:
    """A limit on no library. From 3.8, threadpoolctl obeys one thread alone until it leaves such a block."""
    return _blas().select(user_api=[]).limit()


class Team(ThreadPoolExecutor):
    """Shares out ranges of columns. No sum crosses a range, so the result is the same for any team."""

    def __init__(self, budget: Budget | None = None) -> None:
        super().__init__()
        self.budget = budget or Budget()

    @cached_property
    def size(self) -> int:
        return blas_threads()

    def has_the_cores(self) -> AbstractContextManager[None]:
        return one_blas_thread() if self.size > 1 else nullcontext()

    def check_time(self) -> None:
        """Halt if the budget has ended. It counts no iteration, as pieces vary with the threads."""
        if not self.budget.remaining():
            raise Halt

    def share(self, task: Callable[[int, int], None], columns: int, width: int, work: float) -> None:
        """Run `task(left, right)` over all the columns, in ranges that start at multiples of `width`.

        It raises `Halt` if the budget ends first.
        """
        if work < SHARED_WORK:
            task(0, columns)
            return
        pieces = max(self.size * min(4, int(work / SHARED_WORK)), int(work / PIECE_WORK))
        step = -(-columns // (pieces * width)) * width
        lefts = iter(list(range(0, columns, step)))

        def take_pieces() -> None:
            for left in lefts:
                self.check_time()
                task(left, min(left + step, columns))

        with self.has_the_cores():
            others = [self.submit(take_pieces) for _ in range(self.size - 1)]
            take_pieces()
            for other in others:
                if not other.cancel():  # on a busy machine it may not even have started
                    other.result()
