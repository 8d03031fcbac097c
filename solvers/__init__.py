"""Private. Ways to a candidate. Nothing here is trusted: the verifier judges every answer.

The methods share the dual's normal form (`qp`), the Gram matrix (`gram`), a `budget`, `threads`,
`cholesky` and `compiled` loops. Each has a folder or a file of its name, and `methods` says which of them
suit a problem. This package may import the verifier and core. Only `compiled`, `decomposition` and
`coordinate_descent` load numba.
"""
