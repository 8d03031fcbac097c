"""Mutation test of verifier/: each operator is spoiled in turn, and the tests must notice.

A survivor needs a reason, in any file of survivors/. The tests are collected and run once; each mutant is
then swapped into a forked copy of that process, which runs only the tests that call the mutated function.
First a control, in which every function is swapped for an unspoiled copy, must pass all of them.
"""

import argparse
import ast
import copy
import gc
import importlib
import mmap
import os
import signal
import sys
import time
import tomllib
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import pytest
from _pytest.runner import runtestprotocol
from tqdm import tqdm

import dualgap.core.kernels
import dualgap.verifier

FOLDER = Path(dualgap.verifier.__file__).parent
KERNELS = Path(dualgap.core.kernels.__file__)  # of these, a proof trusts one function
TRUSTED = "core.kernels.manhattan_distances"
WATCHED = (str(FOLDER), str(KERNELS))
SURVIVORS = Path(__file__).with_name("survivors")
TESTS = Path(__file__).resolve().parents[1] / "tests" / "verifier"
_PAIRS = [(ast.Add, ast.Sub), (ast.Mult, ast.Div), (ast.BitAnd, ast.BitOr), (ast.And, ast.Or)]
_PAIRS += [(ast.Lt, ast.Gt), (ast.LtE, ast.GtE), (ast.Eq, ast.NotEq), (ast.Is, ast.IsNot)]
OPERATORS: dict[Any, Any] = dict(_PAIRS) | {b: a for a, b in _PAIRS}
_NAMES = {"min": "max", "minimum": "maximum", "any": "all", "low": "high", "round_up": "round_down"}
NAMES = _NAMES | {b: a for a, b in _NAMES.items()}


@dataclass(frozen=True)
class Mutant:
    function: tuple[str, str]  # the module below verifier/, and the qualified name
    line: int
    change: str
    code: CodeType

    @property
    def place(self) -> str:
        return ".".join(self.function)


def _module(filename: str | Path) -> str:
    """`rounding.sums` for verifier/rounding/sums.py."""
    if Path(filename) == KERNELS:
        return "core.kernels"
    return str(filename).removeprefix(f"{FOLDER}{os.sep}").removesuffix(".py").replace(os.sep, ".")


def _variants(node: Any) -> Iterator[ast.AST]:
    def changed(**parts: Any) -> ast.AST:
        variant = copy.copy(node)
        vars(variant).update(parts)
        return variant

    if type(getattr(node, "op", None)) in OPERATORS:
        yield changed(op=OPERATORS[type(node.op)]())
    elif isinstance(node, ast.Compare):
        for n, op in enumerate(node.ops):
            if type(op) in OPERATORS:
                yield changed(ops=[*node.ops[:n], OPERATORS[type(op)](), *node.ops[n + 1 :]])
    elif isinstance(node, ast.UnaryOp):
        yield node.operand
    elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("abs", "np.abs"):
        yield node.args[0]
    elif isinstance(node, ast.Attribute) and node.attr in NAMES:
        yield changed(attr=NAMES[node.attr])
    elif isinstance(node, ast.Call) and ast.unparse(node.func) in NAMES:
        yield changed(func=ast.Name(NAMES[ast.unparse(node.func)], ast.Load()))


