"""What a fitted model is and how it was certified: for --json, and for a person."""

from dataclasses import asdict, is_dataclass
from typing import Any

from qpsvm.cli.models import ESTIMATORS
from qpsvm.cli.options import ModelName
from qpsvm.cli.output import fields
from qpsvm.io.cells import counted


def name_of(estimator: Any) -> ModelName:
    return next(name for name, kind in ESTIMATORS.items() if kind == type(estimator).__name__)


def model_report(estimator: Any) -> dict[str, Any]:
    """A LIBSVM file has no parameters but the kernel's, and no certificate."""
    kernel, results = estimator.kernel_, estimator.results_
    given = estimator.get_params() if results else {}
    own = {name: given.get(name) for name in ("C", "nu", "epsilon", "class_weight")}
    report = {
        "model": name_of(estimator),
        "parameters": {name: value for name, value in own.items() if value is not None},
        "kernel": type(kernel).__name__.lower(),
        "kernel_parameters": asdict(kernel) if is_dataclass(kernel) else {},  # type: ignore[arg-type]
        "support_vectors": len(estimator.support_),
        "problems": len(estimator.intercept_),
        "status": estimator.status_,
        "certificate": None,
    }
    if results:
        worst = max(results, key=lambda result: result.certificate.kkt_violation)
        routes = {result.backend: result.reason for result in reversed(results)}
        report["routes"] = [{"backend": name, "reason": why} for name, why in routes.items()]
        report["tol"] = estimator.tol
        report["certificate"] = certificate_report(worst.certificate)
    return report


def certificate_report(certificate: Any) -> dict[str, float]:
    return asdict(certificate) | {"gap": certificate.gap}


def assignments(values: dict[str, Any]) -> list[str]:
    return [
        f"{name} = {x:.6g}" if isinstance(x, float) else f"{name} = {x}"
        for name, x in values.items()
    ]


def model_lines(estimator: Any) -> list[str]:
    report, results = model_report(estimator), estimator.results_
    named = {
        "model": ", ".join([report["model"], *assignments(report["parameters"])]),
        "kernel": ", ".join([report["kernel"], *assignments(report["kernel_parameters"])]),
        "support vectors": f"{report['support_vectors']:,}",
    }
    if not results:
        return fields(named | {"certificate": "none: a LIBSVM file does not hold one"})
    found = report["certificate"]
    named["solver"] = "; ".join(f"{r['backend']} ({r['reason']})" for r in report["routes"])
    violation = f"KKT violation {found['kkt_violation']:.2g}"
    named["certificate"] = f"{report['status']}: {violation} (tol {estimator.tol:g})"
    if len(results) == 1:
        named["support vectors"] += (
            f" ({results[0].free:,} free, {results[0].bound:,} at the bound)"
        )
        named["objective"] = (
            f"primal {found['primal_objective']:.8g}, dual {found['dual_objective']:.8g}, "
            f"gap {found['gap']:.2g}"
        )
    else:
        named["certificate"] += f", the worst of {counted(len(results), 'pair')} of classes"
    return fields(named)
