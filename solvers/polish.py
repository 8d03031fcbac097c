"""The active-set polish: from a solver's rough β to the optimum of the dual QP, to float64's last digits."""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve, svd

from dualgap.core.candidate import Candidate
from dualgap.core.numbers import Array, dense
from dualgap.core.problem import Problem
from dualgap.solvers.budget import Budget
from dualgap.solvers.qp import DualQP
from dualgap.verifier.intercept import intercept_range, middle
from dualgap.verifier.rounding.arithmetic import FLOAT, terms_of
from dualgap.verifier.rounding.products import accurate_dot

EPS = 2.0**-52
MAX_FLOPS = 2e11  # a start that needs more is too rough, and the next solver is the better cure


class _ThroughFeatures:
    """The quadratic term through centred features. w is carried along, since Xᵀβ would lose its digits."""

    def __init__(self, problem: Problem) -> None:
        X = dense(problem.X)
        self.balanced = problem.free_b
        self.Z = X - X.mean(axis=0) if self.balanced else X
        self.sizes = np.abs(self.Z)

    def restart(self, beta: Array) -> None:
        self.w = accurate_dot(self.Z.T, beta).astype(float)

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
        descends = np.abs(flat).max() > max(noise, 1e-10 * np.abs(residual).max())
        if descends and rank + self.balanced < len(rows):
            self.w_step = np.zeros_like(self.w)
            return flat - U[:, :rank] @ (U[:, :rank].T @ flat), 0.0
        self.w_step = (along / sigma[:rank]) @ Vt[:rank]
        return U[:, :rank] @ (along / sigma[:rank] ** 2), float(self.w_step @ self.w_step)

    def advance(self, length: float) -> None:
        self.w = self.w + length * self.w_step

    def candidate(self, beta: Array) -> Candidate:
        return Candidate(beta, w=self.w)


class _ThroughKernel:
    """The quadratic term through K + diag(ridge)."""

    def __init__(self, problem: Problem, qp: DualQP, K: Array | None) -> None:
        if K is None:
            K = problem.kernel.less_constant(problem.X) if qp.balanced else np.array(problem.gram())
            K[np.diag_indices_from(K)] += qp.ridge
        self.balanced, self.K, self.sizes = qp.balanced, K, K if K.min() >= 0 else np.abs(K)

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


def polish(
    problem: Problem, beta: Array, budget: Budget | None = None, K: Array | None = None
) -> Candidate | None:
    """The best point reached from `beta`; None if the dual seems unbounded or the numbers overflow.

    `K` is the kernel matrix with the ridge on its diagonal, for a caller that has it.
    """
    with np.errstate(all="ignore"):
        try:
            candidate = _Polish(problem, beta, K).run(budget or Budget())
        except (LinAlgError, OverflowError, ValueError):
            return None
    parts = [] if candidate is None else [candidate.beta, candidate.w]
    return candidate if all(part is None or np.isfinite(part).all() for part in parts) else None


