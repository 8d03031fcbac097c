"""The examples of the README and the manual run as they are written.

A line `$ dualgap …` must exit with 0, unless it ends in a comment such as `# exit status 1`.
"""

import re
import shlex
from pathlib import Path

import pytest

import dualgap
from dualgap.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted(page for page in ROOT.glob("docs/**/*.md") if "_build" not in page.parts),
]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.stem
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page)


@pytest.mark.parametrize("line", ["verify absent.csv", "models  # exit status 1"])
def test_another_exit_status_fails(line, tmp_path):
    (tmp_path / "page.md").write_text(f"```console\n$ dualgap {line}\n```\n")
    with pytest.raises(AssertionError, match=line):
        run_examples(tmp_path / "page.md")


def run_examples(page):
    namespace = {"__name__": "example"}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(text, str(page), "exec"), namespace)
            continue
        for line in text.replace("\\\n", " ").splitlines():
            if line.startswith("$ dualgap"):
                stated = re.search(r"#.*exit status (\d)", line)
                status = main(shlex.split(line, comments=True)[2:])
                assert status == (int(stated[1]) if stated else 0), line


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in dualgap.__all__ if not re.search(rf"\b{name}\b", reference)] == []
