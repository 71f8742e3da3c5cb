"""A problem with a positive diagonal and no bounds, such as LS-SVM, as the linear system it is.

system.py    the equations, and their solution given an inverse of H = K + diag(D)
triangle.py  H held in memory, and its Cholesky factor
low_rank.py  the inverse of a diagonal plus low rank: exact for the linear kernel, else Nyström's
plan.py      which inverse to try next, judged by what each costs
driver.py    conjugate gradients, refined in float64 until the certificate holds
held_out.py  exact leave-one-out residuals
"""

from qpsvm.backends.linear_system.driver import LinearSystem
from qpsvm.backends.linear_system.held_out import leave_one_out
from qpsvm.backends.linear_system.system import is_linear_system

__all__ = ["LinearSystem", "is_linear_system", "leave_one_out"]
