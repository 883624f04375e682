"""MECO, the Multilingual Eye-movement Corpus (Siegelman et al., 2022; Kuperman et al., 2023), in R's data files."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus
from ..errors import InputError, listing
from ..notes import note
from ..tables import as_text, find_column, find_name, ids, numbers, whole_numbers
from .assemble import assemble
from .fixations import name_trial, shape_values
from .labels import Labels
from .loader import Loader
from .source import Table, joined_ids
from .trials import drop_needless_trial_id

_NAMES = {
    "reader_id": ["uniform_id", "subid"],
    "text_id": ["trialid"],
    "trial_id": [],
    "fixation_index": ["fixid"],
    "duration": ["dur"],
    "word_index": ["wordnum", "ianum"],
    "word": ["word", "ia"],
    "landing": [],
    "x": [],
}
_SURE_SHARE, _FEWEST_LABELS = 0.8, 3


def role_of(header: list[str]) -> str | None:
    """Which of MECO's files has these columns, if any."""

    def has(*names: str) -> bool:
        return all(find_name(header, name) for name in names)

    if has("trialid", "fixid", "dur") and (has("uniform_id") or has("subid")):
        return "fixations"
    if has("uniform_id", "trialid") and (has("ianum") or has("wordnum")):
        return "areas"
    if has("trialid", "text") and (has("question1") or len(header) == 2):
        return "words"
    scores = any(has(name) for name in ("lextale", "spelling", "vocab", "TOWRE_word", "cft20", "motiv"))
    return "readers" if has("uniform_id") and scores else None


def read_meco(parts: dict[str, list[Any]], words: Table | None, readers: Table | None, loader: Loader) -> Corpus:
    """Read the fixations, with the words from the file of texts or from the word-by-word data."""
    fixations = loader.table(parts["fixations"], "fixations", _NAMES) if parts["fixations"] else None
    record = {}
    if words is None and parts["areas"] and not (parts["words"] and fixations is None):
        areas = loader.table(parts["areas"], "words", _NAMES)
        words = _words_shown(areas, fixations)
    elif words is None and parts["words"]:
        words = _split_at_hyphens(loader.table(parts["words"][0], "words", _NAMES))
    elif words is None and fixations is not None:
        words = _words_shown(fixations, fixations)
    if words is None:
        raise InputError("These are MECO's reader data alone. Give the folder that also holds its fixation report.")
    if any(re.search(r"(?i)(?<![a-z])l2", getattr(item, "name", "")) for items in parts.values() for item in items):
        record["language"] = "en"
    if readers is None and parts["readers"]:
        readers = _readers(loader.table(parts["readers"], "readers", _NAMES), fixations)
    if fixations is None:
        return assemble(words, None, readers, loader, **record)
    _shape_fixations(fixations, words, loader.check_labels)
    assemble(words, fixations, readers, loader)
    drop_needless_trial_id(fixations)
    return Corpus(words.frame, fixations.frame, readers and readers.frame, record)


def _split_at_hyphens(texts: Table) -> Table:
    """MECO counts `grief-stricken` as two words."""
    split = as_text(texts.column("text")).str.replace(r"\\n", " ", regex=True)
    split = split.map(lambda text: re.sub(r"(?<=\w)-(?=\w)", "- ", text).split(), na_action="ignore")
    frame = pd.DataFrame({"text_id": ids(texts.column("text_id"), texts.label), "word": split}).explode("word")
    frame.insert(1, "word_index", frame.groupby("text_id").cumcount() + 1)
    return Table(frame.astype({"word": "str"}).reset_index(drop=True), texts.label, {}, {})


