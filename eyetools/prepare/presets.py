"""Cleaning as Data Viewer does it, and as the papers on Eyettention and ScanDL did."""

import numpy as np
import pandas as pd

from ..corpus import WordLookup
from ..ledger import Step
from ..messages import InputError, spell, tell
from .merging import MergeDistance, merge_nearby
from .remaining import RemainingFixations

PRESETS = ("eyettention", "scandl", "dataviewer")
_CELER_SHORT_MS = 50
_CELER_MOST_FIXATIONS = 50
_CELER_SHORT_TEXT_WORDS = 10  # in a text up to this long, a lone fixation counts as reading


def apply_preset(fixations: RemainingFixations, preset: str, pixels_per_degree: float | None) -> None:
    """Clean by one of `PRESETS`. The papers treat the Beijing Sentence Corpus differently from the others."""
    if preset == "dataviewer":
        _clean_in_four_stages(fixations, pixels_per_degree)
    elif fixations.corpus.record.get("format") == "bsc":
        _clean_as_beijing_corpus(fixations)
    else:
        _clean_as_celer(fixations)


def _clean_in_four_stages(fixations: RemainingFixations, pixels_per_degree: float | None) -> None:
    """Data Viewer's four-stage cleaning with its default thresholds, each of which includes its own value."""
    merge_nearby(fixations, 80, MergeDistance(0.5, "degrees"), pixels_per_degree, inclusive=True)
    merge_nearby(fixations, 40, MergeDistance(1.25, "degrees"), pixels_per_degree, inclusive=True)
    _merge_brief_visits(fixations)
    inclusive = {"inclusive": True}
    fixations.drop(fixations.durations <= 140, Step("drop_short", ms=140, settings=inclusive), "of 140 ms or less")
    too_long = fixations.durations >= 800
    fixations.drop_as_untimed(too_long, Step("drop_long", ms=800, settings=inclusive), "of 800 ms or more")


def _merge_brief_visits(fixations: RemainingFixations) -> None:
    """Stage 3: where a word has three or more fixations under 140 ms and no longer one, the first takes them all."""
    table = pd.DataFrame({"trial": fixations.trials, "word": fixations.values("word_index"), "ms": fixations.durations})
    on_word = table.groupby(["trial", "word"])["ms"]
    n_brief = table["ms"].lt(140).groupby(on_word.ngroup()).transform("sum")
    to_merge = ((on_word.transform("max") <= 140) & (n_brief >= 3)).to_numpy()
    fixations.durations = np.where(to_merge, on_word.transform("sum"), fixations.durations)
    is_refixation = table.duplicated(["trial", "word"]).to_numpy()
    description = "on words with only fixations under 140 ms, making three or more one"
    fixations.drop(to_merge & is_refixation, Step("merge_within_word", ms=140), description)


def _clean_as_celer(fixations: RemainingFixations) -> None:
    """The cleaning of CELER in Deng et al. (2023, Eyettention) and Bolliger et al. (2023, ScanDL)."""
    corpus = fixations.corpus
    if corpus.record.get("format") == "celer":
        _keep_native_readers(fixations)
    fixations.drop(np.isnan(fixations.values("word_index")), Step("off_text"), "off the text")

    lookup = WordLookup(corpus.words)
    texts = lookup.texts(fixations.table["text_id"])
    word_rows = lookup.rows(texts[fixations.rows], fixations.values("word_index").astype("int64"))
    spellings = pd.factorize(corpus.words["word"])[0]
    _merge_or_drop_short(fixations, spellings[word_rows])

    in_long_trial = _fixations_in_trial(fixations) > _CELER_MOST_FIXATIONS
    fixations.drop(in_long_trial, Step("long_trials"), f"in trials of over {_CELER_MOST_FIXATIONS} fixations")
    is_alone = _fixations_in_trial(fixations) == 1
    in_long_text = lookup.lengths[texts[fixations.rows]] > _CELER_SHORT_TEXT_WORDS
    description = f"that were alone in a text of over {_CELER_SHORT_TEXT_WORDS} words"
    fixations.drop(is_alone & in_long_text, Step("short_trials"), description)


def _fixations_in_trial(fixations: RemainingFixations) -> np.ndarray:
    return np.bincount(fixations.trials)[fixations.trials]


def _keep_native_readers(fixations: RemainingFixations) -> None:
    readers = fixations.corpus.readers
    if readers is None or "L1" not in readers:
        raise InputError(
            f"The preset keeps native readers, and needs CELER's metadata.tsv. Give it as {spell('reader_table')}."
        )
    native_readers = readers["reader_id"][readers["L1"] == "English"]
    is_native = fixations.table["reader_id"].isin(native_readers).to_numpy()[fixations.rows]
    fixations.drop(~is_native, Step("native_readers"), "of readers whose first language is not English")


def _merge_or_drop_short(fixations: RemainingFixations, spellings: np.ndarray) -> None:
    """Every short fixation goes. Unless first or last, it is added to a neighbour on a word of the same spelling."""
    trials, durations = fixations.trials, fixations.durations
    is_short = durations < _CELER_SHORT_MS
    previous = -1  # the last fixation before this one that stays
    for place in np.flatnonzero(is_short).tolist():
        if place == 0 or not is_short[place - 1]:
            previous = place - 1
        following = place + 1
        if previous < 0 or following == len(trials) or trials[previous] != trials[following]:
            continue
        if spellings[previous] == spellings[place]:
            durations[previous] += durations[place]
        elif spellings[following] == spellings[place]:
            durations[following] += durations[place]
    step = Step("merge_or_drop_short", ms=_CELER_SHORT_MS)
    fixations.drop(is_short, step, f"under {_CELER_SHORT_MS} ms, merging where possible")


def _clean_as_beijing_corpus(fixations: RemainingFixations) -> None:
    """Eyettention's cleaning of the Beijing Sentence Corpus."""
    ends_trial = np.diff(fixations.trials, append=-1) != 0
    at_start = (fixations.values("word_index") == 1) & (fixations.values("landing") == 0)
    fixations.drop(ends_trial & at_start, Step("final_return"), "that end a trial at the very start of the sentence")
    n_negative = int((fixations.values("landing") < 0).sum())
    fixations.table = fixations.table.assign(landing=fixations.table["landing"].clip(lower=0))
    fixations.steps.append(Step("raise_negative_landing", fixations_changed=n_negative))
    tell(f"Raised {n_negative:,} negative landing position(s) to 0.")
