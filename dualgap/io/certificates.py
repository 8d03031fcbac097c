"""Writes a report's proof as a certificate. The stand-alone checker passes each one before it is written."""

import dataclasses
import json
import os
from collections import Counter
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.errors import InputError, LimitError
from dualgap.core.files import check_writable, write_atomically
from dualgap.core.numbers import Array, Matrix, fraction, fraction_text, fractions
from dualgap.core.problem import Problem
from dualgap.core.report import Report, Verdict
from dualgap.verifier import recheck
from dualgap.verifier.bounds import feasible
from dualgap.verifier.programs.affine import Affine
from dualgap.verifier.programs.atom import Atom
from dualgap.verifier.programs.flattening import Block, Program
from dualgap.verifier.programs.proof import Proof
from dualgap.verifier.programs.reals import as_fraction
from dualgap.verifier.programs.report import ProgramReport
from dualgap.verifier.rounding.arithmetic import RATIONAL, Terms, in_float64, terms_of

MAX_COEFFICIENTS = 1_200_000  # of a program, or nonzero values of a model's data
MAX_KERNEL_WORK = 20_000_000  # rows times nonzero values, where the kernel is not linear
MAX_TESTED_ROWS = 500  # of a kernel matrix that must be proved semidefinite


def write_certificate(report: Report | ProgramReport, path: str | os.PathLike[str]) -> None:
    """Write the problem, the evidence and the bounds of a report to one JSON file, whole or not at all.

    `dualgap recheck`, or a lone copy of recheck.py, redoes the proof from that file alone.
    """
    if not isinstance(report, Report | ProgramReport):
        raise InputError(f"a certificate is made from one report, not from a {type(report).__name__}")
    if isinstance(report, ProgramReport) and report._proof is None:
        raise InputError("a pickled report keeps its findings but not its proof; verify report.problem again")
    check_writable(path)
    try:
        data = _of_model(report) if isinstance(report, Report) else _of_program(report)
    except recheck.Unreadable as error:
        raise LimitError(f"no certificate was written, since {error}") from None
    except recheck.NotProved as failure:
        raise InputError(f"no certificate was written, since {failure}{_advice(report)}") from None
    write_atomically(path, data)


def _advice(report: Report | ProgramReport) -> str:
    """What to do, where the report rests on an assumption."""
    if isinstance(report, Report):
        is_assumed = not report.problem.kernel.semidefinite
        remedy = "use a built-in kernel with coef0 ≥ 0"
    else:
        is_assumed = report._proof.low is not None and report._proof.low.assumed
        remedy = "bound the variables of the quad_form, write sum_squares of a factor"
    assumption = ". The report assumes that it is, but a certificate assumes nothing"
    return f"{assumption}: {remedy}, or add a little to the matrix's diagonal" if is_assumed else ""


def _text(value: Any) -> str:
    return fraction_text(fraction(value) if isinstance(value, float) else value)


def _texts(values: Any) -> list[str]:
    return [_text(value) for value in np.asarray(values).tolist()]


def _encoded(content: dict[str, Any]) -> bytes:
    """Each part on a line of its own, so that the claim can be read at the top."""
    parts = dict.fromkeys(recheck.KEYS) | {"format": recheck.FORMAT, "version": recheck.VERSION} | content
    lines = ",\n".join(f'"{key}": {json.dumps(part)}' for key, part in parts.items())
    return f"{{\n{lines}\n}}\n".encode()


def _checked(content: dict[str, Any], bounds: Any = (None, None), widest: Fraction | None = None) -> bytes:
    """The file. A bound gives way where the checker's rounding needs that, but not past the `widest` gap."""

    def claiming(*ends: Fraction | None) -> bytes:
        return _encoded(content | {"bounds": [None if end is None else _text(end) for end in ends]})

    low, high = bounds
    if content["claim"] == "bounds" and low is None and high is None:
        raise InputError("this report holds no evidence for a bound, so there is nothing to certify")
    data = claiming(low, high)
    least, most = recheck.Certificate(data).proved_bounds()
    low = least if low is not None and least < low else low
    high = most if high is not None and most > high else high
    if (low, high) == tuple(bounds):
        return data
    if widest is not None:
        rounded = in_float64(low, high)
        low, high = rounded if rounded[1] - rounded[0] <= widest else (low, high)
        recheck.require(high - low <= widest, "the checker's bounds are wider than tol; solve with another")
    recheck.Certificate(data := claiming(low, high))
    return data


