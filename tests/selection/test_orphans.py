"""Workers end when the process that started them is killed."""

import multiprocessing
import os
import signal
import subprocess
import sys

import joblib
import pytest

import dualgap as dg

SEARCH = """
import os, signal
import dualgap as dg
dg.select([[0], [1], [2], [3]], [0, 1, 0, 1], model="lssvm", C=1, cv=2, n_jobs=2)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="workers watch their parent on POSIX systems only")
def test_workers_do_not_outlive_a_killed_parent():
    command = [sys.executable, "-c", SEARCH]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as search:
        try:
            search.communicate(timeout=100)  # each worker holds the pipe open, and idles for 300 s
        except subprocess.TimeoutExpired:
            os.killpg(search.pid, signal.SIGKILL)
            raise
    assert search.returncode == -signal.SIGKILL


@pytest.mark.slow
def test_a_search_keeps_the_workers_that_joblib_has():
    def workers():
        joblib.Parallel(2)(joblib.delayed(abs)(n) for n in range(4))
        return {child.pid for child in multiprocessing.active_children()}

    before = workers()
    dg.select([[0], [1], [2], [3]] * 3, [0, 0, 1, 1] * 3, cv=3, n_jobs=2)
    assert len(before) >= 2 and workers() <= before
