"""Random convex problems of nested atoms. Each is bounded, and strictly feasible at 0."""

import cvxpy as cp
import numpy as np


class RandomProblem:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.x, self.M = cp.Variable(3, name="x"), cp.Variable((2, 3), name="M")
        self.S, self.b = cp.Variable((3, 3), symmetric=True, name="S"), cp.Variable(name="b")
        self.parameters = []
        variables = [self.x, self.M, self.S, self.b]
        for variable in variables:
            variable.value = np.zeros(variable.shape)
        objective = self.weight() * self.scalar(2) + cp.sum(self.affine())
        inside = [self.scalar(1), self.convex(1)][: self.rng.integers(3)]
        constraints = [part <= np.round(part.value + 1) for part in inside]
        for variable in variables:
            if self.rng.random() < 0.5:
                objective += self.weight() * cp.sum_squares(variable)
            else:
                constraints += self.pick([variable >= -1, variable <= 1], [cp.abs(variable) <= 1])
        goal = self.pick(cp.Minimize(objective), cp.Maximize(-objective))
        self.cvxpy = cp.Problem(goal, constraints)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def constant(self, *shape, positive=False):
        values = self.rng.integers(1 if positive else -4, 5, size=shape) / 4
        name = f"c_{self.rng.integers(99)}"
        parameter = cp.Parameter(shape, name=name, value=values, nonneg=positive)
        self.parameters.append(parameter)
        return self.pick(cp.Constant(values), cp.Constant(values, name=name), parameter)

    def weight(self, *shape):
        return self.constant(*shape, positive=True)

    def affine(self):
        """Of three entries."""
        x, M, S, c = self.x, self.M, self.S, self.constant
        return self.pick(
            lambda: x,
            lambda: c(3, 3) @ x + c(3),
            lambda: cp.multiply(c(3), x @ c(3, 3).T + self.b),
            lambda: c(2) @ M - x / self.weight(3),
            lambda: (c(3, 2) @ M @ c(3, 3)) @ c(3),
            lambda: cp.diag(S) + cp.trace(c(3, 3) @ S) - cp.sum(M, axis=0),
            lambda: cp.hstack([M[:, 1], self.b]) - x[::-1] * c(),
            lambda: cp.diag(c(3)) @ c(3, 3) @ S[0] + x[[0, 0, 2]],
        )()

    def positive(self):
        """Affine, and positive at 0."""
        u = self.affine()
        return u + float(np.ceil(1 - u.value.min()))

    def convex(self, depth):
        """Of three entries."""
        if depth == 0:
            return self.affine()
        u = self.convex(depth - 1)
        return self.pick(
            lambda: cp.pos(u),
            lambda: cp.maximum(u, self.convex(depth - 1), self.constant(3)),
            lambda: cp.exp(u / 4),
            lambda: cp.logistic(u),
            lambda: cp.square(cp.pos(u)),
            lambda: cp.power(cp.pos(u), 1.5),
            lambda: cp.multiply(self.weight(3), u) + self.scalar(depth - 1),
            lambda: self.pick(cp.abs, cp.square, cp.huber, lambda v: v**4)(self.affine()),
            lambda: -self.pick(cp.log, cp.sqrt, cp.entr)(self.positive()),
            lambda: cp.inv_pos(self.positive()),
            lambda: cp.kl_div(self.positive(), self.pick(self.positive(), self.weight(3))),
            lambda: self.pick(cp.max, cp.log_sum_exp)(cp.vstack([u, self.affine()]), axis=0),
            lambda: cp.norm(self.constant(3, 2) @ self.M + 1, axis=1),
        )()

    def scalar(self, depth):
        u, root = self.convex(depth), self.rng.integers(-2, 3, size=(3, self.pick(2, 4)))
        return self.pick(
            lambda: self.weight(3) @ u,
            lambda: self.pick(cp.sum, cp.max, cp.log_sum_exp, lambda v: cp.sum_largest(v, 2))(u),
            lambda: cp.norm(cp.pos(u), self.pick(1, 2, 3, "inf")),
            lambda: cp.sum_squares(cp.pos(u)),
            lambda: cp.quad_form(self.affine(), cp.psd_wrap(root @ root.T / 4)) + cp.sum(u),
            lambda: cp.quad_over_lin(self.affine(), self.positive()[0]) - cp.geo_mean(self.positive()),
            lambda: self.pick(cp.lambda_max, cp.normNuc, cp.sigma_max)(self.S + cp.diag(self.affine())),
        )()
