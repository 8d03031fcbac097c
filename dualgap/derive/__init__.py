"""Private. Deriving a dual mechanically (`dualize`), and testing one that was derived by hand.

`dualize` (dualization.py) reads the verifier's tree. translation.py makes expressions in symbols (algebra.py)
of it, standard_form.py the Lagrangian, and lagrange.py the dual. building.py turns expressions into cvxpy,
and steps.py into text and LaTeX, by notation.py.

`check_dual` (duals.py) and `check_equivalent` (equivalence.py) each state a comparison. search.py runs it on
the instances that cases.py lists, ours (datasets.py) or the user's, and shrinks a counterexample.
differences.py names what is wrong. This package may import render, api and below.
"""
