"""The arithmetics, and sums with their error bounds. It knows no kernel, and imports only `core`.

From the bottom up: error_free, double_double, arithmetic, probe, pieces, products, sums. docs/rounding.md
has the notation: u is the unit roundoff, and k roundings cost a relative error of γₖ = ku/(1 − ku).
"""
