"""Every use of a name that numba does not promise to keep: its cache on disk, and its code generator."""

import hashlib
import inspect
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.extending import is_jitted

try:
    from numba.core.caching import FunctionCache, IndexDataCacheFile
    from numba.core.cgutils import get_item_pointer
    from numba.core.codegen import get_host_cpu_features
    from numba.core.serialize import dumps
except ImportError as error:
    raise ImportError(
        f"numba {numba.__version__} lacks a name that dualgap's solvers use ({error}); "
        "upgrade dualgap, or install numba 0.68"
    ) from error


def cpu_features() -> str:
    """The instruction sets that numba compiles for, as in "+avx2,-avx512f"."""
    return get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES


def cast(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Generate the conversion of a value from one of numba's types to another."""
    return context.cast(builder, value, source, target)


def entry_pointer(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """Generate the address of array[row, column], given the types and the values of those three."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    index = [cast(context, builder, values[k], kinds[k], numba.intp) for k in (1, 2)]
    return get_item_pointer(context, builder, kinds[0], array, index)


def cache_on_disk(loop: Any) -> None:
    """As `cache=True`, but whatever goes wrong with the cache costs only a new compilation."""
    with suppress(Exception):  # no folder can be written, or numba's cache has changed
        loop._cache = _OptionalCache(loop.py_func)


def _fingerprint(function: Any) -> bytes:
    """Of all the source that a loop can inline. numba itself watches the loop's own file only."""
    callees = [value.py_func for value in function.__globals__.values() if is_jitted(value)]
    paths = {Path(inspect.getfile(each)) for each in (function, *callees)}
    paths.update(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(sorted(path.read_bytes() for path in paths))).digest()


class _OptionalCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, _fingerprint(function))

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(Exception):  # damaged files raise errors of every kind
            return super().load_overload(*arguments)
        return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


class _CheckedFiles(IndexDataCacheFile):
    """Each entry has a checksum, and says what it is the code of.

    numba writes the index first, so a disk that then fills up leaves it pointing at other code.
    """

    def save(self, key: Any, code: Any) -> None:
        entry = dumps((self._source_stamp, key, code))
        super().save(key, (hashlib.sha256(entry).digest(), entry))

    def load(self, key: Any) -> Any:
        checksum, entry = super().load(key) or (None, b"")
        if hashlib.sha256(entry).digest() != checksum:
            return None
        fingerprint, saved_key, code = pickle.loads(entry)
        return code if (fingerprint, saved_key) == (self._source_stamp, key) else None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):  # a damaged index counts as empty, and the next entry replaces it
            return super()._load_index()
        return {}
