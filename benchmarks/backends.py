"""The measurements of docs/which-backend.md.

python benchmarks/backends.py            # every case
python benchmarks/backends.py wdbc wide  # some of them
"""

import argparse

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.preprocessing import normalize, scale

import qpsvm
from qpsvm.backends.cvxpy import CVXPY
from qpsvm.backends.osqp import OSQP

RBF = qpsvm.RBF(gamma=0.05)  # one over the number of features
# On larger problems, cvxpy is there with its default solver only.
GENERAL = ["smo", "newton", "interior-point", "osqp", "piqp", "cvxpy:CLARABEL", "libsvm"]


def table(n):
    """Standardised rows of 20 features, in classes that overlap."""
    X, y = make_classification(n, 20, n_informative=10, flip_y=0.02, random_state=0)
    return scale(X), y


def documents(n, words=20_000, length=50):
    """Sparse rows of unit length, in which a few words are common and most are rare."""
    rng = np.random.default_rng(0)
    columns = (words * rng.uniform(size=n * length) ** 3).astype(int)
    counts = (np.ones(n * length), (np.repeat(np.arange(n), length), columns))
    X = normalize(sp.csr_matrix(counts, shape=(n, words)))
    score = X @ rng.normal(size=words)
    return X, score > np.median(score)


def factored_and_dense(kind):
    return {"factored": kind(), "dense": kind(factored=False)}


def cases():
    """Each case's problem, backends and time limit."""
    svc = qpsvm.svc_problem
    return {
        "rbf-500": (svc(*table(500), RBF), "all", 5),
        "rbf-2000": (svc(*table(2000), RBF), GENERAL, 5),
        "rbf-20000": (svc(*table(20_000), RBF), ["smo", "libsvm"], 10),
        "linear": (svc(*table(10_000)), ["coordinate", *GENERAL], 6),
        "wide": (svc(*documents(5000)), ["coordinate", "smo", "newton", "libsvm"], 6),
        "ls-svm": (qpsvm.ls_svm_problem(*table(2000), RBF), ["linear-system", *GENERAL[:5]], 5),
        "wdbc": (svc(*load_breast_cancer(return_X_y=True), C=10), "all", 8),
        "osqp-forms": (svc(*table(2000)), factored_and_dense(OSQP), 20),
        "cvxpy-forms": (svc(*table(2000)), factored_and_dense(CVXPY), 20),
    }


def main():
    known = cases()
    parser = argparse.ArgumentParser(description="Compare the backends on generated problems.")
    parser.add_argument("names", nargs="*", metavar="CASE", help=", ".join(known))
    names = parser.parse_args().names or list(known)
    if unknown := set(names) - set(known):
        parser.error(f"no such case: {', '.join(unknown)}")
    for name in names:
        problem, backends, time_limit = known[name]
        print(f"== {name}\n{qpsvm.compare(problem, backends, time_limit=time_limit)}\n", flush=True)


if __name__ == "__main__":
    main()
