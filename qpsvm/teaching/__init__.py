"""For the classroom. The main names are exported from `qpsvm` itself.

primal.py     the primal in w, b and ξ, with its multipliers
features.py   the polynomial kernel's feature map, written out
stepper.py    SMO one step at a time
plots.py      boundaries, tubes and the path along C
smo_plots.py  a step in its box, convergence, and the animation
"""
