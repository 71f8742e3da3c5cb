"""The scores of a search as a picture."""

from pathlib import Path

import numpy as np

from qpsvm import palette
from qpsvm.cli.search import Search, score_text
from qpsvm.errors import InputError
from qpsvm.io.atomic import atomic_write

_FORMATS = (".png", ".svg", ".pdf")
_SYMBOLS = {"gamma": "γ", "nu": "ν"}
_WRITTEN = 12  # values on an axis, up to which each cell has room for its score
_FLOOR = 20  # the percentile under which all scores have one colour, so that the good ones differ


def check_picture(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: The name of a heat map must end in {', '.join(_FORMATS)}.")


def write_heat_map(search: Search, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    down, across, scores = search.plane()
    height, width = np.minimum(scores.shape, _WRITTEN)
    figure = Figure(figsize=(3 + 0.75 * width, 1.5 + 0.45 * height), layout="constrained")
    axes = figure.add_subplot()
    floor = np.nanpercentile(scores, _FLOOR)
    image = axes.imshow(scores, cmap="viridis", vmin=floor, origin="lower", aspect="auto")
    figure.colorbar(image, label=search.scoring, extend="min")
    axes.set(title=f"{search.scoring} in {search.folds} folds", xticks=[])
    for axis, name in ((axes.yaxis, down), (axes.xaxis, across)):
        if name:
            ticks = range(0, len(values := search.grid[name]), (len(values) - 1) // _WRITTEN + 1)
            axis.set_ticks(ticks, [f"{values[i]:g}" for i in ticks], fontsize=9)
            axis.set_label_text(_SYMBOLS.get(name, name))
    if max(scores.shape) <= _WRITTEN:
        shades = np.asarray(image.norm(scores))
        for (i, j), score in np.ndenumerate(scores):
            ink = "white" if shades[i, j] < 0.6 else palette.INK  # viridis turns light there
            axes.text(j, i, score_text(score), ha="center", va="center", color=ink, fontsize=9)
    i, j = search.place(search.best_parameters, down, across)
    frame = {"fill": False, "edgecolor": palette.VERMILION, "linewidth": 3, "clip_on": False}
    axes.add_patch(Rectangle((j - 0.5, i - 0.5), 1, 1, **frame))  # type: ignore[arg-type]
    with atomic_write(path, "wb") as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
