"""The survival analyses as a manuscript has them: the methods, the findings, a table and a figure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...factorial import Correction, Factorial
from ...report.document import Block, Paragraph, Picture, TextTable, italic, styled
from ...report.labels import Labels
from ...report.methods.model import adjustment
from ...report.references import cite
from ...report.wording import SIMULATED, capital, counted, decimals, missing, p_value, series
from ..phrases import corrected_p
from .comparison import CONFIDENCE_INTERVAL, INDIVIDUAL, CurveComparison
from .figure import MOST_PANELS, SurvivalPanel, survival_figure
from .pairs import MOST_LEVELS_IN_PAIRS, ConditionPair
from .procedures import LEAST_GAP, N_DRAWN, N_RESAMPLES, RUN_OF_MS, RUN_OF_RANKS, DivergencePoint

# With more comparisons than this, only those whose curves differ get sentences of their own.
_MOST_IN_PROSE = 6
# A reader's point cannot precede their shortest times, so it comes late with fewer than this in a condition.
_FEW_VALUES = 20
_PROCEDURES = {INDIVIDUAL: "individual-participant", CONFIDENCE_INTERVAL: "confidence-interval"}


@dataclass(frozen=True)
class DivergenceReport:
    """Puts the comparisons into words."""

    comparisons: Sequence[CurveComparison]
    factorial: Factorial
    labels: Labels
    correction: Correction
    simulated: bool

    @property
    def _drawn(self) -> list[CurveComparison]:
        return [each for each in self.comparisons if each.curves is not None]

    @property
    def _is_corrected(self) -> bool:
        return any(each.n_tests > 1 for each in self.comparisons)

    # The methods

    def methods(self) -> list[str]:
        """What was done, in sentences."""
        if not self._drawn:
            return []
        return [self._what_was_compared(), *self._procedures(), *self._test()]

    def _what_was_compared(self) -> str:
        measures = series(map(self.labels.column, dict.fromkeys(each.pair.measure for each in self.comparisons)))
        pairs = []
        for factor, levels in self.factorial.varied.items():
            which = "the two levels" if len(levels) == 2 else "each pair of levels"
            if len(levels) > MOST_LEVELS_IN_PAIRS:
                which = "the reference and each other level"
            pairs.append(f"{which} of {self.labels.column(factor)}")
        pooled = ", pooled over the other factors" if len(pairs) > 1 else ""
        return (
            f"We computed survival curves of {measures} (the share of values longer than each time, averaged over "
            f"readers), and estimated their divergence point ({cite('divergence')}) for {series(pairs)}{pooled}. The "
            "slower condition was the one with the larger mean of readers’ means."
        )

    def _procedures(self) -> list[str]:
        within = any(each.pair.within_readers for each in self._drawn)
        between = dict.fromkeys(each.pair.factor for each in self._drawn if not each.pair.within_readers)
        sentences = []
        if any(each.readers and len(each.readers) < len(each.pair.n_values) for each in self._drawn):
            sentences.append("A reader without a value in one of two conditions was left out of their comparison.")
        if within:
            sentences.append(
                f"In the individual-participant procedure, {N_DRAWN:,} values were drawn with replacement from each of "
                f"a reader’s two conditions and sorted, {N_RESAMPLES:,} times. The point was the mean of the two "
                f"values at the first of {RUN_OF_RANKS} consecutive ranks at which the slower condition’s was the "
                "longer. We took each reader’s median, left out readers with a point in fewer than half of the "
                f"resamples, and report the mean over the others with its {italic('t')} interval."
            )
        resampled = "each reader’s values in each condition" if within else "the readers of each group"
        sentences.append(
            f"In the confidence-interval procedure, {resampled} were resampled {N_RESAMPLES:,} times. The point was "
            f"the first of {RUN_OF_MS} consecutive 1-ms bins in which the slower condition’s curve was at least "
            f"{100 * LEAST_GAP:g} percentage points higher, and we report its median and its 2.5th and 97.5th "
            "percentiles."
        )
        if between:
            instead = ", and the confidence-interval procedure resampled the readers of each group" if within else ""
            sentences.append(
                f"Different readers had the levels of {series(map(self.labels.column, between))}, so the "
                f"individual-participant procedure did not apply{instead}."
            )
        return sentences

    def _test(self) -> list[str]:
        has_items = any(each.pair.sample and each.pair.sample.item is not None for each in self._drawn)
        clusters = "reader and by item" if has_items else "reader"
        sentences = [
            "Such procedures return a point even if the conditions do not differ, so we interpreted a point only if "
            "the curves differed in a separate test. It took the gap between the curves at every fifth percentile of "
            f"the values, with standard errors clustered by {clusters}, and divided the error rate equally between "
            "the mean gap and the largest standardised gap, allowing for the choice of the largest."
        ]
        if len(self.factorial.varied) > 1:
            sentences.append("The tested gaps were adjusted for the other factors.")
        pairs = [each.pair for each in self.comparisons if each.test]
        is_several = {
            "pairs of levels": any(len(levels) > 2 for levels in self.factorial.varied.values()),
            "measures": len({pair.measure for pair in pairs}) > 1,
            "regions": len({pair.region for pair in pairs}) > 1,
        }
        several = [name for name in is_several if is_several[name]]
        corrected = [
            name for name in several if self._is_corrected and (self.correction.over_all or name == "measures")
        ]
        uncorrected = [name for name in several if name not in corrected]
        if corrected:
            apart = "regions" in corrected and any(self.factorial.is_exploratory(pair.region) for pair in pairs)
            sentences.append(
                f"Each factor’s {italic('p')} values were corrected across the {series(corrected)} by "
                f"{adjustment(self.correction.method)}{', with the exploratory regions apart' if apart else ''}."
            )
        if uncorrected:
            sentences.append(f"These {italic('p')} values were not corrected across the {series(uncorrected, 'or')}.")
        return sentences

    # The findings

    def blocks(self, table_number: str, figure_number: str) -> list[Block]:
        """The prose, the table and the figure."""
        if not self._drawn:
            return [Paragraph("There were too few values to compare any survival curves.")]
        opening = (
            f"{styled('mention', table_number)} gives the divergence points, and {styled('mention', figure_number)} "
            "shows the survival curves."
        )
        described = self.comparisons
        if len(described) > _MOST_IN_PROSE:
            described = [each for each in described if each.significant]
        by_outcome: dict[tuple[str, str], list[CurveComparison]] = {}
        for each in described:
            by_outcome.setdefault((each.pair.region, each.pair.measure), []).append(each)
        paragraphs = [opening, *map(self._paragraph, by_outcome.values()), self._the_rest(described), self._cautions()]
        return [
            *(Paragraph(text) for text in paragraphs if text),
            self._table(table_number),
            self._picture(figure_number),
        ]

    def _paragraph(self, comparisons: list[CurveComparison]) -> str:
        pair = comparisons[0].pair
        lead = f"For {self.labels.column(pair.measure)}"
        if self.factorial.has_regions:
            lead += f" in {self.labels.region(pair.region)}"
        if self.factorial.is_exploratory(pair.region):
            lead += " (exploratory)"
        first, *others = map(self._finding, comparisons)
        return " ".join([f"{lead}, {first}", *map(capital, others)])

    def _finding(self, comparison: CurveComparison) -> str:
        """Sentences on one pair, of which the first has no capital."""
        pair = comparison.pair
        curves = f"the curves of the {self._level(pair, pair.level)} and {self._level(pair, pair.against)} conditions"
        if pair.slower is None:
            return f"there were too few values to compare {curves}."
        points = self._points(comparison)
        if comparison.p_adjusted is None:
            verdict = f"{curves} could not be tested, since there were too few values, readers or items."
        else:
            p = corrected_p(comparison.p_adjusted, comparison.n_tests)
            verdict = f"{curves} {'differed' if comparison.significant else 'did not differ reliably'} ({p})."
        if not points:
            return f"{verdict} No divergence point was found."
        if not comparison.significant:
            return (
                f"{verdict} The estimated point was {points}, but that is no evidence of a difference, or of its onset."
            )

        slower = self._level(pair, pair.slower)
        if not comparison.diverges:
            where = "on the whole" if comparison.reversed_by is None else f"at {comparison.reversed_by:.0f} ms"
            return (
                f"{verdict} Although the mean was larger in the {slower} condition, its curve was reliably the lower "
                f"{where}. The procedures look only for the opposite gap, so their estimate, {points}, does not mark "
                "the onset of the difference."
            )
        text = (
            f"{verdict.removesuffix('.')}, with longer times in the {slower} condition. The divergence point was "
            f"{points}."
        )
        if comparison.apart_by is None:
            text += " The gap was reliable on average, but not at any one time."
        else:
            text += f" The gap was first reliable at {comparison.apart_by:.0f} ms."
        if comparison.reversed_by is not None:
            text += f" The curves later crossed, and the gap was reliably reversed at {comparison.reversed_by:.0f} ms."
        return text

    def _points(self, comparison: CurveComparison) -> str:
        parts = []
        without = ""
        for method, found in comparison.points.items():
            if missing(found.point):
                if found.share == 0:
                    without = f", while the {_PROCEDURES[method]} procedure found none"
                continue
            details = [] if missing(found.conf_low) else [f"95% CI {_interval(found)}"]
            if method == INDIVIDUAL:
                details.append(f"{found.n} of {counted(len(comparison.pair.n_values), 'reader')}")
            elif found.share < 0.95:
                details.append(f"found in {100 * found.share:.3g}% of the resamples")
            parts.append(f"{found.point:.0f} ms by the {_PROCEDURES[method]} procedure ({'; '.join(details)})")
        return series(parts) + without if parts else ""

    def _the_rest(self, described: Sequence[CurveComparison]) -> str:
        rest = [each for each in self.comparisons if each not in described]
        n_untested = sum(each.test is None for each in rest)
        sentences = []
        if len(rest) > n_untested:
            which = counted(len(rest) - n_untested, "other comparison" if described else "comparison", spell_out=True)
            sentences.append(f"In {which}, the curves did not differ reliably.")
        if n_untested:
            sentences.append(f"{capital(counted(n_untested, 'comparison', True))} had too few data for the test.")
        if rest:
            sentences.append("The points that the table gives for these are no evidence of a difference.")
        return " ".join(sentences)

    def _cautions(self) -> str:
        """What a reader needs to know of the points that are claimed."""
        claimed = [each for each in self.comparisons if each.diverges]
        if not claimed:
            return ""
        text = (
            "A divergence point can reflect a chance gap between the curves, and so can place a late onset much too "
            "early. Its interval does not allow for that bias. The time at which a gap was first reliable is an upper "
            "bound on the onset; the test does not show that the effect began any earlier."
        )
        counts = [each.pair.sample.counts().min(axis=1) for each in claimed if each.pair.sample and each.readers]
        fewest = min((float(np.median(of_readers)) for of_readers in counts), default=_FEW_VALUES)
        if fewest < _FEW_VALUES:
            text += (
                f" A typical reader had as few as {counted(round(fewest), 'value')} in a condition, so the "
                "individual-participant estimates are coarse."
            )
        return text

    def _level(self, pair: ConditionPair, level: str) -> str:
        return self.labels.condition(pair.factor, level)

    def _contrast(self, pair: ConditionPair) -> str:
        levels = [pair.slower or pair.against, pair.faster]
        if len(self.factorial.varied) == 1:
            return " vs. ".join(self._level(pair, level) for level in levels)
        names = " vs. ".join(self.labels.level(pair.factor, level) for level in levels)
        return f"{capital(self.labels.column(pair.factor))}: {names}"

    def _outcome(self, pair: ConditionPair) -> str:
        text = capital(self.labels.column(pair.measure))
        if self.factorial.has_regions:
            text += f", {self.labels.region(pair.region).removeprefix('the ')}"
        return f"{text} (exploratory)" if self.factorial.is_exploratory(pair.region) else text

    # The table and the figure

    def _table(self, number: str) -> TextTable:
        has_individual = any(each.readers for each in self.comparisons)
        methods = [INDIVIDUAL, CONFIDENCE_INTERVAL] if has_individual else [CONFIDENCE_INTERVAL]
        p_headings = [italic("p"), f"Corrected {italic('p')}"] if self._is_corrected else [italic("p")]
        rows: list[list[str] | str] = []
        outcome = None
        for each in self.comparisons:
            pair = each.pair
            if (pair.region, pair.measure) != outcome:
                outcome = pair.region, pair.measure
                rows.append(self._outcome(pair))
            row = [self._contrast(pair)]
            for method in methods:
                found = each.points[method]
                point = "–" if missing(found.point) else decimals(found.point, 0) + ("" if each.diverges else "†")
                row += [point, _interval(found), str(found.n or "")]
            rows.append(row + [p_value(p, apa=True) for p in [each.p_value, each.p_adjusted][: len(p_headings)]])

        footnote = (
            f"The slower condition is named first. {italic('n')} is the number of readers in the estimate, and "
            f"{italic('p')} is from the test of whether the curves differ."
        )
        if any(missing(each.points[method].point) for each in self.comparisons for method in methods):
            footnote += " A dash means that the procedure found no point, or did not apply."
        if not all(each.diverges for each in self.comparisons):
            footnote += " † The test does not show that the curves part in this direction, so the point marks no onset."
        header = ["Conditions", *["Point", "95% CI", italic("n")] * len(methods), *p_headings]
        spanners = [("", 1), *((capital(_PROCEDURES[method]), 3) for method in methods), ("", len(p_headings))]
        title = "Divergence points of the survival curves (ms)"
        return TextTable(title, header, rows, 1, footnote, number, spanners, "divergence")

    def _picture(self, number: str) -> Picture:
        drawn = self._drawn
        clearest = sorted(drawn, key=lambda each: (not each.significant, 1 if each.p_value is None else each.p_value))
        shown = [each for each in drawn if each in clearest[:MOST_PANELS]]
        panels = []
        for each in shown:
            pair = each.pair
            assert each.curves is not None and pair.slower is not None
            names = self._level(pair, pair.slower), self._level(pair, pair.faster)
            factor = capital(self.labels.column(pair.factor)) if len(self.factorial.varied) > 1 else ""
            panels.append(SurvivalPanel(self._outcome(pair), factor, *names, each.curves, each.points, each.diverges))
        footnote = (
            "Each curve is the percentage of values that were longer than each time, averaged over readers. The solid "
            "one is the slower condition’s. The marks below the curves are the divergence points, with their 95% "
            "intervals."
        )
        if not all(each.diverges for each in shown):
            footnote += " Open grey marks are points that the test of the curves does not support."
        if len(shown) < len(drawn):
            footnote += f" These are the {len(shown)} of the {len(drawn)} comparisons with the clearest differences."
        figure = survival_figure(panels, SIMULATED if self.simulated else "")
        return Picture("Survival curves and divergence points", figure, "divergence", footnote, number)


def _interval(found: DivergencePoint) -> str:
    return "" if missing(found.conf_low) else f"[{decimals(found.conf_low, 0)}, {decimals(found.conf_high, 0)}]"
