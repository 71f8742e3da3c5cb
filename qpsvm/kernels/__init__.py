"""Kernels: what each one is, and fast blocks and products of them."""

from qpsvm.kernels.definitions import (
    RBF,
    Custom,
    Kernel,
    KernelLike,
    Linear,
    Polynomial,
    Precomputed,
    Sigmoid,
    as_kernel,
)

__all__ = [
    "RBF",
    "Custom",
    "Kernel",
    "KernelLike",
    "Linear",
    "Polynomial",
    "Precomputed",
    "Sigmoid",
    "as_kernel",
]
