"""Cross-validated search.

search.py  `SearchCV`: the grid, the scorers and scikit-learn's result attributes
family.py  the fits of all candidates that differ in C alone, on all folds
"""

from qpsvm.tuning.search import SearchCV

__all__ = ["SearchCV"]
