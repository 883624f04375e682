"""An experiment as a manuscript has it: its findings, tables and figures. Every sentence comes from the results."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..mixed.describe import Means
from ..mixed.document import (
    Block,
    Document,
    Heading,
    Items,
    Paragraph,
    Picture,
    Table,
    capital,
    code,
    counted,
    decimals,
    italic,
    p_is,
    p_value,
    percent,
    places_for,
    series,
    styled,
)
from ..mixed.labels import Labels, unit_of
from ..mixed.references import cite, with_references
from ..mixed.report import estimate_cells
from ..record import Record
from .effects import INTERCEPT, Model, compared, terms_of
from .experiment_methods import LOSS_NAMES, method_paragraphs
from .factorial import ONE_REGION, Analysis, Layout
from .results import WriteUp
from .robustness import Robustness

_COUNTED = {"skipped", "regression_out", "regression_in", "refixated"}


@dataclass(frozen=True)
class Findings:
    """Everything that the write-up draws on.

    Attributes
    ----------
    record, n_rows, per
        How the table was made; its rows before any were left out here; and, if it was made here from fixations, what
        a row is.
    selections, within
        What each `where` removed; and for each factor, whether it varies within `reader` and within `item`.
    study
        The text of study.toml.
    """

    tables: dict[str, pd.DataFrame]
    models: list[Model]
    layout: Layout
    analysis: Analysis
    record: Record
    n_rows: int
    per: str | None
    selections: list[dict[str, Any]]
    within: dict[str, list[str]]
    versions: dict[str, str]
    robustness: Robustness | None
    notes: list[str]
    study: str

    @cached_property
    def labels(self) -> Labels:
        """The names to show."""
        return Labels(self.analysis.named("labels"))

    @cached_property
    def numbers(self) -> dict[str, str]:
        """The number of each table that has something in it, such as `Table 2`."""
        fitted, lost = any(model.result for model in self.models), self.tables["losses"]["n_lost"].any()
        shown = {"means": True, "models": fitted, "tests": len(self.tables["tests"]), "random": fitted, "losses": lost}
        return {name: f"Table {number}" for number, name in enumerate(filter(shown.__getitem__, shown), 1)}

    @property
    def corrected(self) -> bool:
        """Whether the p values were corrected, which takes more than one test in a family."""
        n_regions = len(self.layout.regions) if self.analysis.adjust_over == "all" else 1
        return self.analysis.adjust != "none" and len(self.layout.measures) * n_regions > 1

    def mention(self, table: str) -> str:
        """A reference to a table in running text."""
        return styled("mention", self.numbers[table])

    def region(self, name: str) -> str:
        """A region's name; empty where the texts have no regions."""
        return "" if self.layout.regions == [ONE_REGION] else self.labels.condition("region", name)


def write_up(found: Findings) -> WriteUp:
    """The document, with an appendix of what a reviewer will ask for."""
    layout, numbers = found.layout, found.numbers
    regions = [name for name in layout.regions if found.region(name)]
    factors = layout.varied
    means = Means(
        found.tables["means"], factors, regions, found.labels, found.record.simulated, found.analysis.pooled, "readers"
    )
    warning = Paragraph("The data are simulated, not recorded from readers." * found.record.simulated, warning=True)
    opening = f"{found.mention('means')} and {styled('mention', 'Figure 1')} show the means"
    if "models" in numbers:
        opening += f", and {found.mention('models')} the models"
    if found.corrected:
        opening += f". The {italic('p')} values in the text are the corrected ones"
    prose = [Paragraph(" ".join(_region_sentences(found, region))) for region in layout.regions]
    tables = [*means.tables(numbers["means"]), _models_table(found), _tests_table(found)]
    robust, more_robust = _robustness(found)
    blocks: list[Block] = [
        warning,
        Heading("Data analysis"),
        *map(Paragraph, method_paragraphs(found)),
        Heading("Findings"),
        Paragraph(f"{opening}."),
        *prose,
        *tables,
        means.picture("Figure 1"),
        *robust,
    ]
    appendix = [_random_table(found), _losses_table(found), *more_robust, Items("Notes from the analysis", found.notes)]
    files = {"study.toml": found.study.encode}
    if found.robustness:
        files["robustness_all.pdf"] = found.robustness.pages  # type: ignore[assignment]
    uneven = Items("Uneven losses", list(_uneven(found)), "warnings")
    summary = Document("Results", [warning, *tables, *prose, *robust[1:], uneven])
    return WriteUp(with_references("Results", blocks, [Heading("Appendix"), *appendix]), summary, files)


