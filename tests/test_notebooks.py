"""The notebooks run, and are committed as a reader should see them."""

import os
import re
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from sklearn.datasets import dump_svmlight_file

FOLDER = Path(__file__).parent.parent / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def text_of(notebook):
    return "\n".join(
        out.get("text") or out.get("data", {}).get("text/plain", "") for out in outputs(notebook)
    )


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def execute(notebook, folder, **variables):
    inherited = {
        name: value for name, value in os.environ.items() if name not in ("MPLBACKEND", "MNIST_SCALE")
    }
    client = NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}})
    return client.execute(env=inherited | variables)


@each_notebook
def test_it_is_committed_with_clean_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert pictures(notebook) and path.stat().st_size < 400_000
    assert not [out for out in outputs(notebook) if out.output_type == "error" or out.get("name") == "stderr"]
    assert not re.search(r"seconds|site-packages|\s/\w+/\w+", text_of(notebook))


@pytest.mark.slow
@each_notebook
def test_it_runs_to_the_committed_pictures_and_verdicts(path, tmp_path):
    committed, fresh = nbformat.read(path, as_version=4), execute(nbformat.read(path, as_version=4), tmp_path)
    verdicts = r"\b(?:not-optimal|optimal|undecided|infeasible|refuted|no-counterexample|True|False)\b"
    assert pictures(fresh) == pictures(committed)
    assert re.findall(verdicts, text_of(fresh)) == re.findall(verdicts, text_of(committed))


@pytest.mark.slow
def test_the_homework_takes_a_file_like_mnist(tmp_path):
    digits = np.tile([3, 7, 1], 110)
    pixels = np.random.default_rng(0).uniform(0, 0.2, size=(330, 9)) + 0.8 * np.eye(9)[digits]
    dump_svmlight_file(pixels, digits, str(tmp_path / "mnist.scale"), zero_based=False)
    notebook = nbformat.read(FOLDER / "4-soft-margin-svm.ipynb", as_version=4)
    notebook.cells = [cell for cell in notebook.cells if "homework" in cell.metadata.get("tags", ())]
    for cell in notebook.cells:
        cell.source = cell.source.replace("DRAWS = 128", "DRAWS = 4")
    notebook.cells.append(nbformat.v4.new_code_cell("print('chosen', chosen.sum(), errors[:, 2].max())"))
    printed = text_of(execute(notebook, tmp_path, MNIST_SCALE=str(tmp_path / "mnist.scale")))
    assert "220 images of 9 pixels" in printed and "chosen 4 0.0" in printed
