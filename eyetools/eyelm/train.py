"""Fitting a network to scanpaths, in one process or several, and fitting the vectors of new readers."""

import hashlib
import json
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save, save_file
from torch import Tensor

from ..compute import torchrun
from ..compute.kernels import has_fast_bfloat16
from ..compute.runtime import Runtime
from ..io import provenance, replacing
from ..lm import locate
from ..lm.lexical import language_code
from ..messages import InputError, note, progress, spell, tell
from ..options import DEFAULT_LM
from .config import LEXICAL_INPUTS, LM_INPUTS, Config, Schedule, TrainingOptions, mode_of
from .data import Dataset, Scanpath, fingerprint, hold_out_validation
from .metrics import SaccadeTable, nld
from .network import READER_SIZE, Network, build_network, seeded
from .saved import Saved
from .score import batches, mean_nll
from .simulate import Request, generate
from .stimuli import Stimulus, stimuli_of

_SIZES: dict[str, Any] = {"state_size": 128, "dropout": 0.1}  # of the compact network
_FEW_FIXATIONS = 2000
_PATIENCE = 6  # epochs without a better validation score; the best often come late, once the rate has fallen
_FEWEST_BATCHES = 16  # in an epoch of the compact network, however small the corpus
_READERS_OF_A_TEXT = 4  # in a batch of the paper's network
_READER_RATE = 10  # times the learning rate, since a reader's vector is in few batches
_CHECKPOINT_SECONDS = 120
_ADAPTING_STEPS = 25
# The shares of trials in which an input is hidden, so that the network learns to do without it.
_HIDE_READER, _HIDE_LINES, _HIDE_LM, _HIDE_FREQUENCY = 0.5, 0.4, 0.35, 0.08
# The SD of the log of a factor on all widths of a text. It stands for other fonts and readers with other spans.
_WIDTH_JITTER = 0.1


@dataclass
class _Progress:
    """How far a run has come, and its best weights so far."""

    step: int = 0
    seconds: float = 0
    validation: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)


def train(
    data: Dataset, options: TrainingOptions, runtime: Runtime, start: Saved | None, checkpoint: Path | None = None
) -> tuple[Saved, Network]:
    """Train a new network on a dataset, or fine-tune `start`, and say if the result cannot be trusted."""
    data = data.with_trials().in_language(start.config.language if start else "en")
    config = _new_config(data, options) if start is None else _tuned_config(start.config, data, options)
    if len(config.readers) == 1:
        raise InputError(f"Reader vectors need at least 2 readers. Leave {spell('reader_vectors')} out.")
    stimuli, weights = stimuli_of(data, config, runtime), None
    if start is not None:
        known = dict(zip(start.config.readers, load(start.weights)["reader_vectors"], strict=True))
        weights = _with_vectors(start, [known.get(reader, torch.zeros(READER_SIZE)) for reader in config.readers])
    network = build_network(config, runtime.torch_device(), weights, options.seed)
    report = fit(network, data, stimuli, options.schedule(mode_of(config)), checkpoint, fine_tune=start is not None)

    fixations = sum(map(len, data.paths))
    if fixations < _FEW_FIXATIONS:
        note(f"{fixations:,} fixations are few to learn from, and too few to judge the model by.")
    if {one["step"]: one["nll"] for one in report["validation"]}[report["chosen_step"]] >= report["table_nll"]:
        note("On its validation trials this model does not beat a saccade table. It needs more data or steps.")
    if not report["chosen_step"]:
        note("Fine-tuning did not improve the model on its validation trials, so it keeps the weights that it had.")
    corpora = {one["name"]: one for one in start.corpora} if start else {}
    for name, record in data.corpora.items():
        corpora[name] = {"name": name, "format": record.get("format"), "simulated": bool(record.get("simulated"))}
    longest = [len(text.words) for text in data.texts.values()] + [
        start.training.get("longest_text", 0) if start else 0
    ]
    about = {
        "corpora": list(corpora.values()),
        "start": start and hashlib.sha256(start.weights).hexdigest(),
        "readers": len(data.readers),
        "fixations": fixations,
        "longest_text": max(longest),
        "versions": provenance("torch", "transformers"),
    }
    texts = frozenset(map(fingerprint, data.texts.values())) | (start.texts if start else frozenset())
    return Saved(config, save(network.learnt_weights()), texts, about | report), network


