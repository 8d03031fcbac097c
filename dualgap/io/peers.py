"""The model files of LIBSVM and LIBLINEAR: lines of `key values`, a marker line, then numbers."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dualgap.core.arrays import check_finite
from dualgap.core.errors import InputError, LimitError
from dualgap.core.kernels import Gaussian, Kernel, Linear, Polynomial
from dualgap.core.limits import LARGEST, MAX_DEGREE, MAX_FEATURES, MAX_ROWS
from dualgap.core.numbers import Array, Matrix
from dualgap.fitted.pairs import MAX_CLASSES
from dualgap.io.data.dataset import quoted
from dualgap.io.data.libsvm import pair_matrix
from dualgap.io.data.source import as_text

_AGAIN = "restore the model file from a copy, or train again"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"[-+]?\d{1,18}", re.ASCII)
_SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNEL_TYPES: dict[type[Kernel], str] = {Linear: "linear", Polynomial: "polynomial", Gaussian: "rbf"}
_SIGMOIDS = ("probA", "probB", "prob_density_marks")
_KERNEL_KEYS = ("kernel_type", "degree", "gamma", "coef0")
_MODEL_KEYS = ("svm_type", "nr_class", "total_sv", "rho", "label", "nr_sv")
# Each solver's loss, method and default -e.
SOLVERS = {
    "L2R_LR": ("logistic", "gradient", 0.01),
    "L2R_L2LOSS_SVC_DUAL": ("squared_hinge", "coordinate", 0.1),
    "L2R_L2LOSS_SVC": ("squared_hinge", "gradient", 0.01),
    "L2R_L1LOSS_SVC_DUAL": ("hinge", "coordinate", 0.1),
    "L2R_LR_DUAL": ("logistic", "coordinate", 0.1),
    "L2R_L2LOSS_SVR": ("squared_epsilon_insensitive", "gradient", 0.0001),
    "L2R_L2LOSS_SVR_DUAL": ("squared_epsilon_insensitive", "coordinate", 0.1),
    "L2R_L1LOSS_SVR_DUAL": ("epsilon_insensitive", "coordinate", 0.1),
    "ONECLASS_SVM": ("one_class", "coordinate", 0.01),
}
L1 = (
    "the model has an L1 or elastic-net penalty. Its problem is convex, but the audit covers only those "
    "with the L2 penalty ½‖w‖²"
)
CRAMMER_SINGER = (
    "the model is Crammer and Singer's, which trains all classes as one problem, and the audit does not "
    "cover it; one class against the rest is covered"
)
UNAUDITED = {"MCSVM_CS": CRAMMER_SINGER, "L1R_L2LOSS_SVC": L1, "L1R_LR": L1}
_FIRST_WORD = re.compile(rb"(?:\xef\xbb\xbf)?\s*(svm_type|solver_type)\b")


def _damaged(how: str) -> InputError:
    return InputError(f"the model file is truncated or damaged: {how}; {_AGAIN}")


def read_numbers(words: Iterable[str], where: str) -> Array:
    values = []
    for word in words:
        if len(word) > 400 or not _NUMBER.fullmatch(word) or not abs(value := float(word)) <= LARGEST:
            raise _damaged(f"{where} has {quoted(word)}, where a finite number below {LARGEST:g} belongs")
        values.append(value)
    return np.array(values)


def _number_text(values: Iterable[float]) -> str:
    """With every digit, so that reading gives the same float64."""
    return " ".join(repr(float(value) + 0.0).removesuffix(".0") for value in values)


@dataclass(frozen=True)
class _Header:
    entries: dict[str, list[str]]
    length: int  # in lines, with the marker

    def words(self, key: str, count: int) -> list[str]:
        if key not in self.entries:
            raise _damaged(f"it has no line `{key}`")
        if len(self.entries[key]) != count:
            raise _damaged(f"`{key}` has {len(self.entries[key]):,} values, and needs {count:,}")
        return self.entries[key]

    def choice(self, key: str, known: Collection[str]) -> str:
        if (word := self.words(key, 1)[0]) not in known:
            raise InputError(f"the {key} {quoted(word)} is not one of {', '.join(known)}; {_AGAIN}")
        return word

    def reals(self, key: str, count: int = 1) -> list[float]:
        return read_numbers(self.words(key, count), f"`{key}`").tolist()

    def integers(self, key: str, count: int) -> list[int]:
        if bad := [word for word in self.words(key, count) if not _WHOLE.fullmatch(word)]:
            raise _damaged(f"`{key}` has {quoted(bad[0])}, where a whole number belongs")
        return [int(word) for word in self.entries[key]]

    def count(self, key: str, limit: int) -> int:
        if (value := self.integers(key, 1)[0]) < 0:
            raise _damaged(f"`{key}` is negative")
        if value > limit:
            raise LimitError(f"{key} {value:,} is past the limit of {limit:,}")
        return value

    def labels(self, count: int) -> tuple[int, ...]:
        if count < 2:
            raise InputError(
                "the model was trained on one class only, so it solved no problem; train it on two"
            )
        if len(set(labels := self.integers("label", count))) < count:
            raise _damaged("a label appears twice")
        return tuple(labels)


def _split(text: str, marker: str, keys: Collection[str]) -> tuple[_Header, str]:
    """The header, and the text after the line that is only `marker`."""
    end = re.search(rf"^[ \t]*{marker}[ \t]*\n", text, re.MULTILINE)
    if end is None:
        raise _damaged(f"it has no line `{marker}`")
    entries: dict[str, list[str]] = {}
    for line in re.finditer(r"\S.*", text[: end.start()]):
        key, *values = line[0].split()
        if key in entries:
            raise _damaged(f"it has two lines `{key}`")
        if key not in keys:
            raise InputError(
                f"the line {quoted(key)} is not known: the file is damaged, or of a newer version"
            )
        entries[key] = values
    if not text.rstrip(" \t").endswith("\n"):
        raise _damaged("its last line has no line break, so it may have lost digits")
    return _Header(entries, text.count("\n", 0, end.end())), text[end.end() :]


@dataclass(frozen=True)
class TanhKernel:
    """LIBSVM's "sigmoid". It is no true kernel, so a model with it predicts but cannot be audited."""

    gamma: float
    coef0: float
    stationary = False

    def __call__(self, A: Matrix, B: Matrix) -> Array:
        return np.tanh(self.gamma * Linear()(A, B) + self.coef0)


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
            lines |= {key: _number_text([value]) for key, value in self.kernel.settings.items()}
        lines |= {"nr_class": str(len(self.coefficients) + 1), "total_sv": str(self.vectors.shape[0])}
        lines |= {"rho": _number_text(self.rho), "label": " ".join(map(str, self.labels))}
        lines |= dict(self.sigmoids) | {"nr_sv": " ".join(map(str, self.counts))}
        rows = [f"{key} {value}" for key, value in lines.items() if value] + ["SV"]
        X = sparse.csr_array(self.vectors).sorted_indices()
        for coefficients, start, end in zip(self.coefficients.T, X.indptr, X.indptr[1:], strict=False):
            values = _number_text(X.data[start:end].tolist()).split()
            pairs = (
                f"{index}:{value}" for index, value in zip(X.indices[start:end].tolist(), values, strict=True)
            )
            rows.append(" ".join([_number_text(coefficients), *pairs, ""]))
        return "\n".join([*rows, ""])


