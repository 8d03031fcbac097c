"""Private. Judges a candidate from the data alone; this package and `core` are all that must be trusted.

From the top down: verdict, evidence, bounds, scores (on blocks and sums) or exact_scores, arithmetic.
ray proves infeasibility. kkt and intercept explain. batch proves many fits at once, for cross-validation.
second_level and hulls serve the models without a dual.
"""

from dualgap.verifier.blame import objective_range
from dualgap.verifier.digits import lower_text, proved_range, proved_value, upper_text
from dualgap.verifier.outcomes import joint_bounds, joint_verdict, undecided, withdrawn
from dualgap.verifier.ray import certify_ray
from dualgap.verifier.verdict import certify

__all__ = [
    "certify",
    "certify_ray",
    "joint_bounds",
    "joint_verdict",
    "lower_text",
    "objective_range",
    "proved_range",
    "proved_value",
    "undecided",
    "upper_text",
    "withdrawn",
]
