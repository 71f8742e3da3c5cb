import json
import os
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def complaints(notebook):
    return [
        output
        for output in outputs(notebook)
        if output.output_type == "error" or output.get("name") == "stderr"
    ]


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


@each_notebook
def test_it_runs_from_another_folder(path, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.delenv("MPLBACKEND")  # the kernel then draws inline, as it does for a student
    notebook = nbformat.read(path, as_version=4)
    saved = pictures(notebook)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert not complaints(notebook)
    assert pictures(notebook) == saved
    assert not list(tmp_path.iterdir())


@each_notebook
def test_it_reads_without_running(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not complaints(notebook)
    assert not re.search(r"site-packages|\.py:\d", json.dumps(outputs(notebook)))
    assert path.stat().st_size < 500_000
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert prose.index("## Exercises") < prose.index("## Answers")
    assert all((path.parent / link).exists() for link in re.findall(r"]\((\S+\.ipynb)\)", prose))


def test_the_index_lists_every_lecture():
    index = (ROOT / "notebooks" / "README.md").read_text(encoding="utf-8")
    assert re.findall(r"\((\S+\.ipynb)\)", index) == [path.name for path in NOTEBOOKS]
