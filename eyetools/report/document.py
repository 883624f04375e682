"""A document that can be set in any form (see render.py).

Text is a plain `str`, so that a sentence can be an f-string. A span with a style starts and ends with a Unicode
noncharacter. Unicode reserves those for a program's internal use, so nothing that a user types is taken for markup.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A `mention` names a table or a figure by its number. A `source` is an entry for the references, and is not shown.
Style = Literal["ordinary", "italic", "code", "mention", "source"]

_START_MARKS: dict[Style, str] = {"italic": "\ufdd0", "code": "\ufdd1", "mention": "\ufdd2", "source": "\ufdd3"}
_STYLE_OF_MARK = {mark: style for style, mark in _START_MARKS.items()}
_END_MARK = "\ufdd4"
# A start mark and the text up to the end mark; or else a run of text without marks.
_SPAN = re.compile("([\ufdd0-\ufdd3])([^\ufdd0-\ufdd4]*)\ufdd4|([^\ufdd0-\ufdd4]+)")
# Line breaks would end a table's row, and XML forbids most of the rest.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")

# In inches: the width of a page's text, and the height of the tallest figure that need not shrink.
PAGE_WIDTH = 6.5
PICTURE_HEIGHT = 7.6
# In ems.
_LETTER_WIDTH = 0.5
_CELL_PADDING = 1.1


@dataclass(frozen=True)
class Heading:
    """The title of a section, or at level 2 of a subsection."""

    text: str
    level: int = 1


@dataclass(frozen=True)
class Paragraph:
    """Running text. `anchor` is its id in HTML."""

    text: str
    warning: bool = False
    anchor: str = ""


@dataclass(frozen=True)
class Items:
    """A list under a title."""

    title: str
    items: Sequence[str]
    kind: Literal["notes", "warnings", "references"] = "notes"


@dataclass(frozen=True)
class Facts:
    """Short lines, each with a label."""

    lines: dict[str, str]


@dataclass(frozen=True)
class TextTable:
    """Cells of text.

    Attributes
    ----------
    rows
        Lists of cells. A `str` in place of a row is a subheading across the table.
    labels
        How many columns, from the left, hold names. The rest hold numbers.
    number
        Such as `Table 2`, if the text mentions it.
    spanners
        Headings above the header, each with the number of columns that it covers.
    name
        In a folder of results, the table is also written to NAME.tex.
    """

    title: str
    header: list[str]
    rows: Sequence[list[str] | str]
    labels: int = 1
    footnote: str = ""
    number: str = ""
    spanners: Sequence[tuple[str, int]] = ()
    name: str = ""

    def cell_rows(self) -> list[list[str]]:
        """The rows without the subheadings."""
        return [row for row in self.rows if not isinstance(row, str)]

    def holds_names(self, column: int) -> bool:
        """Whether a column holds names, which are set flush left. Numbers are set flush right."""
        return column < self.labels


@dataclass(frozen=True)
class Picture:
    """A figure. Word and HTML hold it; Markdown and LaTeX point to NAME.png and NAME.pdf beside them."""

    title: str
    figure: "Figure"
    name: str
    footnote: str = ""
    number: str = ""


Block = Heading | Paragraph | Items | Facts | TextTable | Picture


@dataclass
class Document:
    """A title and blocks. Empty blocks are left out."""

    title: str
    blocks: list[Block] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.blocks = [block for block in self.blocks if not _is_empty(block)]

    def sources(self) -> list[str]:
        """The works that its paragraphs and footnotes cite, in alphabetical order."""
        entries: set[str] = set()
        for block in self.blocks:
            entries.update(span.text for span in _all_spans(_running_text(block)) if span.style == "source")
        return sorted(entries, key=str.casefold)


def _is_empty(block: Block) -> bool:
    match block:
        case Heading() | Paragraph():
            return not block.text
        case Items():
            return not block.items
        case Facts():
            return not block.lines
        case TextTable():
            return not block.rows
        case Picture():
            return False


def _running_text(block: Block) -> str:
    """The part of a block that may cite a work."""
    match block:
        case Heading() | Paragraph():
            return block.text
        case TextTable() | Picture():
            return block.footnote
        case Items() | Facts():
            return ""


def caption(block: TextTable | Picture) -> str:
    """The title after its number, for the forms that do not number tables and figures themselves."""
    if block.number:
        return f"{block.number}. {block.title}"
    return block.title


class ColumnWidth(NamedTuple):
    """A column's width in ems with its padding, and whether its text must wrap to fit."""

    ems: float
    wraps: bool


def column_widths(table: TextTable, room: float) -> list[ColumnWidth]:
    """The widths that fit a table into `room` ems.

    Long headers wrap first, and then the widest columns of names. Numbers never do.
    """
    columns = list(zip(table.header, *table.cell_rows(), strict=True))
    unwrapped = [_widest(column) for column in columns]
    if sum(unwrapped) <= room:
        return [ColumnWidth(width, wraps=False) for width in unwrapped]

    widths = [_widest([*_words_of([header]), *cells]) for header, *cells in columns]
    longest_words = [_widest(_words_of(column)) for column in columns]
    while sum(widths) > room:
        can_shrink = [column for column in range(table.labels) if widths[column] > longest_words[column]]
        if not can_shrink:
            break
        widest = max(can_shrink, key=lambda column: widths[column])
        widths[widest] -= _LETTER_WIDTH
    return [ColumnWidth(width, wraps=width < full) for width, full in zip(widths, unwrapped, strict=True)]


def _words_of(cells: Iterable[str]) -> list[str]:
    return " ".join(map(plain, cells)).split()


def _widest(texts: Iterable[str]) -> float:
    """The ems that a cell needs to hold any of these texts on one line."""
    return _CELL_PADDING + _LETTER_WIDTH * max(map(_letters_wide, texts), default=0)


def _letters_wide(text: str) -> int:
    """A Chinese character is as wide as two letters."""
    shown = plain(text)
    return len(shown) + sum(unicodedata.east_asian_width(char) in "WF" for char in shown)


def styled(style: Style, text: object) -> str:
    """Text in a style."""
    printable = _UNPRINTABLE.sub(" ", str(text))
    if style == "ordinary":
        return printable
    return _START_MARKS[style] + printable + _END_MARK


def italic(text: object) -> str:
    """Text in italics, as statistical symbols are."""
    return styled("italic", text)


def code(text: object) -> str:
    """A formula or a rule, which is shown exactly as it was typed."""
    return styled("code", text)


class Span(NamedTuple):
    """A part of a text that has one style."""

    style: Style
    text: str


def spans(text: str) -> list[Span]:
    """The parts of a text that a reader sees, which are all but its sources."""
    return [span for span in _all_spans(text) if span.style != "source"]


def _all_spans(text: str) -> Iterator[Span]:
    for mark, marked, ordinary in _SPAN.findall(text):
        yield Span(_STYLE_OF_MARK.get(mark, "ordinary"), _UNPRINTABLE.sub(" ", marked or ordinary))


def plain(text: str) -> str:
    """Text without its styles.

    >>> plain(f"{italic('p')} < .001{styled('source', 'Someone (2020).')}")
    'p < .001'
    """
    return "".join(span.text for span in spans(text))
