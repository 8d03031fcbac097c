"""Private. Audits of fitted models: scikit-learn's, our own estimators, and LIBSVM's and LIBLINEAR's files.

A reader (`scikit`, `files`) restates a model as an `AuditedFit`: the problems that were really solved, each
with the model's point. `judging` solves them, and the verifier proves how far each point is from its optimum.
`causes` says why, and `result` reports it. It may import `render`, `io`, `fitted` and the layers below them.
"""
