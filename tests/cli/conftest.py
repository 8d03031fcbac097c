import json
from dataclasses import dataclass

import pytest

from dualgap.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def dualgap(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder. The first argument is split at spaces."""
    monkeypatch.chdir(tmp_path)

    def run(words, *more):
        status = main([*words.split(), *map(str, more)])
        return Outcome(status, *capsys.readouterr())

    return run
