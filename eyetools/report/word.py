"""A document as a Word file, set as APA's manual asks: tables with three rules, and titles above them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Literal, NamedTuple

import docx
from docx.document import Document as WordFile
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Inches, Pt, RGBColor
from docx.table import Table as WordTable
from docx.table import _Cell as WordCell
from docx.text.paragraph import Paragraph as WordParagraph

from .document import (
    PAGE_WIDTH,
    PICTURE_HEIGHT,
    Block,
    Document,
    Facts,
    Heading,
    Items,
    Paragraph,
    Picture,
    TextTable,
    column_widths,
    plain,
    spans,
)


class _TextStyle(NamedTuple):
    """In points."""

    size: int
    space_before: int
    space_after: int


_TABLE_POINTS = 9
_STYLES = {
    "Normal": _TextStyle(11, 0, 8),
    "Heading 1": _TextStyle(14, 0, 10),
    "Heading 2": _TextStyle(12, 14, 6),
    "Heading 3": _TextStyle(11, 10, 4),
    "Caption": _TextStyle(11, 14, 4),
    "Table Text": _TextStyle(_TABLE_POINTS, 1, 1),
    "Table Note": _TextStyle(_TABLE_POINTS, 4, 14),
    "Bibliography": _TextStyle(11, 0, 4),
}
# Word measures a cell's margin in twentieths of a point. This is 0.45 em.
_CELL_MARGIN = 9 * _TABLE_POINTS
# A narrow table is widened towards the page's width, by this factor at most.
_MOST_STRETCH = 1.25
# A longer table may run over the end of a page.
_ROWS_KEPT_TOGETHER = 30
_LONGEST_TITLE = 255  # python-docx refuses a longer one among the file's properties
# A hyphen that starts a number.
_MINUS = re.compile(r"(?<![^ (\[])-(?=\.?\d)")


def write_word(document: Document, path: Path) -> None:
    """Write a .docx file. It is formatted with named styles, so that pasted text takes on a manuscript's look."""
    file = docx.Document()
    file.core_properties.title = plain(document.title)[:_LONGEST_TITLE]
    # These would otherwise name python-docx.
    file.core_properties.author = ""
    file.core_properties.comments = ""
    page = file.sections[0]
    page.left_margin = Inches(1)
    page.right_margin = Inches(1)
    _define_styles(file)
    for block in [Heading(document.title, level=0), *document.blocks]:
        _add_block(file, block)
    # Save to memory first. On a full disk, an open zip file would report a second error when it is collected.
    content = BytesIO()
    file.save(content)
    path.write_bytes(content.getvalue())


def _define_styles(file: WordFile) -> None:
    for name, look in _STYLES.items():
        if name not in file.styles:
            file.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style = file.styles[name]
        style.element.get_or_add_rPr()._remove_rFonts()  # the template's theme would override the font's name
        style.font.name = "Times New Roman"
        style.font.size = Pt(look.size)
        style.font.color.rgb = RGBColor(0, 0, 0)
        style.paragraph_format.space_before = Pt(look.space_before)
        style.paragraph_format.space_after = Pt(look.space_after)
        style.paragraph_format.line_spacing = 1.15 if look.size > _TABLE_POINTS else 1
    file.styles["Caption"].paragraph_format.keep_with_next = True
    hanging = file.styles["Bibliography"].paragraph_format
    hanging.left_indent = Inches(0.5)
    hanging.first_line_indent = Inches(-0.5)


def _add_block(file: WordFile, block: Block) -> None:
    match block:
        case Heading(text, level):
            _add_text(file.add_paragraph(style=f"Heading {level + 1}"), text)
        case Paragraph(text, warning):
            _add_text(file.add_paragraph(), text, bold=warning)
        case Facts(lines):
            for label, text in lines.items():
                _add_text(file.add_paragraph(style="Bibliography"), f"{label}: {text}")
        case Items(title, items, kind):
            _add_block(file, Heading(title))
            style = "Bibliography" if kind == "references" else "List Bullet"
            for text in items:
                _add_text(file.add_paragraph(style=style), text)
        case TextTable() | Picture():
            _add_caption(file, block)
            if isinstance(block, TextTable):
                _add_table(file, block)
            else:
                _add_picture(file, block)
            _add_text(file.add_paragraph(style="Table Note"), block.footnote)


def _add_text(paragraph: WordParagraph, text: str, bold: bool = False, minus_signs: bool = True) -> None:
    for style, part in spans(text):
        if minus_signs and style != "code":
            part = _MINUS.sub("−", part)
        run = paragraph.add_run(part)
        if bold:
            run.bold = True
        if style == "italic":
            run.italic = True
        if style == "code":
            run.font.name = "Courier New"
            run.font.size = Pt(_TABLE_POINTS)


