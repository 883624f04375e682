"""The figure of `select`: correlations by layer."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..figures import GREY, drawing

_PANELS = {"mean": "Mean over the eye measures", "partial": "With length and frequency held constant"}


def plot_layers(table: pd.DataFrame) -> Figure:
    """A line over the layers for each cosine, and a level for each feature that has no layers."""
    with drawing(8.5, 4) as figure:
        panels = figure.subplots(1, 2, sharey=True)
        for axes, (column, title) in zip(panels, _PANELS.items(), strict=True):
            axes.axhline(0, color=GREY, linewidth=0.5)
            lines = {}
            for number, (feature, rows) in enumerate(table.sort_values("layer").groupby("feature", sort=False)):
                if rows["layer"].notna().all():
                    (lines[feature],) = axes.plot(rows["layer"], rows[column], ".-", color=f"C{number}")
                else:
                    style = "--" if number < 6 else ":"  # the colours begin again after six
                    lines[feature] = axes.axhline(rows[column].item(), color=f"C{number}", linestyle=style)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.set(title=title, xlabel="Layer (0 is the embeddings)")
        panels[0].set_ylabel("Spearman's correlation")
        figure.legend(list(lines.values()), list(lines), loc="outside right center")
    return figure
