"""From the options of a command to data that is ready for a solver."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qpsvm.arrays import Matrix
from qpsvm.cli.options import Columns, Layout
from qpsvm.cli.output import fields, note
from qpsvm.io.cells import counted, listed
from qpsvm.io.data import read_training_file
from qpsvm.io.preprocessing import Preprocessing
from qpsvm.io.schema import column_title
from qpsvm.io.source import ReadOptions


@dataclass(frozen=True)
class TrainingData:
    name: str
    task: str
    X: Matrix  # imputed, scaled and encoded
    y: Any  # None for outliers
    preprocessing: Preprocessing
    notes: list[str]

    def report(self) -> dict[str, Any]:
        """What was read, for --json."""
        schema = self.preprocessing.schema
        report = {
            "file": self.name,
            "format": "table" if schema.names else "libsvm",
            "header": any(schema.names),
            "rows": self.X.shape[0],
            "features": schema.width,
            "encoded_features": self.X.shape[1],
            "target": None
            if schema.target is None
            else schema.names[schema.target] or schema.target + 1,
            "preprocessing": self.preprocessing.changes_,
            "notes": self.notes,
        }
        if self.task == "classification":
            classes, counts = np.unique(self.y, return_counts=True)
            report["classes"] = dict(zip(schema.spelt(classes), counts.tolist(), strict=True))
        return report

    def lines(self) -> list[str]:
        """The same, for a person."""
        report, schema = self.report(), self.preprocessing.schema
        kind = "a table with a header" if report["header"] else "a table with no header"
        named = {
            "file": f"{self.name} ({kind if schema.names else 'LIBSVM text'})",
            "data": f"{counted(report['rows'], 'row')}, {counted(schema.width, 'feature')}",
        }
        if self.y is not None:
            where = (
                "" if schema.target is None else f"{column_title(schema.names, schema.target)}: "
            )
            if classes := report.get("classes"):
                each = listed([f"{label} ({count:,})" for label, count in classes.items()])
                named["labels"] = f"{where}{len(classes)} classes: {each}"
            else:
                named["labels"] = f"{where}numbers from {self.y.min():.6g} to {self.y.max():.6g}"
        named["preprocessing"] = "; ".join(report["preprocessing"]) or "none"
        return fields(named)


def read_training(file: Path, task: str, columns: Columns, layout: Layout) -> TrainingData:
    """Read and prepare a file, and tell the user of each choice that the reader made."""
    given = asdict(columns) | asdict(layout)
    scale = given.pop("scale")
    data = read_training_file(file, task, ReadOptions(**given))
    note(data.notes)
    preprocessing = Preprocessing(data.schema, scale)
    X = preprocessing.fit_transform(data.features)
    return TrainingData(data.name, task, X, data.y, preprocessing, data.notes)
