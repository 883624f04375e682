"""A fitted model as a document: with R's names and four digits for the screen, or labelled for a manuscript."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..estimates import Estimates, RowCount, Scaling
from ..report.document import Block, Document, Facts, Heading, Items, Paragraph, Picture, code
from ..report.engines import ENGINES, fill_in
from ..report.hypotheses import hypotheses_line
from ..report.labels import Labels
from ..report.methods import model_methods
from ..report.methods.model import covariates_held, removed_part
from ..report.references import with_references
from ..report.wording import SIMULATED, decimals, number
from .tables import model_tables


def screen_report(estimates: Estimates) -> Document:
    """For a terminal. The warnings come last, where the eye lands."""
    blocks: list[Block] = [Facts(_facts(estimates)), *model_tables(estimates, for_paper=False), _warnings(estimates)]
    return Document(_title(estimates), blocks)


def tables_report(estimates: Estimates) -> Document:
    """The tables for a manuscript, with the facts before them and the remarks after."""
    blocks: list[Block] = [
        Paragraph(verdict(estimates), warning=True),
        Facts(_facts(estimates)),
        *model_tables(estimates, for_paper=True),
        _warnings(estimates),
        Items("Notes", estimates.notes),
    ]
    return Document(_title(estimates), blocks)


def floats_report(estimates: Estimates) -> Document:
    """The tables alone, for LaTeX. As they will drift apart, each carries the verdict, and the first all the facts."""
    first, *others = model_tables(estimates, for_paper=True)
    facts = [f"{label}: {text}." for label, text in _facts(estimates).items()]
    remarks = [*facts, first.footnote, *(f"Warning: {text}" for text in estimates.messages)]
    first = replace(first, title=f"{first.title}. {_title(estimates)}", footnote=" ".join(filter(None, remarks)))
    tables = [replace(table, title=f"{table.title}. {verdict(estimates)}".strip()) for table in (first, *others)]
    return Document(_title(estimates), [*tables])


def full_report(estimates: Estimates, pictures: Iterable[Picture]) -> Document:
    """Everything: warnings, tables, figures, notes, a methods paragraph and its references."""
    blocks: list[Block] = [
        Paragraph(verdict(estimates), warning=True),
        _warnings(estimates),
        Facts(_facts(estimates)),
        *model_tables(estimates, for_paper=True),
        *pictures,
        Items("Notes on the model", estimates.notes),
        Items("Notes on the table", estimates.record.notes),
        Heading("Methods"),
        Paragraph(model_methods(estimates), anchor="methods"),
    ]
    return with_references(_title(estimates), blocks)


def curves_footnote(estimates: Estimates) -> str:
    """What a reader must know of the figure of the curves."""
    labels = Labels(estimates.labels)
    sentences = []
    for column in dict.fromkeys(point.column for point in estimates.curves):
        held = covariates_held(estimates, column)
        sentences.append(f"The fitted effect of {labels.column(column)} and its 95% band{held}.")
    sentences.append("The points are means of the data in bins (± 1.96 SE), adjusted for the model's other effects.")
    return " ".join(sentences)


def surfaces_footnote(estimates: Estimates) -> str:
    """What a reader must know of the figure of the surfaces."""
    labels = Labels(estimates.labels)
    sentences = []
    for term, point in {point.term: point for point in estimates.surfaces}.items():
        columns = f"{labels.column(point.column)} and {labels.column(point.other_column)}"
        sentences.append(f"The fitted effect of {columns}{covariates_held(estimates, term)}.")
    sentences.append("A surface is blank where there are no data.")
    return " ".join(sentences)


def check_names(estimates: Estimates) -> None:
    """Refuse a label for something that the model does not have, and a reason for a rule that it does not have."""
    terms = [coefficient.term for coefficient in estimates.fixed]
    terms += [effect.term for effect in estimates.random if effect.term]
    terms += [smooth.term for smooth in estimates.smooths]
    terms += [inflation.term for inflation in estimates.vif]
    terms += [column.name for column in estimates.computed]
    levels = {coding.factor: coding.levels for coding in estimates.coding}
    Labels(estimates.labels).check([*terms, *estimates.variables, estimates.outcome], levels)
    estimates.ledger()


def verdict(estimates: Estimates) -> str:
    """The few words that must go wherever the numbers go. They are empty for a sound fit of real data."""
    sentences = []
    if estimates.singular:
        sentences.append("The fit is singular.")
    if not estimates.converged:
        sentences.append("The fit did not converge.")
    if estimates.messages and not sentences:
        sentences.append("The fit has warnings.")
    if estimates.simulated:
        sentences.append(SIMULATED)
    return " ".join(sentences)


def _title(estimates: Estimates) -> str:
    return fill_in(ENGINES[estimates.engine].title, estimates)


def _warnings(estimates: Estimates) -> Items:
    return Items("Warnings", estimates.messages, "warnings")


def _facts(estimates: Estimates) -> dict[str, str]:
    lines = {"Formula": code(estimates.formula)}
    if estimates.simplification and estimates.removals:
        lines["Reduced from"] = code(estimates.simplification.start)
        lines["Removed"] = "; ".join(
            f"{removed_part(removal, Labels())} ({removal.because})" for removal in estimates.removals
        )
    if estimates.simulated:
        lines["Data"] = "simulated"
    lines["Rows"] = f"{estimates.n_obs:,} fitted, {estimates.n_dropped:,} dropped"
    if estimates.groups:
        lines["Rows"] += "; groups: " + ", ".join(f"{size:,} {name}" for name, size in estimates.groups.items())
    lines["Weights"] = estimates.weights or ""
    lines["Computed"] = "; ".join(code(column.text) for column in estimates.computed)
    lines["Planned"] = hypotheses_line(estimates.coding)
    lines["Excluded"] = _row_counts(estimates.excluded, "where ")
    lines["Dropped"] = _row_counts(estimates.dropped)
    lines["Scaled"] = ", ".join(map(_scaling, estimates.scaling))
    lines["Fit"] = _criteria(estimates)
    lines["R-squared"] = _r_squared(estimates)
    return {label: text for label, text in lines.items() if text}


def _row_counts(counts: Sequence[RowCount], link: str = "") -> str:
    return "; ".join(f"{count.n:,} {link}{count.reason}" for count in counts)


def _scaling(scaling: Scaling) -> str:
    spread = f"SD {number(scaling.std_dev)}" if scaling.std_dev else "centred only"
    return f"{scaling.column} (mean {number(scaling.mean)}, {spread})"


def _criteria(estimates: Estimates) -> str:
    criteria = {
        "REML criterion": estimates.reml_criterion,
        "log-likelihood": estimates.log_lik,
        "AIC": estimates.aic,
        "BIC": estimates.bic,
    }
    return ", ".join(f"{name} {decimals(value)}" for name, value in criteria.items() if value is not None)


def _r_squared(estimates: Estimates) -> str:
    r_squared = estimates.r_squared
    if r_squared.conditional is None:
        return decimals(r_squared.marginal, 3)
    return f"{decimals(r_squared.marginal, 3)} marginal, {decimals(r_squared.conditional, 3)} conditional"
