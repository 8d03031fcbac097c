"""How a wrong dual differs from the right one, where their variables match.

Both are multiplied out on one instance and compared part by part. Nothing is said unless nearly all parts
agree, and a constraint is called missing or extra only if the other side's linear ones do not imply it.
"""

from collections.abc import Collection, Iterator
from itertools import islice, permutations, product

import cvxpy as cp
import numpy as np
from scipy.optimize import linprog

from dualgap.core.numbers import Array
from dualgap.derive.instance import Instance
from dualgap.derive.naming import Names
from dualgap.derive.outline import AtomTerm, Outline, outline

MOST = 2  # with more differences, the dual is probably in other variables
MAX_MATCHINGS = 64


def differences(
    dual: cp.Problem, right: cp.Problem, data: Instance, quantities: Collection[str]
) -> list[str]:
    given, derived = outline(dual), outline(right)
    if given is None or derived is None:
        return []
    names = Names(data, quantities, given.variables)
    matched = (derived.substituted(change) for change in islice(_matchings(given, derived), MAX_MATCHINGS))
    nearest = min(matched, key=lambda other: _unequal_parts(given, other, names), default=None)
    if nearest is None:
        return []
    found = _all_differences(given, nearest, names)
    if len(found) > MOST or None in found:
        return []
    rescaled = (nearest.substituted(change) for change in _rescalings(given, nearest, names))
    if any(len(_all_differences(given, other, names)) < len(found) for other in rescaled):
        return []  # some of them are only a change of variables
    return list(filter(None, found))


def _all_differences(given: Outline, derived: Outline, names: Names) -> list[str | None]:
    parts = (_quadratic, _linear, _terms, _bounds, _equalities, _inequalities)
    return list(dict.fromkeys(words for part in parts for words in part(given, derived, names)))


def _rescalings(given: Outline, derived: Outline, names: Names) -> Iterator[Array]:
    """The factors for the variables that would make the linear terms agree, and the quadratic ones."""
    linear, quadratic = np.ones((2, len(given.linear)))
    for _, z in given.variables:
        linear[z] = names.ratio(given.linear[z], derived.linear[z]) or 1
        quadratic[z] = abs(names.ratio(given.quadratic[z][:, z], derived.quadratic[z][:, z]) or 1) ** 0.5
    return (np.diag(factors) for factors in (linear, quadratic) if not names.same(factors, 1))


def _matchings(given: Outline, derived: Outline) -> Iterator[Array]:
    """Each pairing of variables of one size, with either sign, as a matrix from the given z to the other."""
    sizes = [len(places) for _, places in given.variables]
    if sorted(sizes) != sorted(len(places) for _, places in derived.variables) or len(sizes) > 6:
        return
    for signs, order in product(product((1, -1), repeat=len(sizes)), permutations(derived.variables)):
        if sizes == [len(places) for _, places in order]:
            change = np.diag(np.eye(len(given.linear))[0])
            for sign, (_, ours), (_, theirs) in zip(signs, order, given.variables, strict=True):
                change[ours, theirs] = sign
            yield change


def _unequal_parts(given: Outline, derived: Outline, names: Names) -> tuple[int, float]:
    """A quick measure by which to choose a matching."""
    count = sum(not names.same(given.linear[z], derived.linear[z]) for _, z in given.variables)
    count += not names.same(given.quadratic, derived.quadratic)
    count += len(_lacking(derived.inequalities, given.inequalities, names))
    count += sum(_twin(term, given, names) is None for term in derived.terms)
    return count, float(np.abs(given.linear - derived.linear).sum().round(9))


# Each of the following yields the differences in one part, and None for one that it cannot put into words.


