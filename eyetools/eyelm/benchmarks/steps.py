"""The saccades that begin a word's first pass, as the tables that the benchmarks are measured on."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data import Scanpath

# Where the lines are unknown, a longer saccade is most likely a fixation that drift put on the wrong line.
LONGEST_SACCADE = 7  # in words
_PREDICTORS = ("length", "frequency", "predictability", "context")


class Steps(NamedTuple):
    """Two tables about inner words. Both have the word's predictors, and `reader`, `item`, `trial` and `weight`.

    Attributes
    ----------
    gazes
        A row for each first pass that began with a saccade along the line. `letter` is the one that it landed on,
        with 0 for the space, and `launch` how many letters before the space it set out. The columns `previous_length`
        and `previous_frequency` are missing unless it set out from the word before.
    skips
        A row for each saccade along the line from the furthest word so far. It is about the next word.
    """

    gazes: pd.DataFrame
    skips: pd.DataFrame


def steps_of(paths: Sequence[Scanpath], words: pd.DataFrame, like: Sequence[Scanpath] | None = None) -> Steps:
    """The tables of some trials. With `like`, they are weighted to give each text as many trials as it has there."""
    words = _with_predictors(words)
    fixations = _fixations(paths, words, like)
    word, trial, duration, letter = (fixations[name].to_numpy() for name in ("word", "trial", "duration", "letter"))
    line, is_inner, is_plain = (words[name].to_numpy() for name in ("line", "is_inner", "is_plain"))
    first_letter = (words["start"] + words["space"]).to_numpy()

    # A visit is a run of fixations on one word. Each is described at its first fixation.
    starts_trial = np.diff(trial, prepend=-1) != 0
    firsts = np.flatnonzero(starts_trial | (np.diff(word, prepend=-1) != 0))
    sizes = np.diff(firsts, append=len(word))
    ends_trial = np.append(starts_trial[firsts][1:], True)
    target, launch = word[firsts], word[firsts - 1]
    furthest_before = fixations.groupby("trial")["word"].cummax().to_numpy()[firsts - 1]
    goes_further = ~starts_trial[firsts] & (target > furthest_before)
    counts = goes_further & (line[target] == line[launch]) & (target - launch <= LONGEST_SACCADE)
    counts &= fixations["weight"].to_numpy()[firsts] > 0

    follows = target - launch == 1
    visits = fixations.iloc[firsts][["reader", "trial", "weight"]].reset_index(drop=True)
    gazes = visits.assign(
        word=target,
        gaze=np.add.reduceat(duration, firsts),
        first_fixation=duration[firsts],
        refixated=100.0 * (sizes > 1),
        letter=letter[firsts],
        launch=first_letter[target] - first_letter[launch] - letter[firsts - 1],
        previous_length=np.where(follows, words["length"].to_numpy()[launch], np.nan),
        previous_frequency=np.where(follows & is_plain[launch], words["frequency"].to_numpy()[launch], np.nan),
    )
    # The end of a trial cuts its last visit short.
    gazes = gazes[counts & is_inner[target] & ~ends_trial]
    skips = visits.assign(word=launch + 1, skipped=100.0 * ~follows)[counts & (launch == furthest_before)]
    skips = skips[is_inner[skips["word"]]]
    about = words[["item", "is_plain", "ends_clause", *_PREDICTORS]].reset_index(drop=True)
    return Steps(gazes.join(about, on="word"), skips.join(about, on="word"))


def _with_predictors(words: pd.DataFrame) -> pd.DataFrame:
    """The words with every predictor, missing where it is unknown.

    `predictability` is the one whose effect is measured, and `context` the one that is held constant for other effects.
    They differ if there are both cloze and surprisal, because cloze is often known only for some words.
    """
    log_probability = -words["surprisal"] if "surprisal" in words else np.nan
    predictability = words.get("cloze", log_probability)
    return words.assign(
        frequency=words.get("frequency", np.nan),
        predictability=predictability,
        context=log_probability if "surprisal" in words else predictability,
        item=pd.factorize(words["item"])[0],
    )


def _fixations(paths: Sequence[Scanpath], words: pd.DataFrame, like: Sequence[Scanpath] | None) -> pd.DataFrame:
    """A row for each fixation, with `word` as a position in the table of words."""
    keys, first_rows = np.unique(words["text_id"].to_numpy(), return_index=True)
    first_row_of = dict(zip(keys, first_rows, strict=True))
    own = Counter(path.text_id for path in paths)
    wanted = own if like is None else Counter(path.text_id for path in like)
    sizes = [len(path) for path in paths]
    word = np.concatenate([path.words + first_row_of[path.text_id] for path in paths])

    # Some corpora give only whole letters, so all landings are cut down to the letter.
    landing = np.floor(np.concatenate([path.landings for path in paths]))
    letter = landing + 1 - words["space"].to_numpy()[word]
    return pd.DataFrame(
        {
            "trial": np.repeat(np.arange(len(paths)), sizes),
            "reader": np.repeat(pd.factorize(pd.Series([path.reader_id for path in paths]))[0], sizes),
            "weight": np.repeat([wanted[path.text_id] / own[path.text_id] for path in paths], sizes),
            "word": word,
            "duration": np.concatenate([path.durations for path in paths]).astype(np.float64),
            "letter": letter.astype(np.float64),
        }
    )
