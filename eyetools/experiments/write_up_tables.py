"""The tables of an experiment's write-up, other than that of the means."""

from collections.abc import Sequence
from typing import NamedTuple

from ..factorial import TRANSFORMS, MeasureFit
from ..ledger import Tally
from ..report.coefficients import figure_texts
from ..report.document import TextTable, code, italic
from ..report.wording import SIMULATED, capital, decimals, p_value, percent, series
from .effects import Effect, Tested
from .findings import Findings
from .follow_up import place_of
from .sizes import estimate_places, statistic_name

# Rows of cells, among which a text is a heading across the table.
Rows = list[list[str] | str]

# What each step of losses.csv leaves out.
_LOSS_NAMES = {
    "exclude": "trials with {rule}",
    "exclude_readers": "trials of readers with mean {rule}",
    "exclude_trials": "listed trials",
    "drop_bad_changes": "trials whose display change {rule}",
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
# The causes of a simplification other than a singular fit, each with its mark and its explanation.
_CAUSES = {
    "not converged": ("(a)", "did not converge"),
    "failed": ("(b)", "failed"),
}


def _estimate_headings(found: Findings, effects: Sequence[Effect]) -> list[str]:
    statistics = []
    if any(effect.figures.df is not None for effect in effects):
        statistics.append(italic("t"))
    if any(effect.figures.df is None for effect in effects):
        statistics.append(italic("z"))
    return [italic("b"), italic("SE"), "95% CI", italic("df"), "/".join(statistics), *_p_headings(found)]


def _estimate_cells(found: Findings, effect: Effect) -> list[str]:
    texts = figure_texts(effect.figures, estimate_places(found, effect.fit.measure))
    figures = [texts.estimate, texts.std_error, texts.interval, texts.df, texts.statistic]
    return [*figures, *_p_cells(found, effect.figures.p_value, effect)]


def models_table(found: Findings) -> TextTable:
    """Each model's coefficients."""
    header = ["Effect", *_estimate_headings(found, found.effects)]
    rows: Rows = []
    for fit in found.fits if found.fitted else ():
        rows.append(_model_heading(found, fit))
        if fit.estimates is None:
            rows.append(["Could not be fitted"] + [""] * (len(header) - 1))
        rows += [[capital(each.label), *_estimate_cells(found, each)] for each in found.effects if each.fit is fit]
    footnote = _footnote(found, _scale_remarks(found))
    return TextTable(
        "Fixed effects of the models", header, rows, 1, footnote, found.table_numbers.get("models", ""), name="models"
    )


def simple_effects_table(found: Findings) -> TextTable:
    """The simple effects of the significant interactions, taken each way."""
    rows: Rows = []
    for fit in found.fits:
        effects = [effect for effect in found.follow_ups if effect.fit is fit]
        if effects:
            rows.append(_model_heading(found, fit))
        for effect in effects:
            rows.append([f"{capital(effect.label)} {place_of(found, effect)}", *_estimate_cells(found, effect)])
    header = ["Effect", *_estimate_headings(found, found.follow_ups)]
    title = "Simple effects of the significant interactions"
    footnote = _footnote(found, _scale_remarks(found))
    return TextTable(
        title, header, rows, 1, footnote, found.table_numbers.get("simple_effects", ""), name="simple_effects"
    )


def _scale_remarks(found: Findings) -> list[str]:
    measures_by_scale: dict[str, list[str]] = {}
    for name, transform in TRANSFORMS.items():
        for measure in found.factorial.measures_with(name):
            measures_by_scale.setdefault(transform.scale, []).append(found.labels.column(measure))
    remarks = [f"Estimates are {series(f'{scale} for {series(names)}' for scale, names in measures_by_scale.items())}."]
    factorial = found.factorial
    treated = [name for name in factorial.varied if factorial.contrasts[name] == "treatment"]
    if treated and len(factorial.varied) + len(factorial.moderators) > 1:
        names = series(map(found.labels.column, treated))
        remarks.append(f"An effect that does not name {names} is that at the reference level.")
    if _is_corrected(found):
        remarks.append("The intervals are not corrected.")
    return remarks


def tests_table(found: Findings) -> TextTable:
    """The overall tests."""
    rows: Rows = []
    for fit in found.fits:
        tests = [test for test in found.tests if test.fit is fit]
        if tests:
            rows.append(_model_heading(found, fit))
        for test in tests:
            figures = [statistic_name(test.result), decimals(test.result.statistic)]
            rows.append([capital(test.label), *figures, *_p_cells(found, test.p_value, test)])
    header = ["Effect", "Test", "Value", *_p_headings(found)]
    title = "Overall tests of effects with several contrasts"
    return TextTable(title, header, rows, 2, _footnote(found, []), found.table_numbers.get("tests", ""), name="tests")


def random_table(found: Findings) -> TextTable:
    """Each model's random terms, and what was removed from them."""
    rows: Rows = []
    for fit in found.fits:
        if fit.estimates is None:
            continue
        _add_region_heading(rows, found, fit.region)
        removed_by_group: dict[str, list[str]] = {}
        for removal in fit.estimates.removals:
            name = found.labels.effect(removal.removed)
            if removal.because in _CAUSES:
                name += f" {_CAUSES[removal.because][0]}"
            removed_by_group.setdefault(capital(found.labels.effect(removal.group)), []).append(name)
        removed = " ".join(f"{group}: {', '.join(names)}." for group, names in removed_by_group.items())
        kept = code(fit.estimates.factorial.random_terms or "none")
        rows.append([capital(_marked_measure(found, fit)), kept, removed or "Nothing", f"{fit.estimates.n_obs:,}"])

    causes = {removal.because for estimates in found.fitted for removal in estimates.removals}
    other_causes = series((f"{mark} it {text}" for cause, (mark, text) in _CAUSES.items() if cause in causes), "or")
    why = f"the fit was singular, or because {other_causes}" if other_causes else "the fit was singular"
    remarks = []
    if causes:
        remarks.append(
            f"Random terms are in lme4’s notation. Parts are listed in the order of their removal, each because {why}."
        )
    header = ["Measure", "Random terms fitted", "Removed", italic("n")]
    number = found.table_numbers.get("random", "")
    return TextTable("Random effects of the models", header, rows, 3, _footnote(found, remarks), number, name="random")


def _marked_measure(found: Findings, fit: MeasureFit) -> str:
    """A model's measure, with the marks of a troubled fit."""
    name = found.labels.column(fit.measure)
    if fit.estimates and not fit.estimates.converged:
        name += "†"
    if fit.estimates and fit.estimates.singular:
        name += "‡"
    return name


def _footnote(found: Findings, remarks: Sequence[str]) -> str:
    """A table's own remarks, and then what its marks mean."""
    sentences = list(remarks)
    if not all(estimates.converged for estimates in found.fitted):
        sentences.append("† The fit did not converge.")
    if any(estimates.singular for estimates in found.fitted):
        sentences.append("‡ The fit is singular.")
    if found.record.simulated:
        sentences.append(SIMULATED)
    return " ".join(sentences)


def _model_heading(found: Findings, fit: MeasureFit) -> str:
    return capital(": ".join(filter(None, [found.region_name(fit.region), _marked_measure(found, fit)])))


def _add_region_heading(rows: Rows, found: Findings, region: str | None) -> None:
    """Begin a region's rows, unless they have begun."""
    heading = capital(found.region_name(region))
    if heading and heading not in rows:
        rows.append(heading)


def _is_corrected(found: Findings) -> bool:
    """Whether any p value was corrected, which takes more than one test in a family."""
    return any(test.n_tests > 1 for test in (*found.effects, *found.tests, *found.follow_ups))


def _p_headings(found: Findings) -> list[str]:
    return [italic("p"), f"Corrected {italic('p')}"] if _is_corrected(found) else [italic("p")]


def _p_cells(found: Findings, uncorrected: float | None, test: Tested) -> list[str]:
    p_values = [uncorrected, test.p_adjusted] if _is_corrected(found) else [uncorrected]
    return [p_value(p, apa=True) for p in p_values]


# Losses


class _LossLine(NamedTuple):
    """A step that removed something. `shares` has each condition's loss, by its name, from the least to the most."""

    name: str
    tally: Tally
    shares: list[tuple[str, str]]


def losses_table(found: Findings) -> TextTable:
    """Each step that removed something, with the conditions that lost the least and the most."""
    rows: Rows = []
    for name, tally, shares in _loss_lines(found):
        _add_region_heading(rows, found, tally.region)
        texts = [f"{share} ({condition})" for condition, share in shares] or [""]
        counts = [f"{tally.n_lost:,}", f"{tally.n_before:,}", percent(tally.n_lost, tally.n_before)]
        rows.append([capital(name) + ("*" if tally.is_uneven else ""), texts[0], texts[-1], *counts])
    footnote = ""
    if any(tally.is_uneven for tally in found.ledger.tallies):
        test = f"χ² test, {italic('p')} < .01, and at least 1 percentage point apart"
        footnote = f"* The conditions lost uneven shares ({test})."
    header = ["Left out", "Condition with the least", "Condition with the most", italic("n"), "Of", "Share"]
    return TextTable(
        "Losses at each step", header, rows, 3, footnote, found.table_numbers.get("losses", ""), name="losses"
    )


def uneven_losses(found: Findings) -> list[str]:
    """A line for each step at which the conditions lost clearly different shares."""
    lines = []
    for name, tally, shares in _loss_lines(found):
        if tally.is_uneven:
            region = found.region_name(tally.region)
            where = f" ({region})" if region else ""
            (least_hit, least), (most_hit, most) = shares[0], shares[-1]
            lines.append(f"{capital(name)}{where}: from {least} ({least_hit}) to {most} ({most_hit}).")
    return lines


def _loss_lines(found: Findings) -> list[_LossLine]:
    """Measures that lost just the same in a region, as those of the first pass do, share a line."""
    alike: dict[tuple[object, ...], list[Tally]] = {}
    for tally in found.ledger.tallies:
        if tally.n_lost:
            # The rule of a missing value is only its measure's name.
            rule = "" if tally.step == "missing" else tally.rule
            counts = (tally.n_before, tally.n_lost, *tally.cells["n_before"], *tally.cells["n_lost"])
            alike.setdefault((tally.step, tally.region, rule, counts), []).append(tally)
    lines = []
    for tallies in alike.values():
        first = tallies[0]
        measures = dict.fromkeys(found.labels.column(tally.measure) for tally in tallies if tally.measure)
        name = _LOSS_NAMES.get(first.step, "{unit} removed by {step}").format(
            unit=first.unit, step=first.step.replace("_", " "), rule=first.rule, measure=series(measures, "or")
        )
        lines.append(_LossLine(name, first, _shares(found, first)))
    return lines


def _shares(found: Findings, tally: Tally) -> list[tuple[str, str]]:
    shares = []
    for cell in sorted(tally.cells.to_dict("records"), key=lambda cell: cell["n_lost"] / cell["n_before"]):
        condition = ", ".join(found.labels.condition(str(factor), cell[factor]) for factor in tally.conditions)
        shares.append((condition, percent(cell["n_lost"], cell["n_before"])))
    return shares
