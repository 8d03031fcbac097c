"""The material that is kept beside the checkout. Tests that need it skip where it is absent."""

import json
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the data and cases in ../shared")


def shared_cases(name):
    """The cases of one JSON file under cases/, or one placeholder so that the test is seen to skip."""
    path = SHARED / "cases" / name
    if not path.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"needs ../shared/cases/{name}"))]
    cases = json.loads(path.read_text(encoding="utf-8"))
    return [
        pytest.param(case, id=case.get("id") or f"{case.get('data') or case['file']} {case['args']}")
        for case in cases
    ]
