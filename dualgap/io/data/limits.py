"""The stated limits on files, beside those on any problem in dualgap.core.limits."""

from dualgap.core.errors import LimitError

MAX_BYTES = 2 * 2**30  # of one file, unpacked
FREE_BYTES = 128 * 2**20  # a packed file may always unpack to this much,
MAX_RATIO = 200  # and to more only within this many times its own size
MAX_CELLS = 200_000_000  # of a table
MAX_EXACT_CELLS = 5_000_000  # of data with an integer that float64 cannot hold
MAX_SHEET_CELLS = 50_000_000
MAX_EMPTY_CELLS = 2_000_000  # of a sheet, beyond 20 for each filled one
MAX_SHEET_ROWS = 1_048_576  # Excel's own
MAX_CATEGORIES = 10_000  # of one --one-hot column


def check_cells(count: int, *, sheet: bool = False) -> None:
    limit = MAX_SHEET_CELLS if sheet else MAX_CELLS
    if count > limit:
        raise LimitError(f"the table is past the limit of {limit:,} cells; write it as LIBSVM text")
