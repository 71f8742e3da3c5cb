"""Why a problem is hard, and what to do about it."""

from qpsvm.problem import DualProblem


def likely_cause(problem: DualProblem) -> str:
    """The sentences that end the message of a failed solve."""
    return "The features' scale or C may be too large for float64: scale the features, or lower C."
