"""Fitting a network to scanpaths, in one process or in several."""

import hashlib
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from .. import ranks
from ..errors import InputError
from ..notes import progress as progress_bar
from .checkpoint import Progress, learnt_weights, resume, save_checkpoint
from .config import BATCH_FIXATIONS, Schedule
from .distances import nld
from .generation import Request, generate
from .network import Network
from .scanpaths import Scanpath
from .scoring import mean_nll
from .splits import hold_out_validation
from .stimuli import Stimulus, fingerprint

# So often a known reader is presented as unknown, which teaches the network to do without the vector.
_READER_DROPOUT = 0.5
_PATIENCE = 6  # epochs without a better validation score; generous, since the best come once the rate has fallen
_CHECKPOINT_SECONDS = 120
_FEWEST_BATCHES = 16  # an epoch of the compact network, however small the corpus


def fit(
    network: Network,
    stimuli: Mapping[str, Stimulus],
    paths: Sequence[Scanpath],
    schedule: Schedule,
    checkpoint: Path | None = None,
) -> dict[str, Any]:
    """Train the network, leave it with the weights that did best on held-out training texts, and report."""
    network.check_fits(dict(stimuli), paths)
    training, validation = hold_out_validation(paths, {key: fingerprint(one.text) for key, one in stimuli.items()})
    network.standardise_on(stimuli[text] for text in dict.fromkeys(path.text_id for path in training))
    size = schedule.batch_size or _batch_size(training)
    per_epoch = math.ceil(len(training) / size)
    total = min(per_epoch * schedule.epochs, schedule.max_steps or math.inf)
    stepper = _Stepper(network, stimuli, schedule, int(total))
    run = _digest(network, stimuli, paths, schedule)
    done = resume(checkpoint, run, network, stepper.optimizer) if checkpoint else Progress()
    began = time.monotonic() - done.seconds
    saved = time.monotonic()

    with progress_bar("training EyeLM", total=stepper.total, unit="step") as bar:
        bar.update(done.step)
        while done.step < stepper.total and not _stalled(done, schedule.select):
            epoch, first = divmod(done.step, per_epoch)
            for batch in _epoch(training, size, [schedule.seed, epoch])[first:][: stepper.total - done.step]:
                stepper.step(batch, done.step)
                done.step += 1
                bar.update()
                if finished := done.step % per_epoch == 0 or done.step == stepper.total:
                    _validate(network, stimuli, validation, schedule.select, done)
                    bar.set_postfix(validation_bits=f"{done.validation[-1]['nll'] / math.log(2):.3f}", refresh=False)
                done.seconds = time.monotonic() - began
                if (
                    checkpoint
                    and ranks.is_first_rank()
                    and (finished or time.monotonic() - saved > _CHECKPOINT_SECONDS)
                ):
                    save_checkpoint(checkpoint, run, network, stepper.optimizer, done)
                    saved = time.monotonic()
    network.load_state_dict(done.best, strict=False)
    return asdict(schedule) | {
        "batch_size": size,
        "steps": done.step,
        "seconds": round(done.seconds, 1),
        "processes": stepper.accelerator.num_processes,
        "training_trials": len(training),
        "validation_trials": len(validation),
        "validation": done.validation,
        "chosen_step": min(done.validation, key=lambda scores: scores[schedule.select])["step"],
    }


