"""Long work is done in pieces, which threads share and which a time limit can cut short."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_is_overdue: ContextVar[Callable[[], bool]] = ContextVar("is_overdue", default=lambda: False)


class OutOfTime(Exception):
    """A pass was cut short. Nothing of it is used."""


@contextmanager
def cut_short_when(is_overdue: Callable[[], bool]) -> Iterator[None]:
    token = _is_overdue.set(is_overdue)
    try:
        yield
    finally:
        _is_overdue.reset(token)


def check_time() -> None:
    if _is_overdue.get()():
        raise OutOfTime


@cache
def _blas() -> ThreadpoolController:
    """Finding the libraries takes milliseconds. NumPy's own is among them from the start."""
    return ThreadpoolController().select(user_api="blas")


def blas_threads() -> int:
    """As many threads as the BLAS uses, so that OMP_NUM_THREADS, threadpoolctl and joblib are obeyed."""
    counts = [library["num_threads"] for library in _blas().info()]
    return max(counts, default=os.cpu_count() or 1)  # not the least: SCS brings a BLAS of one thread


def in_pieces(task: Callable[[Piece], Result], pieces: Sequence[Piece], threads: int) -> Iterator[Result]:
    """The results in the order of the pieces, so that the number of threads changes no bit."""
    is_overdue = _is_overdue.get()

    @np.errstate(all="ignore")
    def attempt(piece: Piece) -> Result:
        with cut_short_when(is_overdue):  # a new thread does not inherit it
            return task(piece)

    if threads == 1:
        yield from map(attempt, pieces)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(attempt, pieces)
