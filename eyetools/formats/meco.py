"""MECO, the Multilingual Eye-movement Corpus (Siegelman et al., 2022; Kuperman et al., 2023), in R's data files."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..corpus import Corpus
from ..io import as_text, find_column, ids, whole_numbers
from ..messages import InputError, listing, note
from .align import Labels
from .assemble import assemble
from .fixations import name_trial, shape_values
from .source import Format, Part, Source
from .table import Table
from .words import open_words

_NAMES = {
    "reader_id": ["uniform_id", "subid"],
    "text_id": ["trialid"],
    "trial_id": [],
    "fixation_index": ["fixid"],
    "duration": ["dur"],
    "word_index": ["wordnum", "ianum"],
    "word": ["word", "ia"],
    "landing": ["word.land"],  # popEye counts whole letters, with 0 for the space before the word
    "x": ["xn", "xs"],
    "y": ["yn", "ys"],
}
_SCORES = ("lextale", "spelling", "vocab", "TOWRE_word", "cft20", "motiv")
FILE_NAME = re.compile(r"joint.*(fix|data|ind\.diff)|texts\.meco")
_SURE_SHARE, _FEWEST_LABELS = 0.8, 3


def _role(part: Part) -> str | None:
    """Which of MECO's files has these columns, if any."""
    if part.has("word_index") or "reader_id" in part.header:
        return None
    if part.has("trialid", "fixid", "dur") and (part.has("uniform_id") or part.has("subid")):
        return "fixations"
    if part.has("uniform_id", "trialid") and (part.has("ianum") or part.has("wordnum")):
        return "areas"
    if part.has("trialid", "text") and (part.has("question1") or len(part.header) == 2):
        return "texts"
    return "readers" if part.has("uniform_id") and any(map(part.has, _SCORES)) else None


def _parts(source: Source) -> list[Part]:
    """MECO's download spreads its files over folders such as `wave 1/primary data/eye tracking data`."""
    if source.parts or not source.folder:
        return source.parts
    found = (file for depth in range(1, 4) for file in sorted(source.folder.glob("*/" * depth + "*.rda")))
    return [source.part(file) for file in found if FILE_NAME.match(file.name)]


def _matches(source: Source) -> bool:
    roles = {_role(part) for part in (*_parts(source), source.words) if part and part.role != "readers"}
    return bool(roles - {None, *["readers"] * (len(source.parts) > 1)})


def _read(source: Source) -> Corpus:
    """Read the fixations, with the words from the file of texts or from the word-by-word data."""
    parts = _parts(source)
    language: dict[str, Any] = (
        {"language": "en"} if any(re.search(r"(?i)(?<![a-z])l2", part.name) for part in parts) else {}
    )

    def table(role: str, candidates: list[Part]) -> Table | None:
        found = [part for part in candidates if _role(part) == role][: 1 if role == "texts" else None]
        frames = [part.read(role, ["uniform_id", "subid", "trialid", "ia"], None) for part in found]
        return _mended(source.table(frames, found, role, _NAMES)) if found else None

    fixations = table("fixations", parts)
    if not fixations and source.lone and not _role(source.lone):
        fixations = source.open([source.lone], "fixations", _NAMES)
    given = source.find("words", lambda part: False)
    areas = table("areas", given or parts) if fixations or not any(_role(p) == "texts" for p in parts) else None
    if given and not _role(given[0]):
        words = open_words(source, given)
    elif not areas and (texts := table("texts", given or parts)):
        words = _split_at_hyphens(texts)
    elif areas or fixations:
        words = None
    else:
        raise InputError("These are MECO's reader data alone. Give the folder that also holds its fixation report.")
    fixations, areas = _by_language(fixations, areas, None if words else areas or fixations)
    fixations, areas = _without_blank_areas(fixations, areas, words)
    words = words or _words_shown(areas or fixations, only_fixated=not areas)
    readers = source.open_readers() if source.readers else table("readers", parts)
    if readers and not source.readers:
        readers = _with_all_readers(readers, fixations)
    if fixations:
        fixations = _shape_fixations(fixations, words, source.options.check_labels)
    return assemble(source, words, fixations, readers, keep_trial_id=False, **language)


