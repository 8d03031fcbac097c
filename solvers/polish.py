"""The active-set polish: from a solver's rough β to the optimum of the dual QP, to float64's last digits."""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve, svd

from dualgap.core.candidate import Candidate
from dualgap.core.kernels import Gaussian
from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.verifier.bounds import feasible
from dualgap.verifier.intercept import intercept_range, middle
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of

EPS = 2.0**-52
MAX_FLOPS = 2e11  # a start that needs more is too rough, and the next solver is the better cure


class _Features:
    """The quadratic term through centred features. w is carried along, since Xᵀβ would lose its digits."""

    def __init__(self, problem: Problem) -> None:
        X = dense(problem.X)
        self.balanced = problem.free_b
        self.Z = X - X.mean(axis=0) if self.balanced else X
        self.sizes = np.abs(self.Z)

    def restart(self, beta: Array) -> None:
        self.w = (beta.astype(np.longdouble) @ self.Z).astype(float)

    def scores(self, beta: Array) -> tuple[Array, Array]:
        """wᵀzₙ, and the size of the terms behind each."""
        return self.Z @ self.w, self.sizes @ np.abs(self.w)

    def flops(self, free: int) -> float:
        N, d = self.Z.shape
        return 20 * free * d * min(free, d) + 20 * N * d

    def direction(self, rows: Array, residual: Array, noise: float) -> tuple[Array, float]:
        """Newton's step on the free rows, or a direction without curvature if one descends; its curvature."""
        block = self.Z[rows] - self.Z[rows].mean(axis=0) if self.balanced else self.Z[rows]
        U, sigma, Vt = svd(block, full_matrices=False, lapack_driver="gesvd")
        rank = int((sigma > sigma[0] * EPS * max(block.shape)).sum())
        along = U[:, :rank].T @ residual
        flat = residual - U[:, :rank] @ along
        if rank + self.balanced < len(rows) and np.abs(flat).max() > max(
            noise, 1e-10 * np.abs(residual).max()
        ):
            self.w_step = np.zeros_like(self.w)
            return flat - U[:, :rank] @ (U[:, :rank].T @ flat), 0.0
        self.w_step = (along / sigma[:rank]) @ Vt[:rank]
        return U[:, :rank] @ (along / sigma[:rank] ** 2), float(self.w_step @ self.w_step)

    def advance(self, length: float) -> None:
        self.w = self.w + length * self.w_step

    def candidate(self, beta: Array) -> Candidate:
        return Candidate(beta, w=self.w)


class _Gram:
    """The quadratic term through K, plus I/(2C) for a squared loss."""

    def __init__(self, problem: Problem) -> None:
        self.balanced = problem.free_b
        if isinstance(problem.kernel, Gaussian) and self.balanced:
            exponent = problem.kernel.exponent(problem.X, problem.X)
            # With Σβ = 0 a constant in K changes nothing, and for a small γ all of K's digits are in K − 1.
            self.K = np.expm1(exponent) if exponent.min() > -1 else np.exp(exponent)
        else:
            self.K = np.array(problem.gram())
        if problem.loss.squared:
            self.K[np.diag_indices_from(self.K)] += 1 / (2 * problem.costs)
        self.sizes = np.abs(self.K)

    def restart(self, beta: Array) -> None:
        pass

    def scores(self, beta: Array) -> tuple[Array, Array]:
        return self.K @ beta, self.sizes @ np.abs(beta)

    def flops(self, free: int) -> float:
        return free**3 / 3 + 40 * len(self.K) ** 2

    def direction(self, rows: Array, residual: Array, noise: float) -> tuple[Array, float]:
        """A slightly damped Newton step: on a singular block it runs along the null space to a bound."""
        block = self.K[np.ix_(rows, rows)]
        scale = np.abs(block).max() or 1.0
        if self.balanced:
            means = block.mean(axis=0)
            block = block - means - means[:, None] + (means.mean() + scale / len(rows))
        for damping in scale * EPS * 8.0 ** np.arange(1, 20):
            try:
                factor = cho_factor(block + damping * np.eye(len(rows)), check_finite=False)
            except LinAlgError:
                continue
            step = cho_solve(factor, residual, check_finite=False)
            step -= step.mean() if self.balanced else 0
            return step, max(float(step @ block @ step), 0.0)
        raise LinAlgError

    def advance(self, length: float) -> None:
        pass

    def candidate(self, beta: Array) -> Candidate:
        return Candidate(beta)


def polish(problem: Problem, beta: Array, budget: Budget | None = None) -> Candidate | None:
    """The best point reached from `beta`; None if the dual seems unbounded or the numbers overflow."""
    with np.errstate(all="ignore"):
        try:
            candidate = _ActiveSet(problem, beta).run(budget or Budget())
        except (LinAlgError, OverflowError, ValueError):
            return None
    parts = [] if candidate is None else [candidate.beta, candidate.w]
    return candidate if all(part is None or np.isfinite(part).all() for part in parts) else None


