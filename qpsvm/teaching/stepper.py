"""SMO one step at a time. The pair and the step come from the solver's own code."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from qpsvm import display, memory
from qpsvm.arrays import Floats, as_number, as_vector
from qpsvm.backends.smo.step import Block, optimise, two_variable_step
from qpsvm.certificate import Assessment, Certificate, assess
from qpsvm.cleanup import feasible_alpha
from qpsvm.errors import InputError, SolverError
from qpsvm.kernels import products
from qpsvm.kernels.points import Points
from qpsvm.problem import DualProblem
from qpsvm.result import Attempt, Result
from qpsvm.solving import raise_if_failed
from qpsvm.status import Status

if TYPE_CHECKING:
    import pandas as pd

_MOST_STEPS = 20_000  # a few seconds of stepping; a class's examples take some hundreds
_FLAT = 1e-24  # stands for a curvature that is not positive, which sends the step to a bound


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One step: dᵢαᵢ rises by t and dⱼαⱼ falls by t, which keeps their equality.

    v is minus the gradient of the QP in d∘α. Along t the dual gains slope·t − ½ curvature·t².
    """

    stepper: "SMOStepper"
    number: int  # from 1
    i: int
    j: int
    chosen: bool  # by the solver, and not by hand
    v: tuple[float, float]  # at i and j, before the step
    hessian: Floats  # the pair's 2×2 of K, with the problem's diagonal
    slope: float  # vᵢ − vⱼ
    curvature: float  # Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ
    segment: tuple[float, float]  # the t that keep both variables in their box
    before: tuple[float, float]  # αᵢ and αⱼ
    after: tuple[float, float]
    certificate: Certificate  # after the step

    @property
    def unclipped(self) -> float:
        """The t at the top of the parabola. Without positive curvature there is no top."""
        if self.curvature > 0:
            return self.slope / self.curvature
        return math.inf if self.slope else 0.0

    @property
    def t(self) -> float:
        return min(self.unclipped, self.segment[1])

    @property
    def clipped(self) -> bool:
        return self.unclipped > self.segment[1]

    @property
    def gain(self) -> float:
        """How much the dual objective rose."""
        scale, t = self.stepper.problem.model.objective_scale, self.t
        return scale * t * (self.slope - self.curvature * t / 2)

    @property
    def result(self) -> Result:
        """The model as it stood after this step."""
        return self.stepper.result_after(self.number)

    def __repr__(self) -> str:
        i, j, found, d = self.i, self.j, self.certificate, self.stepper.problem.d
        why_i = why_j = "chosen by hand"
        if self.chosen:
            why_i = "the largest v among those whose dα can rise"
            why_j = "of those whose dα can fall, the best promise, slope² / curvature"
        top = f"slope / curvature = {self.slope:.4g} / {self.curvature:.4g} = {self.unclipped:.4g}"
        if self.curvature <= 0:
            top = f"none, since the curvature is {self.curvature:.4g}"
        lines = {
            f"step {self.number}": f"the pair i = {i}, j = {j}",
            "why i": f"v[{i}] = {self.v[0]:.4g}: {why_i}",
            "why j": f"v[{j}] = {self.v[1]:.4g}: {why_j}",
            "segment": f"α[{i}] = {self.before[0]:.4g} {'+' if d[i] > 0 else '−'} t, "
            f"α[{j}] = {self.before[1]:.4g} {'−' if d[j] > 0 else '+'} t, "
            f"for {self.segment[0]:.4g} ≤ t ≤ {self.segment[1]:.4g}",
            "optimum": top + (f"; clipped to {self.t:.4g}" if self.clipped else "; in the box"),
            "new α": f"α[{i}] = {self.after[0]:.4g}, α[{j}] = {self.after[1]:.4g}",
            "objective": f"dual {found.dual_objective:.6g} (up {self.gain:.4g}), "
            f"primal {found.primal_objective:.6g}, gap {found.gap:.3g}",
            "KKT violation": f"{found.kkt_violation:.3g} (tol {self.stepper.tol:g})",
        }
        return display.as_lines(lines)


