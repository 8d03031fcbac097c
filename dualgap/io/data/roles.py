"""Which column of a table is what: chosen by the flags for training, or matched to a saved layout."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

from dualgap.core.errors import InputError
from dualgap.core.wording import listing
from dualgap.io.data.cells import is_number, is_word, key, label_key
from dualgap.io.data.dataset import Column, Layout, ReadOptions, Role, counted
from dualgap.io.data.grid import Grid

Roles = list[tuple[int, Column]]  # each column's place in the grid; features in the model's order
_COLUMNS = {  # what each flag makes of a column
    None: Column("", "feature"),
    "--one-hot": Column("", "feature", ()),
    "--target": Column("", "target"),
    "--weight": Column("", "weight"),
    "--ignore": Column("", "ignored"),
    "index": Column("", "index"),
}
_LABEL_NAMES = ("label", "labels", "class", "target")


def chosen_roles(grid: Grid, options: ReadOptions, task: str) -> tuple[Roles, list[str]]:
    """A one-hot column gets empty categories here; they are filled from its cells."""
    flags: dict[int, str] = {}
    given = {
        "--target": [options.target] if options.target is not None else [],
        "--weight": [options.weight] if options.weight is not None else [],
        "--ignore": _split(grid, options.ignore),
        "--one-hot": _split(grid, options.one_hot),
    }
    for flag, names in given.items():
        for name in names:
            if (other := flags.setdefault(grid.find(name, flag), flag)) != flag:
                raise InputError(f"column {name!r} is given to both {other} and {flag}; choose one")
    for name in options.keep:
        flags.setdefault(grid.find(name, "--groups"), "--ignore")
    notes = []
    for n in range(grid.indexes):
        if flags.setdefault(n, "index") == "index":
            notes.append(f"left out column {n + 1}, which has no name and names the rows")
    if options.target is None and not options.no_target:
        notes += _default_target(grid, flags, task)
    elif task == "one-class" and options.target is not None:
        notes.append(f"labels are not used, so column {options.target!r} is left out")
    flags = dict.fromkeys(grid.nominal, "--one-hot") | flags
    roles = [(n, replace(_COLUMNS[flags.get(n)], name=name)) for n, name in enumerate(grid.names)]
    if not any(column.role == "feature" for _, column in roles):
        raise InputError(
            f"no column is left for a feature: it was read as {counted(len(roles), 'column')} ({grid.form}); "
            "if that is wrong, pass --separator or --format"
        )
    return roles, notes


def _split(grid: Grid, names: tuple[str, ...]) -> list[str]:
    """A flag may list several columns with commas, unless one column has that very name."""
    return [part.strip() for name in names for part in ([name] if grid.matches(name) else name.split(","))]


def _default_target(grid: Grid, flags: dict[int, str], task: str) -> list[str]:
    free = [n for n in range(len(grid.names)) if flags.get(n) in (None, "--one-hot")]
    if not free:
        return []
    last, name = free[-1], grid.names[free[-1]]
    if task != "one-class":
        if last in flags:
            raise InputError(
                f"--one-hot names the last column, {name!r}; say with --target which is the target"
            )
        flags[last] = "--target"
        return []
    if last in flags or len(free) == 1:
        return []
    cells = set(grid.cells(last).tolist())
    values = {label_key(cell) for cell in cells if is_number(cell)}
    two_codes = len(grid.rows) > 2 and any(values <= pair for pair in ({-1, 1}, {0, 1}, {1, 2}))
    if key(name) in _LABEL_NAMES or (two_codes if values else any(map(is_word, cells))):
        flags[last] = "--target"
        return [
            f"the last column, {name!r}, looks like labels and is left out; --no-target makes it a feature"
        ]
    return [f"one-class needs no labels, so the last column, {name!r}, is a feature; --target leaves it out"]


def matched_roles(grid: Grid, options: ReadOptions, layout: Layout) -> tuple[Roles, list[str]]:
    """The columns of a later file: by name where both files have a header, else by place."""
    skipped = {grid.find(name, "--ignore") for name in _split(grid, options.ignore)}
    target = None if options.target is None else grid.find(options.target, "--target")
    weight = None if options.weight is None else grid.find(options.weight, "--weight")
    kept = {grid.find(name, "--keep") for name in options.keep}
    given: dict[Role, int | None] = {"target": target, "weight": weight}
    extra = [(n, Column(grid.names[n], role)) for role, n in given.items() if n is not None]
    free = [n for n in range(len(grid.names)) if n not in skipped and n not in given.values()]
    wanted = [column for column in layout.columns if given.get(column.role) is None]
    if grid.named and layout.named:
        roles = _by_name(grid, free, wanted)
        used = {n for n, _ in roles} | set(range(grid.indexes)) | kept
        unused = [grid.names[n] for n in free if n not in used]
        return roles + extra, [f"not used by the model: {listing(unused, repr)}"] if unused else []
    free = [n for n in free if n >= grid.indexes]
    if not layout.columns and layout.n_features <= len(free):
        wanted = [Column(str(n + 1), "feature") for n in range(layout.n_features)]
        wanted += [Column("target", "target")] * (target is None)
    roles = _by_place(free, wanted, layout, kept)
    roles = [(n, Column(grid.names[n], column.role, column.categories)) for n, column in roles]
    return roles + extra, ["columns are matched by their order"] if grid.named or layout.named else []


def _by_name(grid: Grid, free: list[int], wanted: list[Column]) -> Roles:
    places, twins = defaultdict(list), defaultdict(list)
    for n in free:
        places[key(grid.names[n])].append(n)
    for column in wanted:
        twins[key(column.name)].append(column)
    roles, absent = [], []
    for column in wanted:
        found, same = places[key(column.name)], twins[key(column.name)]
        if len(found) > 1 or len(same) > 1:  # x beside X, or one name twice
            found = [n for n in found if grid.names[n] == column.name]
            same = [other for other in same if other.name == column.name]
        if column.role == "index" or (not found and column.role != "feature"):
            continue
        if not found:
            absent.append(column.name)
        elif len(found) == len(same):
            roles.append((found[[other is column for other in same].index(True)], column))
        elif column.role != "ignored":
            raise InputError(
                f"{counted(len(found), 'column')} named {column.name!r}, where the training file had "
                f"{len(same)}; rename or remove the odd one"
            )
    if absent:
        raise InputError(
            f"the model needs the {'column' if len(absent) == 1 else 'columns'} {listing(absent, repr)}, "
            f"but the file has {listing(grid.names, repr, most=20)}; add or rename them"
        )
    return roles


def _by_place(free: list[int], wanted: list[Column], layout: Layout, kept: set[int]) -> Roles:
    """The training file's columns in their order, whole or without those that a prediction can spare.

    A column that is `kept` is no feature: it stands where that file had none, or is a new one.
    """
    spared: list[tuple[str, ...]] = [("index",), ("index", "target"), ("index", "target", "weight")]
    spared += [("index", "target", "weight", "ignored")]
    for places, roles in product([free, [n for n in free if n not in kept]], spared):
        columns = [column for column in wanted if column.role not in roles]
        if columns and len(columns) == len(places):
            found = list(zip(places, columns, strict=True))
            if not any(n in kept and column.role == "feature" for n, column in found):
                return found
    needed = len(layout.names("feature")) or layout.n_features
    raise InputError(
        f"it has {counted(len(set(free) - kept), 'column')}{' besides --keep' * bool(kept)}, but the model "
        f"takes {counted(needed, 'feature column')} and perhaps a target, in the training file's order; "
        "leave others out with --ignore"
    )
