"""How to read a file, what was read and the problems that it poses, and the layout for a later file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from dualgap.core.errors import InputError, LimitError
from dualgap.core.numbers import Array, Matrix, dense
from dualgap.core.problem import Problem, make_problem
from dualgap.core.report import Report
from dualgap.core.wording import listing
from dualgap.fitted.pairs import Labels, check_classes, pair_problems

MAX_EXACT_CELLS = 5_000_000  # of data with an integer that float64 cannot hold
_MANY_CLASSES = 20  # more than this, with under two rows each, are taken for a regression's values

Parts = Sequence[tuple[Array, Report]]  # the report on each of a data set's problems, with its samples
Role = Literal["feature", "target", "weight", "ignored", "index"]  # an index names the rows
ClassWeight = Literal["balanced"] | tuple[tuple[str, float], ...]  # or labels as typed, with their weights


@dataclass(frozen=True)
class ReadOptions:
    """The flags that say how to read a file. None leaves the choice to the reader."""

    format: str | None = None  # "table" or "libsvm"
    encoding: str | None = None
    separator: str | None = None  # " " stands for any run of blanks
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    sheet: str | None = None
    index_base: int | None = None
    target: str | None = None
    no_target: bool = False
    weight: str | None = None
    ignore: tuple[str, ...] = ()
    one_hot: tuple[str, ...] = ()
    drop_missing: bool = False
    keep_case: bool = False
    class_weight: ClassWeight = ()
    keep: tuple[str, ...] = ()  # columns whose text is wanted beside the samples
    skip_unusable: bool = False  # with `drop_missing`: a value that cannot be used counts as missing


@dataclass(frozen=True)
class Column:
    """One column of a table."""

    name: str
    role: Role
    categories: tuple[str, ...] | None = None  # for a one-hot feature


@dataclass(frozen=True)
class Layout:
    """How a training file became features. Without columns, features are known by their place alone."""

    n_features: int
    columns: tuple[Column, ...] = ()
    named: bool = False  # whether the names came from a header
    index_base: int | None = None  # for LIBSVM text
    labels: tuple[str, ...] = ()  # the classes in order, as they were written
    options: ReadOptions = ReadOptions()
    file_hash: str | None = None  # that very file is read with those options again

    def names(self, role: str) -> list[str]:
        return [column.name for column in self.columns if column.role == role]

    @property
    def feature_names(self) -> list[str] | None:
        """One name a feature, `column=category` for one-hot ones; None where features have only numbers."""
        return [
            column.name if category is None else f"{column.name}={category}"
            for column in self.columns
            if column.role == "feature"
            for category in column.categories or (None,)
        ] or None

    @property
    def target_name(self) -> str | None:
        return next(iter(self.names("target")), None)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A file as numbers."""

    source: str  # the file's name
    form: str  # how it was written, in words
    layout: Layout
    X: Matrix
    rows: Array  # each sample's row in the file, from 1
    y: Array | None = None  # labels (numbers where all are), or the values of a regression
    classes: tuple[Any, ...] = ()  # the distinct values of y, in the order of layout.labels
    codes: Array | None = None  # each sample's place in `classes`
    weights: Array | None = None
    dropped: tuple[int, ...] = ()  # rows of the file that had a missing value
    gaps: Mapping[str, int] = field(default_factory=dict)  # how many of those rows each column accounts for
    kept: Sequence[
        tuple[str, Mapping[int, str]]
    ] = ()  # the name of each column of `keep`, and its text by row
    notes: tuple[str, ...] = ()
    integers: Mapping[str, Mapping[Any, int]] = field(default_factory=dict)  # see `exact`

    def exact(self, name: str) -> Any:
        """`X`, `y` or `weights`, with the integers that float64 rounded put back in their places."""
        values = getattr(self, name)
        if not (integers := self.integers.get(name)):
            return values
        if np.prod(values.shape, dtype=float) > MAX_EXACT_CELLS:
            raise LimitError(
                f"{self.source}: float64 cannot hold {next(iter(integers.values()))}, and such integers are "
                f"kept in at most {MAX_EXACT_CELLS:,} cells; subtract an offset from that column"
            )
        values = dense(values).astype(object)
        for place, integer in integers.items():
            values[place] = integer
        return values

    def noted(self, *notes: str) -> "Dataset":
        return replace(self, notes=(*self.notes, *notes))

    def labelled(self, classes: tuple[Any, ...], written: tuple[str, ...], codes: Array) -> "Dataset":
        """With these classes, as they were `written`, and each sample's place among them."""
        layout = replace(self.layout, labels=written)
        return replace(self, layout=layout, y=label_array(classes)[codes], classes=classes, codes=codes)

    def problem(self, **settings: Any) -> Problem:
        """The one problem of at most two classes. `settings` are keywords of `make_problem`."""
        if len(self.classes) > 2:
            raise InputError(
                f"this needs two classes, but {self._target()}; `dualgap fit` takes several classes, "
                "--target chooses another column, and --model svr predicts numbers"
            )
        return next(self.problems(**settings))[1]

    def problems(self, **settings: Any) -> Iterator[tuple[Array, Problem]]:
        """The only problem, or that of each pair of classes, with the samples that it is on."""
        X, weights = self.exact("X"), self.exact("weights")
        if self.codes is None:
            problem = make_problem(X=X, y=self.exact("y"), sample_weight=weights, **settings)
            yield np.arange(len(self.rows)), problem
        else:
            yield from pair_problems(X, self.checked_labels(), weights, **settings)

    def checked_labels(self) -> Labels:
        """The classes in the reader's order, if they can be trained on."""
        assert self.codes is not None
        labels, count = Labels(self.classes, self.codes), len(self.classes)
        advice = "--model svr predicts numbers, and --target chooses another column"
        if count == 1:
            advice = "choose another --target, or --model one-class"
        if count == 1 and self.dropped:
            advice = "fill them, or leave such a column out with --ignore" if self.gaps else "fill them"
            advice = f"--drop-missing {self._dropped()}; {advice}"
        check_classes(labels, self.weights, self._target(), advice)
        if count > max(_MANY_CLASSES, len(self.rows) / 2):
            raise InputError(
                f"classes are needed, but {self._target()} values that do not look like classes; {advice}"
            )
        return labels

    def _target(self) -> str:
        name = "the target" if self.layout.target_name is None else f"the target {self.layout.target_name!r}"
        return f"{name} has {len(self.classes):,} ({listing(self.layout.labels, repr, most=5)})"

    def describe(self, signs: bool = True) -> list[str]:
        """What was read, for a report. `signs` says which of two labels is +1."""
        layout, (rows, features) = self.layout, self.X.shape
        lines = [f"read {self.source} ({self.form}): {counted(rows, 'row')}, {counted(features, 'feature')}"]
        if layout.named:
            lines[0] += f" ({listing(layout.feature_names or [], repr, most=6)})"
        if self.y is not None:
            target = repr(layout.target_name) if layout.named else f"column {layout.target_name or 1}"
            lines.append(f"target: {target}{self._classes(signs)}")
        encoded = [column.name for column in layout.columns if column.categories]
        named = {"weights": layout.names("weight"), "one-hot": encoded, "ignored": layout.names("ignored")}
        lines += [f"{what}: {listing(names, repr)}" for what, names in named.items() if names]
        if self.dropped:
            lines.append(self._dropped())
        return [lines[0], *(f"  {line}" for line in (*lines[1:], *self.notes))]

    def _dropped(self) -> str:
        what = (
            "skipped {} that cannot be scored"
            if self.layout.options.skip_unusable
            else "dropped {} with missing values"
        )
        columns = listing([f"{count:,} for {name!r}" for name, count in self.gaps.items()])
        return (
            f"{what.format(counted(len(self.dropped), 'row'))}: {listing(self.dropped)}"
            + f" ({columns})" * bool(columns)
        )

    def _classes(self, signs: bool) -> str:
        if self.codes is None:
            return ""
        counts = np.bincount(self.codes, minlength=len(self.classes))
        shown = [
            f"{label!r} ({counted(n, 'row')})" for label, n in zip(self.layout.labels, counts, strict=True)
        ]
        if signs and len(shown) == 2:
            return f"; +1 is {shown[1]}, −1 is {shown[0]}"
        return f"; classes {listing(shown, most=12)}"

    def to_dict(self) -> dict[str, Any]:
        layout = self.layout
        return {
            "source": self.source,
            "form": self.form,
            "n_samples": self.X.shape[0],
            "n_features": self.X.shape[1],
            "features": layout.feature_names,
            "target": layout.target_name,
            "labels": list(layout.labels) or None,
            "positive_label": layout.labels[1] if len(layout.labels) == 2 else None,
            "weight": next(iter(layout.names("weight")), None),
            "ignored": layout.names("ignored"),
            "index_base": layout.index_base,
            "dropped_rows": list(self.dropped),
            "notes": list(self.notes),
        }


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: str) -> str:
    """A user's cell in a message: on one line, and short."""
    return repr(text if len(text) <= 40 else text[:39] + "…")


def label_array(classes: tuple[object, ...]) -> Array:
    """Labels in an array that is indexed by class. A long one widens no other, and none is rounded."""
    long = any(isinstance(label, str) and len(label) > 16 for label in classes)
    labels = np.array(classes, dtype=object if long else None)
    return labels if labels.tolist() == list(classes) else np.array(classes, dtype=object)
