"""brms.R: the same models and priors, for a Bayes factor by bridge sampling. brms.R in this folder has its code."""

from collections.abc import Iterable, Sequence
from importlib.resources import files

from ...estimates import Estimates
from ...factorial import Factorial, MeasureFit
from .evidence import Evidence

# The line of the template that the models replace.
_PLACE = "models <- list()\n"


def brms_script(evidence: Sequence[Evidence], factorial: Factorial) -> str:
    """The script's text. All that a user named stands in it as strings."""
    by_fit: dict[MeasureFit, list[Evidence]] = {}
    for item in evidence:
        by_fit.setdefault(item.effect.fit, []).append(item)
    models = [_model_code(tested, factorial) for tested in by_fit.values()]
    template = files(__package__).joinpath("brms.R").read_text(encoding="utf-8")
    return template.replace(_PLACE, f"models <- {_list_code(models, 0)}\n", 1)


def _model_code(tested: Sequence[Evidence], factorial: Factorial) -> str:
    fit, estimates = tested[0].effect.fit, tested[0].effect.estimates
    start = estimates.simplification.start if estimates.simplification else estimates.formula
    priors = [f"c(mean = {factor.prior.mean!r}, sd = {factor.prior.sd!r})" for factor in tested[0].factors]
    factors = []
    for column, matrix in estimates.factorial.contrasts.items():
        weights = ", ".join(_vector(f"{weight:.15g}" for weight in row) for row in matrix)
        factors.append(
            f"list(column = {text_code(column)}, levels = {_texts(fit.levels[column])}, weights = rbind({weights}))"
        )

    term_of = {tuple((part.column, part.number) for part in item.effect.contrasts): item.effect.term for item in tested}
    coefficients = []
    for parts in filter(None, estimates.factorial.coefficient_parts):
        name = term_of.get(tuple((part.column, part.contrast) for part in parts))
        term = "NULL" if name is None else text_code(name)
        columns = _texts(part.column for part in parts)
        numbers = _vector(str(part.contrast) for part in parts)
        coefficients.append(f"list(term = {term}, columns = {columns}, contrasts = {numbers})")

    labels = [*factorial.design.groups.values(), *factorial.design.word]
    fields = {
        "region": text_code(fit.region),
        "measure": text_code(fit.measure),
        "family": text_code(_family(estimates)),
        "link": text_code(estimates.link),
        "start": text_code(start),
        "fitted": text_code(estimates.formula),
        "ids": _texts(dict.fromkeys(labels)),
        "factors": _list_code(factors, 4),
        "coefficients": _list_code(coefficients, 4),
        "priors": _list_code(priors, 4),
    }
    return _list_code([f"{name} = {code}" for name, code in fields.items()], 2)


def _family(estimates: Estimates) -> str:
    """As brms calls it. Where the standard errors of counts were widened, its model must allow that variance too."""
    if estimates.family == "poisson" and estimates.factorial.dispersion > 1:
        return "negbinomial"
    return "bernoulli" if estimates.family == "binomial" else estimates.family.lower()


def text_code(text: str) -> str:
    r"""Any text as an R string, in ASCII, so that it is read alike in every locale.

    >>> print(text_code('a "b" \\ é\n'))
    "a \"b\" \\ \U{e9}\U{a}"
    """
    escaped = []
    for char in text:
        if char in '"\\':
            escaped.append(f"\\{char}")
        elif " " <= char <= "~":
            escaped.append(char)
        else:
            escaped.append(f"\\U{{{ord(char):x}}}")
    return f'"{"".join(escaped)}"'


def _texts(texts: Iterable[str]) -> str:
    return _vector(map(text_code, texts))


def _vector(codes: Iterable[str]) -> str:
    items = list(codes)
    return items[0] if len(items) == 1 else f"c({', '.join(items)})"


def _list_code(items: Sequence[str], indent: int) -> str:
    if not items:
        return "list()"
    margin = " " * indent
    lines = ",\n".join(f"{margin}  {item}" for item in items)
    return f"list(\n{lines}\n{margin})"
