"""Support vector machines as the quadratic programs they are."""

__version__ = "0.1.0"
