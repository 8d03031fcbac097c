import pytest

from dualgap.verifier import recheck


@pytest.fixture(autouse=True)
def work_limit(monkeypatch):
    """Each test starts with no work counted, and may lower the limit."""
    monkeypatch.setattr(recheck._work, "steps", 0, raising=False)
    return lambda steps: monkeypatch.setattr(recheck, "MAX_WORK", steps)
