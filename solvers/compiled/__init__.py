"""What the compiled inner loops share. Importing it loads numba.

`compiled` is the one way in which a loop is compiled. `tiled_kernel` computes kernel values by the loops of
`tiles`, which run on the SIMD values of `lanes`. Only `numba_internals` uses numba's private names. Of the
rest of solvers/, it may import only `threads` and `conditioning`.
"""

from collections.abc import Callable
from typing import Any

import numba

from dualgap.core.errors import LimitError
from dualgap.solvers.compiled.numba_internals import cache_on_disk

INTERPRETED = bool(numba.config.DISABLE_JIT)  # the loops then run as plain Python, and lanes do not exist
INTERPRETED_ROWS = 1000


def refuse_if_interpreted(rows: int) -> None:
    """Plain Python is hundreds of times slower, so a large solve would seem to hang."""
    if INTERPRETED and rows > INTERPRETED_ROWS:
        raise LimitError(
            f"NUMBA_DISABLE_JIT is set, and without compilation the solver takes at most "
            f"{INTERPRETED_ROWS:,} rows, not {rows:,}; unset it"
        )


def compiled(function: Callable[..., Any], inline: str = "never") -> Any:
    """Compile on first use, without the GIL, and keep the machine code on disk where that is possible.

    Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
    """
    if INTERPRETED:
        return function
    fastmath = {"contract", "reassoc", "nsz"}
    loop = numba.njit(function, nogil=True, error_model="numpy", fastmath=fastmath, inline=inline)
    cache_on_disk(loop)
    return loop


def inlined(function: Callable[..., Any]) -> Any:
    """For a sum that compiled code calls. Apart, it adds in one order when fresh and another when cached."""
    return compiled(function, inline="always")
