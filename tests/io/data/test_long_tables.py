"""A long table takes a quick way where it can. It must read, or be refused, as it is row by row."""

import numpy as np
import pytest

from dualgap.core.errors import InputError
from dualgap.core.numbers import dense
from dualgap.io.data import grid
from dualgap.io.data.dataset import ReadOptions
from dualgap.io.data.reader import read

CELLS = [
    "1",
    " 2.5 ",
    "",
    "nan",
    "inf",
    "1e200",
    "1_0",
    "0x1",
    "١",
    "9007199254740993",
    "true",
    "−1",
    "1d3",
    "\xa01",
]
CELLS += [
    '"3"',
    '"1,250"',
    '" 4"',
    '"5" ',
    '"6',
    'a"b',
    '""',
    "#",
    "1 000",
    "1,5",
    "0.1000000000000000055511151231",
]
LINES = [f"{cell}|2|a" for cell in CELLS] + [f"1|2|{cell}" for cell in CELLS]
LINES += ["", " ", "||", "1|2", "1|2|a|", "1|2|a|3", "# a remark", "Total|0|a", '1|2|"a\nb"']


def outcome(path, options, task):
    try:
        data = read(path, options, task=task)
    except InputError as error:
        return str(error)
    return dense(data.exact("X")).tolist(), data.y.tolist(), data.rows.tolist(), data.layout, data.describe()


@pytest.mark.parametrize(
    ("separator", "header", "task", "options"),
    [
        (",", "x|z|y", "classification", ReadOptions()),
        (";", "Title\n|z|y", "classification", ReadOptions(drop_missing=True)),
        ("\t", "", "regression", ReadOptions(target="2", one_hot=("1", "3"))),
    ],
)
def test_the_quick_way_changes_nothing(tmp_path, monkeypatch, separator, header, task, options):
    rows = [
        f"{n}|{x!r}|{'ab'[n % 2]}" for n, x in enumerate(np.random.default_rng(0).normal(size=104).tolist())
    ]
    quick, taken, path = grid.regular_columns, [], tmp_path / "table"
    for line in LINES:
        path.write_text("\n".join([header, *rows[:102], line, *rows[102:]]).replace("|", separator), "utf-8")
        monkeypatch.setattr(grid, "regular_columns", lambda *given: taken.append(quick(*given)) or taken[-1])
        found = outcome(path, options, task)
        monkeypatch.setattr(grid, "regular_columns", lambda *given: None)
        assert found == outcome(path, options, task), line
    assert 20 < sum(columns is not None for columns in taken) < len(LINES)
