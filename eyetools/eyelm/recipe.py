"""From a user's training options to a config and a schedule."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..arguments import require_known, whole_number
from ..corpus import Corpus
from ..errors import InputError
from ..lm import DEFAULT_LM, locate
from .config import LEXICAL_INPUTS, LM_INPUTS, Config, Schedule, schedule_for
from .scanpaths import Scanpath
from .storage import Saved


@dataclass(frozen=True)
class Recipe:
    """Each field is a keyword of `EyeLM.train` and a flag of `eyelm train`; docs/eyelm.md explains them."""

    mode: str = "compact"
    lm: str | Path | None = DEFAULT_LM
    language: str | None = None
    history: str = "words"
    reader_vectors: bool = False
    members: int = 1
    temperature: float | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    epochs: int | None = None
    max_steps: int | None = None
    select: str = "nll"
    seed: int = 0

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        """The recipe that a caller's keywords describe."""
        require_known("option", options, (field.name for field in fields(cls)))
        return cls(**options)

    @classmethod
    def of(cls, saved: Saved, **changes: Any) -> Self:
        """The recipe that made a model. A compact one takes the default schedule and a single member, to be quick."""
        settings = {name: getattr(saved.config, name) for name in ("mode", "lm", "language", "history", "temperature")}
        if saved.config.mode != "compact":
            names = ("learning_rate", "batch_size", "epochs", "max_steps", "select")
            settings |= {name: saved.training[name] for name in names}
        return cls(**settings | changes)

    def schedule(self) -> Schedule:
        """The mode's schedule, as far as the user has not said otherwise."""
        names = ("learning_rate", "batch_size", "epochs", "max_steps", "select", "seed")
        return schedule_for(self.mode, **{name: getattr(self, name) for name in names})

    def config(self, corpus: Corpus, paths: Sequence[Scanpath]) -> Config:
        """The network for these trials."""
        model = None if self.lm in (None, "none") else locate(str(self.lm))
        language = self.language or corpus.record.get("language") or "en"
        inputs = (*LEXICAL_INPUTS, *(LM_INPUTS if model and self.mode == "compact" else ()))
        readers = tuple(dict.fromkeys(path.reader_id for path in paths)) if self.reader_vectors else ()
        if self.reader_vectors and len(readers) < 2:
            raise InputError("Reader vectors need at least 2 readers. Train without them.")
        return Config(
            mode=self.mode,
            lm=model.name if model else None,
            lm_revision=model.revision if model else None,
            language=language,
            history=self.history,
            inputs=tuple(name for name in inputs if (name, language) != ("frequency", "none")),
            readers=readers,
            has_duration=any(np.isfinite(path.durations).any() for path in paths),
            has_landing=any(np.isfinite(path.landings).any() for path in paths),
            members=whole_number("members", self.members, 1),
            temperature=self.temperature,
        )
