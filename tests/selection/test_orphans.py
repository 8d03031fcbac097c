"""Workers end when the process that started them is killed."""

import os
import signal
import subprocess
import sys

import pytest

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
