"""Hints for a user's own convex program. It imports core, the rest of solvers/ and the verifier.

conic states the program in cones, exactly, and interior_point has Clarabel solve that in floats. repair turns
a float answer into one that meets its equalities exactly, on top of elimination. stages has them judged.
"""
