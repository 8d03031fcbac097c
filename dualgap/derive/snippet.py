"""Source code that reproduces a finding, with the user's functions copied in where their source is known."""

import ast
import dis
import inspect
import linecache
import sys
from collections.abc import Mapping
from fractions import Fraction
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from dualgap.core.kernels import is_built_in

_LIBRARIES = ("cvxpy", "numpy", "scipy", "sklearn", "dualgap", "math", "fractions", "builtins")


class _NoSource(Exception):
    pass


def snippet(check: str, arguments: Mapping[str, Any], data: Mapping[str, Any], is_users: bool) -> str:
    """A script that calls `check` with these arguments, the first by position, on one data set."""
    script = _Script()
    first, *others = (script.argument(name, value) for name, value in arguments.items() if value is not None)
    names = [name for name, value in arguments.items() if value is not None][1:]
    values = ", ".join(f"{name!r}: {script.argument(name, value)}" for name, value in _plain(data).items())
    last = f"instances=[{{{values}}}]" if is_users else f"data={{{values}}}"
    call = ", ".join([first, *map("{}={}".format, names, others), last])
    imports = sorted({"import dualgap as dg", *script.imports})
    return "\n\n".join(["\n".join(imports), *script.blocks, f"result = dg.{check}({call})\nprint(result)"])


def _plain(data: Mapping[str, Any]) -> dict[str, Any]:
    """X and y as lists, which have no limit on their size here."""
    arrays = {name for name in ("X", "y") if isinstance(data.get(name), np.ndarray)}
    return {name: value.tolist() if name in arrays else value for name, value in data.items()}


class _Script:
    def __init__(self) -> None:
        self.imports: list[str] = []
        self.blocks: list[str] = []
        self.bound: dict[str, Any] = {}

    def argument(self, role: str, value: Any) -> str:
        before = self.imports[:], self.blocks[:], dict(self.bound)
        try:
            return self.expression(value)
        except _NoSource:
            self.imports, self.blocks, self.bound = before
            name = getattr(value, "__name__", role)
            name = name if name.isidentifier() else role
            self.blocks.append(f"# Define or import {name} here: its source could not be copied.")
            return name

    def expression(self, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not np.isfinite(value):
            return f"float('{value}')"
        if value is None or type(value) in (bool, int, float, str):
            return repr(value)
        if type(value) is Fraction:
            self.bind("Fraction", Fraction)
            return repr(value)
        if is_built_in(value):
            settings = (f"{name}={self.expression(part)}" for name, part in value.settings.items())
            return f"dg.{type(value).__name__}({', '.join(settings)})"
        if type(value) in (list, tuple, set, frozenset):
            items = f"[{', '.join(map(self.expression, value))}]"
            return items if type(value) is list else f"{type(value).__name__}({items})"
        if type(value) is dict:
            return (
                "{" + ", ".join(f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items()) + "}"
            )
        if isinstance(value, np.ndarray) and value.size <= 1000:
            self.bind("np", np)
            return f"np.array({self.expression(value.tolist())})"
        if isinstance(value, partial):
            self.imports.append("import functools")
            parts = [self.expression(part) for part in (value.func, *value.args)]
            parts += [f"{name}={self.expression(part)}" for name, part in value.keywords.items()]
            return f"functools.partial({', '.join(parts)})"
        if home := _library_home(value):
            self.bind(home[1], value)
            return home[1]
        if isinstance(value, FunctionType) and not hasattr(value, "__wrapped__"):
            return self.function(value)
        raise _NoSource

    def bind(self, name: str, value: Any) -> None:
        if self.is_bound(name, value):
            return
        if isinstance(value, ModuleType):
            self.imports.append(
                f"import {value.__name__}" + (f" as {name}" if name != value.__name__ else "")
            )
        elif home := _library_home(value):
            self.imports.append(
                "from {} import {}".format(*home) + (f" as {name}" if name != home[1] else "")
            )
        elif (text := self.expression(value)) != name:
            self.blocks.append(f"{name} = {text}")
        self.bound[name] = value

    def is_bound(self, name: str, value: Any) -> bool:
        if name in self.bound and self.bound[name] is not value:
            raise _NoSource  # two scopes use one name
        return name in self.bound

    def function(self, function: FunctionType) -> str:
        node, name = _definition(function.__code__), function.__code__.co_name
        if any(isinstance(part, ast.Nonlocal) for part in ast.walk(node)):
            raise _NoSource
        if isinstance(node, ast.FunctionDef):
            if self.is_bound(name, function):
                return name
            self.bound[name] = function
            node.returns, node.decorator_list = None, []
        for argument in ast.walk(node.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        # Defaults were computed where the function was defined, from names that may be gone.
        node.args.defaults = [self.parsed(value) for value in function.__defaults__ or ()]
        defaults = function.__kwdefaults__ or {}
        keywords = [argument.arg for argument in node.args.kwonlyargs]
        node.args.kw_defaults = [self.parsed(defaults[key]) if key in defaults else None for key in keywords]
        for used in _global_names(function.__code__):
            if used in function.__globals__ and used.isidentifier():  # pytest adds names that are not
                self.bind(used, function.__globals__[used])
        for used, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            self.bind(used, cell.cell_contents)
        if isinstance(node, ast.Lambda):
            return ast.unparse(node)
        self.blocks.append(ast.unparse(node))
        return name

    def parsed(self, value: Any) -> ast.expr:
        return ast.parse(self.expression(value), mode="eval").body


def _library_home(value: Any) -> tuple[str, str] | None:
    """The outermost module of a known library that holds this very object, and its name there."""
    path = (getattr(value, "__module__", None) or "").split(".")
    for depth in range(len(path) if path[0] in _LIBRARIES else 0):
        module = ".".join(path[: depth + 1])
        # Not by its __name__: cvxpy.sum calls itself Sum, which is another thing.
        for name, member in list(getattr(sys.modules.get(module), "__dict__", {}).items()):
            if member is value:
                return module, name
    return None


def _global_names(code: CodeType) -> list[str]:
    names = [
        step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    ]
    return names + [
        name for inner in code.co_consts if inspect.iscode(inner) for name in _global_names(inner)
    ]


def _definition(code: CodeType) -> ast.FunctionDef | ast.Lambda:
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:
        raise _NoSource from None
    # Of several lambdas on a line, the right one is the innermost whose body holds the code's instructions.
    spans = [
        (line, column) for line, _, column, end in code.co_positions() if line and column is not None and end
    ]
    found: list[ast.FunctionDef | ast.Lambda] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if code.co_firstlineno in (node.lineno, *(part.lineno for part in node.decorator_list)):
                return node
        elif (
            isinstance(node, ast.Lambda) and code.co_name == "<lambda>" and code.co_firstlineno == node.lineno
        ):
            start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
            if spans and all(start <= span <= end for span in spans):
                found.append(node)
    if not found:
        raise _NoSource
    return found[-1]
