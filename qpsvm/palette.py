"""The colours of every plot: Okabe and Ito's, which colour-blind readers can tell apart.

Colour never carries a meaning alone: pair each with the marker at the same position.
"""

from typing import Any

BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
INK = "#222222"
GREY = "#888888"

COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK, GREY)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<")


def style(index: int) -> dict[str, Any]:
    """Matplotlib's `color` and `marker` for a series. The first 72 pairs all differ."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}
