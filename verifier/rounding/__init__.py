"""The arithmetics, and sums with their error bounds."""
