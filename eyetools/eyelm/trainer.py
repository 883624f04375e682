"""One step of training, in one process or several, and the checkpoint from which a run resumes."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from ..compute import torchrun
from ..compute.kernels import has_fast_bfloat16
from ..io import replacing
from ..messages import InputError, note, tell
from .config import LM_INPUTS
from .data import Scanpath
from .network import ScanpathNetwork, seeded
from .schedule import Batch, Schedule
from .stimuli import Stimulus

_READER_PACE = 10  # times the learning rate, since a reader's vector is in few batches
_HEADS_DECAY = 0.03  # more would shrink the effects of words on durations, which are small beside their noise
# The shares of trials in which an input is hidden, so that the network learns to do without it.
_HIDE_READER = 0.5
_HIDE_LINES = 0.4
_HIDE_LM = 0.35
_HIDE_FREQUENCY = 0.08
# The SD of the log of a factor on all widths of a text. It stands for other fonts and readers with other spans.
_WIDTH_JITTER = 0.1


@dataclass
class TrainingProgress:
    """How far a run has come, its scores on the validation trials, and its best weights so far."""

    step: int = 0
    seconds: float = 0
    validation: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)


class Trainer:
    """The optimizers, and their step on a batch, of which each process takes a share."""

    def __init__(
        self, network: ScanpathNetwork, stimuli: Mapping[str, Stimulus], schedule: Schedule, paths: Sequence[Scanpath]
    ) -> None:
        self.network = network
        self.stimuli = stimuli
        self.schedule = schedule
        self.total_steps = schedule.total_steps(paths)
        # The loss is divided by this. With each batch's own number, the targets of short trials would count for more.
        self.targets_a_batch = sum(len(path) + 1 for path in paths) / schedule.batches_in_an_epoch(paths)
        self.n_processes = torchrun.world_size()
        self.rank, self.distributed = _distribute(network)
        self.half_dtype = _half_dtype(network)
        self.scaler = torch.amp.GradScaler(enabled=self.half_dtype == torch.float16)
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        # On a CPU, making a fresh gradient for the whole vocabulary would take a fifth of each step.
        self.keeps_gradients = network.config.mode == "full" and network.device.type == "cpu" and self.n_processes == 1
        if self.keeps_gradients:
            embeddings = network.get_submodule("decoder").get_input_embeddings()  # type: ignore[operator]
            embeddings.sparse = True
            embeddings.weight.grad = torch.zeros_like(embeddings.weight)
        self.optimizers = _optimizers(network, self.weights, schedule.weight_decay)

    def step(self, batch: Batch, number: int) -> None:
        """Learn from the parts of one batch."""
        # Seeding by the step's number lets a resumed run draw what an unbroken one would have.
        random = np.random.default_rng([self.schedule.seed, 1, number])
        self.distributed.train()
        for part in batch:
            self._add_gradients(part, random)
        self.scaler.unscale_(self.optimizers[0])
        nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=None if self.network.device.type == "mps" else True)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["pace"] * self.schedule.rate_at(number, self.total_steps)
            self.scaler.step(optimizer)
            optimizer.zero_grad(set_to_none=not self.keeps_gradients)
        self.scaler.update()

    def _add_gradients(self, paths: list[Scanpath], random: np.random.Generator) -> None:
        config = self.network.config
        readers = [None if random.random() < _HIDE_READER else path.reader_id for path in paths]
        stimuli = [self.stimuli[path.text_id] for path in paths]
        if config.sees_layout:
            stimuli = [_augmented(stimulus, config.inputs, random) for stimulus in stimuli]
        if config.reacts_to_landings and config.history == "words":  # a full history is scored as it was recorded
            paths = [_within_letters(path, random) for path in paths]
        if self.rank < len(paths):
            # The processes' gradients are averaged, so this weight makes that their sum.
            share, weight = slice(self.rank, None, self.n_processes), self.n_processes
        else:
            # A process with no share must still take part in the averaging.
            share, weight = slice(1), 0
        with seeded(int(random.integers(2**31)) + self.rank, self.network.device):
            with self._precision():
                of_targets, of_details = self.distributed(stimuli[share], paths[share], readers[share])
            loss = (of_targets + self.schedule.detail_weight * of_details) * weight / self.targets_a_batch
            self.scaler.scale(loss).backward()

    def _precision(self) -> AbstractContextManager[object]:
        if self.half_dtype is None:
            return nullcontext()
        return torch.autocast(self.network.device.type, self.half_dtype)

    def save(self, file: Path, run: str, done: TrainingProgress) -> None:
        """Write the run's whole state. `run` is a digest of its data and settings."""
        groups = {"now": self.network.learnt_weights(), "best": done.best}
        for number, optimizer in enumerate(self.optimizers):
            for weight_index, state in optimizer.state_dict()["state"].items():
                groups[f"{number}.{weight_index}"] = state
        tensors = {}
        for group, values in groups.items():
            tensors.update({f"{group}/{name}": value.cpu() for name, value in values.items()})
        progress = {"step": done.step, "seconds": done.seconds, "validation": done.validation}
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as scratch:
            save_file(tensors, scratch, {"run": run, "progress": json.dumps(progress)})

    def resume(self, file: Path, run: str) -> TrainingProgress:
        """Restore what `save` wrote, if it was for this same run."""
        try:
            groups, progress = _read_checkpoint(file, run)
        except SafetensorError:
            note(f"{file} is damaged, so training starts afresh.")
            return TrainingProgress()
        self.network.load_state_dict(groups.pop("now"), strict=False)
        done = TrainingProgress(**json.loads(progress), best=groups.pop("best", {}))
        for number, optimizer in enumerate(self.optimizers):
            prefix = f"{number}."
            state = {int(key.removeprefix(prefix)): values for key, values in groups.items() if key.startswith(prefix)}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        tell(f"Training resumes at step {done.step}, from {file}.")
        return done


