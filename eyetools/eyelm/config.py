"""EyeLM's settings: those saved with a network, and the options of training and of evaluating."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, get_origin

from ..messages import InputError, require_choice, spell, whole_number
from ..options import CACHE, DEFAULT_LM, DEVICE, SEED, option, option_group

MODES = ("compact", "full", "frozen", "lora")
SPLITS = ("both", "reader", "sentence", "corpus")
HISTORIES = ("words", "full")
SELECTIONS = ("nll", "nld")
LEXICAL_INPUTS = ("width", "inverse_width", "frequency", "punctuation", "capital")
LM_INPUTS = ("surprisal", "lm_entropy", "n_tokens")
FORMAT_VERSION = 3
_MOST_MEMBERS = 32
_MOST_UNITS = 1024
_MOST_SEED = 2**63 - 1


def bounded(name: str, value: float, least: int, most: int) -> int:
    """An option's value as an int, if it is a whole number within the limits."""
    number = whole_number(spell(name), value, least)
    if number > most:
        raise InputError(f"{spell(name)} can be at most {most:,}, not {number:,}.")
    return number


def checked_seed(seed: float) -> int:
    """The option `seed` as an int that torch can take."""
    return bounded("seed", seed, 0, _MOST_SEED)


@dataclass(frozen=True)
class Config:
    """All that is needed to rebuild a network.

    It is saved with the weights, so a new field needs a default. Its repr goes into a model's revision, so renaming the
    class or reordering its fields would change the revision of every stored model.

    Attributes
    ----------
    mode, history, members, temperature
        As in `TrainingOptions`.
    lm, lm_revision, lm_languages
        The language model, and the languages whose texts it scores.
    language, languages
        The language that texts are taken to be in, and all those of the training texts.
    inputs
        What the network is given about each word.
    readers, typical_readers
        The readers who have a learnt vector, and those of them that simulated readers imitate. If none is typical,
        `simulate` imitates them all, while word means, evaluations and plots use no reader's vector.
    has_duration, has_landing, has_lines
        Whether the training data had durations, landing positions, and texts of several known lines.
    dropout, state_size, pair_size, lora_rank
        The sizes of the networks, and the compact one's rate of dropout.
    version
        The format that the model was made in. The files of format 1 lack this field and those after it.
    """

    mode: str = "compact"
    lm: str | None = None
    lm_revision: str | None = None
    language: str = "en"
    history: str = "words"
    inputs: tuple[str, ...] = LEXICAL_INPUTS
    readers: tuple[str, ...] = ()
    has_duration: bool = True
    has_landing: bool = True
    dropout: float = 0.05
    members: int = 1
    state_size: int = 96
    pair_size: int = 32
    temperature: float | None = None
    lora_rank: int = 8
    version: int = 1
    languages: tuple[str, ...] = ()
    lm_languages: tuple[str, ...] = ()
    typical_readers: tuple[str, ...] = ()
    has_lines: bool = False

    @property
    def is_format_1(self) -> bool:
        """Whether this is a stored model of format 1, which has one language and takes words as they are typed."""
        return self.version == 1

    @property
    def is_compact(self) -> bool:
        """Whether the network is an LSTM. The others are built on a language model, and are far larger."""
        return self.mode == "compact"

    @property
    def network_name(self) -> str:
        """The network's name in `registry.NETWORKS`. Format 1 called a different network `compact`."""
        return "compact-1" if self.is_compact and self.is_format_1 else self.mode

    @property
    def sees_layout(self) -> bool:
        """Whether the network takes lines, and can do without any of its inputs."""
        return self.network_name == "compact"

    @property
    def is_latest_compact(self) -> bool:
        """Whether this is the compact network as it is trained today. That of format 2 measures words otherwise."""
        return self.is_compact and self.version >= 3

    @property
    def reacts_to_landings(self) -> bool:
        """Whether the network has learnt to read with landing positions as well as without them."""
        return self.is_latest_compact and self.has_landing

    @property
    def has_local_lm(self) -> bool:
        """Whether the language model is a folder, whose files can change, and not a revision on the hub."""
        return str(self.lm_revision).startswith("local-")

    def as_bytes(self) -> bytes:
        """The settings, for a digest. Format 1 keeps its digest by leaving out the fields that it did not have."""
        settings = repr(self)
        if self.is_format_1:
            settings = settings.rpartition(", version=")[0] + ")"
        return settings.encode()

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """The config in a model's folder. A value that no training could have written raises ValueError."""
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
        }
        config = cls(**values)
        for field in fields(cls):
            if not _has_type(getattr(config, field.name), field.type):
                raise ValueError(f"{field.name} is of the wrong type")
        config._check_values()
        return config

    def _check_values(self) -> None:
        is_valid = {
            "mode": self.mode in MODES and (self.is_compact or self.lm is not None),
            "history": self.history in HISTORIES,
            "inputs": bool(self.inputs) and set(self.inputs) <= {*LEXICAL_INPUTS, *LM_INPUTS, "sentence_end"},
            "version": 1 <= self.version <= FORMAT_VERSION,
            "dropout": 0 <= self.dropout < 1,
            "members": 1 <= self.members <= _MOST_MEMBERS,
            "temperature": self.temperature is None or self.temperature > 0,
            "state_size": 1 <= self.state_size <= _MOST_UNITS,
            "pair_size": 1 <= self.pair_size <= _MOST_UNITS,
            "lora_rank": 1 <= self.lora_rank <= _MOST_UNITS,
        }
        wrong = [name for name, valid in is_valid.items() if not valid]
        if wrong:
            raise ValueError(f"{wrong[0]} cannot be {getattr(self, wrong[0])!r}")


