"""The tables that `features` can give, one function for each value of `per`."""

from collections.abc import Callable

import pandas as pd

from ..corpus import WORD_KEYS, Corpus, constant_within, trial_keys, with_untimed
from ..io import look_up, make_room, with_added, with_computed, with_own_columns
from ..measures import (
    FURTHER_MEASURES,
    region_measures,
    saccade_measures,
    saccade_size_and_direction,
    trial_columns,
    word_measures,
)
from ..messages import collect_notes
from ..prepare.lines import fixation_lines, in_trial_layout, line_edges
from .job import Job
from .measured import region_rows
from .places import sentence_places, text_flags
from .regions import REGION_KEYS, text_regions

# The columns of the summaries of trials and readers that need no model. The others are EyeLM's.
_SUMMARY_MEASURES = ["n_trials", "n_words", "n_fixations", "reading_time", "ms_per_word"]
# Where the source has only regions, these would describe a region as if it were a word.
_OF_FIXATED_WORDS = ["word", "word_index", "n_characters", "landing"]


def per_word(job: Job) -> pd.DataFrame:
    table = _with_conditions(job.corpus, job.corpus.words)
    if job.corpus.readings is None:
        table = _with_sentence_places(job, _with_word_features(job, table))
    else:
        table = job.with_features(table, look_up(table, job.reader_means()))
        table = _with_flags(job, _with_word_features(job, table))
    table = _with_simulated_readers(job, table)
    return _with_lines(job.corpus, table)


def per_fixation(job: Job) -> pd.DataFrame:
    fixations = job.corpus.require_fixations("A table per fixation")
    table = _with_words_and_readers(job.corpus, fixations)
    if not job.corpus.has_words:
        table = _with_fixation_lines(job.corpus, fixations, with_computed(table, saccade_measures(fixations)[["nfd"]]))
        return table.drop(columns=_OF_FIXATED_WORDS, errors="ignore")
    table = _with_word_features(job, table)
    if "eyelm" in job.add:
        table = job.with_features(table, job.fixation_scores())
    table = with_computed(table, saccade_measures(fixations))
    # A tracker's own `saccade_amplitude`, in degrees, keeps its name.
    table = with_added(table, saccade_size_and_direction(table["nscd"]))
    table = _with_lines(job.corpus, table)
    return _with_fixation_lines(job.corpus, fixations, table)


def per_reader_word(job: Job) -> pd.DataFrame:
    if job.corpus.measures is not None:
        return _per_measured_word(job, job.corpus.measures)
    job.corpus.require_fixations("A table per reader and word")
    table, further_measures = _split_measures(word_measures(job.corpus))
    table = _with_words_and_readers(job.corpus, table)
    table = _with_word_features(job, table)
    table = _with_flags(job, table)
    if "eyelm" in job.add:
        table = job.with_features(table, look_up(table, job.unit_scores("word_index")))
    table = with_added(table, further_measures)
    return _with_lines(job.corpus, table)


def _per_measured_word(job: Job, rows: pd.DataFrame) -> pd.DataFrame:
    """The source's own rows and columns, with the features after them."""
    words = job.corpus.words
    if "regions" in job.corpus.record:  # the regions that the user defined replace those of the source
        rows = make_room(rows, ["region"])
    word_columns = [name for name in words if name not in rows and name != "region_source"]
    table = with_own_columns(rows, words[[*WORD_KEYS, *word_columns]], WORD_KEYS, "word")
    table = _with_readers(job.corpus, table)
    table = _with_word_features(job, table)
    table = _with_flags(job, table)
    table = _with_simulated_readers(job, table)
    return _with_lines(job.corpus, table)


def per_region(job: Job) -> pd.DataFrame:
    regions = text_regions(job)
    return job.with_features(_with_conditions(job.corpus, regions.table), regions.features)


