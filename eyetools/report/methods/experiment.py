"""The methods of a factorial experiment: its design, its measures, and the models as a whole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...estimates import Estimates
from ...factorial import TRANSFORMS, Correction, Factorial, MeasureFit
from ...ledger import MISSING_NAMES, TRIM_NAMES, Ledger
from ...measures import KINDS, Measure
from ...record import Record
from ..document import code, italic, styled
from ..engines import search_sentences
from ..labels import Labels
from ..references import cite, cite_program
from ..wording import capital, counted, number, percent, series
from .data import id_sentences
from .losses import limit_sentences, reason_aside, share_lost
from .model import adjustment

# What an observation is, by the option `per`.
_UNITS = {"reader-region": "region", "reader-word": "word", "trial": "trial"}
# The codes of a factor with two levels.
_CODES = {
    "half": ("−0.5", "+0.5"),
    "successive": ("−0.5", "+0.5"),
    "treatment": ("0", "1"),
    "sum": ("+1", "−1"),
    "helmert": ("−1", "+1"),
}
# The coding of a factor with more.
_CODINGS = {
    "half": "had centred contrasts that compared each level with {first}",
    "treatment": "had treatment coding, with {first} as the reference",
    "sum": "had sum coding, which compared each level but {last} with the mean of all",
    "successive": "had contrasts that compared each level with the one before it",
    "helmert": "had Helmert coding, which compared each level with those before it",
}


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """What was done in the analysis of an experiment.

    Attributes
    ----------
    record, n_rows
        How the table was made, and its rows before any were left out here.
    per
        What a row is, if the table was made here from fixations. Only then are our definitions known to hold.
    sizes
        The numbers of readers and of items, by `reader` and `item`.
    within
        For each factor, which of `reader` and `item` it varies within.
    repeated, trim_sd, random, simplify
        The options of those names.
    """

    factorial: Factorial
    fits: Sequence[MeasureFit]
    ledger: Ledger
    correction: Correction
    labels: Labels
    record: Record
    n_rows: int
    per: str | None
    sizes: Mapping[str, int]
    within: Mapping[str, Sequence[str]]
    repeated: bool
    trim_sd: float | None
    random: str
    simplify: bool
    versions: Mapping[str, str]

    @property
    def fitted(self) -> list[Estimates]:
        """The estimates of the models that could be fitted."""
        return [fit.estimates for fit in self.fits if fit.estimates]

    @property
    def has_overall_tests(self) -> bool:
        """Whether some effect has several contrasts, and was tested as a whole."""
        return any(estimates.factorial.tests for estimates in self.fitted)

    @property
    def table_numbers(self) -> dict[str, str]:
        """The number of each table that has something in it, such as `Table 2`."""
        has_rows = {
            "means": True,
            "models": bool(self.fitted),
            "tests": self.has_overall_tests,
            "random": bool(self.fitted),
            "losses": any(tally.n_lost for tally in self.ledger.tallies),
        }
        shown = [name for name in has_rows if has_rows[name]]
        return {name: f"Table {place}" for place, name in enumerate(shown, 1)}

    def mention(self, table: str) -> str:
        """A reference to a table in running text."""
        return styled("mention", self.table_numbers[table])


# The design


def design_sentences(done: Procedure) -> list[str]:
    """The factors, what they vary within, and who read what."""
    factorial, labels = done.factorial, done.labels
    sentences = [_crossing_sentence(done), *_within_sentences(done)]
    for name, levels in factorial.factors.items():
        if len(levels) == 1:
            sentences.append(f"{capital(labels.column(name))} had only the level {levels[0]}, and could not be tested.")
    sentences += id_sentences(factorial.design.between_readers, factorial.design.between_items, labels)
    if done.repeated:
        sentences.append("Readers read the same items more than once.")
    return sentences


def _crossing_sentence(done: Procedure) -> str:
    factors = done.factorial.varied
    descriptions = []
    for name, levels in factors.items():
        descriptions.append(f"{done.labels.column(name)} ({', '.join(done.labels.level(name, x) for x in levels)})")
    if len(factors) > 1:
        shape = " × ".join(str(len(levels)) for levels in factors.values())
        design = f"The {shape} design crossed {series(descriptions)}"
    else:
        design = f"The design had one factor, {descriptions[0]}"
    sizes = series(counted(size, role) for role, size in done.sizes.items())
    return f"{design}, and the analysis covered {sizes}."


def _within_sentences(done: Procedure) -> list[str]:
    """A sentence for each way in which factors vary, such as within readers and between items."""
    names_by_way: dict[str, list[str]] = {}
    for factor in done.factorial.varied:
        ways = [f"within {role}s" if role in done.within[factor] else f"between {role}s" for role in done.sizes]
        names_by_way.setdefault(series(ways), []).append(done.labels.column(factor))
    sentences = []
    for way, names in names_by_way.items():
        if len(names_by_way) > 1 or len(names) == 1:
            subject = capital(series(names))
        else:
            subject = "Both factors" if len(names) == 2 else "All factors"
        sentences.append(f"{subject} varied {way}.")
    return sentences


def removed_fixation_sentences(done: Procedure) -> list[str]:
    """What became of a word's measures when one of its fixations was removed."""
    if not done.per or not any(step.step in ("drop_long", "drop_blinks") for step in done.ledger.steps):
        return []
    return [
        "A word whose fixation was removed for its length or for a blink still counted as fixated, and each time "
        "that the fixation was part of was missing."
    ]


