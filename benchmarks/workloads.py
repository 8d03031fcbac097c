"""The problems that the speed benchmark times."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.contenders import (
    SCRIPT,
    Job,
    Model,
    command,
    estimator,
    fifty_fits,
    reading,
    usual_grid,
    whole_path,
)

Data = tuple[Any, Any]


@dataclass(frozen=True)
class Folders:
    data: Path  # holds a1a, a9a, cpusmall, heart_scale, svmguide1 and sonar.csv
    fashion: Path  # holds Fashion-MNIST's train-*-ubyte.gz


Load = Callable[[Folders], Data]


@dataclass(frozen=True)
class Workload:
    title: str
    load: Load
    jobs: dict[str, Job]  # by contender; an earlier release does dualgap's
    targets: dict[str, float] = field(default_factory=dict)  # the most that our time over a peer's may be
    model: Model | None = None  # by which a peer's point is judged
    most_mebibytes: float | None = None
    busy: bool = False  # whether other processes keep every core at work
    with_release: bool = True


def fashion(first: int, second: int) -> Load:
    def load(folders: Folders) -> Data:
        def read(name: str, header: int) -> Any:
            packed = (folders.fashion / f"train-{name}-ubyte.gz").read_bytes()
            return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

        images, labels = read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)
        chosen = np.isin(labels, [first, second])
        return images[chosen] / 255, np.where(labels[chosen] == second, 1.0, -1.0)

    return load


def libsvm(name: str, *, standardise: bool = False) -> Load:
    def load(folders: Folders) -> Data:
        from sklearn.datasets import load_svmlight_file

        X, y = load_svmlight_file(folders.data / name)
        X = X.toarray()
        return (X - X.mean(axis=0)) / X.std(axis=0) if standardise else X, y

    return load


def sonar(folders: Folders) -> Data:
    cells = np.loadtxt(folders.data / "sonar.csv", str, delimiter=",")
    return cells[:, :-1].astype(float), np.where(cells[:, -1] == "M", 1.0, -1.0)


def bundled(name: str) -> Load:
    return lambda folders: getattr(import_module("sklearn.datasets"), f"load_{name}")(return_X_y=True)


def clusters(classes: int, rows: int, d: int = 10, apart: float = 1.0) -> Load:
    """So many standard normal rows around each class's centre."""

    def load(folders: Folders) -> Data:
        random, y = np.random.default_rng(0), np.repeat(np.arange(classes), rows)
        return apart * random.normal(size=(classes, d))[y] + random.normal(size=(len(y), d)), y

    return load


def synthetic(N: int, d: int, *, curved: bool = True) -> Load:
    """Standard normal rows, and a boundary that noise blurs."""

    def load(folders: Folders) -> Data:
        random = np.random.default_rng(0)
        X = random.normal(size=(N, d))
        signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) if curved else X.sum(axis=1) / np.sqrt(d)
        return X, np.sign(signal + 0.5 * random.normal(size=N))

    return load


def wide(N: int, d: int = 100_000, values: int = 50, *, text: bool = False) -> Load:
    """Sparse rows of about unit length, and a linear boundary that noise blurs.

    As `text`, the values are positive and the columns' frequencies follow Zipf's law.
    """

    def load(folders: Folders) -> Data:
        random = np.random.default_rng(0)
        columns = d ** random.random(N * values) if text else random.integers(d, size=N * values)
        entries = random.normal(size=N * values) / np.sqrt(values)
        parts = np.abs(entries) if text else entries, columns.astype(int), np.arange(N + 1) * values
        X = sparse.csr_matrix(parts, shape=(N, d))
        X.sum_duplicates()
        signal = X @ random.normal(size=d)
        return X, np.sign(signal - np.median(signal) + 0.5 * random.normal(size=N))

    return load


def with_years(folders: Folders) -> Data:
    X, y = wide(1000, 50_000, 10)(folders)
    years = np.random.default_rng(1).integers(1990, 2025, size=(len(y), 1))
    return sparse.hstack([X, years], "csr"), y


def solving(title: str, load: Load, model: Model, peers: dict[str, float | None], **more: Any) -> Workload:
    """`dg.solve` against these peers, each with its target if there is one."""
    jobs = {
        "scikit-learn": model.libsvm,
        "intelex": model.intelex,
        "LinearSVC": model.linear,
        "LogisticRegression": model.linear,
        "Clarabel": model.clarabel,
        "one thread": model.one_thread,
    }
    targets = {peer: target for peer, target in peers.items() if target}
    chosen = {"dualgap": model.dualgap} | {peer: jobs[peer] for peer in peers}
    return Workload(title, load, chosen, targets, model, **more)


