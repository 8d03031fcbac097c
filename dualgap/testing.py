"""Hypothesis strategies for small, awkward data sets, and assertions about derivations for use in pytest.

Each strategy yields a `Dataset` of 2 to `max_samples` rows and 1 to `max_features` columns, with C and ε.
Its entries are small and exact in float64, and a classification set always holds both labels.
"""

from collections.abc import Callable
from typing import Any

from hypothesis import strategies

from dualgap.core.errors import InputError
from dualgap.derive import datasets
from dualgap.derive.datasets import Dataset
from dualgap.derive.duals import check_dual
from dualgap.derive.equivalence import check_equivalent
from dualgap.derive.result import DerivationReport

__all__ = [
    "Dataset",
    "assert_dual",
    "assert_equivalent",
    "degenerate",
    "duplicated",
    "overlapping",
    "regression",
    "separable",
]


def _strategy(
    family: Callable[..., Any], max_samples: int, max_features: int, least: int = 2
) -> strategies.SearchStrategy[Dataset]:
    if max_samples < least or max_features < 1:
        raise InputError(f"max_samples must be at least {least}, and max_features at least 1")

    @strategies.composite
    def dataset(draw: strategies.DrawFn) -> Dataset:
        def integer(low: int, high: int) -> int:
            return draw(strategies.integers(low, high))

        return datasets.drawn(integer, family, integer(least, max_samples), integer(1, max_features))

    return dataset()


def separable(max_samples: int = 8, max_features: int = 3) -> strategies.SearchStrategy[Dataset]:
    """Two classes that a hyperplane separates."""
    return _strategy(datasets.separable, max_samples, max_features)


def overlapping(max_samples: int = 8, max_features: int = 3) -> strategies.SearchStrategy[Dataset]:
    """Two classes, often unbalanced, that no hyperplane separates."""
    return _strategy(datasets.overlapping, max_samples, max_features)


def duplicated(max_samples: int = 8, max_features: int = 3) -> strategies.SearchStrategy[Dataset]:
    """Two classes with at least one repeated row, which may have the opposite label."""
    return _strategy(datasets.duplicated, max_samples, max_features, least=3)


def degenerate(max_samples: int = 8, max_features: int = 3) -> strategies.SearchStrategy[Dataset]:
    """Two classes on one line, so with features that are zero, constant or copies of one another."""
    return _strategy(datasets.degenerate, max_samples, max_features)


def regression(max_samples: int = 8, max_features: int = 3) -> strategies.SearchStrategy[Dataset]:
    """Real targets: a linear trend, an offset and noise, any of which may be absent."""
    return _strategy(datasets.regression, max_samples, max_features)


def assert_dual(
    dual: Callable[..., Any], against: str | Callable[..., Any] = "soft-svm", **options: Any
) -> None:
    """Fail with the report unless `check_dual`, given the same arguments, finds `no-counterexample`."""
    __tracebackhide__ = True
    _require_agreement(check_dual(dual, against, **options), options)


def assert_equivalent(first: Any, second: Any, mapping: Any = None, **options: Any) -> None:
    """Fail with the report unless `check_equivalent`, given the same arguments, finds `no-counterexample`."""
    __tracebackhide__ = True
    _require_agreement(check_equivalent(first, second, mapping, **options), options)


def _require_agreement(report: DerivationReport, options: dict[str, Any]) -> None:
    __tracebackhide__ = True
    # One data set with no optimum is no failure: a strategy may draw inseparable rows for the hard margin.
    if not (report or (report._is_vacuous and options.get("data") is not None)):
        raise AssertionError(str(report))
