import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import qpsvm
from qpsvm.estimators import BY_NAME

# The checks that weights equal repeated rows compare to 1e-7, so the fits must be closer still.
ESTIMATORS = {name: kind(tol=1e-10) for name, kind in BY_NAME.items()}
ESTIMATORS["NuSVC"].set_params(nu=0.35)  # the data of those checks allows no more


@parametrize_with_checks(list(ESTIMATORS.values()))
def test_passes_the_checks_of_scikit_learn(estimator, check):
    if type(estimator) is qpsvm.NuSVC and check.func.__name__ == "check_class_weight_classifiers":
        # Its class weights, 1000 and 0.0001, leave the lighter class no share for ν.
        with pytest.raises(qpsvm.InputError, match="largest feasible nu"):
            check(estimator)
    else:
        check(estimator)
