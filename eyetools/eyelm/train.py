"""The three ways to a new model: training from nothing, fine-tuning, and adapting to new readers."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor

from ..compute.precision import full_precision
from ..compute.runtime import Runtime
from ..io import provenance
from ..lm import locate
from ..lm.lexical import language_code
from ..messages import InputError, note, progress, spell
from ..options import DEFAULT_LM
from .config import FORMAT_VERSION, LEXICAL_INPUTS, LM_INPUTS, Config, TrainingOptions
from .data import Dataset, fingerprint
from .fit import fit_network
from .network import READER_SIZE, ScanpathNetwork
from .registry import build_network, default_schedule
from .saved import Saved
from .score import scoring_batches
from .stimuli import has_several_lines, stimuli_of

_FEW_FIXATIONS = 2000
_ADAPTING_STEPS = 25
_ADAPTING_RATE = 0.3


def train(
    data: Dataset, options: TrainingOptions, runtime: Runtime, start: Saved | None, checkpoint: Path | None = None
) -> tuple[Saved, ScanpathNetwork]:
    """Train a new network on a dataset, or fine-tune `start`, and say if the result cannot be trusted."""
    data = data.with_trials().with_default_language(start.config.language if start else "en")
    config = _tuned_config(start.config, data, options) if start else _new_config(data, options)
    if len(config.readers) == 1:
        raise InputError(f"Reader vectors need at least 2 readers. Leave {spell('reader_vectors')} out.")
    stimuli = stimuli_of(data, config, runtime)
    first_weights = _weights_for_readers(start, config.readers) if start else None
    network = build_network(config, runtime.torch_device(), first_weights, options.seed)
    fine_tune = start is not None
    schedule = default_schedule(config, fine_tune).with_options(options)
    report = fit_network(network, data, stimuli, schedule, checkpoint, fine_tune)

    texts = frozenset(map(fingerprint, data.texts.values()))
    if start:
        texts |= start.texts
    saved = Saved(config, save(network.learnt_weights()), texts, _about_data(data, start) | report)
    _note_weaknesses(saved)
    return saved, network


def _about_data(data: Dataset, start: Saved | None) -> dict[str, Any]:
    """What a model's record says of its training data, with that of the model it started from."""
    corpora = {corpus["name"]: corpus for corpus in start.corpora} if start else {}
    for name, record in data.corpora.items():
        corpora[name] = {"name": name, "format": record.get("format"), "simulated": bool(record.get("simulated"))}
    longest_text = max(len(text.words) for text in data.texts.values())
    return {
        "corpora": list(corpora.values()),
        "start": hashlib.sha256(start.weights).hexdigest() if start else None,
        "readers": len(data.readers),
        "fixations": sum(map(len, data.paths)),
        "longest_text": max(longest_text, start.longest_text if start else 0),
        "versions": provenance("torch", "transformers"),
    }


def _note_weaknesses(saved: Saved) -> None:
    training = saved.training
    if training["fixations"] < _FEW_FIXATIONS:
        note(f"{training['fixations']:,} fixations are few to learn from, and too few to judge the model by.")
    if saved.validation_nll >= training["table_nll"]:
        note("On its validation trials this model does not beat a saccade table. It needs more data or steps.")
    if training["chosen_step"] == 0:
        note("Fine-tuning did not improve the model on its validation trials, so it keeps the weights that it had.")


def _new_config(data: Dataset, options: TrainingOptions) -> Config:
    config = Config(
        mode=options.mode,
        history=options.history,
        members=options.members,
        temperature=options.temperature,
        version=FORMAT_VERSION,
        has_duration=False,
        has_landing=False,
    )
    config = _with_data(config, data, options)
    config = _with_language_model(config, data, options)
    inputs = list(LEXICAL_INPUTS)
    if config.languages == ("none",):
        inputs.remove("frequency")
    if config.is_compact:
        config = replace(config, state_size=128, dropout=0.1)
        inputs.append("sentence_end")
        if config.lm:
            inputs += LM_INPUTS
    return replace(config, inputs=tuple(inputs))


def _tuned_config(config: Config, data: Dataset, options: TrainingOptions) -> Config:
    """The config of a fine-tuned model. Options that would change the network are refused."""
    defaults = TrainingOptions()
    _require_kept("history", options.history, defaults.history, config.history)
    _require_kept("members", options.members, defaults.members, config.members)
    _require_kept("temperature", options.temperature, defaults.temperature, config.temperature)
    _require_kept("mode", options.mode, defaults.mode, config.network_name)
    # The compact network can always drop its language model, and can take another if it has inputs for one.
    can_change_lm = config.sees_layout and ("surprisal" in config.inputs or not options.has_lm)
    if not can_change_lm:
        _require_kept("lm", options.lm, defaults.lm, config.lm)
    config = _with_data(config, data, options)
    if can_change_lm and options.lm != defaults.lm:
        config = _with_language_model(config, data, options)
    return config


