"""A document as LaTeX. Users' names are escaped, so that they stay text."""

import re
import textwrap
import unicodedata

from ..messages import listing, note
from .document import (
    PAGE_WIDTH,
    Block,
    ColumnWidth,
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

_SIGNS = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    '"': "''",
    "−": "$-$",
    "²": r"\textsuperscript{2}",
    "~": r"\(\sim\)",
    "×": r"\(\times\)",
    "±": r"\(\pm\)",
    "≤": r"\(\le\)",
    "≥": r"\(\ge\)",
    "∞": r"\(\infty\)",
    "Δ": r"\(\Delta\)",
}
_GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψω"
# What pdfLaTeX sets without further packages: Latin letters and common punctuation.
_BEYOND_PDFLATEX = re.compile(
    "[^\x00-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e–—‘’“”„†‡•…€]"
)
_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[margin=1in]{geometry}
\usepackage{iftex}
\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\else\usepackage{fontspec}\fi
\usepackage{booktabs,longtable,graphicx,url}
\urlstyle{same}\makeatletter\g@addto@macro\UrlBreaks{\do\-}\makeatother
\emergencystretch=3em
\begin{document}
"""
# Each package, and the command that shows that a text needs it.
_PACKAGES = {"booktabs": r"\toprule", "longtable": "{longtable}", "graphicx": r"\includegraphics", "url": r"\url{"}
_TABLE_FONT = r"\footnotesize\setlength{\tabcolsep}{0.45em}"
# In ems of the tables' font: the space on both sides of a cell, and a line's width with our margins and with LaTeX's.
_CELL_MARGINS = 0.9
_ARTICLE_LINE = 52
_DEFAULT_LINE = 43
_LINES_ON_A_PAGE = 45


def as_latex(document: Document, standalone: bool = False) -> str:
    """A whole article, or a part to `\\input` whose first line names the packages that it needs."""
    room = _ARTICLE_LINE if standalone else _DEFAULT_LINE
    body = "\n\n".join("\n".join(_block(block, room)) for block in document.blocks)
    if standalone:
        text = f"{_PREAMBLE}\\section*{{{_latex(document.title)}}}\n\n{body}\n\n\\end{{document}}"
    else:
        packages = ",".join(name for name, command in _PACKAGES.items() if command in body)
        text = f"% Needs \\usepackage{{{packages}}}.\n{body}"

    foreign = sorted(set(_BEYOND_PDFLATEX.findall(text)))
    if not foreign:
        return text
    advice = f"pdfLaTeX cannot set {listing(foreign)}. Compile with LuaLaTeX or XeLaTeX, and a font that has them."
    note(advice)
    return f"% {advice}\n{text}"


def _block(block: Block, room: float) -> list[str]:
    match block:
        case Heading(text, level):
            command = "sub" * level + "section"
            return [rf"\{command}*{{{_latex(text)}}}"]
        case Paragraph(text, warning=True):
            return [rf"\textbf{{{_latex(text)}}}"]
        case Paragraph(text):
            return [_latex(text)]
        case Facts(lines):
            return [rf"\noindent {label}: {_latex(text)}\par" for label, text in lines.items()]
        case Items(title, items, kind="references"):
            return [r"\clearpage", rf"\subsection*{{{title}}}", *map(_reference, items)]
        case Items(title, items):
            entries = [rf"\item {_latex(text)}" for text in items]
            return [rf"\subsection*{{{title}}}", r"\begin{itemize}", *entries, r"\end{itemize}"]
        case Picture():
            return _figure(block)
        case TextTable():
            return _table(block, column_widths(block, room))


def _reference(entry: str) -> str:
    """An entry with a hanging indent. A link at its end is set with `\\url`, which can break it."""
    indent = r"\noindent\hangindent=2em"
    link = re.search(r"https://[\w./-]+$", entry)
    if link is None:
        return rf"{indent} {_latex(entry)}\par"
    return rf"{indent} {_latex(entry[: link.start()])}\url{{{link[0]}}}\par"


def _caption(block: TextTable | Picture) -> str:
    caption = rf"\caption{{{_latex(block.title)}}}"
    if block.number:
        caption += rf"\label{{{_label(block.number)}}}"
    return caption


def _label(number: str) -> str:
    return f"eyetools-{number.lower().replace(' ', '-')}"


def _footnote(block: TextTable | Picture) -> list[str]:
    if not block.footnote:
        return []
    return [rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize\raggedright {_latex(block.footnote)}}}"]


def _figure(picture: Picture) -> list[str]:
    share_of_line = min(picture.figure.get_figwidth() / PAGE_WIDTH, 1)
    size = rf"width={share_of_line:.2f}\linewidth,height=0.8\textheight,keepaspectratio"
    return [
        r"\begin{figure}[htbp]",
        r"\centering",
        _caption(picture),
        rf"\includegraphics[{size}]{{{picture.name}.pdf}}",
        *_footnote(picture),
        r"\end{figure}",
    ]


def _table(table: TextTable, widths: list[ColumnWidth]) -> list[str]:
    """A table that floats; or, if it is longer than a page, one that starts a page and repeats its header."""
    sides = "l" * table.labels + "r" * (len(table.header) - table.labels)
    head = _head(table, widths)
    rows = [_body_row(table, row, widths) for row in table.rows]
    if _count_lines(table, widths) <= _LINES_ON_A_PAGE:
        return [
            r"\begin{table}[htbp]",
            r"\centering",
            _caption(table),
            r"\smallskip" + _TABLE_FONT,
            rf"\begin{{tabular}}{{{sides}}}",
            *head,
            *rows,
            r"\bottomrule",
            r"\end{tabular}",
            *_footnote(table),
            r"\end{table}",
        ]
    return [
        r"\clearpage{\setlength{\LTpost}{0pt}\setlength{\parindent}{0pt}" + _TABLE_FONT,
        rf"\begin{{longtable}}{{{sides}}}",
        _caption(table) + r"\\",
        *head,
        r"\endfirsthead",
        *head,
        r"\endhead",
        r"\bottomrule",
        r"\endfoot",
        *rows,
        r"\end{longtable}",
        *_footnote(table),
        "}",
    ]


def _count_lines(table: TextTable, widths: list[ColumnWidth]) -> int:
    """About how many lines a table's rows take, with their wrapped cells."""
    n_lines = 0
    for row in table.rows:
        cells = [row] if isinstance(row, str) else row
        n_lines += max(_lines_of_cell(cell, width) for cell, width in zip(cells, widths, strict=False))
    return n_lines


