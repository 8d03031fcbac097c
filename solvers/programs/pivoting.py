"""The exact optimum of an LP or a QP, by Lemke's method from the basis that a float answer suggests.

The KKT conditions are the complementarity problem w = Mu + q with u = (z, y) and M = [P, −Gᵀ; G, 0]. Each
inequality has u ≥ 0, w ≥ 0 and uw = 0; every other index has a free u, and w = 0. As M is semidefinite, the
method ends at a solution or on a ray, from any basis. It pivots in balls, and solves the last one exactly.
"""

from dataclasses import dataclass

import numpy as np
from flint import arb, fmpq
from scipy import sparse

from dualgap.core.elementary import precision
from dualgap.core.numbers import Array
from dualgap.solvers.budget import Budget
from dualgap.solvers.programs.conic import ConicForm
from dualgap.solvers.programs.sparse_lu import DENSE_FILL, Elimination, Entries, independent_columns
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.reals import ONE, ZERO, rationals, zeros

BITS = 768
UPDATES = 20  # pivots between two factorisations


@dataclass(frozen=True, eq=False)
class Vertex:
    """z followed by y. If it `is_ray`, y shows infeasibility or z unboundedness."""

    v: Array
    is_ray: bool


def pivot(form: ConicForm, z: Array, y: Array, budget: Budget) -> Vertex | None:
    """None if the numbers mislead it. Raises Halt when the budget is spent."""
    problem = _Complementarity(form, z, y, budget)
    try:
        basis = [(i, i in problem.basic) for i in range(len(problem.columns))]
        x = problem.solved(basis, problem.q)
        if all(value > 0 for i, value in x.items() if i not in problem.permanent):
            return Vertex(problem.offset + problem.original(basis, x), is_ray=False)
        with precision(BITS):
            entering = _Lemke(problem, basis).run()
        if entering is None:
            return Vertex(
                problem.offset + problem.original(basis, problem.solved(basis, problem.q)), is_ray=False
            )
        rates = {place: -rate for place, rate in problem.solved(basis, problem.column(entering)).items()}
        ray = problem.original([*basis, entering], rates | {len(basis): ONE})
        ray[0] = ONE
        return Vertex(ray, is_ray=True)
    except ZeroDivisionError:
        return None


Label = tuple[int, bool]  # an index, and whether its u is meant or its w
THETA: Label = (-1, True)  # Lemke's artificial variable


class _Complementarity:
    """The problem around a hint, which it makes a basic solution without moving it.

    The basis takes as many of the free and the active indices as are independent. Each of the others stays at
    its hinted value, the `offset`: its u is split into a rise and a fall, and for an inequality a slack
    joins them to keep their sum at or above 0.
    """

    def __init__(self, form: ConicForm, z: Array, y: Array, budget: Budget) -> None:
        self.budget, n = budget, form.width
        rows, stationarity = form.rows, form.stationarity()
        system = Affine.stack([stationarity, rows]).merged()
        size, is_sign = system.size, np.append(np.zeros(n, bool), form.kinds == "nonnegative")
        is_active = ~is_sign | np.append(np.zeros(n, bool), _is_active(form, z, y))
        active = np.flatnonzero(is_active)[1:]
        symmetric = (
            sparse.diags_array(np.where(np.arange(size) < n, 1.0, -1)) @ system.rounded(size)
        ).tocsr()
        self.basic = set(active[independent_columns(symmetric[active][:, active].tocsc(), budget)].tolist())
        self.permanent = {i for i in self.basic if not is_sign[i]} | {0}
        spare = [i for i in active.tolist() if i not in self.basic]
        self.offset = zeros(size)
        self.offset[[0, *spare]] = rationals(np.append(z, y)[[0, *spare]])
        self.q = {i: value for i, value in enumerate(system.at(self.offset)) if value}
        self.columns: list[Entries] = [{} for _ in range(size)]  # of −M
        for i, j, value in zip(
            system.rows.tolist(), system.columns.tolist(), rationals(system.values), strict=True
        ):
            if j:
                self.columns[j][i] = -value
        self.falls = {i: size + place for place, i in enumerate(spare)}
        self.columns += [{i: -value for i, value in self.columns[j].items()} for j in spare]
        for i in spare:
            if is_sign[i]:
                slack = len(self.columns)
                self.columns.append({i: ONE})
                self.columns[i][slack], self.columns[self.falls[i]][slack] = -ONE, ONE
                self.q[slack] = self.offset[i]
        for column in (*self.columns, self.q):
            column.update({self.falls[i]: -value for i, value in column.items() if i in self.falls})
        self.covering: Entries = {}

    def column(self, label: Label) -> Entries:
        """In w − Mu − θd = q."""
        index, is_u = label
        return self.covering if label == THETA else self.columns[index] if is_u else {index: ONE}

    def solved(self, basis: list[Label], right: Entries) -> Entries:
        return Elimination([self.column(label) for label in basis], self.budget, DENSE_FILL).solve(right)

    def original(self, labels: list[Label], x: Entries) -> Array:
        """The u of the indices as they were before any was split."""
        u = {labels[place][0]: value for place, value in x.items() if labels[place][1]}
        v = zeros(len(self.offset))
        for i in range(1, len(v)):
            v[i] = u.get(i, ZERO) - u.get(self.falls.get(i, -2), ZERO)
        return v