def _parse_libsvm(text: str) -> LibsvmModel:
    header, body = _split(text, "SV", (*_KERNEL_KEYS, *_MODEL_KEYS, *_SIGMOIDS))
    kind, kernel = header.choice("svm_type", _SVM_TYPES), _kernel(header)
    classes, total = header.count("nr_class", MAX_CLASSES), header.count("total_sv", MAX_ROWS)
    labels: tuple[int, ...] = ()
    counts: list[int] = []
    if kind.endswith("svc"):
        labels, counts = header.labels(classes), header.integers("nr_sv", classes)
        if sum(counts) != total or min(counts) < 0:
            raise _damaged("`nr_sv` does not add up to `total_sv`")
    elif classes != 2:
        raise _damaged(f"{kind} needs `nr_class 2`")
    rho = np.array(header.reals("rho", classes * (classes - 1) // 2))
    vectors, coefficients = _vectors(body, header.length, total, classes - 1)
    sigmoids = tuple((key, " ".join(header.entries[key])) for key in _SIGMOIDS if key in header.entries)
    return LibsvmModel(kind, kernel, vectors, coefficients, rho, labels, tuple(counts), sigmoids)


def _kernel(header: _Header) -> Any:
    name = header.choice("kernel_type", (*KERNEL_TYPES.values(), "sigmoid", "precomputed"))
    if name == "sigmoid":
        return TanhKernel(*header.reals("gamma"), *header.reals("coef0"))
    if name == "rbf":
        return Gaussian(*header.reals("gamma"))
    if name == "polynomial":
        return Polynomial(header.count("degree", MAX_DEGREE), *header.reals("gamma"), *header.reals("coef0"))
    return Linear() if name == "linear" else name


def _vectors(body: str, before: int, total: int, width: int) -> tuple[Matrix, Array]:
    lines = body.rstrip().split("\n") if body.strip() else []
    if len(lines) != total:
        raise _damaged(f"`total_sv` is {total:,}, but {len(lines):,} lines follow `SV`")
    if not total:
        return sparse.csr_array((0, 1)), np.zeros((width, 0))
    rows, coefficients, pairs = np.arange(total) + before + 1, [], []
    for row, line in zip(rows.tolist(), lines, strict=True):
        words = line.split(None, width)
        rest = "".join(words[width:])
        if len(words) < width or re.search(r"[^\d\s:.eE+-]", rest, re.ASCII):
            raise _damaged(f"row {row} is not {width} coefficient(s) and then pairs of index:value")
        coefficients.append(read_numbers(words[:width], f"row {row}"))
        pairs.append(rest)
    try:
        vectors = pair_matrix(pairs, rows)
        check_finite("the support vectors", vectors)
    except InputError as error:
        # The reader's advice is for data files.
        raise type(error)(str(_damaged(str(error).partition(";")[0]))) from None
    return vectors, np.array(coefficients).T


@dataclass(frozen=True, eq=False)
class LiblinearModel:
    """With two classes the first label is +1. With more there is one row of W a label, against the rest."""

    kind: str
    W: Array  # where bias ≥ 0, the last column weighs a constant feature of that value
    bias: float
    labels: tuple[int, ...] = ()
    rho: float | None = None  # of the one-class model

    @property
    def n_features(self) -> int:
        return self.W.shape[1] - (self.bias >= 0)

    @property
    def task(self) -> str:
        return "classification" if self.labels else "regression" if "SVR" in self.kind else "one-class"

    def text(self) -> str:
        lines = [f"solver_type {self.kind}", f"nr_class {len(self.labels) or 2}"]
        lines += [f"label {' '.join(map(str, self.labels))}"] if self.labels else []
        lines += [f"nr_feature {self.n_features}", f"bias {_number_text([self.bias])}"]
        lines += [] if self.rho is None else [f"rho {_number_text([self.rho])}"]
        return "\n".join([*lines, "w", *(f"{_number_text(row)} " for row in self.W.T.tolist()), ""])


def _parse_liblinear(text: str) -> LiblinearModel:
    header, body = _split(text, "w", ("solver_type", "nr_class", "label", "nr_feature", "bias", "rho"))
    kind = header.choice("solver_type", (*SOLVERS, *UNAUDITED))
    classes, features = header.count("nr_class", MAX_CLASSES), header.count("nr_feature", MAX_FEATURES)
    has_labels = "SVR" not in kind and kind != "ONECLASS_SVM"
    if not has_labels and classes != 2:
        raise _damaged(f"{kind} needs `nr_class 2`")
    labels, bias = header.labels(classes) if has_labels else (), header.reals("bias")[0]
    shape = features + (bias >= 0), classes if classes > 2 or kind == "MCSVM_CS" else 1
    words = body.split()
    if len(words) != shape[0] * shape[1] or not features:
        raise _damaged(f"its header promises {shape[0] * shape[1]:,} weights, and {len(words):,} follow `w`")
    rho = header.reals("rho")[0] if kind == "ONECLASS_SVM" else None
    return LiblinearModel(kind, read_numbers(words, "`w`").reshape(shape).T, bias, labels, rho)


ModelFile = LibsvmModel | LiblinearModel


def parse_model_file(content: bytes) -> ModelFile | None:
    """None if the content is neither tool's."""
    if (opening := _FIRST_WORD.match(content)) is None:
        return None
    try:
        text = as_text(content, None)
    except LimitError:
        raise
    except InputError:
        raise InputError("the model file is damaged: it is not plain text; restore it from a copy") from None
    return _parse_libsvm(text) if opening[1] == b"svm_type" else _parse_liblinear(text)
