"""`qpsvm predict`."""

import csv
import sys
from pathlib import Path
from typing import IO, Annotated, Any

from typer import Option

from qpsvm.cli import options
from qpsvm.cli.output import check_output, fields, say, show, show_json
from qpsvm.io.atomic import atomic_write
from qpsvm.io.cells import counted, spreadsheet_safe


def predict(
    model: options.ModelFile,
    file: options.DataFile,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="The CSV file to write.  [default: print it]"),
    ] = None,
    *,
    decision_values: Annotated[
        bool, Option("--decision-values", help="Add f(x), or a score for each class.")
    ] = False,
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="COLUMN", help="The labels.  [default: as in training]"),
    ] = None,
    as_json: options.Json = False,
    layout: options.Layout,
) -> None:
    """Predict each row of a file, and score the predictions if it has labels.

    \b
    Example:
      qpsvm predict flowers.model new.csv -o predictions.csv
    """
    check_output(output, model, file)
    from qpsvm.cli.prediction import predict_file
    from qpsvm.cli.scores import score_lines
    from qpsvm.io.source import ReadOptions

    found = predict_file(model, file, ReadOptions(target=target, **vars(layout)), decision_values)
    rows = len(found.columns["prediction"])
    named = {"predicted": counted(rows, "row")}
    if found.outside is not None:
        named["predicted"] += f", of which {found.outside:,} are outliers (-1)"
    if output:
        with atomic_write(output) as stream:
            _write_csv(stream, found.columns)
        named["saved"] = str(output)
    lines = fields(named) + (score_lines(found.scores) if found.scores else [])
    if as_json:
        report = {"rows": rows, "scores": found.scores, "notes": found.notes}
        show_json(report | ({"output": str(output)} if output else found.columns))
    elif output:
        show(lines)
    else:
        _write_csv(sys.stdout, found.columns)
        sys.stdout.flush()
        say(*lines)


def _write_csv(stream: IO[str], columns: dict[str, list[Any]]) -> None:
    labels = [spreadsheet_safe(label) for label in columns["prediction"]]
    # A spreadsheet may part cells at a semicolon or a tab, and then run what follows it.
    parted = any(isinstance(label, str) and {*label} & {*";\t"} for label in {*labels})
    quoting: Any = csv.QUOTE_NONNUMERIC if parted else csv.QUOTE_MINIMAL
    writer = csv.writer(stream, lineterminator="\n", quoting=quoting)
    writer.writerow(columns)
    writer.writerows(zip(*(columns | {"prediction": labels}).values(), strict=True))
