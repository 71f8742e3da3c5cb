"""The models as scikit-learn estimators.

A fit has three steps, so that a search or a cluster can bring a second step of its own:

    plan = estimator._plan(X, y, sample_weight)      # checks the input, and changes nothing
    solutions = [plan.summarise(i, solve(plan.problem(i))) for i in range(len(plan))]
    estimator._assemble(plan, solutions)             # sets every fitted attribute at once

base.py         the parameters, the steps and the attributes that all estimators share
inputs.py       the checks on X and y, and the kernel that the parameters stand for
plan.py         the problems of one fit, and what is kept of each one's result
fitting.py      solving them: threads, the time limit, warm starts, progress
small_pairs.py  the same for small classes, in one compiled loop
fitted.py       the fitted numbers, in scikit-learn's layout, and their decision functions
voting.py       from a value per pair of classes to a class
probability.py  from a value per pair of classes to probabilities
conversion.py   the estimator that a `Result` stands for
"""

from qpsvm.estimators.base import BaseSVM
from qpsvm.estimators.classifiers import LSSVC, SVC, NuSVC
from qpsvm.estimators.outliers import SVDD, OneClassSVM
from qpsvm.estimators.regressors import LSSVR, SVR, NuSVR

__all__ = ["LSSVC", "LSSVR", "SVC", "SVDD", "SVR", "BaseSVM", "NuSVC", "NuSVR", "OneClassSVM"]

BY_NAME: dict[str, type[BaseSVM]] = {
    kind.__name__: kind for kind in (SVC, NuSVC, SVR, NuSVR, OneClassSVM, SVDD, LSSVC, LSSVR)
}
