"""The reports of popEye (Schroeder's R package), each saved as a table: of fixations, of words, or of interest areas.

A trial's text is its `itemid` in its `cond`. `trialid` is only the trial's place in the session.
"""

import re
from dataclasses import replace

import pandas as pd

from ...corpus import Corpus, constant_within
from ...io import as_text, find_column, fold, ids, look_up, numbers, whole_numbers
from ...messages import InputError, note, spell
from .. import measure_table, meco
from ..assemble import assemble
from ..source import Format, Part, Source
from ..table import Table, joined_ids
from .added import added_columns
from .measures import with_our_measures
from .words import is_by_area, target_places, words_of_fixations

_NAMES = {
    "reader_id": ["subid"],
    "text_id": ["itemid"],
    "trial_id": ["trialid", "trialnum"],
    "fixation_index": ["fixid"],
    "duration": ["dur"],
    "word_index": ["wordnum", "ianum"],
    "word": ["word", "ia"],
    "text": [],
    "landing": ["word.land"],  # in whole letters, with 0 for the space before the word
    "x": ["xn", "xs"],
    "y": ["yn", "ys"],
}
# What popEye derived for each fixation. It would be out of date after any cleaning, and eyetools computes its own.
_DERIVED = re.compile(r"(word|ia|sent|line|sac|trial)\..*|letter(num)?|ia(num)?|sent(num)?|trial|target|ym")
_LONGEST_LABEL = 20


def _role(part: Part) -> str | None:
    """Which of popEye's reports has these columns, if any."""
    own = part.has("itemid") or part.has("trialid", "trialnum") or part.has("trialid", "cond")
    if not own or part.has("word_index") or part.has("sacid") or "reader_id" in part.header:
        return None
    if part.has("fixid"):
        return "fixations" if part.has("subid", "dur") else None
    if part.has("wordnum", "word"):
        return "words"
    return "areas" if part.has("ianum", "ia") else None


def _is_report(part: Part) -> bool:
    """Any lab may call its columns `itemid` and `wordnum`, so a table of words needs more of popEye's."""
    typical = part.has("trialid", "trialnum") or part.has_prefix("firstrun.") or part.has_prefix("firstfix.")
    return _role(part) == "fixations" or (bool(_role(part)) and part.has("subid") and typical)


def _matches(source: Source) -> bool:
    """MECO was made with popEye too, but its `trialid` names the text."""
    if any(part.has("uniform_id") or meco.FILE_NAME.match(part.name) for part in source.parts):
        return False
    return not source.was_checked and any(map(_is_report, source.parts))


def _read(source: Source) -> Corpus:
    fixations = _reports(source.parts, "fixations")
    measures = _reports(source.parts, "words") or _reports(source.parts, "areas")
    if not (fixations or measures) and source.lone:
        fixations = [source.lone]
    given = source.find("words", lambda part: False)
    texts = [part for part in given if not _role(part)]
    if fixations:
        reports = measures if source.words is None else [part for part in given if _role(part)]
        return _read_fixations(source, fixations, reports, texts)
    if not measures:
        raise InputError(
            f"{source.path or 'The source'} has no report of popEye. In R, save those of the fixations and of the "
            "words with write.csv(), and give their folder."
        )
    if source.words and not texts:
        raise InputError(f"{spell('words')} names a report of popEye, which goes with that of the fixations. Give it.")
    return _read_measures(source, measures, texts)


def _reports(parts: list[Part], role: str) -> list[Part]:
    """popEye has the words twice: with their measures, and as a bare list, which is then not needed."""
    found = [part for part in parts if _role(part) == role]
    measured = [part for part in found if part.has("dur") or part.has_prefix("firstrun.")]
    return measured or found


def _open(source: Source, parts: list[Part], role: str) -> Table:
    """A report, with each row's place in the session."""
    source.refuse_rivals(parts, role)
    text = [name for ours in ("reader_id", "text_id", "word") for name in parts[0].head(_NAMES).parts(ours)]
    table = source.table([part.read(role, [*text, "ia", "trial"], None) for part in parts], parts, role, _NAMES)
    table.require("text_id", "word_index")
    place = find_column(table.frame, "trialid") or find_column(table.frame, "trialnum")
    if place and not table.has("trial_order"):
        table = table.add("trial_order", whole_numbers(table.frame[place], table.label))
    return table


