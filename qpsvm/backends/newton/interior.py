"""A primal-dual interior-point method, with Mehrotra's predictor and corrector.

Each finite bound has a slack s > 0 and a multiplier z > 0. Newton's method is applied to

    Zw + linear + diagonal c + Eᵀb = z_lower − z_upper,   w = Zᵀc,   Ec = totals,   sz = μ

while μ is driven to zero. Only the bounds hold from the start.
"""

from typing import Any, NamedTuple

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.backends.newton.proximal import Rounds
from qpsvm.backends.newton.run import EPSILON, Run
from qpsvm.backends.newton.systems import Solver, System

_MOST_STEPS = 300  # far more than a solvable problem takes
_TO_BOUNDARY = 0.995  # the share of the way to the nearest bound that a step may go
_FIRST_FINISH = 1e-6  # the mean violation at which it is clear which variables are on a bound
_NEXT_FINISH = 1e-2  # after a finish that fails, the violation must fall by this factor
_LAST_FINISH = 1e-15  # and nothing is left to gain below this one
# α falls a hundredfold a step but rises slowly, so it starts as far out as float64 has any use for:
# the middle of its box, up to this many times 1/K.
_WIDEST_START = 1e13
_FINISH_STEPS = 12  # a finish that needs more was begun too early
_DIVERGED = 1e20  # α K this large leaves f no correct digit, and will not come back
_FINISH_SIGMA = 1e2  # a multiplier of a hundredth of the unit sends a typical α to its bound


def follow_path(run: Run, system: System) -> None:
    """Step until the proximal method can finish, the budget ends or float64 does."""
    point = _Point(run, system)
    goal = _FIRST_FINISH
    for _ in range(_MOST_STEPS):
        if not run.may_step() or not point.advance():
            break
        quadratic = system.inner(point.w, point.w, point.f)
        violation, unit, size = point.measure(quadratic)
        run.report(point.c, quadratic, violation)
        if violation <= goal:
            sigma = _FINISH_SIGMA * size / unit
            Rounds(run, system, run.signed, point.c.copy(), point.w, point.b, sigma).converge(
                _FINISH_STEPS
            )
            goal = _NEXT_FINISH * violation
            if run.certified or goal < _LAST_FINISH:
                break
        if run.problem.model.hard_margin and size * point.scale > _DIVERGED * unit:
            break  # α grows without end, and rounding has swallowed the margin
    if not run.done:
        run.offer(point.c)


class _Step(NamedTuple):
    c: Floats
    w: Floats
    b: Floats
    s: Floats
    z: Floats


class _Point:
    """The iterate. `s` and `z` have a row for the lower bounds and one for the upper."""

    def __init__(self, run: Run, system: System) -> None:
        problem = self.problem = run.problem
        self.system, self.signed = system, run.signed
        _, group, linear, lower, upper, _, totals = self.signed
        self.places = group * problem.n_samples + self.signed.sample
        self.moves = lower < upper
        bounds = np.stack([lower, upper])
        self.present = (np.isfinite(bounds) & self.moves).astype(np.float64)
        self.sign = self.present * [[1.0], [-1.0]]
        self.scale = run.scale

        force = float(np.abs(linear).mean())
        natural = force / self.scale + float(np.abs(totals).max()) or 1.0
        depth = np.minimum((upper - lower) / 2, _WIDEST_START * natural)
        self.c = np.clip(0.0, lower + depth, upper - depth)
        self.negligible = min(natural, float(depth.max())) / len(group) or 1.0
        self.s = np.where(self.present, self.sign * (self.c - np.where(self.present, bounds, 0)), 1)
        force = force or self.scale * float(np.linalg.norm(self.c)) or 1.0
        self.z = self.present * force * depth / self.s
        self.f, self.b = np.zeros(problem.n_samples), np.zeros(len(totals))
        self.w = system.lift(self.f.copy())
        self.infeasible = 1.0  # the share of the start's residuals that is left

    def gradient(self) -> Floats:
        return self.f[self.signed.sample] + self.signed.linear + self.b[self.signed.group]

    def measure(self, quadratic: float) -> tuple[float, float, float]:
        """The mean violation, weighted by α and in the model's unit; the unit; a typical α."""
        sizes = np.abs(self.c) + self.negligible
        total = float(sizes.sum())
        unit = abs(self.problem.model.unit(self.b, quadratic))
        if self.problem.model.unit_can_vanish:
            unit += 1e3 * EPSILON * self.scale * total
        violation = max(float(np.vdot(self.s, self.z)) / total / unit, self.infeasible)
        return violation, unit, float(sizes / total @ sizes)

    def advance(self) -> bool:
        """Take one step, unless float64 allows none."""
        s, z, diagonal = self.s, self.z, self.signed.diagonal
        h = self.moves / ((z / s).sum(axis=0) + diagonal + EPSILON * self.scale)
        shape = len(self.b), len(self.f)
        table: Any = np.bincount(self.places, h, shape[0] * shape[1]).reshape(shape)
        solve = self.system.factor(table, 1.0)
        gradient = self.gradient() + diagonal * self.c

        step = self._direction(solve, h, gradient, np.zeros_like(s))
        if gap := float(np.vdot(s, z)):
            t = min(1.0, self._longest(step))
            centring = (float(np.vdot(s + t * step.s, z + t * step.z)) / gap) ** 3
            target = self.present * (centring * gap / self.present.sum()) - t * step.s * step.z
            step = self._direction(solve, h, gradient, target)
        t = min(1.0, _TO_BOUNDARY * self._longest(step))
        if not (t > 0 and np.isfinite(step.c).all()):
            return False
        self.c, self.w, self.b = self.c + t * step.c, self.w + t * step.w, self.b + t * step.b
        self.s, self.z, self.f = s + t * step.s, z + t * step.z, self.system.values(self.w)
        self.infeasible *= 1 - t
        return True

    def _direction(self, solve: Solver, h: Floats, gradient: Floats, target: Floats) -> _Step:
        """The Newton step towards sz = target."""
        signed, system = self.signed, self.system
        wanted = target / self.s
        alone = h * ((self.sign * wanted).sum(axis=0) - gradient)  # Δc if w and b stood still
        ahead = self.c + alone
        g = system.lift(self.problem.by_sample(ahead)) - self.w
        w, b = solve(g, np.bincount(signed.group, ahead) - signed.totals)
        f = system.values(w)
        c = alone - h * (f[signed.sample] + b[signed.group])
        s = self.sign * c
        return _Step(c, w, b, s, wanted - self.z * (1 + s / self.s))

    def _longest(self, step: _Step) -> float:
        """The step length at which the first slack or multiplier reaches zero."""
        fastest = min((step.s / self.s).min(), (step.z / (self.z + (1 - self.present))).min())
        return -1 / fastest if fastest < 0 else np.inf