def _region_sentences(found: Findings, region: str) -> Iterator[str]:
    """The significant effects term by term, then what went wrong."""
    effects, tests = (table[table["region"] == region] for table in (found.tables["effects"], found.tables["tests"]))
    effects, alpha = effects[effects["term"] != INTERCEPT], found.analysis.alpha
    sentences = []
    for _, rows in tests[tests["p_adjusted"] < alpha].groupby("term", sort=False):
        told = (f"{found.labels.column(row['measure'])} ({_test_statistics(row)})" for row in rows.to_dict("records"))
        sentences.append(f"the overall effect of {rows['label'].iloc[0]} was significant for {series(told)}.")
    models = [model for model in found.models if model.region == region]
    parts = {model.measure: terms_of(model, found.layout) for model in models}
    # By label too: where a measure lacks a level, its term compares other levels.
    for (term, _), rows in effects[effects["p_adjusted"] < alpha].groupby(["term", "label"], sort=False):
        sentences.append(_effect_sentence(found, parts[rows["measure"].iloc[0]][str(term)], rows))
    if len(others := pd.concat([effects["p_adjusted"], tests["p_adjusted"]]).loc[lambda p: p >= alpha]):
        least = p_value(np.floor(others.min() * 1000) / 1000, apa=True)
        bound = (
            f"all {italic('p')}s {'' if least[0] == '>' else '≥ '}{least}" if len(others) > 1 else p_is(others.min())
        )
        sentences.append(f"no {'other ' * bool(sentences)}effect was significant ({bound}).")
    troubles: dict[tuple[bool, str], list[str]] = {}
    for model in models:
        unsound = ["The fit did not converge, so its numbers may be wrong."] * (
            not (model.result or {}).get("converged", 1)
        )
        if text := " ".join([*model.problems, *unsound]):
            troubles.setdefault((bool(model.result), text), []).append(found.labels.column(model.measure))
    for (fitted, text), names in troubles.items():
        which = "every measure" if len(names) == len(models) > 1 else series(names)
        sentences.append(f"for {which}, {'a caveat applies' if fitted else 'no model could be fitted'}: {text}")
    if found.region(region):
        sentences[0] = f"In {found.labels.region(region)}, {sentences[0]}"
    return map(capital, sentences)


def _effect_sentence(found: Findings, parts: list[Any], rows: pd.DataFrame) -> str:
    """One coefficient, in every measure where it is significant."""
    labels, layout, label, records = found.labels, found.layout, rows["label"].iloc[0], rows.to_dict("records")
    column, pair = parts[0][0], compared(parts[0], layout)
    if len(parts) > 1:
        told = (
            f"{labels.column(row['measure'])} ({_differences(found, parts, row)}{_statistics(found, row)})"
            for row in records
        )
        return f"the {label} interaction was significant for {series(told)}."
    if pair is None:
        told = (f"{_more(found, row)} ({_statistics(found, row)})" for row in records)
        cause = f"higher values of {label}" if column not in layout.contrasts else f"the contrast {label}"
        return f"{cause} went with {series(told)}."
    high, low = (
        f"the {name} condition" if (name := labels.condition(column, level)) == labels.level(column, level) else name
        for level in pair
    )
    told = (f"{_more(found, row)} ({_observed(found, column, pair, row)}{_statistics(found, row)})" for row in records)
    held = [
        f"{labels.column(name)} was {labels.level(name, level)}" for name, level in _baselines(layout, column).items()
    ]
    return (
        f"there was an effect of {labels.column(column)}{f' where {series(held)}' * bool(held)}: compared with "
        f"{low}, {high} showed {series(told)}."
    )


def _baselines(layout: Layout, *columns: str) -> dict[str, str]:
    """Under treatment coding, another factor's coefficient is its effect at this one's first level."""
    if not set(columns) <= set(layout.factors):
        return {}
    others = {name: levels for name, levels in layout.varied.items() if name not in columns}
    return {name: levels[0] for name, levels in others.items() if layout.contrasts[name] == "treatment"}


