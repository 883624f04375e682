"""Areas that are single letters, joined into words.

The breaks between words come from a text that has those letters; or else from areas for the spaces, from gaps between
the boxes, or from the wider boxes of letters that took half of a space.
"""

import unicodedata
from contextlib import suppress

import numpy as np
import pandas as pd

from ..corpus import Corpus, Text
from ..io import as_text
from ..messages import InputError, listing, note, spell, tell
from .boxes import letter_counts
from .table import Table

TRIAL = ["reader_id", "trial_id"]
_FEWEST_LETTERS = 6
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
_WIDE, _TWICE_AS_WIDE = 1.35, 1.82  # times a letter: with half of one space, and of two


def _spellings(labels: pd.Series) -> pd.Series:
    """Each label as one letter. Experiment Builder's `Ã¦` is an `æ` in the wrong encoding, and `_` may be a space."""
    labels = as_text(labels).fillna("").str.strip()
    mended = {"_": ""} if (labels == "_").mean() > 0.05 else {}
    for label in labels[labels.str.len() > 1].unique():
        with suppress(UnicodeError):
            mended[label] = b"".join(c.encode("latin-1" if c < "\xa0" else "cp1252") for c in label).decode()
    return labels.replace(mended) if mended else labels


def are_single(labels: pd.Series) -> bool:
    """Whether the areas are single characters."""
    sample = _spellings(labels.iloc[:: 1 + len(labels) // 2000])
    sample = sample[sample != ""]
    return len(sample) >= _FEWEST_LETTERS and sample.nunique() > 3 and bool((letter_counts(sample) <= 1).mean() > 0.95)


def are_letters(labels: pd.Series, texts: Table | None) -> bool:
    """Whether the areas are to be joined. Chinese characters are, only if the words are given."""
    if not are_single(labels):
        return False
    if texts is not None:
        return not are_single(texts.frame["word"])
    return Text(tuple(_spellings(labels.drop_duplicates()))).spaced


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKD", text).translate(_STRAIGHT)


def joined(areas: Table, pieces: pd.DataFrame, texts: Table | None) -> pd.DataFrame:
    """The pieces with their words' `position`, which is 0 throughout a trial whose words cannot be found.

    A letter lies from `origin` to one `pitch` further. `text_id` is that of the text, if the user gave the words.
    """
    spellings = _spellings(pieces["word"])
    pieces = pieces.assign(spelling=spellings, origin=pieces["start"], pitch=pieces["end"] - pieces["start"])
    blank, trials = (spellings == "").to_numpy(), pieces["layout"].to_numpy()
    opens = (np.diff(trials, prepend=-1) != 0) | (pieces["line"].diff() > 0).to_numpy()
    gaps = (pieces["start"] - pieces["end"].shift() > 0.25 * pieces["pitch"].median()).to_numpy() & ~opens
    used = np.ones(len(pieces), dtype=bool)
    if texts is not None:
        first, used, text_ids = _breaks_by_texts(areas, pieces, texts)
        pieces = pieces.assign(text_id=text_ids) if texts.facts.get("given") else pieces
    elif blank.mean() > 0.02 or gaps.mean() > 0.02:
        first = ~blank & (opens | gaps | np.roll(blank, 1))
    else:
        first, used = _breaks_by_widths(pieces["pitch"].fillna(_sizes(areas)).to_numpy(), trials, opens)
    lost = ~pd.Series(used & first).groupby(trials).transform("any").to_numpy()
    _report(areas, lost & (np.diff(trials, prepend=-1) != 0), lost.all(), texts)
    # A word's area starts at the space before it, which is one letter long whether or not it has an area.
    leading = blank & np.roll(first & ~opens, -1)
    begins = leading | (first & ~np.roll(leading, 1))
    positions = pd.Series(begins).groupby(trials).cumsum() * (used & ~lost)
    sizes = pd.Series(np.where(blank, 1, letter_counts(spellings)))
    implied = first & begins & ~opens & Text(tuple(spellings.unique())).spaced
    offsets = (sizes + implied).groupby(np.cumsum(begins)).cumsum() - np.maximum(sizes, 1)
    return _with_spaces(pieces, first, implied, gaps).assign(position=positions, offset=offsets.astype("float64"))


def _with_spaces(pieces: pd.DataFrame, first: np.ndarray, implied: np.ndarray, gaps: np.ndarray) -> pd.DataFrame:
    """Where a space has no area, give a gap to the next word's box, or tell a letter from its half of the space."""
    start, end, pitch = pieces["start"], pieces["end"], pieces["pitch"]
    if (implied & gaps).any():
        start = start.mask(implied & gaps, end.shift())
        edges = start * pieces["sign"], end * pieces["sign"]
        return pieces.assign(start=start, left=np.minimum(*edges), right=np.maximum(*edges))
    last = np.roll(first, -1)
    usual = pitch.mask(first | last).groupby(pieces["layout"]).transform("median")
    wide = (pitch > _WIDE * usual) & (first | last) & ((pitch > _WIDE * usual)[implied].mean() > 0.9)
    shift = (pitch - usual) * np.select([first & last, first], [0.5, 1], 0)
    return pieces.assign(origin=start.mask(wide, start + shift), pitch=pitch.mask(wide, usual))


def within(boxes: pd.DataFrame, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """How far into its letter each fixation lies. It is 0 where x or the box is unknown."""
    box = boxes.iloc[rows]
    origin, pitch = box.get("origin", box["start"]), box.get("pitch", box["end"] - box["start"])
    return np.nan_to_num(
        (np.clip(x * box["sign"].to_numpy(), box["start"].to_numpy(), box["end"].to_numpy()) - origin) / pitch
    ) * (rows >= 0)


def _report(areas: Table, lost: np.ndarray, all_lost: bool, texts: Table | None) -> None:
    spelt = " ".join(areas.frame["word"][:8])
    if all_lost and texts is not None:
        raise InputError(f"{areas.label}: no trial's letters ({spelt} ...) spell a text of {texts.label}.")
    if all_lost:
        raise InputError(
            f"{areas.label}: the interest areas are single letters ({spelt} ...), and nothing shows where a word ends. "
            f"Export IA_LEFT and IA_RIGHT too, or give a folder of both reports, and the texts with {spell('words')}."
        )
    tell(f"{areas.label}: the areas are single letters, and were joined into words.")
    if lost.any():
        names = (f"{reader} {trial}" for reader, trial in areas.frame[TRIAL][lost].to_numpy())
        cause = f"spell no text of {texts.label}" if texts else "do not show where words end"
        note(f"Left out {lost.sum():,} trial(s) whose letters {cause}. By reader and trial: {listing(names, 10)}.")


def _sizes(areas: Table) -> pd.Series:
    """Data Viewer's IA_AREA, in square pixels, which on one line is as good as a width."""
    areas = areas.naming(size=("IA_AREA",))
    return areas.numbers("size") if areas.has("size") else pd.Series(np.nan, areas.frame.index)


def _breaks_by_widths(widths: np.ndarray, trials: np.ndarray, opens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In a font of fixed width, the letters at a word's edges are wider. They must pair up throughout a trial."""
    runs = np.flatnonzero(np.diff(widths, prepend=-1) != 0)
    size, lengths = widths[runs], np.diff(runs, append=len(widths))
    between_wide = (lengths > 1) & (np.minimum(np.roll(size, 1), np.roll(size, -1)) > 1.4 * size)
    plain = np.unique(size[between_wide])
    narrow = pd.Series(widths).where(np.isin(widths, np.concatenate([plain - 1, plain, plain + 1])))
    usual = np.fmax(narrow.groupby(trials).ffill(), narrow.groupby(trials).bfill()).to_numpy()
    edges = np.where(narrow.notna(), 0, np.where(widths >= _TWICE_AS_WIDE * usual, 2, 1))
    # At the edge of a line, a letter need not be wider.
    closes = np.roll(opens, -1)
    edges = np.maximum(edges, opens.astype(int) + closes)
    inside = (pd.Series(edges).groupby(trials).cumsum() - edges).to_numpy() % 2 == 1
    faults = pd.Series(np.where(inside, (edges == 2) | opens, edges == 0) | np.isnan(usual)).groupby(trials)
    lengths = pd.Series(~inside).groupby(trials).transform("mean")
    sound = (~faults.transform("any") & lengths.between(1 / 16, 1 / 2)).to_numpy()
    return ~inside, sound & (sound.mean() > 0.5)


def _breaks_by_texts(areas: Table, pieces: pd.DataFrame, texts: Table) -> tuple[np.ndarray, np.ndarray, pd.Series]:
    """Which letters begin a word, which belong to the text, and its id. A question may follow the text."""
    words = {
        name: [_plain("".join(w.split())) for w in text.words] for name, text in Corpus(texts.frame).texts().items()
    }
    spelt = dict(sorted(((name, "".join(text)) for name, text in words.items()), key=lambda pair: -len(pair[1])))
    letters = [_plain(letter) for letter in pieces["spelling"].tolist()]
    named = as_text(areas.column("text_id")).tolist() if areas.has("text_id") else [None] * len(pieces)
    first, used, text_ids = np.zeros(len(pieces), dtype=bool), np.zeros(len(pieces), dtype=bool), [None] * len(pieces)
    for rows in pieces.groupby("layout").indices.values():
        own = letters[rows[0] : rows[-1] + 1]
        shown, sizes = "".join(own), np.array([len(letter) for letter in own])
        tried = [named[rows[0]]] * (named[rows[0]] in spelt) + list(spelt)
        if name := next((n for n in tried if 2 * len(spelt[n]) > len(shown) and shown.startswith(spelt[n])), None):
            places = np.cumsum(sizes) - sizes
            first[rows] = (sizes > 0) & np.isin(places, np.cumsum([0, *map(len, words[name][:-1])]))
            used[rows] = places < len(spelt[name])
            text_ids[rows[0] : rows[-1] + 1] = [name] * len(rows)
    return first, used, pd.Series(text_ids, dtype="str")


def areas_of_texts(fixations: Table, texts: Table) -> tuple[Table, Table]:
    """For a fixation report alone: each trial's letters, from the text that has the fixated ones at their places.

    The fixations come back without labels, and without the trials that fit no text.
    """
    layouts = [
        (name, list(unicodedata.normalize(form, space.join(text.words))))  # type: ignore[arg-type]
        for name, text in Corpus(texts.frame).texts().items()
        for space in ("", " ")
        for form in ("NFC", "NFD")[: 1 + (not "".join(text.words).isascii())]
    ]
    index, labels = fixations.frame["word_index"].to_numpy("int64", na_value=0), _spellings(fixations.column("word"))
    lengths, names = np.array([len(letters) for _, letters in layouts]), np.array([name for name, _ in layouts])
    every = [_plain(one.strip()) for one in (*(letter for _, letters in layouts for letter in letters), *labels)]
    codes = pd.factorize(pd.Series(every, dtype=object))[0]
    starts, given = np.cumsum(lengths) - lengths, codes[lengths.sum() :]
    named = as_text(fixations.column("text_id")).to_numpy() if fixations.has("text_id") else None
    areas, right, kept = [], np.zeros(len(index), dtype=bool), np.zeros(len(index), dtype=bool)
    for (reader, trial), rows in fixations.frame.groupby(TRIAL, sort=False).indices.items():
        is_named = named is not None and named[rows[0]] in names
        tried = np.flatnonzero(names == named[rows[0]]) if named is not None and is_named else np.arange(len(names))
        within = (index[rows] > 0) & (index[rows] <= lengths[tried, None])
        fits = within & (codes[np.where(within, starts[tried, None] + index[rows] - 1, 0)] == given[rows])
        counts = fits.sum(axis=1) * (fits.sum(axis=1) >= 0.9 * within.sum(axis=1))
        best = counts.argmax()
        if counts[best] >= (1 if is_named else _FEWEST_LETTERS) and len(set(names[tried][counts == counts[best]])) == 1:
            name, letters = layouts[tried[best]]
            right[rows], kept[rows] = fits[best], True
            areas.append(pd.DataFrame({"reader_id": reader, "trial_id": trial, "word": letters, "text_id": name}))
    if not kept.any():
        raise InputError(f"{fixations.label}: the areas are single letters, and fit no text of {texts.label}.")
    if lost := len(np.unique(fixations.groups(TRIAL)[~kept])):
        note(f"{fixations.label}: left out {lost:,} trial(s) whose fixated letters fit no one text of {texts.label}.")
    if stray := int((kept & ~right & (index > 0)).sum()):
        note(f"{fixations.label}: {stray:,} fixation(s) are on letters that the text lacks there, and are off it.")
    fixations = fixations.put("word_index", fixations.frame["word_index"].where(right)).drop(fixations.parts("word"))
    frame = pd.concat(areas, ignore_index=True)
    return Table(frame if texts.facts.get("given") else frame.drop(columns="text_id"), fixations.label), fixations.take(
        kept
    )
