import html
import math
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt

import qpsvm

X, Y = np.array([[0, 0], [2, 2], [2, 0], [3, 0.0]]), np.array([-1, -1, 1, 1])
BUILDERS = [
    qpsvm.svc_problem,
    qpsvm.nu_svc_problem,
    qpsvm.svr_problem,
    qpsvm.nu_svr_problem,
    qpsvm.ls_svm_problem,
    lambda X, y, **more: qpsvm.ls_svm_problem(X, y, task="regression", **more),
    lambda X, y, **more: qpsvm.one_class_problem(X, "rbf", **more),
    lambda X, y, **more: qpsvm.svdd_problem(X, **more),
]


def test_small_matrices_are_written_out():
    problem = qpsvm.svc_problem(X, Y, C=math.inf)
    shown = problem._repr_markdown_()
    assert r"0 & 0 & 0 & 0 \\ 0 & 8 & -4 & -6 \\ 0 & -4 & 4 & 6 \\ 0 & -6 & 6 & 9" in shown
    assert r"\infty & \infty" in shown
    assert r"\xi" not in shown
    shown = qpsvm.solve(problem, tol=1e-9)._repr_markdown_()
    assert "0.5 & 0.5 & 1 & 0" in shown
    assert r"f(x) = 1\,x^{(1)} - 1\,x^{(2)} - 1" in shown


def test_a_large_problem_shows_formulas_only():
    shown = qpsvm.svc_problem(np.zeros((200_000, 1)), np.arange(200_000) % 2)._repr_markdown_()
    assert "primal" in shown
    assert "bmatrix" not in shown


def test_powers_of_ten():
    shown = qpsvm.solve(qpsvm.svc_problem([[-1e4], [1e4]], [0, 1]), tol=1e-9)._repr_markdown_()
    assert r"5\cdot 10^{-9} & 5\cdot 10^{-9}" in shown


@pytest.mark.parametrize("build", BUILDERS)
def test_every_model_has_formulas_with_weights_only_if_given(build):
    plain, weighted = build(X, Y), build(X, Y, sample_weight=[2, 2, 2, 3])
    assert "primal" in plain._repr_markdown_()
    assert "s_i" not in plain._repr_markdown_()
    assert "$s_i$ is the weight" in weighted._repr_markdown_()
    for shown in (each._repr_markdown_() for each in (plain, weighted, qpsvm.solve(plain))):
        assert shown.count("{") == shown.count("}")


def test_a_custom_problem_shows_the_general_form():
    shown = qpsvm.DualProblem(X, q=-1, b_eq=1)._repr_markdown_()
    assert r"q^\top\alpha" in shown
    assert "primal" not in shown


@pytest.mark.parametrize("label", ["<b>x</b>", "$1 to $2", "*a* | `b`\n\n# c", "[a](b) _c_ &lt;"])
def test_labels_stay_text(label):
    problem = qpsvm.svc_problem(X, np.where(Y > 0, label, "plain"))
    for source in (problem._repr_markdown_(), qpsvm.solve(problem)._repr_markdown_()):
        assert "$1" not in source
        page = MarkdownIt().enable("table").render(source)
        assert repr(label) in map(html.unescape, re.findall("<code>([^<]*)</code>", page))
