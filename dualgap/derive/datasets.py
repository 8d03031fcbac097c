"""Small data sets to test a derivation on.

Entries are small integers times a power of two. They are exact in float64, and they are either degenerate or
clearly not, whereas random floats come close to it and make solvers disagree.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np

from dualgap.core.arrays import feature_matrix, real_array
from dualgap.core.errors import InputError
from dualgap.core.kernels import Gaussian, Kernel, Linear, Polynomial
from dualgap.core.numbers import Array, Number, dense, parameter
from dualgap.derive.instance import Instance

# A whole number between two bounds, both included: from a seeded generator, or from hypothesis.
Draw: TypeAlias = Callable[[int, int], int]
Table: TypeAlias = tuple[Array, Array]

C_VALUES = (1, 2, 0.5, 10, 0.1, 3, 0.25, 5, 30, 100, 0.01, 1000)
EPSILON_VALUES = (0.5, 0, 1, 0.1, 2, 0.25, 5)
WEIGHTS = (1, 2, 0.5, 3, 0.25)
SCALES = (1, 1, 1, 0.5, 0.25, 2)
KERNEL_VALUES = (Linear(), Gaussian(0.5), Linear(), Polynomial(2, 0.25, 1))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Data and parameters on which a derivation is tested. `K` and `lam` = 1/(2C) follow from them."""

    X: Array
    y: Array
    C: float = 1.0
    epsilon: float = 0.1
    kernel: Kernel = field(default_factory=Linear)
    extras: Mapping[str, Any] = field(default_factory=dict)  # further parameters, by name

    def __post_init__(self) -> None:
        X, y = dense(feature_matrix(self.X)[0]), real_array("y", self.y)[0]
        if y.shape != (len(X),):
            raise InputError(
                f"y must hold one number for each of X's {len(X)} rows, but its shape is {y.shape}"
            )
        C, epsilon = parameter("C", self.C), parameter("epsilon", self.epsilon, sign="non-negative")
        for name, value in {"X": X, "y": y, "C": float(C), "epsilon": float(epsilon)}.items():
            object.__setattr__(self, name, value)

    @property
    def n_samples(self) -> int:
        return len(self.X)

    @property
    def K(self) -> Array:
        return as_instance(self)["K"]

    @property
    def lam(self) -> float:
        return 1 / (2 * self.C)

    @property
    def is_linear(self) -> bool:
        return type(self.kernel) is Linear


def as_instance(data: Dataset | Mapping[str, Any]) -> Instance:
    """One data set, checked."""
    if isinstance(data, Dataset):
        own = {part.name: getattr(data, part.name) for part in fields(Dataset)}
        extras = own.pop("extras")
        return Instance(own | dict(extras))
    if not (isinstance(data, Mapping) and {"X", "y"} <= data.keys()):
        raise InputError("data must be a Dataset, or a dict of X, y and any parameters")
    known = {part.name for part in fields(Dataset)}
    own = {name: value for name, value in data.items() if name in known}
    extras = {name: value for name, value in data.items() if name not in {*known, "lam"}}
    if "lam" in data:
        if "C" in data:
            raise InputError("give C or lam in data, not both: C = 1/(2λ)")
        own["C"] = 1 / (2 * parameter("lam", data["lam"]))
    own.setdefault("extras", extras)
    return as_instance(Dataset(**own))


def choose(draw: Draw, options: Sequence[Any]) -> Any:
    return options[draw(0, len(options) - 1)]


def _integers(draw: Draw, *shape: int, size: int = 3) -> Array:
    return np.array([draw(-size, size) for _ in range(int(np.prod(shape)))], dtype=float).reshape(shape)


def overlapping(draw: Draw, N: int, d: int) -> Table:
    """Labels that ignore the features, often unbalanced. A negative lies midway between two positives."""
    X, share = _integers(draw, N, d), draw(1, 4)
    y = np.array([1.0 if draw(0, 4) < share else -1.0 for _ in range(N)])
    y[:3] = (1, -1, 1)[:N]
    X[1] = (X[0] + X[2 % N]) / 2
    return X, y * choose(draw, (1, -1))


def separable(draw: Draw, N: int, d: int) -> Table:
    """Two classes on either side of a hyperplane."""
    X, w = _integers(draw, N, d), _integers(draw, d, size=2)
    w[0] = w[0] or 1
    if np.ptp(X @ w) == 0:
        X[0, 0] += 1
    scores = X @ w
    return X, np.where(scores > choose(draw, np.unique(scores)[:-1].tolist()), 1.0, -1.0)


