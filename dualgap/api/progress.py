"""Somebody is waiting for a solve: the progress bar, and Ctrl-C."""

import math
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from dualgap.solvers.budget import Budget

PROGRESS_DELAY = 1.0  # seconds before a bar appears by itself
QUICK = 0.1  # seconds in which Ctrl-C still raises, so that it can end a loop of small solves


@contextmanager
def watched(budget: Budget, tol: float, progress: bool | None = None) -> Iterator[Budget]:
    with _progress_bar(budget, tol, progress), _interruptible(budget):
        yield budget


@contextmanager
def _interruptible(budget: Budget) -> Iterator[None]:
    """Let the first Ctrl-C spend the budget. A program's own handler is left in charge."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def interrupt(number: int, frame: Any) -> None:
        if budget.interrupted or budget.elapsed() < QUICK:
            raise KeyboardInterrupt
        budget.interrupt()

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def _progress_bar(budget: Budget, tol: float, wanted: bool | None) -> Iterator[None]:
    """A bar that fills as the gap falls, digit by digit, from 1 to tol."""
    if not (wanted or (wanted is None and sys.stderr is not None and sys.stderr.isatty())):
        yield
        return
    digits = max(1.0, -math.log10(tol))

    @cache
    def bar() -> Any:
        from tqdm import tqdm

        layout = "{desc} |{bar}| {elapsed}{postfix}"
        return tqdm(total=digits, desc="solving", bar_format=layout, leave=False, miniters=0)

    def show(phase: str, gap: float) -> None:
        if not wanted and budget.elapsed() < PROGRESS_DELAY:
            return
        if math.isfinite(gap):
            bar().set_postfix_str(f"gap {gap:.1e}, to reach {tol:g}", refresh=False)
            bar().update(min(digits, max(0.0, -math.log10(max(gap, tol)))) - bar().n)
        if bar().desc != phase:
            bar().set_description_str(phase)

    budget.on_progress = show
    try:
        yield
    finally:
        if bar.cache_info().currsize:
            bar().close()