def _new_config(data: Dataset, options: TrainingOptions) -> Config:
    config = Config(
        mode=options.mode.removesuffix("-1"),
        history=options.history,
        members=options.members,
        temperature=options.temperature,
        version=1 if options.mode == "compact-1" else 2,
        has_duration=False,
        has_landing=False,
    )
    config = _with_language_model(_with_data(config, data, options), options.lm, data)
    inputs = [name for name in LEXICAL_INPUTS if name != "frequency" or config.languages != ("none",)]
    inputs += ["sentence_end"] * config.sees_layout + list(LM_INPUTS) * (config.mode == "compact" and bool(config.lm))
    return replace(config, inputs=tuple(inputs), **(_SIZES if config.sees_layout else {}))


def _tuned_config(config: Config, data: Dataset, options: TrainingOptions) -> Config:
    usual, own = TrainingOptions(), {name: getattr(config, name) for name in ("history", "members", "temperature")}
    own["mode"] = mode_of(config)
    if not (config.sees_layout and ("surprisal" in config.inputs or options.lm in (None, "none"))):
        own["lm"] = config.lm
    for name, value in own.items():
        if getattr(options, name) not in (getattr(usual, name), value or "none", value):
            raise InputError(f"A fine-tuned model keeps its {name}, which is {value}. Leave {spell(name)} out.")
    config = _with_data(config, data, options)
    if "lm" in own or options.lm == DEFAULT_LM:
        return config
    return _with_language_model(config, options.lm, data)


def _with_data(config: Config, data: Dataset, options: TrainingOptions) -> Config:
    """The config with the languages, readers and measures of the training data."""
    languages = list(dict.fromkeys(str(data.languages[key]) for key in data.texts))
    several_lines = any(text.lines and text.lines[-1] > 1 for text in data.texts.values())
    return replace(
        config,
        language="en" if "en" in languages else languages[0],
        languages=tuple(dict.fromkeys([*config.languages, *map(language_code, languages)])),
        readers=tuple(data.readers) if options.reader_vectors else (),
        typical_readers=(),
        has_duration=config.has_duration or any(np.isfinite(path.durations).any() for path in data.paths),
        has_landing=config.has_landing or any(np.isfinite(path.landings).any() for path in data.paths),
        has_lines=config.has_lines or (config.sees_layout and several_lines),
    )


def _with_language_model(config: Config, lm: str | Path | None, data: Dataset) -> Config:
    """GPT-2 knows English only. Any other model is taken to know all the training languages."""
    languages = tuple(dict.fromkeys(language_code(str(data.languages[key])) for key in data.texts))
    if config.sees_layout and lm in (DEFAULT_LM, "gpt2"):
        languages = tuple(code for code in languages if code in ("en", "none"))
    if lm in (None, "none") or not languages:
        return replace(config, lm=None, lm_revision=None, lm_languages=())
    model = locate(str(lm))
    return replace(config, lm=model.name, lm_revision=model.revision, lm_languages=languages)


def _with_vectors(saved: Saved, vectors: list[Tensor]) -> bytes:
    """The saved weights, with other reader vectors."""
    return save(
        load(saved.weights) | {"reader_vectors": torch.stack(vectors) if vectors else torch.zeros(0, READER_SIZE)}
    )


