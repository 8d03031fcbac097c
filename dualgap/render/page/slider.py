"""What slider.html shows of a path."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualgap.api.paths.result import Path
from dualgap.core.errors import InputError
from dualgap.core.numbers import Array
from dualgap.render.page.figures import path_picture
from dualgap.render.page.frames import frames_of
from dualgap.render.page.mathematics import statement
from dualgap.render.page.samples import feature_columns, given_columns, table
from dualgap.render.plots import canvas


def slider(
    path: Path,
    features: Sequence[str] | None,
    target: str | None,
    classes: Sequence[Any],
    places: Array | None,
) -> dict[str, Any]:
    """Without `frames` there is no slider, and `obstacle` says why."""
    problem = path.problem
    content = {"path": path, "statement": statement(problem, has_one_C=False), "frames": None}
    if not len(path._curves["C"]):
        return content | {"obstacle": "no C is proved", "curves": []}
    content["curves"] = [path_picture(path)]
    try:
        frames = frames_of(path, features)
    except InputError as error:
        return content | {"obstacle": str(error)}
    is_regression, rows = problem.model.task == "regression", frames.rows
    multiplier, outcome = "β" if is_regression else "α", canvas.plain(target or "y")
    given = given_columns(problem, target, classes, ("file row", places))
    columns = [(name, values[rows]) for name, values in given if values is not None]
    first, blank = len(columns), np.full(len(rows), np.nan)
    columns += [("role", np.full(len(rows), ""))]
    names = (multiplier, "score f", "y − f" if is_regression else "y·f", "ξ", "slackness residual")
    columns += [(name, blank) for name in names]
    columns += feature_columns(problem, rows, features)
    count = np.count_nonzero(problem.weights)
    which = f"{count:,} samples" + " whose weight is not 0" * bool(count < problem.n_samples)
    shown = f"{len(rows):,} of the {which}, drawn at random." if len(rows) < count else f"All {which}."
    if frames.view == "side":
        up = f"{outcome} − f" if is_regression else "score f"
    else:
        up = outcome if is_regression else canvas.feature_label(features, 1, 2)
    return content | {
        "frames": frames,
        "first_live_column": first,
        "samples": table(columns, [False] * len(rows), shown),
        "is_sampled": len(rows) < count,
        "is_regression": is_regression,
        "multiplier": multiplier,
        "up": up,
        "classes": [canvas.plain(label) for label in classes],
    }
