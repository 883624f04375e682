"""An experiment as a manuscript has it: its findings, tables and figures. Every sentence comes from the results."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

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
    p_value,
    percent,
    series,
    styled,
)
from ..mixed.means import Means
from ..mixed.references import cite, with_references
from ..mixed.report import estimate_cells
from .effects import Model
from .experiment_methods import LOSS_NAMES, method_paragraphs
from .findings import Findings
from .prose import estimate_places, region_sentences, test_name
from .results import WriteUp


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
    prose = [Paragraph(" ".join(region_sentences(found, region))) for region in layout.regions]
    tables = [*means.tables(numbers["means"]), _models_table(found), _tests_table(found)]
    robust, more_robust = _robustness(found)
    departures = Items("Departures from the plan", [one.sentence() for one in found.departures], "warnings")
    blocks: list[Block] = [
        warning,
        Heading("Data analysis"),
        *map(Paragraph, method_paragraphs(found)),
        departures,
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
    summary = Document("Results", [warning, *tables, *prose, *robust[1:], uneven, departures])
    return WriteUp(with_references("Results", blocks, [Heading("Appendix"), *appendix]), summary, files)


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
            cells = estimate_cells(row, estimate_places(found, model.measure))
            numbers = [cells[name] for name in ("estimate", "std_error", "interval", "df", "statistic")]
            yield [capital(row["label"]), *numbers, *(p_value(row[name], apa=True) for name in tests)]

    scales = {"log": "on the log scale", "binomial": "in log odds", "raw": "in the measure’s own unit"}
    used = {how: [name for name, one in found.layout.measures.items() if one == how] for how in scales}
    told = series(
        f"{scales[how]} for {series(map(found.labels.column, names))}" for how, names in used.items() if names
    )
    has_df = found.tables["effects"]["df"].notna()
    statistic = "/".join(italic(name) for name, used_by in (("t", has_df), ("z", ~has_df)) if used_by.any())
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
            yield [capital(row["label"]), test_name(row), decimals(row["statistic"]), *p_values]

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
    footnote = "Each point is one analysis, with its 95% interval, and the squares below it mark its choices."
    if robustness.table["size_unit"].eq("%").any():
        footnote += (
            " So that log and raw times can be compared, an effect on a time is 100 times its coefficient in logs, or "
            "its percentage of the mean."
        )
    picture = Picture("Specification curves", next(robustness.figures()), "robustness", footnote, "Figure 2")
    section: list[Block] = [
        Heading("Robustness"),
        Paragraph(introduction),
        Paragraph(" ".join(summary["sentence"][significant])),
    ]
    others = Items("Robustness of the effects that were not significant", summary["sentence"][~significant].tolist())
    return [*section, picture], [others]
