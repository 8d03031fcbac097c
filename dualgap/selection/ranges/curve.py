"""A function of C that is constant or quadratic on each of many pieces, and the place where it is best."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.numbers import Array, Number, parameter
from dualgap.core.pickling import VersionedPickle
from dualgap.core.report import jsonable

if TYPE_CHECKING:
    import pandas

TIED = 1e-12  # of the best value
SLIVER = 1e-6  # of C: an unsettled step so narrow may be the order in which equal crossings were rounded
HALVINGS = 30

Stretch = tuple[float, float]


class Pieces(NamedTuple):
    edges: Array
    values: Array  # one row a piece: at its start, its middle and its end; NaN where nothing is known

    @classmethod
    def steps(cls, edges: Array, values: Any) -> "Pieces":
        return cls(edges, np.repeat(np.asarray(values, float)[:, None], 3, axis=1))

    def on(self, edges: Array) -> Array:
        """`values` for finer edges."""
        return self.at(three_points(edges), edges[:-1])

    def at(self, C: Array, within: Array) -> Array:
        """Each row of C is read from the piece that holds its entry of `within`."""
        k = np.searchsorted(self.edges[1:-1], within, "right")[:, None]
        t = (C - self.edges[k]) / (self.edges[k + 1] - self.edges[k])
        start, middle, end = np.moveaxis(self.values[k], 2, 0)
        return start + t * (end - start) + 4 * t * (1 - t) * (middle - (start + end) / 2)

    def through(self, function: Callable[[Array], Array]) -> "Pieces":
        """A function of this one. Pieces are halved until it is quadratic on each, to within `TIED`."""
        edges = self.edges
        for _ in range(HALVINGS):
            found = Pieces(edges, function(self.on(edges)))
            quarter = (0.75 * edges[:-1] + 0.25 * edges[1:])[:, None]
            error = np.abs(found.at(quarter, edges[:-1]) - function(self.at(quarter, edges[:-1])))[:, 0]
            if not (is_rough := error > TIED * np.abs(np.nan_to_num(found.values)).max()).any():
                break
            edges = np.union1d(edges, three_points(edges)[is_rough, 1])
        return found

    def monotone(self) -> "Pieces":
        """With an edge at each parabola's vertex."""
        start, middle, end = self.values.T
        with np.errstate(all="ignore"):
            t = 0.5 + (start - end) / (4 * (start + end - 2 * middle))
            vertices = (self.edges[:-1] + t * np.diff(self.edges))[(t > 0) & (t < 1)]
        edges = np.union1d(self.edges, vertices.clip(self.edges[0], self.edges[-1]))
        return Pieces(edges, self.on(edges))


def three_points(edges: Array) -> Array:
    return np.column_stack([edges[:-1], edges[:-1] / 2 + edges[1:] / 2, edges[1:]])


def total(parts: Sequence[Pieces]) -> Pieces:
    """Added by halves, so that many folds cost little more than their pieces."""
    if len(parts) == 1:
        return parts[0]
    first, second = total(parts[: len(parts) // 2]), total(parts[len(parts) // 2 :])
    edges = np.union1d(first.edges, second.edges)
    return Pieces(edges, first.on(edges) + second.on(edges))


@dataclass(frozen=True, eq=False, repr=False)
class Curve(VersionedPickle):
    """One cell's validation error against C, or its score where `scoring` was given."""

    _pieces: Pieces  # monotone on each
    _is_settled: Array | None  # for each piece; None if the value depends on more than the predicted classes
    _is_score: bool

    def at(self, C: Number) -> float | None:
        """The value at one C of the range; None where a fold's path is not proved."""
        point, (low, high) = np.array([float(parameter("C", C))]), self._pieces.edges[[0, -1]]
        if not low <= point[0] <= high:
            raise InputError(f"C = {point[0]:g} is outside the range, which goes from {low:g} to {high:g}")
        sides = np.append(point, np.nextafter(point, 0))  # an edge belongs to either of its pieces
        values = self._pieces.at(np.tile(point, (2, 1)), sides)[:, 0].tolist()
        return next((value for value in values if not math.isnan(value)), None)

    @cached_property
    def best(self) -> Stretch | None:
        """The first interval with the best value, or the first settled one if there is any.

        For a regression its ends may be equal. None if nothing is proved.
        """
        edges, values = self._pieces
        if np.isnan(values).all():
            return None
        ranks = -values if self._is_score else values
        is_settled = np.zeros(len(ranks), bool) if self._is_settled is None else self._is_settled
        if (values[:, 0] == values[:, 2])[~np.isnan(values[:, 0])].all():
            starts = np.append(True, values[1:, 0] != values[:-1, 0])
            widths = np.bincount(step := np.cumsum(starts), np.diff(np.log(edges)))[step]
            counts = is_settled | (widths >= min(SLIVER, widths[~np.isnan(values[:, 0])].max()))
            ranks = np.where(counts[:, None], ranks, np.nan)
        least = np.nanmin(ranks)
        is_best = ranks <= least + TIED * abs(least)
        whole = is_best.all(axis=1)
        point = float(three_points(edges).flat[is_best.argmax()])
        return [*self._stretches(whole & is_settled), *self._stretches(whole), (point, point)][0]

    @property
    def unsettled(self) -> tuple[Stretch, ...] | None:
        """Where some held-out row's class is not proved to be the exact optimum's; `unproved` is part of it.

        None for a regression and for a scorer that reads scores, whose values have no bound.
        """
        return None if self._is_settled is None else self._stretches(~self._is_settled)

    @property
    def unproved(self) -> tuple[Stretch, ...]:
        """Where some fold's path has no proof, and so the curve has no value."""
        return self._stretches(np.isnan(self._pieces.values[:, 0]))

    def to_frame(self) -> "pandas.DataFrame":
        """One row a piece: `low`, `high`, the values `at_low` and `at_high`, and whether it is `settled`."""
        import pandas

        return pandas.DataFrame(self._columns())

    def to_dict(self) -> dict[str, Any]:
        own = {"best": self.best, "unsettled": self.unsettled, "unproved": self.unproved}
        return jsonable(own | {"pieces": self._columns()})

    def _columns(self) -> dict[str, Any]:
        edges, values = self._pieces
        ends = {"low": edges[:-1], "high": edges[1:], "at_low": values[:, 0], "at_high": values[:, 2]}
        return ends | {"settled": self._is_settled}

    def _line(self) -> tuple[Array, Array]:
        """Points to draw."""
        edges, values = self._pieces
        return three_points(edges).ravel(), values.ravel()

    def _stretches(self, mask: Array) -> tuple[Stretch, ...]:
        ends = self._pieces.edges[np.flatnonzero(np.diff(mask, prepend=False, append=False))]
        return tuple(map(tuple, ends.reshape(-1, 2).tolist()))

    def __repr__(self) -> str:
        best = "nothing is proved" if self.best is None else "best from {:.6g} to {:.6g}".format(*self.best)
        return f"<Curve of {len(self._pieces.values):,} pieces; {best}>"


def well_inside(low: float, high: float) -> float:
    """A number of few digits in the middle half of the interval, on a logarithmic scale."""
    middle, reach = math.sqrt(low) * math.sqrt(high), (high / low) ** 0.25
    rounded = (float(f"{middle:.{digits}e}") for digits in range(16))
    return next((value for value in rounded if middle / reach < value < middle * reach), low)
