"""The package as users install it: from a wheel or in place, and from a checkout with or without symlinks."""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
LINKED = ("formulations", "solvers", "verifier")
SOURCES = {  # each file of the package, by its name in a wheel
    (Path("dualgap" if folder in LINKED else "") / path.relative_to(ROOT)).as_posix(): path
    for folder in ("dualgap", *LINKED)
    for where, _, names in os.walk(ROOT / folder)
    for path in (Path(where, name) for name in names)
    if "__pycache__" not in path.parts and path.name not in LINKED
}


def python(code, *flags, **options):
    done = subprocess.run([sys.executable, *flags, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def copy_checkout(copy, symlinks):
    for path in (*SOURCES.values(), ROOT / "pyproject.toml", ROOT / "README.md", ROOT / "LICENSE"):
        (copy / path.parent.relative_to(ROOT)).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy / path.relative_to(ROOT))
    for folder in LINKED:
        if not symlinks:
            (copy / "dualgap" / folder).write_text(f"../{folder}")  # as Git leaves it on Windows
        elif os.name == "nt":
            pytest.skip("Windows makes symlinks only with special rights")
        else:
            (copy / "dualgap" / folder).symlink_to(f"../{folder}")


@pytest.mark.slow
@pytest.mark.parametrize(("build", "symlinks"), [("wheel", True), ("wheel", False), ("editable", False)])
def test_it_installs_whole_and_runs_elsewhere(build, symlinks, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    copy_checkout(source, symlinks)
    python(f"from setuptools import build_meta; build_meta.build_{build}('dist')", cwd=source)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
        if build == "wheel":
            assert {name for name in wheel.namelist() if ".dist-info/" not in name} == set(SOURCES)

    (tmp_path / "solvers.py").write_text("raise SystemExit('a user module shadowed ours')")
    (tmp_path / "six.csv").write_text("0,-1\n3,-1\n4,1\n6,-1\n7,1\n10,1\n")
    script = f"""
import site, sys
site.addsitedir({str(site)!r})
sys.path += {[sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]!r}
import dualgap.cli, dualgap.verifier
print(dualgap.verifier.__file__)
dualgap.cli.main(["verify", "six.csv"])
"""
    output = python(script, "-S", "-E", cwd=tmp_path)  # so that the dualgap under test is out of sight
    assert output.startswith(str(site if build == "wheel" else source / "verifier"))
    assert "optimal: the optimum is 3.125" in output


def undeclared_imports(source):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"] + extras}
    allowed = {"dualgap", *sys.stdlib_module_names}
    for module, distributions in packages_distributions().items():
        if declared & {name.lower().replace("_", "-") for name in distributions}:
            allowed.add(module)
    nodes = list(ast.walk(ast.parse(source)))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names} - allowed


def test_every_import_is_a_declared_dependency():
    source = "\n".join(path.read_text("utf-8") for path in SOURCES.values() if path.suffix == ".py")
    assert undeclared_imports(source) == set()


def test_a_library_that_is_only_installed_does_not_count_as_declared():
    assert undeclared_imports("import sklearn.svm, pytest\ndef f(): from PIL import Image") == {
        "pytest",
        "PIL",
    }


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