def _words_shown(areas: Table, fixations: Table | None) -> Table:
    """Each position's word as most readers had it. Trimming has removed rows, so no one trial has them all."""
    shown = pd.DataFrame(
        {
            "text_id": ids(areas.column("text_id"), areas.label),
            "word_index": whole_numbers(areas.column("word_index"), areas.label, missing=True),
            "word": as_text(areas.column("word")),
        }
    )
    if (language := find_column(areas.frame, "lang")) and _differ_by_language(shown, areas.frame[language]):
        shown["text_id"] = joined_ids(areas.frame[[language, *areas.parts("text_id")]], areas.label)
        if fixations is not None:
            fixations.chosen = {**fixations.chosen, "text_id": [f"{language}+{fixations.parts('text_id')[0]}"]}
    commonest = shown.dropna().value_counts().reset_index().drop_duplicates(["text_id", "word_index"])
    order = pd.Index(shown["text_id"].unique()).get_indexer(commonest["text_id"])
    words = commonest.iloc[np.lexsort((commonest["word_index"].to_numpy("int64"), order))].drop(columns="count")
    if areas is fixations:
        note(f"{areas.label}: the texts are the fixated words. Add MECO's word data to be sure that all are there.")
    return Table(words.reset_index(drop=True), f"the words found in {areas.label}", {}, {})


def _differ_by_language(shown: pd.DataFrame, languages: pd.Series) -> bool:
    """In the L2 data `lang` is the reader's first language and all read English; in L1 each has its own texts."""
    by_language = shown.assign(language=languages).dropna().drop_duplicates(["text_id", "word_index", "language"])
    positions = by_language.groupby(["text_id", "word_index"])["word"].agg(["size", "nunique"])
    compared = positions[positions["size"] > 1]
    return len(compared) > 0 and (2 * compared["nunique"] > compared["size"] + 1).mean() > 0.5


def _shape_fixations(fixations: Table, words: Table, check_labels: bool) -> None:
    if letter := find_column(fixations.frame, "word.land"):
        # popEye counts whole letters, with 0 for the space before the word.
        fixations.put("landing", numbers(fixations.frame[letter], fixations.label))
    shape_values(fixations)
    fixations.put("trial_id", ids(fixations.column("text_id"), fixations.label))
    fixations.put_ids("text_id", keep_source=True)
    if check_labels and fixations.has("word") and "word_index" in words.frame and "text_id" in words.frame:
        _mend_text_numbers(fixations, words.frame.astype({"word_index": "int64"}))


def _mend_text_numbers(fixations: Table, words: pd.DataFrame) -> None:
    """Some readers' texts are filed under the number of another. Their fixated words tell which."""
    labels, frame = Labels(fixations, words), fixations.frame
    texts = labels.lookup.texts(frame["text_id"])
    wrong = pd.Series(labels.wrong(texts.clip(0)) | (texts < 0))
    text_ids, moved = frame["text_id"].to_numpy(dtype=object, copy=True), []
    for rows in frame.groupby(["reader_id", "trial_id"], sort=False).indices.values():
        if wrong.iloc[rows].mean() > 1 - _SURE_SHARE and labels.known[rows].sum() >= _FEWEST_LABELS:
            [fitting] = np.nonzero(labels.agreement(rows) >= _SURE_SHARE)
            if len(fitting) == 1 and fitting[0] != texts[rows[0]]:
                text_ids[rows] = labels.lookup.text_ids[fitting[0]]
                moved.append(f"({name_trial(frame.drop(columns='trial_id'), rows[0])})")
    if moved:
        fixations.put("text_id", pd.array(text_ids, dtype="str"))
        note(
            f"{len(moved):,} trial(s) have the words of another text, and were given its id: {listing(moved, limit=3)}."
        )


def _readers(readers: Table, fixations: Table | None) -> Table:
    """Not every reader took the tests. Those who did not get a row without scores."""
    readers.put_ids("reader_id")
    if fixations is not None:
        seen = ids(fixations.column("reader_id"), fixations.label).drop_duplicates()
        if len(lacking := seen[~seen.isin(readers.frame["reader_id"])]):
            note(f"{len(lacking):,} reader(s) are not in {readers.label}, and have no scores: {listing(lacking)}.")
            readers.frame = pd.concat([readers.frame, lacking.to_frame("reader_id")], ignore_index=True)
    return readers
