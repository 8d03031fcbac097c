"""The problems that the speed benchmark times."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import dualgap as dg

Data = tuple[Any, Any]


@dataclass(frozen=True)
class Folders:
    data: Path  # holds a9a, svmguide1 and cpusmall
    fashion: Path  # holds Fashion-MNIST's train-*-ubyte.gz


@dataclass(frozen=True)
class Workload:
    group: str
    title: str
    load: Callable[[Folders], Data]
    peers: tuple[str, ...]
    C: float = 1.0
    gamma: float | None = None  # of the Gaussian kernel; None for the linear one
    epsilon: float | None = None  # of SVR; None for classification
    fits: int = 1  # timed in each process, for work that is too quick to time once

    def problem(self, X: Any, y: Any) -> dg.Problem:
        kernel = dg.Linear() if self.gamma is None else dg.Gaussian(self.gamma)
        if self.epsilon is None:
            return dg.soft_svm(X, y, C=self.C, kernel=kernel)
        return dg.svr(X, y, C=self.C, epsilon=self.epsilon, kernel=kernel)


def fashion(first: int, second: int) -> Callable[[Folders], Data]:
    def load(folders: Folders) -> Data:
        def read(name: str, header: int) -> Any:
            packed = (folders.fashion / f"train-{name}-ubyte.gz").read_bytes()
            return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

        images, labels = read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)
        chosen = np.isin(labels, [first, second])
        return images[chosen] / 255, np.where(labels[chosen] == second, 1.0, -1.0)

    return load


def libsvm(name: str, *, standardise: bool = False) -> Callable[[Folders], Data]:
    def load(folders: Folders) -> Data:
        from sklearn.datasets import load_svmlight_file

        X, y = load_svmlight_file(folders.data / name)
        X = X.toarray()
        return (X - X.mean(axis=0)) / X.std(axis=0) if standardise else X, y

    return load


def breast_cancer(folders: Folders) -> Data:
    from sklearn.datasets import load_breast_cancer

    return load_breast_cancer(return_X_y=True)


def synthetic(N: int, d: int, *, curved: bool = True) -> Callable[[Folders], Data]:
    """Standard normal rows, and a boundary that noise blurs."""

    def load(folders: Folders) -> Data:
        random = np.random.default_rng(0)
        X = random.normal(size=(N, d))
        signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) if curved else X.sum(axis=1) / np.sqrt(d)
        return X, np.sign(signal + 0.5 * random.normal(size=N))

    return load


def wide(N: int, d: int = 100_000, values: int = 50) -> Callable[[Folders], Data]:
    """Sparse rows of about unit length, and a linear boundary that noise blurs."""

    def load(folders: Folders) -> Data:
        random = np.random.default_rng(0)
        columns = random.integers(d, size=N * values, dtype=np.int32)
        entries = random.normal(size=N * values) / np.sqrt(values)
        X = sparse.csr_matrix((entries, columns, np.arange(N + 1, dtype=np.int32) * values), shape=(N, d))
        X.sum_duplicates()
        return X, np.sign(X @ random.normal(size=d) + 0.5 * random.normal(size=N))

    return load


KERNEL = ("scikit-learn", "intelex")
LINEAR = ("scikit-learn", "intelex", "LinearSVC", "Clarabel")
WORKLOADS = {
    "fashion-0-6": Workload("kernel", "Fashion-MNIST 0 v 6", fashion(0, 6), KERNEL, 10, 0.01),
    "fashion-7-9": Workload("kernel", "Fashion-MNIST 7 v 9", fashion(7, 9), KERNEL, 10, 0.01),
    "synthetic": Workload("kernel", "synthetic", synthetic(20_000, 10), KERNEL, 10, 0.1),
    "a9a": Workload("kernel", "a9a", libsvm("a9a"), KERNEL, 1, 0.05),
    "cpusmall": Workload(
        "kernel", "cpusmall, SVR", libsvm("cpusmall", standardise=True), KERNEL, 10, 1 / 12, epsilon=1
    ),
    "a9a-linear": Workload("linear", "a9a, linear", libsvm("a9a"), LINEAR),
    "svmguide1": Workload("linear", "svmguide1, linear", libsvm("svmguide1"), LINEAR),
    "breast-cancer": Workload("linear", "breast cancer, linear", breast_cancer, LINEAR),
    "small-gaussian": Workload("small", "synthetic", synthetic(200, 10), ("scikit-learn",), 1, 0.1, fits=200),
    "small-linear": Workload(
        "small", "synthetic, linear", synthetic(200, 10, curved=False), ("scikit-learn",), fits=200
    ),
    "medium": Workload("small", "synthetic", synthetic(2000, 10), ("scikit-learn", "Clarabel"), 1, 0.1),
    "gaussian-n": Workload("scaling", "Gaussian", synthetic(10_000, 20), (), 1, 0.05),
    "gaussian-10n": Workload("scaling", "Gaussian", synthetic(100_000, 20), (), 1, 0.05),
    "dense-n": Workload("scaling", "dense linear", synthetic(10_000, 20, curved=False), ()),
    "dense-10n": Workload("scaling", "dense linear", synthetic(100_000, 20, curved=False), ()),
    "sparse-n": Workload("scaling", "sparse linear", wide(10_000), ()),
    "sparse-10n": Workload("scaling", "sparse linear", wide(100_000), ("LinearSVC",)),
}
