"""What a user may do with a stored object, through public names. A release runs this too."""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, clone

import dualgap as dg


def uses(thing, data):
    """Functions by name. `data` holds the training `X` and `y`, and `new` rows."""
    found = {"attributes": lambda: thing, "prints": lambda: bool(repr(thing))}
    for name in ("predict", "decision_function", "predict_proba", "predict_log_proba"):
        if hasattr(thing, name):
            found[name] = lambda name=name: getattr(thing, name)(data["new"])
    for kind, more in (
        (BaseEstimator, _of_estimator),
        (dg.Report, _of_report),
        (dg.Problem, _of_problem),
        (dg.Selection, _of_selection),
        (dg.DerivationReport | dg.claims.Result, _of_result),
    ):
        if isinstance(thing, kind):
            found |= more(thing, data)
    return found


def _outcome(report):
    """What any solver must find again. The route and the last digits are its own."""
    return {"verdict": report.verdict, "objective": report.primal}


def _saved(report, new):
    with tempfile.TemporaryDirectory() as folder:
        dg.save(report, Path(folder) / "model")
        return dg.load(Path(folder) / "model").predict(new)


def _of_estimator(model, data):
    X, y, new = data["X"], data["y"], data["new"]
    diagonal = {"diagonal": data["diagonal"]} if "diagonal" in data else {}
    reports = model.certificate_ if isinstance(model.certificate_, tuple) else [model.certificate_]
    return {
        "get_params": model.get_params,
        "score": lambda: model.score(X, y),
        "predict_certain": lambda: model.predict_certain(new, **diagonal),
        "joint certificate": lambda: [model.certificate_.verdict, bool(repr(model.certificate_))],
        "solve again": lambda: [_outcome(dg.solve(report.problem)) for report in reports],
        "fit a clone": lambda: clone(model).fit(X, y).predict(new),
        "fit again": lambda: model.set_params(warm_start=True).fit(X, y).predict(new),
    }


def _of_report(report, data):
    problem = report.problem
    return _of_result(report, data) | {
        "first word": lambda: repr(report).split()[0],
        "html": lambda: bool(report._repr_html_()),
        "to_frame": lambda: report.to_frame().to_dict("list"),
        "solve again": lambda: _outcome(dg.solve(problem)),
        "warm start": lambda: _outcome(dg.solve(problem, warm_start=report)),
        "check": lambda: dg.check(problem, beta=report.beta, b=report.b, tol=1e-6).verdict,
        "save": lambda: _saved(report, data["new"]),
    }


def _of_problem(problem, data):
    return {
        "repr": lambda: repr(problem),
        "gram": lambda: problem.gram(slice(2), slice(3)),
        "solve": lambda: _outcome(dg.solve(problem)),
        "solve exactly": lambda: getattr(dg.solve(problem, exact=True).exact, "objective", None),
        "verify": lambda: _outcome(dg.verify(problem)),
        "with_parameters": lambda: _outcome(dg.solve(problem.with_parameters(C=3))),
        "subset": lambda: _outcome(dg.solve(problem.subset(np.arange(6)))),
    }


def _of_selection(selection, data):
    return _of_result(selection, data) | {
        "first word": lambda: repr(selection).split()[0],
        "html": lambda: bool(selection._repr_html_()),
        "to_frame": lambda: selection.to_frame().to_dict("list"),
        "cells by key": lambda: [[cell["C"], cell["error"]] for cell in selection.cells],
        "reports": lambda: [_outcome(report) for report in selection.reports],
    }


def _of_result(result, data):
    return {"to_dict": result.to_dict, "truth": lambda: bool(result)}
