"""What `explain` says of a model, with w and the support vectors in the units of the file."""

from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.arrays import dense
from qpsvm.cli.models import parts
from qpsvm.cli.options import ModelName
from qpsvm.cli.output import fields, table
from qpsvm.cli.summary import assignments, certificate_report, model_lines, model_report, name_of
from qpsvm.io.cells import listed
from qpsvm.io.schema import Schema
from qpsvm.kernels import Linear

_SHOWN = 6  # features of a support vector, or pairs of classes, that fit across a screen
_F = "f(x) = w·φ(x) + b"
_PRIMALS = {
    ModelName.SVC: ("½‖w‖² + C Σ ξᵢ", "dᵢf(xᵢ) ≥ 1 − ξᵢ, ξᵢ ≥ 0", _F),
    ModelName.NU_SVC: (
        "½‖w‖² − νnρ + Σ ξᵢ",
        "dᵢf(xᵢ) ≥ ρ − ξᵢ, ξᵢ ≥ 0",
        f"{_F}, then divided by ρ",
    ),
    ModelName.LS_SVC: ("½‖w‖² + ½ C Σ eᵢ²", "dᵢf(xᵢ) = 1 − eᵢ", _F),
    ModelName.SVR: ("½‖w‖² + C Σ ξᵢ", "|yᵢ − f(xᵢ)| ≤ ε + ξᵢ, ξᵢ ≥ 0", _F),
    ModelName.NU_SVR: ("½‖w‖² + C (νnε + Σ ξᵢ)", "|yᵢ − f(xᵢ)| ≤ ε + ξᵢ, ξᵢ ≥ 0", _F),
    ModelName.LS_SVR: ("½‖w‖² + ½ C Σ eᵢ²", "f(xᵢ) = yᵢ − eᵢ", _F),
    ModelName.ONE_CLASS: ("½‖w‖² − νnρ + Σ ξᵢ", "f(xᵢ) ≥ −ξᵢ, ξᵢ ≥ 0", f"{_F}, with b = −ρ"),
    ModelName.SVDD: ("R² + Σ ξᵢ / (νn)", "f(xᵢ) ≥ −ξᵢ, ξᵢ ≥ 0", "f(x) = R² − ‖φ(x) − centre‖²"),
}