def _quadratic(given: Outline, derived: Outline, names: Names) -> Iterator[str | None]:
    found, right = given.quadratic[1:, 1:], derived.quadratic[1:, 1:]
    if names.same(found, right):
        return
    X, y, K = (names.data.get(name) for name in ("X", "y", "K"))
    if ratio := names.ratio(found, right):
        yield f"the quadratic term is {names.factor(ratio)}"
    elif not found.any():
        yield "the quadratic term is missing"
    elif np.shape(K) != found.shape or np.shape(y) != found.shape[:1]:
        yield _diagonal(found - right, names) or "the quadratic term differs"
    elif names.same(found, K) and names.same(right, K * np.outer(y, y)):
        yield "the quadratic term lacks the labels: it has K in place of Q"
    elif names.same(found - right, np.outer(y, y)) or names.same(found - right, 1):
        yield "the quadratic term has K + 1 in place of K, as when b is regularised by a padded 1"
    elif not names.data.is_linear and any(names.same(found, X @ X.T * s) for s in (1, np.outer(y, y))):
        yield "the quadratic term has XXᵀ in place of K"
    else:
        added = [_multiple_of_identity(part - K * np.outer(y, y), names) for part in (found, right)]
        if None not in added:
            yield "the quadratic term adds {} to the diagonal, where it should add {}".format(*added)
        else:
            yield _diagonal(found - right, names) or "the quadratic term differs"


def _multiple_of_identity(matrix: Array, names: Names) -> str | None:
    return names.value(np.diag(matrix)) if names.same(matrix, np.diag(np.diag(matrix))) else None


def _diagonal(excess: Array, names: Names) -> str | None:
    sign = np.sign(np.trace(excess))
    amount = _multiple_of_identity(sign * excess, names)
    return amount and f"the quadratic term's diagonal is too {'large' if sign > 0 else 'small'} by {amount}"


def _linear(given: Outline, derived: Outline, names: Names) -> Iterator[str | None]:
    if not names.same(given.linear[0], derived.linear[0]):
        yield f"the objective's constant is off by {names.value(abs(given.linear[0] - derived.linear[0]))}"
    if (ratio := names.ratio(given.linear[1:], derived.linear[1:])) and not names.same(ratio, 1):
        yield f"the linear term is {names.factor(ratio)}"
        return
    epsilon = names.numbers.get("ε", 0)
    for name, places in names.variables:
        found, right = given.linear[places], derived.linear[places]
        if names.same(found, right):
            continue
        if epsilon and names.same(right - found, 2 * epsilon):
            yield "ε has the wrong sign"
        elif epsilon and names.same(right - found, epsilon):
            yield f"ε is missing from the linear term in {name}"
        elif ratio := names.ratio(found, right):
            yield f"the linear term in {name} is {names.factor(ratio)}"
        else:
            yield f"the linear term in {name} {'differs' if found.any() else 'is missing'}"


def _twin(term: AtomTerm, other: Outline, names: Names) -> AtomTerm | None:
    alike = (t for t in other.terms if t.kind is term.kind and t.argument.shape == term.argument.shape)
    return next((t for t in alike if names.same(t.argument, term.argument)), None)


def _terms(given: Outline, derived: Outline, names: Names) -> Iterator[str | None]:
    if any(_twin(term, derived, names) is None for term in given.terms):
        yield None  # one function can be written with several atoms
    for right in derived.terms:
        if (found := _twin(right, given, names)) is None:
            is_one_of_two = any(term.kind is right.kind for term in given.terms)
            missing = f"{'one of the' if is_one_of_two else 'the'} {right.name} term{'s' * is_one_of_two}"
            yield None if len(right.limits) else f"{missing} is missing"
            continue
        if not names.same(found.weight, right.weight):
            yield (
                f"the {right.name} term is {names.factor(found.weight / right.weight)}"
                if right.weight
                else None
            )
        if found.limits.shape != right.limits.shape:
            yield None
        elif not names.same(found.limits, right.limits):
            ratio = names.ratio(found.limits, right.limits)
            yield f"the bound on the {right.name} is {names.factor(ratio)}" if ratio else None


def _scaled(rows: Array) -> Array:
    """With a largest coefficient of 1. Rows without a variable are dropped."""
    sizes = np.abs(rows[:, 1:]).max(axis=1, initial=0)
    return rows[sizes > 0] / sizes[sizes > 0, None]


def _lacking(rows: Array, others: Array, names: Names) -> Array:
    """The rows that are not among the others, scaled."""
    rows, others = _scaled(rows), _scaled(others)
    distances = [np.abs(others - row).max(axis=1).min(initial=np.inf) / np.abs(row).max() for row in rows]
    return rows[np.array(distances) > names.tolerance]