def _mended(table: Table) -> Table:
    """The table without repeated rows, and with a `subid` for each reader who has no `uniform_id`."""
    keys = [name for ours in ("reader_id", "text_id", "fixation_index", "word_index") for name in table.parts(ours)]
    repeated = table.frame[table.frame.duplicated(keys, keep=False)].duplicated() if keys else pd.Series([])
    if repeated.any():
        note(f"{table.label}: left out {repeated.sum():,} row(s) that repeat another exactly.")
        table = table.take(~table.frame.index.isin(repeated.index[repeated]))
    uniform, own = (find_column(table.frame, name) for name in ("uniform_id", "subid"))
    if uniform and own and (lacking := as_text(table.frame[uniform]).fillna("").isin(["", "NA"])).any():
        subids = as_text(table.frame[own])
        note(f"{table.label}: readers without a uniform_id go by their subid: {listing(subids[lacking].unique())}.")
        table = table.with_frame(table.frame.assign(**{uniform: as_text(table.frame[uniform]).mask(lacking, subids)}))
    return table


def _split_at_hyphens(texts: Table) -> Table:
    """MECO counts `grief-stricken` as two words."""
    split = as_text(texts.column("text")).str.replace(r"\\n", " ", regex=True)
    split = split.map(lambda text: re.sub(r"(?<=\w)-(?=\w)", "- ", text).split(), na_action="ignore")
    frame = pd.DataFrame({"text_id": ids(texts.column("text_id"), texts.label), "word": split}).explode("word")
    frame.insert(1, "word_index", frame.groupby("text_id").cumcount() + 1)
    return Table(frame.astype({"word": "str"}).reset_index(drop=True), texts.label)


def _shown(table: Table) -> pd.DataFrame:
    positions = whole_numbers(table.column("word_index"), table.label, missing=True)
    text_ids, words = ids(table.column("text_id"), table.label), as_text(table.column("word")).fillna("").str.strip()
    return pd.DataFrame({"text_id": text_ids, "word_index": positions, "word": words})


def _by_language(fixations: Table | None, areas: Table | None, shown: Table | None) -> list[Table | None]:
    """In the L2 data `lang` is the reader's first language and all read English; in L1 each has its own texts."""
    if not (shown and shown.has("word") and (language := find_column(shown.frame, "lang"))):
        return [fixations, areas]
    words = _shown(shown).assign(language=shown.frame[language]).dropna()
    words = words[words["word"] != ""].drop_duplicates(["text_id", "word_index", "language"])
    positions = words.groupby(["text_id", "word_index"])["word"].agg(["size", "nunique"]).query("size > 1")
    if not (2 * positions["nunique"] > positions["size"] + 1).mean() > 0.5:
        return [fixations, areas]
    return [t and t.choosing("text_id", "+".join([language, *t.parts("text_id")])) for t in (fixations, areas)]


def _without_blank_areas(fixations: Table | None, areas: Table | None, words: Table | None) -> list[Table | None]:
    """Some readers had a blank area in a text, so that their later words are numbered one too high."""
    tables = [table for table in (fixations, areas) if table and table.has("word", "word_index")]
    if not tables:
        return [fixations, areas]
    shown = [_shown(table).assign(reader_id=ids(table.column("reader_id"), table.label)) for table in tables]
    if words and {"text_id", "word_index", "word"} <= set(words.frame):
        shown.append(words.frame[["text_id", "word_index", "word"]].astype({"text_id": "str"}).assign(reader_id=""))
    rows = pd.concat(shown).dropna().drop_duplicates()
    found = [blank for _, text in rows.groupby("text_id") if (blank := _blank_area(text)) is not None]
    if not found:
        return [fixations, areas]
    blanks = pd.concat(found)
    note(
        f"In text(s) {listing(blanks['text_id'].unique())}, {blanks['reader_id'].nunique():,} reader(s) had a blank "
        "area. Their later words are renumbered, and fixations on it are off the text."
    )
    mended = {}
    for table, own in zip(tables, shown, strict=False):
        blank = own.merge(blanks, how="left", on=["text_id", "reader_id"])["blank"]
        index = own["word_index"].mask(own["word_index"].eq(blank).fillna(False))
        mended[table] = table.put("word_index", index - index.gt(blank).fillna(False).astype("int64"))
    return [mended.get(table, table) if table else None for table in (fixations, areas)]


