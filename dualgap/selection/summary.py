"""A search in words: its answer, the table of cells, and the notes."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dualgap.core.wording import number
from dualgap.render.text import Section
from dualgap.selection.folds import LEAVE_ONE_OUT
from dualgap.selection.ranges.curve import Curve
from dualgap.selection.study import AXES

if TYPE_CHECKING:
    from dualgap.selection.result import Selection

SYMBOLS = {name: axis.symbol for name, axis in AXES.items()}
SYMBOLS |= {"lam": "λ", "degree": "degree", "coef0": "coef0"}


def sections(search: "Selection") -> list[Section]:
    problem, held = search._study.problem, search._folds.held
    how = {
        "k-fold": f"{len(held)}-fold cross-validation",
        "hold-out": f"{len(held)} hold-outs of {len(held[0])} rows",
        "given folds": f"{len(held)} given folds",
    }.get(search.method, search.method)
    shape = f"{problem.n_samples} × {problem.n_features}"
    setting = f"{problem.model.name}, {problem.kernel.name} kernel, {shape}; {how}"
    setting += ", scaled inside each fold" * search._study.scale
    setting += f"; class weights: {search._study.class_weight}" if search._study.class_weight else ""
    answer = [f"{search.verdict}: {search.reason}", setting, *_range_lines(search)]
    failures = [f"  {cell._name()}: {line}" for cell in search.cells for line in cell.failures]
    listed = (
        ["Fits that are not optimal:", *failures[:10], *["  …"] * (len(failures) > 10)] if failures else []
    )
    return [Section(answer), Section(table=_table(search)), Section(listed), Section(_notes(search))]


def _range_lines(search: "Selection") -> Iterator[str]:
    if (curve := search.curve) is None or (span := search._study.span) is None or curve.best is None:
        return
    (low, high), unsettled = curve.best, curve.unsettled
    place = f"at {low:.6g}" if _interval(curve) == f"{low:.6g}" else f"from {_interval(curve)}"
    line = f"of every C from {span[0]:g} to {span[1]:g}, the best is {place}"
    if unsettled is not None:
        line += ", unsettled" if any(start < high and low < end for start, end in unsettled) else ", settled"
        share = sum(math.log(end / start) for start, end in unsettled) / math.log(span[1] / span[0])
        line += f"; {100 * share:.2g}% of the range of log C is unsettled" * bool(unsettled)
    yield line


def _table(search: "Selection") -> list[list[str]]:
    names = search._varied()
    extra = {"hold-out": ["wins"], LEAVE_ONE_OUT: ["refits"]}.get(search.method, [])
    extra += ["unsettled"] * any(cell.unsettled for cell in search.cells)
    measures = [search.scoring, search.metric] if search.scoring else [search.metric]
    table = [[*(SYMBOLS[name] for name in names), *measures, "#SV/N", *extra, "verdict", "worst gap", ""]]
    for cell in search.cells:
        mark = "†" * (_has_bound(search) and not cell.is_bound and cell.error is not None)
        row = [f"{float(cell.parameters[name]):g}" for name in names]
        row += [number(cell.score, 6)] if search.scoring else []
        row += [number(cell.error, 6), number(cell.support_fraction, 4) + mark]
        row += [str(getattr(cell, name)) for name in (*extra, "verdict")]
        table.append([*row, f"{cell.relative_gap:.0e}", "best" * (cell is search.best)])
    for row, text in zip(table, ["best for C", *map(_interval, search.curves)], strict=False):
        row[len(names) : len(names)] = [text] if search.curves else []
    return table


def _has_bound(search: "Selection") -> bool:
    study = search._study
    return study.codes is not None and not study.refits_differ and study.problem.model.c_form is None


def _criterion_notes(search: "Selection") -> Iterator[str]:
    classes = search._study.classes
    if search.best is not None and not search.beats_constant:
        value, measures = search._constant
        always = repr(value) if classes else number(value, 6)
        figure = number(float(measures.error) if search.scoring is None else measures.score, 6)
        advice = "try a wider grid, another kernel or scaling"
        if classes and not (search.scoring and search._study.class_weight):
            advice += "; if a class is rare, the scoring balanced_accuracy and the class weight balanced"
        yield f"always predicting {always} gives {figure}; {advice}"
    if search.scoring is None:
        return
    pooled = ", over all rows at once" * (search.method == LEAVE_ONE_OUT)
    yield f"the fits are what is certified; {search.scoring} is computed from them{pooled}, with no bound"
    if search.curve and search.best and search.best.score is not None and search._study.needs_scores:
        along = search.curve.at(search.best["C"])
        if along is not None and abs(along - search.best.score) > 1e-6:
            yield (
                f"at this C the paths give {along:.6g} and the fits {search.best.score:.6g}: held-out "
                "scores tie, or nearly, and rounding ranks them; choose by balanced_accuracy instead"
            )
    if len(classes) == 2 and search.scoring in (
        "f1",
        "precision",
        "recall",
        "average_precision",
        "jaccard",
    ):
        from dualgap.selection.scoring import positive_class  # loads scikit-learn

        yield f"{search.scoring} takes {positive_class(classes)!r} as the positive class"


def _notes(search: "Selection") -> list[str]:
    notes, best = list(_criterion_notes(search)), search.best
    if _has_bound(search):
        notes.append("#SV/N is that of the fit on all rows, and bounds the leave-one-out error")
        if any(not cell.is_bound and cell.error is not None for cell in search.cells):
            notes.append("†: no support vector is free, so #SV/N need not be a bound")
    elif search._study.codes is not None:
        moving = "scaling" if search._study.scale else "class weights"
        moving = moving if search._study.refits_differ else "sum νN of the multipliers"
        notes.append(
            f"#SV/N is that of the fit on all rows; it is no strict bound, since the {moving} can move"
        )
    if any(cell.unsettled for cell in search.cells):
        notes.append("unsettled: held-out predictions too near the boundary for the gap to prove their sign")
    if search._study.problem.model.metric and set(search._varied()) & set(
        search._study.problem.loss.parameters
    ):
        notes.append(f"the {search.metric} itself changes along the grid, so compare only like cells")
    figure, words = ("score", "highest score") if search.scoring else ("error", "least error")
    if (
        best is not None
        and (ties := sum(getattr(cell, figure) == getattr(best, figure) for cell in search.cells)) > 1
    ):
        notes.append(f"{ties} cells have the {words}, and the first of them is taken")
    if search.curve and set(search.curve.best or ()) & set(search._study.span or ()):
        notes.append("the best C reaches an end of its range; a wider one may do better")
    for name in search._varied():
        values = sorted({cell.parameters[name] for cell in search.cells})
        if (
            best
            and len(values) > 2
            and name in (("gamma",) if search.curves else ("C", "lam", "gamma"))
            and best.parameters[name] in (values[0], values[-1])
        ):
            notes.append(f"the best {SYMBOLS[name]} is at an end of its list; a wider one may do better")
    return [f"note: {note}" for note in notes]


def _interval(curve: Curve) -> str:
    return " to ".join(dict.fromkeys(f"{end:.6g}" for end in curve.best or ())) or "–"
