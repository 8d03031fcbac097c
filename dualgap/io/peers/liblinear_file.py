"""LIBLINEAR's model file, read and written."""

from dataclasses import dataclass

from dualgap.core.errors import InputError
from dualgap.core.limits import MAX_FEATURES
from dualgap.core.numbers import Array
from dualgap.fitted.pairs import MAX_CLASSES
from dualgap.io.peers.header import damaged, number_text, numbers, split_model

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
_REFUSED = {"MCSVM_CS": CRAMMER_SINGER, "L1R_L2LOSS_SVC": L1, "L1R_LR": L1}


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
        lines += [f"nr_feature {self.n_features}", f"bias {number_text([self.bias])}"]
        lines += [] if self.rho is None else [f"rho {number_text([self.rho])}"]
        return "\n".join([*lines, "w", *(f"{number_text(row)} " for row in self.W.T.tolist()), ""])


def parse_liblinear(text: str) -> LiblinearModel:
    header, body = split_model(text, "w", ("solver_type", "nr_class", "label", "nr_feature", "bias", "rho"))
    kind = header.choice("solver_type", (*SOLVERS, *_REFUSED))
    if kind in _REFUSED:
        raise InputError(_REFUSED[kind])
    classes, features = header.count("nr_class", MAX_CLASSES), header.count("nr_feature", MAX_FEATURES)
    has_labels = "SVR" not in kind and kind != "ONECLASS_SVM"
    if not has_labels and classes != 2:
        raise damaged(f"{kind} needs `nr_class 2`")
    labels, bias = header.labels(classes) if has_labels else (), header.reals("bias")[0]
    shape = features + (bias >= 0), classes if classes > 2 else 1
    words = body.split()
    if len(words) != shape[0] * shape[1] or not features:
        raise damaged(f"its header promises {shape[0] * shape[1]:,} weights, and {len(words):,} follow `w`")
    rho = header.reals("rho")[0] if kind == "ONECLASS_SVM" else None
    return LiblinearModel(kind, numbers(words, "`w`").reshape(shape).T, bias, labels, rho)
