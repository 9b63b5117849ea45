"""The solver against the energy written out as sparse float64 matrices."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import spsolve

from dsr_ros import DsrError, Refinement
from dsr_ros.compute.backend import kernel
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import store
from dsr_ros.pipeline import operators
from dsr_ros.pipeline.solver import Solver


@kernel
def store_diagonal(y, x, system, result):
    store(result, y, x, operators.diagonal(system, y, x))


class Problem:
    def __init__(self, seed, shape, refinement, guided=True):
        rng = np.random.default_rng(seed)
        y, x = np.indices(shape)
        step = x + 0.5 * y > rng.uniform(0, shape[1])
        self.start = (60 + 40 * step + 0.3 * y + rng.normal(0, 1.5, shape)).astype(np.float32)
        self.start[rng.random(shape) < 0.1] = np.nan
        grey = (70 * step + rng.uniform(0, 40, shape)).astype(np.float32)
        self.guide = grey if guided else self.start
        self.plane_residual = rng.uniform(0, 4, shape).astype(np.float32)
        self.active = np.isfinite(self.start) & (self.plane_residual >= refinement.edge)
        self.refinement, self.d0 = refinement, np.nan_to_num(self.start).astype(float).ravel()
        self.a, self.p = self._matrices()

    def _matrices(self):
        size, index = self.start.size, np.arange(self.start.size).reshape(self.start.shape)
        depth, guide = self.start.astype(float).ravel(), self.guide.astype(float).ravel()
        a, p = sparse.lil_matrix((size, size)), sparse.lil_matrix((2 * size, size))
        for y, x in zip(*np.nonzero(self.active), strict=True):
            u, window = index[y, x], index[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4].ravel()
            window = window[np.isfinite(depth[window])]
            sd = max(depth[window].std(), 0.1) * self.refinement.depth_spread
            si = max(guide[window].std(), 2.0) * self.refinement.color_spread
            others = window[window != u]
            weights = np.exp(-((depth[others] - depth[u]) ** 2) / (2 * sd**2))
            weights *= np.exp(-((guide[others] - guide[u]) ** 2) / (2 * si**2))
            weights /= weights.sum() + 1e-6
            a[u, others], a[u, u] = -weights, weights.sum()
        for axis, (first, second) in enumerate(
            ((index[:, :-1], index[:, 1:]), (index[:-1], index[1:]))
        ):
            for u, v in zip(first.flat, second.flat, strict=True):
                if np.isfinite(depth[u] + depth[v]) and self.active.flat[[u, v]].any():
                    p[2 * u + axis, u], p[2 * u + axis, v] = -1, 1
        return a.tocsr(), p.tocsr()

    def hessian(self, last):
        r = self.refinement
        w = sparse.diags(r.variation / np.maximum(np.abs(self.p @ last), r.smoothing))
        return sparse.eye(last.size) + 2 * r.affinity * self.a.T @ self.a + self.p.T @ w @ self.p

    def direct_round(self, last):
        h, free, result = self.hessian(last).tocsr(), self.active.ravel(), self.d0.copy()
        if free.any():
            result[free] += spsolve(h[free][:, free].tocsc(), (self.d0 - h @ self.d0)[free])
        return result

    def energy(self, depth):
        r, jumps = self.refinement, np.abs(self.p @ depth)
        huber = np.where(jumps < r.smoothing, (jumps**2 / r.smoothing + r.smoothing) / 2, jumps)
        fit = np.sum((depth - self.d0) ** 2) / 2
        return fit + r.affinity * np.sum((self.a @ depth) ** 2) + r.variation * huber.sum()

    def solve(self, **changes):
        self.backend = backend = CpuBackend()
        self.solver = Solver(
            backend, backend.constant(self.start, np.nan), backend.constant(self.plane_residual), 1
        )
        self.guide_plane = backend.constant(self.guide)
        for step in self.solver.steps(self.guide_plane, replace(self.refinement, **changes)):
            step()
        return np.nan_to_num(self.solver.start).astype(float).ravel()

    def apply(self, vector):
        """H v and v'H v, by the kernels, with the weights of the first round."""
        s, bind, r = self.solver, self.backend.bind, self.refinement
        v, total = self.backend.constant(vector.reshape(self.start.shape)), np.zeros((1, 1))
        s.start[...] = self.start
        operator, one = s.operator(self.guide_plane, r), np.ones((1, 1))
        bind(operators.forward, v.shape, *operator, v, total=total)()
        args = v, self.backend.plane(v.shape), operators.Fraction(one, one), 0
        bind(operators.backward, v.shape, *operator, *args, total=np.zeros((1, 1)))()
        diagonal = self.backend.plane(v.shape)
        bind(store_diagonal, v.shape, operator[1], diagonal)()
        product = np.where(self.active, -operator[1].own * diagonal, 0)
        return product.astype(float).ravel(), total.item()


refinements = st.builds(
    Refinement,
    affinity=st.sampled_from([0, 0.7, 3]),
    variation=st.sampled_from([0, 0.05, 0.7]),
    depth_spread=st.sampled_from([0.3, 1]),
    color_spread=st.sampled_from([1, 2]),
    edge=st.sampled_from([0, 1.5]),
)
shapes = st.tuples(st.integers(1, 12), st.integers(1, 19))
problems = st.builds(Problem, st.integers(0, 999), shapes, refinements, st.booleans())


@settings(max_examples=30)
@given(problems)
def test_each_converged_round_is_the_direct_solve(problem):
    last = problem.d0
    for rounds in (1, 2, 3):
        result = problem.solve(rounds=rounds, steps=40)
        np.testing.assert_allclose(result, problem.direct_round(last), atol=3e-3)
        last = result


@settings(max_examples=30)
@given(problems, st.integers(1, 5))
def test_the_smoothed_energy_never_rises(problem, steps):
    iterates = [problem.d0, *(problem.solve(rounds=n, steps=steps) for n in range(1, 5))]
    energies = np.array([problem.energy(depth) for depth in iterates])
    assert (np.diff(energies) <= 1e-5 * energies[0] + 1e-6).all()


@settings(max_examples=30)
@given(problems)
def test_the_adjoint_identity_holds(problem):
    """H v comes from A and then A's transpose, but v'H v from A alone."""
    problem.solve(rounds=1)
    u, v = np.random.default_rng(0).normal(size=(2, problem.d0.size)) * problem.active.ravel()
    (hu, _), (hv, curvature) = problem.apply(u), problem.apply(v)
    assert v @ hv == pytest.approx(curvature, rel=1e-4)
    assert u @ hv == pytest.approx(hu @ v, abs=1e-4 * curvature + 1e-5)
    expected = problem.hessian(problem.d0) @ v * problem.active.ravel()
    np.testing.assert_allclose(hv, expected, atol=5e-3)


def test_the_default_steps_get_most_of_the_way():
    problem = Problem(1, (24, 24), Refinement())
    start, best = problem.energy(problem.d0), problem.energy(problem.solve(rounds=20, steps=20))
    assert problem.energy(problem.solve()) - best < 0.05 * (start - best)


@pytest.mark.parametrize(
    "bad", [{"rounds": 0}, {"steps": 1.5}, {"affinity": -1}, {"variation": np.nan}, {"edge": "1"}]
)
def test_bad_settings_are_named(bad):
    with pytest.raises(DsrError, match=next(iter(bad))):
        Refinement(**bad)
