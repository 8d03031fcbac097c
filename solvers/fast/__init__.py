"""Private. The decomposition solver for the QP that the SVMs, SVR and one-class share.

Start at `decomposition.candidates`.
"""
