"""An experiment as a manuscript has it: its methods, findings, tables and figures."""

from collections.abc import Callable

from ..report.document import Block, Document, Heading, Items, Paragraph, Picture, italic, styled
from ..report.means import Means
from ..report.methods import experiment_methods
from ..report.references import cite, with_references
from ..report.wording import counted
from .findings import Findings
from .prose import region_paragraph
from .results import WriteUp
from .robustness import Robustness
from .write_up_tables import losses_table, models_table, random_table, tests_table, uneven_losses


def write_up(found: Findings) -> WriteUp:
    """The document, with an appendix of what a reviewer will ask for; and the part of it that is printed."""
    factorial, simulated = found.factorial, found.record.simulated
    regions = factorial.regions if factorial.has_regions else []
    means = Means(found.means, factorial.varied, regions, found.labels, simulated, found.pooled, "readers")
    warning = Paragraph("The data are simulated, not recorded from readers." if simulated else "", warning=True)
    opening = f"{found.mention('means')} and {styled('mention', 'Figure 1')} show the means"
    if found.fitted:
        opening += f", and {found.mention('models')} the models"
    prose = [Paragraph(region_paragraph(found, region)) for region in factorial.regions]
    tables = [*means.tables(found.table_numbers["means"]), models_table(found), tests_table(found)]
    departures = Items("Departures from the plan", [departure.sentence() for departure in found.departures], "warnings")

    blocks: list[Block] = [
        warning,
        Heading("Data analysis"),
        *map(Paragraph, experiment_methods(found)),
        departures,
        Heading("Findings"),
        Paragraph(f"{opening}."),
        *prose,
        *tables,
        means.picture("Figure 1"),
    ]
    appendix: list[Block] = [Heading("Appendix"), random_table(found), losses_table(found)]
    printed: list[Block] = [warning, *tables, *prose]
    files: dict[str, Callable[[], bytes]] = {"study.toml": found.study.encode}
    if found.robustness:
        section = _robustness_section(found.robustness, found.correction.alpha)
        blocks += [Heading("Robustness"), *section]
        printed += section
        appendix.append(_robustness_of_the_rest(found.robustness, found.correction.alpha))
        files["robustness_all.pdf"] = found.robustness.pages
    appendix.append(Items("Notes from the analysis", found.notes))
    printed += [Items("Uneven losses", uneven_losses(found), "warnings"), departures]
    return WriteUp(with_references("Results", blocks, appendix), Document("Results", printed), files)


def _robustness_section(robustness: Robustness, alpha: float) -> list[Block]:
    """How the check was made, what it says of the significant effects, and its figure."""
    introduction = (
        f"We repeated the analysis under {counted(robustness.grid.size, 'combination')} of other defensible choices "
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
    significant = robustness.summary[robustness.summary["p_adjusted"] < alpha]
    return [
        Paragraph(introduction),
        Paragraph(" ".join(significant["sentence"])),
        Picture("Specification curves", next(robustness.figures()), "robustness", footnote, "Figure 2"),
    ]


def _robustness_of_the_rest(robustness: Robustness, alpha: float) -> Items:
    is_significant = robustness.summary["p_adjusted"] < alpha
    sentences = robustness.summary["sentence"][~is_significant].tolist()
    return Items("Robustness of the effects that were not significant", sentences)
