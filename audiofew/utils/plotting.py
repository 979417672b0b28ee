"""The style that all plots share."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

COLORS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7A68A6", "#666666"]
STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "text.parse_math": False,  # dollar signs in a name are literal
}
FIGURE_WIDTH = 9.6


def render_png(plot: Callable[..., Figure | None], *arguments: Any) -> bytes | None:
    """Return the PNG of `plot(*arguments)`, or `None` if that returns no figure."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a non-Latin script
        if not (figure := plot(*arguments)):
            return None
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    return buffer.getvalue()


def create_figure(
    height: float, rows: int = 1, columns: int = 1, **options: Any
) -> tuple[Figure, Any]:
    """Return a figure of `height` inches, and its two-dimensional array of axes."""
    figure = Figure((FIGURE_WIDTH, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def abbreviate_name(name: str) -> str:
    return name if len(name) <= 40 else f"{name[:18]}…{name[-21:]}"