def _more(found: Findings, row: dict[Any, Any]) -> str:
    name, means = row["measure"], found.tables["means"]
    is_time = unit_of(name, means["mean"][means["measure"] == name]) or name.lower() in ("rt", "time")
    words = ("longer", "shorter") if is_time else ("higher", "lower")
    if name in _COUNTED:
        words = ("more", "less" if name == "skipped" else "fewer")
    label = found.labels.column(name)
    article = "a " * label.startswith("number of")
    return f"{article}{words[row['estimate'] < 0]} {label}{'s' * label.endswith((' duration', ' time'))}"


def _mean(found: Findings, row: dict[Any, Any], levels: dict[str, str]) -> float:
    """The mean of the cells that have these levels. It is missing if any of them is empty."""
    wanted = {"region": row["region"], "measure": row["measure"]} | _baselines(found.layout, *levels) | levels
    means = found.tables["means"]
    if not wanted.keys() <= set(means):
        return np.nan
    return means["mean"][(means[list(wanted)] == pd.Series(wanted)).all(axis=1)].mean(skipna=False)


def _amounts(found: Findings, measure: str, values: list[float]) -> tuple[list[str], str]:
    """Means or their differences as the table of means has them, and their unit."""
    means = found.tables["means"]["mean"][found.tables["means"]["measure"] == measure]
    return [decimals(value, Means.places(means)) for value in values], unit_of(measure, means)


def _observed(found: Findings, column: str, pair: tuple[str, str], row: dict[Any, Any]) -> str:
    high, low = (_mean(found, row, {column: level}) for level in pair)
    # A model with covariates, or of logs, can disagree with the plain means, which would then only confuse.
    if not (high - low) * row["estimate"] > 0:
        return ""
    texts, unit = _amounts(found, row["measure"], [high, low])
    return f"{' vs. '.join(texts)}{unit}; "


def _differences(found: Findings, parts: list[Any], row: dict[Any, Any]) -> str:
    """A two-way interaction as the first factor's effect at two levels of the second."""
    (first, *_), (second, *_), *further = parts
    pair, levels = compared(parts[0], found.layout), compared(parts[1], found.layout)
    if further or pair is None or levels is None:
        return ""
    means = [[_mean(found, row, {first: one, second: level}) for one in pair] for level in levels]
    sizes = [high - low for high, low in means]
    if not (sizes[0] - sizes[1]) * row["estimate"] > 0:
        return ""
    texts, unit = _amounts(found, row["measure"], sizes)
    at = (
        f"{text}{unit} for {found.labels.condition(second, level)}" for text, level in zip(texts, levels, strict=True)
    )
    return f"{' − '.join(found.labels.level(first, level) for level in pair)} was {series(at)}; "


def _places(found: Findings, measure: str) -> int | None:
    """Logs and log odds share their decimals, so that the table's are even. A raw measure has its own."""
    effects, raw = found.tables["effects"], [name for name, how in found.layout.measures.items() if how == "raw"]
    alike = effects["measure"] == measure if measure in raw else ~effects["measure"].isin(raw)
    errors = effects["std_error"][alike].dropna()
    return places_for(errors, least=1) if measure in raw else places_for(errors / 2, digits=1, least=3)


def _statistics(found: Findings, row: dict[Any, Any]) -> str:
    cells = estimate_cells(row, _places(found, row["measure"]))
    test = f"{italic('t')}({cells['df']})" if cells["df"] else italic("z")
    sizes = f"{italic('b')} = {cells['estimate']}, {italic('SE')} = {cells['std_error']}"
    return f"{sizes}, {test} = {cells['statistic']}, {p_is(row['p_adjusted'])}"


def _test_statistics(row: dict[Any, Any]) -> str:
    return f"{_test_name(row)} = {decimals(row['statistic'])}, {p_is(row['p_adjusted'])}"


def _test_name(row: dict[Any, Any]) -> str:
    residual = decimals(row["df_residual"], 1)
    return f"{italic('F')}({row['df']:.0f}, {residual})" if residual else f"χ²({row['df']:.0f})"


def _name(found: Findings, model: Model) -> str:
    """A model's measure, with the marks of a troubled fit."""
    marks = "†" * (not (model.result or {}).get("converged", 1)) + "‡" * (model.result or {}).get("singular", 0)
    return found.labels.column(model.measure) + marks


def _by_model(found: Findings, rows_of: Callable[[Model], Iterable[list[str]]]) -> list[list[str] | str]:
    """A table's rows under a heading for each model that has some."""
    rows: list[list[str] | str] = []
    for model in found.models:
        if own := list(rows_of(model)):
            rows += [capital(": ".join(filter(None, [found.region(model.region), _name(found, model)]))), *own]
    return rows


