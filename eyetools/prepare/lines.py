"""Lines on the screen: wrapping plain texts, and the columns that describe lines."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..corpus import LAYOUT, SHOWN_KEYS, Corpus, Text, WordLookup, layout_column, time_order, trial_keys
from ..io import look_up, with_added
from ..messages import InputError, spell, whole_number

LOW_CONFIDENCE = 0.8  # a fixation's line is doubtful if its line_confidence is below this


def wrap(words: Sequence[str], width: int) -> tuple[int, ...]:
    """Each word's line, from 1, when a line holds at most `width` letters and spaces. A longer word has its own line.

    >>> wrap(["Owls", "hunt", "at", "night."], 9)
    (1, 1, 2, 2)
    """
    space = 1 if Text(tuple(words)).spaced else 0
    widths = [len(unicodedata.normalize("NFC", word)) + space for word in words]
    # The space after a line's last word takes no room.
    return fill_lines(widths, width + space)


def fill_lines(widths: Iterable[int], room: int) -> tuple[int, ...]:
    """The line, from 1, of each word of these widths, when a line takes as many words as fit into `room`."""
    lines: list[int] = []
    line = 1
    used = 0
    for width in widths:
        if lines and used + width > room:
            line += 1
            used = 0
        used += width
        lines.append(line)
    return tuple(lines)


def fixed_width(word: str) -> int:
    """A word's width in a fixed-width font, where an accent takes no room and a Chinese character twice as much.

    >>> fixed_width("cafe\\u0301"), fixed_width("捕食")
    (4, 4)
    """
    inked = [char for char in word if unicodedata.category(char) not in ("Mn", "Cf")]
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in inked)


def is_right_to_left(words: Iterable[str]) -> bool:
    """Whether most of the letters are of a script such as Hebrew or Arabic.

    >>> is_right_to_left(['"שלום",', "Ada"]), is_right_to_left(["Owls", "hunt."])
    (True, False)
    """
    directions = Counter(map(unicodedata.bidirectional, "".join(words)))
    return directions["R"] + directions["AL"] > directions["L"]


def with_wrapped_lines(corpus: Corpus, width: int | None) -> Corpus:
    """The corpus with a `line` for the words of each text that has none. An earlier wrapping gives way."""
    if width is None:
        return corpus
    width = whole_number(spell("line_width"), width, 1)
    lookup = WordLookup(corpus.words)
    lines = layout_column(corpus.words, "line").copy()
    texts = [lookup.rows_of(number) for number in range(len(lookup.text_ids))]
    was_wrapped = corpus.record.get("wrapped_texts") == len(texts)
    if not was_wrapped:
        texts = [rows for rows in texts if np.isnan(lines[rows]).any()]
    if not texts:
        raise InputError(f"The source has its own lines or boxes, so {spell('line_width')} cannot apply. Leave it out.")
    spellings = corpus.words["word"].to_numpy()
    for rows in texts:
        lines[rows] = wrap(spellings[rows], width)

    wrapped = pd.DataFrame({"line": lines.astype("int64")})
    if "line_eyetools" in corpus.words:
        words = corpus.words.assign(line_eyetools=wrapped["line"])
    elif has_lines(corpus):
        words = corpus.words.assign(line=wrapped["line"])
    else:
        words = with_added(corpus.words, wrapped)
    return replace(corpus, words=words, record=corpus.record | {"line_width": width, "wrapped_texts": len(texts)})


def has_lines(corpus: Corpus) -> bool:
    """Whether the line of any word is known."""
    return not np.isnan(layout_column(corpus.words, "line")).all()


def in_trial_layout(corpus: Corpus, table: pd.DataFrame) -> pd.DataFrame:
    """A table that holds the words' columns, with each row's `line` and box as they were in that row's trial.

    The column `other_layouts` is dropped. A table without readers keeps each text's first layout.
    """
    if "other_layouts" not in corpus.words:
        return table
    table = table.drop(columns="other_layouts", errors="ignore")
    if "word_index" not in table or "reader_id" not in table:
        return table
    shown = _shown_to(corpus, table, corpus.shown_words())
    shown["line"] = shown["line"].astype("Int64")
    columns = {}
    for name in LAYOUT:
        if f"{name}_eyetools" in corpus.words:
            columns[f"{name}_eyetools"] = shown[name]
        elif name in corpus.words:
            columns[name] = shown[name]
    return table.assign(**columns)


def line_edges(corpus: Corpus, table: pd.DataFrame) -> pd.DataFrame:
    """`is_line_first` and `is_line_last` of each row's word, in that row's trial. No columns if lines are unknown."""
    if not has_lines(corpus):
        return table[[]]
    shown = corpus.shown_words()
    lines = shown["line"]
    by_layout = shown.groupby(["text_id", "layout_index"], sort=False)["line"]
    shown["is_line_first"] = (lines != by_layout.shift(1)).astype("boolean").mask(lines.isna())
    shown["is_line_last"] = (lines != by_layout.shift(-1)).astype("boolean").mask(lines.isna())
    edges = _shown_to(corpus, table, shown)[["is_line_first", "is_line_last"]]
    if edges.isna().any(axis=None):
        return edges
    return edges.astype("bool")


def fixation_lines(corpus: Corpus) -> pd.DataFrame:
    """Each fixation's `line`, `line_change_in` and `line_change_out`. No columns if lines are unknown.

    Like `nscd`, a change runs between fixations on the text, and is missing at a trial's ends and off the text.
    A fixation off the text has a `line` only if it was assigned one from its x and y.
    """
    fixations = corpus.require_fixations("Finding the fixations' lines")
    if not has_lines(corpus):
        return fixations[[]]
    lines = _shown_to(corpus, fixations, corpus.shown_words())["line"]
    order, trials = time_order(fixations)
    on_text = lines.notna().to_numpy()[order]
    by_trial = lines.iloc[order[on_text]].groupby(trials[on_text])
    if "line_confidence" in fixations:
        lines = lines.fillna(pd.Series(layout_column(fixations, "line"), index=fixations.index))
    changes = {"line": lines, "line_change_in": by_trial.diff(), "line_change_out": -by_trial.diff(-1)}
    return pd.DataFrame(changes).reindex(fixations.index).astype("Int64")


def _shown_to(corpus: Corpus, table: pd.DataFrame, shown: pd.DataFrame) -> pd.DataFrame:
    """For each row of `table`, its word's row of `shown` in the layout that its reader saw."""
    keys = table[["text_id", "word_index"]].assign(layout_index=1)
    fixations = corpus.fixations
    if fixations is not None and "layout_index" in fixations and "reader_id" in table:
        trials = fixations.groupby(trial_keys(fixations))[["layout_index"]].first()
        keys["layout_index"] = look_up(table, trials)["layout_index"]
    return look_up(keys, shown.set_index(SHOWN_KEYS))