def fit(
    network: Network,
    data: Dataset,
    stimuli: Mapping[str, Stimulus],
    schedule: Schedule,
    checkpoint: Path | None = None,
    fine_tune: bool = False,
) -> dict[str, Any]:
    """Train the network, leave it with the weights that did best on held-out texts, and report on the run.

    When fine-tuning, the inputs keep their scale, and the first weights are kept if no later ones do better.
    """
    network.check_fits(stimuli, data.paths)
    training, validation = hold_out_validation(data.paths, data.families)
    if not fine_tune:
        network.standardise_on(stimuli[text] for text in dict.fromkeys(path.text_id for path in training))
    by_fixations = round(schedule.batch_fixations * len(training) / sum(map(len, training)))
    size = schedule.batch_size or max(1, min(by_fixations, len(training) // _FEWEST_BATCHES))
    per_epoch = math.ceil(len(training) / size)
    total = min(per_epoch * schedule.epochs, schedule.max_steps or 10**18)
    trainer = _Trainer(network, stimuli, schedule, total, sum(len(path) + 1 for path in training) / per_epoch)
    run = _digest(network, data, schedule)
    done = trainer.resume(checkpoint, run) if checkpoint and checkpoint.exists() else _Progress()
    began, saved = time.monotonic() - done.seconds, time.monotonic()
    if fine_tune and not done.step:
        _validate(network, stimuli, validation, schedule.select, done)

    with progress("training EyeLM", total=total, unit="step", done=done.step) as bar:
        while done.step < total and not _stalled(done, schedule.select):
            epoch, first = divmod(done.step, per_epoch)
            deal = _by_length if network.config.mode == "compact" else _by_text
            for batch in deal(training, per_epoch, schedule, epoch)[first:][: total - done.step]:
                trainer.step(batch, done.step)
                done.step += 1
                bar.update()
                if finished := done.step % per_epoch == 0 or done.step == total:
                    _validate(network, stimuli, validation, schedule.select, done)
                    bar.set_postfix(validation_bits=f"{done.validation[-1]['nll'] / math.log(2):.3f}", refresh=False)
                done.seconds = time.monotonic() - began
                due = finished or time.monotonic() - saved > _CHECKPOINT_SECONDS
                if checkpoint and due and torchrun.is_first_rank():
                    trainer.save(checkpoint, run, done)
                    saved = time.monotonic()
    network.load_state_dict(done.best, strict=False)
    table = SaccadeTable(training, data.texts)
    return asdict(schedule) | {
        "batch_size": size,
        "steps": done.step,
        "seconds": round(done.seconds, 1),
        "processes": trainer.world,
        "training_trials": len(training),
        "validation_trials": len(validation),
        "validation": done.validation,
        "chosen_step": min(done.validation, key=lambda scores: scores[schedule.select])["step"],
        "table_nll": -float(np.concatenate([table.log_probabilities(path) for path in validation]).mean()),
        "nll_unit": "nats",
    }


class _Trainer:
    """The optimizers, and their step on a batch, of which each process takes a share."""

    def __init__(
        self, network: Network, stimuli: Mapping[str, Stimulus], schedule: Schedule, total: int, usual_steps: float
    ) -> None:
        self.network, self.stimuli, self.schedule, self.total = network, stimuli, schedule, total
        # Dividing by each batch's own number of steps would make the steps of short trials count for more.
        self.usual_steps = usual_steps
        self.rank, self.world, self.shared = 0, torchrun.world_size(), network
        # Accelerate fixes its device and precision once in a process, so it is started only when it is needed.
        if self.world > 1:
            from accelerate import Accelerator, DistributedDataParallelKwargs

            on_cpu, unused = network.device.type == "cpu", DistributedDataParallelKwargs(find_unused_parameters=True)
            self.rank = torchrun.join_ranks(cpu=on_cpu).process_index
            self.shared = Accelerator(cpu=on_cpu, device_placement=False, kwargs_handlers=[unused]).prepare(network)
        kind, large = network.device.type, network.config.mode != "compact"
        half = torch.float16 if large and kind == "cuda" and not torch.cuda.is_bf16_supported(False) else torch.bfloat16
        mixed = large and (kind == "cuda" or (kind == "cpu" and has_fast_bfloat16()))
        self.precision = partial(torch.autocast, kind, half) if mixed else nullcontext
        self.scaler = torch.amp.GradScaler(enabled=half == torch.float16)
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        self.keeps_gradients = network.config.mode == "full" and kind == "cpu" and self.world == 1
        if self.keeps_gradients:  # a fresh gradient for a whole vocabulary would take a fifth of each step
            embeddings = network.get_submodule("decoder").get_input_embeddings()  # type: ignore[operator]
            embeddings.sparse, embeddings.weight.grad = True, torch.zeros_like(embeddings.weight)
        matrices = network.hidden_matrices()
        apart = {id(weight) for weight in (network.reader_vectors, *matrices)}
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in self.weights if id(weight) not in apart], "pace": 1},
            {"params": [network.reader_vectors], "pace": _READER_RATE, "weight_decay": 0.02},
        ]
        self.optimizers = [
            torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True),
            *([_Muon(matrices, {"pace": 1, "weight_decay": schedule.weight_decay})] if matrices else []),
        ]

    def step(self, batch: list[list[Scanpath]], number: int) -> None:
        """Learn from the parts of one batch."""
        # Seeded by the step, a resumed run draws what an unbroken one would have.
        random = np.random.default_rng([self.schedule.seed, 1, number])
        self.shared.train()
        for part in batch:
            readers = [None if random.random() < _HIDE_READER else path.reader_id for path in part]
            stimuli = [self.stimuli[path.text_id] for path in part]
            if self.network.config.sees_layout:
                stimuli = [_varied(stimulus, self.network.config.inputs, random) for stimulus in stimuli]
            # A process with no share must still take part in averaging the gradients.
            mine, weight = (slice(self.rank, None, self.world), self.world) if self.rank < len(part) else (slice(1), 0)
            with seeded(int(random.integers(2**31)) + self.rank, self.network.device):
                with self.precision():
                    targets, details = self.shared(stimuli[mine], part[mine], readers[mine])
                loss = (targets + self.schedule.detail_weight * details) * weight / self.usual_steps
                self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizers[0])
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True if self.network.device.type != "mps" else None)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["pace"] * learning_rate(self.schedule, number, self.total)
            self.scaler.step(optimizer)
            optimizer.zero_grad(set_to_none=not self.keeps_gradients)
        self.scaler.update()

    def save(self, file: Path, run: str, done: _Progress) -> None:
        """Write the run's whole state. `run` is a digest of its data and settings."""
        groups = {"now": self.network.learnt_weights(), "best": done.best}
        for number, optimizer in enumerate(self.optimizers):
            groups |= {f"{number}.{key}": state for key, state in optimizer.state_dict()["state"].items()}
        tensors = {f"{group}/{name}": value.cpu() for group, values in groups.items() for name, value in values.items()}
        about = {"step": done.step, "seconds": done.seconds, "validation": done.validation}
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as scratch:
            save_file(tensors, scratch, {"run": run, "progress": json.dumps(about)})

    def resume(self, file: Path, run: str) -> _Progress:
        """Restore what `save` wrote, if it was for this same run."""
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(file, "pt") as saved:
                about = saved.metadata() or {}
                if about.get("run") != run:
                    raise InputError(
                        f"{file} is an unfinished training on other data or settings. Repeat that command to resume "
                        "it, choose another folder, or delete the file."
                    )
                for key in saved.keys():  # noqa: SIM118 (not a dict)
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = saved.get_tensor(key).clone()
        except SafetensorError:
            note(f"{file} is damaged, so training starts afresh.")
            return _Progress()
        self.network.load_state_dict(groups.pop("now"), strict=False)
        done = _Progress(**json.loads(about["progress"]), best=groups.pop("best", {}))
        for number, optimizer in enumerate(self.optimizers):
            state = {int(key[2:]): values for key, values in groups.items() if key.startswith(f"{number}.")}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        tell(f"Training resumes at step {done.step}, from {file}.")
        return done


