"""A document as a Word file, set as APA's manual asks: tables with three rules, and titles above them."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor

from .document import Block, Document, Facts, Heading, Items, Paragraph, Picture, Table, column_widths, plain, spans

_PAGE_INCHES, _TABLE_POINTS, _ROWS_KEPT_TOGETHER = 6.5, 9, 30
# Each style's size in points, and the space before and after it.
_STYLES = {
    "Normal": (11, 0, 8),
    "Heading 1": (14, 0, 10),
    "Heading 2": (12, 14, 6),
    "Heading 3": (11, 10, 4),
    "Caption": (11, 14, 4),
    "Table Text": (_TABLE_POINTS, 1, 1),
    "Table Note": (_TABLE_POINTS, 4, 14),
    "Bibliography": (11, 0, 4),
}


def write_word(document: Document, path: Path) -> None:
    """Write a .docx file. Its look lies in named styles, which give way to a manuscript's own when pasted."""
    file = docx.Document()
    properties = file.core_properties
    properties.title, properties.author, properties.comments = plain(document.title)[:255], "", ""
    page = file.sections[0]
    page.left_margin = page.right_margin = Inches(1)
    for name, (size, before, after) in _STYLES.items():
        style = file.styles[name] if name in file.styles else file.styles.add_style(name, 1)
        style.element.get_or_add_rPr()._remove_rFonts()  # the template's theme would override the font's name
        style.font.name, style.font.size, style.font.color.rgb = "Times New Roman", Pt(size), RGBColor(0, 0, 0)
        style.paragraph_format.space_before, style.paragraph_format.space_after = Pt(before), Pt(after)
        style.paragraph_format.line_spacing = 1.15 if size > _TABLE_POINTS else 1
    file.styles["Caption"].paragraph_format.keep_with_next = True
    hanging = file.styles["Bibliography"].paragraph_format
    hanging.left_indent, hanging.first_line_indent = Inches(0.5), Inches(-0.5)
    for block in [Heading(document.title, 0), *document.blocks]:
        _add(file, block)
    content = BytesIO()  # a zip file that meets a full disk complains again when it is collected
    file.save(content)
    path.write_bytes(content.getvalue())


def _add(file: Any, block: Block) -> None:
    match block:
        case Heading(text, level):
            _fill(file.add_paragraph(style=f"Heading {level + 1}"), text)
        case Paragraph(text, warning):
            _fill(file.add_paragraph(), text, bold=warning)
        case Facts(lines):
            for label, text in lines.items():
                _fill(file.add_paragraph(style="Bibliography"), f"{label}: {text}")
        case Items(title, items, kind):
            _add(file, Heading(title))
            for text in items:
                _fill(file.add_paragraph(style="Bibliography" if kind == "references" else "List Bullet"), text)
        case Table() | Picture():
            caption = file.add_paragraph(style="Caption")
            if block.number:
                caption.add_run(block.number).add_break()
            title = caption.add_run(plain(block.title))
            title.bold, title.italic = False, True
            if isinstance(block, Table):
                _add_table(file, block)
            else:
                _add_picture(file, block)
            _fill(file.add_paragraph(style="Table Note"), block.footnote)


def _add_picture(file: Any, picture: Picture) -> None:
    from ..style import figure_bytes

    width, height = picture.figure.get_size_inches()
    shrink = min(1, _PAGE_INCHES / width, 7.6 / height)
    paragraph = file.add_paragraph(style="Table Text")
    shape = paragraph.add_run().add_picture(BytesIO(figure_bytes(picture.figure, dpi=300)), Inches(width * shrink))
    shape._inline.docPr.set("descr", plain(picture.title))
    paragraph.paragraph_format.keep_with_next = True


def _add_table(file: Any, table: Table) -> None:
    room = _PAGE_INCHES * 72 / _TABLE_POINTS
    ems = [width for width, _ in column_widths(table, room)]
    widths = [Pt(width * _TABLE_POINTS * min(1.25, room / sum(ems))) for width in ems]
    grid = file.add_table(0, len(widths))
    grid.autofit = False
    margins = _child(grid._tbl.tblPr, "tblCellMar", before="tblLook")
    for side in ("left", "right"):
        _child(margins, side, w=_TABLE_POINTS * 9, type="dxa")
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = width
    style = file.styles["Table Text"].style_id
    head = [list(table.spanners)] * bool(table.spanners) + [[(cell, 1) for cell in table.header]]
    body = [[(row, len(widths))] if isinstance(row, str) else [(cell, 1) for cell in row] for row in table.rows]
    for place, cells in enumerate([*head, *body]):
        row, start = grid.add_row(), 0
        in_head, subheading = place < len(head), place >= len(head) and isinstance(table.rows[place - len(head)], str)
        last = place == len(head) + len(body) - 1
        for flag in ("cantSplit", "tblHeader")[: 1 + in_head]:
            _child(row._tr.get_or_add_trPr(), flag)
        places = row.cells
        for text, span in cells:
            cell = places[start].merge(places[start + span - 1]) if span > 1 else places[start]
            spanner = place < len(head) - 1
            ruled = {"top": place == 0, "bottom": last or place == len(head) - 1 or (spanner and bool(text))}
            if any(ruled.values()):
                borders = _child(cell._tc.get_or_add_tcPr(), "tcBorders")
                for side in filter(ruled.__getitem__, ruled):
                    _child(borders, side, val="single", sz=6, color="000000")
            if in_head:
                _child(cell._tc.get_or_add_tcPr(), "vAlign", val="bottom")
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style  # by name, python-docx would search the styles for every cell
            numeric = start >= table.labels and not subheading
            if numeric:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER if spanner else WD_ALIGN_PARAGRAPH.RIGHT
            if in_head or subheading or last or len(body) <= _ROWS_KEPT_TOGETHER:
                paragraph.paragraph_format.keep_with_next = True
            _fill(paragraph, text, bold=subheading, signs=numeric and not in_head)
            start += span


def _child(parent: Any, tag: str, before: str = "", **attributes: object) -> Any:
    """Add an element that python-docx has no method for."""
    element = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
    if before:
        return parent.insert_element_before(element, f"w:{before}")
    parent.append(element)
    return element


def _fill(paragraph: Any, text: str, bold: bool = False, signs: bool = True) -> None:
    for style, part in spans(text):
        if style == "source":
            continue
        if signs and style != "code":
            part = re.sub(r"(?<![^ (\[])-(?=\.?\d)", "−", part)
        run = paragraph.add_run(part)
        if bold or style == "italic":
            run.bold, run.italic = bold or None, style == "italic" or None
        if style == "code":
            run.font.name, run.font.size = "Courier New", Pt(_TABLE_POINTS)
