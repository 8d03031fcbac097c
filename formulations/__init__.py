"""The mathematics as cvxpy problems, one file a model. Reach them through `primal` and `dual`."""
