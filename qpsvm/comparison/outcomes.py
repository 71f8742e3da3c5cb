"""What `compare` and `sweep` return, and the forms that it can be written in."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

from qpsvm.comparison import page, plots, tables
from qpsvm.comparison.blocks import Block, as_html, as_text
from qpsvm.comparison.environment import environment
from qpsvm.comparison.rows import Row
from qpsvm.diagnosis import Diagnosis, diagnose
from qpsvm.errors import InputError
from qpsvm.io.atomic import atomic_write
from qpsvm.io.cells import spreadsheet_safe
from qpsvm.problem import DualProblem

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Destination: TypeAlias = str | PathLike[str] | None


class _Outcome:
    """Prints as tables, in a terminal and in a notebook. Each `to_` writes `path`, if given."""

    def _blocks(self) -> Iterable[Block]:
        raise NotImplementedError

    def _records(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def _content(self) -> dict[str, Any]:
        raise NotImplementedError

    def _page(self, title: str) -> str:
        raise NotImplementedError

    def __rich__(self) -> Any:
        return as_text(self._blocks())

    def __repr__(self) -> str:
        return self.__rich__().plain

    def _repr_html_(self) -> str:
        # These classes keep Jupyter from taking a label between dollar signs for a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{as_html(self._blocks())}</div>'

    def to_frame(self) -> "pd.DataFrame":
        """A row per backend and case, with the fields of `Row` as columns."""
        import pandas as pd

        counts = dict.fromkeys(("support_vectors", "calls", "iterations"), "Int64")
        columns = list(records[0] if (records := self._records()) else Row("", "").record())
        return pd.DataFrame(records, columns=columns).astype(counts)

    def to_csv(self, path: Destination = None) -> str | None:
        """The frame, with an apostrophe before text that a spreadsheet would run."""
        frame = self.to_frame().astype(object).map(spreadsheet_safe, na_action="ignore")
        return _written(frame.rename(columns=spreadsheet_safe).to_csv(index=False), path)

    def to_dict(self) -> dict[str, Any]:
        """The rows, the diagnosis and the machine. A number that is not finite is None."""
        content = self._content() | {"environment": environment()}
        return json.loads(json.dumps(content, default=str), parse_constant=lambda _: None)

    def to_json(self, path: Destination = None) -> str | None:
        return _written(json.dumps(self.to_dict(), indent=2) + "\n", path)

    def to_html(self, path: Destination = None, title: str = "Solver comparison") -> str | None:
        """A page with the tables, the plots, the versions and the hardware. It needs no other."""
        return _written(self._page(title), path)


def _written(text: str, path: Destination) -> str | None:
    if path is None:
        return text
    with atomic_write(path, "wb") as file:
        file.write(text.encode(errors="backslashreplace"))  # a file's name need not be Unicode
    return None


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(_Outcome):
    """The backends on one problem. Iterate for the rows, or index by a backend's label."""

    problem: DualProblem
    tol: float
    time_limit: float
    threads: int
    rows: tuple[Row, ...]
    left_out: dict[str, str]  # backends among "all" that do not apply here, and why

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, backend: str) -> Row:
        return {row.backend: row for row in self.rows}[backend]

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.problem)

    def plot_time(self, ax: "Axes | None" = None) -> "Axes":
        """Each backend's time, with its spread."""
        return plots.times(self, ax)

    def plot_memory(self, ax: "Axes | None" = None) -> "Axes":
        return plots.memory(self, ax)

    def plot_accuracy(self, ax: "Axes | None" = None) -> "Axes":
        """Each backend's KKT violation: raw, cleaned, and in the end."""
        return plots.violations(self, ax)

    def _blocks(self) -> Iterable[Block]:
        made = (table(self) for table in (tables.answers, tables.claims, tables.costs))
        filled = (table for table in made if table.body)
        return [tables.summary(self), *filled, *tables.left_out(self), *tables.explanations(self)]

    def _records(self) -> list[dict[str, Any]]:
        return [row.record() for row in self.rows]

    def _content(self) -> dict[str, Any]:
        return {
            "problem": self.problem.describe(),
            **{name: getattr(self, name) for name in ("tol", "time_limit", "threads", "left_out")},
            "rows": self._records(),
            "diagnosis": [finding._asdict() for finding in self.diagnosis],
        }

    def _page(self, title: str) -> str:
        return page.of_comparison(self, title)


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(_Outcome):
    """A comparison for each case. A case gives the problem's name, the grid's values and `tol`."""

    cases: tuple[dict[str, Any], ...]
    comparisons: tuple[Comparison, ...]

    def __iter__(self) -> Iterator[Comparison]:
        return iter(self.comparisons)

    def __len__(self) -> int:
        return len(self.comparisons)

    @property
    def axes(self) -> list[str]:
        """The names that differ between cases."""
        first = self.cases[0]
        return [name for name in first if any(c[name] != first[name] for c in self.cases)] or [
            "tol"
        ]

    def where(self, **values: Any) -> "Sweep":
        """The cases with these values, as in `where(C=10)`."""
        kept = [
            (case, comparison)
            for case, comparison in zip(self.cases, self.comparisons, strict=True)
            if all(name in case and case[name] == value for name, value in values.items())
        ]
        if not kept:
            raise InputError(f"The sweep has no case with {tables.case_name(values)}.")
        return Sweep(*zip(*kept, strict=True))

    def along(self, name: str) -> list["Sweep"]:
        """The sweep in parts, in each of which only `name` varies."""
        if name not in self.cases[0]:
            raise InputError(f"The sweep is over {', '.join(self.axes)}, not {name}.")
        others = [{key: case[key] for key in case if key != name} for case in self.cases]
        return [self.where(**each) for i, each in enumerate(others) if each not in others[:i]]

    def slowdowns(self) -> dict[str, list[float]]:
        """Each backend's time over the fastest, in each of its cases; infinite if not certified."""
        ratios: dict[str, list[float]] = {}
        for comparison in self:
            best = min((row.time for row in comparison if row.certified), default=math.nan)
            for row in comparison:
                ratio = row.time / best if row.certified else math.inf
                ratios.setdefault(row.backend, []).append(ratio)
        return ratios

    def plot_time(self, against: str = "n", ax: "Axes | None" = None) -> "Axes":
        """Time against a swept value. The others are at their first; `where` picks another."""
        return plots.time_against(self.along(against)[0], against, ax)

    def plot_accuracy(self, ax: "Axes | None" = None) -> "Axes":
        """The certified violation against time, with a point for each `tol`."""
        return plots.accuracy_against_time(self.along("tol")[0], ax)

    def plot_profile(self, ax: "Axes | None" = None) -> "Axes":
        """Dolan and Moré's profile: the share of cases solved within a multiple of the fastest."""
        return plots.profile(self, ax)

    def _blocks(self) -> Iterable[Block]:
        return tables.overview(self)

    def _records(self) -> list[dict[str, Any]]:
        pairs = zip(self.cases, self.comparisons, strict=True)
        return [case | record for case, comparison in pairs for record in comparison._records()]

    def _content(self) -> dict[str, Any]:
        pairs = zip(self.cases, self.comparisons, strict=True)
        return {"cases": [{"case": case} | comparison._content() for case, comparison in pairs]}

    def _page(self, title: str) -> str:
        return page.of_sweep(self, title)
