"""Solvers built on Newton's method, whose time barely depends on C or on the columns' scales.

solvers.py     the three backends, each a sequence of the stages below
proximal.py    the proximal Newton method, which can also finish what the other two began
starts.py      where it begins
loops.py       its passes over the variables
interior.py    the interior-point method
coordinate.py  dual coordinate descent, for the linear kernel on wide data
systems.py     the Newton system: features × features, samples × samples, or never formed
rows.py        products with the rows of the data
factors.py     Cholesky factorisations that can be interrupted
run.py         what the stages of one solve share: the budget, progress and the best answer
"""

from qpsvm.backends.newton.solvers import CoordinateDescent, InteriorPoint, ProximalNewton

__all__ = ["CoordinateDescent", "InteriorPoint", "ProximalNewton"]
