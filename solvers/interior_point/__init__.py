"""The interior-point method, for a piecewise linear loss with the linear kernel.

It follows the `central_path` and ends with a `crossover`; `screening` does so on the rows near the margin,
and `sharpen` refines the result in fractions. It may import the top of solvers/, `augmented_lagrangian`,
and `newton` for the linear system of each step.
"""
