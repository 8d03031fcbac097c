"""The mathematics as cvxpy problems: one file a model, with its primal forms and its dual side by side.

Each is written as on its slide and takes nothing from the model's loss, so that their agreement is a test.
Of dualgap it imports only core/. Users get these problems through `primal` and `dual`.
"""
