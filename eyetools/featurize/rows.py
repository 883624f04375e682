"""The tables that `features` can give, one function for each value of `per`."""

from collections.abc import Callable

import pandas as pd

from ..corpus import Corpus, bare, constant_within, time_order, trial_keys, with_untimed
from ..io import look_up, make_room, with_added, with_computed, with_own_columns
from ..measures import FURTHER_MEASURES, region_measures, saccade_measures, trial_columns, word_measures
from ..messages import collect_notes, note, spell
from ..prepare.lines import fixation_lines, in_trial_layout, line_edges
from ..record import Origin
from .job import Job
from .measured import region_rows

_WORD = ["text_id", "word_index"]
_SUMMED = ("length", "surprisal", "masked_surprisal")


def per_word(job: Job) -> pd.DataFrame:
    table = _with_conditions(job.corpus, job.corpus.words)
    table = with_computed(table, look_up(table, job.lagged(job.word_features())))
    return _with_lines(job.corpus, _with_simulated(job, table))


def per_fixation(job: Job) -> pd.DataFrame:
    fixations = job.corpus.require_fixations("A table per fixation")
    table = _with_words(job, fixations)
    if "eyelm" in job.add:
        table = with_computed(table, job.fixation_scores())
    table = _with_lines(job.corpus, with_computed(table, saccade_measures(fixations)))
    lines = fixation_lines(job.corpus)
    if "line" in lines:
        own = "line" in fixations and ("line_confidence" not in fixations or "line_eyetools" in fixations)
        name = "line_eyetools" if own or "line_eyetools" in job.corpus.words else "line"
        # The words brought this column, which is the fixation's but for one that was assigned a line off the text.
        if name in table:
            table[name] = lines.pop("line")
        elif own and (lines["line"] == pd.to_numeric(table["line"], errors="coerce")).all():
            del lines["line"]
    return with_added(table, lines)


def per_reader_word(job: Job) -> pd.DataFrame:
    if job.corpus.measures is not None:
        return _per_measured_word(job, job.corpus.measures)
    fixations = job.corpus.require_fixations("A table per reader and word")
    table, further = _apart(word_measures(job.corpus))
    table = _with_words(job, table)
    table = with_computed(table, look_up(table, _flags(job.corpus.words)))
    if "eyelm" in job.add:
        keys = [*trial_keys(fixations), "word_index"]
        path = with_untimed(fixations)  # where a word's first fixation was dropped, a later one must not stand for it
        scores = pd.concat([path[keys], job.fixation_scores()], axis=1).iloc[time_order(path)[0]]
        firsts = scores.dropna(subset="word_index").drop_duplicates(keys)
        table = with_computed(table, look_up(table, firsts.set_index(keys)))
    return _with_lines(job.corpus, with_added(table, further))


def _per_measured_word(job: Job, rows: pd.DataFrame) -> pd.DataFrame:
    """The source's own rows and columns, with the features after them."""
    words = job.corpus.words
    rows = make_room(rows, ["region"]) if "regions" in job.corpus.record else rows
    new = [name for name in words if name not in rows and name != "region_source"]
    table = _with_readers(job.corpus, with_own_columns(rows, words[[*_WORD, *new]], _WORD, "word"))
    table = job.added(table, look_up(table, job.lagged(job.word_features()).join(_flags(words))))
    if "eyelm" in job.add:
        table = job.added(table, look_up(table, job.simulated_words()))
    return _with_lines(job.corpus, table)


def per_region(job: Job) -> pd.DataFrame:
    own, computed = _regions(job)
    return with_computed(_with_conditions(job.corpus, own), computed)


def per_reader_region(job: Job) -> pd.DataFrame:
    if job.corpus.measures is not None:
        own, computed = _regions(job)
        table = with_own_columns(region_rows(job.corpus, job.corpus.measures), own, ["text_id", "region"], "word")
        return job.added(_with_readers(job.corpus, table), look_up(table, computed))
    job.corpus.require_fixations("A table per reader and region")
    table, further = _apart(region_measures(job.corpus))
    own, computed = _regions(job)
    table = _with_readers(job.corpus, with_own_columns(table, own, ["text_id", "region"], "word"))
    return with_added(with_computed(table, look_up(table, computed)), further)


