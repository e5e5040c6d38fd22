"""Warm speed as an SVG: a panel for each thread count, and in it a group of bars for each model."""

import io
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure

from zoo.compare.case import OURS, REFERENCE, Results
from zoo.compare.tables import threads_text

COLOURS = {OURS: "#0072b2", REFERENCE: "#8c8c8c", "openvino": "#e69f00", "ncnn": "#009e73"}
# Of the distance between two models.
BAR = 0.2


def svg(results: Sequence[Results], caption: str) -> str:
    thread_counts = list(results[0].warm_ms)
    figure = Figure(
        (1.5 + 3.5 * len(thread_counts), 1.2 + 0.6 * len(results)), layout="constrained"
    )
    (panels,) = figure.subplots(1, len(thread_counts), sharex=True, sharey=True, squeeze=False)
    for panel, count in zip(panels, thread_counts, strict=True):
        for index, (name, colour) in enumerate(COLOURS.items()):
            speeds = {
                row + (index - 1.5) * BAR: each.warm_ms[count][REFERENCE]
                / each.warm_ms[count][name]
                for row, each in enumerate(results)
                if name in each.warm_ms[count]
            }
            if speeds:
                bars = panel.barh(
                    list(speeds), list(speeds.values()), BAR, color=colour, label=name
                )
                panel.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
        panel.set_title(threads_text(count))
        panel.margins(x=0.15)
    panels[0].set_yticks(range(len(results)), [each.name for each in results])
    panels[0].invert_yaxis()
    panels[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    figure.suptitle(f"Warm speed over {REFERENCE}'s (longer is faster)")
    figure.supxlabel(caption, fontsize=7)

    text = io.StringIO()
    # Words stay text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mini-infer"}):
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()
