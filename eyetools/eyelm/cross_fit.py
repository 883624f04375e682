"""Out-of-sample scores: each fold of a corpus's texts is scored by a model that was trained on the other folds."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..compute.runtime import Runtime
from ..messages import note, progress, tell
from ..options import DEFAULT_LM
from .config import TrainingOptions
from .data import Dataset
from .folds import cross_validation
from .metrics import LOGIT
from .score_tables import ScoredTrial, Units
from .trained import TrainedEyeLM

# A model of the paper's network passes these settings of its own training on to the models that are made like it.
_SCHEDULE_OPTIONS = ("learning_rate", "batch_size", "epochs", "max_steps", "select")


class CrossFitted(NamedTuple):
    """The scored trials of all folds, the revision of each fold's model, and the last of those models."""

    scored: list[ScoredTrial]
    revisions: list[str]
    last_model: TrainedEyeLM


def options_like(base: TrainedEyeLM, data: Dataset, given: TrainingOptions) -> TrainingOptions:
    """The options that train models of the kind of `base`, added to the user's seed, language model and readers.

    A compact model that has seen none of the texts is fine-tuned. Otherwise the models are trained from nothing.
    """
    config = base.config
    if config.sees_layout and not base.seen_in(data.with_trials()):
        tell(f"Cross-fitting starts from the EyeLM model ({base.name}), which has seen none of these texts.")
        return replace(given, start=base)
    if config.network_name != config.mode:
        note(
            f"The EyeLM model ({base.name}) has a network that can no longer be trained from nothing, so "
            f"cross-fitting trains the {config.mode} network with its settings."
        )
    options = replace(given, mode=config.mode, history=config.history, lm=config.lm, temperature=config.temperature)
    if config.is_compact:
        return options if given.lm == DEFAULT_LM else replace(options, lm=given.lm)
    training = base.saved.training
    return replace(options, **{name: training[name] for name in _SCHEDULE_OPTIONS if name in training})


def score_by_folds(
    data: Dataset,
    units: Units,
    folds: int,
    options: TrainingOptions,
    runtime: Runtime,
    train_on: Collection[str] | None,
    use_landings: bool,
) -> CrossFitted:
    """Train a model for each fold of texts, and score the fold with it. With `train_on`, only those readers teach."""
    # Dealt in their order, the texts 1a, 1b, 2a, 2b would give each condition a model of its own.
    families = list(data.families.items())
    order = np.random.default_rng(options.seed).permutation(len(families))
    shuffled = dict(families[position] for position in order)

    scored, revisions = [], []
    for training, held_out in progress("cross-fitting", cross_validation(data.paths, shuffled, "sentence", folds)):
        model = TrainedEyeLM.fit(data.only(training, train_on), options, runtime)
        fold = model.score_trials(data.only(held_out), units, runtime, options.reader_vectors, use_landings)
        scored += _with_centred_logits(fold)
        revisions.append(model.revision)
    return CrossFitted(scored, revisions, model)


def _with_centred_logits(trials: list[ScoredTrial]) -> list[ScoredTrial]:
    """A softmax ignores a shift of all its inputs, so each model's logits have a level of their own. Remove it."""
    scores = np.concatenate([trial.scores for trial in trials])
    shift = np.zeros(scores.shape[1])
    shift[LOGIT] = scores[:, LOGIT].mean()
    return [trial._replace(scores=trial.scores - shift) for trial in trials]
