"""A long table takes a quick way where it can. It must read, or be refused, as it is row by row."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

from dualgap.core.errors import InputError
from dualgap.core.numbers import dense
from dualgap.io.data import grid, regular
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
LINES += [
    "",
    " ",
    "||",
    "1|2",
    "1|2|a|",
    "1|2|a|3",
    "# a remark",
    "Total|0|a",
    '1|2|"a\nb"',
    "1|2|a|3\n1|2",
    "1|2\n1|2|a|3",
]


def outcome(path, options, task):
    try:
        data = read(path, options, task=task)
    except InputError as error:
        return str(error)
    return dense(data.exact("X")).tolist(), data.y.tolist(), data.rows.tolist(), data.layout, data.describe()


@pytest.fixture(params=["numpy", "pandas"])
def parser(request, monkeypatch):
    if request.param == "pandas":
        if not regular._pandas_rounds_correctly():
            pytest.skip("this pandas is not used for reading")
        monkeypatch.setattr(regular, "PANDAS_FROM", 0)


@pytest.mark.usefixtures("parser")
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


@pytest.mark.usefixtures("parser")
def test_every_number_is_correctly_rounded():
    rng = np.random.default_rng(0)
    values = rng.normal(size=1000) * 10.0 ** rng.integers(-323, 15, 1000)
    with localcontext(prec=1200):
        ties = [(Decimal(x) + Decimal(np.nextafter(x, np.inf))) / 2 for x in values[:200]]
        cells = [*map(repr, values.tolist()), *(str(x) for tie in ties for x in (tie, tie.next_plus()))]
    column, _ = regular.regular_columns("".join(f"{cell},a\n" for cell in cells) + "\n", ",", [["1", "a"]])
    assert column.values.tolist() == list(map(float, cells))


@pytest.mark.usefixtures("parser")
@pytest.mark.parametrize("word", ["true", "TRUE", "False", "FALSE"])
def test_a_long_stretch_of_words_does_not_pass_for_numbers(word):
    assert regular.regular_columns("2,1\n" * 2**18 + f"{word},1\n" * 9, ",", [["2", "1"]]) is None
