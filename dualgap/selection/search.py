"""`select`, from its arguments to its result."""

import os
from functools import partial
from typing import Any

from dualgap.api.arguments import tolerance
from dualgap.selection.checkpoint import Checkpoint, search_key
from dualgap.selection.folds import make_folds
from dualgap.selection.measures import best_constant
from dualgap.selection.ranges.criteria import check_range
from dualgap.selection.ranges.joining import chosen_cost
from dualgap.selection.result import Selection
from dualgap.selection.study import AXES, make_study, with_criteria
from dualgap.selection.summing import curves_of, sum_up, sum_up_range
from dualgap.selection.tasks import Outcome, Task, plan, plan_chosen, plan_paths
from dualgap.selection.workers import check_jobs, run_all


def select(
    X: Any,
    y: Any,
    *,
    model: str = "soft-svm",
    kernel: Any = None,
    C: Any = None,
    lam: Any = None,
    gamma: Any = None,
    degree: Any = None,
    coef0: Any = None,
    epsilon: Any = None,
    cv: Any = None,
    holdout: float | None = None,
    repeats: int | None = None,
    groups: Any = None,
    seed: int = 0,
    scale: bool = False,
    sample_weight: Any = None,
    class_weight: Any = None,
    scoring: str | None = None,
    tol: float = 1e-9,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    **parameters: Any,
) -> Selection:
    """Choose C and the kernel's parameters by validation, with every fit certified.

    `C` (or `lam`), `gamma`, `degree`, `coef0` and `epsilon` each take one value or a list, and the grid has
    every combination. If none is given, it is C = 0.01 … 100, and for a kernel of distances, such as
    the Gaussian, γ = 1/(16d) … 16/d. Several classes are trained one against one.

    `C` or `lam` may be a `Range`. Every value in it is then validated, and each combination of the other
    parameters is one cell, at its own best C.

    Args:
        X: One row a sample.
        y: Labels, or the values of a regression.
        model: The name of a model that has a dual and a target, such as "svr" or "kernel-ridge".
        kernel: "linear" (the default), "polynomial", "gaussian", a kernel, "precomputed" or a callable.
        cv: A number of folds (by default 5, stratified and shuffled), "loo" for exact leave-one-out, a
            scikit-learn splitter, a list of (training rows, held-out rows), or each row's fold.
        holdout: In place of `cv`: the number of rows, or the share, to hold out at random.
        repeats: How often the hold-out is drawn. Each cell's `wins` counts the draws in which it was best.
        groups: Passed on to a splitter.
        seed: Draws the folds.
        scale: Map each feature to [−1, 1], by its range in each fold's training rows.
        sample_weight: A factor on each row's cost, and on its share of the error.
        class_weight: A dict of factors on C by label, or "balanced", which is computed in each fold's
            training rows. It weighs the training, and not the error.
        scoring: The name of a scikit-learn scorer, such as "roc_auc". The cell with the highest `score` is
            then the best, in place of that with the least `error`.
        tol: The relative gap to prove.
        n_jobs: As in joblib. By default all cores are used, unless the search is very small.
        scheduler: The address of a Dask scheduler to run on.
        checkpoint: A file that keeps finished work. The same call resumes from it.
        progress: Whether to show a bar on standard error. By default long work on a terminal does.
        **parameters: A value or a list for any other parameter of the model or the kernel.
    """
    for name in parameters.keys() - AXES.keys():
        raise TypeError(f"select() got an unexpected keyword argument {name!r}")
    check_jobs(n_jobs)
    grid = {"C": C, "lam": lam, "gamma": gamma, "degree": degree, "coef0": coef0, "epsilon": epsilon}
    study = make_study(X, y, model, kernel, grid | parameters, sample_weight, scale, tolerance(tol))
    study = with_criteria(study, class_weight, scoring)
    folds = make_folds(study, cv, holdout, repeats, seed, groups)
    if study.span:
        check_range(study, folds)
    if scoring is not None:
        best_constant(study, folds, study.settings[0])  # refuses folds that cannot be scored, before any fit
    file = None if checkpoint is None else Checkpoint(checkpoint, search_key(study, folds), bool(study.span))
    done = file.done if file else {}

    def keep(task: Task, outcomes: list[Outcome]) -> None:
        done[task] = outcomes
        if file:
            file.add(task, outcomes)

    run = partial(run_all, study, folds, keep=keep, n_jobs=n_jobs, scheduler=scheduler, progress=progress)
    if not study.span:
        run(plan, list(done))
        return sum_up(study, folds, done)
    run(plan_paths, list(done))
    curves = curves_of(study, folds, done)
    costs = {cell: chosen_cost(study, curve) for cell, curve in curves.items()}
    run(partial(plan_chosen, costs), list(done))
    return sum_up_range(study, folds, done, curves, costs)