# The measures


def measure_sentences(done: Procedure) -> list[str]:
    """The measures and regions, and the values that each model left out."""
    ledger = done.ledger
    sentences = [_definitions_sentence(done)]
    n_unplaced = _n_lost(ledger, "no_condition")
    if n_unplaced:
        sentences.append(f"We set aside {counted(n_unplaced, 'observation')} that belonged to no condition or region.")
    if _n_lost(ledger, "missing"):
        sentences.append(_missing_sentence(done))
    sentences += limit_sentences(ledger, done.labels)
    n_not_positive = _n_lost(ledger, "not_positive")
    if n_not_positive:
        sentences.append(f"We left out {counted(n_not_positive, 'value')} of 0 or less, which have no logarithm.")
    lacking = dict.fromkeys(tally.rule for tally in ledger.tallies_of("missing_covariate"))
    if lacking:
        sentences.append(f"Observations that lacked {series(map(done.labels.column, lacking), 'or')} were left out.")
    if ledger.tallies_of("trim"):
        sentences.append(_trim_sentence(done))
    sentences.append("The means and the models rest on the same observations.")
    if "losses" in done.table_numbers:
        n_uneven = sum(tally.is_uneven for tally in ledger.tallies)
        steps = counted(n_uneven, "step", spell_out=True)
        uneven = f"; at {steps}, the conditions lost uneven shares" if n_uneven else ""
        sentences.append(f"{done.mention('losses')} counts the losses{uneven}.")
    return sentences


def _n_lost(ledger: Ledger, step: str) -> int:
    return sum(tally.n_lost for tally in ledger.tallies_of(step))


def _known_kinds(done: Procedure) -> dict[str, Measure]:
    """The measures that were computed here, and so follow our definitions."""
    return {name: KINDS[name] for name in done.factorial.measures if done.per and name in KINDS}


def _definitions_sentence(done: Procedure) -> str:
    factorial, labels = done.factorial, done.labels
    kinds = _known_kinds(done)
    measures = []
    for name in factorial.measures:
        if name in kinds and kinds[name].definition:
            measures.append(f"{labels.column(name)} ({kinds[name].definition.format(_UNITS[str(done.per)])})")
        else:
            measures.append(labels.column(name))
    if not factorial.has_regions:
        where = ""
    elif len(factorial.regions) == 1:
        where = f" in {labels.region(factorial.regions[0])}"
    else:
        names = ", ".join(labels.level("region", name) for name in factorial.regions)
        where = f" in each of {counted(len(factorial.regions), 'region', spell_out=True)} ({names})"
    return f"We analysed {counted(len(measures), 'measure', spell_out=True)}{where}: {series(measures)}."


