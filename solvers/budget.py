"""What a solver may spend, and how it tells the caller where it stands."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field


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

    def remaining(self) -> float:
        if self.interrupted or self.iterations >= self.max_iter:
            return 0.0
        return max(0.0, self.seconds - (time.perf_counter() - self.started))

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