class _Polish:
    """Minimises −D over a face, drops the multipliers that meet a bound, and frees those that violate."""

    def __init__(self, problem: Problem, beta: Array, K: Array | None) -> None:
        self.problem, self.balanced = problem, problem.free_b
        self.qp = qp = DualQP.of(problem)
        through_features = problem.is_linear and not qp.ridge.any() and problem.n_features <= 5000
        self.quadratic = _ThroughFeatures(problem) if through_features else _ThroughKernel(problem, qp, K)
        self.beta = qp.feasible(self._guessed(np.clip(beta, qp.lower, qp.upper)))
        self.quadratic.restart(self.beta)
        self.side, self.free = np.where(self.beta > 0, 1.0, -1.0), qp.is_free(self.beta)

    def _guessed(self, beta: Array) -> Array:
        """A first guess of the active set: close to a bound, and pushed towards it."""
        self.quadratic.restart(beta)
        scores, _ = self.quadratic.scores(beta)
        b = middle(*intercept_range(self.problem, terms_of(self.problem, FLOAT), scores))
        size, cap, scale = np.abs(beta), np.abs(self.qp.bound(beta)), np.abs(beta).max()
        push = np.sign(beta) * (self.problem.y - scores - b) - self.qp.epsilon
        near = scale * np.clip(np.abs(push) / (np.ptp(self.problem.y) or 1.0), 1e-9, 1e-2)
        size = np.where(size <= np.where(push < 0, near, 1e-9 * scale), 0, size)
        return np.sign(beta) * np.where((size > 0) & (push > 0) & (cap - size <= near), cap, size)

    def run(self, budget: Budget) -> Candidate | None:
        flops, last_size = 0.0, np.inf
        for _ in range(200 + 20 * len(self.beta)):
            rows = np.flatnonzero(self.free)
            flops += self.quadratic.flops(len(rows)) + 1e6
            if flops > MAX_FLOPS or budget.spent():
                break
            scores, magnitude = self.quadratic.scores(self.beta)
            residual = self.qp.target - scores
            noise = 4 * EPS * (magnitude + np.abs(self.qp.target) + self.qp.epsilon)
            slopes = residual[rows] - self.qp.epsilon * self.side[rows]
            b = slopes.mean() if self.balanced and len(rows) else 0.0
            size = np.abs(slopes - b).max(initial=0)
            if len(rows) and noise[rows].max() / 8 < size < last_size / 2:
                length = self._step(rows, slopes - b, noise[rows].max())
                if length == np.inf:
                    return None
                last_size = size if self.free.sum() == len(rows) else np.inf
            elif self._release(residual - b, noise + noise[rows].max(initial=0) + 2 * size):
                last_size = np.inf
            else:
                break
        return self.quadratic.candidate(self.qp.snapped(self.beta))

    def _step(self, rows: Array, residual: Array, noise: float) -> float:
        step, curvature = self.quadratic.direction(rows, residual, noise)
        slope = float(step @ residual)
        if not slope > 0:
            return 0.0
        low, high = self.qp.piece(rows, self.side[rows] > 0)
        stop = np.where(step > 0, high, low)
        limits = np.where(step == 0, np.inf, np.abs((stop - self.beta[rows]) / step))
        length = min(slope / curvature if curvature else np.inf, limits.min())
        if length < np.inf:
            blocked = limits <= length
            self.beta[rows] = np.where(blocked, stop, np.clip(self.beta[rows] + length * step, low, high))
            self.free[rows[blocked]] = False
            self.quadratic.advance(length)
        return length

    def _release(self, residual: Array, noise: Array) -> bool:
        """Free the fixed multipliers with the worst violations; False if there is none."""
        beta, fixed = self.beta, ~self.free
        right, left = self.qp.slopes(beta, residual)
        up, down = np.where(fixed, right, -np.inf), np.where(fixed, -left, -np.inf)
        if self.balanced and fixed.all():  # nothing pins b, so share the violation between both sides
            shift = (up.max() - down.max()) / 2
            if not np.isfinite(shift):
                return False
            up, down = up - shift, down + shift
        most = max(1, int(self.free.sum()) // 4)
        count = self.free.sum()
        for direction, violations in ((1.0, up), (-1.0, down)):
            rows = np.argsort(-violations)[:most]
            rows = rows[violations[rows] > noise[rows]]
            self.free[rows] = True
            self.side[rows] = np.where(beta[rows] == 0, direction, np.sign(beta[rows]))
        return bool(self.free.sum() > count)


def multipliers_from_scores(problem: Problem, f: Array) -> Array:
    """A start for the polish from a primal point alone: β at its bound where a loss is paid, else 0."""
    loss, y, C = problem.loss, problem.y, problem.costs
    if loss.smooth:
        return -C * loss.derivative(y, f)
    (below, above), (lower, upper) = loss.kinks(y), loss.domain(y, C)
    width = 1e-4 * (np.ptp(y) or 1.0)
    if loss.hard:  # its box has no end, and any size will do
        lower, upper = -C, C
    return upper * np.clip((below - f) / width + 0.5, 0, 1) + lower * np.clip((f - above) / width + 0.5, 0, 1)
