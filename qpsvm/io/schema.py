"""What a model remembers of its training file, so that it reads later files in the same way."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from qpsvm.errors import InputError
from qpsvm.io.cells import counted, listed, quoted
from qpsvm.io.notation import MISSING, folded


def column_title(names: Sequence[str], column: int) -> str:
    return f"column {quoted(names[column]) if names[column] else column + 1}"


def positions(wanted: Sequence[str], among: Sequence[str]) -> list[int | None]:
    """Where each text is: as it is written or, failing that, where one alone is typed otherwise."""
    exact = {text: i for i, text in enumerate(among)}
    loose = defaultdict(list)
    if any(text not in exact for text in wanted):
        for i, text in enumerate(among):
            loose[folded(text)].append(i)
    found = ([exact[text]] if text in exact else loose[folded(text)] for text in wanted)
    return [places[0] if len(places) == 1 else None for places in found]


@dataclass(frozen=True)
class Schema:
    """Columns are counted from 0, in the training file. A LIBSVM file has none, but a `width`."""

    width: int  # of the features, before text is encoded
    names: list[str] = field(default_factory=list)  # of all columns; empty text where there is none
    target: int | None = None
    numeric: list[int] = field(default_factory=list)
    text: list[int] = field(default_factory=list)
    categories: list[list[str]] = field(default_factory=list)  # of each column in `text`
    classes: list[str] = field(default_factory=list)  # if the labels are words
    spelling: dict[str, str] = field(default_factory=dict)  # of whole numbers as labels: 1 as +1
    missing: list[str] = field(default_factory=lambda: [*MISSING])
    decimal: str | None = None
    first_index: int = 1  # of a LIBSVM file

    @property
    def features(self) -> list[int]:
        return sorted(self.numeric + self.text)

    def as_table(self, names: list[str]) -> "Schema":
        """For features that came from no table: a column for each, then one for labels."""
        return replace(self, names=[*names, ""], numeric=[*range(self.width)], target=self.width)

    def spelt(self, labels: Any) -> list[Any]:
        """An array of labels as the training file wrote them."""
        return [self.spelling.get(str(label), label) for label in labels.tolist()]

    def match(self, names: Sequence[str]) -> dict[int, int]:
        """Where the features, and the labels if they are there, lie among other columns."""
        wanted = self.features + ([] if self.target is None else [self.target])
        if any(self.names) and any(names):
            found = positions(
                [self.names[j] or f"\0{j}" for j in wanted],
                [n or f"\0{j}" for j, n in enumerate(names)],
            )
            places = {j: at for j, at in zip(wanted, found, strict=True) if at is not None}
            if absent := [column_title(self.names, j) for j in self.features if j not in places]:
                raise InputError(
                    f"The model needs {listed(absent)}. Here are {listed([*map(quoted, names)])}."
                )
            if len({*places.values()}) < len(places):
                raise InputError(
                    "Two of the model's columns differ only in case, and one is absent."
                )
            return places
        everything = list(range(len(self.names)))
        unlabelled = [j for j in everything if j != self.target]
        for columns in (everything, unlabelled, self.features):
            if len(columns) == len(names):
                return {j: at for at, j in enumerate(columns)}
        labels = "" if self.target is None else f", or {len(everything):,} with the labels"
        raise InputError(
            f"The model needs {counted(len(unlabelled), 'column')}{labels}, not {len(names):,}."
        )
