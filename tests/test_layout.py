import ast
import graphlib
from pathlib import Path

import qpsvm

PACKAGE = Path(qpsvm.__file__).parent


def imported(node):
    """The package's top-level modules that are imported at run time, anywhere under `node`."""
    if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "qpsvm":
        yield from node.module.split(".")[1:2] or [alias.name for alias in node.names]
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


def test_imports_run_one_way():
    graph = {}
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        graph.setdefault(name, set()).update(set(imported(ast.parse(path.read_bytes()))) - {name})
    order = list(graphlib.TopologicalSorter(graph).static_order())  # it raises on a cycle
    assert order.index("kernels") < order.index("problem") < order.index("solving")


def test_every_public_name_can_be_imported():
    assert all(getattr(qpsvm, name) is not None for name in qpsvm.__all__)
