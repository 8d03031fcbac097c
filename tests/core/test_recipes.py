"""The manual's recipes for a new model and a new kernel, applied to a copy of the source."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CHANGE = re.compile(r"^```diff\n\+\+\+ (\S+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
CHANGES = CHANGE.findall((ROOT / "docs" / "development.md").read_text("utf-8"))
TOP_LEVEL = ("formulations", "solvers", "verifier")


def apply(path, lines):
    """Add the lines marked + around the unmarked ones; without any, at the end of the file."""
    text = path.read_text("utf-8") if path.exists() else ""
    context = "".join(line[1:] for line in lines if line[0] == " ")
    changed = "".join(line[1:] for line in lines)
    assert not context or text.count(context) == 1, f"{path.name} no longer has {context!r}"
    path.write_text(text.replace(context, changed) if context else text + changed, "utf-8")


def test_the_two_recipes_touch_four_files_each():
    assert len({name for name, _ in CHANGES}) == 4 + 4 - 1  # both add a public name


@pytest.mark.slow
def test_what_the_recipes_add_works_everywhere(tmp_path):
    package = tmp_path / "dualgap"
    shutil.copytree(
        ROOT / "dualgap", package, ignore=lambda at, _: TOP_LEVEL * (Path(at) == ROOT / "dualgap")
    )
    for folder in TOP_LEVEL:
        shutil.copytree(ROOT / folder, package / folder)
    for name, text in CHANGES:
        apply(package / name.removeprefix("dualgap/"), text.splitlines(keepends=True))
    finished = subprocess.run(
        [sys.executable, Path(__file__).with_name("after_recipes.py")],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr.decode(errors="replace")