def duplicated(draw: Draw, N: int, d: int) -> Table:
    """Repeated rows, some of them with the opposite label."""
    X, y = separable(draw, max(2, (N + 1) // 2), d)
    rows = [draw(0, len(y) - 1) for _ in range(N - len(y))]
    return np.vstack([X, X[rows]]), np.concatenate([y, [y[n] * choose(draw, (1, 1, -1)) for n in rows]])


def degenerate(draw: Draw, N: int, d: int) -> Table:
    """Points on one line, so that K has rank 2 at most: through the origin, or with a constant feature."""
    steps, y = choose(draw, (separable, overlapping))(draw, N, 1)
    direction = _integers(draw, d, size=1)
    direction[0] = 1
    return steps * direction + draw(0, 1) * (direction == 0), y


def regression(draw: Draw, N: int, d: int) -> Table:
    """Real targets: a linear trend, an offset and noise, any of which may be absent."""
    X = _integers(draw, N, d)
    trend, noise = X @ _integers(draw, d, size=1), _integers(draw, N) * choose(draw, (1, 0.5, 3, 0))
    return X, trend + noise + draw(-3, 3)


def _repeated_regression(draw: Draw, N: int, d: int) -> Table:
    return choose(draw, (duplicated, degenerate))(draw, N, d)[0], _integers(draw, N, size=6)


def _unrelated(draw: Draw, N: int, d: int) -> Table:
    return _integers(draw, N, d), overlapping(draw, N, 1)[1]


def _several_classes(draw: Draw, N: int, d: int) -> Table:
    """Two to four classes, numbered from 0, each of which has a row."""
    count = min(N, choose(draw, (3, 3, 4, 2)))
    labels = [*range(count), *(draw(0, count - 1) for _ in range(N - count))]
    return _integers(draw, N, d), np.array(labels)


FAMILIES = {
    "classification": (overlapping, separable, _unrelated, duplicated, degenerate),
    "regression": (regression, regression, _repeated_regression),
    "multiclass": (_several_classes,),
}


def drawn(draw: Draw, family: Callable[[Draw, int, int], Table], N: int, d: int) -> Dataset:
    X, y = family(draw, N, d)
    if not X.any():
        X += 1
    return Dataset(X * choose(draw, SCALES), y, choose(draw, C_VALUES), choose(draw, EPSILON_VALUES))


# Each is (X, labels, regression targets). Between them, every constraint of every model binds.
_TINY = (
    ([[1], [2]], [-1, 1], [0, 3]),
    ([[1], [3]], [1, -1], [2, -2]),
    ([[0], [1], [2]], [1, -1, 1], [1, -2, 3]),
    ([[1], [2], [-3]], [-1, 1, -1], [-3, 0, -1]),
    ([[1, 0], [0, 2], [-1, -1]], [1, 1, -1], [3, 1, -2]),
    ([[1, 1], [-1, -1], [1, -1], [-1, 2]], [1, 1, -1, -1], [2, 1, -3, 0]),
)
_TINY_PARAMETERS: tuple[tuple[Number, Number], ...] = ((1, 0.5), (0.25, 0), (20, 1))
_EXTREME_C = (0.001, 10_000)
_LARGE_SHAPES = ((12, 15), (20, 2), (40, 6), (120, 3))


def bank(task: str) -> Iterator[Dataset]:
    """The data sets that every check starts with, the simplest first."""
    tables = [(np.array(X), np.array(targets if task == "regression" else y)) for X, y, targets in _TINY]
    if task == "multiclass":
        tables = [(X, np.arange(len(X)) % 3) for X, _ in tables]
    for C, epsilon in _TINY_PARAMETERS:
        yield from (Dataset(X, y, float(C), float(epsilon)) for X, y in tables)
    yield from (Dataset(*tables[2], C=C) for C in _EXTREME_C)
    X, y = tables[4]
    yield Dataset(X / 8, y, C=100)
    yield Dataset(X * 8, y * (16 if task == "regression" else 1), C=0.5, epsilon=12)
    yield from (Dataset(*tables[n], C=2, kernel=KERNEL_VALUES[k]) for n in (2, 5) for k in (1, 3))
    draw = _seeded(0)
    for (N, d), C in zip(_LARGE_SHAPES, (0.5, 2, 0.1, 1), strict=True):
        for family in FAMILIES[task][:1] if task in ("regression", "multiclass") else (_unrelated, separable):
            yield Dataset(*family(draw, N, d), C=C, epsilon=0.25)


def random_datasets(task: str, seed: int) -> Iterator[Dataset]:
    draw = _seeded(seed)
    for family in cycle(FAMILIES.get(task, FAMILIES["classification"])):
        N, d = draw(2, choose(draw, (4, 8, 8, 16))), draw(1, choose(draw, (2, 3, 5)))
        yield replace(drawn(draw, family, N, d), kernel=choose(draw, KERNEL_VALUES))


def in_general_position(data: Instance, task: str) -> Instance:
    """With the same kernel and further parameters, but no two numbers that are equal by chance."""
    rng = np.random.default_rng(0)
    y = {"regression": rng.normal(size=7), "multiclass": np.arange(7) % 3}.get(task, (-1.0) ** np.arange(7))
    weights = {"sample_weight": rng.uniform(1, 2, 7)} if "sample_weight" in data.given else {}
    return data.changed({"X": rng.normal(size=(7, 3)), "y": y, "C": 1.37, "epsilon": 0.23, **weights})


def _seeded(seed: int) -> Draw:
    rng = np.random.default_rng(seed)
    return lambda low, high: int(rng.integers(low, high, endpoint=True))
