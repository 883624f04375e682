"""The texts behind popEye's fixations, which name only the words that somebody fixated."""

import pandas as pd

from ...io import as_text, find_column, first_row, limits, whole_numbers
from ...messages import InputError, listing, note, spell
from ..assemble import assemble
from ..parts import Part
from ..source import Source
from ..table import Table, use_column
from ..wordings import MISSING_WORD, Wording, among_texts, with_gaps
from ..words import open_words
from .areas import with_areas
from .reports import is_by_area


def words_of_fixations(source: Source, fixations: Table, report: Table | None, texts: list[Part]) -> Table:
    """The words of the texts that were read: from the user's `texts`, popEye's `report` of words, or the fixations."""
    fixated = _shown(fixations)
    if texts:
        words = _from_texts(source, texts, fixations, fixated)
    elif report:
        words = _from_report(report, fixations, fixated)
    else:
        words = _from_fixations(fixations, fixated)
    return with_areas(words, fixations, fixated)


def _from_report(report: Table, fixations: Table, fixated: pd.DataFrame) -> Table:
    """The fixations fill in any word that the report lacks."""
    reported = _shown(report)
    reported_ids = set(reported["text_id"].unique())
    lacking = [text_id for text_id in _text_ids(fixations) if text_id not in reported_ids]
    if lacking:
        raise InputError(
            f"{report.label} lacks the text(s) {listing(lacking)} of {fixations.label}. Save both reports from one "
            "run of popEye, with all their rows."
        )
    wordings = _wordings(reported, report.label)
    for text_id, wording in _wordings(fixated, fixations.label).items():
        wordings[text_id] = wording | wordings[text_id]
    lengths = _lengths(fixations, fixated, _stated_lengths(fixations) or {})
    return _words_of(wordings, lengths, report.label)


def _from_fixations(fixations: Table, fixated: pd.DataFrame) -> Table:
    fixations.require("word")
    wordings = _wordings(fixated, fixations.label)
    _add_openings(wordings, fixations)
    stated = _stated_lengths(fixations)
    if stated is None:
        note(
            f"{fixations.label} has no trial.nwords, so words at the end of a text that nobody fixated cannot be "
            f"noticed. To be sure, add popEye's report of words with {spell('words')}."
        )
    return _words_of(wordings, _lengths(fixations, fixated, stated or {}), fixations.label)


def _text_ids(fixations: Table) -> list[str]:
    return fixations.frame["text_id"].unique().tolist()


def _shown(table: Table) -> pd.DataFrame:
    """The rows that are on a word, with the table's own index."""
    positions = whole_numbers(table.numbers("word_index"), table.label, missing=True)
    wrong = ((positions < 1) | (positions > limits.WORDS_IN_TEXT)).fillna(False)
    if wrong.any():
        row = first_row(wrong)
        raise InputError(
            f"{table.label}, row {row + 1}: {positions.name} is {positions.iloc[row]}, but popEye counts the words of "
            "a text from 1. Correct it, or leave it empty for a fixation off the text."
        )
    words = as_text(table.column("word")).str.strip().str.normalize("NFC") if table.has("word") else ""
    shown = pd.DataFrame({"text_id": table.frame["text_id"], "word_index": positions, "word": words})
    return shown.dropna(subset="word_index").fillna({"word": ""})


def _wordings(shown: pd.DataFrame, label: str) -> dict[str, Wording]:
    distinct = shown[shown["word"] != ""].drop_duplicates()
    wordings: dict[str, Wording] = {}
    for row, text_id, position, word in distinct.itertuples():
        known = wordings.setdefault(text_id, {}).setdefault(int(position), word)
        if known != word:
            raise InputError(
                f"{label}, row {row + 1}: word {position} of text {text_id} is {word!r}, but {known!r} in an earlier "
                f"row. Name the columns that tell the texts apart, as in {use_column('text_id', 'itemid+cond+list')}."
            )
    return wordings


def _add_openings(wordings: dict[str, Wording], fixations: Table) -> None:
    """The column `trial` holds a text's first five words, with NA for those that a shorter text lacks."""
    column = find_column(fixations.frame, "trial")
    if column is None or is_by_area(fixations):
        return
    openings = as_text(fixations.frame[column]).replace(["", "NA"], None).groupby(fixations.frame["text_id"]).first()
    for text_id, opening in openings.dropna().items():
        words = {position: word for position, word in enumerate(opening.split(), 1) if word != "NA"}
        known = wordings.get(text_id, {})
        shared = words.keys() & known.keys()
        if shared and all(words[position] == known[position] for position in shared):
            known |= words


def _lengths(fixations: Table, fixated: pd.DataFrame, stated: dict[str, int]) -> dict[str, int]:
    """The fewest words that each text can have."""
    furthest = fixated.groupby("text_id")["word_index"].max().to_dict()
    return {text_id: max(stated.get(text_id, 1), furthest.get(text_id, 1)) for text_id in _text_ids(fixations)}


def _stated_lengths(fixations: Table) -> dict[str, int] | None:
    column = find_column(fixations.frame, "trial.nwords")
    if column is None or is_by_area(fixations):
        return None
    counts = whole_numbers(fixations.frame[column], fixations.label, missing=True).clip(upper=limits.WORDS_IN_TEXT)
    return counts.groupby(fixations.frame["text_id"]).max().dropna().to_dict()


def _words_of(wordings: dict[str, Wording], lengths: dict[str, int], label: str) -> Table:
    """The words of the texts in `lengths`. A word that the source does not spell keeps its place."""
    wordings = {text_id: wordings.get(text_id, {}) for text_id in lengths}
    n_words = {text_id: max([*wording, lengths[text_id]]) for text_id, wording in wordings.items()}
    frame, missing = with_gaps(wordings, n_words)
    words = Table(frame, f"the words found in {label}")
    if not missing:
        return words
    text_id, positions = next(iter(missing.items()))
    note(
        f"{label}: {len(missing):,} of {len(wordings):,} texts have words that nobody fixated and no row spells, such "
        f"as word {positions[0]} of text {text_id}. They keep their places as {MISSING_WORD}, and count as skipped. "
        "Landing positions in those texts, and the features that depend on such a word, are left missing. To get "
        f"them, add popEye's whole report of words with {spell('words')}."
    )
    return words.with_facts(missing_words=missing)


def _from_texts(source: Source, parts: list[Part], fixations: Table, fixated: pd.DataFrame) -> Table:
    """For each text of the fixations, the user's text that has its fixated words."""
    texts = assemble(source, open_words(source, parts), None, None)
    given_words = {name: text.words for name, text in texts.texts().items()}
    wordings = _wordings(fixated, fixations.label)
    text_ids = _text_ids(fixations)
    unnamed = [text_id for text_id in text_ids if text_id not in wordings and text_id not in given_words]
    if unnamed:
        raise InputError(
            f"{fixations.label} has no fixated word of the text(s) {listing(unnamed)}, by which to find them in "
            f"{spell('words')}. Give the texts those ids, or give popEye's report of words."
        )
    found = among_texts(list(wordings.values()), pd.DataFrame({"id": list(wordings)}), given_words, fixations.label)
    matched = dict(zip(wordings, found, strict=True))
    given_ids = [matched.get(text_id, text_id) for text_id in text_ids]  # a text with no fixated word goes by its id
    pairs = pd.DataFrame({"text_id": text_ids, "_given": given_ids})
    words = pairs.merge(texts.words.rename(columns={"text_id": "_given"}), on="_given").drop(columns="_given")
    return Table(words, str(parts[0].content) if parts[0].name else "the words")