def _is_active(form: ConicForm, z: Array, y: Array) -> Array:
    """Whether a row's multiplier outweighs its slack, each against the other terms where it stands."""
    sizes, tiny = abs(form.rows.rounded(form.width)), 1e-300
    floor = 1e-3 * np.abs(z[1:]).mean() if form.width > 1 else 0
    slack = np.abs(form.rows.rounded(form.width) @ z) / (sizes @ np.append(1, np.abs(z[1:]) + floor) + tiny)
    terms = sizes.T @ np.abs(y) + abs(form.gradient.rounded(form.width)) @ np.abs(z)
    shares = 1 / (terms + 1e-3 * terms[1:].mean() + tiny) if form.width > 1 else terms
    shares[0] = 0
    return y * (sizes @ sparse.diags_array(shares)).max(axis=1).toarray().ravel() > slack


class _Lemke:
    """Changes `basis` in place. The covering vector is random, so no two ratios tie before the end."""

    def __init__(self, problem: _Complementarity, basis: list[Label]) -> None:
        self.problem, self.basis = problem, basis
        self._factor()

    def run(self) -> Label | None:
        """None at a solution, else the variable that can grow without end."""
        problem, basis = self.problem, self.basis
        weights = np.random.default_rng(0).integers(2**20, 2**21, len(basis)).tolist()
        cover = {
            place: fmpq(weight, 2**20)
            for place, weight in enumerate(weights)
            if place not in problem.permanent
        }
        for place, weight in cover.items():
            for i, value in problem.column(basis[place]).items():
                problem.covering[i] = problem.covering.get(i, ZERO) - weight * value
        problem.covering = {i: value for i, value in problem.covering.items() if value}
        theta = leaving = min(cover, key=lambda place: (self.x.get(place, arb(0)) / cover[place]).mid())
        entering, rates = THETA, {place: arb(-weight) for place, weight in cover.items()}
        while True:
            left = basis[leaving]
            self._exchange(leaving, entering, rates)
            if left == THETA:
                return None
            problem.budget.check()
            entering = left[0], not left[1]
            rates = self._solve(_balls(problem.column(entering)))
            ratios = {
                place: self.x.get(place, 0) / rate
                for place, rate in rates.items()
                if rate > 0 and place in cover
            }
            if not ratios:
                return entering
            leaving = min(ratios, key=lambda place: ratios[place].mid())
            if theta in ratios and not ratios[theta] > ratios[leaving]:
                leaving = theta

    def _exchange(self, place: int, entering: Label, rates: Entries) -> None:
        self.basis[place] = entering
        if len(self.updates) < UPDATES:
            self.updates.append((place, rates))
            _update(self.x, place, rates)
        else:
            self._factor()

    def _factor(self) -> None:
        columns = [_balls(self.problem.column(label)) for label in self.basis]
        self.factors, self.updates = Elimination(columns, self.problem.budget), list[tuple[int, Entries]]()
        if self.factors.columns:
            raise ZeroDivisionError
        self.x = self._solve(_balls(self.problem.q))

    def _solve(self, right: Entries) -> Entries:
        x = self.factors.solve(right)
        for update in self.updates:
            _update(x, *update)
        return x


def _update(x: Entries, place: int, rates: Entries) -> None:
    """The product form of the inverse: x for the basis whose column `place` was exchanged."""
    if place in x:
        step = x[place] / rates[place]
        for other, rate in rates.items():
            if (value := x.pop(other, 0) - step * rate) != 0:
                x[other] = value
        x[place] = step


def _balls(column: Entries) -> Entries:
    return {i: arb(value) for i, value in column.items()}
