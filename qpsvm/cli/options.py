"""The arguments and options that several commands take."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DataFile = Annotated[
    Path,
    Argument(
        metavar="FILE", help="CSV, TSV or LIBSVM text, compressed or not; - is standard input."
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model of qpsvm or of LIBSVM.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


class ModelName(StrEnum):
    SVC = "svc"
    NU_SVC = "nu-svc"
    LS_SVC = "ls-svc"
    SVR = "svr"
    NU_SVR = "nu-svr"
    LS_SVR = "ls-svr"
    ONE_CLASS = "one-class"
    SVDD = "svdd"

    @property
    def task(self) -> str:
        return {"svc": "classification", "svr": "regression"}.get(self[-3:], "outliers")


class KernelName(StrEnum):
    RBF = "rbf"
    LINEAR = "linear"
    POLY = "poly"
    SIGMOID = "sigmoid"


Model = Annotated[
    ModelName,
    Option(
        "--model",
        "-m",
        metavar="NAME",
        case_sensitive=False,
        help="For classes: svc, nu-svc, ls-svc. For numbers: svr, nu-svr, ls-svr. "
        "For outliers: one-class, svdd.",
    ),
]
Kernel = Annotated[
    KernelName,
    Option(
        "--kernel", "-k", metavar="NAME", case_sensitive=False, help="rbf, linear, poly or sigmoid."
    ),
]
Cost = Annotated[
    float | None, Option("-C", "--cost", help="The price of a margin error.  [default: 1]")
]
Gamma = Annotated[
    float | None,
    Option("--gamma", "-g", help="The kernel's γ.  [default: 1 / (features × variance)]"),
]
Degree = Annotated[int | None, Option(help="The degree of poly.  [default: 3]")]
Coef0 = Annotated[float | None, Option(help="The constant of poly and sigmoid.  [default: 0]")]
Nu = Annotated[float | None, Option(help="ν, a bound on the share of errors.  [default: 0.5]")]
Epsilon = Annotated[float | None, Option(help="Half the width of the tube of svr.")]
Balanced = Annotated[bool, Option("--balanced", help="Give each class the same total weight.")]
Tol = Annotated[float, Option(help="The largest KKT violation to certify.")]


@dataclass(frozen=True)
class Layout:
    """How a file is written. Each is needed only where a message asks for it."""

    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether the first row has the columns' names."),
    ] = None
    separator: Annotated[
        str | None,
        Option(metavar="CHAR", help='What parts the cells: a character, "tab" or "space".'),
    ] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help='The decimal mark: "." or ",".')] = (
        None
    )
    encoding: Annotated[str, Option(metavar="NAME", help="Such as cp1252 or utf-16.")] = "utf-8"
    skip_lines: Annotated[
        str | None, Option(metavar="LINES", help="Lines that are not data, such as 1-3,250.")
    ] = None
    missing: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="What marks a missing value, in place of ?, NA and the like."),
    ] = None
    zero_based: Annotated[
        bool | None,
        Option("--zero-based/--one-based", help="Where a LIBSVM file's indices start."),
    ] = None


@dataclass(frozen=True)
class Columns:
    """What the columns of a training file are for. A column is a name, or a number from 1."""

    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="COLUMN", help="The labels.  [default: the last column]"),
    ] = None
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave this column out. Repeatable.")
    ] = None
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Use this column, though it looks like an identifier."),
    ] = None
    categorical: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="Take this column's cells as categories, as they are written."
        ),
    ] = None
    scale: Annotated[bool, Option(help="Bring the features to one scale.")] = True


@dataclass(frozen=True)
class Family:
    """The model and its kernel, but for what `tune` searches. None is the default."""

    model: Model = ModelName.SVC
    kernel: Kernel = KernelName.RBF
    degree: Degree = None
    coef0: Coef0 = None
    epsilon: Epsilon = None
    balanced: Balanced = False


@dataclass(frozen=True)
class Settings(Family):
    """All that defines the problem."""

    C: Cost = None
    gamma: Gamma = None
    nu: Nu = None


@dataclass(frozen=True)
class Solver:
    """How the problem is solved. The names are those of the estimators' parameters."""

    backend: Annotated[
        str, Option("--backend", "-b", metavar="NAME", help="The solver, such as smo or osqp.")
    ] = "auto"
    tol: Tol = 1e-3
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop each fit then, with no certificate.")
    ] = None
    n_jobs: Annotated[int | None, Option("--jobs", min=1, help="Threads.  [default: all]")] = None


Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster of this scheduler.")
]


class ModelFormat(StrEnum):
    QPSVM = "qpsvm"
    LIBSVM = "libsvm"


Format = Annotated[ModelFormat, Option(help="libsvm is for a model with no preprocessing.")]
