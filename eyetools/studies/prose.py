"""An experiment's findings in sentences."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..mixed.document import (
    capital,
    decimals,
    italic,
    p_is,
    p_value,
    places_for,
    series,
)
from ..mixed.labels import unit_of
from ..mixed.means import Means
from ..mixed.report import estimate_cells
from .effects import INTERCEPT, compared, terms_of
from .factorial import Layout
from .findings import Findings

_COUNTED = {"skipped", "regression_out", "regression_in", "refixated"}


def region_sentences(found: Findings, region: str) -> Iterator[str]:
    """The significant effects term by term, then what went wrong."""
    effects, tests = (table[table["region"] == region] for table in (found.tables["effects"], found.tables["tests"]))
    effects, alpha = effects[effects["term"] != INTERCEPT], found.analysis.alpha
    sentences = []
    for _, rows in tests[tests["p_adjusted"] < alpha].groupby("term", sort=False):
        told = (f"{found.labels.column(row['measure'])} ({_test_statistics(row)})" for row in rows.to_dict("records"))
        sentences.append(f"the overall effect of {rows['label'].iloc[0]} was significant for {series(told)}.")
    models = [model for model in found.models if model.region == region]
    parts = {model.measure: terms_of(model, found.layout) for model in models}
    # By label too: where a measure lacks a level, its term compares other levels.
    for (term, _), rows in effects[effects["p_adjusted"] < alpha].groupby(["term", "label"], sort=False):
        sentences.append(_effect_sentence(found, parts[rows["measure"].iloc[0]][str(term)], rows))
    every = pd.concat([effects, tests])
    if len(others := every[every["p_adjusted"] >= alpha]):
        sentences.append(f"no {'other ' if sentences else ''}effect was significant ({_bound(others)}).")
    troubles: dict[tuple[bool, str], list[str]] = {}
    for model in models:
        unsound = ["The fit did not converge, so its numbers may be wrong."] * (
            not (model.result or {}).get("converged", 1)
        )
        if text := " ".join([*model.problems, *unsound]):
            troubles.setdefault((bool(model.result), text), []).append(found.labels.column(model.measure))
    for (fitted, text), names in troubles.items():
        which = "every measure" if len(names) == len(models) > 1 else series(names)
        sentences.append(f"for {which}, {'a caveat applies' if fitted else 'no model could be fitted'}: {text}")
    if found.region(region) and sentences:
        status = ", where the tests were exploratory" if found.layout.is_exploratory(region) else ""
        sentences[0] = f"In {found.labels.region(region)}{status}, {sentences[0]}"
    return map(capital, sentences)


def _bound(tests: pd.DataFrame) -> str:
    """The least p value of some tests."""
    if len(tests) == 1:
        return _p_is(tests.iloc[0].to_dict())
    least = p_value(np.floor(tests["p_adjusted"].min() * 1000) / 1000, apa=True)
    kind = "all corrected" if (tests["n_tests"] > 1).any() else "all"
    return f"{kind} {italic('p')}s {least if least.startswith('>') else '≥ ' + least}"


def _p_is(row: dict[Any, Any]) -> str:
    """A corrected p value says so, since it does not follow from the statistic beside it."""
    return f"corrected {p_is(row['p_adjusted'])}" if row["n_tests"] > 1 else p_is(row["p_adjusted"])


def _effect_sentence(found: Findings, parts: list[Any], rows: pd.DataFrame) -> str:
    """One coefficient, in every measure where it is significant."""
    labels, layout, label, records = found.labels, found.layout, rows["label"].iloc[0], rows.to_dict("records")
    column, pair = parts[0][0], compared(parts[0], layout)
    if len(parts) > 1:
        told = (
            f"{labels.column(row['measure'])} ({_differences(found, parts, row)}{_statistics(found, row)})"
            for row in records
        )
        return f"the {label} interaction was significant for {series(told)}."
    if pair is None:
        told = (f"{_more(found, row)} ({_statistics(found, row)})" for row in records)
        cause = f"higher values of {label}" if column not in layout.contrasts else f"the contrast {label}"
        return f"{cause} went with {series(told)}."
    high, low = (
        f"the {name} condition" if (name := labels.condition(column, level)) == labels.level(column, level) else name
        for level in pair
    )
    told = (f"{_more(found, row)} ({_observed(found, column, pair, row)}{_statistics(found, row)})" for row in records)
    held = [
        f"{labels.column(name)} was {labels.level(name, level)}" for name, level in _baselines(layout, column).items()
    ]
    return (
        f"there was an effect of {labels.column(column)}{f' where {series(held)}' * bool(held)}: compared with "
        f"{low}, {high} showed {series(told)}."
    )


def _baselines(layout: Layout, *columns: str) -> dict[str, str]:
    """Under treatment coding, another factor's coefficient is its effect at this one's first level."""
    if not set(columns) <= set(layout.factors):
        return {}
    others = {name: levels for name, levels in layout.varied.items() if name not in columns}
    return {name: levels[0] for name, levels in others.items() if layout.contrasts[name] == "treatment"}


def _more(found: Findings, row: dict[Any, Any]) -> str:
    name, means = row["measure"], found.tables["means"]
    is_time = unit_of(name, means["mean"][means["measure"] == name]) or name.lower() in ("rt", "time")
    words = ("longer", "shorter") if is_time else ("higher", "lower")
    if name in _COUNTED:
        words = ("more", "less" if name == "skipped" else "fewer")
    label = found.labels.column(name)
    article = "a " * label.startswith("number of")
    return f"{article}{words[row['estimate'] < 0]} {label}{'s' * label.endswith((' duration', ' time'))}"


def _mean(found: Findings, row: dict[Any, Any], levels: dict[str, str]) -> float:
    """The mean of the cells that have these levels. It is missing if any of them is empty."""
    wanted = {"region": row["region"], "measure": row["measure"]} | _baselines(found.layout, *levels) | levels
    means = found.tables["means"]
    if not wanted.keys() <= set(means):
        return np.nan
    return means["mean"][(means[list(wanted)] == pd.Series(wanted)).all(axis=1)].mean(skipna=False)


def _model_mean(found: Findings, row: dict[Any, Any], levels: dict[str, str]) -> float:
    """The same by the model: averaged on its own scale, with the covariates at their means, then transformed back."""
    model = next(one for one in found.models if (one.region, one.measure) == (row["region"], row["measure"]))
    wanted = _baselines(found.layout, *levels) | levels
    cells = [cell["mean"] for cell in (model.result or {})["cells"] if wanted.items() <= cell["levels"].items()]
    mean = float(np.mean(cells)) if cells else np.nan
    return {"log": np.exp(mean), "binomial": 1 / (1 + np.exp(-mean)), "raw": mean}[model.transform]


def _amounts(found: Findings, measure: str, values: list[float]) -> tuple[list[str], str]:
    """Means or their differences as the table of means has them, and their unit."""
    means = found.tables["means"]["mean"][found.tables["means"]["measure"] == measure]
    return [decimals(value, Means.places(means)) for value in values], unit_of(measure, means)


def _observed(found: Findings, column: str, pair: tuple[str, str], row: dict[Any, Any]) -> str:
    """The two levels' means. A model of logs, or with covariates, can disagree with them, and then has the say."""
    observed = [_mean(found, row, {column: level}) for level in pair]
    if np.isnan(observed).any():
        return ""
    texts, unit = _amounts(found, row["measure"], observed)
    told = f"{' vs. '.join(texts)}{unit}"
    if (observed[0] - observed[1]) * row["estimate"] >= 0:
        return f"{told}; "
    fitted, _ = _amounts(found, row["measure"], [_model_mean(found, row, {column: level}) for level in pair])
    return (
        f"the model’s means were {' vs. '.join(fitted)}{unit}, but the arithmetic means, {told}, point the other way; "
    )


