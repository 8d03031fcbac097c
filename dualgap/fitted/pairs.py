"""One against one: a problem for each pair of classes, in which the later class is +1."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.errors import InputError, LimitError
from dualgap.core.numbers import Array, Matrix, frozen, parameter
from dualgap.core.problem import Problem, make_problem
from dualgap.core.wording import listing

MAX_CLASSES = 200  # of the command and of `select`: 19,900 problems

Pair = tuple[int, int]


class Labels(NamedTuple):
    """Classes in a settled order, and each row's place among them. A row of no class has the place −1."""

    classes: tuple[Any, ...]
    codes: Array

    def members(self, pair: Pair) -> Array:
        """The mask of the rows that are of either class."""
        return (self.codes == pair[0]) | (self.codes == pair[1])

    def signs(self, pair: Pair) -> Array:
        return np.where(self.codes == pair[1], 1.0, -1.0)

    def names(self, pair: Pair) -> tuple[Any, Any]:
        return self.classes[pair[0]], self.classes[pair[1]]

    def factors(self, class_weight: Any, counts: Array | None = None) -> Array:
        """Each class's factor on C. "balanced" is inverse to its rows, each taken `counts` times."""
        if isinstance(class_weight, str) and class_weight == "balanced":
            totals = np.bincount(self.codes, counts, len(self.classes))
            return totals.sum() / np.count_nonzero(totals) / np.maximum(totals, 1)
        if not isinstance(class_weight, Mapping):
            raise InputError(f'class_weight is "balanced" or a dict by label, not {class_weight!r}')
        for label in class_weight.keys() - set(self.classes):
            raise InputError(
                f"class_weight names {label!r}, but the classes are {listing(self.classes, repr)}"
            )
        return np.array([float(parameter("a class weight", class_weight.get(c, 1))) for c in self.classes])


def pairs(classes: int) -> list[Pair]:
    """Each pair as (−1, +1), in the order of every list and column of pairs: (0, 1), (0, 2), … (1, 2), …"""
    return list(combinations(range(classes), 2))


def pair_problems(
    X: Matrix, labels: Labels, weights: Array | None = None, **settings: Any
) -> Iterator[tuple[Array, Problem]]:
    """Each pair's rows and its problem on them. `settings` are keywords of `make_problem`."""
    for pair in pairs(len(labels.classes)):
        yield pair_problem(X, labels, pair, weights, **settings)


def pair_problem(
    X: Matrix,
    labels: Labels,
    pair: Pair,
    weights: Array | None = None,
    *,
    rows: Array | None = None,
    **settings: Any,
) -> tuple[Array, Problem]:
    """One of `pair_problems`. `rows` may name others than the pair's own; of another class, they are −1."""
    rows = np.flatnonzero(labels.members(pair)) if rows is None else rows
    if len(rows) < X.shape[0]:
        is_gram = isinstance(settings.get("kernel"), str) and settings["kernel"] == "precomputed"
        X = X[np.ix_(rows, rows)] if is_gram else X[rows]
    weights = None if weights is None else weights[rows]
    problem = make_problem(X=X, y=labels.signs(pair)[rows], sample_weight=weights, **settings)
    return rows, replace(problem, classes=labels.names(pair))


@dataclass(frozen=True, eq=False)
class PairProblems:
    """The rows of all pairs, held once. Nobody may change them, since a problem is made when it is needed."""

    X: Matrix
    labels: Labels
    weights: Array | None
    settings: Mapping[str, Any]  # keywords of `make_problem`

    def __len__(self) -> int:
        return comb(len(self.labels.classes), 2)

    def __getitem__(self, place: int) -> tuple[Array, Problem]:
        """A pair's rows and its problem. Only the last one is remembered."""
        last = vars(self).get("_last")
        if last is None or last[0] != place:
            pair = _pair_at(place, len(self.labels.classes))
            last = place, pair_problem(self.X, self.labels, pair, self.weights, **self.settings)
            vars(self)["_last"] = last
        return last[1]

    def targets(self, rows: Sequence[Array]) -> list[tuple[Array, Array]]:
        """The y and the weights of each pair, given the rows of each."""
        codes = self.labels.codes
        weights = np.ones(len(codes)) if self.weights is None else self.weights.astype(float)
        each = zip(pairs(len(self.labels.classes)), rows, strict=True)
        return [(np.where(codes[own] == pair[1], 1.0, -1.0), weights[own]) for pair, own in each]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_last"}


def _pair_at(place: int, classes: int) -> Pair:
    for first in range(classes):
        if place < (later := classes - 1 - first):
            return first, first + 1 + place
        place -= later
    raise IndexError(place)


def pair_among_all(problem: Problem, labels: Labels, pair: Pair) -> Problem:
    """A pair's problem that keeps the other classes' rows at the weight 0, so that it scores them too."""
    signed = replace(problem, y=frozen(labels.signs(pair)), classes=labels.names(pair))
    return signed.with_rows(labels.members(pair))


def check_classes(labels: Labels, weights: Array | None, target: str, advice: str) -> None:
    """Refuse labels that cannot be trained on. `target` reads like "the target has 3 (a, b, c)"."""
    count = len(labels.classes)
    if count < 2:
        raise InputError(f"two classes are needed, but there is only one class: {target}; {advice}")
    if count > MAX_CLASSES:
        raise LimitError(f"the limit is {MAX_CLASSES} classes, but {target}; {advice}")
    if count > 2 and any(isinstance(label, float) and not label.is_integer() for label in labels.classes):
        raise InputError(f"classes are needed, but {target} values that do not look like classes; {advice}")
    for code in np.flatnonzero(np.bincount(labels.codes, weights) == 0):
        label = labels.classes[code]
        raise InputError(f"every row of the class {label!r} has the weight 0; delete them, or weigh one")
