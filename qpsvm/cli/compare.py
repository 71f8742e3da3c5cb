"""`qpsvm compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from qpsvm.cli import options
from qpsvm.cli.output import check_output, fields, say, show, show_json

_SWEPT = ("n", "C", "gamma", "nu", "epsilon", "tol")


def compare(
    files: Annotated[
        list[Path] | None,
        Argument(metavar="FILE", help="As for train.  [default: the breast cancer data]"),
    ] = None,
    *,
    backends: Annotated[
        list[str] | None,
        Option(
            "--backend",
            "-b",
            metavar="NAME",
            help="Such as smo, osqp, cvxpy:SCS, libsvm or auto. Repeatable.  [default: all]",
        ),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUES", help=f"Vary one of {', '.join(_SWEPT)}. Repeatable."),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="OUT", help="Write an HTML page with the plots.")
    ] = None,
    csv: Annotated[Path | None, Option(metavar="OUT", help="Write the rows as CSV.")] = None,
    as_json: options.Json = False,
    tol: options.Tol = 1e-3,
    repeats: Annotated[int, Option(help="Timed runs of each backend.")] = 3,
    time_limit: Annotated[float, Option(metavar="SECONDS", help="For each backend.")] = 30.0,
    memory_limit: Annotated[
        float | None, Option(metavar="GB", help="For each backend.  [default: what is free]")
    ] = None,
    jobs: Annotated[int | None, Option(min=1, help="Threads.  [default: all]")] = None,
    settings: options.Settings,
    columns: options.Columns,
    layout: options.Layout,
) -> None:
    """Solve one problem with every solver, and check what each one claims.

    \b
    Example:
      qpsvm compare
      qpsvm compare data.csv -k linear -C 10 --report report.html
      qpsvm compare data.csv -b smo -b libsvm --sweep n=1000,4000 --sweep C=1,100
    """
    files = files or []
    check_output(report, csv, *files)
    check_output(csv, *files)
    from rich.console import Console

    import qpsvm
    from qpsvm.cli import cases
    from qpsvm.cli.inputs import read_training

    task, grid = settings.model.task, cases.parse_sweeps(sweep or [], _SWEPT, settings)
    read = [read_training(file, task, columns, layout) for file in files]
    datasets = read or [cases.example(task, columns, layout)]
    names = [Path(data.name).name for data in datasets]
    if len(set(names)) < len(names):
        names = [data.name for data in datasets]
    builders = {
        name: cases.builder(data, settings) for name, data in zip(names, datasets, strict=True)
    }
    if not as_json:
        for lines in [data.lines() for data in read] or [fields({"data": ", ".join(builders)})]:
            show([*lines, ""])
    how: dict[str, Any] = {
        "backends": backends or "all",
        "tol": grid.pop("tol", tol),
        "repeats": repeats,
        "time_limit": time_limit,
        "memory_limit": memory_limit and memory_limit * 1e9,
        "n_jobs": jobs,
    }
    outcome: qpsvm.Comparison | qpsvm.Sweep
    if sweep or len(builders) > 1:
        outcome = qpsvm.sweep(builders, **how, **grid)
        rows = [row for comparison in outcome for row in comparison]
    else:
        outcome = qpsvm.compare(next(iter(builders.values()))(), **how)
        rows = list(outcome)

    if report:
        outcome.to_html(report, f"Solvers on {', '.join(builders)}")
        say(f"wrote {report}")
    if csv:
        outcome.to_csv(csv)
        say(f"wrote {csv}")
    if as_json:
        show_json({"data": [data.report() for data in read], **outcome.to_dict()})
    else:
        Console(soft_wrap=True).print(outcome)
    if not any(row.certified for row in rows):
        say("error: No backend certified an answer.")
        raise typer.Exit(1)
