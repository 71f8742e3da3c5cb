"""Our own model file: what its document holds. docs/model-files.md describes each field."""

from dataclasses import asdict, fields
from typing import IO, Any

import numpy as np

from qpsvm import estimators
from qpsvm.backends import name_of
from qpsvm.certificate import Certificate
from qpsvm.errors import InputError
from qpsvm.estimators import BaseSVM
from qpsvm.estimators.fitted import Fitted
from qpsvm.estimators.plan import Summary
from qpsvm.io import archive
from qpsvm.io.model_checks import adopt_checked
from qpsvm.kernels.definitions import KERNELS, Kernel, as_kernel
from qpsvm.status import Status

FORMAT, VERSION = "qpsvm model", 1

# Of two names for one kernel, the later is the longer, which LIBSVM uses too.
KERNEL_NAMES = {kind: name for name, kind in KERNELS.items()}
_DERIVED = ("self_weight",)  # the estimator's class says what it is


def kernel_name(kernel: Kernel) -> str:
    if type(kernel) not in KERNEL_NAMES:
        raise InputError(
            f"A model file cannot hold the custom kernel {kernel}, which is code. "
            'Fit with kernel="precomputed", or pickle the model.'
        )
    return KERNEL_NAMES[type(kernel)]


def write(file: IO[bytes], estimator: BaseSVM, preprocessing: Any, pipeline: bool) -> None:
    fitted = estimator._model
    parts = {f.name: getattr(fitted, f.name) for f in fields(fitted) if f.name not in _DERIVED}
    parts["kernel"] = _kernel_fields(fitted.kernel)
    parts["results"] = [vars(r) | {"certificate": vars(r.certificate)} for r in fitted.results]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": type(estimator).__name__,
        "parameters": _parameters(estimator),
        "fitted": parts,
        "preprocessing": preprocessing,
        "pipeline": pipeline,
    }
    archive.write(file, document)


def _kernel_fields(kernel: Any) -> dict[str, Any]:
    return {"name": kernel_name(kernel), **asdict(kernel)}


def _parameters(estimator: BaseSVM) -> dict[str, Any]:
    """Objects that only steer a fit are kept by name, or not at all."""
    parameters = estimator.get_params(deep=False)
    if not isinstance(estimator.kernel, str):
        parameters["kernel"] = _kernel_fields(as_kernel(estimator.kernel))
    if not isinstance(estimator.backend, str):
        parameters["backend"] = name_of(estimator.backend)
    if isinstance(parameters.get("random_state"), np.random.RandomState):
        parameters["random_state"] = None
    return parameters


def read(reader: archive.Reader) -> tuple[BaseSVM, bool]:
    """The estimator, with any `preprocessing_`, and whether it was saved in a pipeline."""
    document = reader.unpacked(reader.document)
    kind = estimators.BY_NAME[document["estimator"]]
    parameters, parts = document["parameters"], document["fitted"]
    if not isinstance(parameters["kernel"], str):
        parameters["kernel"] = _kernel(**parameters["kernel"])
    parts["kernel"], parts["shape"] = _kernel(**parts["kernel"]), tuple(parts["shape"])
    parts["results"] = tuple(_summary(**result) for result in parts["results"])
    estimator = adopt_checked(kind(**parameters), Fitted(**parts, self_weight=kind._self_weight))
    if document["preprocessing"] is not None:
        estimator.preprocessing_ = document["preprocessing"]
    return estimator, document["pipeline"]


def _kernel(name: str, **parameters: float) -> Kernel:
    return KERNELS[name](**parameters)


def _summary(status: str, certificate: dict[str, float], classes: Any, **rest: Any) -> Summary:
    proof = Certificate(**{name: float(value) for name, value in certificate.items()})
    return Summary(Status(status), proof, classes=classes and tuple(classes), **rest)
