"""What was written in a loop, one sample at a time, gathered into arrays."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.derive.algebra import Call, Expression, Term
from dualgap.derive.building import as_float, value_of
from dualgap.derive.linear_maps import (
    Moves,
    Sparse,
    gathering,
)
from dualgap.derive.matrices import map_matrix, matrix_product
from dualgap.derive.symbols import Unknown
from dualgap.derive.translation import Translator, Use
from dualgap.verifier.programs import tree

MANY_TERMS = 4  # terms or atoms of one kind, from which on they are written as one array


def stacked(translator: Translator, rows: Sequence[Expression]) -> Expression:
    """A vector of single numbers."""
    shape = (len(rows),)
    placed = (row.mapped(gathering(row.shape, shape, [place], [0])) for place, row in enumerate(rows))
    return compacted(translator, Expression.sum(shape, placed), least=2)


def join_atoms(translator: Translator) -> None:
    """Like atoms of single numbers, in the same variables, become one atom of vectors."""
    variables, families = set(translator.variables.values()), defaultdict(list)
    values: dict[Unknown, Expression] = {}
    for use in translator.uses:
        is_row = all(arg.size == 1 and variables.issuperset(arg.unknowns) for arg in use.args)
        sources = (arg.source for arg in use.node.args if arg.source is not None)
        written_in = tuple(frozenset(own.id for own in source.variables()) for source in sources)
        is_plain = is_row and not use.node.atom.data() and not use.node.atom.on_matrices
        kind = type(use.node.atom), tuple(vars(use.node.atom).values()), tuple(use.node.signs)
        families[(kind, written_in) if is_plain else use].append(use)
    translator.uses = []
    for family in families.values():
        if len(family) < MANY_TERMS:
            translator.uses += family
            continue
        args = tuple(stacked(translator, rows) for rows in zip(*(use.args for use in family), strict=True))
        shape, groups = args[0].shape, tree.numbering((len(args), len(family))).T
        translator.uses.append(Use(replace(family[0].node, shape=shape, groups=groups), Unknown(shape), args))
        joined = Expression.of(translator.uses[-1].value)
        values |= {use.value: joined.picked(np.full(use.value.shape, n)) for n, use in enumerate(family)}
    translator.seen = {node: value.substituted(values) for node, value in translator.seen.items()}
    translator.uses = [
        replace(use, args=tuple(compacted(translator, arg.substituted(values)) for arg in use.args))
        for use in translator.uses
    ]


def compacted(translator: Translator, value: Expression, least: int = MANY_TERMS) -> Expression:
    """With what was written entry by entry, as in a loop, multiplied out into one array."""
    families: dict[Any, list[tuple[Term, Fraction]]] = defaultdict(list)
    for term, number in value.terms.items():
        is_indexed = any(isinstance(own, Moves) for own in term.maps)
        is_fixed = not any(Expression.of(factor).is_kept for own in term.maps for factor in own.factors)
        scalars = frozenset(pair for pair in term.scalars if not isinstance(pair[0], Call) or not is_fixed)
        is_fixed = is_fixed and not any(Expression.of(own).is_kept for own, _ in term.scalars - scalars)
        families[(term.base, scalars) if is_indexed and is_fixed else term].append((term, number))
    parts = []
    for family, terms in families.items():
        if len(terms) < least:
            parts.append(Expression(value.shape, terms))
            continue
        base, scalars = family
        numbers = (_matrix(replace(term, scalars=term.scalars - scalars), n) for term, n in terms)
        blocks = [matrix.tocoo() for matrix in numbers]
        data, rows, columns = map(np.concatenate, zip(*((m.data, m.row, m.col) for m in blocks), strict=True))
        matrix = sparse.csr_array((data, (rows, columns)), blocks[0].shape)
        whole = _times_matrix(translator, matrix, Expression.of(base or 1))
        parts.append(whole.reshaped(value.shape).times(Fraction(1), scalars))
    return Expression.sum(value.shape, parts)


def _times_matrix(translator: Translator, matrix: Sparse, x: Expression) -> Expression:
    matrix.eliminate_zeros()
    rows, columns = matrix.shape
    if not matrix.nnz:
        return Expression((rows,))
    if columns == 1:
        return translator.array(matrix.toarray().ravel()) * x.reshaped(())
    x = x.reshaped((columns,))
    if rows == 1:
        return (translator.array(matrix.toarray().ravel()) * x).summed()
    if np.diff(matrix.indptr).max() == 1:
        moves = Moves((columns,), (rows,), (matrix != 0).astype(float))
        scales = matrix.sum(axis=1)
        return translator.array(np.where(scales == 0, matrix.data[0], scales)) * x.mapped(moves)
    values = matrix.toarray() if 2 * matrix.nnz >= rows * columns else matrix
    return matrix_product(translator.array(values), x, (rows,))


def _matrix(term: Term, number: Fraction) -> Sparse:
    """Of a term that has maps."""
    scalars = value_of(Expression((), [(Term(term.scalars), Fraction(1))])) if term.scalars else 1
    matrix = map_matrix(term.maps[0]) * (as_float(number) * float(scalars))
    for own in term.maps[1:]:
        matrix = matrix @ map_matrix(own)
    return matrix
