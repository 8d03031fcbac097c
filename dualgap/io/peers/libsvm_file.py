"""LIBSVM's model file, read and written."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.arrays import check_finite
from dualgap.core.errors import InputError
from dualgap.core.kernels import Gaussian, Kernel, Linear, Polynomial
from dualgap.core.limits import MAX_DEGREE, MAX_ROWS
from dualgap.core.numbers import Array, Matrix
from dualgap.fitted.pairs import MAX_CLASSES
from dualgap.io.data.libsvm import pair_matrix
from dualgap.io.peers.header import Header, damaged, number_text, numbers, split_model

KINDS = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNEL_TYPES: dict[type[Kernel], str] = {Linear: "linear", Polynomial: "polynomial", Gaussian: "rbf"}
_SIGMOIDS = ("probA", "probB", "prob_density_marks")
_KEYS = (
    "svm_type",
    "kernel_type",
    "degree",
    "gamma",
    "coef0",
    "nr_class",
    "total_sv",
    "rho",
    "label",
    "nr_sv",
)


@dataclass(frozen=True, eq=False)
class LibsvmModel:
    """A machine's score is Σ coefficient·K(vector, x) − rho, and of its two classes the first is +1."""

    kind: str
    kernel: Any
    vectors: Matrix  # a column's number is the index that is written; precomputed: column 0 is a row's serial
    coefficients: Array
    rho: Array
    labels: tuple[int, ...] = ()
    counts: tuple[int, ...] = ()
    sigmoids: tuple[tuple[str, str], ...] = ()  # the lines for probabilities

    @property
    def task(self) -> str:
        return "classification" if self.labels else "regression" if "svr" in self.kind else "one-class"

    def text(self) -> str:
        lines = {"svm_type": self.kind, "kernel_type": "precomputed"}
        if self.kernel != "precomputed":
            lines["kernel_type"] = KERNEL_TYPES[type(self.kernel)]
            lines |= {key: number_text([value]) for key, value in self.kernel.settings.items()}
        lines |= {"nr_class": str(len(self.coefficients) + 1), "total_sv": str(self.vectors.shape[0])}
        lines |= {"rho": number_text(self.rho), "label": " ".join(map(str, self.labels))}
        lines |= dict(self.sigmoids) | {"nr_sv": " ".join(map(str, self.counts))}
        rows = [f"{key} {value}" for key, value in lines.items() if value] + ["SV"]
        X = sparse.csr_array(self.vectors).sorted_indices()
        for coefficients, start, end in zip(self.coefficients.T, X.indptr, X.indptr[1:], strict=False):
            values = number_text(X.data[start:end].tolist()).split()
            pairs = (
                f"{index}:{value}" for index, value in zip(X.indices[start:end].tolist(), values, strict=True)
            )
            rows.append(" ".join([number_text(coefficients), *pairs, ""]))
        return "\n".join([*rows, ""])


def parse_libsvm(text: str) -> LibsvmModel:
    header, body = split_model(text, "SV", (*_KEYS, *_SIGMOIDS))
    kind, kernel = header.choice("svm_type", KINDS), _kernel(header)
    classes, total = header.count("nr_class", MAX_CLASSES), header.count("total_sv", MAX_ROWS)
    labels: tuple[int, ...] = ()
    counts: list[int] = []
    if kind.endswith("svc"):
        labels, counts = header.labels(classes), header.integers("nr_sv", classes)
        if sum(counts) != total or min(counts) < 0:
            raise damaged("`nr_sv` does not add up to `total_sv`")
    elif classes != 2:
        raise damaged(f"{kind} needs `nr_class 2`")
    rho = np.array(header.reals("rho", classes * (classes - 1) // 2))
    vectors, coefficients = _vectors(body, header.length, total, classes - 1)
    sigmoids = tuple((key, " ".join(header.entries[key])) for key in _SIGMOIDS if key in header.entries)
    return LibsvmModel(kind, kernel, vectors, coefficients, rho, labels, tuple(counts), sigmoids)


def _kernel(header: Header) -> Any:
    name = header.choice("kernel_type", (*KERNEL_TYPES.values(), "sigmoid", "precomputed"))
    if name == "sigmoid":
        raise InputError(
            "the sigmoid kernel is not positive semidefinite, so there is no convex problem behind this "
            "model and no gap proves anything; use the Gaussian (rbf) kernel"
        )
    if name == "rbf":
        return Gaussian(*header.reals("gamma"))
    if name == "polynomial":
        return Polynomial(header.count("degree", MAX_DEGREE), *header.reals("gamma"), *header.reals("coef0"))
    return Linear() if name == "linear" else name


def _vectors(body: str, before: int, total: int, width: int) -> tuple[Matrix, Array]:
    lines = body.rstrip().split("\n") if body.strip() else []
    if len(lines) != total:
        raise damaged(f"`total_sv` is {total:,}, but {len(lines):,} lines follow `SV`")
    if not total:
        return sparse.csr_array((0, 1)), np.zeros((width, 0))
    rows, coefficients, pairs = np.arange(total) + before + 1, [], []
    for row, line in zip(rows.tolist(), lines, strict=True):
        words = line.split(None, width)
        rest = "".join(words[width:])
        if len(words) < width or re.search(r"[^\d\s:.eE+-]", rest, re.ASCII):
            raise damaged(f"row {row} is not {width} coefficient(s) and then pairs of index:value")
        coefficients.append(numbers(words[:width], f"row {row}"))
        pairs.append(rest)
    try:
        vectors = pair_matrix(pairs, rows)
        check_finite("the support vectors", vectors)
    except InputError as error:
        # The reader's advice is for data files.
        raise type(error)(str(damaged(str(error).partition(";")[0]))) from None
    return vectors, np.array(coefficients).T
