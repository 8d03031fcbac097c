"""The checkpoint: a line that names the search, then one line of JSON for each task that is done.

Lines are only ever appended, and each starts with its checksum, so a torn one costs its task and no more.
"""

import hashlib
import json
import os
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from dualgap.core.errors import InputError
from dualgap.core.files import check_writable, write_atomically
from dualgap.io.data.dataset import Dataset, Layout
from dualgap.io.stored.file import checksum, fingerprint
from dualgap.selection.folds import Folds
from dualgap.selection.ranges.following import Trace
from dualgap.selection.study import Study
from dualgap.selection.tasks import Outcome, Task

FORMAT = "dualgap-selection"
GRID_VERSION, RANGE_VERSION = 1, 2  # a grid needs nothing of the later one, so earlier releases can resume it
OPTIONAL = ("scores", "trace")


def search_key(study: Study, folds: Folds) -> dict[str, str]:
    """Digests of all that the outcomes depend on."""
    problem, kernel = study.problem, study.problem.kernel
    X = problem.X if kernel.stored is None else kernel.stored
    data = Dataset("", "", Layout(0), X, np.arange(0), y=study.targets, weights=problem.weights)
    exact = problem.exact.X, problem.exact.y, problem.exact.weights, getattr(kernel, "exact", None)
    fractions = [None if part is None else list(map(str, part.flat)) for part in exact]
    grid = [study.parameters(kernel, study.settings[0], study.costs[0]) for kernel in study.kernels]
    others = [str(value) for setting in study.settings for value in setting.values()] or ["0"]
    settings: tuple = problem.model.name, kernel.name, grid, others, study.costs, study.scale, study.tol
    # Only where they are given, so that a search without them keeps the key that it always had.
    criteria = [study.class_weight and str(study.class_weight), study.needs_scores]
    settings = (*settings, criteria) if any(criteria) else settings
    settings = (*settings, study.span, study.by_lambda, study.scoring) if study.span else settings
    rows = hashlib.sha256(folds.method.encode())
    for part in (*folds.held, *(folds.train or ())):
        rows.update(np.append(part, -1).astype("<i8").tobytes())
    return {
        "data": checksum([fingerprint(data), fractions]),
        "settings": checksum(json.dumps(settings, default=str)),
        "folds": rows.hexdigest(),
    }


class Checkpoint:
    """Opening one reads the tasks that are done, or starts the file."""

    def __init__(self, path: str | os.PathLike[str], key: dict[str, str], has_range: bool) -> None:
        check_writable(path)
        self.path = Path(path)
        self.done: dict[Task, list[Outcome]] = {}
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"the checkpoint {path} must be an ordinary file")
        if not self.path.exists() or not self.path.stat().st_size:
            version = RANGE_VERSION if has_range else GRID_VERSION
            write_atomically(path, json.dumps({"format": FORMAT, "version": version, "key": key}).encode())
            return
        covered: set[tuple[Any, int]] = set()
        with self.path.open("rb") as lines:
            self._check_header(_parsed(lines.readline(4096)), key)
            for line in lines:
                digest, _, text = line.strip().partition(b" ")
                if hashlib.sha256(text).hexdigest().encode() == digest:
                    entry = json.loads(text)
                    C = Fraction(entry["C"]) if entry.get("C") else None
                    task = Task(entry["kernel"], range(*entry["folds"]), entry.get("setting"), C)
                    folds = {(task.cell, fold) for fold in task.folds}
                    if covered.isdisjoint(folds):  # two runs at once may have parted the folds differently
                        self.done[task] = [_outcome(**outcome) for outcome in entry["outcomes"]]
                        covered |= folds

    def _check_header(self, header: Any, key: dict[str, str]) -> None:
        advice = "it is unchanged; delete it, or name another file"
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise InputError(f"{self.path} is not a checkpoint of select; {advice}")
        if header.get("version") not in (GRID_VERSION, RANGE_VERSION):
            raise InputError(
                f"{self.path} has the format version {header.get('version')}, and this dualgap reads "
                f"{GRID_VERSION} and {RANGE_VERSION}; {advice}"
            )
        for name, digest in key.items():
            if not isinstance(header.get("key"), dict) or header["key"].get(name) != digest:
                raise InputError(f"the checkpoint {self.path} is for other {name}; {advice}")

    def add(self, task: Task, outcomes: list[Outcome]) -> None:
        entry: dict[str, Any] = {"kernel": task.kernel, "folds": [task.folds.start, task.folds.stop]}
        entry |= {} if task.setting is None else {"setting": task.setting, "C": task.C and str(task.C)}
        kept = [
            {k: v for k, v in vars(each).items() if k not in OPTIONAL or v is not None} for each in outcomes
        ]
        text = json.dumps(
            entry | {"outcomes": kept}, separators=(",", ":"), default=np.ndarray.tolist
        ).encode()
        try:
            with self.path.open("ab") as file:  # the line break comes first, and so ends a torn line
                file.write(b"\n" + hashlib.sha256(text).hexdigest().encode() + b" " + text)
        except OSError as error:
            raise InputError(
                f"cannot write {self.path}: {error.strerror}; what it holds will resume"
            ) from None


def _outcome(trace: list[Any] | None = None, **fields: Any) -> Outcome:
    return Outcome(**fields, trace=Trace(np.array(trace[0], float), trace[1]) if trace else None)


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
