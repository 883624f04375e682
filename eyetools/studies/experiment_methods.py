"""The methods of an experiment's write-up: its design, what was left out, and the models."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..mixed.document import capital, code, counted, italic, percent, series
from ..mixed.methods import adjustment, row_sentences, table_sentences
from ..mixed.references import cite, cite_program
from .factorial import ONE_REGION

if TYPE_CHECKING:
    from .write_up import Findings

# What each step of losses.csv leaves out.
LOSS_NAMES = {
    "exclude": "trials with {rule}",
    "exclude_readers": "trials of readers with mean {rule}",
    "exclude_trials": "listed trials",
    "start_within": "fixations before the start of reading",
    "drop_strays": "fixations that strayed from the line being read",
    "drop_blinks": "fixations next to a blink",
    "merge_short": "fixations merged (threshold {rule})",
    "merge_nearby": "fixations merged (threshold {rule})",
    "drop_short": "short fixations (threshold {rule})",
    "drop_long": "long fixations (threshold {rule})",
    "where": "observations that did not meet {rule}",
    "no_condition": "observations in no condition or region",
    "missing": "no value of {measure}",
    "not_positive": "{measure} of 0 or less",
    "missing_covariate": "{measure} without {rule}",
    "trim": "{measure} beyond {rule}",
}
_DEFINITIONS = {
    "first_fixation": "the duration of the first fixation on the {0} in first-pass reading",
    "single_fixation": "the duration of the first-pass fixation on the {0}, if there was only one",
    "gaze": "the sum of the first-pass fixations on the {0} before leaving it",
    "go_past": "the sum of all fixations from first entering the {0} until moving past it",
    "total_time": "the sum of all fixations on the {0}",
    "skipped": "whether the {0} was not fixated in first-pass reading",
    "regression_out": "whether the eyes went back from the {0} before moving past it",
    "regression_in": "whether the {0} was entered from later in the text",
    "reading_time": "the sum of all fixations in the {0}",
}
_UNITS = {"reader-region": "region", "reader-word": "word", "trial": "trial"}


def method_paragraphs(found: "Findings") -> list[str]:
    """Three paragraphs: the design and the cleaning, the measures, and the models."""
    return [" ".join(part(found)) for part in (_design, _measures, _models)]


def _design(found: "Findings") -> Iterator[str]:
    layout, labels, rows = found.layout, found.labels, found.tables["observations"]
    factors = layout.varied
    sizes = series(counted(rows[column].nunique(), role) for role, column in layout.groups.items())
    named = [
        f"{labels.column(name)} ({', '.join(labels.level(name, one) for one in some)})"
        for name, some in factors.items()
    ]
    crossed = " × ".join(str(len(levels)) for levels in factors.values())
    design = f"The {crossed} design crossed {series(named)}" if named[1:] else f"The design had one factor, {named[0]}"
    yield f"{design}, and the analysis covered {sizes}."
    varying: dict[str, list[str]] = {}
    for name in factors:
        how = series(f"{'within' if role in found.within[name] else 'between'} {role}s" for role in layout.groups)
        varying.setdefault(how, []).append(labels.column(name))
    for how, names in varying.items():
        every = len(names) == len(factors) > 1
        yield f"{('All factors' if names[2:] else 'Both factors') if every else capital(series(names))} varied {how}."
    for name in (name for name in layout.factors if name not in factors):
        yield f"{capital(labels.column(name))} had only the level {layout.factors[name][0]}, and could not be tested."
    yield from table_sentences(found.record, [*layout.covariates, *layout.measures], found.n_rows)[
        found.record.simulated :
    ]
    if found.selections:
        yield from row_sentences(found.selections, found.selections[0]["of"])


def _measures(found: "Findings") -> Iterator[str]:
    layout, labels, losses = found.layout, found.labels, found.tables["losses"]
    # Only measures that were computed here are known to follow our definitions.
    unit = _UNITS.get(found.per or "")
    names = [
        labels.column(name) + (f" ({_DEFINITIONS[name].format(unit)})" if unit and name in _DEFINITIONS else "")
        for name in layout.measures
    ]
    regions = [labels.level("region", name) for name in layout.regions if layout.regions != [ONE_REGION]]
    where = f" in each of {counted(len(regions), 'region', True)} ({', '.join(regions)})"
    if len(regions) < 2:
        where = "".join(f" in {labels.region(name)}" for name in layout.regions if name != ONE_REGION)
    yield f"We analysed {counted(len(names), 'measure', True)}{where}: {series(names)}."
    totals = losses[losses[list(layout.factors)].isna().all(axis=1)]
    lost = {
        step: (int(rows["n_lost"].sum()), int(rows["n_before"].sum()))
        for step, rows in totals.groupby("step")
        if rows["n_lost"].any() or step == "trim"
    }
    if "no_condition" in lost:
        yield f"We set aside {counted(lost['no_condition'][0], 'observation')} that belonged to no condition or region."
    if "missing" in lost:
        shares = totals["share"][(totals["step"] == "missing") & (totals["n_lost"] > 0)]
        span = " to ".join(dict.fromkeys(percent(share, 1) for share in (shares.min(), shares.max())))
        why = f", as when the {unit} was skipped" * (unit in ("region", "word"))
        yield f"Where a measure had no value{why}, the observation was left out of it ({span} of observations)."
    if "not_positive" in lost:
        yield f"We left out {counted(lost['not_positive'][0], 'value')} of 0 or less, which have no logarithm."
    if "missing_covariate" in lost:
        lacking = series(map(labels.column, totals["rule"][totals["step"] == "missing_covariate"].unique()), "or")
        yield f"Observations that lacked {lacking} were left out."
    if "trim" in lost:
        by = ["condition" if name in layout.factors else labels.column(name) for name in layout.trim_by]
        scale = " (on the log scale, for times)" * ("log" in layout.measures.values())
        yield (
            f"We trimmed values more than {found.analysis.trim_sd:g} {italic('SD')}{scale} from the mean of their "
            f"{series(dict.fromkeys(by))} ({lost['trim'][0]:,} of {lost['trim'][1]:,}, {percent(*lost['trim'])})."
        )
    yield "The means and the models rest on the same observations."
    if "losses" in found.numbers:
        n_uneven = int(totals["uneven"].sum())
        uneven = f"; at {counted(n_uneven, 'step', True)}, the conditions lost uneven shares" * bool(n_uneven)
        yield f"{found.mention('losses')} counts the losses{uneven}."


def _models(found: "Findings") -> Iterator[str]:
    layout, labels, analysis, versions = found.layout, found.labels, found.analysis, found.versions
    fits = [model.result for model in found.models if model.result]
    mixed = any(fit["random"]["reduced"] for fit in fits)
    kinds = {
        "log": "the logarithms of {} with linear{} models",
        "raw": "untransformed {} with linear{} models",
        "binomial": "{} with logistic{} models",
    }
    used = {how: [labels.column(name) for name, one in layout.measures.items() if one == how] for how in kinds}
    told = [kinds[how].format(series(names), " mixed" * mixed) for how, names in used.items() if names]
    programs = f"{cite_program('lme4', versions)} in " * mixed + cite_program("R", versions)
    yield f"Using {programs}, we analysed {', and '.join(told)}."
    factors = [labels.column(name) for name in layout.varied]
    fixed = [*factors, *[f"their interaction{'s' * bool(factors[2:])}"] * bool(factors[1:])]
    covariates = f", with {series(map(labels.column, layout.covariates))} as " * bool(layout.covariates)
    covariates += ("covariates" if layout.covariates[1:] else "a covariate") * bool(layout.covariates)
    yield f"The fixed {'effects were' if fixed[1:] else 'effect was'} {series(fixed)}{covariates}."
    yield from (_coding(found, name) for name, levels in layout.levels.items() if len(levels) > 1)
    if mixed:
        yield from _random_terms(found)
    if mixed and (used["log"] or used["raw"]):
        yield (
            "Linear models were fitted by restricted maximum likelihood, and tested with Satterthwaite’s degrees of "
            f"freedom from {cite_program('lmerTest', versions)}."
        )
    if used["binomial"]:
        fitted = "fitted by the Laplace approximation, and " * mixed
        yield f"Logistic models were {fitted}tested with Wald’s {italic('z')}."
    everywhere = analysis.adjust_over == "all" and len(layout.regions) > 1
    if found.corrected:
        family = " and regions" if everywhere else " of each region" * (len(layout.regions) > 1)
        method = adjustment(analysis.adjust)
        yield f"Each effect’s {italic('p')} values were corrected across the measures{family} by {method}."
    elif len(layout.measures) > 1:
        yield f"The {italic('p')} values were not corrected for testing several measures."
    alpha = f"{analysis.alpha:g}".removeprefix("0")
    yield f"The significance level was {alpha}. The analysis was run with eyetools {versions['eyetools']}."


def _coding(found: "Findings", name: str) -> str:
    scheme, levels = found.layout.contrasts[name], [found.labels.level(name, one) for one in found.layout.levels[name]]
    codes = {"half": ("−0.5", "+0.5"), "treatment": ("0", "1"), "sum": ("+1", "−1"), "helmert": ("−1", "+1")}
    how = {
        "half": f"had centred contrasts that compared each level with {levels[0]}",
        "treatment": f"had treatment coding, with {levels[0]} as the reference",
        "sum": f"had sum coding, which compared each level but {levels[-1]} with the mean of all",
        "successive": "had contrasts that compared each level with the one before it",
        "helmert": "had Helmert coding, which compared each level with those before it",
    }[scheme]
    if len(levels) == 2:
        pairs = zip(codes.get(scheme, codes["half"]), levels, strict=True)
        how = f"was coded as {series(f'{weight} for {level}' for weight, level in pairs)}"
    return f"{capital(found.labels.column(name))} {how}."


def _random_terms(found: "Findings") -> Iterator[str]:
    analysis, groups = found.analysis, series(f"{role}s" for role in found.layout.groups)
    start = {
        "maximal": f"the maximal random structure that its data supported ({cite('maximal')}): intercepts for "
        f"{groups}, and correlated slopes for the effects that varied within them",
        "intercepts": f"random intercepts for {groups}",
    }.get(analysis.random, f"the random terms {code(analysis.random)}")
    yield f"Each model {'started from' if analysis.simplify else 'had'} {start}."
    fits = [model.result for model in found.models if model.result]
    if reduced := sum(bool(fit["simplification"]["steps"]) for fit in fits):
        which = "every model" if reduced == len(fits) else f"{reduced} of the {len(fits)} models"
        yield (
            "Until a fit converged and was not singular, we removed first the correlations, then the slopes (those of "
            "highest order first, and among them the one with the least variance), and last any intercept without "
            f"variance. This reduced {which} ({found.mention('random')})."
        )
    causes = [{step["because"] for step in fit["simplification"]["steps"]} for fit in fits]
    if untried := sum("too many correlations" in own for own in causes):
        yield f"In {counted(untried, 'model', True)}, the correlations were too many to fit, and were removed at once."
    for count, what in (
        (sum(fit["singular"] for fit in fits), "ended singular"),
        (sum(not fit["converged"] for fit in fits), "did not converge"),
    ):
        if count:
            yield f"{capital(counted(count, 'fit', True))} {what}, as marked in {found.mention('models')}."
