"""Predicting each fold's test trials from each set of features, and the tables of how well that went."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...messages import progress
from .accuracy import SCALES, Cases, Jackknifed, interval
from .classic import SPEED
from .learner import baseline, predict
from .splits import NEW_BOTH, NEW_READER, NEW_TEXT, TESTS, TRAIN
from .target import Target

ALL_NEW_READERS, POOLED = "all_new_readers", "pooled"
# The test trials that each row of the scores is about.
REGIMES = {
    ALL_NEW_READERS: (NEW_READER, NEW_BOTH),
    NEW_READER: (NEW_READER,),
    NEW_BOTH: (NEW_BOTH,),
    NEW_TEXT: (NEW_TEXT,),
    POOLED: TESTS,
}
PREDICTORS = ("speed", "classic", "eyelm", "full")
SCORE_KEYS = ["unit", "regime", "metric", "predictors"]
_GAINS = (("classic", "speed"), ("eyelm", "speed"), ("full", "speed"), ("full", "classic"))


@dataclass(frozen=True)
class Task:
    """All that prediction needs besides the target.

    `assigned` has each fold's trials with their `regime`. `classic` has the measures by trial, and `eyelm` has EyeLM's
    features by trial for each fold, unless there are none.
    """

    assigned: pd.DataFrame
    classic: pd.DataFrame
    eyelm: Mapping[Any, pd.DataFrame]
    seed: int

    def by_trial(self, target: Target) -> pd.DataFrame:
        """A row for each fold and test trial, with a column of predictions for each of `PREDICTORS`."""
        tables = []
        for fold, rows in self.assigned.groupby("fold"):
            is_training = (rows["regime"] == TRAIN).to_numpy()
            tested = rows[~is_training].drop(columns="trial")
            tested["observed"] = tested["reader_id"].map(target.values)
            if not target.is_group:
                tested["baseline"] = tested["reader_id"].map(baseline(rows.loc[is_training, "reader_id"], target))
            for name, features in self._features(fold).items():
                tested[name] = predict(features.loc[rows["trial"]], rows["reader_id"], is_training, target, self.seed)
            if not self.eyelm:
                tested["full"] = tested["classic"]
            tables.append(tested)
        table = pd.concat(tables, ignore_index=True)
        return table[list(dict.fromkeys(["fold", "regime", *table]))]

    def _features(self, fold: object) -> dict[str, pd.DataFrame]:
        sets = {"speed": self.classic[[SPEED]], "classic": self.classic}
        if self.eyelm:
            sets |= {"eyelm": self.eyelm[fold], "full": self.classic.join(self.eyelm[fold])}
        return sets

    def tables(self, target: Target, n_shuffles: int) -> dict[str, pd.DataFrame]:
        """The study's tables, by the names of their files."""
        trials = self.by_trial(target)
        scores, gains = _scores_and_gains(trials, target)
        predictions = trials.drop(columns=["baseline", "speed", "classic", "eyelm"], errors="ignore")
        tables = {
            "scores": scores,
            "gains": gains,
            "predictions": predictions.rename(columns={"full": "predicted"}),
            "by_trial": trials,
            "by_reader": by_reader(trials),
        }
        if n_shuffles:
            tables["shuffles"] = self._shuffles(target, n_shuffles)
            tables["scores"] = _beside_shuffles(scores, tables["shuffles"])
        return tables

    def _shuffles(self, target: Target, count: int) -> pd.DataFrame:
        """The scores when the whole prediction is repeated with the readers' values shuffled."""
        random, tables = np.random.default_rng([self.seed, 1]), []
        for number in progress("shuffling", range(1, count + 1), unit="shuffle"):
            shuffled = target.shuffled(random)
            scores, _ = _scores_and_gains(self.by_trial(shuffled), shuffled)
            scores.insert(0, "shuffle", number)
            tables.append(scores)
        return pd.concat(tables, ignore_index=True)


def by_reader(trials: pd.DataFrame) -> pd.DataFrame:
    """The mean prediction over a reader's test trials, in each fold and regime but `pooled`."""
    columns = [name for name in ("baseline", *PREDICTORS) if name in trials]
    tables = []
    for regime, rows in _by_regime(trials):
        if regime != POOLED:
            groups = rows.assign(regime=regime).groupby(["fold", "regime", "reader_id"])
            table = groups["observed"].agg(n_trials="size", observed="first").join(groups[columns].mean())
            tables.append(table.reset_index())
    return pd.concat(tables, ignore_index=True)


def _by_regime(trials: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for regime, parts in REGIMES.items():
        rows = trials[trials["regime"].isin(parts)]
        if len(rows):
            yield regime, rows


def _scores_and_gains(trials: pd.DataFrame, target: Target) -> tuple[pd.DataFrame, pd.DataFrame]:
    subsets = [("trial", regime, rows) for regime, rows in _by_regime(trials)]
    subsets += [("reader", regime, rows) for regime, rows in by_reader(trials).groupby("regime", sort=False)]
    names = [name for name in PREDICTORS if name in trials]
    # Without EyeLM, the full model is the classic one.
    pairs = _GAINS if "eyelm" in trials else (("classic", "speed"), ("full", "speed"))

    scores, gains = [], []
    for unit, regime, rows in subsets:
        cases = Cases.of(rows, target)
        measures = {name: cases.measures(rows[name].to_numpy()) for name in names}
        n_trials = len(rows) if unit == "trial" else rows["n_trials"].sum()
        counts = {"n_readers": rows["reader_id"].nunique(), "n_trials": n_trials}
        for metric, name in product(measures["full"], names):
            keys = {"unit": unit, "regime": regime, "metric": metric, "predictors": name}
            measure = measures[name][metric]
            low, high = interval(measure, SCALES[metric])
            scores.append(keys | {"estimate": measure.estimate, "conf_low": low, "conf_high": high} | counts)
        for metric, (name, other) in product(measures["full"], pairs):
            if metric != "mae":
                keys = {"unit": unit, "regime": regime, "metric": metric, "predictors": name, "over": other}
                gains.append(keys | _gain(measures[name][metric].minus(measures[other][metric])))
    return pd.DataFrame(scores), pd.DataFrame(gains)


def _gain(difference: Jackknifed) -> dict[str, float]:
    low, high = interval(difference)
    return {"gain": difference.estimate, "conf_low": low, "conf_high": high}


def _beside_shuffles(scores: pd.DataFrame, shuffles: pd.DataFrame) -> pd.DataFrame:
    """Add each score's mean over the shuffles, and the share of them that did as well, counting the real run."""
    both = shuffles.dropna(subset="estimate").merge(scores, on=SCORE_KEYS, suffixes=("", "_real"))
    advantage = both["estimate"] - both["estimate_real"]
    both["as_good"] = advantage.mask(both["metric"] == "mae", -advantage) >= -1e-12
    groups = both.dropna(subset="estimate_real").groupby(SCORE_KEYS)
    added = {"shuffled": groups["estimate"].mean(), "p_value": (groups["as_good"].sum() + 1) / (groups.size() + 1)}
    return scores.join(pd.DataFrame(added), on=SCORE_KEYS)