class _ActiveSet:
    """Minimises −D over a face, drops the multipliers that reach a bound, and frees those that violate."""

    def __init__(self, problem: Problem, beta: Array) -> None:
        self.problem, self.epsilon, self.balanced = problem, problem.epsilon, problem.free_b
        self.terms = terms_of(problem, FLOAT)
        self.low, self.high = self.terms.low, self.terms.high
        through_features = problem.is_linear and not problem.loss.squared and problem.n_features <= 5000
        self.quadratic = _Features(problem) if through_features else _Gram(problem)
        self.targets = problem.y - (np.median(problem.y) if self.balanced else problem.model.intercept)
        self.beta = feasible(self.terms, self._snapped(np.clip(beta, self.low, self.high)), self.balanced)
        self.quadratic.restart(self.beta)
        self.side = np.where(self.beta > 0, 1.0, -1.0)
        self.free = (self.beta != 0) & (self.beta > self.low) & (self.beta < self.high)

    def _snapped(self, beta: Array) -> Array:
        """A first guess of the active set: close to a bound, and pushed towards it."""
        self.quadratic.restart(beta)
        scores, _ = self.quadratic.scores(beta)
        b = middle(*intercept_range(self.problem, self.terms, scores))
        size, cap, scale = np.abs(beta), np.where(beta > 0, self.high, -self.low), np.abs(beta).max()
        push = np.sign(beta) * (self.problem.y - scores - b) - self.epsilon
        reach = scale * np.clip(np.abs(push) / (np.ptp(self.problem.y) or 1.0), 1e-9, 1e-2)
        size = np.where(size <= np.where(push < 0, reach, 1e-9 * scale), 0, size)
        return np.sign(beta) * np.where((size > 0) & (push > 0) & (cap - size <= reach), cap, size)

    def run(self, budget: Budget) -> Candidate | None:
        flops, last_size = 0.0, np.inf
        for _ in range(200 + 20 * len(self.beta)):
            rows = np.flatnonzero(self.free)
            flops += self.quadratic.flops(len(rows)) + 1e6
            if flops > MAX_FLOPS or budget.spent():
                break
            scores, magnitude = self.quadratic.scores(self.beta)
            pull, noise = self.targets - scores, 4 * EPS * (magnitude + np.abs(self.targets) + self.epsilon)
            residual = pull[rows] - self.epsilon * self.side[rows]
            b = residual.mean() if self.balanced and len(rows) else 0.0
            size = np.abs(residual - b).max(initial=0)
            if len(rows) and noise[rows].max() / 8 < size < last_size / 2:
                length = self._step(rows, residual - b, noise[rows].max())
                if length == np.inf:
                    return None
                last_size = size if self.free.sum() == len(rows) else np.inf
            elif self._release(pull - b, noise + noise[rows].max(initial=0) + 2 * size):
                last_size = np.inf
            else:
                break
        near = 16 * EPS * np.abs(self.beta).max()  # a degenerate multiplier ends within ulps of its bound
        for bound in (0.0, self.low, self.high):
            self.beta = np.where(np.abs(self.beta - bound) <= near, bound, self.beta)
        return self.quadratic.candidate(self.beta)

    def _step(self, rows: Array, residual: Array, noise: float) -> float:
        step, curvature = self.quadratic.direction(rows, residual, noise)
        slope = float(step @ residual)
        if not slope > 0:
            return 0.0
        low, high = self.low[rows], self.high[rows]
        if self.epsilon:  # |β| has a kink at 0
            low, high = np.where(self.side[rows] > 0, 0, low), np.where(self.side[rows] > 0, high, 0)
        stop = np.where(step > 0, high, low)
        room = np.where(step == 0, np.inf, np.abs((stop - self.beta[rows]) / step))
        length = min(slope / curvature if curvature else np.inf, room.min())
        if length < np.inf:
            blocked = room <= length
            self.beta[rows] = np.where(blocked, stop, np.clip(self.beta[rows] + length * step, low, high))
            self.free[rows[blocked]] = False
            self.quadratic.advance(length)
        return length

    def _release(self, pull: Array, noise: Array) -> bool:
        """Free the fixed multipliers that most want to move; False if none does."""
        beta, fixed = self.beta, ~self.free
        up = np.where(fixed & (beta < self.high), pull - np.where(beta < 0, -1, 1) * self.epsilon, -np.inf)
        down = np.where(fixed & (beta > self.low), -pull - np.where(beta > 0, -1, 1) * self.epsilon, -np.inf)
        if self.balanced and fixed.all():  # nothing pins b, so share the violation between both sides
            shift = (up.max() - down.max()) / 2
            if not np.isfinite(shift):
                return False
            up, down = up - shift, down + shift
        most = max(1, int(self.free.sum()) // 4)
        count = self.free.sum()
        for direction, wish in ((1.0, up), (-1.0, down)):
            rows = np.argsort(-wish)[:most]
            rows = rows[wish[rows] > noise[rows]]
            self.free[rows] = True
            self.side[rows] = np.where(beta[rows] == 0, direction, np.sign(beta[rows]))
        return bool(self.free.sum() > count)


def multipliers_from_scores(problem: Problem, f: Array) -> Array:
    """A start for the polish from a primal point alone: β at its bound where a loss is paid, else 0."""
    loss, y, C = problem.loss, problem.y, problem.costs
    if loss.smooth:
        return -C * loss.slope(y, f)
    below, above = loss.kinks(y)
    width = 1e-4 * (np.ptp(y) or 1.0)
    return C * (np.clip((below - f) / width + 0.5, 0, 1) - np.clip((f - above) / width + 0.5, 0, 1))
