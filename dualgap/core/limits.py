"""The stated limits on any problem. Each is checked before the memory that it guards is taken."""

from dualgap.core.errors import LimitError

LARGEST = 1e153  # its square still fits float64
SMALLEST = 1e-305  # of a value that float64 rounds: above it, rounding is relative
MAX_EXACT_VALUES = 2_000_000  # cells of a sparse matrix that must be held as fractions
MAX_ROWS = 50_000_000
MAX_FEATURES = 50_000_000
MAX_DEGREE = 100
MAX_GRAM_ROWS = 20_000  # a kernel that must be checked for positive semidefiniteness is held whole


def check_shape(rows: int, features: int) -> None:
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (features, MAX_FEATURES, "features")):
        if count > limit:
            raise LimitError(f"{count:,} {what} are past the limit of {limit:,}")


def check_gram_rows(rows: int) -> None:
    if rows > MAX_GRAM_ROWS:
        raise LimitError(
            f"this kernel must be checked for positive semidefiniteness, and {rows:,} rows are past "
            f"the limit of {MAX_GRAM_ROWS:,} for that; use a linear, Gaussian or coef0 ≥ 0 polynomial kernel"
        )
