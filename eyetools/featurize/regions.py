"""The regions of the texts, and their features, which follow from those of their words."""

from typing import NamedTuple

import pandas as pd
from pandas.api.typing import SeriesGroupBy

from ..corpus import constant_within
from ..io import look_up, with_computed
from ..messages import note, spell
from ..record import LABEL_FEATURES
from .job import Job

REGION_KEYS = ["text_id", "region"]
_SUMMED = ("length", "surprisal", "masked_surprisal")


class TextRegions(NamedTuple):
    """Two tables with a row for each region of each text, in reading order.

    `table` has the keys, the user's columns that are constant within regions, and each region's extent.
    `features` is indexed by the keys.
    """

    table: pd.DataFrame
    features: pd.DataFrame


def text_regions(job: Job) -> TextRegions:
    """The corpus's regions, with the features and lags that were asked for."""
    _note_odd_regions(job)
    word_features = job.word_features().drop(columns="dependency_head", errors="ignore")  # a region has several
    words = job.corpus.words.drop(columns="other_layouts", errors="ignore").dropna(subset="region")
    words = words.assign(_text=pd.factorize(words["text_id"])[0])
    words = words.sort_values(["_text", "word_index"]).drop(columns="_text")
    by_region = words.groupby(REGION_KEYS, sort=False, observed=True)
    n_words = by_region.size()

    region_numbers = by_region.ngroup().to_numpy()
    user_columns = words.columns.drop([*REGION_KEYS, "word", "word_index"])
    constant = [name for name in user_columns if constant_within(words[name], region_numbers)]
    extent = {
        "words": by_region["word"].agg(" ".join),
        "region_start": by_region["word_index"].min(),
        "n_words": n_words,
    }
    table = with_computed(by_region[constant].first().reset_index(), pd.DataFrame(extent))

    values = look_up(words, word_features).groupby([words[key] for key in REGION_KEYS], sort=False, observed=True)
    pooled = {name: _pooled(values[name], job.computed[name].feature, n_words) for name in word_features}
    features = pd.DataFrame(pooled, index=n_words.index)

    # A lag stays within a run of regions that adjoin each other.
    end_of_previous = (table["region_start"] + table["n_words"]).groupby(table["text_id"]).shift()
    runs = (table["region_start"] != end_of_previous).cumsum().to_numpy()
    if not job.corpus.has_words:
        table = table.drop(columns=list(extent))
        if "n_characters" in words:
            table["n_characters"] = by_region["n_characters"].sum(skipna=False).array
    return TextRegions(table, job.lagged(features, runs))


def _pooled(values: SeriesGroupBy, feature: str, n_words: pd.Series) -> pd.Series:
    """Length and surprisal are sums, missing if any word's is. `lm_entropy` is the first word's.

    Labels are listed as the words are, and the rest are means.
    """
    if feature in LABEL_FEATURES:
        return values.agg(lambda labels: " ".join(labels.dropna())).where(values.count() == n_words)
    if feature in _SUMMED:
        return values.sum().where(values.count() == n_words)
    if feature == "lm_entropy":
        return values.first(skipna=False)
    return values.mean()


def _note_odd_regions(job: Job) -> None:
    regions = job.corpus.require_regions()
    if regions.groupby(job.corpus.words["text_id"]).nunique(dropna=False).max() == 1:
        example = spell("regions", {"critical": "COLUMN"})
        note(f"Each text is one region. If that column holds a word's position, use it as in {example}.")
    n_outside = regions.isna().sum()
    if n_outside and job.lags:
        note(f"{n_outside} words are in no region, and are left out. A lag does not reach across them.")
