"""The data of a derivation: letters for what has no name, and the values that the letters stand for."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, dense
from dualgap.derive.linear_maps import Moves
from dualgap.derive.symbols import Datum, unused_names
from dualgap.derive.typesetting import Line, name_in, points
from dualgap.verifier.programs.tree import numbering

SHOWN_ENTRIES = 24  # larger arrays are given by their shape
MATRIX_POINTS = 220  # the most that a typeset matrix may take of a line


class Legend:
    def __init__(self, latex: bool, taken: set[tuple[str, str]]) -> None:
        self.latex, self.taken = latex, {*taken, ("I", "")}
        self.names: dict[Datum, str] = {}
        self.moves: dict[Any, Datum] = {}
        self.has_placing = False

    def letter(self, letters: str) -> str:
        return next(unused_names(letters, self.taken))

    def name_of(self, datum: Datum) -> str:
        if datum not in self.names:
            letters = "FGH" if datum.square else "ABDEGMPU" if len(datum.shape) > 1 else "acdeghpq"
            self.names[datum] = name_in(self.latex, datum.name or self.letter(letters))
        return self.names[datum]

    def matrix_of(self, moves: Moves) -> tuple[Datum, bool]:
        """A symbol for the map or for its adjoint, and whether it is for the adjoint."""
        if moves not in self.moves and (moves.adjoint in self.moves or not moves.shape):
            return self.matrix_of(moves.adjoint)[0], True  # type: ignore[arg-type]
        values = moves.matrix if moves.source else moves.matrix.toarray().ravel()
        return self.moves.setdefault(moves, Datum(values.shape, values=values)), False

    def index_of(self, moves: Any, placed: bool = False) -> str:
        """What stands between square brackets: Python's index, or else a letter for a list of places."""
        self.has_placing |= placed
        picks = moves.picks
        lines = [np.unique(line) for line in np.unravel_index(picks, moves.source)]
        is_block = np.array_equal(numbering(moves.source)[np.ix_(*lines)].ravel(), picks)
        if is_block and all(np.ptp(line) + 1 == len(line) for line in lines):
            return ", ".join(map(_slice, lines, moves.source))
        key = moves.source, picks.tobytes()
        if key not in self.moves:
            self.moves[key] = Datum(picks.shape, self.letter("J"), values=picks)
        return self.name_of(self.moves[key])

    def number(self, value: float) -> str:
        text = f"{value + 0.0:.6g}".replace("inf", "∞")
        if self.latex and "e" in text:
            mantissa, exponent = text.split("e")
            text = rf"{mantissa}×10^{{{int(exponent)}}}"
        return re.sub("^-", "−", text)

    def lines(self, write: Callable[[Any], str]) -> Iterator[Line]:
        squares = {datum: write(datum.square) for datum in list(self.names) if datum.square}
        for datum, name in sorted(self.names.items(), key=lambda pair: bool(pair[0].shape)):
            if datum in squares:
                yield Line("", f"{name}·{name}ᵀ = {squares[datum]}")
            else:
                yield Line("", f"{name} = {self._values(datum.values)}")
        if self.has_placing:
            yield Line("", "", "place puts its argument at the entries named, and 0 at the others")

    def _values(self, values: Any) -> str:
        if not values.shape:
            return self.number(float(values))
        if np.prod(values.shape) <= SHOWN_ENTRIES and values.ndim <= 2:
            cells = [list(map(self.number, row)) for row in np.atleast_2d(dense(values))]
            if values.ndim == 1:
                return f"({', '.join(cells[0])})"
            if not self.latex:
                return f"[{'; '.join(map(' '.join, cells))}]"
            width = sum(10 + max(map(points, column)) for column in zip(*cells, strict=True))
            if width <= MATRIX_POINTS and max(values.shape) <= 10:  # amsmath takes no more columns
                return r"\begin{pmatrix}" + r" \\ ".join(map(" & ".join, cells)) + r"\end{pmatrix}"
        first = values.tocsr()[:1, :3].toarray() if sparse.issparse(values) else values
        start, shape = ", ".join(map(self.number, first.flat[:3])), " × ".join(map(str, values.shape))
        return rf"({start}, …) ∈ \mathbb{{R}}^{{{shape}}}" if self.latex else f"({start}, …), of size {shape}"


def _slice(line: Array, length: int) -> str:
    return str(line[0]) if len(line) == 1 else ":" if len(line) == length else f"{line[0]}:{line[-1] + 1}"
