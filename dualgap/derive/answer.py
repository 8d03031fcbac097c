"""The process in which `dualgap check-dual` tests one answer. Its arguments: a JSON job, a result file."""

import importlib.machinery
import json
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from dualgap.core.errors import InputError
from dualgap.derive.calling import described
from dualgap.derive.duals import check_dual
from dualgap.derive.equivalence import check_equivalent
from dualgap.derive.result import DerivationReport
from dualgap.derive.solving import Unsettled


def functions(file: str, *names: str | None) -> list[Any]:
    path = Path(file).resolve()
    sys.path.append(str(path.parent))  # for its own helpers; last, so that no neighbour hides a library
    loader = importlib.machinery.SourceFileLoader("answer", str(path))
    module = sys.modules["answer"] = ModuleType("answer")
    module.__file__, namespace = str(path), vars(module)
    try:
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise Unsettled(f"loading {file} raised {described(error, str(path))}") from error
    own = [name for name, value in namespace.items() if getattr(value, "__module__", None) == "answer"]
    for name in filter(None, names):
        if name not in namespace:
            raise InputError(f"{file} has no function {name!r}; it defines {', '.join(own) or 'none'}")
    return [name and namespace[name] for name in names]


def outcome(answer: str, equivalent: bool, named: dict[str, str], **options: Any) -> dict[str, Any]:
    """`named` gives arguments as FILE.py:NAME, or as a NAME in the answer's file."""
    try:
        for argument, place in named.items():
            if ":" in place:
                (options[argument],) = functions(*place.rsplit(":", 1))
    except (InputError, Unsettled) as error:
        return {"error": str(error), "fatal": True}
    try:
        file, name = answer.rsplit(":", 1)
        own = {argument: place for argument, place in named.items() if ":" not in place}
        tested, *others = functions(file, name, *own.values())
        options |= dict(zip(own, others, strict=True))
        against = options.pop("against")
        report = (
            check_equivalent(against, tested, **options)
            if equivalent
            else check_dual(tested, against, **options)
        )
    except InputError as error:
        return {"error": str(error), "fatal": False}
    except Unsettled as error:
        report = DerivationReport("inconclusive", str(error))
    return {"report": report.to_dict(), "text": str(report)}


if __name__ == "__main__":
    job, destination = json.loads(sys.argv[1]), Path(sys.argv[2])
    # An answer may read its own arguments, or show a plot and wait for the window to close.
    sys.argv, sys.dont_write_bytecode, os.environ["MPLBACKEND"] = [job["answer"]], True, "agg"
    destination.write_text(json.dumps(outcome(**job)), encoding="utf-8")
    os._exit(0)  # without waiting for any thread that the answer left
