"""Private. Judges a candidate from the data alone; this package and `core` are all that must be trusted.

Read it in this order: arithmetic, scores, exact_scores, bounds, intercept, evidence, kkt, verdict, ray.
"""

from dualgap.verifier.ray import certify_ray
from dualgap.verifier.verdict import certify

__all__ = ["certify", "certify_ray"]