def _missing_sentence(done: Procedure) -> str:
    shares = [tally.n_lost / tally.n_before for tally in done.ledger.tallies_of("missing") if tally.n_lost]
    least, most = percent(min(shares), 1), percent(max(shares), 1)
    span = least if least == most else f"{least} to {most}"
    causes = [kind.missing_when for kind in _known_kinds(done).values() if kind.missing_when]
    example = f", as when {causes[0].format(_UNITS[str(done.per)])}" if causes and done.per != "trial" else ""
    return (
        f"Where a measure had no value{example}, the observation was left out of it ({span} of observations)"
        f"{reason_aside(done.ledger, MISSING_NAMES)}."
    )


def _trim_sentence(done: Procedure) -> str:
    factorial = done.factorial
    cells = ["condition" if name in factorial.factors else done.labels.column(name) for name in factorial.trim_by]
    scale = " (on the log scale, for times)" if factorial.measures_with("log") else ""
    n_before = sum(tally.n_before for tally in done.ledger.tallies_of("trim"))
    return (
        f"We trimmed values more than {done.trim_sd:g} {italic('SD')}{scale} from the mean of their "
        f"{series(dict.fromkeys(cells))} ({share_lost(_n_lost(done.ledger, 'trim'), n_before)})"
        f"{reason_aside(done.ledger, TRIM_NAMES)}."
    )


# The models


def model_sentences(done: Procedure) -> list[str]:
    """The models, their coding and random terms, their tests, and the correction of those."""
    factorial = done.factorial
    is_mixed = any(estimates.groups for estimates in done.fitted)
    sentences = [_kinds_sentence(done, is_mixed), _fixed_effects_sentence(done)]
    for name, moderator in factorial.moderators.items():
        sentences.append(
            f"{capital(done.labels.column(name))} was standardised over {moderator.over}s ({italic('M')} = "
            f"{number(moderator.mean)}, {italic('SD')} = {number(moderator.std_dev)}), and entered with its "
            "interactions with those effects."
        )
    sentences += [_coding_sentence(done, name) for name, levels in factorial.levels.items() if len(levels) > 1]
    if is_mixed:
        sentences += _random_term_sentences(done)
    sentences += _test_sentences(done, is_mixed)
    sentences += _correction_sentences(done)
    alpha = f"{done.correction.alpha:g}".removeprefix("0")
    return [*sentences, f"The significance level was {alpha}."]


def _kinds_sentence(done: Procedure, is_mixed: bool) -> str:
    clauses = []
    for name, transform in TRANSFORMS.items():
        measures = series(map(done.labels.column, done.factorial.measures_with(name)))
        if measures:
            clauses.append(transform.models.format(measures=measures, models="mixed models" if is_mixed else "models"))
    programs = cite_program("R", done.versions)
    if is_mixed:
        programs = f"{cite_program('lme4', done.versions)} in {programs}"
    return f"Using {programs}, we analysed {', and '.join(clauses)}."


def _fixed_effects_sentence(done: Procedure) -> str:
    factors = [done.labels.column(name) for name in done.factorial.varied]
    if len(factors) == 1:
        sentence = f"The fixed effect was {factors[0]}"
    else:
        interactions = "their interaction" if len(factors) == 2 else "their interactions"
        sentence = f"The fixed effects were {series([*factors, interactions])}"
    covariates = [done.labels.column(name) for name in done.factorial.covariates]
    if covariates:
        sentence += f", with {series(covariates)} as {'covariates' if len(covariates) > 1 else 'a covariate'}"
    return f"{sentence}."


def _coding_sentence(done: Procedure, name: str) -> str:
    scheme = done.factorial.contrasts[name]
    levels = [done.labels.level(name, level) for level in done.factorial.levels[name]]
    if len(levels) == 2:
        first_code, second_code = _CODES[scheme]
        how = f"was coded as {first_code} for {levels[0]} and {second_code} for {levels[1]}"
    else:
        how = _CODINGS[scheme].format(first=levels[0], last=levels[-1])
    return f"{capital(done.labels.column(name))} {how}."


