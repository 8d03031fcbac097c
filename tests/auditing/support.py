"""Small data sets, and objectives worked out from a model's own predictions."""

import json

import numpy as np
from sklearn.datasets import dump_svmlight_file

from dualgap.cli import main


def blobs(classes=2, rows=60, seed=0):
    """Overlapping classes. A fifth of the rows appear twice, and one twice with different labels."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    X = random.normal(size=(rows, 3)) + 1.2 * np.eye(3)[y] + 1
    X[-rows // 5 :] = X[: rows // 5]
    X[20] = X[21]
    return X, y


def curve(rows=60, seed=0):
    """Repeated rows have different targets."""
    X, _ = blobs(rows=rows, seed=seed)
    return X, X[:, 0] - np.sin(X[:, 1]) + 0.3 * np.random.default_rng(seed + 1).normal(size=rows)


def counts(rows=60):
    """Whole weights, with zeros among them."""
    return np.random.default_rng(5).integers(0, 4, rows).astype(float)


def causes(report):
    return [cause.name for cause in report.causes]


def write(path, X, y, zero_based=False):
    dump_svmlight_file(X, y, str(path), zero_based=zero_based)
    return path


def run(capsys, *words):
    """The exit status, standard output and standard error of a command."""
    capsys.readouterr()
    status = main([str(word) for word in words])
    return status, *capsys.readouterr()


def audited(capsys, *words):
    status, out, err = run(capsys, "audit", *words, "--json")
    assert status != 2, err
    report = json.loads(out)
    assert status == (report["verdict"] != "optimal")
    return report


def refusal(capsys, *words):
    status, out, err = run(capsys, *words)
    assert (status, out, err.count("\n")) == (2, "", 1), err
    return err
