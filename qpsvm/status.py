"""How a solve ended."""

from enum import StrEnum


class Status(StrEnum):
    OPTIMAL = "optimal"  # certified at `tol`
    STATIONARY = "stationary"  # certified at `tol`, but the problem need not be convex
    TIME_LIMIT = "time_limit"
    MAX_ITER = "max_iter"
    INACCURATE = "inaccurate"  # only on the result that a `SolverError` carries