def _differences(found: Findings, parts: list[Any], row: dict[Any, Any]) -> str:
    """A two-way interaction as the first factor's effect at two levels of the second."""
    (first, *_), (second, *_), *further = parts
    pair, levels = compared(parts[0], found.layout), compared(parts[1], found.layout)
    if further or pair is None or levels is None:
        return ""

    def sizes_by(mean_of: Callable[..., float]) -> list[float]:
        means = [[mean_of(found, row, {first: one, second: level}) for one in pair] for level in levels]
        return [high - low for high, low in means]

    def told(sizes: list[float]) -> str:
        texts, unit = _amounts(found, row["measure"], sizes)
        places = [found.labels.condition(second, level) for level in levels]
        return series(f"{text}{unit} for {place}" for text, place in zip(texts, places, strict=True))

    observed = sizes_by(_mean)
    if np.isnan(observed).any():
        return ""
    effect = (
        f"the effect of {found.labels.column(first)} ({' − '.join(found.labels.level(first, one) for one in pair)})"
    )
    if (observed[0] - observed[1]) * row["estimate"] >= 0:
        return f"{effect} was {told(observed)}; "
    return (
        f"by the model’s means {effect} was {told(sizes_by(_model_mean))}, but by the arithmetic means it was "
        f"{told(observed)}, which points the other way than the estimate; "
    )


def estimate_places(found: Findings, measure: str) -> int | None:
    """Logs and log odds share their decimals, so that the table's are even. A raw measure has its own."""
    effects, raw = found.tables["effects"], [name for name, how in found.layout.measures.items() if how == "raw"]
    alike = effects["measure"] == measure if measure in raw else ~effects["measure"].isin(raw)
    errors = effects["std_error"][alike].dropna()
    return places_for(errors, least=1) if measure in raw else places_for(errors / 2, digits=1, least=3)


def _statistics(found: Findings, row: dict[Any, Any]) -> str:
    cells = estimate_cells(row, estimate_places(found, row["measure"]))
    test = f"{italic('t')}({cells['df']})" if cells["df"] else italic("z")
    sizes = f"{italic('b')} = {cells['estimate']}, {italic('SE')} = {cells['std_error']}"
    return f"{sizes}, {test} = {cells['statistic']}, {_p_is(row)}"


def _test_statistics(row: dict[Any, Any]) -> str:
    return f"{test_name(row)} = {decimals(row['statistic'])}, {_p_is(row)}"


def test_name(row: dict[Any, Any]) -> str:
    residual = decimals(row["df_residual"], 1)
    return f"{italic('F')}({row['df']:.0f}, {residual})" if residual else f"χ²({row['df']:.0f})"
