"""A claim, and what checking it found."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from dualgap.claims.cases import TRIALS, Case, cases_for, on_a_line
from dualgap.claims.outcomes import Inapplicable, Refuted, Undecided
from dualgap.core.problem import Problem


@dataclass(frozen=True)
class Result:
    """What checking one claim found.

    Attributes:
        name: The claim's name.
        holds: False if any data set refuted it. Else True if any confirmed it, and None if none could.
        trials: How many data sets confirmed or refuted it.
        near_miss_refuted: Whether the same check refuted the near miss.
        undecided: How many more data sets were solved too roughly to tell.
        not_applicable: How many more missed a hypothesis.
        detail: The refutation, or why a data set did not count.
        near_miss_detail: How the near miss failed.
    """

    name: str
    holds: bool | None
    trials: int
    near_miss_refuted: bool
    undecided: int = 0
    not_applicable: int = 0
    detail: str | None = None
    near_miss_detail: str | None = None

    @property
    def status(self) -> str:
        """One of `holds`, `fails`, `undecided` and `not-applicable`."""
        if self.holds is None:
            return "undecided" if self.undecided else "not-applicable"
        return "holds" if self.holds else "fails"

    def to_dict(self) -> dict[str, Any]:
        """The attributes and the status, as plain values."""
        return asdict(self) | {"status": self.status}


def _six_points() -> Case:
    return on_a_line([0, 3, 4, 6, 7, 10], "--+-++")


@dataclass(frozen=True, eq=False)
class Claim:
    """One statement of the lectures.

    Attributes:
        number: Its place in `CLAIMS`, from 1.
        name: A short name.
        statement: What is claimed.
        hypotheses: What it assumes.
        near_miss: A wrong neighbour of the statement, which the same check refutes.
    """

    number: int
    name: str
    statement: str
    hypotheses: tuple[str, ...]
    near_miss: str
    _check: Callable[..., None] = field(repr=False)  # takes a case; its defaults state the claim
    _wrong: dict[str, Any] = field(repr=False)  # the keywords that turn it into the near miss
    _witness: Callable[[], Case] = field(default=_six_points, repr=False)  # where the near miss fails

    def check(self, problem: Problem | None = None, *, seed: int = 0, trials: int = TRIALS) -> Result:
        """Try the claim on `trials` seeded random data sets, or on a problem's data, kernel, C and ε.

        Of a problem with more than 60 rows, up to three seeded subsamples of 60 are taken. The near miss is
        tried on the same data, and then on a small counterexample of its own.
        """
        return tested(self, cases_for(problem, seed, trials))


def _outcome(claim: Claim, case: Case, **version: Any) -> Exception | None:
    try:
        with np.errstate(all="ignore"):
            claim._check(case, **version)
    except (Refuted, Undecided, Inapplicable) as ending:
        return ending
    return None


def tested(claim: Claim, cases: Sequence[Case]) -> Result:
    outcomes = [_outcome(claim, case) for case in cases]
    refuted, undecided, inapplicable = (
        [str(outcome) for outcome in outcomes if isinstance(outcome, kind)]
        for kind in (Refuted, Undecided, Inapplicable)
    )
    decided = len(cases) - len(undecided) - len(inapplicable)
    misses = (_outcome(claim, case, **claim._wrong) for case in (*cases[:2], claim._witness()))
    miss = next((str(outcome) for outcome in misses if isinstance(outcome, Refuted)), None)
    detail = next(iter(refuted + undecided + inapplicable), None)
    holds = not refuted if decided else None
    return Result(
        claim.name, holds, decided, miss is not None, len(undecided), len(inapplicable), detail, miss
    )
