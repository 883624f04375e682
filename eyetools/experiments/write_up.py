"""An experiment as a manuscript has it: its methods, findings, tables and figures."""

from collections.abc import Callable, Sequence
from itertools import count

from ..report.document import Block, Document, Heading, Items, Paragraph, Picture, code, italic, styled
from ..report.methods import experiment_methods
from ..report.references import cite, with_references
from ..report.wording import counted
from .findings import Findings
from .moderation import drawn_moderators, moderator_picture
from .prose import region_paragraphs
from .results import WriteUp
from .robustness import Robustness
from .write_up_tables import losses_table, models_table, random_table, simple_effects_table, tests_table, uneven_losses


def write_up(found: Findings) -> WriteUp:
    """The document, with an appendix of what a reviewer will ask for; and the part of it that is printed."""
    factorial, simulated = found.factorial, found.record.simulated
    means = found.shown_means
    warning = Paragraph("The data are simulated, not recorded from readers." if simulated else "", warning=True)
    figure_numbers = (f"Figure {number}" for number in count(1))
    pictures = [means.picture(next(figure_numbers))]
    moderators = drawn_moderators(found)
    for place, name in enumerate(moderators, 1):
        file_name = "moderator" if len(moderators) == 1 else f"moderator_{place}"
        pictures.append(moderator_picture(found, name, file_name, next(figure_numbers)))
    prose = [Paragraph(text) for region in factorial.regions for text in region_paragraphs(found, region)]
    tables = [
        *means.tables(found.table_numbers["means"]),
        models_table(found),
        tests_table(found),
        simple_effects_table(found),
    ]
    departures = Items("Departures from the plan", [departure.sentence() for departure in found.departures], "warnings")

    # Each further analysis has a paragraph of methods, and a section with a table and a figure.
    methods = experiment_methods(found)
    sections: list[Block] = []
    for name, heading, further in (
        ("bayes_factors", "Bayes factors", found.bayes_factors),
        ("divergence", "Divergence points", found.divergence),
    ):
        if further:
            methods.append(" ".join(further.methods()))
            numbers = (found.table_numbers[name], next(figure_numbers)) if name in found.table_numbers else ("", "")
            sections += [Heading(heading), *further.blocks(*numbers)]

    blocks: list[Block] = [
        warning,
        Heading("Data analysis"),
        *map(Paragraph, methods),
        departures,
        Heading("Findings"),
        Paragraph(_opening(found, pictures, moderators)),
        *prose,
        *tables,
        *pictures,
        *sections,
    ]
    appendix: list[Block] = [Heading("Appendix"), random_table(found), losses_table(found)]
    printed: list[Block] = [warning, *tables, *prose, *sections]
    files: dict[str, Callable[[], bytes]] = {"study.toml": found.study.encode}
    if found.bayes_factors:
        files["brms.R"] = found.bayes_factors.script().encode
    if found.robustness:
        section = _robustness_section(found.robustness, found.correction.alpha, next(figure_numbers))
        blocks += [Heading("Robustness"), *section]
        printed += section
        appendix.append(_robustness_of_the_rest(found.robustness, found.correction.alpha))
        files["robustness_all.pdf"] = found.robustness.pages
    appendix.append(Items("Computed columns", [code(text) for text in found.computed]))
    appendix.append(Items("Notes from the analysis", found.notes))
    printed += [Items("Uneven losses", uneven_losses(found), "warnings"), departures]
    return WriteUp(with_references("Results", blocks, appendix), Document("Results", printed), files)


def _opening(found: Findings, pictures: Sequence[Picture], moderators: Sequence[str]) -> str:
    """Where to find what. The first picture is that of the means, and each of the others is a moderator's."""
    opening = f"{found.mention('means')} and {styled('mention', pictures[0].number)} show the means"
    opening += f", and {found.mention('models')} the models." if found.fitted else "."
    if found.follow_ups:
        opening += f" {found.mention('simple_effects')} follows up the significant interactions."
    for picture, name in zip(pictures[1:], moderators, strict=True):
        opening += f" {styled('mention', picture.number)} shows the conditions along {found.labels.column(name)}."
    return opening


def _robustness_section(robustness: Robustness, alpha: float, number: str) -> list[Block]:
    """How the check was made, what it says of the significant effects, and its figure."""
    introduction = (
        f"We repeated the analysis under {counted(robustness.grid.size, 'combination')} of other defensible choices "
        f"({cite('specification_curve')}): {robustness.choices()}. The random terms were not reduced anew, "
        f"{italic('p')} values were corrected within each combination, and combinations that gave an effect the same "
        f"model and data count once. {styled('mention', number)} shows the clearest effects."
    )
    footnote = "Each point is one analysis, with its 95% interval, and the squares below it mark its choices."
    if robustness.table["size_unit"].eq("%").any():
        footnote += (
            " So that the scales can be compared, an effect on a time is 100 times its coefficient in logs, or else "
            "its percentage of the mean."
        )
    significant = robustness.summary[robustness.summary["p_adjusted"] < alpha]
    return [
        Paragraph(introduction),
        Paragraph(" ".join(significant["sentence"])),
        Picture("Specification curves", next(robustness.figures()), "robustness", footnote, number),
    ]


def _robustness_of_the_rest(robustness: Robustness, alpha: float) -> Items:
    is_significant = robustness.summary["p_adjusted"] < alpha
    sentences = robustness.summary["sentence"][~is_significant].tolist()
    return Items("Robustness of the effects that were not significant", sentences)
