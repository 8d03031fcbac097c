"""Small paths that the pictures and the page are tried on."""

from dataclasses import replace

import numpy as np

import dualgap as dg

RANDOM = np.random.default_rng(5)
PLANE = RANDOM.uniform(-1, 1, size=(24, 2))
SIDE = np.where(np.argsort(np.argsort(PLANE[:, 1] + RANDOM.normal(0, 0.5, 24))) < 12, "no", "yes")
WAVE = np.sin(3 * PLANE[:, 0]) + RANDOM.normal(0, 0.2, 24)
WEIGHTS = np.arange(24) % 4 / 2

PROBLEMS = {
    "soft-svm": dg.soft_svm(PLANE, SIDE, kernel=dg.Gaussian(1)),
    "svr": dg.svr(PLANE[:, :1], WAVE, epsilon=0.2, kernel=dg.Gaussian(2)),
    "quantile": dg.quantile(PLANE, WAVE, tau=0.75, sample_weight=WEIGHTS),
    "one-class": dg.one_class(PLANE, kernel=dg.Gaussian(1), sample_weight=WEIGHTS),
}


def with_a_hole(problem):
    """From 0.01 to 100, with nothing proved between 0.5 and 2."""
    first, second = dg.path(problem, C=(0.01, 0.5)), dg.path(problem, C=(2, 100))
    pieces = first._pieces + second._pieces
    return replace(first, high=100.0, verdict=dg.Verdict.UNDECIDED, unproved=((0.5, 2.0),), _pieces=pieces)
