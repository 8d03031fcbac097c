"""Pickle small objects of every kind, and record what each does. Run it once for each release:

PYTHONPATH=THE_RELEASE python tests/old_pickles/record.py tests/old_pickles/VERSION.tar.xz
"""

import contextlib
import io
import json
import pickle
import sys
import tarfile
import tempfile
import warnings
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from uses import uses

import dualgap as dg
from dualgap import estimators
from dualgap.cli import main

rng = np.random.default_rng(3)
THREE = np.resize(["ash", "Beech", "cedar"], 18)
TWO = np.resize(["no", "yes"], 18)
X = rng.normal(size=(18, 2)) + np.column_stack([1.5 * (TWO == "yes"), np.resize([-1, 0, 1], 18)])
REAL = X @ [1, -2] + rng.normal(size=18)
WEIGHTS = np.r_[0, rng.integers(1, 4, size=17)]
NEW = 1.5 * rng.normal(size=(5, 2))
SIX = {"X": [[0], [3], [4], [6], [7], [10]], "y": [-1, -1, 1, -1, 1, 1], "new": [[1], [9]]}
GAUSSIAN = dg.Gaussian(gamma=0.5)

# Attributes that the reference does not promise, or that a use compares more loosely.
LEFT_OUT = {"Problem": "exact free_b is_linear loss options", "Selection": "reports"}
ONLY = {
    "Model": "name",
    "Linear": "name",
    "Gaussian": "name gamma",
    "Polynomial": "name degree gamma coef0",
    "Precomputed": "name",
    "Candidate": "beta w b",
}


def dense(y):
    return {"X": X, "y": y, "new": NEW}


def compressed(y):
    return {"X": sparse.csr_array(X), "y": y, "new": sparse.csr_array(NEW)}


def precomputed(y):
    return {"X": rbf_kernel(X), "y": y, "new": rbf_kernel(NEW, X), "diagonal": np.ones(len(NEW))}


def fitted_estimators():
    def fit(model, data, **weights):
        return model.fit(data["X"], data["y"], **weights), data

    for name in estimators.__all__:
        make = getattr(estimators, name)
        if name.startswith("Linear"):  # they have no kernel
            yield name, *fit(make(), dense(REAL if name == "LinearSVR" else THREE))
            continue
        seed = {"random_state": 0} if "random_state" in make().get_params() else {}
        targets = {"real": REAL} if name in ("SVR", "NuSVR", "KernelRidge") else {"two": TWO, "three": THREE}
        for label, y in targets.items():
            yield f"{name}-{label}", *fit(make(kernel="rbf", **seed), dense(y))
        yield f"{name}-sparse", *fit(make(kernel="linear", **seed), compressed(y))
        yield f"{name}-precomputed", *fit(make(kernel="precomputed", **seed), precomputed(y))
    SVC = estimators.SVC
    for label, y in (("two", TWO), ("three", THREE)):
        yield f"SVC-probability-{label}", *fit(SVC(probability=True, random_state=0), dense(y))
    yield "SVC-sparse-rbf", *fit(SVC(decision_function_shape="ovo"), compressed(THREE))
    yield "SVC-callable", *fit(SVC(kernel=laplacian_kernel), dense(TWO))
    yield (
        "SVC-weighted",
        *fit(SVC(kernel="poly", class_weight={"ash": 2}), dense(THREE), sample_weight=WEIGHTS),
    )
    yield "SVC-hard", *fit(SVC(C=np.inf, gamma=2), dense(TWO))
    yield (
        "PlattSVC-out-of-fold",
        *fit(estimators.PlattSVC(variant="out-of-fold", random_state=0), dense(THREE)),
    )
    with_b = estimators.KernelLogisticRegression(fit_intercept=True)
    yield "KernelLogisticRegression-intercept", *fit(with_b, dense(TWO))
    yield "KernelRidge-targets", *fit(estimators.KernelRidge(), dense(np.c_[REAL, X[:, 0]]))


def reports():
    for name in ["soft_svm", "squared_hinge", "one_class", "logistic", "kernel_logistic", "lssvm", "platt"]:
        yield name, dg.solve(getattr(dg, name)(X, TWO, kernel=GAUSSIAN)), dense(TWO)
    for name in ("svr", "ridge", "kernel_ridge"):
        yield name, dg.solve(getattr(dg, name)(X, REAL)), dense(REAL)
    yield "hard_svm", dg.solve(dg.hard_svm(X, TWO, kernel=dg.Gaussian(gamma=2))), dense(TWO)
    yield "sparse", dg.solve(dg.soft_svm(sparse.csr_array(X), TWO, sample_weight=WEIGHTS)), compressed(TWO)
    gram = precomputed(TWO)
    yield "precomputed", dg.solve(dg.soft_svm(gram["X"], TWO, kernel="precomputed")), gram
    yield "enclosure", dg.solve(dg.soft_svm(X, TWO, kernel=GAUSSIAN), exact=True), dense(TWO)
    six = SIX["X"], SIX["y"]
    yield "verified", dg.verify(dg.soft_svm(*six)), SIX
    yield "exact", dg.solve(dg.soft_svm(*six, C=Fraction(1, 3)), exact=True), SIX
    yield "infeasible", dg.solve(dg.hard_svm(*six)), SIX
    yield "not-optimal", dg.check(dg.soft_svm(*six), alpha=[0, 5 / 8, 1, 1, 5 / 8, 0], b=-1), SIX
    yield "undecided", dg.solve(dg.logistic(*six), tol=1e-30), SIX
    yield "pla", dg.solve(dg.pla(SIX["X"], sorted(SIX["y"]))), SIX
    yield "pocket", dg.solve(dg.pocket(*six)), SIX
    yield "mistake_count", dg.solve(dg.mistake_count(*six)), SIX