class Explanation:
    def __init__(self, model: Any) -> None:
        self.preprocessing, self.estimator = preprocessing, estimator = parts(model)
        self.primal = dict(
            zip(("minimise", "subject to", "where"), _PRIMALS[name_of(estimator)], strict=True)
        )
        self.schema = preprocessing.schema if preprocessing else Schema(0)
        self.classes = self.schema.spelt(getattr(estimator, "classes_", np.empty(0)))
        self.given_names = getattr(estimator, "feature_names_in_", None)
        if preprocessing and self.schema.names:
            self.given_names = preprocessing.get_feature_names_out()
        self.first = getattr(estimator, "first_index_", self.schema.first_index)
        self.b, self.w = estimator.intercept_, None
        if type(estimator.kernel_) is Linear and name_of(estimator) is not ModelName.SVDD:
            self.w = self.scaled_w = dense(estimator.coef_)
            if preprocessing:
                shift, unit = preprocessing.scaling()
                self.w = self.w / unit
                self.b = self.b - self.w @ shift

    def _name(self, feature: int) -> str:
        return str(feature + self.first if self.given_names is None else self.given_names[feature])

    def _by_name(self, row: Any) -> dict[str, float]:
        """The values of a row that are not zero."""
        row = sp.csr_matrix(row)
        return dict(zip(map(self._name, row.indices), row.data.tolist(), strict=True))

    def _vectors(self, chosen: Any) -> Any:
        vectors = self.estimator.support_vectors_
        if not vectors.shape[0]:  # a precomputed kernel, or no support vectors
            return np.empty((len(chosen), 0))
        vectors = vectors[chosen]
        return self.preprocessing.unscaled(vectors) if self.preprocessing else vectors

    def _problems(self) -> list[dict[str, Any]]:
        pairs = [self.classes[::-1]] if len(self.classes) == 2 else [*combinations(self.classes, 2)]
        problems: list[dict[str, Any]] = [{"b": b} for b in self.b.tolist()]
        for problem, (positive, negative) in zip(problems, pairs, strict=False):
            problem.update(positive=positive, negative=negative)
        for problem, result in zip(problems, self.estimator.results_, strict=False):
            found = {name: getattr(result, name) for name in ("rho", "epsilon", "radius")}
            problem["found"] = {name: value for name, value in found.items() if value is not None}
            problem.update(status=result.status, free=result.free, bound=result.bound)
            problem["certificate"] = certificate_report(result.certificate)
        return problems

    def _labels(self) -> list[Any]:
        counts = zip(self.classes, self.estimator.n_support_, strict=False)
        return [label for label, count in counts for _ in range(count)]

    def report(self) -> dict[str, Any]:
        estimator, problems = self.estimator, self._problems()
        for problem, w in zip(problems, () if self.w is None else self.w, strict=False):
            problem["w"] = self._by_name(w)
        rows, labels = estimator.support_ + 1, self._labels()
        columns = zip(
            rows, dense(estimator.dual_coef_).T, self._vectors(np.arange(len(rows))), strict=True
        )
        vectors = [
            {"row": row, "coefficients": c, "features": self._by_name(x)} for row, c, x in columns
        ]
        for vector, label in zip(vectors, labels, strict=False):
            vector["class"] = label
        changes = self.preprocessing.changes_ if self.preprocessing else []
        details = {"primal": self.primal, "solutions": problems, "vectors": vectors}
        return model_report(estimator) | {
            "preprocessing": changes,
            "classes": self.classes,
            **details,
        }

    def lines(self, top: int) -> list[str]:
        named, problems = {}, self._problems()
        if self.estimator.results_:
            named["trained on"] = f"{self.estimator.shape_fit_[0]:,} rows"
        if self.preprocessing:
            named["preprocessing"] = "; ".join(self.preprocessing.changes_) or "none"
        if self.classes:
            named["classes"] = listed(self.classes)
        lines = [*fields(named), *model_lines(self.estimator), "", *fields(self.primal)]
        lines += self._one(problems[0]) if len(problems) == 1 else self._pairs(problems, top)
        return lines + self._weights(problems, top) + self._support(top)

    def _one(self, problem: dict[str, Any]) -> list[str]:
        named = {}
        if self.classes:
            named["labels"] = f"d = +1 for {problem['positive']}, d = −1 for {problem['negative']}"
        named["solution"] = ", ".join(assignments({"b": problem["b"], **problem.get("found", {})}))
        if self.w is None:
            named["w"] = "Σ coefficientᵢ φ(xᵢ), which only the linear kernel makes explicit"
        return fields(named)

    def _pairs(self, problems: list[dict[str, Any]], top: int) -> list[str]:
        certified = bool(self.estimator.results_)
        rows = [
            ["d = +1", "d = −1", "b", *(["support vectors", "KKT violation", "gap"] * certified)]
        ]
        for problem in problems[:top]:
            rows.append([str(problem["positive"]), str(problem["negative"]), f"{problem['b']:.6g}"])
            if found := problem.get("certificate"):
                count = f"{problem['free'] + problem['bound']:,}"
                rows[-1] += [count, f"{found['kkt_violation']:.2g}", f"{found['gap']:.2g}"]
        return _section("a problem for each pair of classes", rows, len(problems))

    def _weights(self, problems: list[dict[str, Any]], top: int) -> list[str]:
        if self.w is None:
            return []
        heads = [f"{p['positive']} / {p['negative']}" for p in problems[:_SHOWN] if self.classes]
        order = np.argsort(-np.abs(self.scaled_w).max(axis=0), kind="stable")
        rows = [[self._name(j), *(f"{x:.6g}" for x in self.w[:_SHOWN, j])] for j in order[:top]]
        title = "w in the file's units, the weightiest features first"
        return _section(
            title, [["feature", *(heads if len(problems) > 1 else ["w"])], *rows], len(order)
        )

    def _support(self, top: int) -> list[str]:
        estimator, labels = self.estimator, self._labels()
        coefficients = dense(estimator.dual_coef_)
        largest = coefficients[
            np.abs(coefficients).argmax(axis=0), np.arange(coefficients.shape[1])
        ]
        order = np.argsort(-np.abs(largest), kind="stable")[:top]
        vectors = dense(self._vectors(order)[:, :_SHOWN])
        first = "training row" if estimator.results_ else "number"
        rows = [
            [
                first,
                *["class"] * bool(labels),
                "coefficient",
                *map(self._name, range(vectors.shape[1])),
            ]
        ]
        for i, x in zip(order, vectors, strict=True):
            label = [str(labels[i])] if labels else []
            rows.append(
                [str(estimator.support_[i] + 1), *label, *(f"{v:.6g}" for v in (largest[i], *x))]
            )
        return _section("support vectors, the largest coefficients first", rows, len(largest))


def _section(title: str, rows: list[list[str]], total: int) -> list[str]:
    more = f" ({len(rows) - 1:,} of {total:,}; see --top)" if total >= len(rows) else ""
    return ["", f"{title}{more}:", *table(rows)]