def per_trial(job: Job) -> pd.DataFrame:
    fixations = job.corpus.require_fixations("A table per trial")
    scores = job.fixation_scores() if "eyelm" in job.add else None
    keys, words = trial_keys(fixations), job.corpus.words.drop(columns="other_layouts", errors="ignore")
    summary = _record_summaries(job, trial_summary(job.corpus, scores))
    table = trial_columns(fixations).drop_duplicates(keys).reset_index(drop=True)
    text_numbers = pd.factorize(words["text_id"])[0]
    of_texts = [
        name for name in words.columns.drop(["word", "word_index"]) if constant_within(words[name], text_numbers)
    ]
    table = with_own_columns(table, words[of_texts].drop_duplicates("text_id"), ["text_id"], "word")
    return with_computed(_with_readers(job.corpus, table), look_up(table, summary.set_index(keys)))


def per_reader(job: Job) -> pd.DataFrame:
    job.corpus.require_fixations("A table per reader")
    summary = reader_summary(trial_summary(job.corpus, job.fixation_scores() if "eyelm" in job.add else None))
    table = _with_readers(job.corpus, summary.index.to_frame(index=False))
    return with_computed(table, _record_summaries(job, summary))


LEVELS: dict[str, Callable[[Job], pd.DataFrame]] = {
    "word": per_word,
    "region": per_region,
    "fixation": per_fixation,
    "reader-word": per_reader_word,
    "reader-region": per_reader_region,
    "trial": per_trial,
    "reader": per_reader,
}


