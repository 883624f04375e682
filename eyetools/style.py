"""What every figure shares: its look, fonts for any script, and saving. None uses pyplot, which has global state."""

import textwrap
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from .io import FIGURE_SUFFIXES, check_output, replacing
from .messages import listing, note

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#666666"

_STYLE: Any = {
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, "#CC79A7", "#56B4E9"]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "eyetools",
    "text.parse_math": False,  # `$5 or $6` is a sentence, not mathematics
    "text.usetex": False,
}
# Without a date, the same figure gives the same file.
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def drawing(width: float = 6.5, height: float = 4) -> Iterator[Figure]:
    """Yield a figure, its size in inches. Draw inside the block, where the style applies.

    Afterwards, every text gets installed fonts for the characters that its own font lacks, such as Chinese ones.

    >>> with drawing(4, 3) as figure:
    ...     title = figure.subplots().set_title("$5 or $6")
    >>> title.get_parse_math()
    False
    """
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        _add_fonts(figure)


def _add_fonts(figure: Figure) -> None:
    for axes in figure.axes:
        # Tick labels are made on demand, and would otherwise be made later, outside the style.
        axes.get_xticklabels()
        axes.get_yticklabels()
    by_family: dict[str, list[Text]] = {}
    for text in figure.findobj(Text):
        by_family.setdefault(text.get_fontfamily()[0], []).append(text)
    lacking: set[str] = set()
    for family, texts in by_family.items():
        families, unknown = _covering_fonts("".join(text.get_text() for text in texts), family)
        lacking |= unknown
        if len(families) > 1:
            for text in texts:
                text.set_fontfamily(families)
    if lacking:
        note(
            f"No font on this computer has {listing(sorted(lacking))}, so the figure shows boxes in their place. "
            "Install a font for that script, such as Noto Sans CJK for Chinese, and draw the figure again."
        )


def fonts_for(text: str, family: str = "DejaVu Sans") -> list[str]:
    """Font families to draw `text` with: `family`, and then installed ones that have the characters which it lacks."""
    families, _ = _covering_fonts(text, family)
    return families


def _covering_fonts(text: str, family: str) -> tuple[list[str], set[str]]:
    """As few families as have the characters of `text`, and the characters that no font has."""
    wanted = {ord(char) for char in set(text) if char.isprintable()}
    lacking = wanted - _characters_of(findfont(FontProperties(family=[family])))
    families = [family]
    while lacking:
        installed = _installed_fonts()
        n_covered = {name: len(lacking & characters) for name, characters in installed.items()}
        if not any(n_covered.values()):
            break
        best = max(n_covered, key=lambda name: n_covered[name])
        families.append(best)
        lacking -= installed[best]
    return families, set(map(chr, lacking))


@cache
def _characters_of(file: str) -> frozenset[int]:
    return frozenset(get_font(file).get_charmap())


@cache
def _installed_fonts() -> dict[str, frozenset[int]]:
    """The characters of each family, the sans-serif ones first."""
    # matplotlib keeps a list of fonts, which lacks those that were installed since its first run.
    for file in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):
            fontManager.addfont(file)
    upright = [font for font in fontManager.ttflist if font.style == "normal" and "Last Resort" not in font.name]
    installed: dict[str, frozenset[int]] = {}
    for font in sorted(upright, key=lambda font: ("Sans" not in font.name, font.name, font.weight != 400)):
        if font.name not in installed:
            with suppress(OSError, RuntimeError):  # a font that was removed, or that FreeType cannot open
                installed[font.name] = _characters_of(font.fname)
    return installed


def drawn_widths(words: Iterable[str], families: list[str]) -> list[float]:
    """How wide each word is in these fonts, as a multiple of the size of the type."""
    font = FontProperties(family=families, size=100)
    widths = []
    with _writing():
        for word in words:
            width, _, _ = text_to_path.get_text_width_height_descent(word, font, ismath=False)
            widths.append(width / font.get_size())
    return widths


def fill(text: str, width: int) -> str:
    """Break a label into lines of about `width` Latin letters. A Chinese character is as wide as two.

    >>> fill("低频词的注视时间", 8).split()
    ['低频词的', '注视时间']
    """
    n_wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    if n_wide:
        width = width * len(text) // (len(text) + n_wide)
    return textwrap.fill(text, width)


@contextmanager
def _writing(figures: Iterable[Figure] = ()) -> Iterator[None]:
    """The style, without matplotlib's warning for each missing character: `drawing` has given one note of them all."""
    added_families = set()
    for figure in figures:
        for text in figure.findobj(Text):
            _, *added = text.get_fontfamily()
            added_families.update(added)
    style = _STYLE.copy()
    if not all(map(_is_truetype, added_families)):
        # matplotlib would embed a font with PostScript outlines, as most Chinese ones have, as if it were TrueType,
        # and that makes an invalid PDF file. Type 3 holds any outlines.
        style["pdf.fonttype"] = 3
    with matplotlib.rc_context(style), warnings.catch_warnings(action="ignore"):
        yield


def _is_truetype(family: str) -> bool:
    """OpenType gives the table `maxp` the version 1.0 for TrueType outlines, and 0.5 for PostScript ones."""
    table = get_font(findfont(FontProperties(family=[family]))).get_sfnt_table("maxp")
    return table is not None and table["version"][0] == 1


def figure_bytes(figure: Figure, kind: str = "png", dpi: int = 200) -> bytes:
    """A figure as the content of a png, svg or pdf file. The same figure gives the same bytes."""
    buffer = BytesIO()
    with _writing([figure]):
        figure.savefig(buffer, format=kind, dpi=dpi, metadata=_UNDATED.get(kind))
    return buffer.getvalue()


def pages_bytes(figures: Sequence[Figure]) -> bytes:
    """The content of a PDF file with a page for each figure."""
    from matplotlib.backends.backend_pdf import PdfPages  # slow to import

    buffer = BytesIO()
    with _writing(figures), PdfPages(buffer, metadata=_UNDATED["pdf"]) as file:
        for figure in figures:
            file.savefig(figure)
    return buffer.getvalue()


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write a figure, whole or not at all, in the format its name asks for."""
    check_output(path, suffixes=FIGURE_SUFFIXES)
    with replacing(path) as scratch:
        scratch.write_bytes(figure_bytes(figure, scratch.suffix.lower().removeprefix(".")))
