"""`qpsvm explain`."""

from typing import Annotated

from typer import Option

from qpsvm.cli import options
from qpsvm.cli.output import show, show_json


def explain(
    model: options.ModelFile,
    *,
    top: Annotated[int, Option(min=1, help="The most rows of a table. --json has all.")] = 10,
    as_json: options.Json = False,
) -> None:
    """Show a model's problem, w and b, support vectors and certificate.

    \b
    Example:
      qpsvm explain flowers.model --top 20
    """
    from qpsvm.cli.explanation import Explanation
    from qpsvm.io.model_files import load

    explanation = Explanation(load(model))
    if as_json:
        show_json(explanation.report())
    else:
        show(explanation.lines(top))
