"""Print the map of models, with each one's forms and the sizes of its cvxpy problems."""

import argparse
from functools import partial
from typing import Any

import numpy as np

from dualgap.cli import options
from dualgap.cli.output import print_json
from dualgap.cli.terminal import say
from dualgap.core.errors import InputError
from dualgap.core.models import MODELS, Model
from dualgap.core.problem import make_problem
from dualgap.render.text import Section, as_text

# Lecture 6's map: a column for each kind of answer, and a row for each way to a model.
COLUMNS = ("classification", "regression", "soft classification")
MAP = (
    ("linear, less used", ("pla", "pocket"), ("svr",), ()),
    ("linear, as in LIBLINEAR", ("soft-svm",), ("ridge",), ("logistic",)),
    ("kernel, by the representer theorem: dense", ("lssvm",), ("kernel-ridge",), ("kernel-logistic",)),
    ("kernel, by the dual: sparse, as in LIBSVM", ("soft-svm",), ("svr",), ("platt",)),
)
_SHAPES = ((6, 2), (7, 2), (6, 3))  # each count is affine in N and d, so three shapes fix it


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_output_options(parser, html=False)


def run(args: argparse.Namespace) -> int:
    models = [_described(model) for model in MODELS.values()]
    if args.json:
        rows = [{"row": row, **dict(zip(COLUMNS, cells, strict=True))} for row, *cells in MAP]
        print_json({"models": models, "map": rows})
        return 0
    chart = [["", *COLUMNS], *([row, *map(", ".join, cells)] for row, *cells in MAP)]
    table = [["--model", "", "form", "variables", "constraints"]]
    for model in models:
        sizes = [[name, *size.values()] for name, size in model["sizes"].items()]
        sizes += [] if model["has_dual"] else [["(no dual)", "", ""]]
        table += [[model["name"], model["summary"], *sizes[0]], *(["", "", *size] for size in sizes[1:])]
    key = "N samples and d features; with a kernel, d is the rank of K. The first form is the default."
    say(as_text([Section(["The map of models"], chart), Section([key], table)]))
    return 0


def _described(model: Model) -> dict[str, Any]:
    from dualgap.api import forms
    from dualgap.formulations.lookup import form_names

    try:
        names = form_names(model)
    except InputError:  # an algorithm, with no problem to state
        names = ()
    builders: dict[str, Any] = {name: partial(forms.primal, form=name) for name in names}
    if model.has_dual:
        builders["dual"] = forms.dual
    random = np.random.default_rng(0)
    problems = [make_problem(model, random.normal(size=shape), np.arange(shape[0]) % 2) for shape in _SHAPES]
    sizes = {}
    for name, build in builders.items():
        variables, constraints = zip(*(build(problem).size for problem in problems), strict=True)
        sizes[name] = {"variables": _formula(*variables), "constraints": _formula(*constraints)}
    facts = {name: getattr(model, name) for name in ("name", "summary", "task", "parameters")}
    return facts | {"has_dual": model.has_dual, "forms": names, "sizes": sizes}


def _formula(count: int, with_a_row_more: int, with_a_feature_more: int) -> str:
    (N, d), per_row, per_feature = _SHAPES[0], with_a_row_more - count, with_a_feature_more - count
    terms = {"d": per_feature, "": count - per_row * N - per_feature * d, "N": per_row}
    order = ("d", "", "N") if per_feature else ("N", "")
    return "+".join(x if x and terms[x] == 1 else f"{terms[x]}{x}" for x in order if terms[x]) or "0"
