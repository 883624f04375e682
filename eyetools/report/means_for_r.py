"""The figure of observed means, as a table that R/plot-results.R draws with ggplot2."""

from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd

from .document import plain
from .means import Means
from .wording import SIMULATED


def means_for_r(means: Means) -> dict[str, object]:
    """The `rows` with their labels and 95% intervals, and the figure's other texts.

    `names` has each factor's label, and `conditions` those of its levels where they stand beside another factor's.
    """
    labels = means.labels
    margins, footnote = means.error_bars()
    by_measure = means.rows.groupby("measure", sort=False)["mean"]
    measures = {str(name): labels.measure(str(name), values) for name, values in by_measure}
    rows = pd.DataFrame({"measure": _labelled(means.rows["measure"], list(measures), measures.__getitem__)})
    columns = {"region": means.regions, **means.factors} if means.regions else means.factors
    for name, levels in columns.items():
        rows[name] = _labelled(means.rows[name], levels, partial(labels.level, name))
    middle = means.rows["mean"]
    together = labels.among(means.factors)
    return {
        "rows": rows.assign(mean=middle, conf_low=middle - margins, conf_high=middle + margins),
        "factors": list(means.factors),
        "names": {name: labels.column(name) for name in columns},
        "conditions": {name: [together.condition(name, level) for level in columns[name]] for name in means.factors},
        "footnote": plain(footnote),
        "warning": SIMULATED if means.simulated else "",
    }


def _labelled(values: pd.Series, levels: Sequence[str], label_of: Callable[[str], str]) -> pd.Series:
    """A factor with the levels' labels. If two have the same, they would be drawn as one, so all keep their names."""
    names = [label_of(level) for level in levels]
    if len(set(names)) < len(names):
        names = list(levels)
    return values.astype(pd.CategoricalDtype(levels)).cat.rename_categories(names)