def _versus(title: str, load: Load, ours: Job, theirs: Job, target: float | None, **more: Any) -> Workload:
    targets = {"scikit-learn": target} if target else {}
    return Workload(title, load, {"dualgap": ours, "scikit-learn": theirs}, targets, **more)


def _estimator(title: str, load: Load, target: float | None, kind: str = "SVC", **settings: Any) -> Workload:
    ours, theirs = (estimator(module, kind, **settings) for module in ("dualgap.estimators", "sklearn.svm"))
    return _versus(title, load, ours, theirs, target, with_release=kind == "SVC")


def _grid(title: str, load: Load) -> Workload:
    return _versus(f"{title}, 110 cells", load, usual_grid(Model.dualgap), usual_grid(Model.libsvm), 1)


def _path(title: str, load: Load, model: Model, rows: int = 1_000) -> Workload:
    def some(folders: Folders) -> Data:
        X, y = load(folders)
        chosen = np.random.default_rng(0).permutation(len(y))[:rows]
        return X[chosen], y[chosen]

    if rows > 1_000:
        return Workload(title, some, {"dualgap": whole_path(model)}, with_release=False)
    return _versus(title, some, whole_path(model), fifty_fits(model), 1, with_release=False)


def _fit_command(title: str, target: float, *, first_time: bool) -> Workload:
    ours = command("-m", "dualgap", "fit", "rows", "--kernel", "gaussian", first_time=first_time)
    return _versus(title, libsvm("a1a"), ours, command("-c", SCRIPT), target)


def _alone(title: str, load: Load, model: Model, most_mebibytes: float | None = None) -> Workload:
    return solving(title, load, model, {}, most_mebibytes=most_mebibytes, with_release=False)


