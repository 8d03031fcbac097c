"""Private. `solve`, `verify` and `check`: each checks its arguments, picks a plan and returns the report.

From the top down: solving, verifying, checking and comparing; forms and the models without a dual; plans;
cvxpy_stages. It may import formulations, solvers, verifier and core, and makes no bound or verdict itself.
"""
