"""The methods of an experiment's write-up: its design, what was left out, and the models."""

from collections.abc import Iterator

from ..measures import KINDS
from ..mixed.document import capital, code, counted, italic, number, percent, series
from ..mixed.methods import adjustment, code_sentences, id_sentences, row_sentences, table_sentences
from ..mixed.references import cite, cite_program
from .effects import TRIM_NAMES
from .factorial import ONE_REGION
from .findings import Findings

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
    "where": "observations that failed {rule}",
    "limits": "{measure} {rule}",
    "no_condition": "observations in no condition or region",
    "missing": "no value of {measure}",
    "not_positive": "{measure} of 0 or less",
    "missing_covariate": "{measure} without {rule}",
    "trim": "{measure} beyond {rule}",
}
_UNITS = {"reader-region": "region", "reader-word": "word", "trial": "trial"}


def method_paragraphs(found: Findings) -> list[str]:
    """Three paragraphs: the design and the cleaning, the measures, and the models."""
    return [" ".join(part(found)) for part in (_design, _measures, _models)]


def _design(found: Findings) -> Iterator[str]:
    layout, labels, rows = found.layout, found.labels, found.tables["observations"]
    factors = layout.varied
    sizes = series(counted(rows[column].nunique(), role) for role, column in layout.design.groups.items())
    named = [
        f"{labels.column(name)} ({', '.join(labels.level(name, one) for one in some)})"
        for name, some in factors.items()
    ]
    crossed = " × ".join(str(len(levels)) for levels in factors.values())
    told = f"The {crossed} design crossed {series(named)}" if named[1:] else f"The design had one factor, {named[0]}"
    yield f"{told}, and the analysis covered {sizes}."
    varying: dict[str, list[str]] = {}
    for name in factors:
        how = series(
            f"{'within' if role in found.within[name] else 'between'} {role}s" for role in layout.design.groups
        )
        varying.setdefault(how, []).append(labels.column(name))
    for how, names in varying.items():
        every = len(names) == len(factors) > 1
        yield f"{('All factors' if names[2:] else 'Both factors') if every else capital(series(names))} varied {how}."
    for name in (name for name in layout.factors if name not in factors):
        yield f"{capital(labels.column(name))} had only the level {layout.factors[name][0]}, and could not be tested."
    design = layout.design
    yield from id_sentences(design.between_readers, design.between_items, labels)
    if found.analysis.repeated:
        yield "Readers read the same items more than once."
    columns = [*layout.covariates, *layout.moderators, *layout.measures]
    # The first sentence on simulated data already stands above the methods.
    yield from table_sentences(found.record, columns, found.n_rows, labels, found.reasons)[found.record.simulated :]
    if found.per and any(step.step in ("drop_long", "drop_blinks") for step in found.record.steps):
        yield (
            "A word whose fixation was removed for its length or for a blink still counted as fixated, and each time "
            "that the fixation was part of was missing."
        )
    yield from code_sentences(found.codes, labels)
    if found.selections:
        yield from row_sentences(found.selections, found.selections[0]["of"], labels, found.reasons)


def _measures(found: Findings) -> Iterator[str]:
    layout, labels, losses = found.layout, found.labels, found.tables["losses"]
    # Only measures that were computed here are known to follow our definitions.
    unit = _UNITS.get(found.per or "")
    kinds = {name: KINDS[name] for name in layout.measures if unit and name in KINDS}
    definitions = {name: f" ({kind.definition.format(unit)})" for name, kind in kinds.items() if kind.definition}
    names = [labels.column(name) + definitions.get(name, "") for name in layout.measures]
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
        causes = [kind.missing_when.format(unit) for kind in kinds.values() if kind.missing_when and unit != "trial"]
        why = f", as when {causes[0]}" if causes else ""
        yield (
            f"Where a measure had no value{why}, the observation was left out of it ({span} of observations)"
            f"{found.reasons.aside(['missing'])}."
        )
    for measure, rows in totals[totals["step"] == "limits"].groupby("measure", sort=False):
        n_lost, n_before, reason = int(rows["n_lost"].sum()), int(rows["n_before"].sum()), rows["reason"].iloc[0]
        why = f"; reason: {reason}" if isinstance(reason, str) else ""
        yield (
            f"We left out values of {labels.column(str(measure))} {rows['rule'].iloc[0]} "
            f"({n_lost:,} of {n_before:,}, {percent(n_lost, n_before)}{why})."
        )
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
            f"{series(dict.fromkeys(by))} ({lost['trim'][0]:,} of {lost['trim'][1]:,}, {percent(*lost['trim'])})"
            f"{found.reasons.aside(TRIM_NAMES)}."
        )
    yield "The means and the models rest on the same observations."
    if "losses" in found.numbers:
        n_uneven = int(totals["uneven"].sum())
        uneven = f"; at {counted(n_uneven, 'step', True)}, the conditions lost uneven shares" * bool(n_uneven)
        yield f"{found.mention('losses')} counts the losses{uneven}."


