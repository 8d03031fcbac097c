"""Hints for a user's own convex program. It imports the rest of solvers/, the verifier and core.

conic states the program in cones, exactly, and interior_point has Clarabel solve that in floats. repair turns
a float answer into one that meets its equalities exactly, by elimination. pivoting finishes an LP or a QP
exactly. Both rest on sparse_lu. stages is the plan, on which the verifier judges what they propose.
subgradients finds the slopes behind the KKT residuals.
"""
