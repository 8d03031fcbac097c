"""Private. Audits of models that other libraries fitted, and those libraries' model files.

A reader (`scikit`, `files`) restates a model as a `Fit`: the problems that were really solved, each with the
model's point. `judging` proves how far each point is from its optimum, and `causes` says why.
"""
