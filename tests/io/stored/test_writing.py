"""A file is replaced whole or not at all."""

import os
import signal
import stat
import subprocess
import sys

import pytest

from dualgap.core.files import write_atomically

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals, modes and limits on a file's size")

# Past RLIMIT_FSIZE a write fails as on a full disk, or with the signal's default action kills the writer.
CUT_SHORT = """
import resource, signal, sys
from dualgap.cli import main
import dualgap.cli.fit
from dualgap.io.stored import file

def limited(*arguments, write=file.write_atomically):
    signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[1]))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
    write(*arguments)

file.write_atomically = limited
sys.exit(main(["fit", "data.csv", "--model", "ridge", "--save", "model"]))
"""


@pytest.mark.parametrize("action", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "kill"])
def test_a_save_that_is_cut_short_leaves_the_old_file_whole(tmp_path, action):
    (tmp_path / "data.csv").write_text("1,2\n2,3\n4,4\n")
    (tmp_path / "model").write_text("the old model")
    command = [sys.executable, "-B", "-c", CUT_SHORT, action]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (tmp_path / "model").read_text() == "the old model"
    if action == "SIG_DFL":
        assert done.returncode == -signal.SIGXFSZ
        assert [draft.stat().st_size for draft in tmp_path.glob(".model.*")] == [300]
    else:
        assert done.returncode == 2 and "cannot write model" in done.stderr
        assert done.stdout.startswith("optimal")
        assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "model"]


def test_a_link_and_a_private_mode_survive(tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_bytes() == b"new"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600
