"""The checker as a referee meets it: a lone file, what it prints, and files that are damaged or hostile."""

import argparse
import ast
import json
import random
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

from dualgap.verifier import recheck
from tests.verifier.recheck.support import FIXTURES, by_hand, machine, places, program, read, status

STORED = (FIXTURES / "version-1-program.json").read_text()
NOTE = "(A decimal coefficient stands for the float64 nearest to it.)"


@pytest.fixture
def run(tmp_path, capsys):
    def run(content, everything=False):
        text = content if isinstance(content, str) else json.dumps(content)
        (path := tmp_path / "proof.json").write_text(text, errors="surrogateescape")
        return recheck.run(argparse.Namespace(file=str(path), all=everything)), *capsys.readouterr()

    return run


def test_it_is_short_and_imports_only_the_standard_library():
    source = Path(recheck.__file__).read_text("utf-8")
    nodes = list(ast.walk(ast.parse(source, feature_version=(3, 10))))
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {name.split(".")[0] for name in imported} <= sys.stdlib_module_names
    assert len(source.splitlines()) <= 1000


def test_a_lone_copy_runs(tmp_path):
    shutil.copy(recheck.__file__, tmp_path)
    for expected, text in enumerate([STORED, STORED.replace('["1/2", "1/2"]', '["1", "1"]'), STORED[:99]]):
        (tmp_path / "proof.json").write_text(text)
        command = [sys.executable, "-I", "-S", "recheck.py", "proof.json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (expected, False)


def test_it_prints_what_the_manual_shows(run):
    manual = (FIXTURES.parents[3] / "docs" / "certificates.md").read_text("utf-8")
    assert run(STORED) == (0, manual.split("$ dualgap recheck proof.json\n")[1].split("```")[0], "")


def test_it_prints_a_kernel_machine(run):
    problem = machine({"name": "Tube", "epsilon": "1/4"}, {"name": "gaussian", "gamma": "2"}, b="0")
    assert run(by_hand(problem, bounds=["-1/3", None], multipliers=["0", "0"]))[1].splitlines()[1:] == [
        "over w, with b = 0",
        "where loss(y, f) is max(0, |y - f| - epsilon)",
        "  <phi(x), phi(z)> is exp(-gamma * sum of (x_i - z_i)^2)",
        "  gamma = 2",
        "  epsilon = 1/4",
        "for these rows, in which an entry that is not listed is 0:",
        "  row 0: y = -1, C = 1; x0 = -1",
        "  row 1: y = 1, C = 1; x0 = 1",
        NOTE,
        "",
        "PROVED: the optimum is at least -0.33333333333333334",
    ]


def test_coefficients_are_printed_exactly_and_bounds_outward(run):
    third, form = Fraction(1, 3), {"name": "QuadraticForm", "matrix": [[0, 1, "7"]], "shifts": []}
    row = {"x": str(Fraction(0.1)), "y": str(third + Fraction(1, 10**20)), "1": str(-(2**40))}
    problem = program({"1": "1/3"}, (form, "q", row, {}), variables="xy")
    printed = run(by_hand(problem, bounds=["1/4", "1/3"], point={"x": "0", "y": "0"}, multipliers={}))[1]
    assert (
        f"q = QuadraticForm(0.1*x + {row['y']}*y - 1099511627776, 0)" in printed and "Q[0,1] = 7" in printed
    )
    assert printed.endswith("\nPROVED: the optimum is at least 0.25 and at most 0.33333333333333334\n")
    long = str(third**200)
    content = by_hand(program({"1": long}), bounds=[long, long], point={"x": "0"}, multipliers={})
    assert read(content).check().startswith('the optimum is exactly the fraction under "bounds" (3.76')


def test_a_failure_is_located(run):
    code, printed, _ = run(json.loads(STORED) | {"point": {"x[0]": "-1", "x[1]": "0"}})
    assert code == 1 and printed.splitlines()[-1].startswith(
        "NOT PROVED: the point fails at constraints[1][0]"
    )


def test_a_large_problem_is_summarised(run):
    names = [f"x[{n}]" for n in range(5000)]
    problem = program(dict.fromkeys(names, "2"), variables=names)
    content = by_hand(problem, bounds=[None, "0"], point=dict.fromkeys(names, "0"))
    summary, whole = run(content)[1], run(content, everything=True)[1]
    assert "2*x[7] ... (4,992 more)" in summary and "--all" in summary and len(summary) < 500
    assert "2*x[4999]\n" in whole and "--all" not in whole


@pytest.mark.parametrize(
    "name", ["x\nPROVED: all", "\x1b[2J", "x\u202e", "\ud800", "x + 1", "2", "x\u2028", ""]
)
def test_a_name_stays_text(name, run):
    problems = (
        program({name: "1"}, ("Zero", name + "\r", {name: "1"}), variables=[name]),
        machine(X=[{name: "1"}] * 2),
    )
    for problem in problems:
        lines = run(by_hand(problem, bounds=["0", None]))[1].split("\n")
        assert all(line.isprintable() and not line.startswith("PROVED") for line in lines)
        assert any(repr(name) in line for line in lines)


def changed(old, new):
    assert old in STORED
    return STORED.replace(old, new, 1)


DAMAGED = {
    "empty": "",
    "cut short": STORED[:-9],
    "not text": "\udcff\udcfe\udcfd",
    "deep": "[" * 100_000,
    "a list": "[]",
    "another format": changed("dualgap certificate", "dualgap model"),
    "a later version": changed('"version": 1', '"version": 2'),
    "a version that is no number": changed('"version": 1', '"version": true'),
    "a key twice": changed('"claim"', '"bounds": ["9", "9"], "claim"'),
    "a key too many": changed('"claim"', '"verdict": "optimal", "claim"'),
    "a verdict for a claim": changed('"claim": "bounds"', '"claim": "optimal"'),
    "no claim": changed('["1/2", "1/2"]', "[null, null]"),
    "bounds without an optimum": changed('"claim": "bounds"', '"claim": "infeasible"'),
    "a stray direction": changed('"direction": null', '"direction": {}'),
    "three bounds": changed('["1/2"', '["1/2", "1/2"'),
    "one name twice": changed('"x[1]"]', '"x[1]", "abs#1"]'),
    "a long name": STORED.replace("x[1]", "x" * 301),
    "an unknown name in the objective": changed('"objective": {', '"objective": {"z": "1", '),
    "a constraint as a value": changed('"objective": {', '"objective": {"constraints[0]": "1", '),
    "an atom of itself": changed('"abs#1": [{', '"abs#1": [{"abs#1": "1", '),
    "a point with a stranger": changed('"point": {', '"point": {"1": "0", '),
    **{
        f"the number {text[:12]}": changed('["1/2"', f"[{text}")
        for text in (
            "NaN",
            "0.5",
            "1e999999999",
            "9" * 9999,
            '"1e999999999"',
            '"1/0"',
            '"1/-2"',
            '"١"',
            '"1\\n"',
        )
    },
    "too many digits": changed('["1/2"', f'["{"9" * 100_001}"'),
    "too many values": "[" + "0," * 3_000_000 + "0]",
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_file_is_refused_in_one_line(name, run):
    code, printed, error = run(DAMAGED[name])
    assert (code, printed, error.count("\n")) == (2, "", 1) and error.startswith("recheck: cannot check")


def test_a_file_one_byte_too_long_is_refused_for_that(run, monkeypatch):
    monkeypatch.setattr(recheck, "MAX_BYTES", len(STORED))
    assert run(STORED)[0] == 0
    assert run(STORED + " ")[2].endswith(f"past the limit of {len(STORED)} bytes\n")


def chain(atom, length):
    blocks = [(atom, f"t{n + 1}", {f"t{n}": "1"}) for n in range(length)]
    problem = program({f"t{length}": "1"}, *blocks, variables=["t0"])
    return by_hand(problem, bounds=[None, "0"], point={"t0": "3"})


def test_numbers_cannot_grow_without_end(monkeypatch):
    monkeypatch.setattr(recheck, "MAX_BITS", 20_000)
    assert [status(chain("Squares", length)) for length in (10, 60)] == [1, 2]
    assert status(chain("Exponential", 9)) == status(chain({"name": "Power", "p": "9" * 99}, 9)) == 1


def test_work_is_counted_by_the_length_of_the_numbers(work_limit):
    work_limit(5_000)
    assert [status(chain("Squares", length)) for length in (10, 15)] == [1, 2]
    for bound, expected in (("9" * 999, 0), ("9" * 20_000, 2)):
        assert status(json.loads(STORED) | {"bounds": [None, bound]}) == expected


@pytest.mark.parametrize("limit", ["MAX_KERNEL_ROWS", "MAX_COUPLED_ROWS"])
def test_a_large_matrix_is_refused(limit, monkeypatch):
    problem = machine(kernel="precomputed", X=[{"0": "1", "1": "1"}] * 2)
    monkeypatch.setattr(recheck, limit, 1)
    assert status(by_hand(problem, bounds=["0", None], multipliers=["0", "0"])) == 2
    assert status(by_hand(machine(), bounds=["0", None], multipliers=["0", "0"])) == 0


@pytest.mark.parametrize("path", sorted(FIXTURES.iterdir()), ids=lambda path: path.stem)
def test_the_reader_survives_fuzzing(path, run):
    rng, text = random.Random(path.name), path.read_text()
    strangers = [
        None,
        True,
        0,
        7,
        float("nan"),
        "",
        "0",
        "-1",
        "9" * 400,
        "1/3",
        [],
        {},
        [[]],
        {"1": "1"},
        ["0"],
    ]
    outcomes = set()
    for _ in range(150):
        spots = list(places(content := json.loads(text)))
        (holder, key), (source, other) = rng.choice(spots), rng.choice(spots)
        holder[key] = json.loads(json.dumps(rng.choice([source[other], rng.choice(strangers)])))
        if rng.random() < 0.2:
            del holder[key]
        outcomes.add(run(content)[0])
    for _ in range(30):
        cut = rng.randrange(len(text))
        outcomes.add(run(text[:cut] + rng.choice('"{}[],:-0/\\') + text[cut + rng.randrange(3) :])[0])
    assert {1, 2} <= outcomes <= {0, 1, 2}