def _with_text_ids(tables: list[Table]) -> list[Table]:
    """The condition is part of a text's id if any item has several."""
    keys = []
    for table in tables:
        own = pd.DataFrame({"item": ids(table.column("text_id"), table.label)})
        condition = find_column(table.frame, "cond")
        if condition and not table.is_chosen("text_id"):
            own["cond"] = as_text(table.frame[condition]).fillna("NA")
        keys.append(own)
    every = pd.concat(keys, ignore_index=True)
    by_condition = "cond" in every and not constant_within(every["cond"].fillna(""), pd.factorize(every["item"])[0])
    by_condition = by_condition and all("cond" in own for own in keys)
    return [
        table.put("text_id", joined_ids(own, table.label) if by_condition else own["item"], keep_source=True)
        for table, own in zip(tables, keys, strict=True)
    ]


def _read_fixations(source: Source, parts: list[Part], reports: list[Part], texts: list[Part]) -> Corpus:
    fixations = _off_the_text(_open(source, parts, "fixations"))
    fixations.require("reader_id", "duration")
    report = None
    if reports and _counts_alike(fixations, reports[0]):
        fixations, report = _with_text_ids([fixations, _open(source, reports, "measures")])
    elif reports and source.words:
        raise InputError(
            f"The report in {spell('words')} and {fixations.label} do not number the same things: one counts words, "
            "and the other interest areas. Give popEye's report of words, and keep wordnum among the fixations."
        )
    else:
        [fixations] = _with_text_ids([fixations])
    words = words_of_fixations(source, fixations, report, texts)
    if report:
        added, fixations = added_columns(report, fixations)
        # The lab's own regions or target come before those of the interest areas.
        words = words.drop(added)
        words = words.with_frame(pd.concat([words.frame, look_up(words.frame, added)], axis=1))
    missing = words.facts.get("missing_words", {})
    if missing and fixations.has("landing"):
        # A launch site counts the letters of the words that a saccade crosses.
        landings = fixations.numbers("landing").mask(fixations.frame["text_id"].isin(list(missing)))
        fixations = fixations.put("landing", landings)
    used = [name for ours in _NAMES for name in fixations.parts(ours)]
    fixations = fixations.drop(name for name in fixations.frame if _DERIVED.fullmatch(fold(name)) and name not in used)
    return assemble(source, words, fixations, source.open_readers(), keep_trial_id=False, counts_from_one=True)


def _counts_alike(fixations: Table, report: Part) -> bool:
    """Whether the report's positions are the fixations'. Unless the experiment defined its own, an area is a word."""
    words, areas = (find_column(fixations.frame, name) for name in ("wordnum", "ianum"))
    if _role(report) == "words":
        return not is_by_area(fixations)
    if words is None or areas is None:
        return is_by_area(fixations)
    both = fixations.frame[[words, areas]].apply(as_text).dropna()
    return bool((both[words] == both[areas]).all())


def _off_the_text(fixations: Table) -> Table:
    """A fixation of the type `out` is on no word, whichever was nearest."""
    column = find_column(fixations.frame, "type")
    if column is None or not as_text(fixations.frame[column]).dropna().isin(["in", "out"]).all():
        return fixations
    [name] = fixations.parts("word_index")
    positions = numbers(fixations.frame[name], fixations.label).mask(as_text(fixations.frame[column]) == "out")
    return fixations.with_frame(fixations.frame.assign(**{name: positions})).drop([column])


def _read_measures(source: Source, parts: list[Part], texts: list[Part]) -> Corpus:
    [table] = _with_text_ids([_open(source, parts, "measures")])
    table.require("reader_id", "word")
    of_areas = is_by_area(table)
    table = table.with_frame(with_our_measures(table))
    if of_areas and (target := find_column(table.frame, "target")):
        places = target_places(table.frame["text_id"], table.numbers("word_index"), table.frame[target])
        table = table.add("target_area", table.frame["text_id"].map(places).astype("Int64"))
    corpus = measure_table.corpus_of_rows(source, table, texts, source.open_readers())
    return _without_cut_labels(corpus, table.label) if of_areas else corpus


def _without_cut_labels(corpus: Corpus, label: str) -> Corpus:
    """popEye keeps only an area's first letters. The features of such a label would be those of other words."""
    cut = corpus.words[corpus.words["word"].str.len().between(_LONGEST_LABEL - 2, _LONGEST_LABEL)]
    cut = cut[cut["word"].str.contains(" ")]
    if cut.empty:
        return corpus
    note(
        f"{label}: popEye cuts an area's label after {_LONGEST_LABEL} letters, as it may have in "
        f"{cut['word'].iloc[0]!r}. The features that depend on such an area are left missing. To get them, give the "
        "reports of the fixations and of the words."
    )
    missing = {name: list(places) for name, places in corpus.record.get("missing_words", {}).items()}
    for text_id, position in zip(cut["text_id"], cut["word_index"].tolist(), strict=True):
        missing.setdefault(text_id, []).append(position)
    return replace(corpus, record=corpus.record | {"missing_words": missing})


FORMAT = Format("popeye", _matches, _read)