def _lines_of_cell(text: str, width: ColumnWidth) -> int:
    if not width.wraps:
        return 1 if plain(text).strip() else 0
    # An em holds two letters, and the padding takes the room of three.
    letters = max(1, int(2 * width.ems) - 3)
    return len(textwrap.wrap(plain(text), letters))


def _head(table: TextTable, widths: list[ColumnWidth]) -> list[str]:
    lines = [r"\toprule"]
    if table.spanners:
        lines.append(_spanner_row(table))
    cells = []
    for column, (text, width) in enumerate(zip(table.header, widths, strict=True)):
        if width.wraps:
            cells.append(_wrapped_cell(text, width, flush_left=table.holds_names(column), anchor="b"))
        else:
            cells.append(_latex(text))
    return [*lines, _joined(cells), r"\midrule"]


def _spanner_row(table: TextTable) -> str:
    """The headings above the header, each with a rule under its columns."""
    cells = []
    rules = ""
    first_column = 1
    for text, n_columns in table.spanners:
        cells.append(rf"\multicolumn{{{n_columns}}}{{c}}{{{_latex(text)}}}")
        if text:
            rules += rf"\cmidrule(lr){{{first_column}-{first_column + n_columns - 1}}}"
        first_column += n_columns
    return _joined(cells) + rules


def _body_row(table: TextTable, row: list[str] | str, widths: list[ColumnWidth]) -> str:
    if isinstance(row, str):
        # The star keeps a subheading on the page of its first row.
        return rf"\addlinespace\multicolumn{{{len(widths)}}}{{l}}{{\textbf{{{_latex(row)}}}}} \\*"
    cells = []
    for column, (text, width) in enumerate(zip(row, widths, strict=True)):
        if width.wraps and table.holds_names(column):
            cells.append(_wrapped_cell(text, width, flush_left=True, anchor="t"))
        else:
            cells.append(_latex(text))
    return _joined(cells)


def _wrapped_cell(text: str, width: ColumnWidth, flush_left: bool, anchor: str) -> str:
    """`anchor` says which of the cell's lines is level with the row: t for the top one, b for the bottom one."""
    side = r"\raggedright" if flush_left else r"\raggedleft"
    return rf"\parbox[{anchor}]{{{width.ems - _CELL_MARGINS:.1f}em}}{{{side}\strut {_latex(text)}\strut}}"


def _joined(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex(text: str) -> str:
    parts = []
    for span in spans(text):
        if span.style == "mention":
            table_or_figure = span.text.split()[0]
            parts.append(rf"{table_or_figure}~\ref{{{_label(span.text)}}}")
        elif span.style == "code":
            with_straight_quotes = re.sub("''|``", r"\\symbol{34}", _escaped(span.text))
            parts.append(rf"\texttt{{{with_straight_quotes}}}")
        elif span.style == "italic":
            parts.append(rf"\textit{{{_with_minus_signs(_escaped(span.text))}}}")
        else:
            parts.append(_with_minus_signs(_escaped(span.text)))
    return "".join(parts)


def _escaped(text: str) -> str:
    escaped = "".join(map(_escaped_character, unicodedata.normalize("NFC", text)))
    # LaTeX would join two hyphens into a dash, and two commas into a low quotation mark.
    escaped = re.sub(r"(?<=-)(?=-)|(?<=,)(?=,)", "{}", escaped)
    # A quotation mark at the start of a word is an opening one.
    return re.sub(r"(^|[ (])''(?=[^ )])", r"\1``", escaped)


def _escaped_character(char: str) -> str:
    if char in "#$%&_{}":
        return "\\" + char
    if char in "[]*":
        # After \\ or \item, these would be taken as arguments.
        return "{" + char + "}"
    if char in _GREEK_LETTERS:
        name = unicodedata.name(char).split()[-1].lower()
        name = name.replace("lamda", "lambda")  # Unicode's spelling differs from LaTeX's
        return rf"\(\{name}\)"
    return _SIGNS.get(char, char)


def _with_minus_signs(escaped: str) -> str:
    """A hyphen that starts a number becomes a minus sign. One inside a name, as in 2.0-6, stays."""
    return re.sub(r"(?<![\w.)-])-(?=\.?\d)", "$-$", escaped)
