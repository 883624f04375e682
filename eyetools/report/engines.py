"""What a report says of each engine in R/engines.R."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..estimates import GRADIENT, Estimates
from .document import code
from .references import cite, cite_program
from .wording import counted, series


@dataclass(frozen=True)
class EngineWords:
    """The wording for one engine. Each text is a template for `fill_in`.

    Attributes
    ----------
    package
        The R package to cite for the fit.
    title
        What kind of model it is, as a heading.
    methods
        How it was fitted and tested, for the methods.
    footnote
        What the table of fixed effects must say of its tests.
    """

    package: str
    title: str
    methods: str
    footnote: str = ""


_SEARCH = "was found by eyetools with the exact gradient of lme4’s criterion, and checked by lme4"
_GENERALISED_TITLE = "Generalised linear mixed model ({family}, {link} link), fitted by ML (Laplace)"
_GENERALISED_METHODS = (
    "We fitted the generalised linear mixed model {formula} ({family} family, {link} link) by the Laplace "
    "approximation, using {package} in {r}{with_optimizer}. Tests and 95% intervals are Wald’s."
)
_ADDITIVE_TITLE = "Generalised additive model ({engine}; {family}, {link} link), fitted by {ml}"
_ADDITIVE_METHODS = (
    "We fitted the generalised additive model {formula} ({family} family, {link} link) by {maximum_likelihood}, using "
    "the function {engine} of {package} in {r}"
)
ENGINES = {
    "lm": EngineWords(
        package="R",
        title="Linear model (lm)",
        methods="We fitted the linear model {formula} by least squares in {r}.",
    ),
    "glm": EngineWords(
        package="R",
        title="Generalised linear model (glm; {family}, {link} link)",
        methods="We fitted the generalised linear model {formula} ({family} family, {link} link) in {r}.",
    ),
    "lmer": EngineWords(
        package="lme4",
        title="Linear mixed model, fitted by {ml}",
        methods="We fitted the linear mixed model {formula} by {maximum_likelihood}, using {package} in "
        "{r}{with_optimizer}. Tests and 95% intervals use Satterthwaite’s degrees of freedom, from "
        "{lmer_test}{derivatives}.",
        footnote="Degrees of freedom by Satterthwaite's method.",
    ),
    "glmer": EngineWords(package="lme4", title=_GENERALISED_TITLE, methods=_GENERALISED_METHODS),
    "glmmTMB": EngineWords(package="glmmTMB", title=_GENERALISED_TITLE, methods=_GENERALISED_METHODS),
    "gam": EngineWords(package="mgcv", title=_ADDITIVE_TITLE, methods=_ADDITIVE_METHODS + "."),
    "bam": EngineWords(
        package="mgcv", title=_ADDITIVE_TITLE, methods=_ADDITIVE_METHODS + ", with discretised covariates ({bam})."
    ),
}


def fill_in(template: str, estimates: Estimates) -> str:
    """One of an engine's texts, for a model that it fitted."""
    return template.format(
        formula=code(estimates.formula),
        family=estimates.family,
        link=estimates.link,
        ml="REML" if estimates.reml else "ML",
        maximum_likelihood="restricted maximum likelihood" if estimates.reml else "maximum likelihood",
        with_optimizer=_with_optimizer(estimates),
        derivatives=", with derivatives from that gradient" if estimates.optimizer == GRADIENT else "",
        package=cite_program(ENGINES[estimates.engine].package, estimates.versions),
        r=cite_program("R", estimates.versions),
        lmer_test="" if estimates.has_smooths else cite_program("lmerTest", estimates.versions),
        engine=estimates.engine,
        bam=cite("bam"),
    )


def _with_optimizer(estimates: Estimates) -> str:
    if estimates.optimizer == GRADIENT:
        return f". The optimum {_SEARCH}"
    return f", with the optimizer {estimates.optimizer}" if estimates.optimizer else ""


def attempts_sentence(estimates: Estimates) -> str:
    """What was tried for a model that had several attempts."""
    names = [str(attempt.optimizer) for attempt in estimates.attempts if attempt.optimizer != GRADIENT]
    tried = f"optimizers {series(names)} were tried" if len(names) > 1 else f"optimizer {names[0]} was tried"
    if len(names) < len(estimates.attempts):
        return f"A search with the exact gradient failed the checks of convergence, and the {tried}."
    return f"The {tried}."


def search_sentences(fitted: Sequence[Estimates]) -> list[str]:
    """How the optima of many models were found."""
    optimizers = [estimates.optimizer for estimates in fitted if estimates.optimizer]
    others = [name for name in optimizers if name != GRADIENT]
    if not optimizers:
        return []
    if not others:
        return [f"Each optimum {_SEARCH}."]
    names = series(dict.fromkeys(others), "or")
    if others == optimizers:
        return [f"The optimizer was {names}."]
    return [
        f"The optimizer of {counted(len(others), 'model', spell_out=True)} was {names}. Each other optimum {_SEARCH}."
    ]