def _not_implied(rows: Array, other: Outline, names: Names) -> Array:
    """Those of the inequalities that the linear constraints of `other` let a point break."""
    rows, (below, equal) = _lacking(rows, other.inequalities, names), (other.inequalities, other.equalities)
    limits = below[:, 1:], -below[:, 0], equal[:, 1:], -equal[:, 0]
    results = (linprog(-row[1:], *limits, bounds=(None, None)) for row in rows)
    is_broken = [
        not result.success or row[0] - result.fun > names.tolerance * np.abs(row).max()
        for row, result in zip(rows, results, strict=True)
    ]
    return rows[np.array(is_broken, dtype=bool)]


def _is_bound(rows: Array) -> Array:
    return np.count_nonzero(rows[:, 1:], axis=1) == 1


def _bounds(given: Outline, derived: Outline, names: Names) -> Iterator[str | None]:
    sides = [_scaled(side.inequalities) for side in (given, derived)]
    for (name, places), (sign, relation) in product(names.variables, ((1, "≤"), (-1, "≥"))):
        own = [rows[_is_bound(rows) & (rows[:, places] == sign).any(axis=1)] for rows in sides]
        if not (len(_not_implied(own[0], derived, names)) or len(_not_implied(own[1], given, names))):
            continue
        ends = [np.array([np.min(-rows[rows[:, z] != 0, 0], initial=np.inf) for z in places]) for rows in own]
        found, right = (
            f"{name} {relation} {names.value(sign * end)}" if np.isfinite(end).all() else None for end in ends
        )
        if found and right and "vector" not in found + right:
            yield f"the bound {found} should be {right}"
        elif right and not len(own[0]):
            yield f"the bound {right} is missing"
        elif found and not len(own[1]):
            yield f"the bound {found} does not belong"
        else:
            yield f"the {'upper' if sign > 0 else 'lower'} bound on {name} differs"


def _in_words(rows: Array, names: Names, *, is_equality: bool) -> str:
    kind = "equality" if is_equality else "inequality"
    if len(rows) > 1 or (left := names.left_side(rows[0])) is None:
        return f"an {kind} in {names.involved(rows)}"
    relation = "=" if is_equality else "≤" if left[1] > 0 else "≥"
    return f"the {kind} {left[0]} {relation} {names.value(-rows[0, 0] / left[1])}"


def _changed_rows(missing: Array, extra: Array, names: Names, *, is_equality: bool) -> Iterator[str | None]:
    right, found = (
        _in_words(r, names, is_equality=is_equality) if len(r) else None for r in (missing, extra)
    )
    if right and found and right != found:
        yield f"{found} stands in place of {right}"
    elif right and found:
        is_parallel = missing.shape == extra.shape and names.same(missing[:, 1:], extra[:, 1:])
        ratio = names.ratio(extra[:, 0], missing[:, 0]) if is_parallel else None
        yield f"the constant side of {right} is {names.factor(ratio)}" if ratio else f"{right} differs"
    elif right or found:
        yield f"{right} is missing" if right else f"{found} does not belong"


def _unmet(equalities: Array, other: Outline, names: Names) -> tuple[Array, Array]:
    """The equalities of which `other` implies neither half, and those of which it implies just one."""
    rows = _scaled(equalities)
    rows = _lacking(rows, np.vstack([other.equalities, -other.equalities]), names)
    halves = np.array([len(_not_implied(np.array([row, -row]), other, names)) for row in rows])
    return rows[halves == 2], rows[halves == 1]


def _equalities(given: Outline, derived: Outline, names: Names) -> Iterator[str | None]:
    missing, halved = _unmet(derived.equalities, given, names)
    if len(halved) and len(_lacking(np.vstack([halved, -halved]), given.inequalities, names)) == len(halved):
        yield f"{_in_words(halved, names, is_equality=True)} is written as an inequality"
        halved = halved[:0]
    extra = np.vstack(_unmet(given.equalities, derived, names))
    yield from _changed_rows(np.vstack([missing, halved]), extra, names, is_equality=True)


def _inequalities(given: Outline, derived: Outline, names: Names) -> Iterator[str | None]:
    """A row that is implied counts too once another is not, since it may be a looser form of that one."""
    unmatched, differs = [], False
    for side, other in ((derived, given), (given, derived)):
        rows = _lacking(side.inequalities[~_is_bound(side.inequalities)], other.inequalities, names)
        unmatched.append(rows[np.lexsort(rows[:, 1:].round(6).T)])
        differs |= bool(len(_not_implied(rows, other, names)))
    if differs:
        yield from _changed_rows(unmatched[0], unmatched[1], names, is_equality=False)
