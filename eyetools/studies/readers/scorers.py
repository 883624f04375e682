"""Which EyeLM scores the trials of each fold. By default, none has seen a test reader or the text that it scores."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...compute.cache import Arrays
from ...compute.runtime import Advance, Runtime
from ...corpus import Corpus
from ...design import deal
from ...eyelm import EyeLM
from ...eyelm.config import FORMAT_VERSION, TrainingOptions
from ...eyelm.data import Dataset, Scanpath
from ...eyelm.score_tables import FIXATION_COLUMNS, ScoreTables, Units
from ...messages import InputError, collect_notes, note, spell, tell
from .departures import departures
from .splits import TRAIN
from .trials import TrialFixations

# The features need no more than a rough model, and there are two to train for each fold.
MOST_FIXATIONS = 50_000
EPOCHS = 2
_FIXATIONS_IN_A_BATCH = 640


@dataclass(frozen=True)
class FoldFeatures:
    """EyeLM's features of the trials, for each fold, and the record of the models that gave them."""

    by_fold: dict[Any, pd.DataFrame]
    record: dict[str, Any]


@dataclass(frozen=True, repr=False, eq=False)
class _Lesson:
    """The trials that one model learns from and those that it scores, as an item of the cache."""

    data: Dataset
    teaching: Sequence[Scanpath]
    scored: Sequence[Scanpath]

    def __repr__(self) -> str:
        digest = hashlib.sha256()
        for paths in (self.teaching, self.scored):
            for path in paths:
                text = self.data.texts[path.text_id]
                digest.update(repr((path.text_id, text, text.lines)).encode() + path.as_bytes())
        return f"{len(self.teaching)} {digest.hexdigest()}"


def eyelm_features(
    corpus: Corpus,
    read: TrialFixations,
    assigned: pd.DataFrame,
    given: str | Path | EyeLM | None,
    language: str,
    seed: int,
    runtime: Runtime,
) -> FoldFeatures:
    """From the model that is `given`; or else from the bundled one, unless that has seen any of the texts."""
    model = EyeLM.load(given)
    data = Dataset.of(corpus, language)
    trial_of_row = read.fixations["trial"].to_dict()
    used = set(assigned["trial"])
    paths: dict[int, Scanpath] = {}
    for path in data.paths:
        trial = trial_of_row.get(path.rows[0], -1)
        if trial in used:
            paths[trial] = path
    if not paths:
        raise InputError(f"EyeLM can score none of these trials. Do without it, with {spell('eyelm', 'none')}.")
    analysed = data.only(paths.values())
    units = Units.of(corpus, "word_index")

    has_seen_texts = bool(model.seen_in(analysed))
    if given is None and has_seen_texts:
        tell("The bundled EyeLM has seen these texts, so small ones are trained on each fold's training trials.")
        return _from_models_of_folds(data, paths, units, read, assigned, language, seed, runtime)
    if has_seen_texts:
        note(
            f"The EyeLM model ({model.name}) was trained on some of these texts, and perhaps on these readers, so "
            f"they are not new to it. Without {spell('eyelm')}, models that have seen neither are used."
        )
    model.note_unlike(analysed)
    scored = model.score_trials(analysed, units, runtime, use_readers=False)
    features = departures(read, ScoreTables(units, scored, "bits").by_fixation())
    record = model.record(corpus, language) | {"in_sample": has_seen_texts}
    return FoldFeatures(dict.fromkeys(assigned["fold"].unique(), features), record)


