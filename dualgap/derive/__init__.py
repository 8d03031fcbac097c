"""Private. Deriving a dual mechanically (`dualize`), and testing one that was derived by hand.

`check_dual` (duals.py) and `check_equivalent` (equivalence.py) each state a comparison. search.py runs it on
the data sets of datasets.py, and shrinks a counterexample. This package may import render, api and below.
"""
