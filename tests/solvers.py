"""The backends that the contract, the invariants and the hard cases run over."""

OWN = ["auto", "smo", "newton", "interior-point"]
OUTSIDE = ["osqp", "piqp", "cvxpy"]
THROUGH_CVXPY = ["cvxpy:HIGHS", "cvxpy:OSQP", "cvxpy:PIQP", "cvxpy:SCS"]