def _rows_of(table: pd.DataFrame, model: Model) -> list[dict[Any, Any]]:
    return table[(table["region"] == model.region) & (table["measure"] == model.measure)].to_dict("records")


def _p_columns(found: Findings) -> dict[str, str]:
    corrected = {"p_adjusted": f"Corrected {italic('p')}"}
    return {"p_value": italic("p")} | (corrected if found.corrected else {})


def _marks(found: Findings) -> str:
    fits = [model.result for model in found.models if model.result]
    marks = " † The fit did not converge." * any(not fit["converged"] for fit in fits)
    marks += " ‡ The fit is singular." * any(fit["singular"] for fit in fits)
    return marks + " The data are simulated." * found.record.simulated


def _models_table(found: Findings) -> Table:
    tests = _p_columns(found)

    def rows_of(model: Model) -> Iterator[list[str]]:
        if not model.result:
            yield ["Could not be fitted", *[""] * (5 + len(tests))]
        for row in _rows_of(found.tables["effects"], model):
            cells = estimate_cells(row, _places(found, model.measure))
            numbers = [cells[name] for name in ("estimate", "std_error", "interval", "df", "statistic")]
            yield [capital(row["label"]), *numbers, *(p_value(row[name], apa=True) for name in tests)]

    scales = {"log": "on the log scale", "binomial": "in log odds", "raw": "in the measure’s own unit"}
    used = {how: [name for name, one in found.layout.measures.items() if one == how] for how in scales}
    told = series(
        f"{scales[how]} for {series(map(found.labels.column, names))}" for how, names in used.items() if names
    )
    statistic = "/".join(italic(one) for one, has in (("t", used["log"] + used["raw"]), ("z", used["binomial"])) if has)
    header = ["Effect", italic("b"), italic("SE"), "95% CI", italic("df"), statistic, *tests.values()]
    footnote = f"Estimates are {told}." + " The intervals are not corrected." * (len(tests) > 1) + _marks(found)
    rows = _by_model(found, rows_of) if "models" in found.numbers else []
    return Table(
        "Fixed effects of the models", header, rows, 1, footnote, found.numbers.get("models", ""), name="models"
    )


def _tests_table(found: Findings) -> Table:
    tests, columns = found.tables["tests"], _p_columns(found)

    def rows_of(model: Model) -> Iterator[list[str]]:
        for row in _rows_of(tests, model):
            p_values = (p_value(row[name], apa=True) for name in columns)
            yield [capital(row["label"]), _test_name(row), decimals(row["statistic"]), *p_values]

    rows = _by_model(found, rows_of)
    header, title = ["Effect", "Test", "Value", *columns.values()], "Overall tests of effects with several contrasts"
    return Table(title, header, rows, 2, _marks(found).strip(), found.numbers.get("tests", ""), name="tests")


def _random_table(found: Findings) -> Table:
    marks = {"singular": "", "not converged": " (a)", "failed": " (b)", "too many correlations": " (c)"}
    notes = {" (a)": "did not converge", " (b)": "failed", " (c)": "would have had too many correlations to fit"}
    used: set[str] = set()
    rows: list[list[str] | str] = []
    for model in found.models:
        if not (result := model.result):
            continue
        if (heading := capital(found.region(model.region))) not in ["", *rows]:
            rows.append(heading)
        removed: dict[str, list[str]] = {}
        for step in result["simplification"]["steps"]:
            used.add(marks[step["because"]])
            name = found.labels.effect(step["removed"]) + marks[step["because"]]
            removed.setdefault(capital(found.labels.effect(step["group"])), []).append(name)
        told = " ".join(f"{group}: {', '.join(names)}." for group, names in removed.items())
        kept = code(result["random"]["reduced"] or "none")
        rows.append([capital(_name(found, model)), kept, told or "Nothing", f"{result['n_obs']:,}"])
    unless = series((f"{mark.strip()} it {text}" for mark, text in notes.items() if mark in used), "or")
    footnote = "Random terms are in lme4’s notation. Parts are listed in the order of their removal, each because the "
    footnote = (footnote + f"fit was singular{f', or because {unless}' * bool(unless)}.") * bool(used) + _marks(found)
    header, number = ["Measure", "Random terms fitted", "Removed", italic("n")], found.numbers.get("random", "")
    return Table("Random effects of the models", header, rows, 3, footnote.strip(), number, name="random")