def _from_models_of_folds(
    data: Dataset,
    paths: dict[int, Scanpath],
    units: Units,
    read: TrialFixations,
    assigned: pd.DataFrame,
    language: str,
    seed: int,
    runtime: Runtime,
) -> FoldFeatures:
    # Versions of a text stay in one half, but the paragraphs of a speech need not, so the halves have the same readers.
    families = replace(data, items=[]).families
    lessons = {}
    for fold, rows in assigned.groupby("fold"):
        rows = rows[rows["trial"].isin(paths)]
        training = [paths[trial] for trial in rows.loc[rows["regime"] == TRAIN, "trial"]]
        lessons[fold] = _lessons(data, training, [paths[trial] for trial in rows["trial"]], families, seed)

    def compute(chunk: list[_Lesson], advance: Advance) -> list[Arrays]:
        return [_learn_and_score(lesson, units, seed, runtime.device) for lesson in chunk]

    def n_fixations(lesson: _Lesson) -> int:
        return sum(map(len, lesson.scored))

    every_lesson = [lesson for pair in lessons.values() for lesson in pair]
    settings = (FORMAT_VERSION, language, seed, EPOCHS, _FIXATIONS_IN_A_BATCH, FIXATION_COLUMNS)
    results = runtime.once("EyeLM for each fold", settings, every_lesson, compute, n_fixations, "fixation")
    result_of = dict(zip(every_lesson, results, strict=True))

    by_fold, n_rows = {}, len(units.visits())
    for fold, pair in lessons.items():
        scores = np.full((n_rows, len(FIXATION_COLUMNS)), np.nan)
        for lesson in pair:
            scores[np.concatenate([path.rows for path in lesson.scored])] = result_of[lesson]["scores"]
        by_fold[fold] = departures(read, pd.DataFrame(scores, columns=FIXATION_COLUMNS))
    n_weak = sum(not result["beats_table"][0] for result in results)
    if n_weak:
        note(
            f"{n_weak} of the {len(results)} EyeLM models had too few trials to beat a saccade table, so their "
            f"features may add little. {spell('eyelm')} can name a model that was trained on other corpora."
        )
    return FoldFeatures(by_fold, {"name": "trained in each fold", "n_models": len(results), "seed": seed})


def _lessons(
    data: Dataset, training: list[Scanpath], every_path: list[Scanpath], families: dict[str, str], seed: int
) -> list[_Lesson]:
    """Two models for a fold. Each learns from half of its training texts, and scores the other half.

    So the trials that teach the predictor are as new to EyeLM as those that test it. New texts go to the first model.
    """
    labels = sorted({families[path.text_id] for path in training})
    half_of = deal(labels, 2, "texts", seed) if len(labels) > 1 else {}
    lessons = []
    for half in (0, 1):
        teaching = [path for path in training if half_of.get(families[path.text_id], 0) != half]
        if len(teaching) < 2:
            raise InputError(
                "The bundled EyeLM has seen these texts, and a fold has too few to train another. Name a model with "
                f"{spell('eyelm')}, or do without, with {spell('eyelm', 'none')}."
            )
        scored = [path for path in every_path if half_of.get(families[path.text_id], 0) == half]
        lessons.append(_Lesson(data, _sample(teaching, seed), scored))
    return lessons


def _sample(paths: list[Scanpath], seed: int) -> list[Scanpath]:
    """Random trials with at most about `MOST_FIXATIONS` in all."""
    order = np.random.default_rng(seed).permutation(len(paths))
    n_kept = int(np.searchsorted(np.cumsum([len(paths[position]) for position in order]), MOST_FIXATIONS))
    return [paths[position] for position in np.sort(order[: max(2, n_kept)])]


def _learn_and_score(lesson: _Lesson, units: Units, seed: int, device: str) -> Arrays:
    mean_length = np.mean([len(path) for path in lesson.teaching])
    batch_size = max(1, min(round(_FIXATIONS_IN_A_BATCH / mean_length), len(lesson.teaching) // 32))
    options = TrainingOptions(lm=None, epochs=EPOCHS, batch_size=batch_size, seed=seed)
    runtime = Runtime(device, cache=False)
    with collect_notes(quiet=True):
        model = EyeLM.fit(lesson.data.only(lesson.teaching), options, runtime)
        scored = model.score_trials(lesson.data.only(lesson.scored), units, runtime, use_readers=False)
    by_row = ScoreTables(units, scored, "bits").by_fixation().reset_index(drop=True)
    rows = np.concatenate([path.rows for path in lesson.scored])
    return {
        "scores": by_row.reindex(rows).to_numpy(dtype=np.float32),
        "beats_table": np.array([model.saved.validation_nll < model.saved.training["table_nll"]]),
    }
