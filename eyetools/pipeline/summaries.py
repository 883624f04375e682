"""Words summed up by region, and fixations by trial and by reader."""

import pandas as pd

from ..corpus import Corpus, constant_within, trial_keys
from ..tables import look_up, with_computed

_SUMMED = ("length", "surprisal", "masked_surprisal")


def region_features(words: pd.DataFrame, features: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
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
        if name in _SUMMED:
            computed[name] = values[name].sum().where(values[name].count() == regions.size())
        else:
            computed[name] = values[name].first(skipna=False) if name == "lm_entropy" else values[name].mean()
    return with_computed(own, pd.DataFrame(extent)), pd.DataFrame(computed, index=regions.size().index)


def trial_summary(corpus: Corpus, scores: pd.DataFrame | None) -> pd.DataFrame:
    """A row per trial. Counts and times cover all its fixations, and EyeLM's columns those on the text."""
    fixations = corpus.require_fixations("A table per trial")
    keys = [fixations[key] for key in trial_keys(fixations)]
    durations = fixations["duration"].groupby(keys, sort=False, dropna=False)
    table = pd.DataFrame({"n_fixations": durations.size(), "reading_time": durations.sum(skipna=False)})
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
