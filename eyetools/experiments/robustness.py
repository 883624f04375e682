"""Refitting an experiment's effects under other defensible choices: a specification curve (Simonsohn et al., 2020)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..factorial import ONE_REGION, TRANSFORMS, Factorial, MeasureFit
from ..mixed.model import RandomTerms
from ..mixed.pool import Pool
from ..prepare.cleaning import Cleaning
from ..report.labels import Labels
from ..report.wording import capital, series
from ..style import pages_bytes
from .effects import Effect, corrected_effects
from .formulas import same_code
from .grid import AS_PLANNED, Grid, Specification, value_text
from .models import ModelPlan, fit_measures
from .samples import Sample, Samples, Trimming
from .specification_curve import Curve, curve_pages

_EFFECT = ["region", "measure", "term"]
_NUMBERS = ["estimate", "std_error", "statistic", "p_value", "p_adjusted", "size", "size_low", "size_high"]
_CHOICE_PHRASES = {
    "merge_short": "merging fixations under {} ms",
    "drop_short": "removing fixations under {} ms",
    "drop_long": "removing fixations over {} ms",
    "trim_sd": "trimming at {} SD",
    "scale": "{} times",
    "random": "{} random terms",
}


@dataclass(frozen=True)
class Robustness:
    """The effects under every specification.

    Attributes
    ----------
    grid
        The values of each choice, as far as they can change a defensible analysis.
    table
        A row for each effect and each specification that gives it a different model. One that lacks slopes which the
        main analysis needed finds effects too readily, and is not `defensible`: nothing counts or draws it.
    summary
        A row for each effect, with its counts and its `sentence`.
    """

    grid: Grid
    table: pd.DataFrame
    summary: pd.DataFrame
    labels: Labels

    def choices(self) -> str:
        """The choices that were varied, as a sentence lists them."""
        phrases = []
        for choice, values in self.grid.values.items():
            if len(values) > 1:
                phrase = _CHOICE_PHRASES[choice].format(series((value_text(value) for value in values if value), "or"))
                phrases.append(f"{phrase} or not" if None in values else phrase)
        return "; ".join(phrases)

    def pages(self) -> bytes:
        """Every effect's curve, as a PDF file."""
        return pages_bytes(list(self.figures()))

    def figures(self) -> Iterator[Figure]:
        """The specification curves, a page at a time, with the clearest effects first."""
        rows_by_effect = self.table[self.table["defensible"]].groupby(_EFFECT)
        curves = []
        for effect in self.summary.sort_values("p_adjusted", kind="stable").set_index(_EFFECT).index:
            rows = rows_by_effect.get_group(effect)
            main = rows.iloc[0]
            curves.append(Curve(capital(main["label"]), capital(_outcome(main, self.labels)), rows))
        return curve_pages(curves, self.grid.as_typed())


class _ModelKey(NamedTuple):
    """What makes two models the same. `data` is a hash of the values in their rows."""

    region: str
    measure: str
    data: int
    transform: str
    random: str


class _Analysis(NamedTuple):
    """One specification, numbered from 1, and its model for each that the main analysis fitted."""

    number: int
    specification: Specification
    models: list[_ModelKey]


def check_robustness(
    pool: Pool, grid: Grid, samples: Samples, main_fits: Sequence[MeasureFit], main_trimming: Trimming | None
) -> Robustness | None:
    """Fit the grid. Specifications that give a measure the same model and data share one fit."""
    factorial = samples.factorial
    main_fits = [fit for fit in main_fits if fit.estimates]
    if not main_fits:
        return None
    trimmings = _trimmings(grid, main_trimming, samples)
    grid = grid.with_values("trim_sd", list(trimmings))

    planner = _Planner(samples, grid.cleaning, trimmings)
    analyses = []
    for number, specification in enumerate(grid.specifications(), 1):
        analyses.append(_Analysis(number, specification, [planner.add(specification, fit) for fit in main_fits]))
    fits = dict(zip(analyses[0].models, main_fits, strict=True))
    unfitted = {key: plan for key, plan in planner.plans.items() if key not in fits}
    fits.update(zip(unfitted, fit_measures(pool, list(unfitted.values()), factorial, "Other analyses"), strict=True))

    labels = Labels(samples.analysis.label_texts)
    defensible = {key for analysis in analyses for key in _defensible_models(analysis, main_fits)}
    table = _table(analyses, fits, {fits[key] for key in defensible}, grid, samples, labels)
    summaries = []
    for (region, measure, _), rows in table[table["defensible"]].groupby(_EFFECT, sort=False):
        is_in_main_analysis = rows["specification"].iloc[0] == 1 and pd.notna(rows["estimate"].iloc[0])
        if is_in_main_analysis:
            n_models = sum((key.region, key.measure) == (region, measure) for key in defensible)
            summaries.append(_summary(rows, n_models, labels))
    if not summaries:
        return None
    return Robustness(_reported_grid(grid, factorial), table, pd.DataFrame(summaries), labels)


