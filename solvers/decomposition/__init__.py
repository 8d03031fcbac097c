"""Decomposition: the dual QP, solved on a few hundred rows at a time. Importing it loads numba.

`solver` leads from `working_sets` to a finish by `block`, which runs `smo` and then `active_set`. `low_rank`
finds a start where working sets crawl, and `neighbours` goes from one optimum to that of a similar problem.
It may import the top of solvers/, `compiled`, and `linear` for the low-rank start.
"""

from dualgap.solvers.decomposition.solver import candidates

__all__ = ["candidates"]