def problems():
    yield "fractions", dg.soft_svm([[Fraction(x, 3)] for (x,) in SIX["X"]], SIX["y"], C=Fraction(1, 3)), SIX
    cubic = dg.Polynomial(degree=3, gamma=0.25, coef0=1)
    yield "svr", dg.svr(X, REAL, epsilon=0.5, kernel=cubic, sample_weight=WEIGHTS), dense(REAL)
    yield "callable", dg.squared_hinge(X, TWO, kernel=laplacian_kernel), dense(TWO)
    yield "platt", dg.platt(X, TWO), dense(TWO)


def selections():
    def select(y, **settings):
        return dg.select(X, y, C=[1, 10], n_jobs=1, **settings)

    yield "folds", select(THREE, kernel="gaussian", gamma=[0.1, 1], cv=3, scale=True), dense(THREE)
    yield "leave-one-out", select(TWO, cv="loo"), dense(TWO)
    yield "hold-out", select(REAL, model="svr", holdout=5, repeats=2), dense(REAL)
    refitted = select(TWO, model="logistic", cv=np.arange(18) // 9, sample_weight=WEIGHTS)
    assert refitted.reports  # they are kept, and so pickled
    yield "refitted", refitted, dense(TWO)


def saved_models(folder):
    for name, y, flags in (
        ("three", THREE, "--kernel gaussian --scale"),
        ("platt", TWO, "--model platt"),
        ("exact", TWO, "-C 1/3 --exact"),
        ("svr", REAL, "--model svr --kernel polynomial --degree 2"),
        ("pocket", TWO, "--model pocket"),
        ("one-hot", TWO, "--one-hot site"),
    ):
        sites = np.resize([",north", ",north", ",south"] if name == "one-hot" else [""], 18)
        lines = [f"{a},{b}{site},{target}" for (a, b), site, target in zip(X, sites, y, strict=True)]
        (folder / "rows.csv").write_text("\n".join([f"a,b{',site' * bool(sites[0])},target", *lines]))
        with contextlib.redirect_stdout(io.StringIO()):
            assert main(["fit", str(folder / "rows.csv"), "--save", str(folder / name), *flags.split()]) == 0
        yield name, dg.load(folder / name), {"new": np.c_[NEW, np.eye(5, 2)] if sites[0] else NEW}


def dual_with_twice_the_cost(X, y, C):
    return dg.dual(dg.soft_svm(X, y, C=2 * C)).cvxpy


def dual_as_derived(X, y, C):
    return dg.dual(dg.soft_svm(X, y, C=C)).cvxpy


def results():
    yield "refuted", dg.check_dual(dual_with_twice_the_cost, examples=0), {}
    yield "no-counterexample", dg.check_dual(dual_as_derived, examples=0), {}
    yield "claim-result", dg.claims.CLAIMS[0].check(trials=1), {}


def plain(value):
    """JSON values. An object becomes its public attributes, under the key "."."""
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Fraction):
        return str(value)
    if callable(value) and hasattr(value, "__name__"):
        return {".": {"__name__": value.__name__}}
    kind = type(value).__name__
    names = ONLY[kind].split() if kind in ONLY else [name for name in dir(value) if name[0] != "_"]
    names = [name for name in names if name not in LEFT_OUT.get(kind, "").split() and hasattr(value, name)]
    parts = {name: getattr(value, name) for name in names}
    return {".": {name: plain(part) for name, part in parts.items() if not hasattr(part, "__self__")}}


def record(path, thing, data):
    stored = pickle.dumps((thing, data), protocol=4)
    recorded = {}
    for use in uses(thing, data):
        with contextlib.suppress(dg.InputError):  # such as saving a precomputed kernel
            recorded[use] = plain(uses(*pickle.loads(stored))[use]())
    path.with_suffix(".pickle").write_bytes(stored)
    path.with_suffix(".json").write_text(json.dumps(recorded))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, tarfile.open(sys.argv[1], "w:xz") as archive:
        for kind, things in {
            "estimator": fitted_estimators(),
            "report": reports(),
            "problem": problems(),
            "selection": selections(),
            "saved": saved_models(Path(folder)),
            "result": results(),
        }.items():
            for name, thing, data in things:
                record(Path(folder, f"{kind}-{name}"), thing, data)
        for path in [*sorted(Path(folder).glob("*.pickle")), *sorted(Path(folder).glob("*.json"))]:
            archive.add(path, path.name)