def _random_term_sentences(done: Procedure) -> list[str]:
    groups = series(dict.fromkeys(f"{term.role}s" for fit in done.fits for term in fit.allowed))
    if done.random == "maximal":
        start = (
            f"the maximal random structure that its data supported ({cite('maximal')}): intercepts for {groups}, and "
            "correlated slopes for the effects that varied within them"
        )
    elif done.random == "intercepts":
        start = f"random intercepts for {groups}"
    else:
        start = f"the random terms {code(done.random)}"
    sentences = [f"Each model {'started from' if done.simplify else 'had'} {start}.", *_simplification_sentences(done)]

    n_singular = sum(estimates.singular for estimates in done.fitted)
    n_unconverged = sum(not estimates.converged for estimates in done.fitted)
    for n_fits, trouble in ((n_singular, "ended singular"), (n_unconverged, "did not converge")):
        if n_fits:
            fits = capital(counted(n_fits, "fit", spell_out=True))
            sentences.append(f"{fits} {trouble}, as marked in {done.mention('models')}.")
    return sentences


def _simplification_sentences(done: Procedure) -> list[str]:
    reduced = [estimates.removals for estimates in done.fitted if estimates.removals]
    if not reduced:
        return []
    n_fitted = len(done.fitted)
    which = "every model" if len(reduced) == n_fitted else f"{len(reduced)} of the {n_fitted} models"
    sentences = [
        "Where a fit was singular or did not converge, we removed first the correlations, and then the effects "
        f"whose variance was zero. This reduced {which} ({done.mention('random')})."
    ]
    n_forced = sum(any(removal.std_dev for removal in removals) for removals in reduced)
    if n_forced:
        models = counted(n_forced, "model", spell_out=True)
        sentences.append(f"In {models}, a slope with some variance had to go before the fit converged.")
    return sentences


def _test_sentences(done: Procedure, is_mixed: bool) -> list[str]:
    families = {TRANSFORMS[name].family for name in done.factorial.measures.values()}
    sentences = []
    if is_mixed and "gaussian" in families:
        sentences.append(
            "Linear models were fitted by restricted maximum likelihood, and tested with Satterthwaite’s degrees of "
            f"freedom from {cite_program('lmerTest', done.versions)}."
        )
    if "binomial" in families:
        fitted = "fitted by the Laplace approximation, and " if is_mixed else ""
        sentences.append(f"Logistic models were {fitted}tested with Wald’s {italic('z')}.")
    logistic = [estimates for estimates in done.fitted if estimates.family == "binomial"]
    if any(coefficient.df is not None for estimates in logistic for coefficient in estimates.fixed):
        sentences.append(
            "For an effect between readers or items, or with a random slope over them, that statistic was taken "
            f"as {italic('t')}. Its degrees of freedom were their number less that of the coefficients between them."
        )
    return [*sentences, *search_sentences(done.fitted)]


def _correction_sentences(done: Procedure) -> list[str]:
    factorial, correction = done.factorial, done.correction
    is_several = {
        "contrasts": done.has_overall_tests,
        "measures": len(factorial.measures) > 1,
        "regions": len(factorial.regions) > 1,
    }
    tested = [name for name in is_several if is_several[name]]
    if correction.method == "none":
        corrected = []
    elif correction.over_all:
        corrected = tested
    else:
        corrected = [name for name in tested if name == "measures"]
    uncorrected = [name for name in tested if name not in corrected]

    sentences = []
    if 0 < len(factorial.primary) < len(factorial.regions):
        planned = series(map(done.labels.region, factorial.primary))
        apart = ", and were corrected apart from it" if "regions" in corrected else ""
        sentences.append(f"The planned test was that in {planned}. Those in the other regions were exploratory{apart}.")
    if corrected:
        method = adjustment(correction.method)
        sentences.append(
            f"Each effect’s {italic('p')} values were corrected across the {series(corrected)} by {method}."
        )
    if "contrasts" in corrected:
        sentences.append("A contrast counted as significant only if the overall test of its effect was too.")
    if uncorrected:
        sentences.append(
            f"The {italic('p')} values were not corrected for testing several {series(uncorrected, 'or')}."
        )
    return sentences
