"""From the model options and a data set to a problem."""

import argparse
from dataclasses import replace
from typing import Any

from dualgap.cli.options import KERNELS, flag
from dualgap.cli.reading import load_data
from dualgap.core.errors import InputError
from dualgap.core.kernels import Gaussian, Kernel, Linear, Polynomial
from dualgap.core.models import Model, model_named
from dualgap.core.problem import Problem, make_problem
from dualgap.io.data.dataset import Dataset
from dualgap.io.data.scaling import Scaler, fit_scaler
from dualgap.io.data.training import problem_of

_PERCEPTRONS = ("pla", "pocket")
_KERNELS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "linear": (Linear, ()),
    "polynomial": (Polynomial, ("gamma", "degree", "coef0")),
    "gaussian": (Gaussian, ("gamma",)),
}


def chosen_model(args: argparse.Namespace) -> Model:
    return model_named("soft-svm" if args.model is None else args.model)


def chosen_kernel(args: argparse.Namespace) -> Kernel:
    name = KERNELS[args.kernel or "linear"]
    given = {key: value for key in ("gamma", "degree", "coef0") if (value := getattr(args, key)) is not None}
    for key in given:
        if key not in _KERNELS[name][1]:
            takers = " or ".join(other for other, (_, keys) in _KERNELS.items() if key in keys)
            raise InputError(f"the {name} kernel has no --{key}; leave it out, or pass --kernel {takers}")
    return _KERNELS[name][0](**given)


def settings(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `make_problem` that the options give, with the model."""
    model = chosen_model(args)
    if args.variant is not None and model.name != "platt":
        raise InputError(f"--variant is for --model platt, and {model.name} has none; leave it out")
    options = {"seed": args.seed, "variant": args.variant} if model.loss is None else {}
    return {
        "model": model,
        "kernel": chosen_kernel(args),
        "C": args.C,
        "lam": args.lam,
        "epsilon": args.epsilon,
        "options": {name: value for name, value in options.items() if value is not None},
    }


def refuse_without_gap(args: argparse.Namespace, *names: str) -> None:
    """These options are about a gap, so a perceptron would ignore them."""
    model = chosen_model(args)
    for name in names:
        if model.name in _PERCEPTRONS and getattr(args, name) not in (None, False):
            raise InputError(
                f"{flag(name)} does not apply to {model.name}, which has no objective; leave it out"
            )


def training_data(args: argparse.Namespace) -> Dataset:
    """Read `args.file`, once the model options are known to be sound: the file may be large."""
    given = settings(args)
    del given["kernel"]
    make_problem(X=[[0.0], [0.0]], y=[-1, 1], **given)
    return load_data(args, chosen_model(args).task)


def scaled(args: argparse.Namespace, data: Dataset) -> tuple[Dataset, Scaler | None]:
    """With --scale, the scaled data and its scaler."""
    if not args.scale:
        return data, None
    scaler = fit_scaler(data.X, data.weights)
    return scaler.applied_to(data), scaler


def build_problem(args: argparse.Namespace, data: Dataset) -> Problem:
    """The problem of the options on data of at most two classes. It does not scale."""
    return problem_of(data, **settings(args))


def with_seed_note(args: argparse.Namespace, data: Dataset) -> Dataset:
    folds = (args.variant or "").lower().replace("_", "-") == "out-of-fold"
    if args.seed is None or folds or chosen_model(args).name in _PERCEPTRONS:
        return data
    return replace(
        data, notes=(*data.notes, "--seed changes nothing here: this model's optimum is not random")
    )