def _add_caption(file: WordFile, block: TextTable | Picture) -> None:
    paragraph = file.add_paragraph(style="Caption")
    if block.number:
        paragraph.add_run(block.number).add_break()
    title = paragraph.add_run(plain(block.title))
    title.bold = False
    title.italic = True


def _add_picture(file: WordFile, picture: Picture) -> None:
    from ..style import figure_bytes  # it loads matplotlib

    width, height = picture.figure.get_size_inches()
    shrink = min(1, PAGE_WIDTH / width, PICTURE_HEIGHT / height)
    png = BytesIO(figure_bytes(picture.figure, dpi=300))
    paragraph = file.add_paragraph(style="Table Text")
    shape = paragraph.add_run().add_picture(png, width=Inches(width * shrink))
    shape._inline.docPr.set("descr", plain(picture.title))  # the text for screen readers
    paragraph.paragraph_format.keep_with_next = True


@dataclass
class _TableRow:
    """A row as Word sets it. Each cell is its text and the number of columns that it covers."""

    kind: Literal["spanners", "header", "subheading", "values"]
    cells: Sequence[tuple[str, int]]
    rule_above: bool = False
    rule_below: bool = False
    keep_with_next: bool = True

    @property
    def in_head(self) -> bool:
        return self.kind in ("spanners", "header")


def _rows_of(table: TextTable) -> list[_TableRow]:
    rows = []
    if table.spanners:
        rows.append(_TableRow("spanners", table.spanners))
    rows.append(_TableRow("header", [(text, 1) for text in table.header], rule_below=True))
    is_short = len(table.rows) <= _ROWS_KEPT_TOGETHER
    for row in table.rows:
        if isinstance(row, str):
            rows.append(_TableRow("subheading", [(row, len(table.header))]))
        else:
            rows.append(_TableRow("values", [(text, 1) for text in row], keep_with_next=is_short))
    rows[0].rule_above = True
    rows[-1].rule_below = True
    rows[-1].keep_with_next = True  # the table's note follows
    return rows


def _add_table(file: WordFile, table: TextTable) -> None:
    grid = file.add_table(rows=0, cols=len(table.header))
    _set_widths(grid, table)
    style_id = file.styles["Table Text"].style_id
    for row in _rows_of(table):
        word_row = grid.add_row()
        properties = word_row._tr.get_or_add_trPr()
        properties.append(_element("cantSplit"))
        if row.in_head:
            properties.append(_element("tblHeader"))  # repeats the row on every page
        cells = word_row.cells
        column = 0
        for text, n_columns in row.cells:
            cell = cells[column]
            if n_columns > 1:
                cell = cell.merge(cells[column + n_columns - 1])
            # Given a style's name, python-docx would search the styles anew for every cell.
            cell.paragraphs[0]._p.style = style_id
            _fill_cell(cell, text, row, holds_names=table.holds_names(column))
            column += n_columns


def _set_widths(grid: WordTable, table: TextTable) -> None:
    grid.autofit = False
    margins = _element("tblCellMar")
    for side in ("left", "right"):
        margins.append(_element(side, w=_CELL_MARGIN, type="dxa"))
    grid._tbl.tblPr.insert_element_before(margins, "w:tblLook")  # Word insists on this order

    page_ems = PAGE_WIDTH * 72 / _TABLE_POINTS
    widths = column_widths(table, page_ems)
    stretch = min(_MOST_STRETCH, page_ems / sum(width.ems for width in widths))
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Pt(width.ems * _TABLE_POINTS * stretch)


def _fill_cell(cell: WordCell, text: str, row: _TableRow, holds_names: bool) -> None:
    ruled_sides = []
    if row.rule_above:
        ruled_sides.append("top")
    if row.rule_below or (row.kind == "spanners" and text):
        ruled_sides.append("bottom")
    if ruled_sides:
        borders = _element("tcBorders")
        borders.extend([_element(side, val="single", sz=6, color="000000") for side in ruled_sides])
        cell._tc.get_or_add_tcPr().append(borders)
    if row.in_head:
        cell._tc.get_or_add_tcPr().append(_element("vAlign", val="bottom"))

    paragraph = cell.paragraphs[0]
    if row.kind == "spanners" and not holds_names:
        paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
    elif row.kind != "subheading" and not holds_names:
        paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    if row.keep_with_next:
        paragraph.paragraph_format.keep_with_next = True
    is_number = row.kind == "values" and not holds_names
    _add_text(paragraph, text, bold=row.kind == "subheading", minus_signs=is_number)


def _element(tag: str, **attributes: object) -> BaseOxmlElement:
    """An element of Word's XML that python-docx has no method for."""
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
