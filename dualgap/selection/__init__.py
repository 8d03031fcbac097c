"""Private. `select`: validation over a grid, with every fit certified.

`search` is the way through: a `study` and its `folds` are parted into `tasks`, which `workers` run and a
`checkpoint` keeps, and `summing` makes the `result`. `ranges` follows a fold along C, where there is no
grid of it. It may import render/, io/ and what is below them.
"""
