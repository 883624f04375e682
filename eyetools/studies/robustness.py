"""Refitting an experiment's effects under other defensible choices: a specification curve (Simonsohn et al., 2020)."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..messages import InputError, require_choice, require_known, spell
from ..mixed.document import capital, series
from ..mixed.labels import Labels
from ..mixed.workers import Workers
from ..style import pages_bytes
from .effects import INTERCEPT, Model, Trimming, effects_of, fit_models, usable_rows, with_adjusted
from .factorial import ONE_REGION, Analysis, Layout
from .specification_curve import Curve, curve_pages

CLEANING = ("merge_short", "drop_short", "drop_long")
USUAL_GRID: dict[str, list[Any]] = {
    "merge_short": [None, 80],
    "drop_short": [None, 80],
    "drop_long": [None, 800],
    "trim_sd": [None, 2.5],
    "scale": ["log", "raw"],
    "random": ["reduced"],
}
MOST_SPECIFICATIONS = 1000
_WORDS = {"scale": ("log", "raw"), "random": ("reduced", "intercepts", "maximal")}
_EFFECT = ["region", "measure", "term"]


def grid_of(analysis: Analysis, reading: Mapping[str, Any], has_fixations: bool = True) -> dict[str, list[Any]]:
    """The values of each choice. The first is always that of the main analysis."""
    chosen = {name.replace("-", "_"): values for name, values in analysis.lists("vary").items()}
    require_known(f"choice for {spell('vary')} called", chosen, USUAL_GRID)
    main = {name: reading.get(name) for name in CLEANING} | {"trim_sd": analysis.trim_sd}
    main |= {"scale": "log", "random": "reduced"}
    grid = {}
    for name, usual in USUAL_GRID.items():
        if name in CLEANING and not has_fixations:
            if name in chosen:
                raise InputError(f"{spell('vary')} of {name} needs fixations, and the source has only measures.")
            continue
        values = [_value(name, text) for text in chosen[name]] if name in chosen else usual
        grid[name] = list(dict.fromkeys([main[name], *values]))
    if (size := prod(map(len, grid.values()))) > MOST_SPECIFICATIONS:
        raise InputError(f"{spell('vary')} makes {size:,} analyses, and the limit is {MOST_SPECIFICATIONS:,}.")
    return grid


def _value(name: str, text: str) -> Any:
    if name in _WORDS:
        return require_choice(f"{spell('vary')} of {name}", text, _WORDS[name])
    number = pd.to_numeric(text, errors="coerce")
    if text.lower() != "none" and not 1 <= number < np.inf:
        raise InputError(f"{spell('vary')} of {name} takes none, or numbers from 1 up, not {text!r}.")
    return None if text.lower() == "none" else float(number)


def spelt(value: Any) -> str:
    """A choice's value as the user would type it."""
    return "none" if value is None else value if isinstance(value, str) else f"{value:g}"


def spelt_grid(grid: Mapping[str, list[Any]]) -> dict[str, list[str]]:
    """The grid as study.toml has it."""
    return {name: [spelt(value) for value in values] for name, values in grid.items()}