def _read_checkpoint(file: Path, run: str) -> tuple[dict[str, dict[str, Tensor]], str]:
    """A checkpoint's tensors by group and name, and its progress as JSON."""
    groups: dict[str, dict[str, Tensor]] = {}
    with safe_open(file, "pt") as checkpoint:
        metadata = checkpoint.metadata() or {}
        if metadata.get("run") != run:
            raise InputError(
                f"{file} is an unfinished training on other data or settings. Repeat that command to resume "
                "it, choose another folder, or delete the file."
            )
        for key in checkpoint.keys():  # noqa: SIM118 (not a dict)
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = checkpoint.get_tensor(key).clone()
    return groups, metadata["progress"]


def _distribute(network: ScanpathNetwork) -> tuple[int, nn.Module]:
    """This process's rank, and the network wrapped so that all processes average their gradients."""
    if torchrun.world_size() == 1:
        # Accelerate fixes its device and precision once in a process, so it is started only when it is needed.
        return 0, network
    from accelerate import Accelerator, DistributedDataParallelKwargs

    on_cpu = network.device.type == "cpu"
    rank = torchrun.join_ranks(cpu=on_cpu).process_index
    allow_unused = DistributedDataParallelKwargs(find_unused_parameters=True)
    return rank, Accelerator(cpu=on_cpu, device_placement=False, kwargs_handlers=[allow_unused]).prepare(network)


def _half_dtype(network: ScanpathNetwork) -> torch.dtype | None:
    """The type for mixed precision, or None where that would gain nothing."""
    if network.config.is_compact:
        return None
    if network.device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float16
    if network.device.type == "cpu" and has_fast_bfloat16():
        return torch.bfloat16
    return None


def _optimizers(
    network: ScanpathNetwork, weights: list[nn.Parameter], weight_decay: float
) -> list[torch.optim.Optimizer]:
    """AdamW, and Muon if the network has matrices for it. A group's `pace` multiplies the learning rate."""
    matrices = network.hidden_matrices()
    heads = list(network.heads.parameters())
    set_apart = {id(weight) for weight in (network.reader_vectors, *matrices, *heads)}
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in weights if id(weight) not in set_apart], "pace": 1},
        {"params": [network.reader_vectors], "pace": _READER_PACE, "weight_decay": 0.02},
        {"params": heads, "pace": 1, "weight_decay": min(weight_decay, _HEADS_DECAY)},
    ]
    optimizers: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, weight_decay=weight_decay, fused=True)]
    if matrices:
        optimizers.append(_Muon(matrices, {"pace": 1, "weight_decay": weight_decay}))
    return optimizers


class _Muon(torch.optim.Optimizer):
    """Momentum made orthogonal (Jordan et al., 2024). torch's own works in bfloat16, which many CPUs lack."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.05)
            update = _orthogonalised(weight.grad.lerp(momentum, 0.95))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            # This scale gives the step the size of AdamW's.
            weight.sub_(update, alpha=group["lr"] * 0.2 * max(weight.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with every singular value taken to about 1, by five Newton-Schulz steps."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if is_tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = wide @ wide.T
        wide = wide.addmm(gram.addmm(gram, gram, beta=-4.7750, alpha=2.0315), wide, beta=3.4445)
    return wide.T if is_tall else wide


def _augmented(stimulus: Stimulus, input_names: Sequence[str], random: np.random.Generator) -> Stimulus:
    """The stimulus at another width, and by chance without its lines, its language model or its frequencies."""
    hide_lines, hide_lm, hide_frequency = random.random(3) < (_HIDE_LINES, _HIDE_LM, _HIDE_FREQUENCY)
    scale = math.exp(random.normal(0, _WIDTH_JITTER))
    factors = {"width": scale, "inverse_width": 1 / scale}
    if hide_frequency:
        factors["frequency"] = np.nan
    if hide_lm or hide_frequency:
        factors.update(dict.fromkeys(LM_INPUTS, np.nan))
    inputs = stimulus.inputs * np.array([factors.get(name, 1) for name in input_names], dtype=np.float32)
    text = stimulus.text.without_lines if hide_lines else stimulus.text
    return replace(stimulus, text=text, widths=stimulus.widths * scale, inputs=inputs)


def _within_letters(path: Scanpath, random: np.random.Generator) -> Scanpath:
    """Landing positions that name a whole letter, spread evenly over it. The heads would learn the rounding instead."""
    if (path.landings % 1 > 0).any():
        return path
    return replace(path, landings=path.landings + random.random(len(path)))
