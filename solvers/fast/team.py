"""The threads of one solve."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from dualgap.verifier.rounding.sums import blas_threads

SHARED_WORK = 2e7  # multiply-adds below which waking a thread costs more than it saves
PIECE_WORK = 1e10  # a fraction of a second


class Team(ThreadPoolExecutor):
    """Shares out ranges of columns. No sum crosses a range, so the result is the same for any team."""

    @cached_property
    def size(self) -> int:
        return blas_threads()

    def share(self, task: Callable[[int, int], None], columns: int, width: int, work: float) -> None:
        """Run `task(left, right)` over all the columns, in ranges that start at multiples of `width`."""
        if work < SHARED_WORK or self.size == 1:
            task(0, columns)
            return
        pieces = self.size * max(min(4, int(work / SHARED_WORK)), int(work / PIECE_WORK))
        step = -(-columns // (pieces * width)) * width
        lefts = iter(list(range(0, columns, step)))

        def take_pieces() -> None:
            for left in lefts:
                task(left, min(left + step, columns))

        others = [self.submit(take_pieces) for _ in range(self.size - 1)]
        take_pieces()
        for other in others:
            other.result()
