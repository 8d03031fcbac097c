"""The package as users install it: from a wheel, outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = {"dualgap": "", "formulations": "dualgap/", "solvers": "dualgap/", "verifier": "dualgap/"}


def python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True, **options
    ).stdout


def test_the_wheel_holds_every_file_and_runs_elsewhere(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in FOLDERS:
        shutil.copytree(
            ROOT / folder, source / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {
        prefix + (Path(where) / name).relative_to(source).as_posix()
        for folder, prefix in FOLDERS.items()
        for where, _, names in os.walk(source / folder)
        for name in names
    }
    python("from setuptools.build_meta import build_wheel; build_wheel('dist')", cwd=source)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(site)

    (tmp_path / "solvers.py").write_text("raise SystemExit('a user module shadowed ours')")
    (tmp_path / "six.csv").write_text("0,-1\n3,-1\n4,1\n6,-1\n7,1\n10,1\n")
    output = python(
        "import dualgap.verifier as v, dualgap.cli as c; print(v.__file__); c.main(['verify', 'six.csv'])",
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
    )
    assert output.startswith(str(site))
    assert "optimal: the optimum is 3.125" in output


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import dualgap", "numpy"),
        ("import dualgap.cli", "cvxpy numba matplotlib sklearn pandas"),
        (
            "import dualgap as dg; dg.check(dg.soft_svm([[1], [-1]], [1, -1]), alpha=[.5, .5])",
            "cvxpy numba sklearn",
        ),
    ],
)
def test_heavy_libraries_load_on_first_use(code, absent):
    loaded = python(f"{code}; import sys; print(*sys.modules)").split()
    assert not set(absent.split()) & set(loaded)
