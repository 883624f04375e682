"""Areas that are single letters, joined into words.

The breaks between words come from a text that has those letters; or else from areas for the spaces, from gaps between
the boxes, or from the wider boxes of letters that took half of a space. `pieces` is described in pieces.py.
"""

import unicodedata
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..corpus import Corpus, Text
from ..io import as_text
from ..messages import InputError, listing, note, spell, tell
from .boxes import letter_counts
from .table import TRIAL, Table

# Fewer letters than this are too few to judge by.
FEWEST_LETTERS = 6
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
# A box that is this many letters wide has taken half of one space, or half of two.
_WITH_HALF_A_SPACE = 1.35
_WITH_TWO_HALF_SPACES = 1.82


class WordBreaks(NamedTuple):
    """Which letters begin a word, and which belong to the text at all."""

    begins_word: np.ndarray
    in_text: np.ndarray


def letter_spellings(labels: pd.Series) -> pd.Series:
    """Each label as one letter. Experiment Builder's `Ã¦` is an `æ` in the wrong encoding, and `_` may be a space."""
    labels = as_text(labels).fillna("").str.strip()
    mended = {}
    if (labels == "_").mean() > 0.05:
        mended["_"] = ""
    for label in labels[labels.str.len() > 1].unique():
        with suppress(UnicodeError):
            misread_bytes = b"".join(char.encode("latin-1" if char < "\xa0" else "cp1252") for char in label)
            mended[label] = misread_bytes.decode("utf-8")
    return labels.replace(mended) if mended else labels


def comparable(text: str) -> str:
    """A text with separate accents and straight quote marks, so that a report's letters equal the user's."""
    return unicodedata.normalize("NFKD", text).translate(_STRAIGHT_QUOTES)


def are_single(labels: pd.Series) -> bool:
    """Whether the areas are single characters."""
    step = 1 + len(labels) // 2000
    sample = letter_spellings(labels.iloc[::step])
    sample = sample[sample != ""]
    if len(sample) < FEWEST_LETTERS or sample.nunique() <= 3:
        return False
    return bool((letter_counts(sample) <= 1).mean() > 0.95)


def are_letters(labels: pd.Series, texts: Table | None) -> bool:
    """Whether the areas are to be joined. Chinese characters are, only if the words are given."""
    if not are_single(labels):
        return False
    if texts is not None:
        return not are_single(texts.frame["word"])
    return Text(tuple(letter_spellings(labels.drop_duplicates()))).spaced


def were_joined(pieces: pd.DataFrame) -> bool:
    """Whether these pieces are letters, and came from `joined`."""
    return "pitch" in pieces


def joined(areas: Table, pieces: pd.DataFrame, texts: Table | None) -> pd.DataFrame:
    """The pieces with their words' `position`, which is 0 throughout a trial whose words cannot be found.

    A letter lies from `origin` to one `pitch` further. `text_id` is that of the text, if the user gave the words.
    """
    spellings = letter_spellings(pieces["word"])
    pieces = pieces.assign(spelling=spellings, origin=pieces["start"], pitch=pieces["end"] - pieces["start"])
    trials = pieces["layout"].to_numpy()
    is_space = (spellings == "").to_numpy()
    begins_trial = np.diff(trials, prepend=-1) != 0
    begins_line = begins_trial | (pieces["line"].diff() > 0).to_numpy()
    gap_before = pieces["start"] - pieces["end"].shift()
    after_gap = (gap_before > 0.25 * pieces["pitch"].median()).to_numpy() & ~begins_line

    if texts is not None:
        breaks, text_ids = _breaks_by_texts(areas, pieces, texts)
        if texts.facts.get("given"):
            pieces = pieces.assign(text_id=text_ids)
    elif is_space.mean() > 0.02 or after_gap.mean() > 0.02:
        after_space = np.roll(is_space, 1)
        breaks = WordBreaks(~is_space & (begins_line | after_gap | after_space), np.ones(len(pieces), dtype=bool))
    else:
        breaks = _breaks_by_widths(pieces["pitch"].fillna(_square_pixels(areas)).to_numpy(), trials, begins_line)
    begins_word = breaks.begins_word
    has_words = pd.Series(breaks.in_text & begins_word).groupby(trials).transform("any").to_numpy()
    if not has_words.any():
        raise _no_words(areas, texts)
    _report_joining(areas, ~has_words & begins_trial, texts)

    # A word's area starts at the space before it, which is one letter long whether or not it has an area.
    is_space_before_word = is_space & np.roll(begins_word & ~begins_line, -1)
    begins_area = is_space_before_word | (begins_word & ~np.roll(is_space_before_word, 1))
    positions = pd.Series(begins_area).groupby(trials).cumsum().where(breaks.in_text & has_words, 0)
    if Text(tuple(spellings.unique())).spaced:
        after_unseen_space = begins_word & begins_area & ~begins_line
    else:
        after_unseen_space = np.zeros(len(pieces), dtype=bool)
    sizes = pd.Series(np.where(is_space, 1, letter_counts(spellings)))
    letters_so_far = (sizes + after_unseen_space).groupby(np.cumsum(begins_area)).cumsum()
    offsets = letters_so_far - np.maximum(sizes, 1)

    if (after_unseen_space & after_gap).any():
        pieces = _with_gaps_taken_in(pieces, after_unseen_space & after_gap)
    elif after_unseen_space.any():
        pieces = _without_half_spaces(pieces, begins_word, after_unseen_space)
    return pieces.assign(position=positions, offset=offsets.astype("float64"))


