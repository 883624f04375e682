"""The figure of the Bayes factors: each effect's, over a range of prior SDs."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from ...factorial import Factorial
from ...report.document import PAGE_WIDTH, PICTURE_HEIGHT, italic
from ...report.figures import line_look
from ...report.labels import Labels
from ...report.wording import capital
from ...style import drawing, fill
from .evidence import LARGEST_EXACT, THRESHOLD, Evidence, observation_sd
from .prose import BF10

_MOST_LINES = 8  # in a panel, so that each has a colour of its own
_MOST_COLUMNS, _MOST_ROWS = 4, 5
_POINTS = 8
_BOUND = math.log10(LARGEST_EXACT)
_UNITS = {"log": "log", "gamma-log": "log", "poisson": "log", "binomial": "log odds", "inverse": "−1000 / ms"}

# Under each panel's title, the effect that each of its lines stands for.
Panels = dict[tuple[str, str], dict[str, Evidence]]


def sensitivity_figure(evidence: Sequence[Evidence], factorial: Factorial, labels: Labels) -> tuple[Figure, str]:
    """The figure of those that are not withheld, and its footnote."""
    # The planned regions come first, in case not all fit on the page.
    given = sorted((item for item in evidence if not item.withheld), key=lambda item: item.effect.exploratory)
    panels = _panels(given, factorial, labels)
    shown = dict(list(panels.items())[: _MOST_COLUMNS * _MOST_ROWS])
    names = list(dict.fromkeys(name for lines in shown.values() for name in lines))

    n_columns = _n_columns(list(shown))
    n_rows = math.ceil(len(shown) / n_columns)
    legend_columns = max(1, min(len(names), 90 // (8 + max(map(len, names)))))
    legend_height = 0.2 * math.ceil(len(names) / legend_columns) if any(names) else 0
    height = min(PICTURE_HEIGHT, max(2.6, 1.85 * n_rows) + legend_height)
    with drawing(PAGE_WIDTH if n_columns > 1 else 4.5, height) as figure:
        grid = figure.subplots(n_rows, n_columns, squeeze=False, sharey=True).ravel()
        for axes, (title, lines) in zip(grid, shown.items(), strict=False):
            axes.set_title("\n".join(fill(part, 96 // n_columns) for part in title if part), size=_POINTS)
            _draw_panel(axes, {names.index(name): item for name, item in lines.items()}, labels)
        for axes in grid[len(shown) :]:
            axes.remove()
        _set_heights(list(grid[: len(shown)]))
        figure.supylabel(BF10, size=_POINTS + 1)
        if any(names):
            looks = map(line_look, range(len(names)))
            handles = [Line2D([], [], color=look.colour, linestyle=look.dashes) for look in looks]
            texts = [fill(name, 70) for name in names]
            figure.legend(handles, texts, loc="outside lower center", ncols=legend_columns, fontsize=_POINTS)

    footnote = (
        f"Each curve is for normal priors with a mean of 0, and the {italic('SD')} on the horizontal axis. Dots mark "
        f"the priors of the analysis. In the grey band, from 1/{THRESHOLD} to {THRESHOLD}, there is no evidence either "
        f"way. Values beyond {LARGEST_EXACT:,} or 1/{LARGEST_EXACT:,} are drawn at that bound."
    )
    if any(factor.prior.mean for item in given for factor in item.factors):
        footnote += " Diamonds mark priors with another mean, which lie off the curves."
    if len(shown) < len(panels):
        footnote += f" The first {sum(map(len, shown.values()))} of the {len(given)} effects are shown."
    return figure, footnote


def _panels(evidence: Sequence[Evidence], factorial: Factorial, labels: Labels) -> Panels:
    """A panel has one measure, and so one scale. Its lines are the terms, unless that takes too many of either."""

    def region(item: Evidence) -> str:
        return capital(labels.condition("region", item.effect.fit.region)) if factorial.has_regions else ""

    def term(item: Evidence) -> str:
        return capital(item.effect.label)

    def arranged(title_of: Callable[[Evidence], str], line_of: Callable[[Evidence], str]) -> Panels:
        panels: Panels = {}
        for item in evidence:
            title = (title_of(item), capital(labels.column(item.effect.fit.measure)))
            panels.setdefault(title, {})[line_of(item)] = item
        return panels

    choices = []
    for title_of, line_of in ((region, term), (term, region)):
        if len(set(map(line_of, evidence))) <= _MOST_LINES:
            choices.append(arranged(title_of, line_of))
    choices.append(arranged(lambda item: ": ".join(filter(None, [region(item), term(item)])), lambda item: ""))
    return choices[0] if len(choices[0]) <= 12 else min(choices, key=len)


def _n_columns(titles: Sequence[tuple[str, str]]) -> int:
    """So many that a row has one region or one measure, if that fits."""
    if len(titles) <= 3:
        return len(titles)
    for part in (0, 1):
        n_alike = next((k for k, title in enumerate(titles) if title[part] != titles[0][part]), len(titles))
        if 1 < n_alike < len(titles) and n_alike <= _MOST_COLUMNS and len(titles) <= n_alike * _MOST_ROWS:
            return n_alike
    if len(titles) == 4:
        return 2
    return 3 if len(titles) <= 3 * _MOST_ROWS else _MOST_COLUMNS


def _draw_panel(axes: Axes, lines: dict[int, Evidence], labels: Labels) -> None:
    """`lines` has each effect under the number of its look."""
    first = next(iter(lines.values()))
    spread = observation_sd(first.effect.estimates)
    # From a negligible effect to an implausibly large one, and on to the priors unless they are on another scale.
    marked = [factor.prior.sd for factor in first.factors if spread / 1000 <= factor.prior.sd <= 10 * spread]
    sds = np.geomspace(min([spread / 100, *marked]) / 1.3, max([2 * spread, *marked]) * 1.3, 60)

    band = math.log10(THRESHOLD)
    axes.axhspan(-band, band, color="#E8E8E8", linewidth=0)
    for number, item in lines.items():
        colour, _, dashes = line_look(number)
        heights = [_height(item.log_value_under(0, sd)) for sd in sds]
        axes.plot(sds, heights, color=colour, linestyle=dashes, linewidth=1.2)
        for factor in item.factors:
            if factor.log_value is not None and factor.prior.sd in marked:
                marker, inside = ("D", "white") if factor.prior.mean else ("o", colour)
                axes.plot(factor.prior.sd, _height(factor.log_value), marker, color=colour, mfc=inside, markersize=3.5)

    fit = first.effect.fit
    own_unit = labels.unit(fit.measure, [first.effect.estimates.factorial.outcome_mean]).strip() or "own unit"
    axes.set(xscale="log", xlim=(sds[0], sds[-1]))
    axes.set_xlabel(f"Prior SD ({_UNITS.get(fit.transform, own_unit)})", size=_POINTS, labelpad=1)
    axes.xaxis.set_major_locator(LogLocator(numticks=6))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.tick_params(labelsize=_POINTS - 1)


def _height(log_value: float) -> float:
    return min(max(log_value / math.log(10), -_BOUND), _BOUND)


def _set_heights(panels: Sequence[Axes]) -> None:
    """The shared vertical axis, in whole powers of ten."""
    heights = np.concatenate([np.atleast_1d(line.get_ydata()) for axes in panels for line in axes.lines])
    lowest, highest = min(-1, math.floor(heights.min())), max(1, math.ceil(heights.max()))
    powers = range(lowest, highest + 1)
    panels[0].set_yticks(powers, [f"{10**power:,}" if power >= 0 else f"1/{10**-power:,}" for power in powers])
    panels[0].set_ylim(lowest - 0.2, highest + 0.2)
