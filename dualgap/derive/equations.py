"""Solving a linear equation for one unknown, and writing a condition as a person would."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from dualgap.derive.algebra import Call, Expression, Term
from dualgap.derive.building import value_of
from dualgap.derive.linear_maps import (
    LinearMap,
    MatrixProduct,
    Moves,
    Scale,
    Spread,
    Total,
    moving_matrix,
    reciprocal,
)
from dualgap.derive.symbols import Unknown
from dualgap.verifier.programs.formula import Condition, at_most


def solved_for(unknown: Unknown, equation: Expression) -> tuple[Expression, Expression] | None:
    """The unknown's value where `equation` = 0, if each of its entries stands in an equation of its own.

    With it come the equations that are left.
    """
    own = equation.where(lambda term: unknown in term.symbols)
    if len(own.terms) != 1:
        return None
    ((term, number),) = own.terms.items()
    factors = [factor for factor in term.factors if factor is not unknown]
    if term.base is not unknown or not all(_is_never_zero(Expression.of(factor)) for factor in factors):
        return None
    value, left = (own - equation).times(1 / number, reciprocal(term.scalars)), Expression(())
    for step in term.maps:
        if isinstance(step, Scale):
            value = value.scaled(reciprocal(step.powers), step.shape)
            continue
        if (reached := _reached(step)) is None or (left.terms and len(reached) < value.size):
            return None
        if len(reached) < value.size:
            left = value.picked(np.setdiff1d(np.arange(value.size), reached))
        value = value.mapped(step.adjoint)
    return (value, left) if value.is_symmetric or not unknown.is_symmetric else None


def _is_never_zero(factor: Expression) -> bool:
    """A factor with unknowns is the caller's to judge."""
    return not factor.is_constant or (not factor.is_kept and bool(value_of(factor).all()))


def _reached(step: LinearMap) -> np.ndarray | None:
    """Where each entry goes, if the map does no more than put each in a place of its own."""
    if isinstance(step, MatrixProduct):
        return None
    picks = Moves(step.shape, step.source, moving_matrix(step.adjoint)).picks
    return picks if picks is not None and len(np.unique(picks)) == len(picks) else None


def is_invertible(value: Expression) -> bool:
    """Whether it is one unknown, with its entries scaled or rearranged."""
    if len(value.terms) != 1 or len(value.unknowns) != 1 or value.unknowns[0].size != value.size:
        return False
    return solved_for(value.unknowns[0], value) is not None


def is_single_entry_each(value: Expression) -> bool:
    """Whether each entry holds just one entry of one unknown, beside constants."""
    varying = value.where(lambda term: term.base is not None)
    if len(varying.terms) != 1:
        return False
    return all(
        isinstance(step, Scale | Spread)
        or (not step.factors and np.diff(moving_matrix(step).indptr).max() == 1)
        for step in next(iter(varying.terms)).maps
    )


def substituted(condition: Condition, values: Mapping[Unknown, Expression]) -> Condition:
    return replace(
        condition, sides=tuple(Expression.of(side).substituted(values) for side in condition.sides)
    )


def tidied(condition: Condition) -> Condition:
    """A linear condition with its unknowns on one side and without a minus, as in α ≤ C."""
    if condition.relation not in "≤=":
        return condition
    left, right = map(Expression.of, condition.sides)
    gap = right - left
    if gap.is_constant or any(isinstance(term.base, Call) for term in gap.terms):
        return replace(condition, sides=(left, right))
    constant = gap.where(lambda term: term.base is None)
    varying = gap - constant
    if len(sizes := set(map(abs, varying.terms.values()))) == 1:
        varying, constant = (part / min(sizes) for part in (varying, constant))
    if condition.relation == "=":
        upright = varying.up_to_sign()
        return replace(condition, sides=(upright, -constant if upright == varying else constant))
    is_mixed = len({number > 0 for number in varying.terms.values()}) == 2
    if not constant.terms and left.terms and right.terms:
        return at_most(-right, -left) if _leads_with_minus(max(left, right, key=_newest)) else condition
    if not constant.terms and is_mixed:
        positive = varying.where(lambda term: varying.terms[term] > 0)
        return at_most(positive - varying, positive)
    return at_most(-varying, constant) if _leads_with_minus(varying) else at_most(-constant, varying)


def _newest(value: Expression) -> tuple[int, int]:
    return value.unknowns[-1].serial if value.unknowns else -1, len(value.terms)


def _leads_with_minus(value: Expression) -> bool:
    """In its oldest unknown, so that of an expression and its negative just one does."""
    ages = {term: term.base.serial for term in value.terms if term.base}
    return bool(ages) and value.terms[min(ages, key=ages.__getitem__)] < 0


def without_redundant(conditions: Iterable[Condition]) -> list[Condition]:
    """Tidied, and without repeats, true statements about constants, and sums of what is non-negative."""
    tidy = list(dict.fromkeys(map(tidied, conditions)))
    signs = [own.sides[1].bare for own in tidy if own.relation == "≤" and not own.sides[0].terms]
    return [own for own in tidy if not (_holds_as_it_is(own) or _is_sum_of(own, set(signs) - {None}))]


def _holds_as_it_is(condition: Condition) -> bool:
    if condition.relation not in "≤=":
        return False
    gap = condition.sides[1] - condition.sides[0]
    if not gap.is_constant or gap.is_kept:
        return False
    return bool((value_of(gap) >= 0).all()) if condition.relation == "≤" else not value_of(gap).any()


def _is_sum_of(condition: Condition, nonnegative: Collection[object]) -> bool:
    if condition.relation != "≤" or condition.sides[0].terms or condition.sides[1].bare:
        return False
    return all(
        term.base in nonnegative
        and all(isinstance(step, Spread | Total | Moves) for step in term.maps)
        and value_of(Expression((), [(Term(term.scalars), Fraction(number))])) > 0
        for term, number in condition.sides[1].terms.items()
    )