def per_reader_region(job: Job) -> pd.DataFrame:
    if job.corpus.measures is not None:
        regions = text_regions(job)
        table = region_rows(job.corpus, job.corpus.measures)
        further_measures = table[[]]
    else:
        job.corpus.require_fixations("A table per reader and region")
        table, further_measures = _split_measures(region_measures(job.corpus))
        regions = text_regions(job)
    table = with_own_columns(table, regions.table, REGION_KEYS, "word")
    table = _with_readers(job.corpus, table)
    table = job.with_features(table, look_up(table, regions.features))
    if "eyelm" in job.add and job.corpus.measures is None:
        table = job.with_features(table, look_up(table, job.unit_scores("region")))
    return with_added(table, further_measures)


def per_trial(job: Job) -> pd.DataFrame:
    fixations = job.corpus.require_fixations("A table per trial")
    keys = trial_keys(fixations)
    summary = _summary_of_trials(job).set_index(keys)
    table = trial_columns(fixations).drop_duplicates(keys).reset_index(drop=True)
    words = job.corpus.words.drop(columns=["word", "word_index", "other_layouts"], errors="ignore")
    table = with_own_columns(table, _constant_by_text(words), ["text_id"], "word")
    table = _with_readers(job.corpus, table)
    return _with_summary(job, table, look_up(table, summary))


def per_reader(job: Job) -> pd.DataFrame:
    job.corpus.require_fixations("A table per reader")
    summary = reader_summary(_summary_of_trials(job))
    table = _with_readers(job.corpus, summary.index.to_frame(index=False))
    return _with_summary(job, table, summary)


LEVELS: dict[str, Callable[[Job], pd.DataFrame]] = {
    "word": per_word,
    "region": per_region,
    "fixation": per_fixation,
    "reader-word": per_reader_word,
    "reader-region": per_reader_region,
    "trial": per_trial,
    "reader": per_reader,
}


