"""The immutable values that every layer shares: kernels, losses, models, problems, candidates and reports.

Users' input is checked and read here, exactly. It imports no other part of dualgap, except that a report
asks render/ for its text.
"""