def _blank_area(text: pd.DataFrame) -> pd.DataFrame | None:
    """The readers of one text who had a blank area, and its place. Their words are one place after the others'."""
    named = text[text["word"] != ""]
    pairs = pd.MultiIndex.from_frame(named[["word_index", "word"]])
    late, early = (
        pd.MultiIndex.from_arrays([named["word_index"] + step, named["word"]]).isin(pairs) for step in (-1, 1)
    )
    disputed = named.groupby("word_index")["word"].transform("nunique") > 1
    blanks, shifted = text[text["word"] == ""], named["word_index"][late & disputed]
    if blanks.empty and (shifted.nunique() < _FEWEST_LABELS or late[disputed].mean() + early[disputed].mean() < 0.8):
        return None
    place = blanks["word_index"].mode().iloc[0] if len(blanks) else shifted.min() - 1
    after = (named["word_index"] > place).to_numpy()
    lateness = pd.Series((late.astype(int) - early) * after).groupby(named["reader_id"].to_numpy()).sum()
    had_it = lateness.index.isin(blanks["reader_id"]) & (lateness >= 0) if disputed.any() else lateness.index != ""
    readers = lateness.index[had_it | ((lateness > 0) & disputed.any())]
    return pd.DataFrame({"text_id": text["text_id"].iloc[0], "reader_id": readers, "blank": place})


def _words_shown(table: Table | None, only_fixated: bool) -> Table:
    """Each position's word as most readers had it. Trimming has removed rows, so no one trial has them all."""
    assert table
    shown = _shown(table)
    commonest = (
        shown[shown["word"] != ""].dropna().value_counts().reset_index().drop_duplicates(["text_id", "word_index"])
    )
    order = pd.Index(shown["text_id"].unique()).get_indexer(commonest["text_id"])
    words = commonest.iloc[np.lexsort((commonest["word_index"].to_numpy("int64"), order))].drop(columns="count")
    if only_fixated:
        note(f"{table.label}: the texts are the fixated words. Add MECO's word data to be sure that all are there.")
    return Table(words.reset_index(drop=True), f"the words found in {table.label}")


def _shape_fixations(fixations: Table, words: Table, check_labels: bool) -> Table:
    if fixations.has("landing"):
        fixations = fixations.put("landing", fixations.numbers("landing"), keep_source=True)
    fixations = shape_values(fixations)
    fixations = fixations.put("trial_id", ids(fixations.column("text_id"), fixations.label))
    fixations = fixations.put_ids("text_id", keep_source=True)
    if check_labels and fixations.has("word") and "word_index" in words.frame and "text_id" in words.frame:
        return _mend_text_numbers(fixations, words.frame.astype({"word_index": "int64"}))
    return fixations


def _mend_text_numbers(fixations: Table, words: pd.DataFrame) -> Table:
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
    if not moved:
        return fixations
    note(f"{len(moved):,} trial(s) have the words of another text, and were given its id: {listing(moved, limit=3)}.")
    return fixations.put("text_id", pd.array(text_ids, dtype="str"))


def _with_all_readers(readers: Table, fixations: Table | None) -> Table:
    """Not every reader took the tests. Those who did not get a row without scores."""
    if (unnamed := readers.column("reader_id").isna()).any():
        note(f"{readers.label}: left out {unnamed.sum():,} row(s) of scores that name no reader.")
    readers = readers.take(~unnamed.to_numpy()).put_ids("reader_id")
    seen = ids(fixations.column("reader_id"), fixations.label).drop_duplicates() if fixations else pd.Series([])
    if not len(lacking := seen[~seen.isin(readers.frame["reader_id"])]):
        return readers
    note(f"{len(lacking):,} reader(s) are not in {readers.label}, and have no scores: {listing(lacking)}.")
    return readers.with_frame(pd.concat([readers.frame, lacking.to_frame("reader_id")], ignore_index=True))


FORMAT = Format("meco", _matches, _read)
