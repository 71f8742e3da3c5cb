"""Each contender, timed in a process of its own and stopped when it has already lost."""

import multiprocessing
import time
import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from judge import Fit

_REPEAT_SECONDS, _REPEATS = 2.0, 50  # the best of as many runs as fit in both
_SINGLE_ROWS = 200
_LIBLINEAR_TOLS = (1.0, 1e-1, 1e-2, 1e-3, 1e-4)


class Contender(NamedTuple):
    label: str
    module: str
    model: str
    params: dict
    dtype: type = np.float64


def ours(case):
    return Contender("qpsvm", "qpsvm", case.model, case.params)


def peers(case):
    """Ladders of settings, each climbed until its answer counts. Likely winners come first."""
    if case.model == "LSSVR":  # it has no b, so its problem is a little easier
        params = {"kernel": "rbf", "gamma": case.params["gamma"], "alpha": 1 / case.params["C"]}
        return [[Contender("KernelRidge", "sklearn.kernel_ridge", "KernelRidge", params)]]
    ladders = []
    if case.params["kernel"] == "linear":
        model, params = "LinearSVC", {"loss": "hinge"}
        if case.model == "SVR":
            model, params = "LinearSVR", {"epsilon": case.params.get("epsilon", 0.1)}
        params |= {"C": case.params["C"], "max_iter": 10**7, "random_state": 0}
        for scaling in (10, 1, 100):
            settings = (params | {"tol": t, "intercept_scaling": scaling} for t in _LIBLINEAR_TOLS)
            label = f"LIBLINEAR, scaling {scaling}"
            ladders.append([Contender(label, "sklearn.svm", model, each) for each in settings])
    kinds = [("scikit-learn", "sklearn.svm", np.float64)]
    if find_spec("sklearnex") and case.model != "OneClassSVM":
        kinds[:0] = [
            (f"intelex {t.__name__}", "sklearnex.svm", t) for t in (np.float32, np.float64)
        ]
    for label, module, dtype in kinds:
        settings = (case.params | {"tol": tol} for tol in (1e-3, 1e-4))
        ladders.append([Contender(label, module, case.model, each, dtype) for each in settings])
    return ladders


def run(case, contender, limit):
    """The best time and the fitted model; None if one run takes longer than `limit` seconds."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(case, contender, sender))
    process.start()
    sender.close()
    try:
        receiver.recv()  # it is about to start the clock
        if not receiver.poll(limit):
            return None
        receiver.recv()  # the first run has ended
        return receiver.recv()
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def _work(case, contender, sender):
    warnings.simplefilter("ignore")
    X, y, X_test = case.load()
    X = X.astype(contender.dtype)
    make = getattr(import_module(contender.module), contender.model)
    model = make(**contender.params)
    if contender.module == "qpsvm":  # compile, or load what is compiled
        model.fit(X, y)
    else:
        make(**contender.params).fit(np.eye(4, dtype=contender.dtype), [0, 1, 0, 1])

    def fit():
        model.fit(X, y)

    def predict():
        model.predict(X_test)

    def rows():
        for i in range(_SINGLE_ROWS):
            model.predict(X_test[i : i + 1])

    task = {"fit": fit, "predict": predict, "rows": rows}[case.timed]
    if task is not fit:
        X_test = X_test.astype(contender.dtype)
        model.fit(X, y).predict(X_test[:1000])
    sender.send("ready")
    times = []
    while sum(times) < _REPEAT_SECONDS and len(times) < _REPEATS:
        began = time.perf_counter()
        task()
        times.append(time.perf_counter() - began)
        if len(times) == 1:
            sender.send("ran")
    sender.send((min(times) / (_SINGLE_ROWS if task is rows else 1), Fit.of(case, model, X, y)))
