"""How each model reads the answer of the one QP.

The QP's optimum has one multiplier per equality, its `offsets`. Where equality g holds for a
variable strictly inside its bounds, Σⱼ αⱼdⱼK(xᵢ, xⱼ) + offsets[g] = −dᵢqᵢ. A model says what
those multipliers mean (b, ρ, ε or R), and in which unit a violation of that equation is measured.
"""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from qpsvm.arrays import Floats


class Recovery(NamedTuple):
    """f(x) = scale × Σ αᵢdᵢK(xᵢ, x) + b + self_weight × K(x, x), and what else the model has."""

    b: float
    scale: float = 1.0
    self_weight: float = 0.0
    rho: float | None = None
    epsilon: float | None = None
    radius: float | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """A problem built directly: f is the kernel expansion plus b, and predicts itself."""

    name: str = "custom"
    parameters: dict[str, float] = field(default_factory=dict)
    y: Any = None  # the labels or targets, as given
    fixed_unit: float = 1.0

    task: ClassVar[str] = "regression"
    objective_scale: ClassVar[float] = 1.0  # the textbook's objective over the QP's
    unit_can_vanish: ClassVar[bool] = False

    @property
    def hard_margin(self) -> bool:
        return self.parameters.get("C") == math.inf

    def unit(self, offsets: Floats, quadratic: float) -> float:
        """What a violation is divided by. `quadratic` is ‖w‖²."""
        return self.fixed_unit

    def recover(self, offsets: Floats, quadratic: float, doubt: float) -> Recovery:
        """`doubt` is how far a point on the boundary may lie from it."""
        return Recovery(b=_mean(offsets))

    def predict(self, f: Floats) -> Any:
        return f


@dataclass(frozen=True, eq=False)
class Classifier(Model):
    """C-SVC and the least-squares classifier. The greater of `classes` is d = +1."""

    classes: Any = None
    task = "classification"

    def predict(self, f: Floats) -> Any:
        return self.classes[(f > 0).astype(np.intp)]


class NuClassifier(Classifier):
    """The margins lie at ±ρ, so the offsets are b − ρ and b + ρ. f is divided by ρ."""

    unit_can_vanish = True

    def unit(self, offsets: Floats, quadratic: float) -> float:
        return float(offsets[1] - offsets[0]) / 2

    def recover(self, offsets: Floats, quadratic: float, doubt: float) -> Recovery:
        rho = self.unit(offsets, quadratic)
        scale = 1 / rho if rho > 0 else 1.0  # only an unfinished answer has no positive ρ
        return Recovery(b=scale * _mean(offsets), scale=scale, rho=rho)


class TubeRegressor(Model):
    """ε-SVR is given its tube. ν-SVR finds it: its offsets are b + ε and b − ε."""

    def recover(self, offsets: Floats, quadratic: float, doubt: float) -> Recovery:
        found = max(0.0, float(offsets[0] - offsets[-1]) / 2)
        return Recovery(b=_mean(offsets), epsilon=self.parameters.get("epsilon", found))


class OneClass(Model):
    """The offset is −ρ. Points on the boundary count as inside, which is +1."""

    task = "outliers"
    unit_can_vanish = True

    def unit(self, offsets: Floats, quadratic: float) -> float:
        return -float(offsets[0])

    def recover(self, offsets: Floats, quadratic: float, doubt: float) -> Recovery:
        rho = self.unit(offsets, quadratic) - doubt
        return Recovery(b=-rho, rho=rho)

    def predict(self, f: Floats) -> Any:
        return np.where(f >= 0, 1, -1)


class Sphere(OneClass):
    """SVDD: f(x) = R² − ‖φ(x) − centre‖². The QP is half the textbook's, as is its unit."""

    objective_scale = 2.0

    def unit(self, offsets: Floats, quadratic: float) -> float:
        return float(offsets[0]) + quadratic / 2

    def recover(self, offsets: Floats, quadratic: float, doubt: float) -> Recovery:
        squared = 2 * (max(0.0, self.unit(offsets, quadratic)) + doubt)
        return Recovery(squared - quadratic, scale=2.0, self_weight=-1.0, radius=squared**0.5)


def _mean(offsets: Floats) -> float:
    return sum(offsets.tolist()) / len(offsets)
