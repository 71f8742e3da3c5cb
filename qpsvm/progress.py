"""The one progress bar, on stderr. Rich is imported only when a bar is shown."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qpsvm.backends.base import Callback, Progress


@contextmanager
def counting(label: str, total: int | None, *, show: bool = True) -> Iterator[Callable[..., None]]:
    """A bar for `total` pieces of work. Gives `advance(count=1)`, which any thread may call."""
    if not show:
        yield lambda count=1: None
        return
    note = "{task.completed:,.0f}" + ("" if total is None else f" of {total:,}")
    with _bar(label, total, note) as update:
        yield lambda count=1: update(advance=count)


@contextmanager
def converging(label: str, tol: float, *, show: bool = True) -> Iterator["Callback | None"]:
    """A bar for one solve. Gives the `progress` to pass to `solve`, or None if not shown.

    It fills as the KKT violation falls from its largest value to `tol`, on a logarithmic scale.
    """
    if not show:
        yield None
        return
    largest = share = 0.0

    def report(now: "Progress") -> None:
        nonlocal largest, share
        if tol < now.kkt_violation < math.inf:
            distance = math.log(now.kkt_violation / tol)
            largest = max(largest, distance)
            share = max(share, 1 - distance / largest) if largest else share
        elif now.kkt_violation <= tol:
            share = 1.0
        note = f"{now.iterations:,} iterations, KKT violation {now.kkt_violation:.1e}"
        update(completed=share, note=note)

    with _bar(label, 1, "{task.fields[note]}") as update:
        yield report


@contextmanager
def _bar(label: str, total: int | None, note: str) -> Iterator[Callable[..., Any]]:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.TextColumn(note, markup=False),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,  # Rich would send the program's output to stderr
    )
    with bar:
        yield partial(bar.update, bar.add_task(label, total=total, note=""))
