"""What a solver may spend, and how it tells the caller where it stands."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

GRACE_SHARE = 0.5  # of the time allowed past a limit; the rest is for the report


class Halt(Exception):
    """The budget is spent, or the numbers have left float64's range."""


@dataclass
class Budget:
    """Solvers call `spent()` between short stretches of work, and return their best point once it is true."""

    seconds: float = math.inf
    memory: int = 2**30  # bytes for cached kernel values
    on_progress: Callable[[str, float], None] | None = None  # the phase, and the estimated relative gap
    interrupted: bool = False  # set by Ctrl-C
    started: float = field(default_factory=time.perf_counter)
    max_iter: float = math.inf  # a limit on the stretches of work
    iterations: int = 0
    proof_seconds: Callable[[int], float] | None = None  # for so many support vectors
    reserved: float = 0.0  # of the seconds, for that proof
    interrupted_after: float = math.inf

    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def remaining(self) -> float:
        if self.interrupted or self.iterations >= self.max_iter:
            return 0.0
        return max(0.0, self.seconds - self.reserved - self.elapsed())

    def interrupt(self) -> None:
        self.interrupted, self.interrupted_after = True, self.elapsed()

    def reserve(self, support: int) -> None:
        """Keep the time to prove a point with so many support vectors. A budget that is spent stays so."""
        if self.proof_seconds is not None and self.remaining() > 0:
            self.reserved = self.proof_seconds(support)

    def is_overdue(self, spare: float = 0.0) -> bool:
        """Whether a proof must end too, for the solve to end within a fifth of its limit or half a second.

        `spare` is the time that giving it up will take.
        """
        limit = min(self.seconds, self.interrupted_after)
        return self.elapsed() + spare > limit + GRACE_SHARE * max(limit / 5, 0.5)

    def spent(self) -> bool:
        self.iterations += 1
        return self.remaining() <= 0

    def check(self) -> None:
        """`spent()`, for a loop too deep to return from."""
        if self.spent():
            raise Halt

    def progress(self, phase: str, relative_gap: float) -> None:
        if self.on_progress is not None:
            self.on_progress(phase, relative_gap)
