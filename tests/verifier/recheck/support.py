"""Problems that between them hold every atom, verdict and model, and their certificates."""

import json
import tempfile
from fractions import Fraction
from functools import cache
from pathlib import Path

import cvxpy as cp
import numpy as np

import dualgap as dg
from dualgap.core.kernels import KERNELS
from dualgap.core.models import CONVEX
from dualgap.verifier import recheck
from tests.examples import random_problem

FIXTURES = Path(__file__).with_name("fixtures")


@cache
def programs(seed=0):
    """By name. The seed moves the data, and leaves the names and shapes."""
    rng, low, high = np.random.default_rng(seed), cp.Minimize, cp.Maximize
    A, y, B = rng.normal(size=(5, 2)), rng.normal(size=5), rng.normal(size=(2, 3))
    x, b, p = cp.Variable(2, name="x"), cp.Variable(name="b"), cp.Variable(5, name="p")
    X, M = cp.Variable((2, 2), name="X", PSD=True), cp.Variable((2, 3), name="M")
    r, S, known = A @ x - y, A.T @ A, [M[0] == B[0], M[1, 0] == 1]
    parts = {
        "lp": (high(np.abs(y[:2]) @ x + 3), np.abs(A) @ x <= 1, x >= 0),
        "lasso": (low(cp.sum_squares(r) + cp.norm1(x) / 3),),
        "huber": (low(cp.sum(cp.huber(r, 0.3)) + cp.sum_largest(r, 2)),),
        "form": (low(cp.quad_form(x, S) + y[:2] @ x), cp.sum(x) == 1),
        "rounded form": (high(y @ p - cp.quad_form(p, A @ A.T)), p >= 0, cp.sum(p) <= 2),
        "ratio": (low(cp.quad_over_lin(r, b) + b),),
        "logistic": (low(cp.sum(cp.logistic(r)) + cp.sum(cp.exp(-x)) + cp.norm(x)),),
        "entropy": (high(cp.sum(cp.entr(p) - cp.rel_entr(p, np.abs(y)) + cp.log(p))), cp.sum(p) == 1),
        "powers": (low(cp.sum(r**4) + cp.sum(x**1.5 + cp.inv_pos(x) - cp.sqrt(x)) + cp.norm(r, 3)),),
        "mean": (high(cp.geo_mean(x, [1, 2.5])), np.abs(A) @ x <= 1),
        "constants": (low(cp.norm(r) + cp.exp(1) - cp.log(2) + cp.lambda_max(S)),),
        "cones": (
            low(b + p[0] - p[1]),
            cp.SOC(b, r),
            cp.ExpCone(x[0], 1, p[0]),
            cp.PowCone3D(b, 2, p[1], 0.3),
        ),
        "semidefinite": (high(cp.trace(S @ X)), cp.diag(X) == 1),
        "eigenvalue": (low(cp.lambda_max(S + cp.diag(x))), cp.sum(x) == 0),
        "singular values": (low(cp.normNuc(M) + cp.sigma_max(M)), *known),
        "infeasible lp": (low(b), x >= 1, cp.sum(x) <= 0, b >= 0),
        "infeasible ball": (high(cp.log(b)), cp.norm(x) <= 1, x[0] >= 2),
        "unbounded lp": (high(cp.sum(x)), x[0] <= 1),
        "unbounded exp": (low(b + cp.square(x[1])), cp.exp(b) <= x[0]),
        "undecided": (high(cp.log(b)),),
    }
    return {name: cp.Problem(objective, constraints) for name, (objective, *constraints) in parts.items()}


MACHINES = [f"{model} linear" for model in CONVEX] + [
    f"soft-svm {name}" for name in KERNELS if name != "linear"
]
MACHINES += ["hard-svm gaussian", "logistic gaussian", "one-class gaussian"]
NAMES = [*programs(), *MACHINES]
BOUNDED = [name for name in NAMES if not name.startswith(("infeasible", "unbounded", "undecided"))]


@cache
def report_of(name, seed=0):
    if name in programs():
        return dg.verify(programs(seed)[name])
    model, kernel = name.split()
    return dg.solve(random_problem(model, seed, kernel, N=6))


def written(report):
    with tempfile.TemporaryDirectory() as folder:
        dg.write_certificate(report, path := Path(folder, "proof.json"))
        return path.read_bytes()


@cache
def _data(name, seed):
    return written(report_of(name, seed))


def certificate(name, seed=0):
    """A fresh copy of its content."""
    return json.loads(_data(name, seed))


def read(content):
    return recheck.Certificate(json.dumps(content).encode())


def status(content):
    """The exit status that the checker gives."""
    try:
        read(content).check()
    except recheck.NotProved:
        return 1
    except recheck.Unreadable:
        return 2
    return 0


def bounds(content):
    return [None if end is None else Fraction(end) for end in content["bounds"]]


def places(value):
    """Each (list or object, key) below a JSON value."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def by_hand(problem, claim="bounds", **parts):
    header = {"format": "dualgap certificate", "version": 1, "claim": claim, "bounds": [None, None]}
    return dict.fromkeys(recheck.KEYS) | header | {"problem": problem} | parts


def program(objective, *blocks, variables="x", kind="minimise"):
    """Each block is an atom, or its name; the name of its one group; and that group's arguments."""
    blocks = [
        {"atom": {"name": atom} if isinstance(atom, str) else atom, "arguments": {name: rows}}
        for atom, name, *rows in blocks
    ]
    return {"kind": kind, "variables": list(variables), "objective": objective, "blocks": blocks}


def machine(loss="Hinge", kernel="linear", **changes):
    """Unless changed, the points −1 and 1 with those labels: the optimum is ½, at w = 1 and β = ∓½."""
    loss, kernel = ({"name": part} if isinstance(part, str) else part for part in (loss, kernel))
    data = {"b": "free", "X": [{"x0": "-1"}, {"x0": "1"}], "y": ["-1", "1"], "C": ["1", "1"]}
    return {"kind": "kernel machine", "kernel": kernel, "loss": loss} | data | changes
