"""One audit of a wrapper that decides from the estimators inside it, each of which is audited alone."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.auditing.fit import AuditedFit, KeptIfPicklable
from dualgap.auditing.result import MOVED, Audit, optima_of, spread, summed_up
from dualgap.auditing.wrappers import Unwrapped
from dualgap.core.numbers import Array, dense
from dualgap.core.report import Report


def joined(model: Any, X: Any, y: Any, members: Sequence[Unwrapped], audits: Sequence[Audit]) -> Audit:
    """Each audit repairs its member's estimator alone. Changes are counted in the model's own predictions."""
    fits, own = [audit._fit for audit in audits], dense(model.predict(X))
    parts = [
        replace(
            part,
            name=", ".join(filter(None, [member.name, part.name * (len(fit.parts) > 1)])),
            rows=part.rows if member.rows is None else member.rows[part.rows],
        )
        for member, fit in zip(members, fits, strict=True)
        for part in fit.parts
    ]
    first, classes = fits[0], getattr(model, "classes_", None)
    rebuild = partial(_repaired, model, [member.estimator for member in members], fits)
    whole = replace(
        first,
        kind=f"{members[0].within[0]} of {first.kind}",
        # Only the shape is read, since each member has data of its own.
        data=replace(
            first.data,
            X=sparse.csr_array((len(own), first.data.X.shape[1])),
            y=np.zeros(len(own)),
            classes=tuple(classes.tolist()) if isinstance(classes, np.ndarray) else (),
        ),
        parts=parts,
        rebuild=KeptIfPicklable(rebuild),
        notes=tuple(note for fit in fits for note in fit.notes),
    )
    reports = [report for audit in audits for _, report in audit.parts]
    is_changed, shift = np.zeros(len(own), dtype=bool), max(audit.largest_shift for audit in audits)
    if (optima := optima_of(reports)) is not None:
        is_changed, shift = _changes(own, dense(rebuild(whole, optima).predict(X)), y, whole, shift)
    causes = {cause.name: cause for audit in sorted(audits, key=_excess) for cause in audit.causes}
    return summed_up(whole, reports, tuple(causes.values()), is_changed, shift)


def _excess(audit: Audit) -> float:
    return audit.suboptimality[0]


def _changes(own: Array, best: Array, y: Any, fit: AuditedFit, shift: float) -> tuple[Array, float]:
    """A regression's predictions are compared in the units of y, which the members may not have had."""
    own, best = own.reshape(len(own), -1), best.reshape(len(own), -1)
    if not fit.is_regression:
        return (own != best).any(axis=1), shift
    shifts, spreads = (
        np.abs(best - own),
        [spread(column) for column in np.reshape(np.asarray(y, float), own.shape).T],
    )
    return ~(shifts <= MOVED * np.array(spreads)).all(axis=1), float(shifts.max())


def _repaired(
    model: Any, estimators: Sequence[Any], fits: Sequence[AuditedFit], _: AuditedFit, optima: Sequence[Report]
) -> Any:
    remaining = iter(optima)
    repaired = [fit.rebuild(fit, list(islice(remaining, len(fit.parts)))) for fit in fits]
    return with_repairs(model, estimators, repaired)


def with_repairs(model: Any, estimators: Sequence[Any], repaired: Sequence[Any]) -> Any:
    # Through its memo, deepcopy takes each repaired estimator for a copy that it has already made.
    return copy.deepcopy(model, dict(zip(map(id, estimators), repaired, strict=True)))
