"""The one way in which the inner loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the machine code on disk where that is possible.

    Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
    """
    jit = partial(numba.njit, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
    try:
        return jit(cache=True)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache folder can be written
        return jit()(function)
