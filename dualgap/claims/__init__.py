"""The lectures' claims, each as a check that can fail.

`CLAIMS` holds the twenty in order. Each has a near miss: a wrong neighbour of the claim, which the same
check must refute. `CLAIMS[0].check()` tests one claim, and `check_all()` every one.

The checks build on derive/ and the layers below it. Only the command imports them.
"""

from dualgap.claims import duality, learning, nu, samples
from dualgap.claims.cases import TRIALS, cases_for
from dualgap.claims.claim import Claim, Result, tested
from dualgap.core.problem import Problem

__all__ = ["CLAIMS", "Claim", "Result", "check_all"]

CLAIMS: tuple[Claim, ...] = tuple(
    sorted([*duality.CLAIMS, *samples.CLAIMS, *learning.CLAIMS, *nu.CLAIMS], key=lambda claim: claim.number)
)


def check_all(
    problem: Problem | None = None, *, seed: int = 0, trials: int = TRIALS, progress: bool = False
) -> list[Result]:
    """Check every claim, as `Claim.check` does. `progress` shows a bar on standard error."""
    from tqdm import tqdm

    cases, results = cases_for(problem, seed, trials), []
    with tqdm(CLAIMS, unit="claim", leave=False, disable=not progress) as bar:
        for claim in bar:
            bar.set_description(claim.name)
            results.append(tested(claim, cases))
    return results
