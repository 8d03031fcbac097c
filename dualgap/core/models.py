"""The list of models. The command line, the generic tests and the docs' table are all made from it."""

from dataclasses import dataclass
from typing import Any, Literal

from dualgap.core import losses
from dualgap.core.errors import InputError
from dualgap.core.parameters import Parameter, by_name

PARAMETERS = by_name(
    Parameter("C", "C", "the cost of a violation", 1, (1, 0.1, 10)),
    Parameter("epsilon", "ε", "half the width of the tube", 0.1, (0.1, 0, 0.5), sign="non-negative"),
    Parameter("tau", "τ", "the quantile to fit, between 0 and 1", 0.5, (0.25, 0.5, 0.9), below=1),
    Parameter("nu", "ν", "the least share of support vectors, up to 1", 0.5, (0.6, 0.25, 0.4), most=1),
)


@dataclass(frozen=True)
class Model:
    """One model. Its cvxpy problems are in the file of formulations/ that has its name."""

    name: str
    summary: str
    task: Literal["classification", "regression", "one-class"]
    loss: type[losses.Loss] | None  # None where the model has no dual, or its loss moves with a variable
    intercept: int | None = None  # the value that b is fixed at; None where b is free
    parameters: tuple[str, ...] = ("C",)  # keys of PARAMETERS
    plan: str = "dual"  # the name of the plan that solves it
    options: tuple[str, ...] = ()  # the plan's settings, which are no part of the mathematics
    c_form: str | None = None  # of a ν form: the model that it is once ρ or ε is fixed

    @property
    def has_dual(self) -> bool:
        return self.loss is not None or self.c_form is not None

    @property
    def metric(self) -> str | None:
        """The loss's name, if validation measures by it."""
        return None if self.loss is None else self.loss.metric

    @property
    def module(self) -> str:
        return self.name.replace("-", "_")

    @property
    def has_objective(self) -> bool:
        """The perceptrons are algorithms, which minimise nothing."""
        return self.plan not in ("pla", "pocket")

    @property
    def has_tube(self) -> bool:
        """Then α is the two rows α^∨ and α^∧, and β = α^∧ − α^∨."""
        return "epsilon" in self.parameters or self.c_form == "svr"

    def __setstate__(self, state: dict[str, Any]) -> None:
        """What an older pickle lacks comes from the list."""
        vars(self).update(vars(MODELS.get(state["name"], self)) | state)


_UPDATES = ("seed", "max_updates")
_LIST = (
    Model("hard-svm", "hard-margin SVM", "classification", losses.HardMargin, parameters=()),
    Model("soft-svm", "soft-margin SVM", "classification", losses.Hinge),
    Model("svr", "support vector regression", "regression", losses.Tube, parameters=("C", "epsilon")),
    Model("quantile", "quantile regression", "regression", losses.Pinball, parameters=("C", "tau")),
    Model("squared-hinge", "SVM with squared violations", "classification", losses.SquaredHinge),
    Model("one-class", "SVM against the origin", "one-class", losses.Hinge, intercept=-1),
    Model("nu-svm", "ν-SVM", "classification", None, parameters=("nu",), c_form="soft-svm"),
    Model("nu-svr", "ν-SVR", "regression", None, parameters=("C", "nu"), c_form="svr"),
    Model("nu-one-class", "one-class ν-SVM", "one-class", None, parameters=("nu",), c_form="one-class"),
    Model("logistic", "regularised logistic regression", "classification", losses.Logistic),
    Model("kernel-logistic", "kernel logistic regression", "classification", losses.Logistic, intercept=0),
    Model("ridge", "ridge regression", "regression", losses.Squared, intercept=0),
    Model("kernel-ridge", "kernel ridge regression", "regression", losses.Squared, intercept=0),
    Model("lssvm", "least-squares SVM", "classification", losses.Squared, intercept=0),
    Model("platt", "probabilistic SVM", "classification", None, plan="platt", options=("variant", "seed")),
    Model(
        "mistake-count", "margin against the number of mistakes", "classification", None, plan="mistake-count"
    ),
    Model(
        "pla",
        "perceptron learning algorithm",
        "classification",
        None,
        parameters=(),
        plan="pla",
        options=_UPDATES,
    ),
    Model(
        "pocket", "pocket algorithm", "classification", None, parameters=(), plan="pocket", options=_UPDATES
    ),
)
MODELS = {model.name: model for model in _LIST}
CONVEX = tuple(name for name, model in MODELS.items() if model.loss is not None)  # those with one fixed loss
NU_FORMS = tuple(name for name, model in MODELS.items() if model.c_form is not None)
WITH_DUAL = tuple(name for name, model in MODELS.items() if model.has_dual)


def models_with(parameter: str) -> list[str]:
    return [name for name, model in MODELS.items() if parameter in model.parameters]


def model_named(name: str) -> Model:
    key = str(name).strip().lower().replace("_", "-")
    if key not in MODELS:
        raise InputError(f"unknown model {name!r}; choose one of {', '.join(MODELS)}")
    return MODELS[key]
