"""Runs tasks through joblib: here, on all cores, or on a Dask cluster."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache, partial
from numbers import Integral
from typing import Any

import joblib
from tqdm import tqdm

from dualgap.core.errors import InputError
from dualgap.selection.folds import LEAVE_ONE_OUT, Folds
from dualgap.selection.study import Study
from dualgap.selection.tasks import Outcome, Task, run_task

SMALL_JOB = 150_000  # rows over all fits, below which starting workers takes longer than the work
PATH_FITS = 20  # a path takes about as long as so many fits
CONNECT_SECONDS = 10
WATCH_SECONDS = 0.2


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or not n_jobs):
        raise InputError(f"the number of jobs must be a whole number, or -1 for all cores, not {n_jobs!r}")


def run_all(
    study: Study,
    folds: Folds,
    plan: Callable[[Study, Folds, int, Sequence[Task]], list[Task]],
    done: Sequence[Task],
    keep: Callable[[Task, list[Outcome]], None],
    *,
    n_jobs: int | None,
    scheduler: Any,
    progress: bool | None,
) -> None:
    """Run what is not done, and hand each task's outcomes to `keep` as soon as they are there."""
    if not (tasks := plan(study, folds, 1, done)):
        return
    if n_jobs is None:
        n_jobs = 1 if scheduler is None and _is_small(study, folds, tasks) else -1
    hidden = not progress if progress is not None else sys.stderr is None or not sys.stderr.isatty()
    style = {"leave": False, "disable": hidden, "delay": 0 if progress else 1, "unit": "fold"}
    initial = sum(len(task.folds) for task in done)
    total = initial + sum(len(task.folds) for task in tasks)
    with _backend(scheduler), tqdm(desc="selecting", total=total, initial=initial, **style) as bar:
        workers, parent = joblib.effective_n_jobs(n_jobs), None
        tasks = plan(study, folds, workers, done)
        if _starts_processes():  # a worker without a task would not watch its parent
            n_jobs, parent = min(workers, len(tasks)), os.getpid()
        run = partial(joblib.delayed(_labelled), parent, study, folds)
        parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        for task, outcomes in parallel(map(run, tasks)):
            keep(task, outcomes)
            bar.update(len(task.folds))


def _labelled(parent: int | None, study: Study, folds: Folds, task: Task) -> tuple[Task, list[Outcome]]:
    if parent not in (None, os.getpid()):
        _end_with(parent)
    return task, run_task(study, folds, task)


def _starts_processes() -> bool:
    """Whether joblib's default backend is in charge, whose workers are children of this process."""
    return type(joblib.parallel.get_active_backend()[0]).__name__ == "LokyBackend"


@cache
def _end_with(parent: int) -> None:
    """A parent that is killed cannot end its workers, so they watch for that.

    As an initializer this would make joblib start new workers after each search of scikit-learn's.
    """

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(WATCH_SECONDS)
        os._exit(1)

    if os.name == "posix":  # Windows gives an orphan no new parent
        threading.Thread(target=watch, daemon=True).start()


def _is_small(study: Study, folds: Folds, tasks: Sequence[Task]) -> bool:
    """A backend that the caller has set up through joblib is always used."""
    if not _starts_processes():
        return False
    fits = sum(len(task.folds) for task in tasks) * (
        1 if study.span else len(study.costs) * len(study.settings)
    )
    rows = (study.problem.n_samples + 200) * max(1, len(study.classes) - 1)
    if study.span and tasks[0].C is None:
        return len(tasks) == 1 or PATH_FITS * fits * rows < SMALL_JOB
    return len(tasks) == 1 or fits * rows < SMALL_JOB * (10 if folds.method == LEAVE_ONE_OUT else 1)


@contextmanager
def _backend(scheduler: Any) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("a scheduler needs Dask; install it with: pip install 'dualgap[dask]'") from None
    try:
        client = Client(str(scheduler), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    try:
        with client, joblib.parallel_config("dask", client=client):
            yield
    except (KilledWorker, CancelledError, TimeoutError) as error:
        raise InputError(f"the Dask cluster failed: {error}; with a checkpoint, the search resumes") from None