KERNEL = {"scikit-learn": 1, "intelex": 1 / 1.3}
UNSCALED = dict.fromkeys(["scikit-learn", "LinearSVC", "Clarabel"])
TEXT, GAUSSIAN = wide(20_000, text=True), Model(1, 0.05)
GROUPS = {
    "kernel": {
        "fashion-0-6": solving("Fashion-MNIST 0 v 6", fashion(0, 6), Model(10, 0.01), KERNEL),
        "fashion-7-9": solving("Fashion-MNIST 7 v 9", fashion(7, 9), Model(10, 0.01), KERNEL),
        "synthetic": solving("synthetic", synthetic(20_000, 10), Model(10, 0.1), KERNEL),
        "a9a": solving("a9a", libsvm("a9a"), GAUSSIAN, KERNEL),
        "cpusmall": solving(
            "cpusmall, SVR", libsvm("cpusmall", standardise=True), Model(10, 1 / 12, "svr"), KERNEL
        ),
        "many-free": solving("two clusters", clusters(2, 4000, 600, 0.13), Model(10, 1 / 600), KERNEL),
    },
    "linear": {
        "a9a-linear": solving("a9a", libsvm("a9a"), Model(), {"LinearSVC": 1.3, "Clarabel": 1 / 4}),
        "svmguide1": solving("svmguide1", libsvm("svmguide1"), Model(), UNSCALED),
        "breast-cancer": solving("breast cancer", bundled("breast_cancer"), Model(), UNSCALED),
    },
    "sparse": {
        "squared-hinge": solving(
            "text, squared hinge", TEXT, Model(name="squared_hinge"), {"LinearSVC": 1.5}
        ),
        "logistic": solving("text, logistic", TEXT, Model(name="logistic"), {"LogisticRegression": 1.5}),
        "years": solving(
            "a column of years, Gaussian",
            with_years,
            Model(10, 0.1),
            {"scikit-learn": None},
            with_release=False,
        ),
    },
    "small": {
        "small-gaussian": solving("synthetic", synthetic(200, 10), Model(1, 0.1), {"scikit-learn": 3}),
        "small-linear": solving("linear", synthetic(200, 10, curved=False), Model(), {"scikit-learn": 3}),
        "medium": solving("synthetic", synthetic(2000, 10), Model(1, 0.1), {"scikit-learn": None}),
        "large-c": solving(
            "heart_scale, C = 2¹³", libsvm("heart_scale"), Model(2**13, 1 / 13), {"scikit-learn": 2}
        ),
        "heart-grid": _grid("heart_scale", libsvm("heart_scale")),
        "sonar-grid": _grid("sonar", sonar),
    },
    "estimators": {
        "classes": _estimator("30 classes", clusters(30, 40), 2),
        "probabilities": _estimator("30 classes, with probabilities", clusters(30, 40), 2, probability=True),
        "tiny-classes": _estimator("40 classes of 5 rows", clusters(40, 5), None),
        "digits": _estimator("digits", bundled("digits"), 1),
        "one-row": _estimator("predicting one row", libsvm("heart_scale"), 1, predict_one=True),
        "nu-svc": _estimator("NuSVC", synthetic(3_000, 10), 2, "NuSVC"),
        "nu-svr": _estimator("NuSVR, cpusmall", libsvm("cpusmall", standardise=True), 2, "NuSVR"),
        "one-class": _estimator("OneClassSVM", synthetic(3_000, 10), 2, "OneClassSVM"),
        "linear-svc": _estimator("`LinearSVC` on a9a", libsvm("a9a"), None, "LinearSVC"),
        "linear-svc-digits": _estimator("`LinearSVC` on the digits", bundled("digits"), None, "LinearSVC"),
        "linear-svr": _estimator(
            "`LinearSVR` on cpusmall", libsvm("cpusmall", standardise=True), None, "LinearSVR"
        ),
    },
    "command": {
        "fit": _fit_command("`dualgap fit` on a1a", 0.7, first_time=False),
        "first-fit": _fit_command("the same, just after installing", 1.5, first_time=True),
        "csv": Workload(
            "reading a CSV file",
            synthetic(100_000, 20),
            {"dualgap": reading("dualgap.io.data.reader", "read"), "pandas": reading("pandas", "read_csv")},
            {"pandas": 2},
            with_release=False,
        ),
    },
    "checking": {
        "check": Workload(
            "`dg.check`",
            synthetic(5000, 20),
            {"dualgap": GAUSSIAN.check, "a Gram matrix": GAUSSIAN.gram_matrix},
            {"a Gram matrix": 2},
        ),
        "audit": Workload(
            "`dg.audit` of `LinearSVC`",
            wide(10_000, text=True),
            {"dualgap": Model().audit, "a fit": Model().dualgap},
            {"a fit": 1.5},
        ),
    },
    "limits": {
        "busy": solving(
            "every core busy",
            synthetic(6000, 20),
            Model(10, 0.05),
            {"scikit-learn": 1, "one thread": 1.25},
            busy=True,
            with_release=False,
        ),
        "max-time": solving("a9a, C = 1000, `max_time=5`", libsvm("a9a"), Model(1000, 0.05, max_time=5), {}),
    },
    "scaling": {
        "gaussian-n": _alone("Gaussian", synthetic(10_000, 20), GAUSSIAN),
        "gaussian-10n": _alone("Gaussian", synthetic(100_000, 20), GAUSSIAN, 2048),
        "dense-n": _alone("dense linear", synthetic(10_000, 20, curved=False), Model()),
        "dense-10n": _alone("dense linear", synthetic(100_000, 20, curved=False), Model()),
        "sparse-n": _alone("sparse linear", wide(10_000), Model()),
        "sparse-10n": _alone("sparse linear", wide(100_000), Model(), 1024),
    },
    "paths": {
        "path-a1a": _path("a1a, Gaussian", libsvm("a1a"), GAUSSIAN),
        "path-linear": _path("a1a, linear", libsvm("a1a"), Model()),
        "path-synthetic": _path("synthetic, Gaussian", synthetic(1_000, 10), Model(1, 0.1)),
        "path-svmguide1": _path("svmguide1, Gaussian", libsvm("svmguide1", standardise=True), Model(1, 0.25)),
        "path-svr": _path("cpusmall, SVR", libsvm("cpusmall", standardise=True), Model(1, 1 / 12, "svr")),
        "path-10n": _path("synthetic, Gaussian", synthetic(10_000, 10), Model(1, 0.1), 10_000),
        "path-linear-10n": _path("a9a, linear", libsvm("a9a"), Model(), 10_000),
    },
    "slow": {  # only on request
        "a9a-svc": solving(
            "a9a, linear", libsvm("a9a"), Model(), {"scikit-learn": 1 / 50}, with_release=False
        ),
    },
}
WORKLOADS = {name: workload for group in GROUPS.values() for name, workload in group.items()}
