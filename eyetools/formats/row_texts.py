"""The texts behind a table of measures, and the words table that is made of them.

`rows` and `trials` are as row_trials.py makes them.
"""

import numpy as np
import pandas as pd

from ..corpus import EDGES, WORD_KEYS, Corpus, constant_within
from ..io import as_text, fold
from ..messages import InputError, note, spell
from .area_columns import is_measure
from .table import Table, use_column
from .trials import numbered_texts, one_id_per_wording
from .wordings import Wording, among_texts, completed, frozen, least_length, with_gaps, wordings_of


def name_texts(
    table: Table, rows: pd.DataFrame, trials: np.ndarray, texts: Corpus | None
) -> tuple[pd.Series, dict[str, Wording]]:
    """Each trial's `text_id`, and each text's words. If the user gave the `texts`, there are no words to recover."""
    wordings = wordings_of(rows, trials)
    _, first_rows = np.unique(trials, return_index=True)
    if not all(wordings):
        row = first_rows[wordings.index({})]
        raise InputError(
            f"{table.label}, row {row + 1}: every word of this trial is blank. Fill them in, or delete the rows."
        )
    of_trials = rows.iloc[first_rows].reset_index(drop=True)
    items = of_trials["item"]
    if "condition" in rows and rows["condition"].notna().all() and constant_within(rows["condition"], trials):
        conditions = of_trials["condition"]
        groups = items + "_" + conditions
    else:
        conditions = None
        groups = items
    if texts:
        words_of_texts = {text_id: text.words for text_id, text in texts.texts().items()}
        found = among_texts(wordings, pd.concat([items, groups], axis=1), words_of_texts, table.label)
        return pd.Series(found, dtype="str"), {}

    if table.has("text") and constant_within(table.column("text"), trials):  # some programs save the whole sentence
        sentences = as_text(table.column("text")).fillna("").iloc[first_rows]
        wordings = list(map(_whole_sentence, wordings, sentences))
    variables = table.frame[[name for name in table.frame if constant_within(table.frame[name], trials)]]
    wordings = completed(wordings, groups, variables.iloc[first_rows].reset_index(drop=True), table.label)
    versions = pd.Series(pd.factorize(pd.Series([frozen(wording) for wording in wordings]))[0])
    if table.has("text_id"):
        text_ids = one_id_per_wording(items, versions, conditions, table.label)
    else:
        text_ids = numbered_texts(versions, table.label)
    return text_ids, dict(zip(text_ids, wordings, strict=True))


def _whole_sentence(wording: Wording, sentence: str) -> Wording:
    """The sentence's wording, if it has all of the trial's words in their places."""
    whole = dict(enumerate(sentence.split(), 1))
    return whole if wording.items() <= whole.items() else wording


def words_of(wordings: dict[str, Wording], label: str) -> tuple[pd.DataFrame, dict[str, list[int]]]:
    """The words table, and the positions in each text for which no reader has a row."""
    n_positions = sum(max(wording) for wording in wordings.values())
    n_known = sum(len(wording) for wording in wordings.values())
    if n_positions > 20 * n_known + 1000:
        raise InputError(
            f"{label}: the words' positions do not count from the start of each text. "
            f"Name the column that does with {use_column('word_index')}."
        )
    lengths = {text_id: least_length(wording) for text_id, wording in wordings.items()}
    words, missing = with_gaps(wordings, lengths)
    if missing:
        text_id, positions = next(iter(missing.items()))
        note(
            f"{label}: words are missing from {len(missing):,} of {len(wordings):,} texts, such as word {positions[0]} "
            f"of text {text_id}, for which no reader has a row. Surprisal and the other features that depend on a "
            f"missing word are left missing. To get them, give the whole texts with {spell('words')}."
        )
    return words, missing


def with_word_columns(words: pd.DataFrame, table: Table, is_report: bool) -> pd.DataFrame:
    """The words with the source's columns that describe a word or a text, whoever read it."""
    chosen = [name for name in ("region", "sentence_index", "context", "line") if table.is_chosen(name)]
    frame = table.frame.assign(**{name: table.column(name) for name in chosen})
    by_word, by_text = table.groups(WORD_KEYS), table.groups(["text_id"])
    # With under two rows a word, a reading time too would be the same for all of a word's rows. Then only columns that
    # are the same for a whole text are taken. Data Viewer's measures are known by their names, and need no such care.
    n_words = by_word.max() + 1
    by_unit = by_word if is_report or len(frame) >= 2 * n_words else by_text

    of_words, of_texts = [], []
    for name in frame.columns.difference([*words, "reader_id", "trial_id"], sort=False):
        if name in chosen or _is_layout(name):
            is_constant = constant_within(frame[name], by_word)
        elif is_measure(name) or name in table.parts("reader_id") or name == "context":
            continue  # in an experiment, `context` is likelier a condition than a text
        else:
            is_constant = constant_within(frame[name], by_unit)
        if is_constant and constant_within(frame[name], by_text):
            of_texts.append(name)
        elif is_constant:
            of_words.append(name)
        elif name in chosen:
            raise InputError(f"{table.label}: {name} differs between readers of one word. Name another column.")

    columns = frame[[*WORD_KEYS, *of_words, *of_texts]].drop_duplicates(WORD_KEYS)
    words = words.merge(columns, how="left", on=WORD_KEYS)
    # A word that has no row gets its text's values too.
    return words.assign(**{name: words.groupby("text_id")[name].transform("first") for name in of_texts})


def _is_layout(name: str) -> bool:
    """Whether a column says where a word stands, in its text or on the screen."""
    return name in ("region", "sentence_index", "line") or fold(name).removeprefix("ia_") in EDGES
