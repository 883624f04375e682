"""The methods of one model: how it was fitted, coded and compared, and what went wrong."""

from collections.abc import Mapping
from itertools import groupby

from ...estimates import Coding, Estimates, Removal, Scaling
from ..document import code, italic
from ..engines import ENGINES, attempts_sentence, fill_in
from ..hypotheses import planned_sentence
from ..labels import Labels
from ..references import cite, cite_program
from ..wording import capital, counted, decimals, number, series

_TROUBLES = {
    "singular": "the fit was singular",
    "not converged": "the fit did not converge",
    "failed": "the fit failed",
}
_WITHHELD_FIGURES = {"p_value": "test", "std_error": "standard error", "random": "estimate of the random effects"}
_WITHHELD_CAUSES = {"separation": "the outcome is the same in every row of a cell (separation)"}


def model_sentences(estimates: Estimates, labels: Labels) -> list[str]:
    """All that the methods say of a model, after its rows."""
    return [
        fill_in(ENGINES[estimates.engine].methods, estimates),
        *_smooth_sentences(estimates),
        *_weights_sentences(estimates, labels),
        *_r_squared_sentences(estimates),
        *_simplification_sentences(estimates, labels),
        *(_scaling_sentence(scaling, labels) for scaling in estimates.scaling),
        *(_coding_sentence(coding, labels) for coding in estimates.coding),
        *_comparison_sentences(estimates),
        *_prediction_sentences(estimates),
        *_trouble_sentences(estimates),
        *withheld_sentences(estimates),
    ]


def group_sizes(estimates: Estimates, labels: Labels) -> str:
    """Such as `31 readers and 12 levels of school`."""
    sizes = []
    for column, n_levels in estimates.groups.items():
        if column in ("reader_id", "text_id", "item"):
            sizes.append(counted(n_levels, Labels().column(column)))
        else:
            sizes.append(f"{counted(n_levels, 'level')} of {labels.column(column)}")
    return series(sizes)


def adjustment(method: str) -> str:
    """The name of a correction of p values, with its citation."""
    false_discovery_rate = f"the false discovery rate ({cite('fdr')})"
    names = {
        "tukey": "Tukey’s method",
        "bonferroni": "Bonferroni’s method",
        "sidak": "Šidák’s method",
        "holm": f"Holm’s method ({cite('holm')})",
        "fdr": false_discovery_rate,
        "bh": false_discovery_rate,
    }
    return names.get(method.lower(), f"the method {method}")


def removed_part(removal: Removal, labels: Labels) -> str:
    """What one step of a simplification took out, such as `the by-item slope of freq`."""
    group = labels.column(removal.group)
    if removal.removed in ("correlations", "intercept"):
        return f"the by-{group} {removal.removed}"
    return f"the by-{group} slope of {labels.effect(removal.removed)}"


def covariates_held(estimates: Estimates, *requests: str) -> str:
    """Where the covariates are held for some curves or marginal means, such as `, with length held at 4.5`."""
    values = {held.column: held.value for held in estimates.held_at if held.of in requests}
    if not values:
        return ""
    return f", with {series(f'{column} held at {number(value)}' for column, value in values.items())}"


def withheld_sentences(estimates: Estimates, term_labels: Mapping[str, str] | None = None) -> list[str]:
    """Which figures are not given, and why."""
    term_labels = term_labels or {}
    sentences = []
    for (because, terms), entries in groupby(estimates.withheld, key=lambda entry: (entry.because, entry.terms)):
        figures = series((_WITHHELD_FIGURES.get(entry.what, entry.what) for entry in entries), "or")
        for_terms = f" for {series((term_labels.get(term, term) for term in terms), 'or')}" if terms else ""
        sentences.append(f"No {figures} is given{for_terms}, because {_WITHHELD_CAUSES.get(because, because)}.")
    return sentences


def _smooth_sentences(estimates: Estimates) -> list[str]:
    sentences = []
    if estimates.smooths:
        sentences.append(
            "Unless the formula says otherwise, the smooths had mgcv’s default bases and sizes. Their tests are "
            f"approximate ({cite('smooth_test')}), and their bands are pointwise Bayesian 95% intervals."
        )
    if estimates.has_smooths and any(effect.term for effect in estimates.random):
        sentences.append("The random effects were independent of each other, and entered as penalised terms.")
    return sentences


def _weights_sentences(estimates: Estimates, labels: Labels) -> list[str]:
    if not estimates.weights:
        return []
    name = labels.given.get(estimates.weights, estimates.weights)
    if estimates.family == "binomial":
        return [f"Each observation was a share of the number of trials in {name}."]
    return [f"Each observation was weighted by {name}, to which its residual variance was inversely proportional."]


