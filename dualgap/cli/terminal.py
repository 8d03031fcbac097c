"""Writing to a terminal or a pipe, whatever its encoding."""

import contextlib
import sys
from typing import TextIO

_SPELLED = {
    "−": "-", "×": "x", "≤": "<=", "≥": ">=", "…": "...", "‖": "||", "½": "1/2", "²": "^2", "ᵀ": "'",
    "ₙ": "_n", "∞": "inf", "·": "*", "≈": "~", "∧": "up", "∨": "down", "Σ": "sum ", "α": "alpha",
    "β": "beta", "γ": "gamma", "ε": "epsilon", "θ": "theta", "λ": "lambda", "ξ": "xi", "±": "+-",
}  # fmt: skip


def say(text: str) -> None:
    """Print to standard output."""
    _write(sys.stdout, text)


def warn(text: str) -> None:
    """Print to standard error. If that is closed, the exit status still tells."""
    with contextlib.suppress(OSError):
        _write(sys.stderr, text)


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None:
        return
    encoding = getattr(stream, "encoding", None) or "utf-8"
    spelled = {ord(sign): word for sign, word in _SPELLED.items() if not sign.encode(encoding, "ignore")}
    print(
        text.translate(spelled).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True
    )
