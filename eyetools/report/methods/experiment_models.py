"""The methods of a factorial experiment's models: their coding, random terms and tests, and the correction of those."""

from collections import Counter

from ...factorial import PLANNED, TRANSFORMS
from ..document import code, italic
from ..engines import ENGINES, search_sentences
from ..hypotheses import planned_sentence
from ..references import cite, cite_program
from ..wording import capital, counted, decimals, number, series
from .experiment import Procedure
from .model import adjustment

_GENERALISED = {"binomial": "logistic", "poisson": "Poisson", "Gamma": "gamma"}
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
    sentences += _follow_up_sentences(done)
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
        packages = dict.fromkeys(ENGINES[estimates.engine].package for estimates in done.fitted if estimates.groups)
        programs = f"{series(cite_program(name, done.versions) for name in packages)} in {programs}"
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
    if scheme == PLANNED:
        return planned_sentence(done.factorial.hypotheses_of(name), done.labels)
    levels = [done.labels.level(name, level) for level in done.factorial.levels[name]]
    if len(levels) == 2:
        first_code, second_code = _CODES[scheme]
        how = f"was coded as {first_code} for {levels[0]} and {second_code} for {levels[1]}"
    else:
        how = _CODINGS[scheme].format(first=levels[0], last=levels[-1])
    return f"{capital(done.labels.column(name))} {how}."


def _random_choice(done: Procedure, text: str) -> str:
    """One value of the option `random`, in words."""
    groups = series(dict.fromkeys(f"{term.role}s" for fit in done.fits for term in fit.allowed))
    if text == "maximal":
        return (
            f"the maximal random structure that its data supported ({cite('maximal')}): intercepts for {groups}, and "
            "correlated slopes for the effects that varied within them"
        )
    return (
        f"random intercepts for {groups}"
        if text == "intercepts"
        else f"the random terms {code(text.removeprefix('~'))}"
    )


def _models_with(done: Procedure, text: str) -> str:
    """The models that started from some random terms, by their measures and, where it matters, their regions."""
    names = []
    for measure in done.factorial.measures:
        regions = [region for region in done.factorial.regions if done.random[region, measure] == text]
        if regions == done.factorial.regions:
            names.append(done.labels.column(measure))
        else:
            names += [f"{done.labels.column(measure)} in {done.labels.region(region)}" for region in regions]
    return series(names)


def _random_term_sentences(done: Procedure) -> list[str]:
    verb = "started from" if done.simplify else "had"
    usual, *others = (text for text, _ in Counter(done.random.values()).most_common())
    sentences = [f"{'The models' if others else 'Each model'} {verb} {_random_choice(done, usual)}."]
    for text in others:
        sentences.append(f"For {_models_with(done, text)}, the model {verb} {_random_choice(done, text)} instead.")
    sentences += _simplification_sentences(done)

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
    generalised = [name for family, name in _GENERALISED.items() if family in families]
    if generalised:
        fitted = "fitted by the Laplace approximation, and " if is_mixed else ""
        sentences.append(f"{capital(series(generalised))} models were {fitted}tested with Wald’s {italic('z')}.")
    mixed = [estimates for estimates in done.fitted if estimates.groups and not estimates.is_linear]
    if any(coefficient.df is not None for estimates in mixed for coefficient in estimates.fixed):
        sentences.append(
            "For an effect between readers or items, or with a random slope over them, that statistic was taken "
            f"as {italic('t')}. Its degrees of freedom were their number less that of the coefficients between them."
        )
    dispersions = [estimates.factorial.dispersion for estimates in done.fitted if estimates.factorial.dispersion > 1]
    if dispersions:
        ratios = " to ".join(dict.fromkeys(map(decimals, (min(dispersions), max(dispersions)))))
        sentences.append(
            f"In {counted(len(dispersions), 'Poisson model', spell_out=True)} the counts varied {ratios} times as much "
            "as assumed (Pearson’s χ² per degree of freedom), so the standard errors were multiplied by the square "
            "root of that ratio."
        )
    return [*sentences, *search_sentences(done.fitted)]


def _correction_sentences(done: Procedure) -> list[str]:
    factorial, correction = done.factorial, done.correction
    is_several = {
        "planned comparisons": any(len(factorial.hypotheses_of(name)) > 1 for name in factorial.factors),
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


def _follow_up_sentences(done: Procedure) -> list[str]:
    if "simple_effects" not in done.further_tables:
        return []
    sentence = "Significant interactions were followed up with simple effects from the same models"
    if done.factorial.moderators:
        moderators = series(map(done.labels.column, done.factorial.moderators))
        sentence += f", with {moderators} at the mean and 1 {italic('SD')} either side"
    if done.correction.method == "none":
        return [f"{sentence}."]
    return [f"{sentence}. Those were corrected in the same way, and across the levels at which they were taken too."]
