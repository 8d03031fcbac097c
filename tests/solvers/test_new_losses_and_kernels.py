"""Each method solves for a loss and a kernel that it was not written for."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import sparse

import dualgap as dg
from dualgap.core.candidate import Candidate
from dualgap.core.losses import Loss
from dualgap.core.models import MODELS
from dualgap.core.problem import Problem, make_problem
from dualgap.solvers import decomposition, linear
from dualgap.solvers.budget import Budget
from dualgap.solvers.conditioning import conditioned
from dualgap.solvers.decomposition import neighbours, solver
from dualgap.solvers.exact import pivot
from dualgap.solvers.polish import multipliers_from_scores, polish
from dualgap.solvers.threads import Team
from dualgap.verifier import certify

GAUSSIAN = dg.Gaussian(0.3)


@dataclass(frozen=True)
class Lopsided(Loss):
    """A score below its tube costs nine times as much as one above it."""

    fall: int = 9
    parameters = ("epsilon",)
    two_sided = True


def rows(N, d):
    rng = np.random.default_rng(N)
    X = rng.normal(size=(N, d))
    return X, X[:, 0] + X[:, 1] ** 2 + rng.normal(size=N)


def lopsided(X, y, **settings):
    return make_problem(replace(MODELS["svr"], loss=Lopsided), X, y, **settings)


def assert_optimal(problem, candidate):
    """Also by the condition on b alone: at most a tenth of the rows are above the tube."""
    report = certify(problem, candidate, own=True)
    assert report.verdict == "optimal"
    above = problem.y - report.scores - problem.epsilon
    assert (above > 1e-6).mean() <= 0.1
    assert problem.epsilon or (above > -1e-6).mean() >= 0.1


@pytest.mark.parametrize("epsilon", [0, 0.3])
@pytest.mark.parametrize(
    ("shape", "C", "memory", "step"),
    [
        ((60, 3), 1, 2**30, "interior point"),
        ((8000, 3), 1, 2**30, "interior point"),  # on the rows near the margin
        ((150, 400), 1e-3, 2**16, "coordinate descent"),
        ((150, 100), 10, 2**16, "augmented Lagrangian"),
    ],
)
def test_the_linear_methods(shape, C, memory, step, epsilon):
    problem = lopsided(*rows(*shape), C=C, epsilon=epsilon)
    name, candidate = next(linear.candidates(problem, 1e-10, Budget(memory=memory)))
    assert name == step
    assert_optimal(problem, candidate)


@pytest.mark.parametrize("kernel", [dg.Linear(), dg.Polynomial(2), GAUSSIAN], ids=str)
def test_polish_pivoting_and_conditioning(kernel):
    X, y = rows(20, 2)
    problem = lopsided(3 * X, 100 * y, kernel=kernel, epsilon=5)
    assert_optimal(problem, pivot(problem, None, Budget()))
    scaled = conditioned(problem)
    assert scaled.unit > 1
    assert_optimal(problem, scaled.restore(polish(scaled.problem, np.zeros(20))))


def test_a_start_from_scores_is_at_each_side_of_the_box():
    problem = lopsided(np.eye(3), [0, 0, 1], C=2)
    assert multipliers_from_scores(problem, np.array([-1.0, 1, 1])).tolist() == [18, -2, 0]


@pytest.fixture(params=["tiles", "its own function"])
def way_to_kernel(request, monkeypatch):
    if request.param == "its own function":
        for module in (solver, neighbours):
            monkeypatch.setattr(module, "kernel_form", lambda problem: None)


@pytest.mark.usefixtures("way_to_kernel")
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_decomposition_within_a_memory_that_cannot_hold_the_kernel(layout, monkeypatch):
    (X, y), sizes, gram = rows(1500, 3), [0], Problem.gram

    def watched(*arguments):
        sizes.append((block := gram(*arguments)).size)
        return block

    problem = lopsided(layout(X), y, kernel=GAUSSIAN, epsilon=0)
    monkeypatch.setattr(Problem, "gram", watched)
    _, candidate = next(decomposition.candidates(problem, 1e-9, Budget(memory=2**22)))
    assert 8 * max(sizes) <= 2**22
    assert_optimal(problem, candidate)


@pytest.mark.usefixtures("way_to_kernel")
def test_neighbours():
    problem, once = lopsided(*rows(600, 3), kernel=GAUSSIAN, C=5), np.ones(600)
    with Team() as team:
        family = neighbours.Neighbours(problem, 1e-9, team)
        near = family.solve(4, once, None)
        point = family.solve(5, once, near, near.scaled(5 / 4))
    assert_optimal(problem, Candidate(family.beta(point)))