def _trimmings(grid: Grid, main: Trimming | None, samples: Samples) -> dict[float | None, Trimming | None]:
    """The trimming for each limit that can remove anything, the main one first."""
    factorial = samples.factorial
    trimmings: dict[float | None, Trimming | None] = {main.sds: main} if main else {None: None}
    # Unless the user says, the cells are readers, since a reader's condition has too few values.
    cells = tuple(factorial.trim_by) if samples.analysis.trim_by else (factorial.design.reader,)
    has_numbers = any(transform != "binomial" for transform in factorial.measures.values())
    for limit in grid.values["trim_sd"]:
        if limit is None:
            trimmings.setdefault(None, None)
        elif has_numbers and Trimming(float(limit), cells).can_act(samples.table):
            trimmings.setdefault(float(limit), Trimming(float(limit), cells))
    return trimmings


class _Planner:
    """Collects the distinct models of the grid in `plans`. Each table and each sample is made once."""

    def __init__(self, samples: Samples, cleaning: Cleaning, trimmings: dict[float | None, Trimming | None]) -> None:
        self.plans: dict[_ModelKey, ModelPlan] = {}
        self._samples = samples
        self._cleaning = cleaning
        self._trimmings = trimmings
        self._tables: dict[Cleaning, pd.DataFrame] = {}
        self._drawn: dict[tuple[MeasureFit, Cleaning, float | None], tuple[Sample, int]] = {}

    def add(self, specification: Specification, main: MeasureFit) -> _ModelKey:
        """Plan the model that one specification has in place of one of the main analysis."""
        cleaning = specification.cleaning(self._cleaning)
        if cleaning not in self._tables:
            # The first specification is the main analysis.
            self._tables[cleaning] = self._samples.table_after(cleaning) if self._tables else self._samples.table
        which = (main, cleaning, specification.trim_sd)
        if which not in self._drawn:
            trimming = self._trimmings[specification.trim_sd]
            sample = self._samples.of_measure(self._tables[cleaning], main.region, main.measure, trimming)
            self._drawn[which] = (sample, self._hash(sample))
        sample, data = self._drawn[which]
        is_rescaled = main.measure in self._samples.factorial.times and specification.scale != AS_PLANNED
        transform = specification.scale if is_rescaled else main.transform
        random = _random_terms(main, specification.random)
        key = _ModelKey(main.region, main.measure, data, transform, random)
        is_alike = TRANSFORMS[transform].family == TRANSFORMS[main.transform].family
        start = main.estimates.factorial.start if main.estimates and is_alike else None
        terms = RandomTerms(random or "intercepts")
        plan = ModelPlan(sample, transform, terms, simplify=False, allowed=main.allowed, start=start)
        self.plans.setdefault(key, plan)
        return key

    def _hash(self, sample: Sample) -> int:
        other_measures = [name for name in self._samples.factorial.measures if name != sample.measure]
        values = sample.table.loc[sample.rows].drop(columns=other_measures)
        return hash(pd.util.hash_pandas_object(values, index=False).to_numpy().tobytes())


def _random_terms(main: MeasureFit, choice: str) -> str:
    """The code of a choice of random terms. Where it is what the main analysis ended with, it is the same text."""
    reduced = main.estimates.factorial.random_terms if main.estimates else ""
    if choice == "reduced" or same_code(main.random_choices[choice], reduced):
        return reduced
    return main.random_choices[choice]


def _defensible_models(analysis: _Analysis, main_fits: Sequence[MeasureFit]) -> list[_ModelKey]:
    """Intercepts alone are defensible only for a measure whose main model ended with just those."""
    if analysis.specification.random != "intercepts":
        return analysis.models
    pairs = zip(analysis.models, main_fits, strict=True)
    return [key for key, main in pairs if key.random == _random_terms(main, "reduced")]


