"""A fitted model's tables, as a document has them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..estimates import Coding, Estimates, Figures, HeldOutGain, LikelihoodRatio, MarginalMean, PairwiseContrast
from ..report.coefficients import coefficient_labels, contrast_label, figure_texts
from ..report.document import TextTable, code, italic
from ..report.engines import ENGINES
from ..report.labels import Labels
from ..report.methods.model import adjustment, covariates_held, withheld_sentences
from ..report.wording import capital, decimals, number, p_value, places_for, series

# A factor with more levels than this has its coding listed, since a matrix would be too wide.
_MOST_LEVELS_ON_SCREEN = 12
_MOST_LEVELS_ON_PAPER = 6


def model_tables(estimates: Estimates, for_paper: bool) -> list[TextTable]:
    """Every table that has rows. Those `for_paper` have readable labels, even decimals, and p values in APA style."""
    writer = _TableWriter(estimates, for_paper)
    tables = [writer.fixed(), writer.smooths(), writer.random(), *map(writer.coding, estimates.coding)]
    if estimates.comparison:
        tables.append(writer.likelihood_ratio(estimates.comparison))
    if estimates.held_out:
        tables.append(writer.held_out(estimates.held_out))
    tables.append(writer.curve_tests())
    for request in dict.fromkeys(mean.of for mean in estimates.means):
        tables.append(writer.means(request, [mean for mean in estimates.means if mean.of == request]))
        tables.append(writer.pairs(request, [pair for pair in estimates.pairs if pair.of == request]))
    return [table for table in tables if table.rows]


class _TableWriter:
    def __init__(self, estimates: Estimates, for_paper: bool) -> None:
        self.estimates = estimates
        self.for_paper = for_paper
        self.labels = Labels(estimates.labels)
        # The screen shows R's own names, unless the user has given any others.
        self.is_labelled = for_paper or bool(estimates.labels)

    def fixed(self) -> TextTable:
        estimates = self.estimates
        names = self._coefficient_names(coefficient.term for coefficient in estimates.fixed)
        remarks = [ENGINES[estimates.engine].footnote, self._inflation_remark()]
        if self.for_paper:
            scale = "" if estimates.link == "identity" else f", on the {estimates.link} scale"
            outcome = f"Effects on {self.labels.variable(estimates.outcome)}{scale}."
            remarks = [outcome, *remarks, self._baselines_remark()]
        remarks += withheld_sentences(estimates, names)
        row_names = [[names[coefficient.term]] for coefficient in estimates.fixed]
        table = self._estimates_table("Fixed effects", ["Term"], row_names, estimates.fixed)
        return replace(table, footnote=" ".join(filter(None, remarks)))

    def _inflation_remark(self) -> str:
        entries = []
        for inflation in self.estimates.vif:
            if inflation.vif is not None:
                term = self.labels.effect(inflation.term) if self.is_labelled else inflation.term
                df = f" ({inflation.df} df)" if inflation.df > 1 else ""
                entries.append(f"{term} {decimals(inflation.vif)}{df}")
        return f"Variance inflation: {', '.join(entries)}." if entries else ""

    def _baselines_remark(self) -> str:
        """A label such as `freq (low − high)` would pass for a main effect, which under treatment coding it is not."""
        interacting = set()
        for coefficient in self.estimates.fixed:
            if ":" in coefficient.term:
                interacting.update(coefficient.term.replace("`", "").split(":"))
        baselines = []
        for coding in self.estimates.coding:
            if any(term.replace("`", "") in interacting for term in coding.terms):
                factor = self.labels.variable(coding.factor)
                baselines += [f"{factor} is {self.labels.level(coding.factor, level)}" for level in coding.baselines]
        return f"A term that interacts with a factor is estimated where {series(baselines)}." if baselines else ""

    def smooths(self) -> TextTable:
        rows = []
        for smooth in self.estimates.smooths:
            figures = [decimals(value) for value in (smooth.edf, smooth.ref_df, smooth.statistic)]
            name = self.labels.given.get(smooth.term, smooth.term)
            rows.append([name, *figures, p_value(smooth.p_value, self.for_paper)])
        has_known_scale = self.estimates.family in ("binomial", "poisson")
        statistic = "Chi-squared" if has_known_scale else self._symbol("F")
        header = ["Term", f"Effective {self._symbol('df')}", f"Reference {self._symbol('df')}", statistic]
        footnote = "Each test is against no effect at all, and not against a straight line, which has 1 effective df."
        return TextTable("Smooths", [*header, self._symbol("p")], rows, 1, footnote)

    def random(self) -> TextTable:
        effects = self.estimates.random
        # An SD that is zero but for rounding should not decide the decimals.
        least_sd = max((effect.std_dev or 0 for effect in effects), default=0) / 1000
        sizeable = [effect for effect in effects if (effect.std_dev or 0) > least_sd]
        variance_places = self._places(effect.variance for effect in sizeable)
        sd_places = self._places(effect.std_dev for effect in sizeable)
        has_correlations = any(effect.with_term for effect in effects)

        rows = []
        for effect in effects:
            names = self._coefficient_names(
                other.term for other in effects if other.group == effect.group and other.term
            )
            row = [
                self._name(effect.group, self.labels.column(effect.group)),
                " with ".join(names.get(term, term) for term in (effect.term, effect.with_term) if term),
                decimals(effect.variance, variance_places),
                decimals(effect.std_dev, sd_places),
            ]
            if has_correlations:
                row.append(decimals(effect.correlation))
            rows.append(row)
        header = ["Group", "Term", "Variance", self._symbol("SD")]
        if has_correlations:
            header.append("Correlation")
        return TextTable("Random effects" if self.estimates.groups else "Residual variance", header, rows, 2)

    def coding(self, coding: Coding) -> TextTable:
        factor, terms = coding.factor, list(coding.terms)
        if self.is_labelled:
            factor = self.labels.variable(coding.factor)
            terms = [contrast_label(coding, column, self.labels) for column in range(len(terms))]
            for column, hypothesis in enumerate(coding.hypotheses):
                terms[column] = self.labels.given.get(hypothesis.name, hypothesis.name)
        levels = [self.labels.level(coding.factor, level) for level in coding.levels]
        weights_by_level = list(zip(levels, coding.matrix, strict=True))
        if len(levels) <= (_MOST_LEVELS_ON_PAPER if self.for_paper else _MOST_LEVELS_ON_SCREEN):
            rows = [[level, *map(_signed, weights)] for level, weights in weights_by_level]
            return TextTable(f"Coding of {factor}", ["Level", *terms], rows)

        rows = []
        for column, term in enumerate(terms):
            weighted = [f"{level} {weights[column]:+.3g}" for level, weights in weights_by_level if weights[column]]
            rows.append([term, ", ".join(weighted)])
        footnote = f"Reference: {self.labels.level(coding.factor, coding.baselines[0])}." if coding.baselines else ""
        return TextTable(f"Coding of {factor}", ["Term", "Weights other than 0"], rows, 2, footnote)

    def likelihood_ratio(self, test: LikelihoodRatio) -> TextTable:
        cells = {
            "Chi-squared": decimals(test.chisq),
            self._symbol("df"): str(test.df),
            self._symbol("p"): p_value(test.p_value, self.for_paper),
            "Log-likelihood gain": decimals(test.delta_log_lik),
            "AIC": decimals(self.estimates.aic),
            "AIC of the other": decimals(test.aic_against),
        }
        title = "Likelihood-ratio test" if test.nested else "Comparison of models that are not nested"
        method = "REML" if self.estimates.reml else "ML"
        n_obs = self.estimates.n_obs
        footnote = f"Against {code(test.against)}. Both models were fitted by {method} to the same {n_obs:,} rows."
        if self.estimates.has_smooths:
            footnote += " The gain is in marginal likelihood. The AIC is mgcv’s, which is conditional."
        return TextTable(title, list(cells), [list(cells.values())], 0, footnote)

    def held_out(self, gain: HeldOutGain) -> TextTable:
        header = ["Nats per row", self._symbol("SE"), self._symbol("p")]
        row = [number(gain.gain, 3), number(gain.std_error, 3), p_value(gain.p_value, self.for_paper)]
        footnote = (
            f"{gain.folds} folds of {gain.n_groups:,} {gain.fold_by}. The SE and the one-sided permutation test take "
            f"each {gain.fold_by} as a unit."
        )
        return TextTable("Held-out gain in log-likelihood", header, [row], 0, footnote)

    def curve_tests(self) -> TextTable:
        rows = []
        for test in self.estimates.curve_tests:
            name = self._name(test.column, self.labels.column(test.column))
            p = p_value(test.p_value, self.for_paper)
            rows.append([name, test.curve, decimals(test.chisq), f"{test.df:.3g}", p, decimals(test.delta_aic)])
        header = ["Predictor", "Curve", "Chi-squared", self._symbol("df"), self._symbol("p"), "AIC gain"]
        footnote = "Each curve against a straight line, by ML. A curve that does not contain the line has only its AIC."
        if self.estimates.has_smooths:
            # mgcv's test has no chi-squared, and no second fit for an AIC.
            header, *rows = ([*row[:2], *row[3:5]] for row in (header, *rows))
            footnote = "The test of a smooth without its straight line, beside that line. Its df are effective ones."
        return TextTable("Tests of linearity", header, rows, 2, footnote)

    def means(self, request: str, means: Sequence[MarginalMean]) -> TextTable:
        header = ["Level", "Within"] if means[0].by else ["Level"]
        row_names = [self._emmeans_labels(mean.level, mean.by) for mean in means]
        title = f"Marginal means of {self._emmeans_label(request)}"
        table = self._estimates_table(title, header, row_names, means, has_tests=False)
        held = covariates_held(self.estimates, request)
        if held:
            table = replace(table, footnote=f"Means{held}.")
        if not any(mean.response for mean in means):
            return table
        places = self._places((mean.response for mean in means), digits=3)
        rows = [[*row, decimals(mean.response, places)] for row, mean in zip(table.rows, means, strict=True)]
        return replace(table, header=[*table.header, "Back-transformed"], rows=rows)

    def pairs(self, request: str, pairs: Sequence[PairwiseContrast]) -> TextTable:
        header = ["Contrast", "Within"] if any(pair.by for pair in pairs) else ["Contrast"]
        row_names = [self._emmeans_labels(pair.contrast, pair.by) for pair in pairs]
        title = f"Pairwise contrasts of {self._emmeans_label(request)}"
        method = pairs[0].adjust if pairs else "none"
        table = self._estimates_table(title, header, row_names, pairs, is_adjusted=method != "none")
        if method == "none":
            return table
        # emmeans has no intervals for the methods that go step by step.
        of_intervals = "bonferroni" if method.lower() in ("holm", "fdr", "bh") else method
        footnote = f"Adjustment of p values: {method}; of intervals: {of_intervals}."
        if self.for_paper:
            footnote = (
                f"The {italic('p')} values are adjusted by {adjustment(method)}, and the intervals by "
                f"{adjustment(of_intervals)}."
            )
        return replace(table, footnote=footnote)

    def _estimates_table(
        self,
        title: str,
        header: list[str],
        row_names: Sequence[list[str]],
        estimates: Sequence[Figures],
        has_tests: bool = True,
        is_adjusted: bool = False,
    ) -> TextTable:
        """A row for each estimate. `header` and `row_names` are for the columns that say which it is."""
        has_df = any(figures.df is not None for figures in estimates)
        adjusted = "Adjusted " if is_adjusted else ""
        headings = {"estimate": "Estimate", "std_error": self._symbol("SE")}
        if has_df:
            headings["df"] = self._symbol("df")
        if has_tests:
            headings["statistic"] = self._symbol("t" if has_df else "z")
            headings["p_value"] = adjusted + self._symbol("p")
        headings["interval"] = adjusted + "95% CI"

        places = self._places(figures.std_error for figures in estimates)
        rows = []
        for names, figures in zip(row_names, estimates, strict=True):
            texts = figure_texts(figures, places, apa=self.for_paper)._asdict()
            rows.append([*names, *(texts[column] for column in headings)])
        return TextTable(title, [*header, *headings.values()], rows, len(header))

    def _coefficient_names(self, terms: Iterable[str]) -> dict[str, str]:
        labels = coefficient_labels(terms, self.estimates.coding, self.labels)
        return {term: self._name(term, label) for term, label in labels.items()}

    def _name(self, name_in_r: str, label: str) -> str:
        if not self.is_labelled:
            return name_in_r
        return self.labels.given.get(name_in_r) or capital(label)

    def _symbol(self, text: str) -> str:
        return italic(text) if self.for_paper else text

    def _places(self, values: Iterable[float | None], digits: int = 2) -> int | None:
        return places_for(values, digits, least=1) if self.for_paper else None

    def _emmeans_labels(self, name: str, within: str | None) -> list[str]:
        return [self._emmeans_label(text) for text in (name, within) if text is not None]

    def _emmeans_label(self, text: str) -> str:
        """One of emmeans' labels, such as `freq = low` or `low - high`, with the user's names."""
        if not self.is_labelled:
            return text
        replacements = {"-": "−", "*": "×"} if self.for_paper else {}
        for coding in self.estimates.coding:
            factor = self.labels.variable(coding.factor)
            for level in coding.levels:
                shown = self.labels.level(coding.factor, level)
                replacements[level] = shown
                replacements[f"{coding.factor} = {level}"] = f"{factor} = {shown}"
                replacements[f"{coding.factor}{level}"] = shown
            replacements.setdefault(coding.factor, factor)
        if not replacements:
            return text
        # Only whole words are replaced, which spaces, brackets or a comma set apart.
        words = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
        return re.sub(rf"(?<![^ (])({words})(?![^ ,)])", lambda found: replacements[found[1]], text)


def _signed(weight: float) -> str:
    return f"{weight:+.3g}" if abs(weight) > 1e-12 else "0"
