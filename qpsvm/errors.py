"""The errors that qpsvm raises. Each message names the cause and, where there is one, the cure."""

from typing import Any


class QpsvmError(Exception):
    """The base of every error of this package."""


class InputError(QpsvmError, ValueError):
    """The data, a parameter or a file cannot be used as given."""


class SolverError(QpsvmError, RuntimeError):
    """The tolerance was not reached. `result` is the best answer found, if there is one."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class NoMarginError(SolverError, ValueError):
    """The classes leave no margin: a hard margin on overlapping classes, or too small a ν."""


class NotConvexError(SolverError, ValueError):
    """P has a negative eigenvalue, and the backend takes convex problems only."""


class TooLargeError(QpsvmError, MemoryError):
    """The job would not fit in memory."""


class BackendError(QpsvmError, ValueError):
    """The backend is unknown, is not installed, or does not take this kind of problem."""
