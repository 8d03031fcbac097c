"""The stated limits on any problem. Each is checked before the memory that it guards is taken."""

from dualgap.core.errors import LimitError

MAX_ROWS = 50_000_000
MAX_FEATURES = 50_000_000
MAX_DEGREE = 100
MAX_GRAM_ROWS = 20_000  # a kernel that must be checked for positive semidefiniteness is held whole


def check_shape(rows: int, features: int) -> None:
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (features, MAX_FEATURES, "features")):
        if count > limit:
            raise LimitError(f"{count:,} {what} are past the limit of {limit:,}")
