"""Sequential minimal optimisation, on two levels.

step.py           the two-variable step, and the loop that repeats it inside a block
selection.py      which variables make up the next block, and which are set aside
neighbourhood.py  blocks of neighbours, when the free variables are too many for one
gradient.py       the gradient of all variables, kept up to date after each block
free.py           a Newton step on a block's free variables, when pairs zigzag
tail.py           a whole block by the Newton backend, where even that would crawl
driver.py         the rounds, the choice of precision, and when to stop
"""

from qpsvm.backends.smo.driver import SMO

__all__ = ["SMO"]
