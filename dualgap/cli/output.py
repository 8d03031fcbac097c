"""A result on standard output, as text or JSON, and in the files that were asked for."""

import argparse
import json
import os
from collections.abc import Mapping
from typing import Any

import dualgap as dg
from dualgap.cli import options
from dualgap.cli.samples import write_samples
from dualgap.cli.terminal import say
from dualgap.core.errors import InputError
from dualgap.core.files import check_writable
from dualgap.core.report import jsonable
from dualgap.io.data.dataset import Dataset
from dualgap.render.text import listing

OUTPUTS = ("save", "save_libsvm", "samples", "html", "checkpoint")  # the options that name a file to write
INPUTS = ("file", "model_file")


def check_outputs(args: argparse.Namespace) -> None:
    """Before any long work: each output can be written, and overwrites neither an input nor another."""
    taken = {os.path.realpath(path): "an input" for name in INPUTS if (path := getattr(args, name, None))}
    for name in OUTPUTS:
        if (path := getattr(args, name, None)) is None:
            continue
        flag = options.flag(name)
        if path == "-":
            raise InputError(f"{flag} needs the name of a file: standard output is for the report")
        if (other := taken.setdefault(os.path.realpath(path), flag)) != flag:
            raise InputError(f"{flag} {path} would overwrite {other}; choose another name")
        check_writable(path)


def exit_status(verdict: str | None) -> int:
    return 0 if verdict in (None, "optimal") else 1


def print_json(content: Mapping[str, Any]) -> None:
    say(json.dumps(jsonable(content), allow_nan=False))


def show(args: argparse.Namespace, result: Any, data: Dataset, extra: Mapping[str, Any] | None = None) -> int:
    """Print a result (it has `to_dict()` and `str()`) with what was read, and return the exit status.

    `extra` is added to the JSON. Files are written even if nobody reads the output to its end.
    """
    lines = data.describe()
    conflict = getattr(result, "conflict", None)
    rows = {} if conflict is None else {"conflict_rows": data.rows[list(conflict)].tolist()}
    try:
        if args.json:
            print_json(result.to_dict() | {"data": data.to_dict() | rows} | dict(extra or {}))
        else:
            answer, _, evidence = str(result).partition("\n\n")
            places = [f"  rows of the file in conflict: {listing(part, most=40)}" for part in rows.values()]
            say("\n\n".join(filter(None, [answer, "\n".join(lines + places), evidence])))
    finally:
        if getattr(args, "samples", None) is not None:
            write_samples(args.samples, result, data)
        if getattr(args, "html", None) is not None:
            dg.write_page(
                result,
                args.html,
                source="\n".join(lines),
                feature_names=data.layout.feature_names,
                target_name=data.layout.target_name,
                rows=data.rows,
            )
    return exit_status(getattr(result, "verdict", None))
