"""Second-order solvers, whose time barely depends on C or on how the columns are scaled.

interior.py   the interior-point method
proximal.py   the proximal Newton method, which also puts the other's answer on its bounds
systems.py    the Newton system that both solve: features × features, or samples × samples
factors.py    Cholesky factorisations that can be interrupted
run.py        what one solve shares between its stages: the budget, progress and the best answer
"""

from qpsvm.backends.newton.interior import InteriorPoint

__all__ = ["InteriorPoint"]
