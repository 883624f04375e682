"""The tables that `features` can give, one function for each value of `per`."""

from collections.abc import Callable

import pandas as pd

from ..corpus import Corpus, constant_within, time_order, trial_keys
from ..measures import region_measures, word_measures
from ..measures.reading import trial_columns
from ..measures.saccades import saccade_measures
from ..notes import note
from ..tables import look_up, with_computed, with_own_columns
from ..text import bare
from .job import Job
from .summaries import reader_summary, region_features, trial_summary

_WORD = ["text_id", "word_index"]


def per_word(job: Job) -> pd.DataFrame:
    table = job.corpus.words
    table = with_computed(table, look_up(table, job.lagged(job.word_features())))
    return with_computed(table, look_up(table, job.simulated_words())) if "eyelm" in job.add else table


def per_fixation(job: Job) -> pd.DataFrame:
    fixations = job.corpus.require_fixations("A table per fixation")
    table = _with_words(job, fixations)
    if "eyelm" in job.add:
        table = with_computed(table, job.fixation_scores(fixations))
    return with_computed(table, saccade_measures(fixations))


def per_reader_word(job: Job) -> pd.DataFrame:
    fixations = job.corpus.require_fixations("A table per reader and word")
    table = _with_words(job, word_measures(job.corpus))
    table = with_computed(table, look_up(table, _flags(job.corpus.words)))
    if "eyelm" not in job.add:
        return table
    keys = [*trial_keys(fixations), "word_index"]
    scores = pd.concat([fixations[keys], job.fixation_scores(fixations)], axis=1).iloc[time_order(fixations)[0]]
    firsts = scores.dropna(subset="word_index").drop_duplicates(keys)
    return with_computed(table, look_up(table, firsts.set_index(keys)))


def per_region(job: Job) -> pd.DataFrame:
    own, computed = _regions(job)
    return with_computed(own, computed)


def per_reader_region(job: Job) -> pd.DataFrame:
    job.corpus.require_fixations("A table per reader and region")
    table = region_measures(job.corpus)
    own, computed = _regions(job)
    table = _with_readers(job.corpus, with_own_columns(table, own, ["text_id", "region"], "word"))
    return with_computed(table, look_up(table, computed))


def per_trial(job: Job) -> pd.DataFrame:
    fixations = job.corpus.require_fixations("A table per trial")
    scores = job.fixation_scores(fixations) if "eyelm" in job.add else None
    keys, words = trial_keys(fixations), job.corpus.words
    summary = trial_summary(job.corpus, scores)
    table = trial_columns(fixations).drop_duplicates(keys).reset_index(drop=True)
    text_numbers = pd.factorize(words["text_id"])[0]
    of_texts = [
        name for name in words.columns.drop(["word", "word_index"]) if constant_within(words[name], text_numbers)
    ]
    table = with_own_columns(table, words[of_texts].drop_duplicates("text_id"), ["text_id"], "word")
    return with_computed(_with_readers(job.corpus, table), look_up(table, summary.set_index(keys)))


def per_reader(job: Job) -> pd.DataFrame:
    fixations = job.corpus.require_fixations("A table per reader")
    summary = reader_summary(trial_summary(job.corpus, job.fixation_scores(fixations) if "eyelm" in job.add else None))
    table = _with_readers(job.corpus, summary.index.to_frame(index=False))
    return with_computed(table, summary)


LEVELS: dict[str, Callable[[Job], pd.DataFrame]] = {
    "word": per_word,
    "region": per_region,
    "fixation": per_fixation,
    "reader-word": per_reader_word,
    "reader-region": per_reader_region,
    "trial": per_trial,
    "reader": per_reader,
}


def _with_readers(corpus: Corpus, table: pd.DataFrame) -> pd.DataFrame:
    return table if corpus.readers is None else with_own_columns(table, corpus.readers, ["reader_id"], "reader")


def _with_words(job: Job, table: pd.DataFrame) -> pd.DataFrame:
    table = _with_readers(job.corpus, with_own_columns(table, job.corpus.words, _WORD, "word"))
    return with_computed(table, look_up(table, job.lagged(job.word_features())))


def _regions(job: Job) -> tuple[pd.DataFrame, pd.DataFrame]:
    words = job.corpus.words
    regions = job.corpus.require_regions()
    if regions.groupby(words["text_id"]).nunique(dropna=False).max() == 1:
        note("Each text is one region. If that column holds a word's position, use it as in --region critical=COLUMN.")
    if outside := regions.isna().sum():
        note(f"{outside} words are in no region, and are left out. A lag does not reach across them.")
    own, computed = region_features(words, job.word_features())
    ends = (own["region_start"] + own["n_words"]).groupby(own["text_id"]).shift()
    return own, job.lagged(computed, runs=(own["region_start"] != ends).cumsum().to_numpy())


def _flags(words: pd.DataFrame) -> pd.DataFrame:
    flags = {
        "is_first_word": words["word_index"] == 1,
        "is_last_word": words["word_index"] == words.groupby("text_id")["word_index"].transform("max"),
        "has_punctuation": [len(bare(word)) < len(bare(f"x{word}x")) - 2 for word in words["word"]],
    }
    return words[_WORD].assign(**flags).set_index(_WORD)
