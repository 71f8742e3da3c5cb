"""From options to an estimator, and from an estimator to a model file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from qpsvm.cli.inputs import TrainingData
from qpsvm.cli.options import Family, KernelName, ModelFormat, ModelName
from qpsvm.cluster.client import connect
from qpsvm.errors import InputError
from qpsvm.estimators import BY_NAME
from qpsvm.io.model_files import save
from qpsvm.targets import spread_of

ESTIMATORS = {
    ModelName.SVC: "SVC",
    ModelName.NU_SVC: "NuSVC",
    ModelName.LS_SVC: "LSSVC",
    ModelName.SVR: "SVR",
    ModelName.NU_SVR: "NuSVR",
    ModelName.LS_SVR: "LSSVR",
    ModelName.ONE_CLASS: "OneClassSVM",
    ModelName.SVDD: "SVDD",
}
_OF_KERNEL = {
    KernelName.LINEAR: (),
    KernelName.RBF: ("gamma",),
    KernelName.POLY: ("gamma", "coef0", "degree"),
    KernelName.SIGMOID: ("gamma", "coef0"),
}


def takes(family: Family, name: str) -> bool:
    """Whether the model, with its kernel, has this parameter."""
    if name in _OF_KERNEL[KernelName.POLY]:
        return name in _OF_KERNEL[family.kernel]
    return name in BY_NAME[ESTIMATORS[family.model]]().get_params()


def check_takes(family: Family, name: str, option: str = "") -> None:
    if not takes(family, name):
        option = option or ("-C" if name == "C" else f"--{name}")
        raise InputError(
            f"{option} does not apply to {family.model} with the {family.kernel} kernel."
        )


def estimator_for(settings: Family, **others: Any) -> Any:
    """The estimator that the options describe. An option that would do nothing is refused."""
    given = {name: value for name, value in asdict(settings).items() if value is not None}
    model, kernel = given.pop("model"), given.pop("kernel")
    if given.pop("balanced"):
        check_takes(settings, "class_weight", "--balanced")
        given["class_weight"] = "balanced"
    for name in given:
        check_takes(settings, name)
    return BY_NAME[ESTIMATORS[model]](kernel=kernel.value, **given, **others)


@contextmanager
def on_cluster(estimator: Any, scheduler: str | None) -> Iterator[None]:
    """Fit on the scheduler's workers, if there is one."""
    if scheduler is None:
        yield
        return
    if estimator.backend not in ("auto", "dask"):
        raise InputError(f"--scheduler uses the backend dask, not {estimator.backend}.")
    with connect(scheduler):
        estimator.backend = "dask"
        yield


def in_units_of_target(estimator: Any, settings: Family, data: TrainingData) -> None:
    """Multiply the default C and ε by the target's spread, which is to scale the target too."""
    if data.preprocessing.scale and settings.model in (ModelName.SVR, ModelName.NU_SVR):
        spread = spread_of(data.y, np.ones(len(data.y)))
        for name in ("C", "epsilon"):
            if takes(settings, name) and getattr(settings, name, None) is None:
                setattr(estimator, name, float(f"{spread * getattr(estimator, name):.3g}"))


def shows_progress() -> bool:
    return sys.stderr.isatty()


def check_format(format: ModelFormat, data: TrainingData) -> None:
    """Refuse, before the work, an export that would lose the preprocessing."""
    if format is ModelFormat.LIBSVM and (changes := data.preprocessing.changes_):
        raise InputError(
            f"A LIBSVM model file would lose this preprocessing: {'; '.join(changes)}. "
            "Use qpsvm's own format, or --no-scale on a complete file of numbers."
        )
    if format is ModelFormat.LIBSVM and data.preprocessing.schema.first_index == 0:
        raise InputError(
            f"The indices of {data.name} start at 0, and those of an exported model at 1, so "
            "LIBSVM would mismatch them. Use qpsvm's own format, or renumber the features."
        )


def write_model(estimator: Any, data: TrainingData, path: Path, format: ModelFormat) -> None:
    pipeline = Pipeline([("prepare", data.preprocessing), ("svm", estimator)])
    save(pipeline, path, "libsvm" if format is ModelFormat.LIBSVM else "qpsvm")


def parts(model: Any) -> tuple[Any, Any]:
    """The preprocessing of a loaded model, or None, and its estimator."""
    return (model[0], model[1]) if isinstance(model, Pipeline) else (None, model)
