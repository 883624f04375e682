"""What a model is, and how it is trained."""

from dataclasses import dataclass, replace
from typing import Any

from ..arguments import require_choice, whole_number
from ..errors import InputError

MODES = ("compact", "full", "frozen", "lora")
HISTORIES = ("words", "full")
LEXICAL_INPUTS = ("width", "inverse_width", "frequency", "punctuation", "capital")
LM_INPUTS = ("surprisal", "lm_entropy", "n_tokens")


@dataclass(frozen=True)
class Config:
    """All that is needed to rebuild a network. It is saved with the weights, so a new field needs a default."""

    mode: str = "compact"
    lm: str | None = None
    lm_revision: str | None = None
    language: str = "en"
    history: str = "words"  # "full" adds the earlier durations and landing positions
    inputs: tuple[str, ...] = LEXICAL_INPUTS
    readers: tuple[str, ...] = ()  # those with a learnt vector
    has_duration: bool = True
    has_landing: bool = True
    dropout: float = 0.05
    # The compact network
    members: int = 1
    state_size: int = 96
    pair_size: int = 32
    # The paper's network. It names no temperature, so the default is the root of the hidden size, as in attention.
    temperature: float | None = None
    lora_rank: int = 8

    def __post_init__(self) -> None:
        require_choice("mode", self.mode, MODES)
        require_choice("history", self.history, HISTORIES)
        if self.mode != "compact" and self.lm is None:
            raise InputError(f"The mode {self.mode} is built on a language model. Name one, or use the mode compact.")
        if self.mode != "compact" and self.history != "words":
            raise InputError(
                "The paper's network reads only the fixated words. The history full needs the mode compact."
            )
        if self.mode != "compact" and self.members != 1:
            raise InputError("Only compact networks make an ensemble. Leave members out, or use the mode compact.")
        if self.temperature is not None and not self.temperature > 0:
            raise InputError(f"temperature must be above 0, not {self.temperature}.")


@dataclass(frozen=True)
class Schedule:
    """How a network is trained. The rate warms up and then falls linearly to zero."""

    learning_rate: float
    epochs: int
    batch_size: int | None  # in trials; None is about BATCH_FIXATIONS fixations, whatever the texts' length
    warmup_steps: int
    weight_decay: float
    max_steps: int | None = None
    select: str = "nll"
    seed: int = 0


BATCH_FIXATIONS = 512
# Appendix A.2 of the paper; the rest are the defaults of the Trainer that it used.
_PAPER = Schedule(learning_rate=5e-4, epochs=10, batch_size=16, warmup_steps=100, weight_decay=0)
_SCHEDULES = {
    "compact": Schedule(learning_rate=4e-3, epochs=16, batch_size=None, warmup_steps=30, weight_decay=1.0),
    "full": _PAPER,
    "frozen": _PAPER,
    "lora": replace(_PAPER, learning_rate=1e-4, epochs=3, batch_size=1),
}


def schedule_for(mode: str, **given: Any) -> Schedule:
    """A mode's default schedule, with the settings that are given and not None in its place."""
    changes = {name: value for name, value in given.items() if value is not None}
    for name, minimum in (("epochs", 1), ("batch_size", 1), ("max_steps", 1), ("seed", 0)):
        if name in changes:
            changes[name] = whole_number(name, changes[name], minimum)
    schedule = replace(_SCHEDULES[require_choice("mode", mode, MODES)], **changes)
    require_choice("select", schedule.select, ("nll", "nld"))
    if not schedule.learning_rate > 0:
        raise InputError(f"learning_rate must be above 0, not {schedule.learning_rate}.")
    return schedule
