"""`verify` and `compare` on FILE.py:NAME."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

FILE = """
import os, sys
import cvxpy as cp
print("loading", sys.argv[1:])
os.write(1, b"from compiled code")
x = cp.Variable(2, name="x")
problem = cp.Problem(cp.Minimize(cp.sum(x)), [3 * x >= 1])
def impossible():
    print("building")
    return cp.Problem(cp.Minimize(0), [x >= 1, x <= 0])
def broken():
    return 1 / 0
def integer():
    return cp.Problem(cp.Minimize(cp.Variable(integer=True)))
"""


@pytest.fixture
def dualgap(dualgap):
    Path("my.py").write_text(FILE)
    return dualgap


def test_verify_writes_all_that_is_asked_for(dualgap):
    outcome = dualgap("verify my.py:problem --json --exact --html a.html --certificate a.json --atol 1e-12")
    assert (outcome.status, outcome.json["bounds"], outcome.json["atol"]) == (0, ["2/3", "2/3"], 1e-12)
    assert "loading []" in outcome.err and "3.0" in Path("a.html").read_text("utf-8")
    assert dualgap("recheck a.json").status == 0


def test_other_verdicts(dualgap):
    outcome = dualgap("verify my.py:impossible")
    assert outcome.status == 1 and outcome.out.startswith("infeasible: constraints[0] and constraints[1]")
    assert dualgap("verify my.py:problem --max-time 1e-9 --json").json["stopped_by"] == "max_time"
    assert dualgap("verify my.py:problem --solver SCS --tol 1e-15 --json").json["verdict"] == "not-optimal"


def test_a_model_takes_max_time_and_a_certificate(dualgap):
    Path("six.csv").write_text("x,y\n0,-1\n3,-1\n4,1\n6,-1\n7,1\n10,1\n")
    assert dualgap("verify six.csv --max-time 60 --certificate a.json").status == 0
    assert dualgap("recheck a.json").status == 0
    assert dualgap("verify six.csv --max-time 1e-9 --json").json["stopped_by"] == "max_time"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("verify my.py", "write my.py:NAME"),
        ("verify my.py:", "write my.py:NAME"),
        ("verify absent.py:problem", "no such file"),
        ("verify my.py:other", "defines no 'other'"),
        ("verify my.py:x", "x is a Variable, not a cvxpy problem"),
        ("compare my.py:broken", "ZeroDivisionError: division by zero (my.py, line 12)"),
        ("verify my.py:integer", "the integer variable"),
        ("verify bad.py:problem", "SyntaxError"),
        ("verify exits.py:problem", "SystemExit"),
        ("verify my.py:problem -C 1", "-C does not apply"),
        ("compare my.py:problem --seed 0", "--seed does not apply"),
        ("verify my.py:problem --certificate my.py", "would overwrite an input"),
        ("verify data.csv --atol 1", "--atol is for a cvxpy problem"),
        ("compare data.csv --exact", "for a cvxpy problem only"),
        ("verify --certificate a.json", "needs a data file"),
    ],
)
def test_bad_input(dualgap, words, message):
    Path("bad.py").write_text("problem = (")
    Path("exits.py").write_text("raise SystemExit(0)")
    outcome = dualgap(words)
    assert (outcome.status, outcome.out) == (2, "") and message in outcome.err


@pytest.mark.slow
def test_compare_keeps_the_files_prints_out_of_the_json(dualgap):
    words = [
        "compare",
        "my.py:problem",
        "--json",
        "--html",
        "a.html",
        "--tol",
        "1e-13",
        "--solver",
        "HIGHS",
        "--solver",
        "SCS",
    ]
    process = subprocess.run([sys.executable, "-m", "dualgap", *words], capture_output=True, check=True)
    runs = json.loads(process.stdout)["solvers"]
    assert [(run["claimed"], run["found"]) for run in runs] == [
        ("optimal", "optimal"),
        ("optimal", "not-optimal"),
    ]
    assert b"from compiled code" in process.stderr
    assert "of 2 answers that were called optimal, 1 is proved" in Path("a.html").read_text("utf-8")
