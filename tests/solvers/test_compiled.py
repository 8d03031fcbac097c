"""Whatever is wrong with numba's cache or settings, a fit ends well or with one clear message."""

import errno
import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core import caching

from dualgap.solvers import compiled

LOOP = "from dualgap.solvers.compiled import compiled\n@compiled\ndef loop(x):\n    return {}\n"
FIT = """
import numpy as np, dualgap as dg
from sklearn.svm import SVC
X = np.cos(np.arange({rows} * 3.0) ** 2).reshape(-1, 3)
y = X[:, 0] * X[:, 1] > 0.1
report = dg.solve(dg.soft_svm(X, y, kernel=dg.Gaussian(1)))
assert (report.verdict, report.route[-1].step) == ("optimal", "decomposition")
assert np.allclose(report.scores, SVC(gamma=1, tol=1e-8).fit(X, y).decision_function(X), atol=1e-4)
"""


def run(script, **environment):
    command = [sys.executable, "-B", "-c", script]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports a small loop anew, as another process would, with its cache in `tmp_path`."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def load(value="x + 1"):
        (tmp_path / "small_loop.py").write_text(LOOP.format(value))
        sys.modules.pop("small_loop", None)
        return importlib.import_module("small_loop").loop

    yield load
    sys.modules.pop("small_loop", None)


def was_cached(loop):
    assert loop(1) == 2
    return bool(loop.stats.cache_hits)


def flip_one_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:100], flip_one_bit])
def test_a_damaged_file_is_replaced(load, tmp_path, pattern, damage):
    assert not was_cached(load())
    [path] = tmp_path.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert load()(1) == 2
    assert was_cached(load())


def test_damaged_code_is_never_run(load, tmp_path):
    assert not was_cached(load())
    [path] = tmp_path.rglob("*.nbc")
    path.write_bytes(flip_one_bit(path.read_bytes()))
    assert not was_cached(load())


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS, errno.EACCES])
@pytest.mark.parametrize("failing", ["_save_index", "_save_data"])
def test_a_disk_that_takes_no_more_leaves_no_old_code_in_use(load, monkeypatch, code, failing):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    assert load("x + 100")(1) == 101
    monkeypatch.setattr(caching.IndexDataCacheFile, failing, refuse)
    assert not was_cached(load())
    assert not was_cached(load())


def test_a_change_in_numbas_cache_costs_only_the_cache(load, monkeypatch):
    monkeypatch.delattr(caching.CacheImpl, "filename_base")
    assert not was_cached(load())


def test_a_name_that_numba_has_lost_is_named():
    failed = run(
        "import numba.core.cgutils as old; del old.get_item_pointer; import dualgap.solvers.compiled"
    )
    assert "lacks a name that dualgap's solvers use (cannot import name 'get_item_pointer'" in failed.stderr


@pytest.mark.slow
def test_a_change_to_the_lanes_alone_is_compiled(tmp_path):
    shutil.copytree(Path(compiled.__file__).parent, tmp_path / "compiled")
    (tmp_path / "adding.py").write_text(
        "from dualgap.solvers.compiled import compiled\n"
        "from dualgap.solvers.compiled.lanes import load, store\n"
        "@compiled\n"
        "def add(A):\n"
        "    store(A, 0, 0, load(A, 0, 0) + 2.0)\n"
    )
    script = f"""
import sys, numpy as np, dualgap.solvers
sys.path.insert(0, {str(tmp_path)!r}), dualgap.solvers.__path__.insert(0, {str(tmp_path)!r})
from adding import add
add(A := np.ones((1, 64)))
print(A[0, 0], len(add.stats.cache_hits))
"""
    assert [run(script).stdout.split() for _ in range(2)] == [["3.0", "0"], ["3.0", "1"]]
    lanes = tmp_path / "compiled" / "lanes.py"
    lanes.write_bytes(lanes.read_bytes().replace(b'operator.add, "fadd"', b'operator.add, "fsub"'))
    assert run(script).stdout.split() == ["-1.0", "0"]


@pytest.mark.slow
def test_a_fit_needs_neither_a_cache_nor_wide_registers():
    script = f"""
import numba.core.caching
numba.core.caching.CacheImpl._locator_classes = []  # what numba finds when no folder can be written
{FIT.format(rows=450)}
from dualgap.solvers.compiled import lanes, tiles
assert lanes.LANE_BYTES == 64 and tiles.pack.signatures and tiles.pack.stats.cache_path is None
"""
    assert run(script, NUMBA_CPU_NAME="generic").stderr == ""


@pytest.mark.slow
def test_without_compilation_a_small_fit_works_and_a_large_one_is_refused():
    assert run(FIT.format(rows=410), NUMBA_DISABLE_JIT="1").stderr == ""
    last_line = run(FIT.format(rows=1001), NUMBA_DISABLE_JIT="1").stderr.splitlines()[-1]
    assert "LimitError: NUMBA_DISABLE_JIT is set" in last_line
    assert last_line.endswith("unset it")