def _models(found: Findings) -> Iterator[str]:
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
    for name, (mean, std_dev, unit) in layout.moderators.items():
        yield (
            f"{capital(labels.column(name))} was standardised over {unit}s ({italic('M')} = {number(mean)}, "
            f"{italic('SD')} = {number(std_dev)}), and entered with its interactions with those effects."
        )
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
        effects = found.tables["effects"]
        if effects["df"][effects["measure"].map(layout.measures) == "binomial"].notna().any():
            yield (
                "For an effect between readers or items, or with a random slope over them, that statistic was taken "
                f"as {italic('t')}. Its degrees of freedom were their number less that of the coefficients between "
                "them."
            )
    yield from _correction(found)
    alpha = f"{analysis.alpha:g}".removeprefix("0")
    yield f"The significance level was {alpha}. The analysis was run with eyetools {versions['eyetools']}."


def _correction(found: Findings) -> Iterator[str]:
    layout, analysis = found.layout, found.analysis
    over_all, has_contrasts = analysis.adjust_over == "all", len(found.tables["tests"]) > 0
    several = {"contrasts": has_contrasts, "measures": len(layout.measures) > 1, "regions": len(layout.regions) > 1}
    tested = [name for name, applies in several.items() if applies]
    corrected = [name for name in tested if analysis.adjust != "none" and (over_all or name == "measures")]
    if layout.primary and len(layout.primary) < len(layout.regions):
        planned = series(map(found.labels.region, layout.primary))
        apart = ", and were corrected apart from it" if "regions" in corrected else ""
        yield f"The planned test was that in {planned}. Those in the other regions were exploratory{apart}."
    if corrected:
        method = adjustment(analysis.adjust)
        yield f"Each effect’s {italic('p')} values were corrected across the {series(corrected)} by {method}."
    if "contrasts" in corrected:
        yield "A contrast counted as significant only if the overall test of its effect was too."
    if uncorrected := [name for name in tested if name not in corrected]:
        yield f"The {italic('p')} values were not corrected for testing several {series(uncorrected, 'or')}."


def _coding(found: Findings, name: str) -> str:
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


def _random_terms(found: Findings) -> Iterator[str]:
    analysis = found.analysis
    groups = series(dict.fromkeys(f"{term.role}s" for model in found.models for term in model.allowed))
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
            "Where a fit was singular or did not converge, we removed first the correlations, and then the effects "
            f"whose variance was zero. This reduced {which} ({found.mention('random')})."
        )
    causes = [{step["because"] for step in fit["simplification"]["steps"]} for fit in fits]
    if forced := sum(any(step["std_dev"] for step in fit["simplification"]["steps"]) for fit in fits):
        yield f"In {counted(forced, 'model', True)}, a slope with some variance had to go before the fit converged."
    if untried := sum("too many correlations" in own for own in causes):
        yield f"In {counted(untried, 'model', True)}, the correlations were too many to fit, and were removed at once."
    for count, what in (
        (sum(fit["singular"] for fit in fits), "ended singular"),
        (sum(not fit["converged"] for fit in fits), "did not converge"),
    ):
        if count:
            yield f"{capital(counted(count, 'fit', True))} {what}, as marked in {found.mention('models')}."
