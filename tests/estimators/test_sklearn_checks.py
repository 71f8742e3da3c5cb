from sklearn.utils.estimator_checks import parametrize_with_checks

from qpsvm.estimators import BY_NAME


# The checks that weights equal repeated rows compare to 1e-7, so the fits must be closer still.
@parametrize_with_checks([kind(tol=1e-10) for kind in BY_NAME.values()])
def test_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)
