"""The classic measures of a trial: its speed, its fixations, its saccades, and the reading times of its words.

None describes the text or the quality of the recording, such as the share of fixations off the text. Those differ
between groups that were tested apart, and say nothing of a reader. Times and lengths of saccades are on the log scale.
"""

import numpy as np
import pandas as pd

from .trials import ByTrial, TrialFixations

SPEED = "log_ms_per_word"
_SHORT_FIXATION, _LONG_FIXATION = 100, 400  # in ms
_SHORT_WORD, _LONG_WORD = 3, 6  # the most and the fewest letters
# The usual standard deviations of the predictors of slopes.
_LENGTH_SD, _FREQUENCY_SD, _LOG_DURATION_SD, _LOG_SACCADE_SD = 3.0, 1.5, 0.4, 0.6

Features = dict[str, pd.Series]


def classic_measures(read: TrialFixations) -> pd.DataFrame:
    """A row for each trial. A measure is missing where a trial lacks what it is about, such as a regression."""
    on_text = _with_saccades(read.on_text())
    features = _of_fixations(read) | _of_saccades(on_text) | _of_durations_by_saccade(on_text)
    features |= _of_landings(on_text) | _of_words(read, on_text)
    return pd.DataFrame(features, index=read.trials.index)


def _of_fixations(read: TrialFixations) -> Features:
    fixations = read.fixations
    by, duration, log_duration = ByTrial(fixations["trial"]), fixations["duration"], fixations["log_duration"]
    fixations_per_word = fixations.groupby("trial").size() / read.trials["n_words"]
    features = {
        # A fixation of unknown duration counts as one of the trial's mean, so that every trial has a speed.
        SPEED: np.log(fixations_per_word * by.mean(duration)),
        "fixations_per_word": np.log(fixations_per_word),
        "duration_mean": by.mean(log_duration),
        "duration_sd": by.spread(log_duration),
        "duration_skew": log_duration.groupby(by.trial).skew(),
        "short_fixations": by.mean(duration < _SHORT_FIXATION, where=duration.notna()),
        "long_fixations": by.mean(duration > _LONG_FIXATION, where=duration.notna()),
        "duration_on_previous": by.slope(log_duration, by.previous(log_duration), _LOG_DURATION_SD),
    }
    for percent in (10, 25, 50, 75, 90):
        features[f"duration_p{percent}"] = by.quantile(log_duration, percent / 100)
    return features


def _with_saccades(fixations: pd.DataFrame) -> pd.DataFrame:
    """Add the saccade into each fixation, in `words`, `letters` and `lines`. The first two are only within a line."""
    by = ByTrial(fixations["trial"])
    # Without landing positions, the eyes are taken to be in the middle of the word.
    position = fixations["start"] + fixations["landing"].fillna((fixations["length"] + 1) / 2)
    lines = fixations["line"] - by.previous(fixations["line"])
    return fixations.assign(
        lines=lines,
        words=(fixations["word_index"] - by.previous(fixations["word_index"])).where(lines == 0),
        letters=(position - by.previous(position)).where(lines == 0),
    )


def _of_saccades(fixations: pd.DataFrame) -> Features:
    by, words, letters = ByTrial(fixations["trial"]), fixations["words"], fixations["letters"]
    within_line = words.notna()
    forward, backward = np.log(letters.where(letters > 0)), np.log(-letters.where(letters < 0))
    features = {
        "refixations": by.mean(words == 0, within_line),
        "forward_refixations": by.mean((words == 0) & (letters > 0), within_line),
        "backward_refixations": by.mean((words == 0) & (letters < 0), within_line),
        "steps_to_next_word": by.mean(words == 1, within_line),
        "skips": by.mean(words > 1, within_line),
        "short_regressions": by.mean(words == -1, within_line),
        "long_regressions": by.mean(words < -1, within_line),
        "repeated_regressions": by.mean(letters < 0, within_line & (by.previous(letters) < 0)),
        "undersweeps": by.mean(letters < 0, within_line & (by.previous(fixations["lines"]) == 1)),
        "forward_mean": by.mean(forward),
        "forward_sd": by.spread(forward),
        "forward_on_previous": by.slope(forward, by.previous(forward), _LOG_SACCADE_SD),
        "backward_mean": by.mean(backward),
        "backward_sd": by.spread(backward),
    }
    for percent in (25, 50, 75, 90):
        features[f"forward_p{percent}"] = by.quantile(forward, percent / 100)
    return features