def _with_gaps_taken_in(pieces: pd.DataFrame, after_gap: np.ndarray) -> pd.DataFrame:
    """Widen the box of each word's first letter over the gap before it, which is the word's space."""
    start = pieces["start"].mask(after_gap, pieces["end"].shift())
    near_edge, far_edge = start * pieces["sign"], pieces["end"] * pieces["sign"]
    return pieces.assign(start=start, left=np.minimum(near_edge, far_edge), right=np.maximum(near_edge, far_edge))


def _without_half_spaces(pieces: pd.DataFrame, begins_word: np.ndarray, after_space: np.ndarray) -> pd.DataFrame:
    """Where the boxes at a word's edges have each taken half of a space, find the letter's own place in them."""
    start, pitch = pieces["start"], pieces["pitch"]
    ends_word = np.roll(begins_word, -1)
    at_edge = begins_word | ends_word
    usual_pitch = pitch.mask(at_edge).groupby(pieces["layout"]).transform("median")
    is_wide = pitch > _WITH_HALF_A_SPACE * usual_pitch
    if is_wide[after_space].mean() <= 0.9:
        return pieces
    # The spare width lies before a word's first letter, after its last, and on both sides of a one-letter word.
    share_before = np.select([begins_word & ends_word, begins_word], [0.5, 1], 0)
    origin = start + (pitch - usual_pitch) * share_before
    has_half_space = is_wide & at_edge
    return pieces.assign(origin=start.mask(has_half_space, origin), pitch=pitch.mask(has_half_space, usual_pitch))