def _require_kept(name: str, given: object, default: object, kept: object) -> None:
    """Refuse an option that is neither left at its default nor the model's own value."""
    if given not in (default, kept, kept or "none"):
        raise InputError(f"A fine-tuned model keeps its {name}, which is {kept}. Leave {spell(name)} out.")


def _with_data(config: Config, data: Dataset, options: TrainingOptions) -> Config:
    """The config with the languages, readers and measures of the training data."""
    languages = [str(language) for language in data.distinct_languages]
    return replace(
        config,
        language="en" if "en" in languages else languages[0],
        languages=tuple(dict.fromkeys([*config.languages, *map(language_code, languages)])),
        readers=tuple(data.readers) if options.reader_vectors else (),
        typical_readers=(),
        has_duration=config.has_duration or any(np.isfinite(path.durations).any() for path in data.paths),
        has_landing=config.has_landing or any(np.isfinite(path.landings).any() for path in data.paths),
        has_lines=config.has_lines or (config.sees_layout and any(map(has_several_lines, data.texts.values()))),
    )


def _with_language_model(config: Config, data: Dataset, options: TrainingOptions) -> Config:
    """The config with the options' language model. GPT-2 knows English only, and any other all training languages."""
    languages = tuple(dict.fromkeys(language_code(str(language)) for language in data.distinct_languages))
    if config.sees_layout and options.lm in (DEFAULT_LM, "gpt2"):
        languages = tuple(code for code in languages if code in ("en", "none"))
    if not options.has_lm or not languages:
        return replace(config, lm=None, lm_revision=None, lm_languages=())
    model = locate(str(options.lm))
    return replace(config, lm=model.name, lm_revision=model.revision, lm_languages=languages)


def _weights_for_readers(saved: Saved, readers: tuple[str, ...]) -> bytes:
    """The saved weights, with vectors for these readers. A reader who is new starts from zeros."""
    known = dict(zip(saved.config.readers, load(saved.weights)["reader_vectors"], strict=True))
    return _weights_with_vectors(saved, [known.get(reader, torch.zeros(READER_SIZE)) for reader in readers])


def _weights_with_vectors(saved: Saved, vectors: list[Tensor]) -> bytes:
    tensors = load(saved.weights)
    tensors["reader_vectors"] = torch.stack(vectors) if vectors else torch.zeros(0, READER_SIZE)
    return save(tensors)


def adapt(saved: Saved, network: ScanpathNetwork, data: Dataset, runtime: Runtime) -> Saved:
    """The model with a vector for each reader of a dataset too. Its simulated readers imitate those."""
    vectors = dict(zip(saved.config.readers, network.reader_vectors.detach().cpu(), strict=True))
    vectors.update(zip(data.readers, _most_probable_vectors(network, data, runtime), strict=True))
    return replace(
        saved,
        config=replace(saved.config, readers=tuple(vectors), typical_readers=tuple(data.readers)),
        weights=_weights_with_vectors(saved, list(vectors.values())),
        texts=saved.texts.union(map(fingerprint, data.texts.values())),
    )


def _most_probable_vectors(network: ScanpathNetwork, data: Dataset, runtime: Runtime) -> Tensor:
    """Each reader's most probable vector, if the new readers vary as those in training did.

    The search is over standardised vectors, whose prior is a standard normal distribution.
    """
    network.eval()
    stimuli = stimuli_of(data, network.config, runtime)
    centre, spread = _distribution_of_vectors(network)
    row_of = {reader: row for row, reader in enumerate(data.readers)}
    standardised = torch.zeros(len(row_of), READER_SIZE, device=network.device, requires_grad=True)
    optimizer = torch.optim.Adam([standardised])
    batches = [[data.paths[position] for position in batch] for batch in scoring_batches(network, stimuli, data.paths)]
    # Durations and landing positions say something of the reader too, but the vector is wanted for the words.
    detail_weight = 0.3 if network.config.sees_layout else 1
    with full_precision(network.device):
        for step in progress("adapting to readers", range(_ADAPTING_STEPS), unit="step"):
            standardised.grad = standardised.detach().clone()  # the gradient of the prior
            for paths in batches:
                vectors = centre + standardised[[row_of[path.reader_id] for path in paths]] @ spread.T
                of_targets, of_details = network([stimuli[path.text_id] for path in paths], paths, vectors)
                (of_targets + detail_weight * of_details).backward(inputs=[standardised])
            optimizer.param_groups[0]["lr"] = _ADAPTING_RATE * (1 - step / _ADAPTING_STEPS)
            optimizer.step()
    return (centre + standardised @ spread.T).detach().cpu()


def _distribution_of_vectors(network: ScanpathNetwork) -> tuple[Tensor, Tensor]:
    """The mean of the learnt reader vectors, and the Cholesky factor of their covariance."""
    vectors = network.reader_vectors.detach().cpu()
    centre = vectors.mean(dim=0)
    deviations = vectors - centre
    covariance = deviations.T @ deviations / len(vectors) + 1e-4 * torch.eye(READER_SIZE)
    return centre.to(network.device), torch.linalg.cholesky(covariance).to(network.device)
