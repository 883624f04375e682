"""The choices that change a word feature's value."""

import math
from dataclasses import dataclass
from pathlib import Path

from ..arguments import require_choice
from ..lm import DEFAULT_BERT, DEFAULT_LM

NATS_IN = {"bits": math.log(2), "nats": 1.0}


@dataclass(frozen=True)
class WordOptions:
    """Each field is a keyword of `features` and a flag of the command; docs/features.md explains them."""

    lm: str | Path = DEFAULT_LM
    bert: str | Path = DEFAULT_BERT
    layer: int | str | None = None
    unit: str = "bits"
    boundary_correction: bool = True
    bos: bool = True
    language: str = "en"
    frequencies: str | Path | None = None
    vectors: str | Path | None = None

    def __post_init__(self) -> None:
        require_choice("unit", self.unit, NATS_IN)
