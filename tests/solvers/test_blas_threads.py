"""Small solves keep the BLAS on one thread, and give the user's setting back."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import dualgap as dg
from dualgap.solvers.threads import _blas, threads_for
from tests.examples import SIX_X, SIX_Y


def threads():
    return max(library["num_threads"] for library in _blas().info())


@pytest.mark.skipif(not _blas().info(), reason="this BLAS has no setting for threads")
def test_overlapping_solves_restore_the_setting_in_any_order():
    first, second = (threads_for(dg.soft_svm(SIX_X, SIX_Y)) for _ in range(2))
    with threadpool_limits(2):
        with threads_for(dg.svr(np.zeros((5000, 1)), np.zeros(5000), kernel="rbf")):
            assert threads() == 2
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == 1
        second.__exit__(None, None, None)
        assert threads() == 2


@pytest.mark.skipif(not _blas().info(), reason="this BLAS has no setting for threads")
def test_the_last_solve_restores_the_setting_that_another_thread_changed():
    first, second = (threads_for(dg.soft_svm(SIX_X, SIX_Y)) for _ in range(2))
    with ThreadPoolExecutor(1) as once:  # a thread that has ended has no say in the setting
        original = once.submit(threadpool_limits, 2).result()
    with original, ThreadPoolExecutor(1) as other:
        other.submit(first.__enter__).result()
        with second:
            other.submit(first.__exit__, None, None, None).result()
            assert threads() == 1
        assert threads() == 2
