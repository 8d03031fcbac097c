"""Weka's ARFF as a grid. liac-arff, which comes with scikit-learn, splits it; its cells are read as any."""

import re

import numpy as np

from dualgap.core.errors import InputError
from dualgap.io.data.cells import TEXT
from dualgap.io.data.grid import Grid
from dualgap.io.data.records import MAX_CELLS, check_cells

_OPENING = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\s", re.IGNORECASE)
_TYPE = re.compile(
    r"(?<=\s)(numeric|real|integer|date( +(['\"][^'\"]*['\"]|[y\w:/-]*y[\w:/-]*))?)$", re.IGNORECASE
)


def is_arff(text: str) -> bool:
    return bool(_OPENING.match(text))


def arff_grid(text: str) -> Grid:
    from dualgap.fitted.sklearn_private import arff_library  # loads scikit-learn

    library, lines = arff_library(), [line.strip() for line in text.split("\n")]
    start = next((row for row, line in enumerate(lines, 1) if line.lower().startswith("@data")), len(lines))
    rows = [row for row, line in enumerate(lines, 1) if row > start and line[:1] not in ("", "%")]
    if not rows:
        raise InputError("it is ARFF, but no row of data follows a line @data")
    check_cells(len(rows) * sum(line.startswith("@") for line in lines[:start]), MAX_CELLS)
    # As text, numbers stay as written: the library would round long ones, and cut 1.5 to the integer 1.
    lines[:start] = [_TYPE.sub("string", re.sub(r"\s", " ", line, count=1)) for line in lines[:start]]
    try:
        content = library.load(iter(lines))
    except (library.ArffException, ValueError) as error:
        raise InputError(f"it is not valid ARFF ({_cause(error)}); correct it, or save it as CSV") from None
    names, kinds = zip(*content["attributes"], strict=True)
    table = np.array([[(cell or "").strip() for cell in cells] for cells in content["data"]], dtype=TEXT)
    nominal = tuple(place for place, kind in enumerate(kinds) if isinstance(kind, list))
    return Grid("ARFF", list(names), True, list(table.T), np.array(rows), nominal=nominal)


def _cause(error: Exception) -> str:
    """The library's own `str` fails where the line at fault holds a per cent sign."""
    return getattr(error, "message", "%d").replace("%d", str(getattr(error, "line", error)))[:200].rstrip(".")
