"""The signs with which a lab marks the regions in its texts, as in `The man| saw it| there.`"""

import re

import numpy as np
import pandas as pd

from ..corpus import WordLookup
from ..io import make_room
from ..messages import InputError, note, spell, tell
from .table import Table

_BRACKETS = ("[]", "{}", "<>", "()")
# These are hardly ever prose. The other signs count only at a word's edge, and in a tenth of the texts.
_SURE_SIGNS = "|^¦"
_ANY_SIGN = r"[|^¦/\\*#@~_§\[{]"
# Each alternative captures the sign: anywhere, at a word's start, at its end, and between two words.
_LIKELY_MARKER = re.compile(r"([|^¦])|^([/\\*#@~_§\[{])|([/\\*#@~_§])[.,;:?!]?$|\w([#*~])\w")


def split_text(text: str, marker: str | None) -> list[str]:
    """A text's words. A region's marker is no word of its own, and parts the two words that it stands between.

    >>> split_text("The man | saw it|there|.", "|")
    ['The', 'man', '|saw', 'it', '|there|.']
    """
    if not marker:
        return text.split()
    sign = _pattern_of(marker)
    # A sign between spaces joins the next word.
    text = re.sub(rf"(?<!\S)((?:{sign}\s*)+)(?=\S)", lambda run: "".join(run[1].split()), text)
    # A sign in place of a space begins a new word.
    text = re.sub(rf"(?<=[\w.,;:?!])((?:{sign})+)(?=\w)", r" \1", text)
    # A sign at the end joins the last word.
    text = re.sub(rf"\s+((?:{sign})+)\s*$", r"\1", text)
    return text.split()


def without_marker(text: str, marker: str | None) -> str:
    """A text as it was shown, with every other character in its place."""
    return re.sub(_pattern_of(marker), "", text) if marker else text


def _pattern_of(marker: str) -> str:
    """A pattern for one sign. Of a pair of brackets, it matches either."""
    return f"[{re.escape(marker)}]" if marker in _BRACKETS else f"(?:{re.escape(marker)})"


def with_marked_regions(table: Table, marker: str | None) -> Table:
    """The words without the marker, and with their `region`, counted from 1 in each text."""
    if marker is None:
        _note_likely_markers(table)
        return table
    if not isinstance(marker, str) or not re.fullmatch(r"(?:[^\w\s]|_)+", marker):
        raise InputError(f"{spell('region_marker')} takes a sign, such as | or ^, and not {marker!r}.")
    sign, lookup = _pattern_of(marker), WordLookup(table.frame)
    words, texts = table.frame["word"].iloc[lookup.order], lookup.text_of_row[lookup.order]
    if not words.str.count(sign).any():
        raise InputError(f"{spell('region_marker', marker)}: no text in {table.label} has that sign.")
    regions = _regions(words, texts, marker).clip(lower=1).astype("int64")

    counts = regions.groupby(texts).max()
    spread = f"{counts.min()} to {counts.max()}" if counts.min() < counts.max() else f"{counts.max()}"
    tell(f"{table.label}: removed the sign {marker}, which parts each text into {spread} region(s).")
    frame = make_room(table.frame, ["region"])
    bare_words = frame["word"].str.replace(sign, "", regex=True).str.strip()
    return table.with_frame(frame.assign(word=bare_words, region=regions)).with_facts(region_marker=marker)


def _regions(words: pd.Series, texts: np.ndarray, marker: str) -> pd.Series:
    """Each word's region, from the number of signs before it in its text. The words are in reading order."""
    sign = _pattern_of(marker)
    in_word = words.str.count(sign)
    at_word_start = words.str.extract(rf"^((?:{sign})*)", expand=False).str.count(sign)
    signs_before = in_word.groupby(texts).cumsum() - in_word + at_word_start
    if marker in _BRACKETS:
        return signs_before.groupby(texts).rank(method="dense")  # between `]` and `[` lies no region
    # An empty region keeps its number, so that regions match between conditions. But a sign that opens every marked
    # text only begins its first region.
    in_marked_text = in_word.groupby(texts).transform("any")
    return signs_before + 1 - signs_before[in_marked_text].min()


def _note_likely_markers(table: Table) -> None:
    words, text_ids = table.frame["word"], table.frame["text_id"]
    marked = words[words.str.contains(_ANY_SIGN)]
    signs = pd.Series([_likely_marker(word) for word in marked], marked.index)
    for sign, texts in text_ids.loc[marked.index].groupby(signs):
        if sign in _SURE_SIGNS or texts.nunique() >= 0.1 * text_ids.nunique():
            marker = {"[": "[]", "{": "{}"}.get(sign, sign)
            note(
                f"{table.label}: {len(texts):,} word(s), such as {words[texts.index[0]]!r}, hold the sign {sign}, and "
                f"are scored with it. If it marks regions, {spell('region_marker', marker)} removes it and makes them."
            )


def _likely_marker(word: str) -> str | None:
    found = _LIKELY_MARKER.search(word)
    return found[found.lastindex or 0] if found else None
