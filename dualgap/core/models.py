"""The list of models. The command line, the generic tests and the docs' table are all made from it."""

from dataclasses import dataclass
from typing import Literal

from dualgap.core import losses
from dualgap.core.errors import InputError


@dataclass(frozen=True)
class Model:
    """One model. Its cvxpy problems are in the file of formulations/ that has its name."""

    name: str
    summary: str
    task: Literal["classification", "regression", "one-class"]
    loss: type[losses.Loss] | None  # None where the model has no dual
    intercept: int | None = None  # the value that b is fixed at; None where b is free
    parameters: tuple[str, ...] = ("C",)

    @property
    def module(self) -> str:
        return self.name.replace("-", "_")


MODELS = {
    model.name: model
    for model in (
        Model("hard-svm", "hard-margin SVM", "classification", losses.HardMargin, parameters=()),
        Model("soft-svm", "soft-margin SVM", "classification", losses.Hinge),
        Model("svr", "support vector regression", "regression", losses.Tube, parameters=("C", "epsilon")),
        Model("squared-hinge", "SVM with squared violations", "classification", losses.SquaredHinge),
        Model("one-class", "SVM against the origin", "one-class", losses.Hinge, intercept=-1),
        Model("logistic", "regularised logistic regression", "classification", losses.Logistic),
        Model(
            "kernel-logistic", "kernel logistic regression", "classification", losses.Logistic, intercept=0
        ),
        Model("ridge", "ridge regression", "regression", losses.Squared, intercept=0),
        Model("kernel-ridge", "kernel ridge regression", "regression", losses.Squared, intercept=0),
        Model("lssvm", "least-squares SVM", "classification", losses.Squared, intercept=0),
        Model("platt", "probabilistic SVM", "classification", None),
        Model("mistake-count", "margin against the number of mistakes", "classification", None),
        Model("pla", "perceptron learning algorithm", "classification", None, parameters=()),
        Model("pocket", "pocket algorithm", "classification", None, parameters=()),
    )
}
CONVEX = tuple(name for name, model in MODELS.items() if model.loss is not None)


def model_named(name: str) -> Model:
    key = str(name).strip().lower().replace("_", "-")
    if key not in MODELS:
        raise InputError(f"unknown model {name!r}; choose one of {', '.join(MODELS)}")
    return MODELS[key]
