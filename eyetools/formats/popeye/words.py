"""The texts behind popEye's fixations, which name only the words that somebody fixated."""

import pandas as pd

from ...io import as_text, find_column, first_row, limits, numbers, whole_numbers
from ...messages import InputError, listing, note, spell
from ..assemble import assemble
from ..source import Part, Source
from ..table import Table, use_column
from ..wordings import MISSING_WORD, Wording, among_texts, with_gaps
from ..words import open_words

_WORD = ["text_id", "word_index"]
_STEPS_TO_TARGET = {"n-1": 1, "n": 0, "n+1": -1}


def words_of_fixations(source: Source, fixations: Table, report: Table | None, texts: list[Part]) -> Table:
    """The words of the texts that were read: from the user's `texts`, popEye's `report` of words, or the fixations."""
    fixated = _shown(fixations)
    text_ids = fixations.frame["text_id"].unique().tolist()
    if texts:
        words = _from_texts(source, texts, fixations, fixated)
        return _with_areas(words, fixations, fixated)
    if report:
        reported = _shown(report)
        if lacking := [text_id for text_id in text_ids if text_id not in set(reported["text_id"].unique())]:
            raise InputError(
                f"{report.label} lacks the text(s) {listing(lacking)} of {fixations.label}. Save both reports from one "
                "run of popEye, with all their rows."
            )
        wordings = _wordings(reported, report.label)
        for text_id, wording in _wordings(fixated, fixations.label).items():
            wordings[text_id] = wording | wordings[text_id]
    else:
        fixations.require("word")
        wordings = _wordings(fixated, fixations.label)
        _add_openings(wordings, fixations)
    label = (report or fixations).label
    lengths = _lengths(fixations)
    if lengths is None and not report:
        note(
            f"{label} has no trial.nwords, so words at the end of a text that nobody fixated cannot be noticed. To be "
            f"sure, add popEye's report of words with {spell('words')}."
        )
    furthest = fixated.groupby("text_id")["word_index"].max().to_dict()
    lengths = {text_id: max((lengths or {}).get(text_id, 1), furthest.get(text_id, 1)) for text_id in text_ids}
    words = _words_of({text_id: wordings.get(text_id, {}) for text_id in text_ids}, lengths, label)
    return _with_areas(words, fixations, fixated)


def _shown(table: Table) -> pd.DataFrame:
    """The rows that are on a word, with the table's own index."""
    positions = whole_numbers(table.numbers("word_index"), table.label, missing=True)
    if (wrong := ((positions < 1) | (positions > limits.WORDS_IN_TEXT)).fillna(False)).any():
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


def is_by_area(table: Table) -> bool:
    """Whether a report's positions are those of interest areas, and not of words."""
    return table.parts("word_index") == [find_column(table.frame, "ianum")]


def _lengths(fixations: Table) -> dict[str, int] | None:
    column = find_column(fixations.frame, "trial.nwords")
    if column is None or is_by_area(fixations):
        return None
    counts = whole_numbers(fixations.frame[column], fixations.label, missing=True).clip(upper=limits.WORDS_IN_TEXT)
    return counts.groupby(fixations.frame["text_id"]).max().dropna().to_dict()


def _words_of(wordings: dict[str, Wording], lengths: dict[str, int], label: str) -> Table:
    """The words table, in which a word that the source does not spell keeps its place."""
    frame, missing = with_gaps(wordings, {name: max([*one, lengths[name]]) for name, one in wordings.items()})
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
    spelt = {name: text.words for name, text in texts.texts().items()}
    wordings = _wordings(fixated, fixations.label)
    text_ids = fixations.frame["text_id"].unique().tolist()
    if unnamed := [text_id for text_id in text_ids if text_id not in wordings and text_id not in spelt]:
        raise InputError(
            f"{fixations.label} has no fixated word of the text(s) {listing(unnamed)}, by which to find them in "
            f"{spell('words')}. Give the texts those ids, or give popEye's report of words."
        )
    found = among_texts(list(wordings.values()), pd.DataFrame({"id": list(wordings)}), spelt, fixations.label)
    theirs = {text_id: text_id for text_id in text_ids} | dict(zip(wordings, found, strict=True))
    pairs = pd.DataFrame({"text_id": list(theirs), "_given": list(theirs.values())})
    words = pairs.merge(texts.words.rename(columns={"text_id": "_given"}), on="_given").drop(columns="_given")
    return Table(words, str(parts[0].content) if parts[0].name else "the words")


def _with_areas(words: Table, fixations: Table, fixated: pd.DataFrame) -> Table:
    """Interest areas of several words become regions, and the target's place becomes two columns."""
    column, target = (find_column(fixations.frame, name) for name in ("ianum", "target"))
    if column is None:
        return words
    fixated = fixated.assign(area=numbers(fixations.frame[column], fixations.label)).dropna(subset="area")
    areas = words.frame["word_index"].astype("float64")
    if (fixated["area"] != fixated["word_index"]).any():
        areas = _areas_of_words(words, fixated)
        if areas is None:
            return words
        if "region" not in words.frame:
            words = words.add("region", areas.astype("Int64"))
    if target is None:
        return words
    text_ids = words.frame["text_id"]
    places = target_places(fixated["text_id"], fixated["area"], fixations.frame[target].loc[fixated.index])
    if places.empty:
        return words
    span = words.frame["word_index"].where(areas == text_ids.map(places)).groupby(text_ids)
    words = words.add("target_start", span.transform("min").astype("Int64"))
    return words.add("target_end", span.transform("max").astype("Int64"))


def _areas_of_words(words: Table, fixated: pd.DataFrame) -> pd.Series | None:
    """Each word's interest area, as far as the fixations on it and on its neighbours settle it."""
    pairs = fixated[[*_WORD, "area"]].drop_duplicates().astype({"word_index": "int64"})
    if pairs.duplicated(_WORD).any():
        note(f"{words.label}: some interest areas begin within a word, so the areas are not taken as regions.")
        return None
    known = words.frame[_WORD].merge(pairs, how="left", on=_WORD)["area"]
    text_ids = words.frame["text_id"]
    known = known.mask(known.isna() & (words.frame["word_index"] == 1), 1)
    by_text = known.groupby(text_ids)
    before, after = by_text.ffill(), by_text.bfill()
    areas = known.fillna(before.where(before == after))
    areas = areas.fillna((before + 1).where(by_text.shift(-1) - by_text.shift(1) == 2))
    if (unknown := areas.isna()).any():
        first = words.frame.iloc[first_row(unknown)]
        note(
            f"{words.label}: {unknown.sum():,} word(s) that nobody fixated lie at the edge of an interest area, and "
            f"are in no region, such as word {first['word_index']} of text {first['text_id']}. To settle them, name "
            f"the regions with {spell('regions')}."
        )
    return areas


def target_places(text_ids: pd.Series, areas: pd.Series, marks: pd.Series) -> pd.Series:
    """The number of each text's target area, from popEye's marks `n-1`, `n` and `n+1`."""
    places = (areas + as_text(marks).map(_STEPS_TO_TARGET)).groupby(text_ids)
    return places.min().where(places.nunique() == 1).dropna()