def _r_squared_sentences(estimates: Estimates) -> list[str]:
    r_squared = estimates.r_squared
    if r_squared.conditional is None:
        return []
    # The paper of 2013 lacks the residual variance of the cloglog link, and has another for counts.
    is_revisited = estimates.family == "poisson" or estimates.link == "cloglog"
    sources = cite("r_squared_revisited" if is_revisited else "r_squared", "r_squared_slopes")
    return [
        f"Marginal {italic('R')}² was {decimals(r_squared.marginal, 3)} and conditional {italic('R')}² "
        f"{decimals(r_squared.conditional, 3)} ({sources})."
    ]


def _simplification_sentences(estimates: Estimates, labels: Labels) -> list[str]:
    if not estimates.simplification or not estimates.removals:
        return []
    clauses = []
    for because, removals in groupby(estimates.removals, key=lambda removal: removal.because):
        clauses.append(f"{series(removed_part(removal, labels) for removal in removals)}, as {_TROUBLES[because]}")
    start = code(estimates.simplification.start)
    return [f"We had started from {start} and removed, in turn, {'; and then '.join(clauses)}."]


def _scaling_sentence(scaling: Scaling, labels: Labels) -> str:
    name = labels.given.get(scaling.column) or f"the variable {scaling.column}"
    centred = f"{capital(name)} was centred at its mean ({number(scaling.mean)})"
    if not scaling.std_dev:
        return f"{centred}."
    return f"{centred} and divided by its {italic('SD')} ({number(scaling.std_dev)})."


def _coding_sentence(coding: Coding, labels: Labels) -> str:
    if coding.hypotheses:
        return planned_sentence(coding.hypotheses, labels)
    levels = [labels.level(coding.factor, level) for level in coding.levels]
    columns = list(zip(*coding.matrix, strict=True))
    are_indicators = all(sorted(column) == [0] * (len(levels) - 1) + [1] for column in columns)
    if len(columns) == len(levels):
        how = "had a term for each level"
    elif len(coding.baselines) == 1 and are_indicators:
        how = f"had treatment coding, with {labels.level(coding.factor, coding.baselines[0])} as the reference"
    elif len(columns) == 1:
        weights = [f"{weight:+.3g} for {level}" for level, weight in zip(levels, columns[0], strict=True)]
        how = f"was coded {series(weights)}"
    else:
        weights = [f"({', '.join(map(weight_text, column))})" for column in columns]
        how = f"({', '.join(levels)}) was coded with the columns {series(weights)}"
    return f"The factor {labels.given.get(coding.factor, coding.factor)} {how}."


def weight_text(weight: float) -> str:
    """A contrast's weight, where one that is 0 but for rounding shows as 0."""
    return f"{round(weight, 12):z.3g}"


def _comparison_sentences(estimates: Estimates) -> list[str]:
    sentences = []
    test = estimates.comparison
    if test:
        how = "by AIC" if test.p_value is None else "by a likelihood-ratio test"
        if test.p_value is not None and estimates.has_smooths:
            at_reml = " at the REML estimates" if estimates.reml else ""
            how += f" on the marginal likelihoods{at_reml}, with one degree of freedom for each smoothing parameter"
        if not test.nested:
            how += ", as the two are not nested"
        sentences.append(f"The model was compared with {code(test.against)}, fitted to the same observations, {how}.")
    gain = estimates.held_out
    if gain:
        sentences.append(
            f"The gain in held-out log-likelihood (nats per observation) came from {gain.folds}-fold "
            f"cross-validation by {gain.fold_by} (seed {gain.seed}), with a standard error clustered by "
            f"{gain.fold_by} and a one-sided sign-flip permutation test."
        )
    return sentences


def _prediction_sentences(estimates: Estimates) -> list[str]:
    sentences = []
    if estimates.curve_tests:
        curves = series(code(test.curve) for test in estimates.curve_tests)
        if estimates.has_smooths:
            sentences.append(
                f"To test for linearity, we split {curves} into a straight line and a thin plate spline without that "
                f"line, and tested the spline ({cite('bend_test')})."
            )
        else:
            sentences.append(f"To test for linearity, we compared {curves} with a straight line, fitting both by ML.")
    if estimates.means:
        emmeans = cite_program("emmeans", estimates.versions)
        held = covariates_held(estimates, *(mean.of for mean in estimates.means))
        sentences.append(f"Marginal means and pairwise contrasts came from {emmeans}{held}.")
    methods = dict.fromkeys(pair.adjust for pair in estimates.pairs if pair.adjust != "none")
    if methods:
        sentences.append(f"The contrasts’ {italic('p')} values were adjusted by {series(map(adjustment, methods))}.")
    return sentences


def _trouble_sentences(estimates: Estimates) -> list[str]:
    sentences = []
    if estimates.singular:
        sentences.append("The fit was singular.")
    if not estimates.converged:
        sentences.append("The fit did not converge.")
    if len(estimates.attempts) > 1:
        sentences.append(attempts_sentence(estimates))
    if estimates.comparison and estimates.comparison.singular:
        sentences.append("The smaller model’s fit was singular.")
    if estimates.comparison and not estimates.comparison.converged:
        sentences.append("The smaller model’s fit did not converge.")
    return sentences
