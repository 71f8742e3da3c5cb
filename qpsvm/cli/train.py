"""`qpsvm train`."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from qpsvm.cli import options
from qpsvm.cli.output import check_output, fields, show, show_json

_SCORED_ROWS = 2_000  # enough for a score within about 1%, in a small share of the fit's time


def train(
    file: options.DataFile,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    *,
    settings: options.Settings,
    solver: options.Solver,
    scheduler: options.Scheduler = None,
    format: options.Format = options.ModelFormat.QPSVM,
    as_json: options.Json = False,
    columns: options.Columns,
    layout: options.Layout,
) -> None:
    """Train a model on a file, and certify it.

    \b
    Example:
      qpsvm train flowers.csv -o flowers.model
      qpsvm train houses.csv -o houses.model --model svr --target price
    """
    check_output(output, file)
    from qpsvm.cli import models
    from qpsvm.cli.inputs import read_training
    from qpsvm.cli.summary import model_lines, model_report

    estimator = models.estimator_for(settings, **vars(solver))
    data = read_training(file, settings.model.task, columns, layout)
    models.check_format(format, data)
    models.in_units_of_target(estimator, settings, data)
    if not as_json:
        show(data.lines())
    with models.on_cluster(estimator, scheduler):
        began = time.perf_counter()
        estimator.set_params(verbose=models.shows_progress()).fit(data.X, data.y)
        seconds = time.perf_counter() - began
    models.write_model(estimator.set_params(verbose=False), data, output, format)
    scores, text = _training_scores(estimator, data)
    if as_json:
        outcome = {"training": scores, "seconds": seconds, "output": str(output)}
        show_json({"data": data.report(), **model_report(estimator), **outcome})
    else:
        outcome = {"training": text, "time": f"{seconds:.3g} s", "saved": str(output)}
        show(model_lines(estimator) + fields(outcome))


def _training_scores(estimator: Any, data: Any) -> tuple[Any, str]:
    """How well the model fits its own rows. It will do worse on new ones."""
    import numpy as np

    from qpsvm.cli.scores import error_scores, error_text

    n = data.X.shape[0]
    rows = np.random.default_rng(0).choice(n, min(n, _SCORED_ROWS), replace=False)
    predicted = estimator.predict(data.X[rows])
    where = "the training rows" if n == len(rows) else f"{len(rows):,} of the training rows"
    if data.task == "regression":
        scores: Any = error_scores(data.y[rows], predicted)
        return scores, f"{error_text(scores)} on {where}"
    if data.task == "outliers":
        share = np.mean(predicted < 0)
        return {"rows": len(rows), "outside": share}, f"{share:.1%} outside, of {where}"
    share = np.mean(predicted == data.y[rows])
    return {"rows": len(rows), "accuracy": share}, f"accuracy {share:.1%} on {where}"
