"""The reports of popEye (Schroeder's R package), each saved as a table: of fixations, of words, or of interest areas.

A trial's text is its `itemid` in its `cond`. `trialid` is only the trial's place in the session.
"""

import re
from dataclasses import replace

import pandas as pd

from ...corpus import Corpus
from ...io import as_text, find_column, fold, look_up, numbers
from ...messages import InputError, note, spell
from .. import measure_table, meco
from ..assemble import assemble
from ..parts import Part
from ..source import Format, Source
from ..table import Table
from .added import added_columns
from .areas import target_places
from .measures import with_our_measures
from .reports import NAMES, is_by_area, is_report, open_report, reports_among, role_of, with_text_ids
from .words import words_of_fixations

# What popEye derived for each fixation. It would be out of date after any cleaning, and eyetools computes its own.
_DERIVED = re.compile(r"(word|ia|sent|line|sac|trial)\..*|letter(num)?|ia(num)?|sent(num)?|trial|target|ym")
_LONGEST_LABEL = 20


def _matches(source: Source) -> bool:
    """MECO was made with popEye too, but its `trialid` names the text."""
    if any(part.has("uniform_id") or meco.FILE_NAME.match(part.name) for part in source.parts):
        return False
    return not source.was_checked and any(map(is_report, source.parts))


def _read(source: Source) -> Corpus:
    fixations = reports_among(source.parts, "fixations")
    measures = reports_among(source.parts, "words") or reports_among(source.parts, "areas")
    if not (fixations or measures) and source.lone:
        fixations = [source.lone]
    given = source.find("words")
    texts = [part for part in given if not role_of(part)]
    if fixations:
        reports = measures if source.words is None else [part for part in given if role_of(part)]
        return _read_fixations(source, fixations, reports, texts)
    if not measures:
        raise InputError(
            f"{source.path or 'The source'} has no report of popEye. In R, save those of the fixations and of the "
            "words with write.csv(), and give their folder."
        )
    if source.words and not texts:
        raise InputError(f"{spell('words')} names a report of popEye, which goes with that of the fixations. Give it.")
    return _read_measures(source, measures, texts)


def _read_fixations(source: Source, parts: list[Part], reports: list[Part], texts: list[Part]) -> Corpus:
    fixations = _off_the_text(open_report(source, parts, "fixations"))
    fixations.require("reader_id", "duration")
    report = None
    if reports and _counts_alike(fixations, reports[0]):
        fixations, report = with_text_ids([fixations, open_report(source, reports, "measures")])
    elif reports and source.words:
        raise InputError(
            f"The report in {spell('words')} and {fixations.label} do not number the same things: one counts words, "
            "and the other interest areas. Give popEye's report of words, and keep wordnum among the fixations."
        )
    else:
        [fixations] = with_text_ids([fixations])
    words = words_of_fixations(source, fixations, report, texts)
    if report:
        added, fixations = added_columns(report, fixations)
        # The lab's own regions or target come before those of the interest areas.
        words = words.drop(added)
        words = words.with_frame(pd.concat([words.frame, look_up(words.frame, added)], axis=1))
    missing = words.facts.get("missing_words", {})
    if missing and fixations.has("landing"):
        # Launch sites are computed from landing positions, and would need the length of the missing words.
        landings = fixations.numbers("landing").mask(fixations.frame["text_id"].isin(list(missing)))
        fixations = fixations.put("landing", landings)
    fixations = _without_derived_columns(fixations)
    return assemble(source, words, fixations, source.open_readers(), keep_trial_id=False, counts_from_one=True)


def _without_derived_columns(fixations: Table) -> Table:
    used = fixations.all_parts(*NAMES)
    return fixations.drop(name for name in fixations.frame if _DERIVED.fullmatch(fold(name)) and name not in used)


def _counts_alike(fixations: Table, report: Part) -> bool:
    """Whether the report's positions are the fixations'. Unless the experiment defined its own, an area is a word."""
    if role_of(report) == "words":
        return not is_by_area(fixations)
    words = find_column(fixations.frame, "wordnum")
    areas = find_column(fixations.frame, "ianum")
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
    [table] = with_text_ids([open_report(source, parts, "measures")])
    table.require("reader_id", "word")
    of_areas = is_by_area(table)
    table = table.with_frame(with_our_measures(table))
    target = find_column(table.frame, "target")
    if of_areas and target:
        places = target_places(table.frame["text_id"], table.numbers("word_index"), table.frame[target])
        table = table.add("target_area", table.frame["text_id"].map(places).astype("Int64"))
    corpus = measure_table.corpus_of_rows(source, table, texts, source.open_readers())
    return _without_cut_labels(corpus, table.label) if of_areas else corpus


def _without_cut_labels(corpus: Corpus, label: str) -> Corpus:
    """popEye keeps only an area's first letters. The features of such a label would be those of other words."""
    labels = corpus.words["word"]
    cut = corpus.words[labels.str.len().between(_LONGEST_LABEL - 2, _LONGEST_LABEL) & labels.str.contains(" ")]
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