def _mutated(node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Swap each variant of each part below `node` into the tree, for as long as the caller looks at it."""
    for name, value in ast.iter_fields(node):
        holder: Any
        holder, keys = (value, range(len(value))) if isinstance(value, list) else (vars(node), [name])
        for key in (
            keys if name not in ("annotation", "returns", "args") or isinstance(node, ast.Call) else ()
        ):
            child = holder[key]
            if isinstance(child, ast.AST):
                for variant in _variants(child):
                    holder[key] = variant
                    yield child, variant
                holder[key] = child
                yield from _mutated(child)


def _code_named(code: CodeType, name: str) -> Iterator[CodeType]:
    for inner in (constant for constant in code.co_consts if isinstance(constant, CodeType)):
        yield from [inner] if inner.co_qualname == name else _code_named(inner, name)


def mutants(path: Path, only: tuple[str, ...]) -> Iterator[Mutant]:
    """For each function an unspoiled copy, whose `change` is empty, and then its mutants."""
    tree = ast.parse(path.read_text("utf-8"))
    owners: list[tuple[str, Any]]
    owners = [("", tree), *((f"{node.name}.", node) for node in tree.body if isinstance(node, ast.ClassDef))]
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    for prefix, owner in owners:
        for function in (node for node in owner.body if isinstance(node, ast.FunctionDef)):
            name, alone = prefix + function.name, ast.Module([*imports, owner if prefix else function], [])
            if not f"{_module(path)}.{name}".startswith(only):
                continue
            for old, new in chain([(function, function)], _mutated(function)):
                module = compile(ast.fix_missing_locations(alone), str(path), "exec")
                change = "" if old is new else f"{ast.unparse(old)}  →  {ast.unparse(new)}"
                code = next(_code_named(module, name))
                yield Mutant((_module(path), name), getattr(old, "lineno", 0), change, code)


class Campaign:
    """A pytest plugin that takes over the loop over the tests."""

    def __init__(self, patterns: list[str]) -> None:
        paths = sorted(FOLDER.rglob("*.py"))
        for path in paths:
            importlib.import_module(f"dualgap.verifier.{_module(path)}".removesuffix(".__init__"))
        only = tuple(_module(pattern).removeprefix("verifier.") for pattern in patterns or [""])
        every = [mutant for path in paths for mutant in mutants(path, only)]
        if TRUSTED.startswith(only):
            every += mutants(KERNELS, (TRUSTED,))
        self.controls = [mutant for mutant in every if not mutant.change]
        self.mutants = [mutant for mutant in every if mutant.change]
        self.callers: dict[tuple[str, str], set[pytest.Item]] = defaultdict(set)
        self.seconds: dict[pytest.Item, float] = {}
        self.survivors: list[Mutant] = []
        self.functions = {
            (_module(value.__code__.co_filename), value.__code__.co_qualname): value
            for value in gc.get_objects()
            if type(value) is FunctionType and value.__code__.co_filename.startswith(WATCHED)
        }

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            self._trace(item)
        gc.freeze()  # or each fork would copy the whole heap at its first collection
        reached = {item for control in self.controls for item in self.callers[control.function]}
        if failed := self._killer(self.controls, [item for item in session.items if item in reached]):
            pytest.exit(f"{failed.nodeid} fails in a fork without any mutation", returncode=2)
        kills: Counter[tuple[str, pytest.Item]] = Counter()
        for mutant in tqdm(self.mutants, disable=None):
            # Cheap tests first, and those that have killed in this function before.
            callers = sorted(
                self.callers[mutant.function],
                key=lambda item: self.seconds[item] / (1 + 30 * kills[mutant.place, item]),
            )
            if killer := self._killer([mutant], callers):
                kills[mutant.place, killer] += 1
            else:
                self.survivors.append(mutant)
        return True

    def _killer(self, swaps: list[Mutant], items: list[pytest.Item]) -> pytest.Item | None:
        """The first test that fails, crashes or hangs in a fork. A failure of the swap is not a kill."""
        with mmap.mmap(-1, 8) as shared:
            if not (child := os.fork()):
                try:
                    warnings.simplefilter("ignore")
                    for swap in swaps:
                        self.functions[swap.function].__code__ = swap.code
                    for number, item in enumerate(items, 1):
                        shared[:] = number.to_bytes(8)
                        signal.setitimer(signal.ITIMER_PROF, 20)  # CPU time, so a busy machine kills nothing
                        if not _passes(item):
                            os._exit(1)
                    os._exit(0)
                finally:
                    os._exit(2)
            status, number = os.waitpid(child, 0)[1], int.from_bytes(shared[:])
        if status and not number:
            pytest.exit(f"{swaps[0].place} could not be swapped", returncode=2)
        return items[number - 1] if status else None

    def _trace(self, item: pytest.Item) -> None:
        def note(frame: Any, event: str, argument: Any) -> None:
            if frame.f_code.co_filename.startswith(WATCHED):
                self.callers[_module(frame.f_code.co_filename), frame.f_code.co_qualname].add(item)

        started = time.process_time()
        sys.settrace(note)
        passed = _passes(item)
        sys.settrace(None)
        self.seconds[item] = time.process_time() - started
        if not passed:
            pytest.exit(f"{item.nodeid} fails before any mutation", returncode=2)


def _passes(item: pytest.Item) -> bool:
    # Tracebacks are slow to format, and nobody reads these.
    item._repr_failure_py = lambda *args, **kwargs: ""  # type: ignore[method-assign, assignment]
    return not any(report.failed for report in runtestprotocol(item, log=False))


def _reasons() -> dict[str, list[str]]:
    """By mutant. An entry excuses one, so two that read alike are listed twice."""
    reasons = defaultdict(list)
    for path in SURVIVORS.glob("*.toml"):
        for reason, entries in tomllib.loads(path.read_text("utf-8")).items():
            for entry in entries:
                reasons[entry].append(reason)
    return reasons


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="such as verifier/bounds.py, kernels or bounds.feasible")
    parser.add_argument("--tests", nargs="+", default=[str(TESTS)], help="the files or folders of tests")
    options = parser.parse_args()
    campaign = Campaign(options.only)
    if not campaign.mutants:
        parser.error("no function of verifier/ with an operator has such a name")
    if pytest.main([*options.tests, "-qq", "-s", "-p", "no:cacheprovider"], plugins=[campaign]):
        return 2
    reasons, counts = _reasons(), Counter[str]()
    for mutant in campaign.survivors:
        reason = (reasons[f"{mutant.place}: {mutant.change}"] or ["without a reason"]).pop()
        counts[reason] += 1
        if reason == "without a reason":
            print(f"line {mutant.line} of {mutant.place}: {mutant.change}")
    print(f"{len(campaign.mutants)} mutants, {len(campaign.survivors)} survive: {dict(counts)}")
    return 1 if "without a reason" in counts else 0


if __name__ == "__main__":
    sys.exit(main())
