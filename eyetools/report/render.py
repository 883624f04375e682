"""A document as plain text or Markdown, and as a file in whichever form its name asks for.

Users' names are escaped in every form, so that they stay text.
"""

import re
import textwrap
from pathlib import Path

from tabulate import tabulate  # type: ignore[import-untyped,unused-ignore]

from .document import Block, Document, Facts, Heading, Items, Paragraph, Picture, TextTable, caption, spans
from .render_html import as_html
from .render_latex import as_latex

SUFFIXES = (".txt", ".md", ".html", ".tex", ".docx")

_TEXT_WIDTH = 110
_FACT_LABEL_WIDTH = 11
# Python cannot print these signs to a pipe on Windows.
_TERMINAL_SIGNS = {"−": "-", "≥": ">=", "χ²": "chi²", "∞": "Inf"}
_MARKDOWN_MARKUP = re.compile(r"([\\`*_\[\]<>|~^$&#@])")


def write(document: Document, path: Path, standalone: bool = False) -> None:
    """Write the form that the name asks for. LaTeX is a part to `\\input`, unless it is `standalone`."""
    match path.suffix.lower():
        case ".docx":
            from .word import write_word  # it loads python-docx

            write_word(document, path)
            return
        case ".txt":
            text = as_text(document)
        case ".md":
            text = as_markdown(document)
        case ".html":
            text = as_html(document)
        case ".tex":
            text = as_latex(document, standalone)
        case _:
            raise ValueError(f"{path.name} ends in none of {', '.join(SUFFIXES)}.")
    path.write_text(text.rstrip() + "\n", encoding="utf-8")


def _flat_header(table: TextTable) -> list[str]:
    """The header with each spanner's text put before its columns' names, for forms that cannot join cells."""
    if not table.spanners:
        return table.header
    above = []
    for text, n_columns in table.spanners:
        above += [text] * n_columns
    return [_join_filled(", ", [spanner, name]) for spanner, name in zip(above, table.header, strict=True)]


def _sides(table: TextTable) -> list[str]:
    return ["left" if table.holds_names(column) else "right" for column in range(len(table.header))]


def _join_filled(separator: str, parts: list[str]) -> str:
    return separator.join(part for part in parts if part)


def as_text(document: Document) -> str:
    """For a terminal. Figures are left out."""
    lines = [_for_terminal(document.title)]
    for block in document.blocks:
        lines += _text_block(block)
    return "\n".join(lines)


def _text_block(block: Block) -> list[str]:
    lines = []
    match block:
        case Heading(text) | Paragraph(text):
            lines = ["", *_wrapped(text)]
        case Facts():
            for label, text in block.lines.items():
                lines += _text_fact(label, text)
        case Items(title, items):
            lines = ["", title]
            for text in items:
                lines += _wrapped(text, "  - ")
        case TextTable():
            lines = ["", _for_terminal(caption(block)), *_text_table(block), *_wrapped(block.footnote, "  ")]
    return lines


def _text_fact(label: str, text: str) -> list[str]:
    lead = f"{label}: ".ljust(_FACT_LABEL_WIDTH)
    parts = spans(text)
    if parts and parts[0].style == "code":
        # Code stays on one line, so that it can be copied.
        return [lead + _for_terminal(text)]
    return _wrapped(text, lead)


def _text_table(table: TextTable) -> list[str]:
    """The cells are laid out without the subheadings, which would widen the first column."""
    cells = [list(map(_for_terminal, row)) for row in [_flat_header(table), *table.cell_rows()]]
    laid_out = tabulate(cells, tablefmt="plain", colalign=_sides(table), disable_numparse=True)
    header, *cell_lines = laid_out.split("\n")
    lines = [f"  {header}"]
    for row in table.rows:
        if isinstance(row, str):
            lines.append(_for_terminal(row))
        else:
            lines.append(f"  {cell_lines.pop(0)}")
    return lines


def _for_terminal(text: str) -> str:
    """Plain text with signs that any terminal can show. Code stays as it is, so that it can be copied.

    >>> _for_terminal("low − high, χ²(1)")
    'low - high, chi²(1)'
    """
    parts = []
    for style, part in spans(text):
        if style != "code":
            for sign, replacement in _TERMINAL_SIGNS.items():
                part = part.replace(sign, replacement)
        parts.append(part)
    return "".join(parts)


def _wrapped(text: str, lead: str = "") -> list[str]:
    return textwrap.wrap(
        _for_terminal(text),
        _TEXT_WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def as_markdown(document: Document) -> str:
    """With pipe tables, as GitHub, Quarto and R Markdown read them."""
    return _join_filled("\n\n", [_bold(document.title), *map(_markdown_block, document.blocks)])


def _markdown_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            hashes = "#" * (level + 1)
            return f"{hashes} {_markdown(text)}"
        case Paragraph(text, warning):
            return _bold(text) if warning else _markdown(text)
        case Facts(lines):
            return "\n".join(f"- {label}: {_markdown(text)}" for label, text in lines.items())
        case Items(title, items):
            entries = "\n".join(f"- {_markdown(text)}" for text in items)
            return f"**{title}**\n\n{entries}"
        case TextTable():
            return _captioned(block, _markdown_table(block))
        case Picture():
            return _captioned(block, f"![]({block.name}.png)")


def _captioned(block: TextTable | Picture, body: str) -> str:
    return _join_filled("\n\n", [_bold(caption(block)), body, _markdown(block.footnote)])


def _markdown_table(table: TextTable) -> str:
    header = [_markdown(cell) for cell in _flat_header(table)]
    rows = []
    for row in table.rows:
        if isinstance(row, str):
            rows.append([_bold(row)])
        else:
            rows.append([_markdown(cell) for cell in row])
    return tabulate(rows, header, tablefmt="pipe", colalign=_sides(table), disable_numparse=True)


def _bold(text: str) -> str:
    return f"**{_markdown(text)}**"


def _markdown(text: str) -> str:
    parts = []
    for span in spans(text):
        escaped = _MARKDOWN_MARKUP.sub(r"\\\1", span.text)
        parts.append(f"*{escaped}*" if span.style == "italic" else escaped)
    return "".join(parts).strip()
