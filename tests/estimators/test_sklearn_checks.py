import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import qpsvm
from qpsvm.estimators import BY_NAME


# The checks that weights equal repeated rows compare to 1e-7, so the fits must be closer still.
@parametrize_with_checks([kind(tol=1e-10) for kind in BY_NAME.values()])
def test_passes_the_checks_of_scikit_learn(estimator, check):
    name = check.func.__name__ if type(estimator) is qpsvm.NuSVC else ""
    if name.startswith("check_sample_weight_equivalence"):
        check(clone(estimator).set_params(nu=0.35))  # its data allows no larger ν
    elif name == "check_class_weight_classifiers":  # weights of 1000 and 0.0001 allow next to none
        with pytest.raises(qpsvm.InputError, match="largest feasible nu"):
            check(estimator)
    else:
        check(estimator)