class _Stepper:
    """One optimiser step on a batch, of which each process takes a share."""

    def __init__(self, network: Network, stimuli: Mapping[str, Stimulus], schedule: Schedule, total: int) -> None:
        self.network, self.stimuli, self.schedule, self.total = network, stimuli, schedule, total
        if ranks.world_size() > 1:
            ranks.join_ranks(cpu=network.device.type == "cpu")
        self.accelerator = Accelerator(
            cpu=network.device.type == "cpu",
            device_placement=False,
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
        # Accelerate fixes its precision once a process, but one process may train networks of both kinds.
        self.mixed = network.device.type == "cuda" and network.config.mode != "compact"
        self.half = torch.bfloat16 if not self.mixed or torch.cuda.is_bf16_supported(False) else torch.float16
        # In the paper's network, duration and landing are an appendix to its loss.
        self.detail_weight = 1.0 if network.config.mode == "compact" else 0.3
        self.scaler = torch.amp.GradScaler(enabled=self.half == torch.float16)
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.AdamW(self.weights, weight_decay=schedule.weight_decay, fused=True)
        self.shared = self.accelerator.prepare(network) if self.accelerator.num_processes > 1 else network

    def step(self, batch: list[Scanpath], number: int) -> None:
        rank, world = self.accelerator.process_index, self.accelerator.num_processes
        # Seeded by the step, a resumed run draws what an unbroken one would have.
        random = np.random.default_rng([self.schedule.seed, 1, number])
        readers = [None if random.random() < _READER_DROPOUT else path.reader_id for path in batch]
        torch.manual_seed(int(random.integers(2**31)) + rank)
        # A process with no share must still take part in averaging the gradients.
        mine, weight = (slice(rank, None, world), world) if rank < len(batch) else (slice(1), 0)
        self.shared.train()
        with torch.autocast("cuda", self.half, enabled=self.mixed):
            targets, details = self.shared(
                [self.stimuli[path.text_id] for path in batch[mine]], batch[mine], readers[mine]
            )
        loss = (targets + self.detail_weight * details) * weight / sum(len(path) + 1 for path in batch)
        self.accelerator.backward(self.scaler.scale(loss))
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True if self.network.device.type != "mps" else None)
        self.optimizer.param_groups[0]["lr"] = learning_rate(self.schedule, number, self.total)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()


def learning_rate(schedule: Schedule, step: int, total: int) -> float:
    """A linear rise over the warm-up, which takes at most half of a short run, then a linear fall to zero."""
    warmup = max(1, min(schedule.warmup_steps, total // 2))
    return schedule.learning_rate * min((step + 1) / warmup, (total - step) / max(1, total - warmup))


def _batch_size(paths: Sequence[Scanpath]) -> int:
    by_fixations = round(BATCH_FIXATIONS * len(paths) / sum(map(len, paths)))
    return max(1, min(by_fixations, len(paths) // _FEWEST_BATCHES))


def _epoch(paths: Sequence[Scanpath], size: int, seed: list[int]) -> list[list[Scanpath]]:
    """Shuffled batches of trials that are roughly alike in length, which saves padding."""
    random = np.random.default_rng(seed)
    order = np.argsort(np.log([len(path) for path in paths]) + random.normal(0, 0.15, len(paths)))
    cut = np.array_split(order, math.ceil(len(paths) / size))
    return [[paths[n] for n in cut[position]] for position in random.permutation(len(cut))]


def _validate(
    network: Network, stimuli: Mapping[str, Stimulus], paths: Sequence[Scanpath], select: str, done: Progress
) -> None:
    scores = {"step": done.step, "nll": mean_nll(network, stimuli, paths)}
    if not math.isfinite(scores["nll"]):
        raise InputError("Training diverged: the validation loss is not a number. Use a lower learning rate.")
    if select == "nld":
        requests = [Request(text, 0) for text in dict.fromkeys(path.text_id for path in paths)]
        greedy = {one.path.text_id: one.path.words for one in generate(network, stimuli, requests, 0, greedy=True)}
        scores["nld"] = float(np.mean([nld(path.words, greedy[path.text_id]) for path in paths]))
    if all(scores[select] < earlier[select] for earlier in done.validation):
        done.best = learnt_weights(network)
    done.validation.append(scores)


def _stalled(done: Progress, select: str) -> bool:
    scores = [validation[select] for validation in done.validation]
    return len(scores) > _PATIENCE and min(scores[-_PATIENCE:]) > min(scores)


def _digest(network: Network, stimuli: Mapping[str, Stimulus], paths: Sequence[Scanpath], schedule: Schedule) -> str:
    digest = hashlib.sha256(repr((network.config, schedule, [one.text for one in stimuli.values()])).encode())
    for path in paths:
        digest.update(path.text_id.encode() + path.as_bytes())
    return digest.hexdigest()