def _apart(measures: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The further measures are added last, so that they take the name of no column of the words or readers."""
    return measures.iloc[:, : -len(FURTHER_MEASURES)], measures.iloc[:, -len(FURTHER_MEASURES) :]


def _with_simulated(job: Job, table: pd.DataFrame) -> pd.DataFrame:
    if "eyelm" not in job.add:
        return table
    simulated = look_up(table, job.simulated_words())
    times = simulated.columns.intersection(["eyelm_gaze", "eyelm_total_time"])
    return job.added(with_computed(table, simulated.drop(columns=times)), simulated[times])


def _with_lines(corpus: Corpus, table: pd.DataFrame) -> pd.DataFrame:
    return with_added(in_trial_layout(corpus, table), line_edges(corpus, table))


def _record_summaries(job: Job, summary: pd.DataFrame) -> pd.DataFrame:
    job.from_eyelm(summary.filter(regex="_(predictability|entropy)$"))
    return summary


def _with_conditions(corpus: Corpus, table: pd.DataFrame) -> pd.DataFrame:
    """Add the trials' variables that have one value for each text. A tracker's export has its conditions only there."""
    if corpus.readings is None:
        return table
    with collect_notes(quiet=True):
        trials = trial_columns(corpus.readings).drop_duplicates(trial_keys(corpus.readings))
    texts = pd.factorize(trials["text_id"])[0]
    own = trials.columns.difference(["reader_id", "trial_id", "trial_order", *table], sort=False)
    by_text = trials[["text_id", *(name for name in own if constant_within(trials[name], texts))]]
    return with_own_columns(table, by_text.drop_duplicates("text_id"), ["text_id"], "trial")


def _with_readers(corpus: Corpus, table: pd.DataFrame) -> pd.DataFrame:
    return table if corpus.readers is None else with_own_columns(table, corpus.readers, ["reader_id"], "reader")


def _with_words(job: Job, table: pd.DataFrame) -> pd.DataFrame:
    table = _with_readers(job.corpus, with_own_columns(table, job.corpus.words, _WORD, "word"))
    return with_computed(table, look_up(table, job.lagged(job.word_features())))


def _regions(job: Job) -> tuple[pd.DataFrame, pd.DataFrame]:
    words = job.corpus.words.drop(columns="other_layouts", errors="ignore")
    regions = job.corpus.require_regions()
    if regions.groupby(words["text_id"]).nunique(dropna=False).max() == 1:
        example = spell("regions", {"critical": "COLUMN"})
        note(f"Each text is one region. If that column holds a word's position, use it as in {example}.")
    if (outside := regions.isna().sum()) and job.lags:
        note(f"{outside} words are in no region, and are left out. A lag does not reach across them.")
    own, computed = _region_features(words, job.word_features(), job.origins)
    ends = (own["region_start"] + own["n_words"]).groupby(own["text_id"]).shift()
    return own, job.lagged(computed, runs=(own["region_start"] != ends).cumsum().to_numpy())


def _flags(words: pd.DataFrame) -> pd.DataFrame:
    flags = {
        "is_first_word": words["word_index"] == 1,
        "is_last_word": words["word_index"] == words.groupby("text_id")["word_index"].transform("max"),
        "has_punctuation": [len(bare(word)) < len(bare(f"x{word}x")) - 2 for word in words["word"]],
    }
    return words[_WORD].assign(**flags).set_index(_WORD)


def _region_features(
    words: pd.DataFrame, features: pd.DataFrame, origins: dict[str, Origin]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row per region in reading order: its extent with the user's columns that are constant in it, and its features.

    Length and surprisal are sums, missing if any word's is. `lm_entropy` is the first word's; the rest are means.
    """
    keys = ["text_id", "region"]
    words = words.dropna(subset="region").assign(_text=lambda table: pd.factorize(table["text_id"])[0])
    words = words.sort_values(["_text", "word_index"]).drop(columns="_text")
    regions = words.groupby(keys, sort=False, observed=True)
    numbers = regions.ngroup().to_numpy()
    constant = [
        name for name in words.columns.drop([*keys, "word", "word_index"]) if constant_within(words[name], numbers)
    ]
    own = regions[constant].first().reset_index()
    extent = {
        "words": regions["word"].agg(" ".join),
        "region_start": regions["word_index"].min(),
        "n_words": regions.size(),
    }
    values = look_up(words, features).groupby([words[key] for key in keys], sort=False, observed=True)
    computed = {}
    for name in features:
        if (feature := origins[name].feature) in _SUMMED:
            computed[name] = values[name].sum().where(values[name].count() == regions.size())
        else:
            computed[name] = values[name].first(skipna=False) if feature == "lm_entropy" else values[name].mean()
    return with_computed(own, pd.DataFrame(extent)), pd.DataFrame(computed, index=regions.size().index)


def trial_summary(corpus: Corpus, scores: pd.DataFrame | None) -> pd.DataFrame:
    """A row per trial. Counts and times cover all its fixations, and EyeLM's columns those on the text."""
    fixations = corpus.require_fixations("A table per trial")
    keys = [fixations[key] for key in trial_keys(fixations)]
    timed = with_untimed(fixations)
    rows = timed.assign(happened=timed["duration"].fillna(1) != 0).groupby(
        trial_keys(fixations), sort=False, dropna=False
    )
    table = pd.DataFrame({"n_fixations": rows["happened"].sum(), "reading_time": rows["duration"].sum(skipna=False)})
    table.insert(0, "n_words", table.index.get_level_values("text_id").map(corpus.words.groupby("text_id").size()))
    table["ms_per_word"] = table["reading_time"] / table["n_words"]
    if scores is not None:
        trials = scores.groupby(keys, sort=False, dropna=False)
        table["mean_predictability"] = trials["eyelm_predictability"].mean()
        table["mean_entropy"] = trials["eyelm_entropy"].mean()
        table["sum_entropy"] = trials["eyelm_entropy"].sum(min_count=1)
    return table.reset_index()


def reader_summary(trials: pd.DataFrame) -> pd.DataFrame:
    """By `reader_id`: the means of a reader's trials, and the paper's mean and minimum of their two entropies."""
    wanted = {
        "n_trials": ("n_fixations", "size"),
        "n_fixations": ("n_fixations", "sum"),
        "ms_per_word": ("ms_per_word", "mean"),
        "mean_predictability": ("mean_predictability", "mean"),
        "mean_entropy": ("mean_entropy", "mean"),
        "min_entropy": ("mean_entropy", "min"),
        "mean_sum_entropy": ("sum_entropy", "mean"),
        "min_sum_entropy": ("sum_entropy", "min"),
    }
    return trials.groupby("reader_id", sort=False).agg(
        **{name: how for name, how in wanted.items() if how[0] in trials}
    )