def _table(
    analyses: Sequence[_Analysis],
    fits: dict[_ModelKey, MeasureFit],
    defensible: set[MeasureFit],
    grid: Grid,
    samples: Samples,
    labels: Labels,
) -> pd.DataFrame:
    """The factors' effects. A model that several specifications share is listed under the first of them."""
    factorial, correction = samples.factorial, samples.analysis.correction
    rows = []
    listed: set[MeasureFit] = set()
    for analysis in analyses:
        its_fits = [fits[key] for key in analysis.models]
        choices = {choice: value_text(analysis.specification._asdict()[choice]) for choice in grid.values}
        for effect in corrected_effects(its_fits, factorial, labels, correction):
            if effect.fit in listed or not set(effect.columns) & set(factorial.factors):
                continue
            size, size_low, size_high = _comparable_sizes(effect, factorial)
            rows.append(
                {
                    "region": effect.fit.region,
                    "measure": effect.fit.measure,
                    "term": effect.term,
                    "specification": analysis.number,
                    **choices,
                    "estimate": effect.figures.estimate,
                    "std_error": effect.figures.std_error,
                    "statistic": effect.figures.statistic,
                    "p_value": effect.p_value,
                    "p_adjusted": effect.p_adjusted,
                    "significant": effect.is_significant(correction.alpha) and effect.estimates.converged,
                    "size": size,
                    "size_low": size_low,
                    "size_high": size_high,
                    "size_unit": TRANSFORMS[factorial.measures[effect.fit.measure]].unit,
                    "n_obs": effect.estimates.n_obs,
                    "singular": effect.estimates.singular,
                    "converged": effect.estimates.converged,
                    "formula": effect.estimates.formula,
                    "label": effect.label,
                    "defensible": effect.fit in defensible,
                }
            )
        listed.update(its_fits)
    return pd.DataFrame(rows).astype(dict.fromkeys(_NUMBERS, float))


def _comparable_sizes(effect: Effect, factorial: Factorial) -> np.ndarray:
    """An effect and its interval. For a time they are percentages, so that its scales can be compared."""
    figures = effect.figures
    sizes = np.array([figures.estimate, figures.conf_low, figures.conf_high], dtype=float)
    if effect.fit.measure not in factorial.times:
        return sizes
    transform, mean = TRANSFORMS[effect.fit.transform], effect.estimates.factorial.outcome_mean
    if transform.keeps_unit:
        return sizes * 100 / mean
    # -1000 / ms changes by 1000 / mean² for each ms.
    return sizes * (100 * mean / 1000 if effect.fit.transform == "inverse" else 100)


def _reported_grid(grid: Grid, factorial: Factorial) -> Grid:
    """The grid without what changes no defensible analysis."""
    grid = grid.with_values("random", [value for value in grid.values["random"] if value != "intercepts"])
    return grid if factorial.times else grid.with_values("scale", grid.values["scale"][:1])


def _summary(rows: pd.DataFrame, n_models: int, labels: Labels) -> dict[str, object]:
    """How often one effect's sign and significance hold. Its first row is the main analysis."""
    main = rows.iloc[0]
    sound = rows[rows["converged"] & rows["estimate"].notna()]
    has_same_sign = np.sign(sound["estimate"]) == np.sign(main["estimate"])
    n_same_sign = int(has_same_sign.sum())
    n_significant = int((has_same_sign & sound["significant"]).sum())
    n_opposite = int((~has_same_sign & sound["significant"]).sum())
    n_failed = n_models - len(sound)

    sign = "positive" if main["estimate"] > 0 else "negative"
    if main["converged"]:
        verdict = f"{sign} and {'significant' if main['significant'] else 'not significant'} in the main analysis"
    else:
        verdict = f"{sign} in the main analysis, whose fit did not converge"
    analyses = "analysis" if len(sound) == 1 else "analyses"
    sentence = (
        f"The effect of {main['label']} on {_outcome(main, labels)} was {verdict}; "
        f"of {len(sound)} distinct {analyses}, {_share(n_same_sign, len(sound))} gave that sign, and "
        f"{_share(n_significant, len(sound))} found it significant"
    )
    if n_opposite:
        sentence += f", while {_share(n_opposite, len(sound))} found the opposite effect significant"
    if n_failed:
        sentence += f" ({n_failed} more could not be fitted or did not converge)"
    return {
        **{name: main[name] for name in (*_EFFECT, "estimate", "p_adjusted")},
        "n_analyses": len(sound),
        "n_same_sign": n_same_sign,
        "n_significant": n_significant,
        "n_significant_opposite": n_opposite,
        "n_failed": n_failed,
        "sentence": f"{sentence}.",
    }


def _share(count: int, total: int) -> str:
    if count == 0:
        return "none"
    return "all" if count == total else f"{count} ({count / total:.0%})"


def _outcome(row: pd.Series, labels: Labels) -> str:
    """Such as `gaze duration in the target region`."""
    measure = labels.column(row["measure"])
    return measure if row["region"] == ONE_REGION else f"{measure} in {labels.region(row['region'])}"
