"""The options that state a problem, made from the lists of models and kernels, and that problem."""

import argparse
from collections.abc import Iterable
from typing import Any

from dualgap.cli.options import flag, given, number, whole
from dualgap.cli.reading import FILE_HELP, add_class_weight_option, add_file_options, load_data
from dualgap.cli.terminal import warn
from dualgap.core.errors import InputError
from dualgap.core.kernels import KERNEL_PARAMETERS, KERNELS, Kernel, kernel_named
from dualgap.core.models import MODELS, PARAMETERS, Model, model_named
from dualgap.core.problem import Problem, make_problem
from dualgap.io.data.dataset import Dataset
from dualgap.io.data.scaling import Scaler, fit_scaler

# The options that hold the numbers of a model or a kernel, as attributes of the arguments.
NUMBERS = (*PARAMETERS, "lam", *KERNEL_PARAMETERS)
_MANY_CLASSES = 10  # more numbers than this in a target may well be amounts


def add_problem_options(
    parser: argparse.ArgumentParser, *, needs_file: bool = True, models: Iterable[str] = MODELS
) -> None:
    """FILE, the model and how to read the file: all that states a problem."""
    parser.add_argument("file", metavar="FILE", nargs=None if needs_file else "?", help=FILE_HELP)
    group = parser.add_argument_group("the model (numbers may be fractions, such as 1/20)")
    add = group.add_argument
    add("--model", metavar="NAME", help=f"{', '.join(models)} (default: soft-svm)")
    kernels = [name for kind in KERNELS.values() for name in (kind.name, *kind.aliases)]
    add("--kernel", type=str.lower, choices=kernels, metavar="NAME", help="%(choices)s (default: linear)")
    for name, parameter in (KERNEL_PARAMETERS | PARAMETERS).items():
        flags = dict.fromkeys([flag(name), f"--{name}"])
        default = "" if parameter.default is None else f" (default: {parameter.default})"
        add(*flags, type=whole if parameter.whole else number, help=parameter.help + default)
    add("--lambda", dest="lam", type=number, metavar="LAMBDA", help="in place of C = 1/(2λ)")
    add_class_weight_option(group)
    add("--variant", metavar="NAME", help="of platt: plain (default), smoothed or out-of-fold")
    add("--seed", type=whole, help="for whatever is random (default: 0)")
    add("--scale", action="store_true", help="map each feature's range to [−1, 1] first")
    add_file_options(parser)


def chosen_model(args: argparse.Namespace) -> Model:
    return model_named("soft-svm" if args.model is None else args.model)


def chosen_kernel(args: argparse.Namespace) -> Kernel:
    kind, values = kernel_named(args.kernel or "linear"), given(args, KERNEL_PARAMETERS)
    for name in values:
        if name not in kind.parameters:
            takers = " or ".join(other.name for other in KERNELS.values() if name in other.parameters)
            raise InputError(
                f"the {kind.name} kernel has no --{name}; leave it out, or pass --kernel {takers}"
            )
    return kind(**values)


def settings(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `make_problem` that the options give, with the model."""
    model = chosen_model(args)
    if args.variant is not None and "variant" not in model.options:
        raise InputError(f"--variant is for --model platt, and {model.name} has none; leave it out")
    chosen = {"model": model, "kernel": chosen_kernel(args), "options": given(args, model.options)}
    return chosen | given(args, [*PARAMETERS, "lam"])


def refuse_without_gap(args: argparse.Namespace, *names: str) -> None:
    """These options are about a gap, so a perceptron would ignore them."""
    model = chosen_model(args)
    for name in () if model.has_objective else given(args, names):
        raise InputError(f"{flag(name)} does not apply to {model.name}, which has no objective; leave it out")


def training_data(args: argparse.Namespace, **changes: Any) -> Dataset:
    """Read `args.file`, once the model options are known to be sound: the file may be large."""
    chosen = settings(args)
    del chosen["kernel"]
    make_problem(X=[[0.0], [0.0]], y=[-1, 1], **chosen)
    data = load_data(args, chosen_model(args).task, **changes)
    count = len(data.classes)
    if (
        args.model is None
        and _MANY_CLASSES < count <= len(data.rows) / 2
        and all(isinstance(c, int) for c in data.classes)
    ):
        hint = f"the target's {count} numbers are taken as classes; if they are amounts, pass --model svr"
        warn(f"note: {hint}")  # now, since so many pairs may take long
        return data.noted(hint)
    return data


def scaled(args: argparse.Namespace, data: Dataset) -> tuple[Dataset, Scaler | None]:
    """With --scale, the scaled data and its scaler."""
    if not args.scale:
        return data, None
    scaler = fit_scaler(data.X, data.weights)
    return scaler.applied_to(data), scaler


def build_problem(args: argparse.Namespace, data: Dataset) -> Problem:
    """The problem of the options on data of at most two classes. It does not scale."""
    return data.problem(**settings(args))


def with_seed_note(args: argparse.Namespace, data: Dataset) -> Dataset:
    options = chosen_model(args).options
    folds = (args.variant or "").lower().replace("_", "-") == "out-of-fold"
    if args.seed is None or (folds if "variant" in options else "seed" in options):
        return data
    note = "--seed changes nothing here: this model's optimum is not random"
    return data.noted(note)
