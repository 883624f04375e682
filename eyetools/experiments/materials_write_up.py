"""The write-up of `materials`: the verdict, the tables, the figure and the methods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ..messages import listing
from ..record import Record
from ..report.document import Block, Document, Heading, Items, Paragraph, TextTable, italic, styled
from ..report.means import Means
from ..report.methods import feature_sentences
from ..report.references import with_references
from ..report.wording import capital, counted, decimals, p_is, p_value, series
from .materials_comparisons import FeatureComparison, StimulusContrast
from .results import WriteUp

_TEST_NAMES = {
    "paired": f"paired {italic('t')} tests over items",
    "Welch": f"Welch’s {italic('t')} tests between items",
}
_TESTS_TABLE = "Table 2"


@dataclass(frozen=True)
class MaterialsReport:
    """What `materials` found. `record` is that of the features."""

    means: Means
    comparisons: Sequence[FeatureComparison]
    record: Record
    alpha: float
    notes: list[str]

    def write_up(self) -> WriteUp:
        """The whole document, and a summary of the means and the findings."""
        findings = self._findings()
        means_tables = self.means.tables("Table 1")
        blocks = [
            *findings,
            *means_tables,
            self._tests_table(),
            self.means.picture("Figure 1"),
            Items("Items that stand out", self._outliers()),
            Heading("Methods"),
            Paragraph(self._methods(), anchor="methods"),
            Items("Notes", self.notes),
        ]
        return WriteUp(with_references("Materials", blocks), Document("Materials", [*means_tables, *findings]))

    def _findings(self) -> list[Block]:
        significant = [comparison for comparison in self.comparisons if comparison.differs]
        confounds = [self._confound(comparison) for comparison in significant if comparison.confound]
        intended = [self._difference(comparison) for comparison in significant if comparison.intended]
        if confounds:
            how_many = capital(counted(len(confounds), "difference", spell_out=True))
            verdict = Paragraph(f"{how_many} between the conditions may confound the results.", warning=True)
        else:
            verdict = Paragraph(
                "No unintended difference between the conditions was significant. "
                "With few items, that is weak evidence of a match."
            )
        return [
            verdict,
            Items("Possible confounds", confounds, "warnings"),
            Items("Intended differences", intended),
            Items("Intended, but significant in no region", self._failed_manipulations(), "warnings"),
        ]

    def _difference(self, comparison: FeatureComparison) -> str:
        test = comparison.test
        if math.isinf(test.statistic):
            evidence = "the same in every item"
        else:
            evidence = f"{italic('t')}({test.df:.4g}) = {decimals(test.statistic)}, {p_is(test.p_value)}"
        return (
            f"{self._region(comparison.region)}: {self.means.labels.column(comparison.feature)} differs with "
            f"{self._contrast(comparison.contrast)}, by {decimals(test.difference)} ({evidence})."
        )

    def _confound(self, comparison: FeatureComparison) -> str:
        """The difference, and the items to mend."""
        sentence = self._difference(comparison)
        if math.isinf(comparison.test.statistic):
            return sentence
        causes = comparison.causes
        if len(causes) > len(comparison.test.by_item) / 2:
            return f"{sentence} It runs through most items, and is largest in items {listing(causes[:5])}."
        noun = "items" if len(causes) > 1 else "item"
        return f"{sentence} It comes from {noun} {listing(causes, 12)}."

    def _failed_manipulations(self) -> list[str]:
        """The intended differences that no region shows."""
        intended = set()
        found = set()
        for comparison in self.comparisons:
            feature_and_factors = (comparison.feature, comparison.contrast.factors)
            if comparison.intended:
                intended.add(feature_and_factors)
            if comparison.differs:
                found.add(feature_and_factors)
        return [
            f"{capital(self.means.labels.column(feature))} by {self._effect(factors)}."
            for feature, factors in sorted(intended - found)
        ]

    def _outliers(self) -> list[str]:
        """A confound's own sentence names its items, so they are not repeated here."""
        sentences = []
        for comparison in self.comparisons:
            items = comparison.test.outlying_items
            if items and not comparison.confound:
                sentences.append(
                    f"{self._region(comparison.region)}: in {self.means.labels.column(comparison.feature)} by "
                    f"{self._contrast(comparison.contrast)}, item {', '.join(items)}."
                )
        return sentences

    def _tests_table(self) -> TextTable:
        rows: list[list[str] | str] = []
        for region, in_region in groupby(self.comparisons, key=lambda comparison: comparison.region):
            rows.append(self._region(region))
            previous_feature = None
            for comparison in in_region:
                rows.append(self._tests_row(comparison, name_feature=comparison.feature != previous_feature))
                previous_feature = comparison.feature
        header = ["Feature", "Comparison", "Flag", "Difference", italic("t"), italic("df"), italic("p")]
        footnote = (
            f"{capital(self._tests_used())}, averaged over the other factors. "
            f"The {italic('p')} values are not corrected."
        )
        title = "Differences between the conditions"
        return TextTable(title, header, rows, labels=3, footnote=footnote, number=_TESTS_TABLE, name="tests")

    def _tests_row(self, comparison: FeatureComparison, name_feature: bool) -> list[str]:
        if comparison.confound:
            flag = "confound"
        elif comparison.differs:
            flag = "intended"
        else:
            flag = ""
        test = comparison.test
        return [
            capital(self.means.labels.column(comparison.feature)) if name_feature else "",
            capital(self._contrast(comparison.contrast)),
            flag,
            decimals(test.difference),
            decimals(test.statistic).replace("inf", "∞"),
            decimals(test.df, 1),
            p_value(test.p_value, apa=True),
        ]

    def _methods(self) -> str:
        features = list(dict.fromkeys(comparison.feature for comparison in self.comparisons))
        alpha = f"{self.alpha:g}".removeprefix("0")
        sentences = [
            f"We compared the conditions in {series(map(self.means.labels.column, features))} by {self._tests_used()}, "
            f"and flagged differences with {italic('p')} < {alpha} ({styled('mention', _TESTS_TABLE)}).",
            "Over the words of a region, length (in letters) and surprisal are sums, and the other features are means.",
            *feature_sentences(self.record, features),
            f"The comparison was run with eyetools {self.record.versions['eyetools']}.",
        ]
        return " ".join(sentences)

    def _tests_used(self) -> str:
        kinds = dict.fromkeys(comparison.test.kind for comparison in self.comparisons)
        return series(_TEST_NAMES[kind] for kind in kinds)

    def _region(self, region: str) -> str:
        """A region's name as it starts a sentence."""
        if not self.means.regions:
            return "Whole text"
        return capital(self.means.labels.condition("region", region))

    def _effect(self, factors: Sequence[str]) -> str:
        return " × ".join(map(self.means.labels.column, factors))

    def _contrast(self, contrast: StimulusContrast) -> str:
        """Such as `frequency (low − high)`, or `frequency × plausibility`."""
        effect = self._effect(contrast.factors)
        if contrast.across is not None:
            return effect
        factor, low, high = contrast.pair
        labels = self.means.labels
        return f"{effect} ({labels.level(factor, high)} − {labels.level(factor, low)})"
