"""Makes this thread compute as another platform does, or as a careless library leaves it."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

import numpy as np

CAN_SET_MODES = platform.machine() == "x86_64" and platform.libc_ver()[0] == "glibc"
# glibc's fenv_t is eight words: the x87 control word is in the first, and SSE's MXCSR is the last.
# Each mode is a word, the bits to clear in it, and the bits to set.
MODES = {
    "53-bits": (0, 0x0300, 0x0200),
    "round-down": (7, 0x6000, 0x2000),
    "round-up": (7, 0x6000, 0x4000),
    "round-to-zero": (7, 0x6000, 0x6000),
    "flush-to-zero": (7, 0, 0x8000),
    "subnormals-are-zero": (7, 0, 0x0040),
}


@contextmanager
def processor_mode(name: str) -> Iterator[None]:
    if not CAN_SET_MODES:
        raise OSError("the processor's modes can be set only on x86-64 with glibc")
    library, saved = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    library.fegetenv(saved)
    (word, cleared, added), changed = MODES[name], type(saved)(*saved)
    changed[word] = changed[word] & ~cleared | added
    library.fesetenv(changed)
    try:
        yield
    finally:
        library.fesetenv(saved)


@contextmanager
def long_double(kind: str) -> Iterator[None]:
    """`absent` as on Windows and Apple's processors, `53-bits` as under WSL 1, or `native`."""
    if kind == "native":
        yield
        return
    with mock.patch.object(np, "longdouble", np.float64) if kind == "absent" else processor_mode(kind):
        if np.longdouble(1) + np.longdouble(2) ** -60 != 1:
            raise OSError("long double has kept its extra bits")
        yield
