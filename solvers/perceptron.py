"""The perceptron learning algorithm and the pocket algorithm, with any kernel."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import sparse

from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget


class Perceptron:
    """From w = 0 and b = 0, a correction on row n adds yₙzₙ to w and yₙ to b."""

    def __init__(self, problem: Problem, memory: int) -> None:
        self.problem, self.updates = problem, 0
        self.beta, self.scores = np.zeros((2, problem.n_samples))
        self.w, self.b = np.zeros(problem.n_features) if problem.is_linear else None, 0.0
        self._column: Callable[[int], Array] = lru_cache(memory // (8 * problem.n_samples))(
            lambda n: problem.gram(slice(None), slice(n, n + 1))[:, 0] + 1
        )

    def mistakes(self) -> Array:
        """A mask. A score of exactly 0 is a mistake."""
        return ~(self.problem.y * self.scores > 0)

    def correct(self, n: int) -> None:
        X, label = self.problem.X, self.problem.y[n]
        self.beta[n] += label
        self.b, self.updates = self.b + label, self.updates + 1
        if self.w is None:
            self.scores += label * self._column(n)
        else:
            self.w = self.w + label * (dense(X[n : n + 1])[0] if sparse.issparse(X) else X[n])
            self.scores = X @ self.w + self.b

    def state(self) -> tuple[Array, Array | None, float]:
        """β, w and b as they are now."""
        return self.beta.copy(), self.w, float(self.b)


def pla(walk: Perceptron, seed: int, most: int, budget: Budget) -> tuple[Array, Array | None, float]:
    """Go round the rows in one seeded order, correcting each mistake, until none is left."""
    order, place = np.random.default_rng(seed).permutation(len(walk.beta)), 0
    while walk.updates < most and not budget.spent():
        wrong = np.flatnonzero(walk.mistakes()[order])
        if not len(wrong):
            break
        place = wrong[np.searchsorted(wrong, place) % len(wrong)] + 1
        walk.correct(int(order[place - 1]))
    return walk.state()


def pocket(walk: Perceptron, seed: int, most: int, budget: Budget) -> tuple[Array, Array | None, float]:
    """Correct random mistakes, each as likely as it is heavy, and keep the w whose mistakes weigh least."""
    random, weights = np.random.default_rng(seed), walk.problem.weights
    best, least = walk.state(), np.inf
    while True:
        wrong = np.flatnonzero(walk.mistakes())
        running = np.cumsum(weights[wrong])
        if (total := running[-1] if len(wrong) else 0.0) < least:
            best, least = walk.state(), total
        if not len(wrong) or walk.updates >= most or budget.spent():
            return best
        walk.correct(int(wrong[np.searchsorted(running, random.random() * total)]))
