"""What the methods say of the Bayes factors: how they were computed, and what each prior means."""

from collections.abc import Mapping, Sequence

from ...factorial import TRANSFORMS, Factorial
from ...report.document import italic
from ...report.labels import Labels
from ...report.references import cite
from ...report.wording import series
from ..contrasts import compared_levels
from .evidence import STRONG, THRESHOLD, Evidence
from .priors import Prior
from .prose import BF10


def method_sentences(
    evidence: Sequence[Evidence], priors: Mapping[str, Sequence[Prior]], factorial: Factorial, labels: Labels
) -> list[str]:
    """The paragraph, sentence by sentence."""
    if all(item.withheld for item in evidence):
        return ["Bayes factors were to be approximated from the models’ estimates, but none could be given."]
    tested = "each coefficient of the factors" + (" and moderators" if factorial.moderators else "")
    has_df = any(item.df is not None for item in evidence)
    error = f"a {italic('t')} distribution" if has_df else "a normal distribution"
    return [
        f"For {tested}, a Bayes factor ({BF10}) compared a normal prior with an effect of exactly 0.",
        f"It is an approximation to the Savage–Dickey density ratio ({cite('savage_dickey')}) from the fitted model’s "
        f"estimate and standard error, with {error} as the likelihood; no Bayesian model was sampled.",
        _priors_sentence(priors, factorial, labels),
        *_coding_sentences(evidence, factorial, labels),
        f"We took values above {THRESHOLD} as evidence for an effect, values below 1/{THRESHOLD} as evidence against "
        "an effect of the size that the prior expects, and those in between as no evidence either way.",
        f"Evidence is called strong beyond {STRONG} or 1/{STRONG}, and otherwise moderate.",
        "The Bayes factors are not corrected for the number of tests.",
    ]


def _priors_sentence(priors: Mapping[str, Sequence[Prior]], factorial: Factorial, labels: Labels) -> str:
    """Each prior with its scale, since 0.1 means one thing in log ms and another in log odds."""
    measures_by_choice: dict[tuple[str, str], list[str]] = {}
    for measure, own in priors.items():
        if own:
            choice = (series(prior.name for prior in own), TRANSFORMS[factorial.measures[measure]].scale)
            measures_by_choice.setdefault(choice, []).append(labels.column(measure))
    clauses = []
    earlier_names = ""
    for (names, scale), measures in measures_by_choice.items():
        clauses.append(f"{'the same' if names == earlier_names else names} {scale} for {series(measures)}")
        earlier_names = names
    listed = clauses[0] if len(clauses) == 1 else f"{'; '.join(clauses[:-1])}; and {clauses[-1]}"
    is_one = len({prior for own in priors.values() for prior in own}) == 1
    sentence = f"Written as N(mean, {italic('SD')}), the {'prior was' if is_one else 'priors were'} {listed}."
    without = series((labels.column(measure) for measure, own in priors.items() if not own), "or")
    return f"{sentence} None was set for {without}." if without else sentence


def _coding_sentences(evidence: Sequence[Evidence], factorial: Factorial, labels: Labels) -> list[str]:
    """What the coefficients are, since the same prior expects twice the effect under sum coding."""
    names_by_meaning: dict[str, dict[str, None]] = {}
    for contrast in (contrast for item in evidence for contrast in item.effect.contrasts):
        scheme = factorial.contrasts.get(contrast.column)
        if contrast.column in factorial.moderators:
            meaning = f"the change over one {italic('SD')}"
        elif factorial.hypotheses_of(contrast.column):
            meaning = "each planned comparison’s weighted sum of the levels"
        elif compared_levels(contrast, factorial):
            meaning = "the difference between two levels"
        elif scheme in ("sum", "helmert") and len(contrast.levels) == 2:
            meaning = "half the difference between the levels"
        elif scheme == "sum":
            meaning = "a level’s difference from the mean of the levels"
        else:
            meaning = "a level’s difference from the mean of the earlier levels, divided by its place in their order"
        names_by_meaning.setdefault(meaning, {})[labels.column(contrast.column)] = None
    meanings = [f"for {series(names)}, {meaning}" for meaning, names in names_by_meaning.items()]
    if any(len(item.effect.contrasts) > 1 for item in evidence):
        meanings.append("and for an interaction, the change in one such effect with the other")
    sentences = [f"A prior describes a coefficient as it was coded: {'; '.join(meanings)}."]
    if any(factor.prior.mean for item in evidence for factor in item.factors):
        sentences.append("A prior whose mean is not 0 expects every coefficient to have the sign of that mean.")
    return sentences