def _check_size(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise LimitError(f"{count:,} {what} are past the limit of {limit:,} for a certificate")


def _of_program(report: ProgramReport) -> bytes:
    proof: Proof = report._proof
    program, maximise = proof.program, proof.program.statement.maximise
    parts = [program.objective, *(block.argument for block in program.blocks)]
    parts += [part for block in program.blocks for part in vars(block.atom).values() if type(part) is Affine]
    _check_size(sum(len(part.values) for part in parts), MAX_COEFFICIENTS, "coefficients")
    names, labels = _names(program, report.problem)
    variables = names[1 : 1 + program.free]
    problem = {
        "kind": "maximise" if maximise else "minimise",
        "variables": variables,
        "objective": _rows(-program.objective if maximise else program.objective, names)[0],
        "blocks": [_block(block, labels[block], names) for block in program.blocks],
    }

    def by_variable(values: Any) -> dict[str, str] | None:
        return None if values is None else dict(zip(variables, _texts(values), strict=True))

    def by_group(multipliers: Any) -> dict[str, list[str]]:
        return {
            label: _texts(group)
            for block in program.blocks
            if block in multipliers and not block.is_constant
            for label, group in zip(labels[block], multipliers[block], strict=True)
            if group.any()
        }

    if proof.verdict == Verdict.INFEASIBLE:
        return _checked({"claim": "infeasible", "problem": problem, "multipliers": by_group(proof.ray)})
    content: dict[str, Any] = {"problem": problem, "point": by_variable(proof.point)}
    if proof.verdict == Verdict.UNBOUNDED:
        return _checked(content | {"claim": "unbounded", "direction": by_variable(proof.direction)})
    if proof.bounds[maximise] is not None:
        content["multipliers"] = by_group(proof.multipliers)
    widest = max(Fraction(proof.atol), Fraction(proof.tol) * as_fraction(proof.least_size))
    is_optimal = proof.verdict == Verdict.OPTIMAL
    return _checked(content | {"claim": "bounds"}, proof.bounds, widest if is_optimal else None)


def _names(program: Program, source: Any) -> tuple[list[str], dict[Block, list[str]]]:
    """A name for each unknown, and for each group of each block. No two are alike."""
    names, labels, taken, counts = ["1"] * program.width, {}, {"1"}, Counter[str]()

    def entries(stem: str, shape: tuple[int, ...], numbered: bool = False) -> list[str]:
        stem = stem[: recheck.MAX_NAME - 100]
        indices = [f"[{','.join(map(str, index))}]" if shape else "" for index in np.ndindex(shape)]
        while True:
            counts[stem] += 1
            suffix = f"#{counts[stem]}" if numbered or counts[stem] > 1 else ""
            if taken.isdisjoint(found := [stem + suffix + index for index in indices]):
                taken.update(found)
                return found

    for variable, columns in program.variables.items():
        pairs = zip(columns.ravel().tolist(), entries(variable.name, variable.shape), strict=True)
        for column, name in reversed(list(pairs)):  # of a symmetric pair, the upper entry gives the name
            if column > 0:
                names[column] = name
    places = {id(constraint): place for place, constraint in enumerate(source.constraints)}
    for block in program.blocks:
        if block.atom.is_constraint:
            assert block.owner is not None
            own = program.statement.constraints[block.owner].source
            stem = f"constraints[{places[id(own)]}]" if id(own) in places else f"{own.name()}.attribute"
            labels[block] = entries(stem, block.node.shape)
        else:
            labels[block] = entries(block.node.name, block.node.shape, numbered=True)
            names[block.columns[0] : block.columns[-1] + 1] = labels[block]
    return names, labels


def _rows(affine: Affine, names: list[str]) -> list[dict[str, str]]:
    affine = affine.merged()
    terms = list(zip((names[column] for column in affine.columns), _texts(affine.values), strict=True))
    starts = np.searchsorted(affine.rows, np.arange(affine.size + 1)).tolist()
    return [dict(terms[start:end]) for start, end in pairwise(starts)]


def _block(block: Block, labels: list[str], names: list[str]) -> dict[str, Any]:
    rows, size = _rows(block.argument, names), block.shape[1]
    arguments = {label: rows[place * size : (place + 1) * size] for place, label in enumerate(labels)}
    return {"atom": _atom(block.atom), "arguments": arguments}


def _atom(atom: Atom) -> dict[str, Any]:
    """The checker knows an atom by the name of its class, and calls a single number "p"."""
    entry: dict[str, Any] = {"name": type(atom).__name__}
    for field in (field for field in dataclasses.fields(atom) if field.compare):
        value = getattr(atom, field.name)
        if isinstance(value, Atom):
            entry[field.name] = _atom(value)
        elif isinstance(value, Affine):
            triples = zip(value.rows.tolist(), value.columns.tolist(), _texts(value.values), strict=True)
            entry[field.name] = [[i, j, text] for i, j, text in triples if i <= j]
        elif isinstance(value, tuple):
            entry[field.name] = [_text(part) for part in value]
        else:
            entry["p"] = _text(value)
    return entry


def _of_model(report: Report) -> bytes:
    problem = report.problem
    if problem.model.c_form is not None:
        raise InputError(
            f"a certificate cannot state {problem.model.name}; certify the cvxpy problem in its place, "
            "with the report of dualgap.verify(dualgap.primal(problem))"
        )
    if problem.model.loss is None:
        raise InputError(f"{problem.model.name} has no dual, so it has no certificate")
    _check_model_size(problem)
    terms = terms_of(problem, RATIONAL)
    content: dict[str, Any] = {"claim": "bounds", "problem": _machine(problem, terms)}
    if report.ray is not None:
        return _checked(content | {"claim": "infeasible", "multipliers": _texts(terms.y * report.ray)})
    if report.point is None or report.point.beta is None:
        return _checked(content)
    content["multipliers"] = _texts(feasible(terms, fractions(report.point.beta), problem.free_b))
    if report.primal is not None:
        content["point"] = _point(report, content["problem"], terms)
    ends = (report.dual, report.primal) if report.exact is None else report.exact.enclosure
    low, high = (None if end is None or abs(end) == np.inf else Fraction(end) for end in ends)
    is_optimal = report.verdict == Verdict.OPTIMAL
    return _checked(content, (low, high), Fraction(report.tol) * (low or 0) if is_optimal else None)


def _check_model_size(problem: Problem) -> None:
    N = problem.n_samples
    values = problem.X.nnz if sparse.issparse(problem.X) else int(np.count_nonzero(problem.X))
    _check_size(values + 3 * N, MAX_COEFFICIENTS, "values")
    if not problem.kernel.semidefinite:
        _check_size(N, MAX_TESTED_ROWS, "rows of a kernel matrix that must be proved semidefinite")
    if not problem.is_linear and problem.kernel.stored is None:
        _check_size(N, recheck.MAX_KERNEL_ROWS, "rows with a kernel")
        _check_size(N * values, MAX_KERNEL_WORK, "rows times nonzero values with a kernel")


def _data(problem: Problem) -> Matrix:
    """The rows exactly as they were given; for a supplied kernel, those of its matrix."""
    kernel: Any = problem.kernel
    rounded, exact = (problem.X, problem.exact.X) if kernel.stored is None else (kernel.matrix, kernel.exact)
    return rounded if exact is None else exact


def _nonzeros(row: Array, prefix: str) -> dict[str, str]:
    columns = np.flatnonzero(row != 0)
    return dict(zip((f"{prefix}{column}" for column in columns), _texts(row[columns]), strict=True))


def _machine(problem: Problem, terms: Terms) -> dict[str, Any]:
    X, prefix = _data(problem), "x" if problem.kernel.stored is None else ""
    if sparse.issparse(X):
        entries = [(f"x{column}", text) for column, text in zip(X.indices, _texts(X.data), strict=True)]
        rows = [dict(entries[start:end]) for start, end in pairwise(X.indptr)]
    else:
        rows = [_nonzeros(row, prefix) for row in X]
    kernel = {key: _text(value) for key, value in problem.kernel.settings.items()}
    loss = {key: _text(problem.exact.settings.get(key, 0)) for key in terms.loss.parameters}
    return {
        "kind": "kernel machine",
        "kernel": {"name": problem.kernel.name} | kernel,
        "loss": {"name": type(terms.loss).__name__} | loss,
        "b": "free" if problem.free_b else _text(problem.model.intercept),
        "X": rows,
        "y": _texts(terms.y),
        "C": _texts(terms.C),
    }


def _point(report: Report, machine: dict[str, Any], terms: Terms) -> dict[str, Any]:
    """A hard margin may be met only to within tol; the bound is then for the point stretched to meet it."""
    given: Any = report.point
    expansion = given.beta if given.coefficients is None else given.coefficients

    def stretched(factor: Fraction) -> dict[str, Any]:
        b = _text(factor * fraction(given.b))
        if given.w is None:
            return {"coefficients": _texts(factor * fractions(expansion)), "b": b}
        return {"w": {f"x{i}": _text(factor * fraction(given.w[i])) for i in np.flatnonzero(given.w)}, "b": b}

    point = stretched(Fraction(1))
    if not terms.loss.hard:
        return point
    draft = recheck.Certificate(_encoded({"claim": "bounds", "bounds": ["0", None], "problem": machine}))
    margins = (terms.y * np.array(draft.problem.scores(point)[0], dtype=object))[terms.kept]
    least = min(map(recheck.lower, margins))
    if not 0 < least < 1:
        return point
    is_exact = all(isinstance(margin, Fraction) for margin in margins)
    return stretched(1 / least if is_exact else (1 + Fraction(1, 2**130)) / least)