def within(boxes: pd.DataFrame, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """How far into its letter each fixation lies. It is 0 where x or the box is unknown."""
    fixated = boxes.iloc[rows]
    start, end = fixated["start"].to_numpy(), fixated["end"].to_numpy()
    if were_joined(boxes):
        origin, pitch = fixated["origin"].to_numpy(), fixated["pitch"].to_numpy()
    else:
        origin, pitch = start, end - start
    along = np.clip(x * fixated["sign"].to_numpy(), start, end)
    return np.where(rows >= 0, np.nan_to_num((along - origin) / pitch), 0.0)


def _no_words(areas: Table, texts: Table | None) -> InputError:
    example = " ".join(areas.frame["word"][:8])
    if texts is not None:
        return InputError(f"{areas.label}: no trial's letters ({example} ...) spell a text of {texts.label}.")
    return InputError(
        f"{areas.label}: the interest areas are single letters ({example} ...), and nothing shows where a word ends. "
        f"Export IA_LEFT and IA_RIGHT too, or give a folder of both reports, and the texts with {spell('words')}."
    )


def _report_joining(areas: Table, begins_lost_trial: np.ndarray, texts: Table | None) -> None:
    tell(f"{areas.label}: the areas are single letters, and were joined into words.")
    names = [f"{reader} {trial}" for reader, trial in areas.frame[TRIAL][begins_lost_trial].to_numpy()]
    if names:
        cause = f"spell no text of {texts.label}" if texts else "do not show where words end"
        note(f"Left out {len(names):,} trial(s) whose letters {cause}. By reader and trial: {listing(names, 10)}.")


def _square_pixels(areas: Table) -> pd.Series:
    """Data Viewer's IA_AREA, which on one line is as good as a width."""
    areas = areas.naming(size=("IA_AREA",))
    return areas.numbers("size") if areas.has("size") else pd.Series(np.nan, areas.frame.index)


def _breaks_by_widths(widths: np.ndarray, trials: np.ndarray, begins_line: np.ndarray) -> WordBreaks:
    """The breaks in a font of fixed width, where the letters at a word's edges are wider.

    Edges come in pairs, so a letter is inside a word if an odd number of them come before it. A trial is left out
    unless they pair up throughout, and all are unless most do.
    """
    plain_widths = pd.Series(widths).where(_are_plain_widths(widths))
    by_trial = plain_widths.groupby(trials)
    usual_width = np.fmax(by_trial.ffill(), by_trial.bfill()).to_numpy()
    is_plain = plain_widths.notna().to_numpy()
    is_whole_word = widths >= _WITH_TWO_HALF_SPACES * usual_width
    n_edges = np.select([is_plain, is_whole_word], [0, 2], 1)
    # At the edge of a line, a letter need not be wider.
    ends_line = np.roll(begins_line, -1)
    n_edges = np.maximum(n_edges, begins_line.astype(int) + ends_line)

    edges_before = pd.Series(n_edges).groupby(trials).cumsum().to_numpy() - n_edges
    begins_word = edges_before % 2 == 0
    is_faulty = np.where(begins_word, n_edges == 0, (n_edges == 2) | begins_line) | np.isnan(usual_width)
    has_fault = pd.Series(is_faulty).groupby(trials).transform("any")
    words_per_letter = pd.Series(begins_word).groupby(trials).transform("mean")
    is_sound = (~has_fault & words_per_letter.between(1 / 16, 1 / 2)).to_numpy()
    if is_sound.mean() <= 0.5:
        return WordBreaks(begins_word, np.zeros(len(widths), dtype=bool))
    return WordBreaks(begins_word, is_sound)


def _are_plain_widths(widths: np.ndarray) -> np.ndarray:
    """Which boxes are one letter wide, to a pixel. A run of equal boxes between wider ones shows that width."""
    run_starts = np.flatnonzero(np.diff(widths, prepend=-1) != 0)
    run_widths = widths[run_starts]
    run_lengths = np.diff(run_starts, append=len(widths))
    narrower_neighbour = np.minimum(np.roll(run_widths, 1), np.roll(run_widths, -1))
    is_inside_word = (run_lengths > 1) & (narrower_neighbour > 1.4 * run_widths)
    plain = np.unique(run_widths[is_inside_word])
    return np.isin(widths, np.concatenate([plain - 1, plain, plain + 1]))


def _breaks_by_texts(areas: Table, pieces: pd.DataFrame, texts: Table) -> tuple[WordBreaks, pd.Series]:
    """The breaks of the text that each trial's letters begin with, and its id. A question may follow the text."""
    words_of = {}
    for text_id, text in Corpus(texts.frame).texts().items():
        words_of[text_id] = [comparable("".join(word.split())) for word in text.words]
    letters_of = {text_id: "".join(words) for text_id, words in words_of.items()}
    longest_first = sorted(letters_of, key=lambda text_id: -len(letters_of[text_id]))
    letters = [comparable(letter) for letter in pieces["spelling"].tolist()]
    named = as_text(areas.column("text_id")).tolist() if areas.has("text_id") else None

    begins_word = np.zeros(len(pieces), dtype=bool)
    in_text = np.zeros(len(pieces), dtype=bool)
    text_ids: list[str | None] = [None] * len(pieces)
    for rows in pieces.groupby("layout").indices.values():
        trial = slice(rows[0], rows[-1] + 1)
        candidates = longest_first
        if named is not None and named[rows[0]] in letters_of:
            candidates = [named[rows[0]], *longest_first]
        found = _text_at_start("".join(letters[trial]), candidates, letters_of)
        if found is None:
            continue
        sizes = np.array([len(letter) for letter in letters[trial]])
        places = np.cumsum(sizes) - sizes
        word_starts = np.cumsum([0, *map(len, words_of[found][:-1])])
        begins_word[trial] = (sizes > 0) & np.isin(places, word_starts)
        in_text[trial] = places < len(letters_of[found])
        text_ids[trial] = [found] * len(rows)
    return WordBreaks(begins_word, in_text), pd.Series(text_ids, dtype="str")


def _text_at_start(shown: str, candidates: list[str], letters_of: dict[str, str]) -> str | None:
    """The first of the texts that the letters shown begin with, and that makes up over half of them."""
    for text_id in candidates:
        letters = letters_of[text_id]
        if len(letters) > len(shown) / 2 and shown.startswith(letters):
            return text_id
    return None