class _Muon(torch.optim.Optimizer):
    """Momentum made orthogonal (Jordan et al., 2024). torch's own works in bfloat16, which many CPUs lack."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.05)
            tall = weight.shape[0] > weight.shape[1]
            update = weight.grad.lerp(momentum, 0.95)
            update = (update.T if tall else update) / (update.norm() + 1e-7)
            for _ in range(5):  # Newton-Schulz steps, which take every singular value to about 1
                gram = update @ update.T
                update = update.addmm(gram.addmm(gram, gram, beta=-4.7750, alpha=2.0315), update, beta=3.4445)
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            # This scale gives the step the size of AdamW's.
            weight.sub_(update.T if tall else update, alpha=group["lr"] * 0.2 * max(weight.shape) ** 0.5)


def learning_rate(schedule: Schedule, step: int, total: int) -> float:
    """A linear rise over the warm-up, which takes at most half of a short run, then a linear fall to zero."""
    warmup = max(1, min(schedule.warmup_steps, total // 2))
    return schedule.learning_rate * min((step + 1) / warmup, (total - step) / max(1, total - warmup))


def _varied(stimulus: Stimulus, names: Sequence[str], random: np.random.Generator) -> Stimulus:
    """The stimulus at another width, and by chance without its lines, its language model or its frequencies."""
    no_lines, no_lm, no_frequency = random.random(3) < (_HIDE_LINES, _HIDE_LM, _HIDE_FREQUENCY)
    scale = math.exp(random.normal(0, _WIDTH_JITTER))
    factors = {"width": scale, "inverse_width": 1 / scale, "frequency": np.nan if no_frequency else 1}
    factors |= dict.fromkeys(LM_INPUTS, np.nan if no_lm or no_frequency else 1)
    inputs = stimulus.inputs * np.array([factors.get(name, 1) for name in names], dtype=np.float32)
    return Stimulus(stimulus.text.without_lines if no_lines else stimulus.text, stimulus.widths * scale, inputs)


def _by_text(paths: Sequence[Scanpath], count: int, schedule: Schedule, epoch: int) -> list[list[list[Scanpath]]]:
    """`count` shuffled batches of one part, in which a few readers share each text, so that it is read less often."""
    random, trials = np.random.default_rng([schedule.seed, epoch]), defaultdict(list)
    for position in random.permutation(len(paths)):
        trials[paths[position].text_id].append(position)
    size = max(1, min(_READERS_OF_A_TEXT, len(paths) // count // 4))
    groups = [own[start : start + size] for own in trials.values() for start in range(0, len(own), size)]
    order = np.concatenate([groups[number] for number in random.permutation(len(groups))])
    return [[[paths[position] for position in batch]] for batch in np.array_split(order, count)]


def _by_length(paths: Sequence[Scanpath], count: int, schedule: Schedule, epoch: int) -> list[list[list[Scanpath]]]:
    """`count` shuffled batches, each in parts whose trials are alike in length and so need little padding.

    The parts have about as many steps each, or as many trials where the schedule gives a batch size.
    """
    random, steps = np.random.default_rng([schedule.seed, epoch]), np.array([len(path) + 1 for path in paths])
    by_steps = schedule.batch_size is None
    parts = max(1, min(round(steps.sum() / count / 1024), len(paths) // count)) if by_steps else 1
    # A batch of one length gives a noisy gradient, so the lengths are blurred where a batch has a single part.
    order = np.argsort(np.log(steps) + random.normal(0, 0.5 if parts == 1 else 0.05, len(paths)))
    count *= parts
    edges = np.searchsorted(np.cumsum(steps[order]), np.arange(1, count) * steps.sum() / count)
    # Every part keeps at least one trial.
    spare = np.maximum.accumulate(np.clip(edges - np.arange(1, count), 0, len(paths) - count))
    cut = np.split(order, spare + np.arange(1, count)) if by_steps else np.array_split(order, count)
    # Each batch takes one part from each range of lengths.
    dealt = np.column_stack([random.permutation(some) for some in np.arange(count).reshape(parts, -1)])
    return [[[paths[n] for n in cut[position]] for position in batch] for batch in dealt]


def _validate(
    network: Network, stimuli: Mapping[str, Stimulus], paths: Sequence[Scanpath], select: str, done: _Progress
) -> None:
    scores = {"step": done.step, "nll": mean_nll(network, stimuli, paths)}
    if not math.isfinite(scores["nll"]):
        raise InputError(f"Training diverged: the validation loss is not a number. Lower {spell('learning_rate')}.")
    if select == "nld":
        requests = [Request(text, 0) for text in dict.fromkeys(path.text_id for path in paths)]
        greedy = {one.path.text_id: one.path.words for one in generate(network, stimuli, requests, 0, greedy=True)}
        scores["nld"] = float(np.mean([nld(path.words, greedy[path.text_id]) for path in paths]))
    if all(scores[select] < earlier[select] for earlier in done.validation):
        done.best = network.learnt_weights()
    done.validation.append(scores)


def _stalled(done: _Progress, select: str) -> bool:
    scores = [validation[select] for validation in done.validation]
    return len(scores) > _PATIENCE and min(scores[-_PATIENCE:]) > min(scores)


def _digest(network: Network, data: Dataset, schedule: Schedule) -> str:
    texts = [(text, text.lines, data.languages[key]) for key, text in data.texts.items()]
    digest = hashlib.sha256(repr((network.config, schedule, texts)).encode())
    for path in data.paths:
        digest.update(path.text_id.encode() + path.as_bytes())
    return digest.hexdigest()


def with_readers(saved: Saved, network: Network, data: Dataset, runtime: Runtime) -> Saved:
    """A model that also has each reader's most probable vector, if readers vary as those in training did."""
    stimuli, paths = stimuli_of(data, saved.config, runtime), data.paths
    # The durations and landing positions tell of the reader too, but the vector is wanted for the words.
    detail_weight = 0.3 if saved.config.sees_layout else 1
    known = network.eval().reader_vectors.detach().cpu()
    centre = known.mean(dim=0)
    spread = torch.linalg.cholesky((known - centre).T @ (known - centre) / len(known) + 1e-4 * torch.eye(READER_SIZE))
    centre, spread = centre.to(network.device), spread.to(network.device)
    rows = {reader: row for row, reader in enumerate(data.readers)}
    standard = torch.zeros(len(rows), READER_SIZE, device=network.device, requires_grad=True)
    optimizer = torch.optim.Adam([standard])
    groups = [[paths[n] for n in batch] for batch in batches(network, paths, stimuli)]
    # cuDNN's LSTM has no gradient outside training mode.
    with torch.backends.cudnn.flags(enabled=False):
        for step in progress("adapting to readers", range(_ADAPTING_STEPS), unit="step"):
            standard.grad = standard.detach().clone()  # the gradient of the standard normal prior
            for group in groups:
                vectors = centre + standard[[rows[path.reader_id] for path in group]] @ spread.T
                targets, details = network([stimuli[path.text_id] for path in group], group, vectors)
                (targets + detail_weight * details).backward(inputs=[standard])
            optimizer.param_groups[0]["lr"] = 0.3 * (1 - step / _ADAPTING_STEPS)
            optimizer.step()
    found = dict(zip(saved.config.readers, known, strict=True))
    found |= dict(zip(rows, (centre + standard @ spread.T).detach().cpu(), strict=True))
    config = replace(saved.config, readers=tuple(found), typical_readers=tuple(rows))
    texts = set(map(fingerprint, data.texts.values()))
    return replace(saved, config=config, weights=_with_vectors(saved, list(found.values())), texts=saved.texts | texts)
