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
from ..notes import note
from ..notes import progress as progress_bar
from .baselines import SaccadeTable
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
# Batches of trials alike in length need less padding, but give noisier gradients. This blurs the log lengths.
_LENGTH_JITTER = 0.5
_READER_RATE = 10  # times the others: a reader's vector is in few batches
_CHECKPOINT_SECONDS = 120
_FEW_FIXATIONS = 2000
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
    stepper = _Stepper(network, stimuli, schedule, int(total), sum(len(path) + 1 for path in training) / per_epoch)
    run = _digest(network, stimuli, paths, schedule)
    done = resume(checkpoint, run, network, stepper.optimizer) if checkpoint else Progress()
    began = time.monotonic() - done.seconds
    saved = time.monotonic()

    with progress_bar("training EyeLM", total=stepper.total, unit="step") as bar:
        bar.update(done.step)
        while done.step < stepper.total and not _stalled(done, schedule.select):
            epoch, first = divmod(done.step, per_epoch)
            batches = _epoch(training, per_epoch, schedule.batch_size is None, [schedule.seed, epoch])
            for batch in batches[first:][: stepper.total - done.step]:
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
    chosen = min(done.validation, key=lambda scores: scores[schedule.select])
    table = SaccadeTable(training, {text_id: len(stimulus) for text_id, stimulus in stimuli.items()})
    table_nll = -float(np.concatenate([table.log_probabilities(path) for path in validation]).mean())
    if checkpoint and (fixations := sum(map(len, paths))) < _FEW_FIXATIONS:
        note(f"{fixations:,} fixations are few to learn from, and too few to judge the model by. See `eyelm evaluate`.")
    elif checkpoint and chosen["nll"] >= table_nll:
        note("On its validation trials this model does not beat a saccade table. It needs more data or steps.")
    return asdict(schedule) | {
        "batch_size": size,
        "steps": done.step,
        "seconds": round(done.seconds, 1),
        "processes": stepper.world,
        "training_trials": len(training),
        "validation_trials": len(validation),
        "validation": done.validation,
        "chosen_step": chosen["step"],
        "table_nll": table_nll,
        "nll_unit": "nats",
    }


class _Stepper:
    """One optimiser step on a batch, of which each process takes a share."""

    def __init__(
        self, network: Network, stimuli: Mapping[str, Stimulus], schedule: Schedule, total: int, usual_steps: float
    ) -> None:
        self.network, self.stimuli, self.schedule, self.total = network, stimuli, schedule, total
        # Dividing by each batch's own number of steps would make the steps of short trials count for more.
        self.usual_steps = usual_steps
        self.rank, self.world, self.shared = 0, ranks.world_size(), network
        # Accelerate fixes its device and precision once a process, so it is only started where it has work to do.
        if self.world > 1:
            self.rank = ranks.join_ranks(cpu=network.device.type == "cpu").process_index
            unused = DistributedDataParallelKwargs(find_unused_parameters=True)
            accelerator = Accelerator(
                cpu=network.device.type == "cpu", device_placement=False, kwargs_handlers=[unused]
            )
            self.shared = accelerator.prepare(network)
        self.mixed = network.device.type == "cuda" and network.config.mode != "compact"
        self.half = torch.bfloat16 if not self.mixed or torch.cuda.is_bf16_supported(False) else torch.float16
        # In the paper's network, duration and landing are an appendix to its loss.
        self.detail_weight = 1.0 if network.config.mode == "compact" else 0.3
        self.scaler = torch.amp.GradScaler(enabled=self.half == torch.float16)
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in self.weights if weight is not network.reader_vectors], "pace": 1},
            {"params": [network.reader_vectors], "pace": _READER_RATE, "weight_decay": 0.02},
        ]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)

    def step(self, batch: list[Scanpath], number: int) -> None:
        rank, world = self.rank, self.world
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
        loss = (targets + self.detail_weight * details) * weight / self.usual_steps
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True if self.network.device.type != "mps" else None)
        for group in self.optimizer.param_groups:
            group["lr"] = group["pace"] * learning_rate(self.schedule, number, self.total)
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


def _epoch(paths: Sequence[Scanpath], count: int, by_steps: bool, seed: list[int]) -> list[list[Scanpath]]:
    """`count` shuffled batches with about as many trials each, or `by_steps` as many steps."""
    random, steps = np.random.default_rng(seed), np.array([len(path) + 1 for path in paths])
    order = np.argsort(np.log(steps) + random.normal(0, _LENGTH_JITTER, len(paths)))
    edges = np.searchsorted(np.cumsum(steps[order]), np.arange(1, count) * steps.sum() / count)
    # Every batch keeps at least one trial.
    spare = np.maximum.accumulate(np.clip(edges - np.arange(1, count), 0, len(paths) - count))
    cut = np.split(order, spare + np.arange(1, count)) if by_steps else np.array_split(order, count)
    return [[paths[n] for n in cut[position]] for position in random.permutation(count)]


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
