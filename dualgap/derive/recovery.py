"""The user's map from a solved dual back to the primal's variables, and whether it leads to an optimum."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np

from dualgap.api.remarks import uniqueness_note
from dualgap.core.numbers import Array, dense
from dualgap.core.report import Report
from dualgap.core.wording import listing, number
from dualgap.derive.diagnosis import Finding, vector_text
from dualgap.derive.instance import Instance
from dualgap.derive.minimisers import loss_when_held
from dualgap.derive.solving import RELATIVE, Backend, OptimalValue, Unsettled, unit_of

WEIGHT_NAMES = ("w", "W", "beta")
NOT_UNIQUE = "α is not unique: on some data sets recover's β differs from ours, and gives the same w"


@dataclass(frozen=True)
class Recovered:
    """What `recover` returned. `parts` are checked, and the key None holds weights without a name."""

    parts: dict[str | None, Array]
    loose_b: float | None  # the second of a pair (w, b), which may be a mere placeholder
    notes: dict[str, str]

    @classmethod
    def of(cls, result: Any, known: Sequence[str]) -> "Recovered":
        """`known` are the keys that can be checked. A value of None stands for "not here"."""
        parts: dict[str | None, Any] = {None: result}
        loose_b, notes = None, {}
        if isinstance(result, Mapping):
            read = [key for key in result if key in known and (key != "beta" or "w" not in result)]
            parts = {key: result[key] for key in read if result[key] is not None}
            if others := [repr(key) for key in result if key not in read]:
                notes["keys"] = (
                    f"recover also returns {listing(others)}, which was not checked; "
                    f"only {listing(known, repr)} are read, and 'beta' only without 'w'"
                )
            if not read:
                raise Unsettled(f"recover must return w or β, or one of the keys {listing(known, repr)}")
        elif isinstance(result, tuple) and len(result) == 2 and np.shape(result[0]):
            parts = {None: result[0]}
            if result[1] is not None:
                loose_b = b.item() if (b := _numbers(result[1])).size == 1 else np.nan
        arrays = {key: _numbers(value) for key, value in parts.items()}
        for key, values in arrays.items():
            if not (values.size and np.isfinite(values).all()):
                raise Unsettled(
                    f"recover must return {key or 'w or β'} in finite numbers, not {result!r:.80}"
                )
        return cls(arrays, loose_b, notes)


def _numbers(value: Any) -> Array:
    try:
        return np.asarray(dense(getattr(value, "value", value)), dtype=float)
    except (TypeError, ValueError):
        return np.empty(0)


def _wrong(finding: Finding, why: str, excess: Any) -> Finding:
    reason = f"the value is right, but recover gives {why}"
    return replace(finding, diagnosis="recovery", reason=reason, excess=excess)


def _best_reading(findings: Sequence[Finding]) -> Finding:
    """Where N = d, a vector may be w or β, and it is wrong only if it is wrong as both."""
    return min(findings, key=lambda finding: finding.diagnosis is not None)


def against_model(result: Any, finding: Finding, data: Instance, reference: Report) -> Finding:
    point = Recovered.of(result, ("w", "beta", "b"))
    finding = replace(finding, notes={**finding.notes, **point.notes})
    # A dual point that is short of the optimum by g has its w within √(2g) of the optimal one.
    least = 0 if data.is_users and finding.expected > 0 else 1
    gap = abs(finding.found - finding.expected) + 1e-8 * (least + finding.expected)
    radius = 2 * np.sqrt(2 * gap) + 1e-4 * (reference.w_norm or 0)
    sizes = {"w": data["d"], "beta": data["N"]}
    for key, values in point.parts.items():
        if key != "b":
            names = [name for name, size in sizes.items() if size == values.size and key in (None, name)]
            if not names:
                raise Unsettled(
                    f"recover must return w ({sizes['w']} numbers) or β ({sizes['beta']}), not {values.size}"
                )
            readings = [_weights(finding, name, values.ravel(), reference, radius) for name in names]
            finding = _best_reading(readings)
    b: Any = point.parts.get("b", point.loose_b)
    if np.size(b) != 1:
        raise Unsettled(f"recover must return one number as b, not {np.size(b)}")
    if finding.diagnosis or b is None or not (why := _wrong_b(np.ravel(b)[0], reference, radius)):
        return finding
    if "b" in point.parts:
        return _wrong(finding, why, 1.0)  # where b is a range, two solvers need not be wrong alike
    note = f"recover gives {why}; the verdict covers b only if it is returned as {{'b': …}}"
    return replace(finding, notes={**finding.notes, "b": note})


def _weights(finding: Finding, name: str, vector: Array, reference: Report, radius: float) -> Finding:
    """Only w is unique, so a β is judged by its w = Σ βₙzₙ, through K."""
    problem, beta = reference.problem, np.asarray(reference.beta)
    if problem.is_linear:
        right, given, shown = problem.X.T @ beta, vector if name == "w" else problem.X.T @ vector, "w"
        distance = np.linalg.norm(given - right)
    elif name == "w":
        return finding
    else:
        right, given, shown = problem.gram() @ beta, problem.gram() @ vector, "Kβ"
        distance = np.sqrt(max(0, (vector - beta) @ (given - right)))
    if distance <= radius:
        is_other = name == "beta" and problem.n_samples != problem.n_features and _is_tie(vector, reference)
        return replace(finding, notes={**finding.notes, "unique": NOT_UNIQUE}) if is_other else finding
    why = f"{shown} = {vector_text(given)}, not {vector_text(right)}"
    if np.allclose(given, -right, rtol=1e-2, atol=1e-3 * np.abs(right).max()):
        why += ": the sign is reversed, as when α^∨ and α^∧ are swapped"
    return _wrong(finding, why, given - right)


def _is_tie(beta: Array, reference: Report) -> bool:
    ours = np.asarray(reference.beta)
    return np.abs(beta - ours).max() > 1e-2 * np.abs(ours).max() and uniqueness_note(reference) is not None


def _wrong_b(b: float, reference: Report, radius: float) -> str | None:
    """An error in w moves each score, and so the optimal b, by at most its length times ‖z‖."""
    assert reference.b_range is not None
    (low, high), problem = reference.b_range, reference.problem
    allowance = radius * np.sqrt(problem.diagonal().max()) + 1e-4 * (
        min(np.abs(problem.y).max() or 1, 1) + abs(b)
    )
    if np.isfinite(b) and low - allowance <= b <= high + allowance:
        return None
    ends = " to ".join(dict.fromkeys(number(round(end, 9) + 0.0, 5) for end in (low, high)))
    return f"b = {b:.5g}, outside b_range, on {problem.n_samples} samples where the optimal b is {ends}"


def against_primal(
    result: Any, finding: Finding, data: Instance, primal: cp.Problem, optimum: OptimalValue, solver: Backend
) -> Finding:
    """The user's minimiser need not be unique, so ask whether the solved primal is as good at this one."""
    point = Recovered.of(result, list(dict.fromkeys([*WEIGHT_NAMES, "b", *primal.var_dict])))
    loose = {"b": "the b of a pair is checked only against a model; return {'w': …, 'b': …}"}
    finding = replace(
        finding, notes={**finding.notes, **point.notes, **({} if point.loose_b is None else loose)}
    )
    if not point.parts:
        return finding
    unit = unit_of(primal) if data.is_users else 1
    margin = unit * (1e-4 + 2 * np.sqrt(2 * abs(finding.found - finding.expected)))
    options = [list(_readings(key, values, primal, data)) for key, values in point.parts.items()]
    readings = [[(v, x, 1e-3 * np.abs(x).max() + margin) for v, x in chosen] for chosen in product(*options)]
    for pins in readings:
        if all(np.abs(dense(variable.value) - value).max() <= radius for variable, value, radius in pins):
            return finding
    texts = (f"{key} = {vector_text(x)}" if key else vector_text(x) for key, x in point.parts.items())
    given = " and ".join(texts)
    findings = []
    for pins in readings:
        if (loss := loss_when_held(primal, optimum, pins, solver, RELATIVE)) is None:
            return finding
        wrong = _wrong(finding, f"{given}, which is no optimum of the primal", loss.value)
        findings.append(replace(wrong, accurate=finding.accurate and loss.accurate))
    return findings[0]


def _readings(
    key: str | None, values: Array, primal: cp.Problem, data: Instance
) -> Iterator[tuple[cp.Variable, Array]]:
    """Each variable that these values may be meant for, and the values in its shape."""
    names = [key] if key in primal.var_dict or key == "b" else WEIGHT_NAMES
    named = [primal.var_dict[name] for name in names if name in primal.var_dict][:1]
    forms, X = [values], data.get("X")
    if key in (None, "beta") and data.is_linear and np.ndim(X) == 2 and values.shape[:1] == X.shape[:1]:
        forms.append(X.T @ values)  # β stands for its w
    is_found = False
    for variable, form in product(named or primal.variables(), forms):
        if form is not values and variable.name() == "beta":
            continue
        for turned in (form, form.T)[: 1 + (form.squeeze().ndim == 2)]:
            if turned.squeeze().shape == tuple(length for length in variable.shape if length != 1):
                is_found = True
                yield variable, turned.reshape(variable.shape)
    if not is_found:
        shapes = listing([f"{variable.name()} {variable.shape}" for variable in named or primal.variables()])
        raise Unsettled(f"recover returned the shape {values.shape}, but the primal has {shapes}")
