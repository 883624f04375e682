"""A document as plain text, Markdown, HTML or LaTeX, and which of them or Word a file's name asks for.

Every piece of text passes through its form's escape, so that users' names stay text.
"""

import html
import re
import textwrap
import unicodedata
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path

from tabulate import tabulate  # type: ignore[import-untyped,unused-ignore]

from ..messages import listing, note
from .document import Block, Document, Facts, Heading, Items, Paragraph, Picture, Table, column_widths, plain, spans

SUFFIXES = (".txt", ".md", ".html", ".tex", ".docx")

_TEXT_WIDTH = 110
_TYPED_SIGNS = {"−": "-", "≥": ">=", "χ²": "chi²", "∞": "Inf"}
_CSS = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 56rem; margin: 2rem auto;
  padding: 0 1rem; }
h1 { font-size: 1.5rem; }
h2 { font-size: 1.25rem; margin: 2rem 0 .5rem; }
h3 { font-size: 1.05rem; margin: 1.75rem 0 .5rem; }
h1, h2, h3, p, li, dd { overflow-wrap: anywhere; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1rem; }
dt { color: #555; }
dd { margin: 0; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; border-block: 2px solid; font-variant-numeric: tabular-nums; font-size: .925rem; }
th, td { padding: .15rem .6rem; text-align: right; vertical-align: top; white-space: nowrap; }
thead th:not(:empty), thead tr:last-child th { border-bottom: 1px solid; }
thead th[colspan] { text-align: center; }
.label { text-align: left; white-space: normal; }
.footnote, .references { font-size: .875rem; color: #444; }
.references { list-style: none; padding-left: 2em; text-indent: -2em; }
.warnings { border-left: 4px solid #d55e00; background: #fdf3ec; padding: .5rem 1rem; }
ul.warnings { padding-left: 2rem; }
img { max-width: 100%; }
@media print { tr, img { break-inside: avoid; } h2, h3 { break-after: avoid; } }
"""
_LATEX = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after \\ or \item, these would be taken as arguments
    **{
        char: rf"\(\{name}\)"
        for char, name in {"~": "sim", "×": "times", "±": "pm", "≤": "le", "≥": "ge", "∞": "infty"}.items()
    },
    **{
        char: rf"\(\{unicodedata.name(char).split()[-1].lower().replace('lamda', 'lambda')}\)"
        for char in "αβγδεζηθικλμνξπρστυφχψω"
    },
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", '"': "''", "−": "$-$", "²": r"\textsuperscript{2}"},
    "Δ": r"\(\Delta\)",
}
# What pdfLaTeX sets without further packages: Latin letters and common punctuation.
_BEYOND_PDFLATEX = re.compile(
    "[^\x00-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e–—‘’“”„†‡•…€]"
)
_LATEX_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[margin=1in]{geometry}
\usepackage{iftex}
\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\else\usepackage{fontspec}\fi
\usepackage{booktabs,longtable,graphicx,url}
\urlstyle{same}\makeatletter\g@addto@macro\UrlBreaks{\do\-}\makeatother
\emergencystretch=3em
\begin{document}
"""
_ROWS_ON_A_PAGE = 45


def write(document: Document, path: Path, standalone: bool = False) -> None:
    """Write the form that the name asks for. LaTeX is a part to `\\input`, unless it is `standalone`."""
    suffix = path.suffix.lower()
    if suffix == ".docx":
        from .word import write_word

        write_word(document, path)
        return
    forms = {".txt": as_text, ".md": as_markdown, ".html": as_html, ".tex": lambda one: as_latex(one, standalone)}
    path.write_text(forms[suffix](document).rstrip() + "\n", encoding="utf-8")


def _caption(block: Table | Picture) -> str:
    return f"{block.number}. {block.title}" if block.number else block.title


def _flat_header(table: Table) -> list[str]:
    """The header with its spanners folded in, for forms that cannot join cells."""
    above = [text for text, width in table.spanners for _ in range(width)] or [""] * len(table.header)
    return [", ".join(filter(None, pair)) for pair in zip(above, table.header, strict=True)]


def as_text(document: Document) -> str:
    """For a terminal."""
    return "\n".join([_typed(document.title), *(line for block in document.blocks for line in _text_lines(block))])


def _text_lines(block: Block) -> Iterator[str]:
    match block:
        case Heading(text) | Paragraph(text):
            yield from ["", *_wrapped(text)]
        case Facts(lines):
            for label, text in lines.items():
                lead = f"{label}: ".ljust(11)
                # Code stays on one line, so that it can be copied.
                yield from [lead + _typed(text)] if next(spans(text))[0] == "code" else _wrapped(text, lead)
        case Items(title, items):
            yield from ["", title, *(line for text in items for line in _wrapped(text, "  - "))]
        case Table():
            rows = [[_typed(cell) for cell in row] for row in block.rows if isinstance(row, list)]
            header = [_typed(cell) for cell in _flat_header(block)]
            sides = ["left" if column < block.labels else "right" for column in range(len(header))]
            laid_out = iter(tabulate([header, *rows], (), "plain", colalign=sides, disable_numparse=True).split("\n"))
            yield from ["", _typed(_caption(block)), f"  {next(laid_out)}"]
            yield from (_typed(row) if isinstance(row, str) else f"  {next(laid_out)}" for row in block.rows)
            yield from _wrapped(block.footnote, "  ")


def _typed(text: str) -> str:
    """Plain text with signs that Python can print to a pipe on Windows. Code stays as it is, so that it can be copied.

    >>> _typed("low − high, χ²(1)")
    'low - high, chi²(1)'
    """
    parts = []
    for style, part in spans(text):
        if style != "code":
            for sign, typed in _TYPED_SIGNS.items():
                part = part.replace(sign, typed)
        if style != "source":
            parts.append(part)
    return "".join(parts)


def _wrapped(text: str, lead: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(_TEXT_WIDTH, lead, " " * len(lead), break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(_typed(text))


def as_markdown(document: Document) -> str:
    """With pipe tables, as GitHub, Quarto and R Markdown read them."""
    return "\n\n".join(filter(None, [f"**{_markdown(document.title)}**", *map(_markdown_block, document.blocks)]))


def _markdown_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * (level + 1)} {_markdown(text)}"
        case Paragraph(text, warning):
            return f"**{_markdown(text)}**" if warning else _markdown(text)
        case Facts(lines):
            return "\n".join(f"- {label}: {_markdown(text)}" for label, text in lines.items())
        case Items(title, items):
            return f"**{title}**\n\n" + "\n".join(f"- {_markdown(text)}" for text in items)
        case Table():
            header = [_markdown(cell) for cell in _flat_header(block)]
            rows = [[f"**{_markdown(row)}**"] if isinstance(row, str) else [*map(_markdown, row)] for row in block.rows]
            sides = ["left" if column < block.labels else "right" for column in range(len(header))]
            body = tabulate(rows, header, "pipe", colalign=sides, disable_numparse=True)
        case Picture():
            body = f"![]({block.name}.png)"
    return "\n\n".join(filter(None, [f"**{_markdown(_caption(block))}**", body, _markdown(block.footnote)]))


def _markdown(text: str) -> str:
    parts = [(style, re.sub(r"([\\`*_\[\]<>|~^$&#@])", r"\\\1", part)) for style, part in spans(text)]
    return "".join(f"*{part}*" if style == "italic" else part for style, part in parts if style != "source").strip()


def as_html(document: Document) -> str:
    """One page, which loads nothing."""
    head = (
        '<meta charset="utf-8">\n<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{html.escape(plain(document.title))}</title>\n<style>{_CSS}</style>"
    )
    body = "\n".join([f"<h1>{_html(document.title)}</h1>", *map(_html_block, document.blocks)])
    return f'<!doctype html>\n<html lang="en">\n<head>\n{head}\n</head>\n<body>\n{body}\n</body>\n</html>'


def _html_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"<h{level + 1}>{_html(text)}</h{level + 1}>"
        case Paragraph(text, warning, anchor):
            attributes = ' class="warnings"' * warning + f' id="{anchor}"' * bool(anchor)
            return f"<p{attributes}>{_html(text)}</p>"
        case Facts(lines):
            return (
                "<dl>\n" + "".join(f"<dt>{one}</dt><dd>{_html(text)}</dd>\n" for one, text in lines.items()) + "</dl>"
            )
        case Items(title, items, kind):
            entries = "".join(f"<li>{_html(text)}</li>\n" for text in items)
            return f'<h2>{title}</h2>\n<ul class="{kind}">\n{entries}</ul>'
        case Table():
            above = "".join(f'<th colspan="{width}">{_html(text)}</th>' for text, width in block.spanners)
            head = f"<tr>{above}</tr>\n" * bool(above) + _html_row(block, block.header, "th")
            rows = "".join(_html_row(block, row, "td") for row in block.rows)
            body = f'<div class="scroll"><table>\n<thead>\n{head}</thead>\n<tbody>\n{rows}</tbody>\n</table></div>'
        case Picture():
            from ..style import figure_bytes

            png, width = b64encode(figure_bytes(block.figure)).decode(), round(block.figure.get_figwidth() * 115)
            body = f'<img alt="{html.escape(plain(block.title))}" width="{width}" src="data:image/png;base64,{png}">'
    footnote = f'\n<p class="footnote">{_html(block.footnote)}</p>' * bool(block.footnote)
    return f"<h3>{_html(_caption(block))}</h3>\n{body}{footnote}"


def _html_row(table: Table, row: list[str] | str, tag: str) -> str:
    if isinstance(row, str):
        return f'<tr><th class="label" colspan="{len(table.header)}">{_html(row)}</th></tr>\n'
    opening = [f'<{tag} class="label">' if column < table.labels else f"<{tag}>" for column in range(len(row))]
    return (
        "<tr>" + "".join(f"{start}{_html(cell)}</{tag}>" for start, cell in zip(opening, row, strict=True)) + "</tr>\n"
    )


def _html(text: str) -> str:
    forms = {"italic": "<i>{}</i>", "code": "<code>{}</code>", "source": ""}
    return "".join(forms.get(style, "{}").format(html.escape(part)) for style, part in spans(text))


def as_latex(document: Document, standalone: bool = False) -> str:
    """A whole article, or a part to `\\input` whose first line names the packages that it needs."""
    room = 52 if standalone else 43  # the line's width in ems of the tables' font; 43 is LaTeX's default page
    body = "\n\n".join(_latex_block(block, room) for block in document.blocks)
    if standalone:
        text = f"{_LATEX_PREAMBLE}\\section*{{{_latex(document.title)}}}\n\n{body}\n\n\\end{{document}}"
    else:
        signs = {"booktabs": r"\toprule", "longtable": "{longtable}", "graphicx": r"\includegraphics", "url": r"\url{"}
        text = f"% Needs \\usepackage{{{','.join(name for name, sign in signs.items() if sign in body)}}}.\n{body}"
    if foreign := sorted(set(_BEYOND_PDFLATEX.findall(text))):
        advice = f"pdfLaTeX cannot set {listing(foreign)}. Compile with LuaLaTeX or XeLaTeX, and a font that has them."
        note(advice)
        return f"% {advice}\n{text}"
    return text


def _latex_block(block: Block, room: float) -> str:
    match block:
        case Heading(text, level):
            return f"\\{'sub' * level}section*{{{_latex(text)}}}"
        case Paragraph(text, warning):
            return f"\\textbf{{{_latex(text)}}}" if warning else _latex(text)
        case Facts(lines):
            return "\n".join(f"\\noindent {label}: {_latex(text)}\\par" for label, text in lines.items())
        case Items(title, items, "references"):
            linked = (re.fullmatch(r"(.*?)(https://[\w./-]+)?", text).groups("") for text in items)  # type: ignore[union-attr]
            entries = [_latex(text) + f"\\url{{{link}}}" * bool(link) for text, link in linked]
            return f"\\clearpage\n\\subsection*{{{title}}}\n" + "\n".join(
                f"\\noindent\\hangindent=2em {one}\\par" for one in entries
            )
        case Items(title, items):
            entries = [f"\\item {_latex(text)}" for text in items]
            return "\n".join([f"\\subsection*{{{title}}}", r"\begin{itemize}", *entries, r"\end{itemize}"])
    caption = f"\\caption{{{_latex(block.title)}}}" + f"\\label{{{_latex_label(block.number)}}}" * bool(block.number)
    footnote = [rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize\raggedright {_latex(block.footnote)}}}"]
    footnote *= bool(block.footnote)
    if isinstance(block, Picture):
        size = rf"width={min(block.figure.get_figwidth() / 6.5, 1):.2f}\linewidth,height=0.8\textheight,keepaspectratio"
        picture = rf"\includegraphics[{size}]{{{block.name}.pdf}}"
        return "\n".join([r"\begin{figure}[htbp]", r"\centering", caption, picture, *footnote, r"\end{figure}"])
    columns = "l" * block.labels + "r" * (len(block.header) - block.labels)
    head, rows = _latex_rows(block, room)
    small = r"\footnotesize\setlength{\tabcolsep}{0.45em}"
    if _lines_of(block, room) <= _ROWS_ON_A_PAGE:
        table = [rf"\begin{{tabular}}{{{columns}}}", *head, *rows, r"\bottomrule", r"\end{tabular}"]
        parts = [r"\begin{table}[htbp]", r"\centering", caption, r"\smallskip" + small, *table, *footnote]
        return "\n".join([*parts, r"\end{table}"])
    ends = [r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot"]
    table = [rf"\begin{{longtable}}{{{columns}}}", caption + r"\\", *head, *ends, *rows, r"\end{longtable}"]
    return "\n".join(
        [r"\clearpage{\setlength{\LTpost}{0pt}\setlength{\parindent}{0pt}" + small, *table, *footnote, "}"]
    )


def _lines_of(table: Table, room: float) -> int:
    """About how many lines a table's rows take, with their wrapped cells."""
    letters = [max(1, int(2 * width) - 3) if wraps else 1000 for width, wraps in column_widths(table, room)]
    rows = ([row] if isinstance(row, str) else row for row in table.rows)
    return sum(max(len(textwrap.wrap(plain(cell), n)) for cell, n in zip(row, letters, strict=False)) for row in rows)


def _latex_rows(table: Table, room: float) -> tuple[list[str], list[str]]:
    widths = column_widths(table, room)

    def line(row: list[str] | str, anchor: str = "t") -> str:
        if isinstance(row, str):
            return rf"\addlinespace\multicolumn{{{len(widths)}}}{{l}}{{\textbf{{{_latex(row)}}}}} \\*"
        cells = [_latex(cell) for cell in row]
        for column, (width, wraps) in enumerate(widths):
            if wraps and (column < table.labels or row is table.header):
                side = "raggedright" if column < table.labels else "raggedleft"
                cells[column] = rf"\parbox[{anchor}]{{{width - 0.9:.1f}em}}{{\{side}\strut {cells[column]}\strut}}"
        return " & ".join(cells) + r" \\"

    above, rules, start = [], "", 1
    for text, width in table.spanners:
        above.append(rf"\multicolumn{{{width}}}{{c}}{{{_latex(text)}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + width - 1}}}" * bool(text)
        start += width
    spanners = [" & ".join(above) + r" \\" + rules] * bool(above)
    return [r"\toprule", *spanners, line(table.header, "b"), r"\midrule"], [line(row) for row in table.rows]


def _latex_label(number: str) -> str:
    return f"eyetools-{number.lower().replace(' ', '-')}"


def _latex(text: str) -> str:
    parts = []
    for style, part in spans(text):
        escaped = "".join(_LATEX.get(char, char) for char in unicodedata.normalize("NFC", part))
        escaped = re.sub(r"(^|[ (])''(?=[^ )])", r"\1``", re.sub(r"(?<=-)(?=-)|(?<=,)(?=,)", "{}", escaped))
        if style == "mention":
            parts.append(f"{part.split()[0]}~\\ref{{{_latex_label(part)}}}")
        elif style == "code":
            parts.append("\\texttt{" + re.sub("''|``", r"\\symbol{34}", escaped) + "}")
        elif style != "source":
            escaped = re.sub(r"(?<![\w.)-])-(?=\.?\d)", "$-$", escaped)
            parts.append(f"\\textit{{{escaped}}}" if style else escaped)
    return "".join(parts)
