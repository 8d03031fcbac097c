"""Private. Judges a candidate from the data alone; this package and `core` are all that must be trusted.

From the top down: verdict, evidence, screening, bounds, scores, then kernels/ and rounding/.
ray proves infeasibility, kkt and intercept explain, and digits words the bounds.
batch proves many fits at once, for cross-validation, and unsummed bounds a point when time has run out.
blame and lambda_check compare an answer with the optimum's report, and outcomes joins several reports.
second_level, mistakes and hulls serve the models without a dual. corollaries/ has what follows from a gap.
nu/ bounds the ν forms, programs/ a user's own cvxpy problem, and recheck.py a certificate, all by itself.
"""

from dualgap.verifier.blame import objective_range
from dualgap.verifier.digits import lower_text, proved_range, proved_value, upper_text
from dualgap.verifier.outcomes import joint_bounds, joint_verdict, undecided, withdrawn
from dualgap.verifier.ray import certify_ray
from dualgap.verifier.rounding.pieces import OutOfTime, cut_short_when
from dualgap.verifier.screening import proof_timer
from dualgap.verifier.unsummed import certify_unsummed
from dualgap.verifier.verdict import certify

__all__ = [
    "OutOfTime",
    "certify",
    "certify_ray",
    "certify_unsummed",
    "cut_short_when",
    "joint_bounds",
    "joint_verdict",
    "lower_text",
    "objective_range",
    "proof_timer",
    "proved_range",
    "proved_value",
    "undecided",
    "upper_text",
    "withdrawn",
]