class SMOStepper:
    """SMO on any problem, a step per call. Iterate over it for the steps that remain.

    All variables form one block, so it holds the whole of K. `steps` is the history.
    """

    def __init__(self, problem: DualProblem, tol: float = 1e-3, *, start: Any = None) -> None:
        if not isinstance(problem, DualProblem):
            raise InputError(
                f"SMOStepper takes a problem, such as svc_problem(X, y), not {type(problem)}."
            )
        self.problem, self.tol = problem, as_number(tol, "tol", above=0)
        self.steps: list[Step] = []
        size = problem.n_variables
        memory.require(8.0 * size * size, "Stepping with the whole kernel matrix")
        self._K = np.empty((size, products.padded(size)))
        products.fill_block(self._K, problem.points, problem.sample, problem.points, problem.sample)
        # The solver centres a linear kernel, which shifts every v alike. A step reports v as a
        # calculation by hand would give it.
        self._as_given = Points.of(problem.kernel, problem.X)
        alpha = as_vector(0.0 if start is None else start, "start", size)
        self._start = feasible_alpha(problem, problem.d * alpha)
        self._now = assess(problem, self._start)
        self._seconds, self._indefinite_from = [0.0], math.inf

    @property
    def done(self) -> bool:
        """Whether the certificate holds at `tol`."""
        return self._now.certificate.holds(self.tol)

    @property
    def result(self) -> Result:
        """The model as it stands. Its status is "max_iter" until the stepper is done."""
        return self._result(self._now, len(self.steps))

    def result_after(self, count: int) -> Result:
        """The model after so many of the steps taken. 0 is the start."""
        if not (isinstance(count, Integral) and 0 <= count <= len(self.steps)):
            raise InputError(f"count must be from 0 to {len(self.steps)}, the steps taken so far.")
        alpha = self._start.copy()
        for step in self.steps[:count]:
            alpha[[step.i, step.j]] = step.after
        return self._result(assess(self.problem, alpha), count)

    def step(self, pair: tuple[int, int] | None = None) -> Step | None:
        """Take the solver's next step, or None if it is done. Or step on a `pair` of your own."""
        if pair is None and self.done:
            return None
        began, problem, signed, K = time.perf_counter(), self.problem, self.problem.signed, self._K
        before = self._now.alpha
        coef = problem.d * before
        v = -(self._now.values[signed.sample] + signed.linear + signed.diagonal * coef)
        i, j = self._solver_step(coef, v) if pair is None else self._ordered(pair, v)
        slope = float(v[i] - v[j])
        curvature = float(K[i, i] + K[j, j] - 2 * K[i, j] + signed.diagonal[[i, j]].sum())
        c_i, c_j = problem.d[[i, j]] * before[[i, j]]
        back = max(signed.lower[i] - c_i, c_j - signed.upper[j])
        forth = min(signed.upper[i] - c_i, c_j - signed.lower[j])
        if curvature <= 0 < slope and forth == math.inf:
            raise self._failure(f"can raise the dual without end on the pair {i}, {j}")
        if pair is not None:
            coef[i], coef[j] = two_variable_step(
                c_i, c_j, signed.upper[i], signed.lower[j], slope, max(curvature, _FLAT)
            )
        self._now = assess(problem, problem.d * coef + 0.0)
        rows = products.block(self._as_given, signed.sample[[i, j]], self._as_given, signed.sample)
        rows[[0, 1], [i, j]] += signed.diagonal[[i, j]]
        step = Step(
            self,
            len(self.steps) + 1,
            i,
            j,
            chosen=pair is None,
            v=_two(-rows @ (problem.d * before) - signed.linear[[i, j]], 0, 1),
            hessian=rows[:, [i, j]],
            slope=slope,
            curvature=curvature,
            segment=(float(back) + 0.0, float(forth) + 0.0),
            before=_two(before, i, j),
            after=_two(self._now.alpha, i, j),
            certificate=self._now.certificate,
        )
        self.steps.append(step)
        self._seconds.append(self._seconds[-1] + time.perf_counter() - began)
        return step

    def __iter__(self) -> Iterator[Step]:
        while step := self.step():
            yield step
            if step.number % _MOST_STEPS == 0 and not self.done:
                raise self._failure(f"is not done after {step.number:,} steps")

    def run(self, max_steps: int | None = None) -> "SMOStepper":
        """Step until done, or `max_steps` more times."""
        if max_steps is not None and not (isinstance(max_steps, Integral) and max_steps >= 0):
            raise InputError(f"max_steps must be a whole number from 0 up, not {max_steps!r}.")
        for _ in islice(self, max_steps):
            pass
        return self

    def table(self) -> "pd.DataFrame":
        """A row per step taken."""
        import pandas as pd

        own = ["number", "i", "j", "slope", "curvature", "t", "clipped"]
        certified = ["dual_objective", "primal_objective", "gap", "kkt_violation"]
        rows = [
            [getattr(step, name) for name in own]
            + [getattr(step.certificate, name) for name in certified]
            for step in self.steps
        ]
        return pd.DataFrame(rows, columns=own + certified).set_index("number").rename_axis("step")

    def __repr__(self) -> str:
        state = "done" if self.done else "not done"
        return f"<SMOStepper, {state} after {len(self.steps):,} steps: {self.problem.describe()}>"

    def _solver_step(self, coef: Floats, v: Floats) -> tuple[int, int]:
        """Let the solver choose a pair and move it, in `coef`."""
        signed, groups = self.problem.signed, len(self.problem.b_eq)
        # The solver takes the equalities in turn from number 0, so the next one gets that number.
        turn = signed.group[self.steps[-1].i] + 1 if self.steps else 0
        group = (signed.group - turn) % groups
        block = Block(
            np.arange(len(coef)), coef, v, signed.lower, signed.upper, signed.diagonal, group
        )
        start = coef.copy()
        taken, i, j, indefinite = optimise(self._K, block, groups, self.tol * self._now.unit / 2, 1)
        if not taken or np.array_equal(start, coef):
            raise self._failure("has no step left that float64 can take")
        if indefinite:
            self._indefinite_from = min(self._indefinite_from, len(self.steps) + 1)
        return i, j

    def _ordered(self, pair: Any, v: Floats) -> tuple[int, int]:
        """The caller's pair, with the variable that wants to rise first."""
        valid = range(len(v))
        if np.shape(pair) != (2,) or pair[0] == pair[1] or not all(k in valid for k in pair):
            raise InputError(f"pair must be two different numbers from 0 to {len(v) - 1}.")
        i, j = map(int, pair)
        if self.problem.group[i] != self.problem.group[j]:
            raise InputError(f"Variables {i} and {j} are in different equalities: pair within one.")
        return (i, j) if v[i] >= v[j] else (j, i)

    def _failure(self, what: str) -> SolverError:
        cure = "Use a larger tol, or qpsvm.solve."
        if self.problem.model.hard_margin:
            cure = "If the classes cannot be separated, α grows for ever: use a finite C."
        violation = self._now.certificate.kkt_violation
        return SolverError(
            f"SMO {what}, at a KKT violation of {violation:.2g}. {cure}", self.result
        )

    def _result(self, found: Assessment, count: int) -> Result:
        status = Status.MAX_ITER
        if found.certificate.holds(self.tol):
            convex = self.problem.kernel.taken_as_convex and count < self._indefinite_from
            status = Status.OPTIMAL if convex else Status.STATIONARY
        seconds = self._seconds[count]
        attempts = (Attempt(self.tol, "", found.alpha, count, seconds),)
        reason = f"stepped {count:,} times"
        result = Result(
            self.problem, found, status, self.tol, "smo", reason, attempts, {"total": seconds}, {}
        )
        raise_if_failed(result)  # a ν that leaves no margin
        return result


def _two(values: Floats, i: int, j: int) -> tuple[float, float]:
    return float(values[i]) + 0.0, float(values[j]) + 0.0