def _split_measures(measures: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split off `FURTHER_MEASURES`. They are added last, so that a column of the words or readers keeps its name."""
    start = measures.shape[1] - len(FURTHER_MEASURES)
    return measures.iloc[:, :start], measures.iloc[:, start:]


def _with_readers(corpus: Corpus, table: pd.DataFrame) -> pd.DataFrame:
    if corpus.readers is None:
        return table
    return with_own_columns(table, corpus.readers, ["reader_id"], "reader")


def _with_words_and_readers(corpus: Corpus, table: pd.DataFrame) -> pd.DataFrame:
    return _with_readers(corpus, with_own_columns(table, corpus.words, WORD_KEYS, "word"))


def _with_conditions(corpus: Corpus, table: pd.DataFrame) -> pd.DataFrame:
    """Add the trials' variables that have one value for each text. A tracker's export has its conditions only there."""
    if corpus.readings is None:
        return table
    with collect_notes(quiet=True):
        trials = trial_columns(corpus.readings).drop_duplicates(trial_keys(corpus.readings))
    variables = trials.columns.difference(["reader_id", "trial_id", "trial_order", *table], sort=False)
    return with_own_columns(table, _constant_by_text(trials[["text_id", *variables]]), ["text_id"], "trial")


def _constant_by_text(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each text, with the columns that have one value within every text."""
    text_numbers = pd.factorize(table["text_id"])[0]
    constant = [name for name in table if constant_within(table[name], text_numbers)]
    return table[constant].drop_duplicates("text_id")


def _with_word_features(job: Job, table: pd.DataFrame) -> pd.DataFrame:
    return job.with_features(table, look_up(table, job.lagged(job.word_features())))


def _with_flags(job: Job, table: pd.DataFrame) -> pd.DataFrame:
    return _with_sentence_places(job, job.with_features(table, look_up(table, text_flags(job.corpus))))


def _with_sentence_places(job: Job, table: pd.DataFrame) -> pd.DataFrame:
    return job.with_features(table, look_up(table, sentence_places(job.corpus, job.word_options.language)))


def _with_simulated_readers(job: Job, table: pd.DataFrame) -> pd.DataFrame:
    if "eyelm" not in job.add:
        return table
    return job.with_features(table, look_up(table, job.simulated_words()))


def _with_lines(corpus: Corpus, table: pd.DataFrame) -> pd.DataFrame:
    return with_added(in_trial_layout(corpus, table), line_edges(corpus, table))


def _with_fixation_lines(corpus: Corpus, fixations: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Add each fixation's line and its changes of line, where lines are known."""
    lines = fixation_lines(corpus)
    if "line" not in lines:
        return with_added(table, lines)
    # Assigning lines writes `line_confidence`, and `line` too unless the user has a column of that name.
    line_was_assigned = "line_confidence" in fixations and "line_eyetools" not in fixations
    has_user_line = "line" in fixations and not line_was_assigned
    name = "line_eyetools" if has_user_line or "line_eyetools" in corpus.words else "line"
    if name in table:
        # That is the word's line so far. A fixation off the text has no word, but may have been assigned a line.
        table[name] = lines.pop("line")
    elif has_user_line and (lines["line"] == pd.to_numeric(table["line"], errors="coerce")).all():
        del lines["line"]  # it would only repeat the user's column
    return with_added(table, lines)


def _summary_of_trials(job: Job) -> pd.DataFrame:
    scores = job.fixation_scores() if "eyelm" in job.add else None
    return trial_summary(job.corpus, scores)


def _with_summary(job: Job, table: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    if not job.corpus.has_words:
        summary = summary.drop(columns=["n_words", "ms_per_word"], errors="ignore")
    is_measure = summary.columns.isin(_SUMMARY_MEASURES)
    table = with_computed(table, summary.loc[:, is_measure])
    return job.with_features(table, job.from_eyelm(summary.loc[:, ~is_measure]))


def trial_summary(corpus: Corpus, scores: pd.DataFrame | None) -> pd.DataFrame:
    """A row per trial. Counts and times cover all its fixations, and EyeLM's columns those on the text."""
    fixations = corpus.require_fixations("A table per trial")
    keys = trial_keys(fixations)
    path = with_untimed(fixations)
    # A row of 0 ms is no fixation, but one of unknown duration is.
    by_trial = path.assign(is_fixation=path["duration"].fillna(1) != 0).groupby(keys, sort=False, dropna=False)
    table = pd.DataFrame(
        {"n_fixations": by_trial["is_fixation"].sum(), "reading_time": by_trial["duration"].sum(skipna=False)}
    )
    words_in_text = corpus.words.groupby("text_id").size()
    table.insert(0, "n_words", table.index.get_level_values("text_id").map(words_in_text))
    table["ms_per_word"] = table["reading_time"] / table["n_words"]
    if scores is not None:
        scores_by_trial = scores.groupby([fixations[key] for key in keys], sort=False, dropna=False)
        table["mean_predictability"] = scores_by_trial["eyelm_predictability"].mean()
        table["mean_entropy"] = scores_by_trial["eyelm_entropy"].mean()
        table["sum_entropy"] = scores_by_trial["eyelm_entropy"].sum(min_count=1)
    return table.reset_index()


def reader_summary(trials: pd.DataFrame) -> pd.DataFrame:
    """By `reader_id`: the means of a reader's trials, and the paper's mean and minimum of their two entropies."""
    summaries = {
        "n_trials": pd.NamedAgg("n_fixations", "size"),
        "n_fixations": pd.NamedAgg("n_fixations", "sum"),
        "ms_per_word": pd.NamedAgg("ms_per_word", "mean"),
        "mean_predictability": pd.NamedAgg("mean_predictability", "mean"),
        "mean_entropy": pd.NamedAgg("mean_entropy", "mean"),
        "min_entropy": pd.NamedAgg("mean_entropy", "min"),
        "mean_sum_entropy": pd.NamedAgg("sum_entropy", "mean"),
        "min_sum_entropy": pd.NamedAgg("sum_entropy", "min"),
    }
    possible = {name: summary for name, summary in summaries.items() if summary.column in trials}
    return trials.groupby("reader_id", sort=False).agg(**possible)
