"""The outcomes and the predictors of the next-fixation study, and what the EyeLM paper found of each pair."""

from dataclasses import dataclass

PREDICTABILITY, LOGIT, ENTROPY = "eyelm_predictability", "eyelm_logit", "eyelm_entropy"
PREDICTORS = {PREDICTABILITY: "predictability", LOGIT: "logit", ENTROPY: "entropy"}


@dataclass(frozen=True)
class Outcome:
    """A measure of a fixation, or of the saccade out of it.

    Attributes
    ----------
    response
        The left side of its formula.
    label, unit
        What prose calls it, and the unit of a slope.
    meaning
        Its definition, for the methods.
    higher, lower
        What a positive and a negative slope mean.
    paper_sign
        Of its slope on predictability, in the paper's English data. None if the paper did not model it.
    """

    response: str
    label: str
    unit: str
    meaning: str
    higher: str
    lower: str
    paper_sign: str | None
    family: str = "gaussian"

    @property
    def is_binary(self) -> bool:
        """Whether its model is logistic."""
        return self.family == "binomial"


# The paper defines NSCD as a difference of two positions, which has a sign, but reports it as "shorter" and "longer",
# which is its size. Regressions set the two apart, so both are held against the paper's sign.
OUTCOMES = {
    "nfd": Outcome(
        response="log(nfd)",
        label="duration",
        unit="log ms",
        meaning="the logarithm of its duration",
        higher="a longer fixation",
        lower="a shorter fixation",
        paper_sign="positive",
    ),
    "nlp": Outcome(
        response="nlp",
        label="landing position",
        unit="letters",
        meaning="its landing position in letters",
        higher="a later landing",
        lower="an earlier landing",
        paper_sign="negative",
    ),
    "nscd": Outcome(
        response="nscd",
        label="signed saccade",
        unit="words",
        meaning="the signed distance in words to the fixation after it",
        higher="a next fixation further on",
        lower="a next fixation further back",
        paper_sign="negative",
    ),
    "saccade_amplitude": Outcome(
        response="saccade_amplitude",
        label="saccade size",
        unit="words",
        meaning="the size in words of the saccade out of it",
        higher="a longer next saccade",
        lower="a shorter next saccade",
        paper_sign="negative",
    ),
    "is_regression": Outcome(
        response="is_regression",
        label="regression",
        unit="log odds",
        meaning="whether the saccade out of it led to an earlier word",
        higher="more regressions",
        lower="fewer regressions",
        paper_sign=None,
        family="binomial",
    ),
}


def paper_sign(outcome: str, predictor: str, language: str) -> str | None:
    """The sign of a slope in the paper's figure 6.

    >>> [paper_sign("nlp", LOGIT, "en"), paper_sign("nlp", ENTROPY, "en"), paper_sign("nlp", LOGIT, "zh")]
    ['negative', 'positive', 'positive']
    """
    in_english = OUTCOMES[outcome].paper_sign
    if in_english is None:
        return None
    is_positive = in_english == "positive"
    if outcome == "nlp" and language.startswith("zh"):
        is_positive = True  # in Chinese the landing was later
    if predictor == ENTROPY:
        is_positive = not is_positive
    return "positive" if is_positive else "negative"
