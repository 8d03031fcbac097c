"""A derivation on a terminal that knows no Greek, and on a page of LaTeX."""

import io
import re
import shutil
import subprocess
from contextlib import redirect_stdout

import cvxpy as cp
import numpy as np
import pytest
from latex2mathml.converter import convert

import dualgap as dg
from tests.derive.random_problems import RandomProblem
from tests.derive.test_dualize import catalogue
from tests.derive.test_dualize_models import FORMS, problem_of
from tests.test_docs import ROOT
from tests.verifier.programs.test_symbols import atoms, cones, with_atom

GALLERY = (ROOT / "docs" / "gallery.md").read_text("utf-8")


def awkward():
    """Odd names, long names, and numbers with many digits."""
    rng = np.random.default_rng(0)
    names = ["share_of_each_asset_held", "价格", "x^2 & 50%", "Δ", "WWWWWWWWWWWW", "L"]
    xs = [cp.Variable(12, name=name) for name in names]
    A, c = rng.normal(size=(2, 12)) * 1e-9, cp.Constant(rng.normal(size=12) * 1e12, name="y'")
    objective = cp.sum_squares(sum(rng.normal() * x for x in xs) - c) + sum(cp.norm(A @ x) for x in xs)
    return cp.Problem(cp.Minimize(objective))


def derivations():
    problems = [dg.primal(problem_of(name), form) for name, form in FORMS]
    problems += [cp.Problem(objective, constraints) for objective, *constraints in catalogue().values()]
    problems += [with_atom(name, place) for name in atoms() for place in ("objective", "constraint")]
    objective, constraints = cones()
    problems += [cp.Problem(cp.Minimize(objective), [own]) for own in constraints.values()]
    return [dg.dualize(own) for own in (*problems, awkward(), *(RandomProblem(n).cvxpy for n in range(10)))]


def compiled(latex, folder):
    """pdflatex's complaints about a plain article."""
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    (folder / "page.tex").write_text(f"{preamble}\n{latex}\n\\end{{document}}\n", "ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "page.tex"]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout
    return re.findall(r"^(?:Overfull|!).*", log, re.MULTILINE)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_and_fits_an_article(tmp_path):
    assert compiled("\n\n".join(own.latex for own in derivations()), tmp_path) == []
    assert len(compiled(r"\[" + "x + " * 40 + r"\unknown \]", tmp_path)) == 2


@pytest.mark.parametrize("name", ["logistic", "geo_mean", "lambda_max", "norms of columns", "quad_form"])
def test_a_notebook_can_typeset_it(name):
    assert all("\\" not in convert(step.latex) for step in dg.dualize(with_atom(name, "objective")).steps)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_printing_spells_out_what_the_terminal_lacks(encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    with redirect_stdout(stream):
        for name in ("lambda_max", "norm3", "geo_mean"):
            print(dg.dualize(with_atom(name, "constraint")))
        for model in ("soft-svm", "svr", "kernel-logistic"):
            print(dg.dualize(dg.primal(problem_of(model))))
    stream.seek(0)
    text = stream.read()
    assert "0 <= alpha <= C" in text
    assert "\\" not in text


def test_the_gallery_shows_what_is_printed(capsys):
    namespace = {}
    for code in re.findall(r"```python\n(.*?)```", GALLERY, re.DOTALL):
        exec(code, namespace)
    assert capsys.readouterr().out == "".join(re.findall(r"```text\n(.*?)```", GALLERY, re.DOTALL))
