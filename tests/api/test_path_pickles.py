"""`path-1.pickle` holds a path of the rows −1 and 1, and an SVR of y = x on them, tested at 1/2 and 2."""

import pickle
from pathlib import Path

import pytest

import dualgap as dg


def stored():
    return pickle.loads(Path(__file__).with_name("path-1.pickle").read_bytes())


def test_a_path_of_version_1():
    path = pickle.loads(pickle.dumps(stored()["path"]))  # α = min(C, ½)
    assert path.verdict == "optimal" and path.breakpoints == pytest.approx([0.5])
    assert [path.at(C).alpha[0] for C in (0.25, 4)] == pytest.approx([0.25, 0.5])
    assert path.to_frame().objective.iloc[-1] == pytest.approx(0.5)


def test_a_range_of_version_1():
    selection = pickle.loads(pickle.dumps(stored()["selection"]))  # w = min(2C, 1) and b = 0
    assert selection.verdict == "optimal"
    assert selection.curve.at(0.25) == pytest.approx(((0.25 - 0.5) ** 2 + (1 - 2) ** 2) / 2)
    assert selection.to_dict()["curves"] and repr(selection)


def test_a_later_version_is_refused():
    for result in stored()["path"], stored()["selection"].curve:
        with pytest.raises(dg.InputError, match="a later dualgap"):
            result.__setstate__({"version": 2})
