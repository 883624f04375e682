"""An experiment's Bayes factors as a data frame, as part of its write-up, and as a script for brms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ...factorial import TRANSFORMS, Factorial
from ...messages import listing, note, spell
from ...report.document import Block, Paragraph, Picture, TextTable, italic
from ...report.labels import Labels
from ...report.wording import SIMULATED, capital, decimals, places_for
from ..effects import Effect
from .evidence import (
    LARGEST_EXACT,
    RUNS_HIGH,
    THRESHOLD,
    BayesFactor,
    Evidence,
    Suitability,
    evidence_of,
    gets_prior,
    runs_high,
)
from .figure import sensitivity_figure
from .methods import method_sentences
from .priors import Prior, priors_by_measure
from .prose import BF10, paragraphs, value_text
from .script import brms_script

_NAME = "bayes_factors"
_COLUMNS = [
    *("region", "measure", "term", "prior_mean", "prior_sd", "bf10", "log10_bf10", "evidence", "label"),
    *("estimate", "std_error", "df", "exploratory", "note"),
]
_NUMBERS = ["prior_mean", "prior_sd", "bf10", "log10_bf10", "estimate", "std_error", "df"]
# A float holds no more than about 1e308.
_LARGEST_LOG = 300 * math.log(10)
_SIDES = {1: "effect", 0: "neither", -1: "no effect"}
_MOST_PRIOR_COLUMNS = 5
_MARKS = {Suitability.NARROW: "a", Suitability.WIDE: "b", Suitability.OFF_SCALE: "c", Suitability.CONFLICTS: "d"}


@dataclass(frozen=True)
class BayesFactors:
    """The Bayes factors of an analysis. `priors` are those of each measure."""

    evidence: Sequence[Evidence]
    priors: dict[str, list[Prior]]
    factorial: Factorial
    labels: Labels
    simulated: bool

    @property
    def table(self) -> pd.DataFrame:
        """bayes_factors.csv: a row for each effect and prior."""
        rows = [_row(item, factor) for item in self.evidence for factor in item.factors]
        return pd.DataFrame(rows, columns=_COLUMNS).astype({**dict.fromkeys(_NUMBERS, float), "exploratory": bool})

    @property
    def has_values(self) -> bool:
        """Whether any is given. If none is, `blocks` has only a paragraph that says why, and no table or figure."""
        return any(not item.withheld for item in self.evidence)

    def methods(self) -> list[str]:
        """The sentences for the methods."""
        return method_sentences(self.evidence, self.priors, self.factorial, self.labels)

    def blocks(self, table_number: str, figure_number: str) -> list[Block]:
        """The findings in prose, in a table and in a figure, which have numbers such as `Table 3`."""
        texts = paragraphs(self.evidence, self.factorial, self.labels, table_number, figure_number)
        blocks: list[Block] = [Paragraph(text) for text in texts]
        if not self.has_values:
            return blocks
        figure, footnote = sensitivity_figure(self.evidence, self.factorial, self.labels)
        if self.simulated:
            footnote += f" {SIMULATED}"
        picture = Picture("Bayes factors over a range of priors", figure, _NAME, footnote, figure_number)
        return [*blocks, self._text_table(table_number), picture]

    def script(self) -> str:
        """brms.R, which computes them by bridge sampling, the withheld ones too."""
        return brms_script(self.evidence, self.factorial)

    def _text_table(self, number: str) -> TextTable:
        """A column for each prior if every measure has the same few, and otherwise a row for each."""
        priors = [factor.prior for factor in self.evidence[0].factors]
        are_shared = all([factor.prior for factor in item.factors] == priors for item in self.evidence)
        as_columns = are_shared and len(priors) <= _MOST_PRIOR_COLUMNS

        rows: list[list[str] | str] = []
        for place, item in enumerate(self.evidence):
            effect = item.effect
            if place == 0 or effect.fit is not self.evidence[place - 1].effect.fit:
                rows.append(self._heading(effect))
            name, sizes = capital(effect.label), self._sizes(effect)
            if as_columns:
                rows.append([name, *sizes, *map(_cell, item.factors)])
            else:
                rows += [[name, factor.prior.name, *sizes, _cell(factor)] for factor in item.factors]

        title, footnote = "Bayes factors of the effects", self._footnote()
        if not as_columns:
            header = ["Effect", "Prior", italic("b"), italic("SE"), BF10]
            return TextTable(title, header, rows, 2, footnote, number, name=_NAME)
        header = ["Effect", italic("b"), italic("SE"), *(prior.name for prior in priors)]
        spanners = [("", 3), (BF10, len(priors))]
        return TextTable(title, header, rows, 1, footnote, number, spanners, _NAME)

    def _heading(self, effect: Effect) -> str:
        measure = self.labels.column(effect.fit.measure)
        if not self.factorial.has_regions:
            return capital(measure)
        return capital(f"{self.labels.condition('region', effect.fit.region)}: {measure}")

    def _sizes(self, effect: Effect) -> list[str]:
        """The estimate and its SE, with the same decimals throughout a measure."""
        same_measure = [item.effect for item in self.evidence if item.effect.fit.measure == effect.fit.measure]
        is_in_own_unit = TRANSFORMS[effect.fit.transform].keeps_unit
        places = places_for([other.figures.std_error for other in same_measure], least=1 if is_in_own_unit else 3)
        return [decimals(effect.figures.estimate, places), decimals(effect.figures.std_error, places)]

    def _footnote(self) -> str:
        sentences = [
            f"{BF10} above {THRESHOLD} favours an effect as the prior describes it, and below 1/{THRESHOLD} no effect. "
            f"Priors are N(mean, {italic('SD')}), on the scale of {italic('b')}. The values are approximate, and are "
            "not corrected for the number of tests."
        ]
        used = {factor.suitability for item in self.evidence for factor in item.factors}
        sentences += [f"({mark}) {suitability.value}" for suitability, mark in _MARKS.items() if suitability in used]
        if any(item.withheld for item in self.evidence):
            sentences.append("The text says why some are withheld.")
        if self.simulated:
            sentences.append(SIMULATED)
        return " ".join(sentences)


def bayes_factors(
    effects: Sequence[Effect],
    priors: Sequence[Prior],
    factorial: Factorial,
    labels: Labels,
    simulated: bool,
    rows: pd.DataFrame,
    alpha: float,
) -> BayesFactors:
    """The Bayes factors of the effects that involve a factor or a moderator. It gives notes, so collect them.

    `rows` is the table that each fit's `rows` index, which is `Samples.table`.
    """
    by_measure = priors_by_measure(priors, factorial.measures)
    evidence = [
        evidence_of(effect, by_measure[effect.fit.measure], factorial, rows, alpha)
        for effect in effects
        if gets_prior(effect, factorial) and by_measure[effect.fit.measure]
    ]
    _note_unsuitable_priors(evidence)
    return BayesFactors(evidence, by_measure, factorial, labels, simulated)


def _note_unsuitable_priors(evidence: Sequence[Evidence]) -> None:
    """A note for the measures on whose scale a prior is of no use for any effect."""
    found: dict[tuple[Prior, str], set[Suitability]] = {}
    for item in evidence:
        for factor in item.factors if not item.withheld else ():
            found.setdefault((factor.prior, item.effect.fit.measure), set()).add(factor.suitability)
    for suitability, fault in ((Suitability.NARROW, "narrow"), (Suitability.OFF_SCALE, "wide")):
        unsuitable = [pair for pair, kinds in found.items() if kinds == {suitability}]
        if unsuitable:
            cases = listing(f"{prior.name} for {measure}" for prior, measure in unsuitable)
            _, first_measure = unsuitable[0]
            note(
                f"A prior is far too {fault} for its Bayes factors to say much: {cases}. A prior is on the scale of "
                f"the estimates, so give a measure its own, as in {spell('prior', f'{first_measure}=SD')}."
            )


def _row(item: Evidence, factor: BayesFactor) -> dict[str, object]:
    effect, log_value = item.effect, factor.log_value
    row: dict[str, object] = {
        "region": effect.fit.region,
        "measure": effect.fit.measure,
        "term": effect.term,
        "prior_mean": factor.prior.mean,
        "prior_sd": factor.prior.sd,
        "evidence": _SIDES[factor.side] if factor.is_interpreted else "",
        "label": effect.label,
        "estimate": effect.figures.estimate,
        "std_error": effect.figures.std_error,
        "df": item.df,
        "exploratory": effect.exploratory,
    }
    if log_value is None:
        return {**row, "note": f"Withheld, because {item.withheld}."}
    notes = [factor.suitability.value]
    if runs_high(effect):
        notes.append(RUNS_HIGH)
    if abs(log_value) > math.log(LARGEST_EXACT):
        notes.append(f"So extreme a value is imprecise: report it as {value_text(log_value)}.")
    bounded = min(max(log_value, -_LARGEST_LOG), _LARGEST_LOG)
    return {**row, "bf10": math.exp(bounded), "log10_bf10": log_value / math.log(10), "note": " ".join(notes).strip()}


def _cell(factor: BayesFactor) -> str:
    if factor.log_value is None:
        return "withheld"
    mark = _MARKS.get(factor.suitability)
    return f"({mark}) {value_text(factor.log_value)}" if mark else value_text(factor.log_value)
