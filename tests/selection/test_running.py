"""Checkpoints, workers and the command."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import dualgap as dg
from dualgap.cli import main
from dualgap.selection import workers
from tests.selection.refits import sample

X, Y = sample(40, 3)
GRID = {"kernel": "rbf", "C": [1, 10], "gamma": [0.1, 0.3, 1, 3], "cv": 3}
FIXTURE = Path(__file__).with_name("version-1.checkpoint")


def findings(result):
    return [
        (cell.parameters, cell.error, cell.n_support, cell.fits, cell.predictions.tolist())
        for cell in result.cells
    ]


@pytest.fixture(scope="module")
def serial():
    return dg.select(X, Y, n_jobs=1, **GRID)


@pytest.fixture
def runs(monkeypatch):
    """The tasks that were run. A Ctrl-C comes after `limit` of them."""

    class Runs(list):
        limit = None

    def run_task(*arguments):
        if len(done) == done.limit:
            raise KeyboardInterrupt
        done.append(arguments[-1])
        return original(*arguments)

    done, original = Runs(), workers.run_task
    monkeypatch.setattr(workers, "run_task", run_task)
    return done


@pytest.mark.parametrize(("damage", "left"), [(0, 1), (1, 2), (100, 2), ("a changed digit", 2)])
def test_an_interrupted_search_resumes(tmp_path, serial, runs, damage, left):
    path, runs.limit = tmp_path / "search", 3
    with pytest.raises(KeyboardInterrupt):
        dg.select(X, Y, checkpoint=path, **GRID)
    content = path.read_bytes()
    is_cut = isinstance(damage, int)
    path.write_bytes(content[: len(content) - damage] if is_cut else content.replace(b"[0,", b"[1,", 1))
    runs.limit = None
    for _ in range(2):
        assert dg.select(X, Y, checkpoint=path, **GRID).to_dict() == serial.to_dict()
        assert len(runs) == 3 + left


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"X": X + np.eye(40, 3) * 1e-9}, "data"),
        ({"y": Y[::-1]}, "data"),
        ({"sample_weight": np.full(40, 2)}, "data"),
        ({"C": [1, 11]}, "settings"),
        ({"gamma": 0.2}, "settings"),
        ({"scale": True}, "settings"),
        ({"model": "lssvm"}, "settings"),
        ({"seed": 1}, "folds"),
    ],
)
def test_a_checkpoint_is_for_one_search(tmp_path, change, what):
    search = {"X": X, "y": Y, "checkpoint": tmp_path / "search"} | GRID | {"gamma": 1}
    dg.select(**search)
    before = search["checkpoint"].read_bytes()
    with pytest.raises(dg.InputError, match=f"other {what}"):
        dg.select(**search | change)
    assert search["checkpoint"].read_bytes() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"my notes", "not a checkpoint"), (b'{"format": "dualgap-selection", "version": 3}', "version 3")],
)
def test_another_file_is_left_alone(tmp_path, content, message):
    (path := tmp_path / "notes").write_bytes(content)
    with pytest.raises(dg.InputError, match=message):
        dg.select(X, Y, checkpoint=path)
    assert path.read_bytes() == content


def test_a_checkpoint_of_version_1_still_resumes(tmp_path, runs):
    search = {
        "X": [[0], [1], [2], [4], [5], [7]],
        "y": list("aababb"),
        "C": [0.5, 4],
        "cv": [0, 1, 0, 1, 0, 1],
    }
    result = dg.select(**search, checkpoint=shutil.copy(FIXTURE, tmp_path))
    assert not runs
    assert findings(result) == findings(dg.select(**search))


def test_processes_give_the_serial_result(serial):
    assert findings(dg.select(X, Y, n_jobs=2, **GRID)) == findings(serial)


def test_calls_in_threads_give_the_serial_result(serial):
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: dg.select(X, Y, **GRID).to_dict(), range(2)))
    assert results == [serial.to_dict()] * 2


def test_progress_goes_to_standard_error(capsys):
    dg.select(X, Y, C=1, progress=True)
    out, err = capsys.readouterr()
    assert not out and "selecting" in err


def test_a_dask_cluster_that_loses_a_worker(serial):
    distributed = pytest.importorskip("distributed")
    from tests.selection.dying import Dying

    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0, "threads_per_worker": 1}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, **local) as cluster, distributed.Client(cluster) as client:
        before = set(client.nthreads())
        client.register_plugin(Dying(victim := min(before)))
        result = dg.select(X, Y, scheduler=cluster.scheduler_address, **GRID)
        assert victim not in client.nthreads()
    assert findings(result) == findings(serial)


def test_a_scheduler_needs_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(dg.InputError, match=r"dualgap\[dask\]"):
        dg.select(X, Y, scheduler="unused")


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        ",".join(map(repr, (100 * row).tolist())) + f",{'abc'[code]}" for row, code in zip(X, Y, strict=True)
    ]
    Path("data.csv").write_text("\n".join(["u,v,w,kind", *rows]))
    return "data.csv"


@pytest.mark.parametrize(
    "words",
    [
        "FILE --grid-C 1,10 --grid-gamma 1/4,2",
        "--grid-C 10 1 --grid-gamma 0.25, 2 FILE",
        "--grid-gamma 2 --grid-gamma 1/4 --grid-lambda 1/2,1/20 FILE",
    ],
)
def test_the_command_prints_json_and_saves_the_best_cell_with_its_scaling(table, capsys, words):
    given = [*words.replace("FILE", table).split(), "--kernel", "rbf", "--scale", "--json", "--save", "m"]
    assert main(["select", *given]) == 0
    printed = json.loads(capsys.readouterr().out)
    expected = dg.select(
        100 * X, np.array(list("abc"))[Y], kernel="rbf", C=[1, 10], gamma=[0.25, 2], scale=True
    )
    assert [(c["C"], c["gamma"], c["error"]) for c in printed["cells"]] == [
        (c["C"], c["gamma"], c.error) for c in expected.cells
    ]
    assert printed["best"] == min(printed["cells"], key=lambda cell: cell["error"])
    assert printed["folds"] == [held.tolist() for _, held in expected.folds]
    new = np.random.default_rng(0).normal(size=(200, 3)) * 100
    np.testing.assert_array_equal(dg.load("m").predict(new), expected.predict(new))
    assert main(["audit", "m", table]) == 0


def test_the_command_writes_a_page_for_a_regression(table, capsys):
    words = (
        "--model svr --target u --ignore kind --grid-epsilon 1,30 --holdout 1/4 --repeats 3 --html page.html"
    )
    assert main(["select", table, *words.split()]) == 0
    assert "wins" in capsys.readouterr().out
    assert "mean squared error" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--grid-C 1,x", "'x' is not a finite number"),
        ("--grid-C 1,10 -C 2", "not both"),
        ("--grid-gamma 1,2", "no gamma"),
        ("--loo --folds 3", "not allowed"),
        ("--checkpoint data.csv", "would overwrite"),
        ("--target u --ignore kind", "do not look like classes"),
        ("--model platt", "no dual"),
    ],
)
def test_the_command_refuses(table, capsys, words, message):
    assert main(["select", table, *words.split()]) == 2
    out, err = capsys.readouterr()
    assert not out and message in err
