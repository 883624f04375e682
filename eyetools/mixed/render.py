"""A result as plain text, JSON, Markdown, LaTeX or HTML. In each, the user's names stay text."""

import json
import re
import textwrap
import unicodedata
from base64 import b64encode
from typing import Any

from . import layout
from .frames import Result
from .methods import feature_notes, methods_paragraph, references

_WIDTH = 110
_LATEX = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after \\ or \item, these would be taken as arguments
    "\\": r"\textbackslash{}",
    "~": r"\(\sim\)",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "''",
}


def as_json(result: Result) -> str:
    """Every number in full."""
    return json.dumps(result, indent=2, default=str)


def as_text(result: Result) -> str:
    """For a terminal. The warnings come last, where the eye lands."""
    lines = [layout.title(result)]
    for label, text in layout.facts(result):
        lines += [f"Formula:   {text}"] if label == "Formula" else _wrap(text, f"{label}:".ljust(11))
    for table in layout.tables(result):
        lines += ["", table.title, *_aligned(table), *_wrap(table.footnote, "  ")]
    if result["messages"]:
        lines += ["", "Warnings", *(line for text in result["messages"] for line in _wrap(text, "  - "))]
    return "\n".join(lines)


def as_markdown(result: Result) -> str:
    """Pipe tables, as GitHub, Quarto and R Markdown read them."""
    return _fill("tables.md", result, finalize=_markdown)


def as_latex(result: Result) -> str:
    """Tables to `\\input` in a document that loads booktabs."""
    delimiters = {"block": ("((*", "*))"), "variable": ("(((", ")))"), "comment": ("((=", "=))")}
    syntax = {
        f"{k}_{end}_string": s for k, pair in delimiters.items() for end, s in zip(("start", "end"), pair, strict=True)
    }
    return _fill("tables.tex", result, {}, finalize=_latex, **syntax)


def as_html(result: Result, pictures: dict[str, bytes]) -> str:
    """The report: one file, which loads nothing. `pictures` are PNG files by their descriptions."""
    extras = {
        "pictures": {name: b64encode(png).decode() for name, png in pictures.items()},
        "methods": methods_paragraph(result),
        "references": references(result),
        "feature_notes": feature_notes(result),
    }
    return _fill("report.html", result, extras, autoescape=True)


def _fill(template: str, result: Result, extras: dict[str, Any] | None = None, **options: Any) -> str:
    import jinja2

    loader = jinja2.PackageLoader(__package__)
    environment = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True, **options
    )
    return environment.get_template(template).render(
        title=layout.title(result),
        verdict=layout.verdict(result),
        facts=layout.facts(result),
        tables=layout.tables(result),
        result=result,
        **(extras or {}),
    )


def _markdown(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|~^$&#@])", r"\\\1", " ".join(str(value).split()))


def _latex(value: object) -> str:
    text = "".join(_LATEX.get(char, char) for char in " ".join(str(value).split()))
    text = re.sub(r"(^|[ (])''(?=[^ )])", r"\1``", text)
    return re.sub(r"(?<![\w.)-])-(?=\d)", "$-$", text).replace("--", "-{}-")


def _wrap(text: str, lead: str) -> list[str]:
    indents = {"initial_indent": lead, "subsequent_indent": " " * len(lead)}
    return textwrap.TextWrapper(_WIDTH, **indents, break_long_words=False, break_on_hyphens=False).wrap(text)  # type: ignore[arg-type]


def _columns(text: str) -> int:
    return sum(0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def _aligned(table: layout.Table) -> list[str]:
    rows = [table.header, *table.rows]
    widths = [max(map(_columns, column)) for column in zip(*rows, strict=True)]

    def pad(position: int, cell: str) -> str:
        gap = " " * (widths[position] - _columns(cell))
        return cell + gap if position < table.labels else gap + cell

    return [("  " + "  ".join(pad(position, cell) for position, cell in enumerate(row))).rstrip() for row in rows]