def _loss_steps(found: Findings) -> Iterator[tuple[str, pd.Series, pd.DataFrame]]:
    """Each step that removed something: its name, its totals, and its rows by condition.

    Measures that lost alike in a region, as those of the first pass do, are told together.
    """
    losses, factors = found.tables["losses"], list(found.layout.factors)
    alike: dict[str, list[pd.DataFrame]] = {}
    for _, rows in losses.groupby(losses[factors].isna().all(axis=1).cumsum()):
        if rows["n_lost"].any():
            counts = rows[["step", "region", "n_before", "n_lost"]].to_csv(index=False)
            alike.setdefault(counts + str(rows["rule"].iloc[0]) * (rows["step"].iloc[0] != "missing"), []).append(rows)
    for some in alike.values():
        total = some[0].iloc[0]
        measures = series(map(found.labels.column, pd.concat(some)["measure"].dropna().unique()), "or")
        name = LOSS_NAMES.get(total["step"], "{unit} removed by {step}").format(
            unit=total["unit"], step=total["step"].replace("_", " "), rule=total["rule"], measure=measures
        )
        yield name, total, some[0].iloc[1:]


def _shares(found: Findings, cells: pd.DataFrame) -> dict[str, str]:
    factors = [name for name in found.layout.factors if cells[name].notna().any()]
    return {
        ", ".join(found.labels.condition(name, row[name]) for name in factors): percent(row["n_lost"], row["n_before"])
        for row in cells.sort_values("share", kind="stable").to_dict("records")
    }


def _uneven(found: Findings) -> Iterator[str]:
    for name, total, cells in _loss_steps(found):
        if total["uneven"]:
            (low, least), *_, (high, most) = _shares(found, cells).items()
            where = found.region(total["region"]) if pd.notna(total["region"]) else ""
            yield f"{capital(name)}{f' ({where})' * bool(where)}: from {least} ({low}) to {most} ({high})."


def _losses_table(found: Findings) -> Table:
    rows: list[list[str] | str] = []
    for name, total, cells in _loss_steps(found):
        if pd.notna(total["region"]) and (heading := capital(found.region(total["region"]))) not in ["", *rows]:
            rows.append(heading)
        shares = [f"{share} ({cell})" for cell, share in _shares(found, cells).items()] or [""]
        counts = [f"{total['n_lost']:,}", f"{total['n_before']:,}", percent(total["n_lost"], total["n_before"])]
        rows.append([capital(name) + "*" * bool(total["uneven"]), shares[0], shares[-1], *counts])
    header = ["Left out", "Condition with the least", "Condition with the most", italic("n"), "Of", "Share"]
    footnote = (
        f"* The conditions lost uneven shares (χ² test, {italic('p')} < .01, and at least 1 percentage point apart)."
    )
    footnote *= bool(found.tables["losses"]["uneven"].any())
    return Table("Losses at each step", header, rows, 3, footnote, found.numbers.get("losses", ""), name="losses")


def _robustness(found: Findings) -> tuple[list[Block], list[Block]]:
    """The section on the significant effects, and the appendix's list of the others."""
    if (robustness := found.robustness) is None:
        return [], []
    summary = robustness.summary
    significant, n_ways = summary["p_adjusted"] < found.analysis.alpha, np.prod([*map(len, robustness.grid.values())])
    introduction = (
        f"We repeated the analysis under {counted(int(n_ways), 'combination')} of other defensible choices "
        f"({cite('specification_curve')}): {robustness.choices()}. The random terms were not reduced anew, "
        f"{italic('p')} values were corrected within each combination, and combinations that gave an effect the same "
        f"model and data count once. {styled('mention', 'Figure 2')} shows the clearest effects."
    )
    footnote = (
        "Each point is one analysis, with its 95% interval, and the squares below it mark its choices. So that "
        "log and raw times can be compared, an effect on a time is 100 times its coefficient in logs, or its "
        "percentage of the mean."
    )
    picture = Picture("Specification curves", next(robustness.figures()), "robustness", footnote, "Figure 2")
    section: list[Block] = [
        Heading("Robustness"),
        Paragraph(introduction),
        Paragraph(" ".join(summary["sentence"][significant])),
    ]
    others = Items("Robustness of the effects that were not significant", summary["sentence"][~significant].tolist())
    return [*section, picture], [others]
