"""Small soft-margin pairs, solved in one compiled pass and proved in one pass of the verifier.

Classes are put in groups, and each two groups share one Gram matrix, so memory does not grow with the data.
What is not proved here is left out of the result, for the caller to solve in the ordinary way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import isqrt

import numpy as np

from dualgap.core.kernels import is_built_in
from dualgap.core.numbers import Array, frozen
from dualgap.core.problem import make_problem
from dualgap.fitted.pairs import PairProblems
from dualgap.fitted.reports import PairReport
from dualgap.solvers.budget import Budget
from dualgap.verifier.small_fits import BoundedGram, Proofs, SmallFits, bounded_gram, prove_small

CLASS_ROWS = 512  # with more, the ordinary solver's working sets are faster than a whole matrix
GROUP_ROWS, GROUP_CLASSES = 1024, 32


@dataclass(frozen=True, eq=False)
class _Tile:
    """Some pairs on one Gram matrix. Each array has one row a pair, padded at its end."""

    gram: BoundedGram
    places: list[int]  # among all pairs
    rows: Array  # of the data
    sizes: Array  # without the padding
    fits: SmallFits

    def solve(self, tol: float, kept: Array | bool = True) -> Proofs:
        from dualgap.solvers.decomposition.many_small import solve_small  # loads numba

        fits = self.fits._replace(weights=self.fits.weights * kept)
        return prove_small(self.gram, fits, solve_small(self.gram, fits), tol)


def solve_together(
    source: PairProblems, tol: float, memory: int = Budget.memory
) -> dict[int, tuple[Array, PairReport]]:
    """The rows and the report of each pair that is proved `optimal`, by its place among the pairs."""
    found = {}
    for tile in _tiles(source, memory):
        proofs, problem = tile.solve(tol), tile.gram.problem
        normals = _normals(tile, proofs.beta) if problem.is_linear else None
        for fit, (place, size) in enumerate(zip(tile.places, tile.sizes.tolist(), strict=True)):
            if (findings := proofs.findings[fit]) is not None:
                beta, rows = proofs.beta[fit, :size], tile.rows[fit, :size]
                point = {"coefficients": beta} if normals is None else {"w": normals[fit]}
                own = findings | point | {"beta": beta, "scores": proofs.scores[fit, :size]}
                found[place] = rows, PairReport.of(source, place, own)
    return found


def held_out_scores(
    source: PairProblems, folds: Sequence[Sequence[Array]], tol: float, memory: int
) -> dict[int, Array]:
    """For each pair whose `folds` are all proved: each row's score from the fit without its fold."""
    found: dict[int, Array] = {}
    for tile in _tiles(source, memory):
        fold_of, scores = np.full(tile.rows.shape, -1), np.zeros(tile.rows.shape)
        for fit, place in enumerate(tile.places):
            for fold, held in enumerate(folds[place]):
                fold_of[fit, held] = fold
        is_proved = np.ones(len(scores), dtype=bool)
        for fold in range(fold_of.max() + 1):
            proofs = tile.solve(tol, fold_of != fold)
            np.copyto(scores, proofs.scores, where=fold_of == fold)
            is_proved &= [findings is not None for findings in proofs.findings]
        found |= {tile.places[fit]: scores[fit, : tile.sizes[fit]] for fit in np.flatnonzero(is_proved)}
    return found


def _normals(tile: _Tile, beta: Array) -> Array:
    """w = Σβx of each fit."""
    X = tile.gram.problem.X
    spread = np.zeros((len(beta), X.shape[0]))
    fits, samples = np.nonzero(beta)
    spread[fits, tile.fits.rows[fits, samples]] = beta[fits, samples]
    return frozen(np.ascontiguousarray(spread @ X))


def _tiles(source: PairProblems, memory: int) -> Iterator[_Tile]:
    kernel, weights, codes = source.settings.get("kernel"), source.weights, source.labels.codes
    model = getattr(source.settings["model"], "name", source.settings["model"])
    has_theorem = kernel is None or (is_built_in(kernel) and kernel.semidefinite)
    if model != "soft-svm" or not has_theorem or (weights is not None and weights.dtype == object):
        return
    groups = _groups(np.bincount(codes[codes >= 0]), min(GROUP_ROWS, isqrt(memory // 32)))
    first, second = np.triu_indices(len(source.labels.classes), 1)
    is_open = np.ones(len(first), dtype=bool)
    for classes in [[*one, *other] for one, other in combinations(groups, 2)] or groups:
        places = np.flatnonzero(is_open & np.isin(first, classes) & np.isin(second, classes))
        is_open[places] = False
        if len(places) > 1 and (tile := _tile(source, classes, places, first[places], second[places])):
            yield tile


def _groups(counts: Array, most_rows: int) -> list[list[int]]:
    groups: list[list[int]] = [[]]
    for code in np.flatnonzero(counts <= min(CLASS_ROWS, most_rows)).tolist():
        if len(groups[-1]) == GROUP_CLASSES or counts[groups[-1]].sum() + counts[code] > most_rows:
            groups.append([])
        groups[-1].append(code)
    return groups


def _tile(
    source: PairProblems, classes: list[int], places: Array, first: Array, second: Array
) -> _Tile | None:
    samples = np.flatnonzero(np.isin(source.labels.codes, classes))
    codes = source.labels.codes[samples]
    weights = np.ones(len(samples)) if source.weights is None else source.weights[samples]
    order = np.argsort(codes, kind="stable")  # so that a pair's block of the matrix is read in two runs
    y = np.where(codes[order] == classes[0], -1, 1)  # each fit has its own
    problem = make_problem(X=source.X[samples[order]], y=y, sample_weight=weights[order], **source.settings)
    try:
        gram = bounded_gram(problem)
    except OverflowError:
        return None
    members = (codes == first[:, None]) | (codes == second[:, None])
    sizes = members.sum(axis=1)
    is_row = np.arange(sizes.max()) < sizes[:, None]
    own = np.zeros(is_row.shape, dtype=np.intp)
    own[is_row] = np.flatnonzero(members) % len(samples)
    signs = np.where(codes[own] == second[:, None], 1.0, -1.0)
    fits = SmallFits(np.argsort(order)[own], signs, problem.weights[np.argsort(order)][own] * is_row)
    return _Tile(gram, places.tolist(), samples[own], sizes, fits)
