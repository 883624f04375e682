"""The training loop: epochs of steps, validation after each, early stopping, and checkpoints."""

import hashlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..compute import torchrun
from ..compute.memory import needing_memory
from ..messages import InputError, progress, spell
from ..options import NATS_IN
from .config import FORMAT_VERSION, Config
from .data import Dataset, Scanpath
from .folds import hold_out_validation
from .metrics import SaccadeTable, nld
from .network import ScanpathNetwork
from .schedule import Batch, Schedule, batches_by_length, batches_by_text
from .score import mean_nll
from .simulate import greedy_paths
from .stimuli import Stimulus
from .trainer import Trainer, TrainingProgress

_PATIENCE = 6  # epochs without a better validation score; the best often come late, once the rate has fallen
_CHECKPOINT_SECONDS = 120


def fit_network(
    network: ScanpathNetwork,
    data: Dataset,
    stimuli: Mapping[str, Stimulus],
    schedule: Schedule,
    checkpoint: Path | None = None,
    fine_tune: bool = False,
) -> dict[str, Any]:
    """Train the network, leave it with the weights that did best on held-out texts, and report on the run for JSON.

    When fine-tuning, the inputs keep their scale, and the first weights are kept if no later ones do better.
    """
    network.check_fits(stimuli, data.paths)
    training, validation = hold_out_validation(data.paths, data.families)
    if not fine_tune:
        network.standardise_on(stimuli[text_id] for text_id in dict.fromkeys(path.text_id for path in training))
    trainer = Trainer(network, stimuli, schedule, training)
    run = _run_digest(network.config, data, schedule)
    done = trainer.resume(checkpoint, run) if checkpoint and checkpoint.exists() else TrainingProgress()
    last_saved = time.monotonic()
    began = last_saved - done.seconds
    if fine_tune and done.step == 0:
        _validate(trainer, validation, done)

    steps_an_epoch = schedule.batches_in_an_epoch(training)
    with progress("training EyeLM", total=trainer.total_steps, unit="step", done=done.step) as bar:
        for batch in _batches_from(done.step, network.config, training, schedule):
            if _has_stalled(done, schedule.select):
                break
            with needing_memory("in training", f"Lower {spell('batch_size')}, or use a smaller model"):
                trainer.step(batch, done.step)
            done.step += 1
            bar.update()
            ends_epoch = done.step % steps_an_epoch == 0 or done.step == trainer.total_steps
            if ends_epoch:
                _validate(trainer, validation, done)
                bar.set_postfix(validation_bits=f"{done.validation[-1]['nll'] / NATS_IN['bits']:.3f}", refresh=False)
            done.seconds = time.monotonic() - began
            save_is_due = ends_epoch or time.monotonic() - last_saved > _CHECKPOINT_SECONDS
            if checkpoint and save_is_due and torchrun.is_first_rank():
                trainer.save(checkpoint, run, done)
                last_saved = time.monotonic()
    network.load_state_dict(done.best, strict=False)

    table = SaccadeTable(training, data.texts)
    return asdict(schedule) | {
        "batch_size": schedule.trials_in_a_batch(training),
        "steps": done.step,
        "seconds": round(done.seconds, 1),
        "processes": trainer.n_processes,
        "training_trials": len(training),
        "validation_trials": len(validation),
        "validation": done.validation,
        "chosen_step": min(done.validation, key=lambda scores: scores[schedule.select])["step"],
        "table_nll": -float(np.concatenate([table.log_probabilities(path) for path in validation]).mean()),
        "nll_unit": "nats",
    }


def _batches_from(step: int, config: Config, paths: Sequence[Scanpath], schedule: Schedule) -> Iterator[Batch]:
    """The batch of each step, from this one to the end of the run."""
    batches_of_epoch = batches_by_length if config.is_compact else batches_by_text
    total = schedule.total_steps(paths)
    while step < total:
        epoch, first = divmod(step, schedule.batches_in_an_epoch(paths))
        batches = batches_of_epoch(paths, schedule, epoch)[first : first + total - step]
        yield from batches
        step += len(batches)


def _validate(trainer: Trainer, paths: Sequence[Scanpath], done: TrainingProgress) -> None:
    """Add the scores on the validation trials to `done`, and keep the weights if they are the best so far."""
    network, select = trainer.network, trainer.schedule.select
    scores = {"step": done.step, "nll": mean_nll(network, trainer.stimuli, paths)}
    if not math.isfinite(scores["nll"]):
        raise InputError(f"Training diverged: the validation loss is not a number. Lower {spell('learning_rate')}.")
    if select == "nld":
        greedy = greedy_paths(network, trainer.stimuli, dict.fromkeys(path.text_id for path in paths))
        scores["nld"] = float(np.mean([nld(path.words, greedy[path.text_id].words) for path in paths]))
    if all(scores[select] < earlier[select] for earlier in done.validation):
        done.best = network.learnt_weights()
    done.validation.append(scores)


def _has_stalled(done: TrainingProgress, select: str) -> bool:
    scores = [validation[select] for validation in done.validation]
    return len(scores) > _PATIENCE and min(scores[-_PATIENCE:]) > min(scores)


def _run_digest(config: Config, data: Dataset, schedule: Schedule) -> str:
    """A digest of a run's settings and data, by which a checkpoint is known to be of the same run."""
    texts = [(text, text.lines, data.languages[key]) for key, text in data.texts.items()]
    digest = hashlib.sha256(repr((FORMAT_VERSION, config, schedule, texts)).encode())
    for path in data.paths:
        digest.update(path.text_id.encode() + path.as_bytes())
    return digest.hexdigest()