def _of_durations_by_saccade(fixations: pd.DataFrame) -> Features:
    """How much longer than the trial's mean a fixation is, after or before each kind of saccade."""
    by, log_duration = ByTrial(fixations["trial"]), fixations["log_duration"]
    before, after = fixations["words"], by.following(fixations["words"])
    mean = by.mean(log_duration)
    return {
        "duration_between_forward": by.mean(log_duration, (before > 0) & (after > 0)),
        "duration_after_refixation": by.mean(log_duration, before == 0) - mean,
        "duration_after_regression": by.mean(log_duration, before < 0) - mean,
        "duration_before_refixation": by.mean(log_duration, after == 0) - mean,
        "duration_before_regression": by.mean(log_duration, after < 0) - mean,
    }


def _of_landings(fixations: pd.DataFrame) -> Features:
    """Where forward saccades into a word land."""
    by, length = ByTrial(fixations["trial"]), fixations["length"]
    landing = fixations["landing"].where(fixations["words"] > 0)
    return {
        "landing_mean": by.mean(landing / (length + 1)),
        "landing_sd": by.spread(landing / (length + 1)),
        "landing_on_length": by.slope(landing, length, _LENGTH_SD),
    }


def _of_words(read: TrialFixations, fixations: pd.DataFrame) -> Features:
    words = _visits_to_words(read, fixations)
    by, length = ByTrial(words["trial"]), words["length"]
    is_fixated = words["n_fixations"].notna()
    features = {
        "words_fixated": by.mean(is_fixated),
        "short_words_fixated": by.mean(is_fixated, length <= _SHORT_WORD),
        "long_words_fixated": by.mean(is_fixated, length >= _LONG_WORD),
        "words_refixated": by.mean(words["n_in_first_run"] > 1, is_fixated),
        "words_reread": by.mean(words["n_fixations"] > words["n_in_first_run"], is_fixated),
    }
    for name in ("first_run", "total_time"):
        features[f"{name}_mean"] = by.mean(words[name])
        features[f"{name}_sd"] = by.spread(words[name])
        features[f"{name}_on_length"] = by.slope(words[name], length, _LENGTH_SD)
        features[f"{name}_on_frequency"] = by.slope(words[name], words["frequency"], _FREQUENCY_SD)
    return features


def _visits_to_words(read: TrialFixations, fixations: pd.DataFrame) -> pd.DataFrame:
    """A row for each word of each trial, with its counts of fixations and its log times if it was fixated.

    The first run on a word stands in for gaze duration, which one stray fixation far ahead takes from every word
    that it passes.
    """
    keys = [fixations["trial"], fixations["word_index"].astype("int64")]
    run = (fixations["word_index"] != ByTrial(fixations["trial"]).previous(fixations["word_index"])).cumsum()
    in_first_run = run == run.groupby(keys).transform("min")
    duration = fixations["duration"].clip(lower=1)
    visits = pd.DataFrame(
        {
            "n_fixations": duration.groupby(keys).size(),
            "n_in_first_run": in_first_run.groupby(keys).sum(),
            "first_run": np.log(duration.where(in_first_run, 0).groupby(keys).sum(skipna=False)),
            "total_time": np.log(duration.groupby(keys).sum(skipna=False)),
        }
    )
    texts = read.areas.loc[read.areas["layout_index"] == 1, ["text_id", "word_index", "length", "frequency"]]
    words = read.trials["text_id"].reset_index().merge(texts, on="text_id")
    return words.join(visits, on=["trial", "word_index"])