def _has_type(value: object, annotation: Any) -> bool:
    """Whether a value from JSON fits a field of `Config`."""
    if get_origin(annotation) is tuple:
        return isinstance(value, tuple) and all(isinstance(item, str) for item in value)
    if isinstance(value, int) and issubclass(float, annotation):  # JSON may write 2.0 as 2
        return True
    return isinstance(value, annotation)


@option_group
class TrainingOptions:
    """The options of `EyeLM.train` and `EyeLM.evaluate`."""

    mode: str = option(
        "compact",
        "The network. compact trains on a laptop; full, frozen and lora are the paper's, built on the language model.",
        choices=MODES,
    )
    lm: str | Path | None = option(
        DEFAULT_LM,
        "The causal language model, or none. The compact network uses the default for English texts only.",
        "NAME",
    )
    language: str | Sequence[str] | None = option(
        None,
        "The language of the texts, such as de, or none to do without word frequency. For several corpora, one for "
        "each, as in en,da. By default the corpus's, or else en.",
        "CODE",
        repeat=True,
    )
    history: str = option(
        "words",
        "What the compact network knows of earlier fixations: their words, or in full also durations and landings.",
        choices=HISTORIES,
    )
    reader_vectors: bool = option(False, "Also learn a vector for each reader, which adapting needs.")
    members: int = option(1, "Train an ensemble of this many compact networks.", "N")
    temperature: float | None = option(
        None,
        "Softmax temperature of the pointer head (modes full, frozen and lora). "
        "By default the square root of the hidden size.",
        kind=float,
    )
    learning_rate: float | None = option(None, "The peak learning rate. By default the mode's.", kind=float)
    batch_size: int | None = option(None, "Trials in a batch. By default the mode's.", "N", kind=int)
    epochs: int | None = option(None, "Passes over the trials. By default the mode's.", "N", kind=int)
    max_steps: int | None = option(None, "Stop after this many batches.", "N", kind=int)
    select: str = option(
        "nll", "The validation measure that picks the checkpoint: likelihood, or greedy NLD.", choices=SELECTIONS
    )
    seed: int = SEED
    # A folder or an EyeLM, whose class this module cannot import. Past the public functions it is always an EyeLM.
    start: Any = option(
        None, "Fine-tune this model, a folder or bundled, instead of training a new one.", "MODEL", kind=str
    )

    def __post_init__(self) -> None:
        require_choice(spell("mode"), self.mode, MODES)
        require_choice(spell("history"), self.history, HISTORIES)
        require_choice(spell("select"), self.select, SELECTIONS)
        _make_whole(self, "members", 1, _MOST_MEMBERS)
        _make_whole(self, "seed", 0, _MOST_SEED)
        _make_whole(self, "batch_size", 1, 10**9, optional=True)
        _make_whole(self, "epochs", 1, 10**9, optional=True)
        _make_whole(self, "max_steps", 1, 10**9, optional=True)
        _require_positive("learning_rate", self.learning_rate)
        _require_positive("temperature", self.temperature)
        self._check_mode()

    @property
    def has_lm(self) -> bool:
        """Whether a language model is to be used."""
        return self.lm not in (None, "none")

    def _check_mode(self) -> None:
        """Refuse the options that the chosen network has no use for."""
        if self.mode == "compact":
            if self.temperature is not None:
                raise InputError(f"{spell('temperature')} is for the modes full, frozen and lora. Leave it out.")
            return
        compact = spell("mode", "compact")
        if not self.has_lm:
            raise InputError(f"The mode {self.mode} is built on a language model. Name one, or use {compact}.")
        if self.history != "words":
            raise InputError(f"The paper's network reads only the fixated words. The history full needs {compact}.")
        if self.members != 1:
            raise InputError(f"Only compact networks make an ensemble. Leave {spell('members')} out, or use {compact}.")


@option_group
class EvaluationOptions:
    """The options of `EyeLM.evaluate` that are not about training."""

    split: str | None = option(
        None,
        "What is new in a test fold: readers and texts both, the reader, the sentence, or a whole corpus of several. "
        "By default both, or sentence for a trained model.",
        choices=SPLITS,
    )
    folds: int = option(5, "How many folds to make of each corpus.", "N")
    fold: int | None = option(
        None, "Run only this fold, counted from 1. With the split corpus, leave out only this corpus.", "N", kind=int
    )
    against: str | None = option(None, "A second mode, with its own defaults, for a paired test.", choices=MODES)
    adapt: int | None = option(
        None, "Also score each test reader after adapting to this many of their other trials.", "N", kind=int
    )
    samples: int = option(32, "How many scanpaths to simulate for each test text.", "N")
    device: str = DEVICE
    cache: bool = CACHE

    def __post_init__(self) -> None:
        if self.split is not None:
            require_choice(spell("split"), self.split, SPLITS)
        if self.against is not None:
            require_choice(spell("against"), self.against, MODES)
        _make_whole(self, "folds", 2, 10**4)
        _make_whole(self, "samples", 1, 1000)
        _make_whole(self, "fold", 1, 10**4, optional=True)
        _make_whole(self, "adapt", 1, 10**6, optional=True)


def _make_whole(options: object, name: str, least: int, most: int, optional: bool = False) -> None:
    """Check a field of a frozen group against its limits, and store it as an int, since R passes 16 as 16.0."""
    value = getattr(options, name)
    if value is not None or not optional:
        object.__setattr__(options, name, bounded(name, value, least, most))


def _require_positive(name: str, value: object) -> None:
    if value is None:
        return
    if not (isinstance(value, float | int) and 0 < value < math.inf):
        raise InputError(f"{spell(name)} must be a number above 0, not {value!r}.")
