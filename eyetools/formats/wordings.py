"""Recovering the trials and their texts from rows of single words, of which some may be missing or repeated.

The rows have `reader`, `item` (empty if the source names none), `word` and `position`, and may have `trial` and
`condition`. A wording maps positions to words, and is partial where rows are missing.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations

import numpy as np
import pandas as pd

from ..corpus import constant_within
from ..io import first_row
from ..messages import InputError, note, spell

Wording = dict[int, str]
MISSING_WORD = "(missing)"

_SENTENCE_END = re.compile(r"[.?!…。？！؟।]\W*$")


def number_trials(rows: pd.DataFrame, source: pd.DataFrame, label: str) -> np.ndarray:
    """Number each row's trial from 0. A reader's rows on an item are one trial, unless its positions come again."""
    trials = _numbered(rows["reader"], rows["item"])
    distinct = ~source.duplicated().to_numpy()
    for name in ("trial", "condition"):
        trials = _split(trials, rows[name], rows, distinct) if name in rows else trials
    restarts = (rows["position"][distinct].groupby(trials[distinct]).diff() < 0).groupby(trials[distinct]).cumsum()
    passes = (
        restarts.reindex(rows.index).groupby(source.groupby(list(source), dropna=False).ngroup()).transform("first")
    )
    trials = _split(trials, passes, rows, distinct)
    if not (clashes := _clashes(trials, rows)).any():
        return trials
    for name in source:
        if not _clashes(parted := _split(trials, source[name], rows, distinct), rows).any():
            return parted
    row = rows.iloc[first_row(clashes)]
    raise InputError(
        f"{label}, row {first_row(clashes) + 1}: reader {row['reader']} has different words at position "
        f"{row['position']} of one text. Name the columns that tell the texts apart, as in "
        f"{spell('columns', {'text_id': 'item+condition'})}."
    )


def _numbered(*keys: np.ndarray | pd.Series) -> np.ndarray:
    return pd.Series(0, index=range(len(keys[0]))).groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()


def _split(trials: np.ndarray, by: pd.Series, rows: pd.DataFrame, distinct: np.ndarray) -> np.ndarray:
    """Split those trials in which a position comes again, unless `by` would also cut single readings to pieces."""
    readings = pd.Series(distinct).groupby([trials, rows["position"]]).sum().groupby(level=0).max().to_numpy()
    if (readings <= 1).all():
        return trials
    parted = _numbered(trials, np.where(readings[trials] > 1, pd.factorize(by)[0], 0))
    return parted if parted.max() + 1 - (readings <= 1).sum() < 1.5 * readings[readings > 1].sum() else trials


def _clashes(trials: np.ndarray, rows: pd.DataFrame) -> pd.Series:
    words = rows["word"].mask(rows["word"] == "")
    return words.notna() & (words != words.groupby([trials, rows["position"]]).transform("first"))


def positions_by_order(rows: pd.DataFrame, label: str) -> pd.Series:
    """Positions for a table that has none. A missing row would then pass for another wording, so that is refused."""
    named = [rows[name] for name in ("reader", "item", "condition") if name in rows]
    # In some tables each word is a "trial".
    trials = _numbered(*named, rows["trial"]) if "trial" in rows else _numbered(*named)
    trials = _numbered(*named) if 2 * trials.max() > len(rows) else trials
    texts = rows["word"].groupby(trials).agg(tuple)
    keys = rows.groupby(trials)[[name for name in ("item", "condition") if name in rows]].first()
    for _, wordings in texts.groupby([keys[name] for name in keys]):
        for short, long in permutations(wordings.unique(), 2):
            rest = iter(long)
            if len(short) < len(long) and all(word in rest for word in short):
                raise InputError(
                    f"{label} has no column for a word's position, and one reading of {' '.join(long)[:60]!r} has "
                    f"{len(short)} of its {len(long)} words. That may be a missing or repeated row, or another "
                    f"condition. Name the column of positions with {spell('columns', {'word_index': 'NAME'})}."
                )
    return rows.groupby(trials).cumcount() + 1


def wordings_of(rows: pd.DataFrame, trials: np.ndarray) -> list[Wording]:
    """The words that each trial has rows for."""
    wordings: list[Wording] = [{} for _ in range(trials.max() + 1)]
    for trial, position, word in zip(trials.tolist(), rows["position"].tolist(), rows["word"].tolist(), strict=True):
        if word:
            wordings[trial][position] = word
    return wordings


def least_length(wording: Wording) -> int:
    """How many words the text has at least. Rows that were cut to a target stop before the sentence does.

    A text that lacks only its first word was not cut: self-paced reading often has no time for that.

    >>> least_length({3: "darned"}), least_length({3: "slept."}), least_length({2: "owls", 3: "hunt"})
    (4, 3, 3)
    """
    first, last = min(wording), max(wording)
    was_cut = first > 2 or first == last == 2
    return last + 1 if was_cut and not _SENTENCE_END.search(wording[last]) else last


def completed(wordings: list[Wording], groups: Sequence[object], variables: pd.DataFrame, label: str) -> list[Wording]:
    """Each trial's text, as far as it and the other trials of its group show it.

    A trial that lacks the very words in which two versions differ goes by those of the trials' `variables` that are
    the same for all readings of a text. Failing that, it gets the words that the versions share.
    """
    members: dict[object, list[int]] = defaultdict(list)
    for trial, group in enumerate(groups):
        members[group].append(trial)
    fitting: dict[int, list[Wording]] = {}
    for trials in members.values():
        spelt = {trial: tuple(sorted(wordings[trial].items())) for trial in trials}
        distinct = {items: dict(items) for items in sorted(dict.fromkeys(spelt.values()), key=len, reverse=True)}
        versions = _versions(distinct.values())
        found = {items: [one for one in versions if _agree(wording, one)] for items, wording in distinct.items()}
        fitting |= {trial: found[spelt[trial]] for trial in trials}
    texts = [fitting[trial][0] for trial in range(len(wordings))]
    if not (unsure := [trial for trial, versions in fitting.items() if len(versions) > 1]):
        return texts
    sure = variables.drop(index=unsure)
    numbers = pd.factorize(np.array([id(texts[trial]) for trial in sure.index]))[0]
    # With a reading or two of each text, any column would seem to go with it.
    telling = [name for name in sure if constant_within(sure[name], numbers)] * bool(len(sure) > 2 * numbers.max() + 2)
    signs = _numbered(np.zeros(len(variables)), *(variables[name] for name in telling))
    sign_of = {id(texts[trial]): signs[trial] for trial in sure.index}
    unresolved = 0
    for trial in unsure:
        versions = [one for one in fitting[trial] if sign_of.get(id(one)) == signs[trial]] or fitting[trial]
        shared = {at: word for at, word in versions[0].items() if all(one.get(at) == word for one in versions)}
        texts[trial], unresolved = shared | wordings[trial], unresolved + (len(versions) > 1)
    if unresolved:
        note(
            f"{label}: {unresolved:,} trial(s) lack the words that tell the versions of their text apart. "
            f"If other columns do, name them, as in {spell('columns', {'text_id': 'item+condition'})}."
        )
    return texts


def _versions(wordings: Iterable[Wording]) -> list[Wording]:
    """The texts behind partial wordings, of which the fullest come first."""
    versions: list[Wording] = []
    for fill_in in (False, True):
        for wording in wordings:
            fitting = [version for version in versions if _agree(wording, version)]
            if not fitting:
                versions.append(dict(wording))
            elif fill_in and len(fitting) == 1:
                fitting[0] |= wording
    return versions


def _agree(first: Wording, second: Wording) -> bool:
    return all(second.get(at, word) == word for at, word in first.items()) and not first.keys().isdisjoint(second)


def among_texts(
    wordings: list[Wording], names: pd.DataFrame, texts: Mapping[str, Sequence[str]], label: str
) -> list[str]:
    """The id of the one text that has each trial's words. Of several, one of the trial's `names` must pick it."""
    holders: dict[tuple[int, str], set[str]] = defaultdict(set)
    for text_id, words in texts.items():
        for place in enumerate(words, 1):
            holders[place].add(text_id)
    found = []
    for wording, own in zip(wordings, names.to_numpy().tolist(), strict=True):
        fitting = set.intersection(*(holders[place] for place in wording.items()))
        fitting = fitting.intersection(own) or fitting
        if len({tuple(texts[text_id]) for text_id in fitting}) != 1:
            shown = " ".join(word for _, word in sorted(wording.items()))[:80]
            raise InputError(
                f"{label}: {'several' if fitting else 'none'} of the texts in {spell('words')} "
                f"{'have' if fitting else 'has'} the words {shown!r} at these positions. Spell the words alike, with "
                "their punctuation, and give each text the id that the table has for it."
            )
        found.append(min(fitting))
    return found


def with_gaps(wordings: Mapping[str, Wording], lengths: Mapping[str, int]) -> tuple[pd.DataFrame, dict[str, list[int]]]:
    """The words table of texts of these lengths, and the positions in each whose word is not known."""
    rows = []
    missing: dict[str, list[int]] = {}
    for text_id, wording in wordings.items():
        for position in range(1, lengths[text_id] + 1):
            rows.append((text_id, position, wording.get(position, MISSING_WORD)))
            if position not in wording:
                missing.setdefault(text_id, []).append(position)
    return pd.DataFrame(rows, columns=["text_id", "word_index", "word"]), missing
