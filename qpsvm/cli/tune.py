"""`qpsvm tune`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from qpsvm.cli import options
from qpsvm.cli.output import check_output, fields, note, show, show_json


def _values(*names: str, default: str) -> Any:
    return Option(*names, metavar="VALUES", help=f"Such as 0.1,0.5.  [default: {default}]")


def tune(
    file: options.DataFile,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="MODEL", help="Write the best model, fitted to all rows."),
    ] = None,
    *,
    C: Annotated[list[str] | None, _values("-C", "--cost", default="1/16 to 1024")] = None,
    gamma: Annotated[list[str] | None, _values("--gamma", "-g", default="around train's")] = None,
    nu: Annotated[list[str] | None, _values("--nu", default="up to the feasible")] = None,
    folds: Annotated[int, Option(min=2, help="Folds of the cross-validation.")] = 5,
    scoring: Annotated[
        str | None,
        Option(metavar="NAME", help="One of scikit-learn's scores.  [default: accuracy, or r2]"),
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Draws the folds.")] = 0,
    heat_map: Annotated[
        Path | None, Option(metavar="OUT", help="Draw the scores, as .png, .svg or .pdf.")
    ] = None,
    family: options.Family,
    solver: options.Solver,
    scheduler: options.Scheduler = None,
    format: options.Format = options.ModelFormat.QPSVM,
    as_json: options.Json = False,
    columns: options.Columns,
    layout: options.Layout,
) -> None:
    """Search C and γ by cross-validation, and fit the best model.

    \b
    Example:
      qpsvm tune flowers.csv -o flowers.model --heat-map scores.png
      qpsvm tune flowers.csv -C 1,10,100 --gamma 0.01,0.1
    """
    check_output(output, file)
    check_output(heat_map, file, output)
    from qpsvm.cli import models, search
    from qpsvm.cli.heat_map import check_picture, write_heat_map
    from qpsvm.cli.inputs import read_training
    from qpsvm.cli.summary import model_lines, model_report

    if heat_map:
        check_picture(heat_map)
    estimator = models.estimator_for(family, **vars(solver))
    given = search.parse_grid(family, {"C": C, "nu": nu, "gamma": gamma})
    scoring = search.scoring_for(family, scoring)
    data = read_training(file, family.model.task, columns, layout)
    models.check_format(format, data)
    models.in_units_of_target(estimator, family, data)
    if not as_json:
        show(data.lines())
    grid = search.complete_grid(given, family, estimator, data)
    with models.on_cluster(estimator, scheduler):
        found = search.run(estimator, grid, data, search.split(data, folds, seed), scoring)
    written = {}
    if output:
        models.write_model(found.estimator, data, output, format)
        written["saved"] = str(output)
    if heat_map:
        write_heat_map(found, heat_map)
        written["heat map"] = str(heat_map)
    note(found.hints())
    if as_json:
        report = {"data": data.report(), "search": found.report(), **model_report(found.estimator)}
        show_json(report | {"output": written.get("saved"), "heat_map": written.get("heat map")})
    else:
        show(found.lines() + model_lines(found.estimator) + fields(written))