def cleanings(grid: Mapping[str, list[Any]], reading: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The options of each way to clean the fixations, the main one first."""
    names = [name for name in CLEANING if name in grid]
    for values in product(*(grid[name] for name in names)):
        cleaning = dict(zip(names, values, strict=True))
        if names and not cleaning["merge_short"]:  # these two say how to merge
            cleaning |= dict.fromkeys(["merge_within", *["pixels_per_degree"] * (reading.get("clean") != "dataviewer")])
        yield cleaning


@dataclass(frozen=True)
class Robustness:
    """The effects under every specification.

    Attributes
    ----------
    table
        A row for each effect and each specification that gives it a different model. One that lacks slopes which the
        main analysis needed finds effects too readily, and is not `defensible`: nothing counts or draws it.
    grid
        The values of each choice, as far as they can change a defensible analysis.
    summary
        A row for each effect, with its counts and its `sentence`.
    """

    grid: dict[str, list[Any]]
    table: pd.DataFrame
    summary: pd.DataFrame
    labels: Labels

    def choices(self) -> str:
        """The choices that were varied, as a sentence lists them."""
        phrases = {
            "merge_short": "merging fixations under {} ms",
            "drop_short": "removing fixations under {} ms",
            "drop_long": "removing fixations over {} ms",
            "trim_sd": "trimming at {} SD",
            "scale": "{} times",
            "random": "{} random terms",
        }
        told = []
        for name, values in self.grid.items():
            named = series((spelt(one) for one in values if one), "or")
            told += [phrases[name].format(named) + " or not" * (None in values)] * (len(values) > 1)
        return "; ".join(told)

    def pages(self) -> bytes:
        """Every effect's curve, as a PDF file."""
        return pages_bytes(list(self.figures()))

    def figures(self) -> Iterator[Figure]:
        """The specification curves, a page at a time, with the clearest effects first."""
        ranked = self.summary.sort_values("p_adjusted", kind="stable").set_index(_EFFECT).index
        curves = self.table[self.table["defensible"]].groupby(_EFFECT)
        titled = []
        for key in ranked:
            curve = curves.get_group(key)
            first = curve.iloc[0]
            titled.append(Curve(capital(first["label"]), capital(_title(first, self.labels)), curve))
        return curve_pages(titled, spelt_grid(self.grid))


def check_robustness(
    versions: Sequence[pd.DataFrame],
    main: Sequence[Model],
    grid: dict[str, list[Any]],
    trimming: Trimming | None,
    layout: Layout,
    analysis: Analysis,
    workers: Workers,
) -> Robustness | None:
    """Fit the grid. `versions` are the rows under each of `cleanings`, numbered as in the table that R holds."""
    trimmings = _trimmings(grid["trim_sd"], trimming, versions[0], layout, analysis)
    grid = grid | {"trim_sd": list(trimmings)}
    of_cleaning = [name for name in grid if name in CLEANING]
    version_of = dict(zip(product(*(grid[name] for name in of_cleaning)), versions, strict=True))
    specifications = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    # So that of several specifications with the same model, the one nearest to the main analysis stands for them.
    specifications.sort(key=lambda choices: sum(value != grid[name][0] for name, value in choices.items()))
    distinct: dict[Any, Model] = {}
    chosen, samples = [], {}
    for (number, choices), model in product(enumerate(specifications), (one for one in main if one.result)):
        cleaning = tuple(choices[name] for name in of_cleaning)
        if (sample := (model.region, model.measure, cleaning, choices["trim_sd"])) not in samples:
            samples[sample] = _sample(version_of[cleaning], model, layout, trimmings[choices["trim_sd"]], workers)
        rows, content = samples[sample]
        transform = choices["scale"] if model.transform == "log" else model.transform
        random = _random_terms(model, choices["random"])
        other = Model(model.region, model.measure, transform, rows, random, simplify=False, allowed=model.allowed)
        key = (model.region, model.measure, content, transform, random)
        defensible = choices["random"] != "intercepts" or random == _random_terms(model, "reduced")
        chosen.append((number, distinct.setdefault(key, other if number else model), defensible))
    fit_models([model for model in distinct.values() if model.result is None], layout, workers, "Other analyses")

    labels = Labels(analysis.named("labels"))
    effects = {id(model): _comparable(model, layout, labels) for model in distinct.values()}
    table = pd.DataFrame(
        row
        | {"specification": number + 1, "model": id(model), "defensible": defensible}
        | {k: spelt(v) for k, v in specifications[number].items()}
        for number, model, defensible in chosen
        for row in effects[id(model)]
    )
    if table.empty:
        return None
    table = with_adjusted(table.astype({"p_value": float}), layout, analysis, workers, within=["specification"])
    table = table.drop_duplicates(["model", "term"]).astype({"estimate": float, "std_error": float})
    table["significant"] = (table["p_adjusted"] < analysis.alpha) & table["converged"]
    counted = {id(model): (model.region, model.measure) for _, model, defensible in chosen if defensible}
    n_models = Counter(counted.values())
    tallies = [
        _tally(curve, n_models[key[:2]], labels)
        for key, curve in table[table["defensible"]].groupby(_EFFECT, sort=False)
        if curve["specification"].iloc[0] == 1 and pd.notna(curve["estimate"].iloc[0])
    ]
    numbers = ["estimate", "std_error", "statistic", "p_value", "p_adjusted", "significant"]
    sizes = ["size", "size_low", "size_high", "size_unit", "n_obs", "singular", "converged", "formula", "label"]
    sizes.append("defensible")
    table = table[[*_EFFECT, "specification", *grid, *numbers, *sizes]].reset_index(drop=True)
    grid["random"] = [choice for choice in grid["random"] if choice != "intercepts"]
    if "log" not in layout.measures.values():
        grid["scale"] = grid["scale"][:1]
    return Robustness(grid, table, pd.DataFrame(tallies), labels) if tallies else None


def _trimmings(
    limits: list[float | None], main: Trimming | None, rows: pd.DataFrame, layout: Layout, analysis: Analysis
) -> dict[float | None, Trimming | None]:
    """The trimming for each limit that can trim at all, the main one first. A reader's condition has too few values."""
    found: dict[float | None, Trimming | None] = {main.sds: main} if main else {None: None}
    by = tuple(layout.trim_by) if analysis.trim_by else (layout.design.reader,)
    has_numbers = set(layout.measures.values()) != {"binomial"}
    for limit in limits:
        if limit is None:
            found.setdefault(None, None)
        elif has_numbers and Trimming(limit, by).can_act(rows):
            found.setdefault(limit, Trimming(limit, by))
    return found


def _sample(
    table: pd.DataFrame, model: Model, layout: Layout, trimming: Trimming | None, workers: Workers
) -> tuple[np.ndarray, int]:
    """A model's rows in one version of the table, and a hash that is the same where their values are."""
    region = table[table["region"] == model.region]
    rows, _ = usable_rows(region, model.measure, layout, trimming, workers)
    used = region.loc[rows].drop(columns=[name for name in layout.measures if name != model.measure])
    return rows, hash(pd.util.hash_pandas_object(used, index=False).to_numpy().tobytes())


def _random_terms(main: Model, choice: str) -> str:
    result = main.result or {}
    return result["random"][choice] or "intercepts"


def _comparable(model: Model, layout: Layout, labels: Labels) -> list[dict[str, Any]]:
    """The factors' effects, each with a `size` that is on one scale for log and raw times: a percentage."""
    rows = effects_of(model, layout, labels)
    of_factors = [
        any(part[0] in layout.factors for part in row["parts"]) for row in (model.result or {}).get("fixed", ())
    ]
    for row in rows:
        sizes = np.array([row[name] for name in ("estimate", "conf_low", "conf_high")], dtype=float)
        if layout.measures[model.measure] == "log":
            sizes *= 100 if model.transform == "log" else 100 / (model.result or {})["mean"]
        row |= dict(zip(("size", "size_low", "size_high"), sizes, strict=True))
        row["size_unit"] = {"log": "%", "binomial": "log odds", "raw": "own unit"}[layout.measures[model.measure]]
    return [row for row, wanted in zip(rows, of_factors, strict=True) if wanted and row["term"] != INTERCEPT]


def _tally(curve: pd.DataFrame, n_models: int, labels: Labels) -> dict[str, Any]:
    """How often one effect's sign and significance hold. Its first row is the main analysis."""
    main, sound = curve.iloc[0], curve[curve["converged"] & curve["estimate"].notna()]
    alike = np.sign(sound["estimate"]) == np.sign(main["estimate"])
    counts = {
        "n_analyses": len(sound),
        "n_same_sign": int(alike.sum()),
        "n_significant": int((alike & sound["significant"]).sum()),
        "n_significant_opposite": int((~alike & sound["significant"]).sum()),
        "n_failed": n_models - len(sound),
    }
    n, same, significant, opposite, failed = counts.values()

    def share(count: int) -> str:
        return "none" if not count else "all" if count == n else f"{count} ({count / n:.0%})"

    sign = "positive" if main["estimate"] > 0 else "negative"
    sentence = (
        f"The effect of {main['label']} on {_title(main, labels)} was {sign} "
        f"and {'' if main['significant'] else 'not '}significant in the main analysis; of {n} distinct "
        f"{'analysis' if n == 1 else 'analyses'}, {share(same)} gave that sign, and {share(significant)} found it "
        f"significant{f', while {share(opposite)} found the opposite effect significant' * bool(opposite)}"
        f"{f' ({failed} more could not be fitted or did not converge)' * bool(failed)}."
    )
    return main[[*_EFFECT, "estimate", "p_adjusted"]].to_dict() | counts | {"sentence": sentence}


def _title(row: pd.Series, labels: Labels) -> str:
    return labels.column(row["measure"]) + f" in {labels.region(row['region'])}" * (row["region"] != ONE_REGION)
