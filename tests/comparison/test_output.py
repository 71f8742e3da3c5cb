import base64
import csv
import html
import io
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.console import Console

import qpsvm

LABELS = ["=1+1", "<script>document.title='ran'</script>", "_[/bold] $x^$ \x1b[31m"]
SHOWN = [label.replace("\x1b", "\\x1b") for label in LABELS]
NAME = '@<img src=x onerror="1"> $\\bad$'


@pytest.fixture(scope="module")
def swept():
    class Fails:
        def solve(self, *_):
            raise ValueError(LABELS[1])

    def build(n):
        X = np.random.default_rng(0).normal(size=(n, 2))
        return qpsvm.svc_problem(X, X[:, 0] > 0)

    backends = dict(zip(LABELS, ["smo", Fails(), "interior-point"], strict=True))
    return qpsvm.sweep({NAME: build}, backends, [1e-2, 1e-4], repeats=2, n=[20, 40])


@pytest.fixture(params=["sweep", "comparison"])
def outcome(request, swept):
    return swept if request.param == "sweep" else swept.comparisons[0]


def test_terminal_and_notebook(outcome):
    console = Console(file=io.StringIO(), width=200)
    console.print(outcome)
    for text in (console.file.getvalue(), str(outcome), html.unescape(outcome._repr_html_())):
        assert all(label in text for label in SHOWN)
        assert "\x1b" not in text
    assert "<script" not in outcome._repr_html_()


def test_csv_json_and_frame_agree(outcome, tmp_path):
    frame = outcome.to_frame()
    outcome.to_csv(tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="", encoding="utf-8") as file:
        cells = list(csv.DictReader(file))
    content = json.loads(outcome.to_json(), parse_constant=pytest.fail)
    records = [row for case in content.get("cases", [content]) for row in case["rows"]]
    assert len(cells) == len(records) == len(frame)
    assert [row["backend"] for row in cells[:3]] == ["'=1+1", *LABELS[1:]]
    assert [row["backend"] for row in records[:3]] == frame.backend[:3].tolist() == LABELS
    assert cells[0].get("problem", "'" + NAME) == "'" + NAME
    assert float(cells[0]["b"]) == records[0]["b"] == frame.b[0]
    assert int(cells[0]["support_vectors"]) == frame.support_vectors[0]
    assert (cells[1]["b"], records[1]["b"]) == ("", None)
    assert content["environment"]["versions"]["numpy"] == np.__version__


def test_plots_draw_labels_as_text(outcome):
    for image in re.findall(r'base64,([^"]+)', outcome.to_html()):
        svg = base64.b64decode(image).decode()
        ElementTree.fromstring(svg)
        assert "_[/bold] $x^$" in svg  # as a formula, it would not parse


# Looks at the report from a page around it, since the report itself allows no script.
PROBE = """<meta charset="utf-8"><iframe src="report.html" width="900"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, text = each => each.textContent;
  document.querySelector("pre").textContent = JSON.stringify({
    title: page.title, scripts: page.scripts.length,
    drawn: [...page.images].map(image => image.naturalWidth > 0),
    cells: [...page.querySelectorAll("td")].map(text),
    links: [...page.querySelectorAll("[src], [href]")].map(each => (each.src + "").slice(0, 5)),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  });
}</script>"""


def test_report_in_a_browser(outcome, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if browser is None:
        pytest.skip("needs chromium or google-chrome on PATH")
    outcome.to_html(tmp_path / "report.html", title=NAME)
    (probe := tmp_path / "probe.html").write_text(PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync allow-file-access-from-files dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    command = [browser, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    assert (seen["title"], seen["scripts"], seen["overflows"]) == (NAME, 0, False)
    assert seen["drawn"] == [True] * (5 if isinstance(outcome, qpsvm.Sweep) else 3)
    assert set(seen["links"]) == {"data:"}
    assert {*SHOWN, "optimal", "failed", "processor"} <= set(seen["cells"])
