"""What every command shares: groups of options, and failures that take one line."""

import dataclasses
import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any

import typer

from qpsvm.cli.output import say
from qpsvm.errors import QpsvmError

_INTERRUPTED = 130  # what a shell reports for Ctrl-C


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Prepare a function for Typer. A parameter that is a dataclass stands for all its fields."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(function)
    def command(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(*(given.pop(field.name) for field in dataclasses.fields(group)))
        _guarded(functools.partial(function, **given))

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return command


def _guarded(work: Callable[[], None]) -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            return work()
    except KeyboardInterrupt:
        say("interrupted")
        raise typer.Exit(_INTERRUPTED) from None
    except BrokenPipeError:  # as after `| head`, which Typer ends quietly
        raise
    except QpsvmError as error:
        cause = " ".join([str(error), *getattr(error, "__notes__", ())])
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except MemoryError:
        cause = "The machine ran out of memory."
    say(f"error: {' '.join(cause.splitlines())}")
    raise typer.Exit(1)
