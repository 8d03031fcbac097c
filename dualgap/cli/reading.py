"""The flags that say how to read a data file, and the reading."""

import argparse
from dataclasses import fields
from typing import Any

from dualgap.cli.options import given, positive, whole
from dualgap.io.data.dataset import ClassWeight, Dataset, Layout, ReadOptions
from dualgap.io.data.reader import read
from dualgap.io.data.records import SEPARATORS

FILE_HELP = "a table (CSV, TSV, .xlsx, ARFF, …) or LIBSVM text, also packed; - is standard input"
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_CONVERTED: dict[str, Any] = {
    "decimal": _MARKS.get,
    "header": "yes".__eq__,
    "ignore": tuple,
    "one_hot": tuple,
    "keep": tuple,
}


def _separator(text: str) -> str:
    sign = SEPARATORS.get(text.lower(), "\t" if text == r"\t" else text)
    if len(sign) != 1 or sign in '"\r\n\0':
        raise argparse.ArgumentTypeError(f"give one character, or one of {', '.join(SEPARATORS)}")
    return sign


class _ClassWeights(argparse.Action):
    """Gathers each use of the flag into one `ClassWeight`."""

    def __call__(self, parser: Any, args: argparse.Namespace, text: Any, flag: Any = None) -> None:
        earlier, weights = getattr(args, self.dest) or (), _class_weights(text, self)
        if earlier and "balanced" in (earlier, weights):
            raise argparse.ArgumentError(self, "give balanced or LABEL=WEIGHT, not both")
        setattr(args, self.dest, (*earlier, *weights) if earlier else weights)


def _class_weights(text: str, action: argparse.Action) -> ClassWeight:
    if text.lower() == "balanced":
        return "balanced"
    listed = text.split(",")
    pairs = [item.rpartition("=") for item in (listed if all("=" in item for item in listed) else [text])]
    if not all(label for label, _, _ in pairs):
        raise argparse.ArgumentError(action, f"{text!r} is not balanced, nor LABEL=WEIGHT such as 1=2.5")
    try:
        return tuple((label.strip(), positive(weight)) for label, _, weight in pairs)
    except argparse.ArgumentTypeError as error:
        raise argparse.ArgumentError(action, str(error)) from None


def add_class_weight_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--class-weight",
        action=_ClassWeights,
        metavar="LABEL=WEIGHT",
        help="a factor on C for one class, as LIBSVM's -w is; repeat it, or give balanced",
    )


def add_file_options(parser: argparse.ArgumentParser, *, training: bool = True) -> None:
    """Without `training`, the flags whose choice a saved model has made already are left out."""
    add = parser.add_argument_group("the columns (by name, or by number from 1)").add_argument
    add("--target", metavar="COLUMN", help="what is to be predicted (default: the last column)")
    add("--weight", metavar="COLUMN", help="the samples' weights")
    add("--ignore", metavar="COLUMNS", action="append", help="leave these out; repeat it, or use commas")
    if training:
        add("--one-hot", metavar="COLUMNS", action="append", help="make a 0/1 feature of each category")
        add("--no-target", action="store_true", help="for one-class: every column is a feature")
        add("--keep-case", action="store_true", help="labels that differ in letter case are different")
    add("--drop-missing", action="store_true", help="leave out the rows that have a missing value")
    add = parser.add_argument_group("the form of the file (needed only where it is ambiguous)").add_argument
    add("--format", choices=("table", "libsvm"), help="a table, or LIBSVM text")
    add("--encoding", metavar="NAME", help="of the text (default: UTF-8)")
    add("--separator", type=_separator, metavar="SIGN", help=f"{', '.join(SEPARATORS)}, or one character")
    add("--decimal", choices=_MARKS, metavar="{point,comma}", help="the decimal mark")
    add("--header", choices=("yes", "no"), help="whether the table's first row names the columns")
    add("--skip-rows", type=whole, metavar="N", help="pass over the first N rows of the file")
    add("--sheet", metavar="NAME", help="of a workbook, by name or by number")
    add("--index-base", type=int, choices=(0, 1), help="the first feature index of LIBSVM text")


def given_file_options(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of ReadOptions whose flags were given."""
    values = given(args, (part.name for part in fields(ReadOptions)))
    return {name: _CONVERTED[name](value) if name in _CONVERTED else value for name, value in values.items()}


def load_data(
    args: argparse.Namespace,
    task: str,
    *,
    like: Layout | None = None,
    need_target: bool = True,
    **changes: Any,
) -> Dataset:
    """Read `args.file` for a model of this task: "classification", "regression" or "one-class".

    `changes` are fields of ReadOptions that hold whatever the flags say.
    """
    options = ReadOptions(**given_file_options(args) | changes)
    return read(args.file, options, task=task, like=like, need_target=need_target)
