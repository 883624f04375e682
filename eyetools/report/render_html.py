"""A document as one HTML page, which loads nothing. Users' names are escaped, so that they stay text."""

import html
from base64 import b64encode

from .document import Block, Document, Facts, Heading, Items, Paragraph, Picture, TextTable, caption, plain, spans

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
_PIXELS_PER_INCH = 115


def as_html(document: Document) -> str:
    """The page, with its style and its figures inside it."""
    lines = [
        "<!doctype html>",
        '<html lang="en">',
        "<head>",
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{html.escape(plain(document.title))}</title>",
        f"<style>{_CSS}</style>",
        "</head>",
        "<body>",
        f"<h1>{_html(document.title)}</h1>",
    ]
    for block in document.blocks:
        lines += _block(block)
    lines += ["</body>", "</html>"]
    return "\n".join(lines)


def _block(block: Block) -> list[str]:
    match block:
        case Heading(text, level):
            return [f"<h{level + 1}>{_html(text)}</h{level + 1}>"]
        case Paragraph():
            return [_paragraph(block)]
        case Facts(lines):
            entries = [f"<dt>{label}</dt><dd>{_html(text)}</dd>" for label, text in lines.items()]
            return ["<dl>", *entries, "</dl>"]
        case Items(title, items, kind):
            entries = [f"<li>{_html(text)}</li>" for text in items]
            return [f"<h2>{title}</h2>", f'<ul class="{kind}">', *entries, "</ul>"]
        case TextTable():
            return _captioned(block, _table(block))
        case Picture():
            return _captioned(block, [_image(block)])


def _paragraph(paragraph: Paragraph) -> str:
    attributes = ""
    if paragraph.warning:
        attributes += ' class="warnings"'
    if paragraph.anchor:
        attributes += f' id="{paragraph.anchor}"'
    return f"<p{attributes}>{_html(paragraph.text)}</p>"


def _captioned(block: TextTable | Picture, body: list[str]) -> list[str]:
    lines = [f"<h3>{_html(caption(block))}</h3>", *body]
    if block.footnote:
        lines.append(f'<p class="footnote">{_html(block.footnote)}</p>')
    return lines


def _table(table: TextTable) -> list[str]:
    lines = ['<div class="scroll"><table>', "<thead>"]
    if table.spanners:
        spanners = "".join(f'<th colspan="{width}">{_html(text)}</th>' for text, width in table.spanners)
        lines.append(f"<tr>{spanners}</tr>")
    lines += [_row(table, table.header, "th"), "</thead>", "<tbody>"]
    for row in table.rows:
        if isinstance(row, str):
            lines.append(f'<tr><th class="label" colspan="{len(table.header)}">{_html(row)}</th></tr>')
        else:
            lines.append(_row(table, row, "td"))
    lines += ["</tbody>", "</table></div>"]
    return lines


def _row(table: TextTable, row: list[str], tag: str) -> str:
    cells = ""
    for column, text in enumerate(row):
        attributes = ' class="label"' if table.holds_names(column) else ""
        cells += f"<{tag}{attributes}>{_html(text)}</{tag}>"
    return f"<tr>{cells}</tr>"


def _image(picture: Picture) -> str:
    from ..style import figure_bytes  # it loads matplotlib

    png = b64encode(figure_bytes(picture.figure)).decode()
    width = round(picture.figure.get_figwidth() * _PIXELS_PER_INCH)
    return f'<img alt="{html.escape(plain(picture.title))}" width="{width}" src="data:image/png;base64,{png}">'


def _html(text: str) -> str:
    parts = []
    for span in spans(text):
        escaped = html.escape(span.text)
        if span.style == "italic":
            parts.append(f"<i>{escaped}</i>")
        elif span.style == "code":
            parts.append(f"<code>{escaped}</code>")
        else:
            parts.append(escaped)
    return "".join(parts)
