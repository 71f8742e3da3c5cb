"""`save` and `load`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import IO, Any, Literal

from qpsvm.errors import InputError, TooLargeError
from qpsvm.estimators import BY_NAME, BaseSVM
from qpsvm.estimators.conversion import as_estimator
from qpsvm.io import archive, model_libsvm, model_native
from qpsvm.io.atomic import atomic_write
from qpsvm.result import Result

_ZIP, _LIBSVM = b"PK", b"svm_type"  # how the two kinds of file begin


def save(
    model: Any, path: str | os.PathLike[str], format: Literal["qpsvm", "libsvm"] = "qpsvm"
) -> None:
    """Write a fitted estimator, or a `Result` as its estimator. If that fails, `path` is unchanged.

    `format="libsvm"` writes a file that LIBSVM predicts with, and refuses what that cannot hold.
    """
    if format not in ("qpsvm", "libsvm"):
        raise InputError(f'format must be "qpsvm" or "libsvm", not {format!r}.')
    estimator, preprocessing, pipeline = _parts(model)
    if format == "libsvm":
        with atomic_write(path) as file:
            model_libsvm.write(file, estimator, preprocessing)
    else:
        with atomic_write(path, "wb") as file:
            model_native.write(file, estimator, preprocessing, pipeline)


def _parts(model: Any) -> tuple[BaseSVM, Any, bool]:
    """The estimator, the dict that describes its preprocessing, and whether that was a step."""
    if isinstance(model, Result):
        return as_estimator(model), None, False
    if type(model) in BY_NAME.values():
        return model, getattr(model, "preprocessing_", None), False
    if len(getattr(model, "steps", ())) == 2:
        from qpsvm.io.preprocessing import Preprocessing

        if type(model[0]) is Preprocessing and type(model[1]) in BY_NAME.values():
            return model[1], model[0].to_dict(), True
    kind = type(model)
    raise InputError(
        f"save takes a Result or one of qpsvm's {', '.join(BY_NAME)}, not {kind.__module__}."
        f"{kind.__name__}. Save a search's best_estimator_; pickle anything else."
    )


def load(
    path: str | os.PathLike[str], *, zero_based: bool | None = None, n_features: int | None = None
) -> Any:
    """Read a fitted estimator from a file of `save` or of LIBSVM. No code in a file is ever run.

    A model that the command trained comes as a `Pipeline`, with its preprocessing first.

    The options are for LIBSVM's files, which state neither. Features count from 1, unless an
    index 0 occurs or `zero_based` is True. Without `n_features`, rows may have any width.
    """
    if not (n_features is None or (isinstance(n_features, Integral) and n_features > 0)):
        raise InputError(f"n_features must be None or a positive whole number, not {n_features!r}.")
    with open(path, "rb") as file:
        start = file.peek(len(_LIBSVM))
        if start.startswith(_LIBSVM):
            with _blaming(f"{path} cannot be read as a LIBSVM model"):
                return model_libsvm.read(file, zero_based, n_features and int(n_features))
        if start.startswith(_ZIP) and (model := _load_archive(file, path)) is not None:
            return model
    empty = "" if start else ": it is empty"
    raise InputError(f"{path} is not a model file of qpsvm or of LIBSVM{empty}.")


def _load_archive(file: IO[bytes], path: Any) -> Any:
    """The model, or None if the archive is somebody else's."""
    damaged = f"{path} is truncated or damaged"
    with _blaming(damaged):
        reader = archive.Reader(file)
        if (
            not isinstance(reader.document, dict)
            or reader.document.get("format") != model_native.FORMAT
        ):
            return None
        version = int(reader.document["version"])
    if version > model_native.VERSION:
        raise InputError(
            f"{path} has format version {version}, which is newer than this qpsvm's "
            f"{model_native.VERSION}. Upgrade qpsvm to read it."
        )
    with _blaming(damaged):
        estimator, pipeline = model_native.read(reader)
    if not pipeline:
        return estimator
    from sklearn.pipeline import Pipeline

    from qpsvm.io.preprocessing import Preprocessing

    with _blaming(damaged):
        prepare = Preprocessing.from_dict(estimator.__dict__.pop("preprocessing_"))
    return Pipeline([("prepare", prepare), ("svm", estimator)])


@contextmanager
def _blaming(verdict: str) -> Iterator[None]:
    """Damage can surface as nearly any exception, from zipfile, json, NumPy or our own checks."""
    try:
        yield
    except TooLargeError:
        raise
    except Exception as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{verdict}: {cause.rstrip('.')[:300]}.") from error
