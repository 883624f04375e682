"""A model's scores for the fixations of a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pandas as pd

from ..cache import Arrays
from ..errors import listing
from ..notes import note
from ..runtime import Advance, Runtime
from ..text import Text
from ..wordfeatures.lexical import language_code
from .scanpaths import Scanpath
from .stimuli import fingerprint, prepare_once
from .trained import Trained

CROSS_FITTED = "cross-fitted"  # the name of a model that has just learnt from the same readers
SCORE_COLUMNS = ("eyelm_predictability", "eyelm_logit", "eyelm_entropy")


@dataclass(frozen=True, repr=False, eq=False)
class _Readings:
    """The trials of one text, as a unit of the cache. The repr holds all that their scores can depend on."""

    text: Text
    paths: list[Scanpath]
    digest: str

    def __repr__(self) -> str:
        return f"{self.text!r} {self.digest}"


def fixation_scores(
    model: Trained,
    texts: dict[str, Text],
    paths: Sequence[Scanpath],
    n_rows: int,
    runtime: Runtime,
    use_readers: bool = False,
) -> np.ndarray:
    """Rows of the fixations table x `SCORE_COLUMNS`, in nats. Rows outside `paths` are missing."""
    by_text: dict[str, list[Scanpath]] = {}
    for path in paths:
        by_text.setdefault(path.text_id, []).append(path)
    read = {text_id: texts[text_id] for text_id in by_text}
    note_fit(model, read)
    if model.config.history == "full":
        note("This EyeLM also reads earlier durations and landing positions, so its scores reflect them.")
    readers = dict.fromkeys(path.reader_id for path in paths)
    if use_readers:
        model.require_reader_vectors()
    if use_readers and (unknown := [reader for reader in readers if reader not in model.config.readers]):
        note(f"EyeLM has no vector for {len(unknown)} readers ({listing(unknown)}), and scores them as anyone.")
    if (
        use_readers
        and model.name != CROSS_FITTED
        and not seen_texts(model, read)
        and (known := [one for one in readers if one in model.config.readers])
    ):
        note(f"{len(known)} readers ({listing(known)}) get the vectors stored under their ids. Are they the same?")
    stimuli = prepare_once(read, model.config, runtime)

    def compute(chunk: list[_Readings], advance: Advance) -> list[Arrays]:
        from .scoring import score_steps

        every = [path for readings in chunk for path in readings.paths]
        steps = iter(score_steps(model.network(runtime), stimuli(), every, use_readers, advance))
        return [{"scores": np.concatenate([next(steps)[:-1] for _ in readings.paths])} for readings in chunk]

    units = [_Readings(read[text_id], trials, _digest(trials)) for text_id, trials in by_text.items()]
    results = runtime.once(
        "EyeLM", (*model.identity(), use_readers), units, compute, lambda unit: sum(map(len, unit.paths)), "fixation"
    )
    scores = np.full((n_rows, len(SCORE_COLUMNS)), np.nan)
    for unit, result in zip(units, results, strict=True):
        scores[np.concatenate([path.rows for path in unit.paths])] = result["scores"]
    return scores


def score_columns(scores: np.ndarray, nats_in_unit: float) -> pd.DataFrame:
    """The three columns. The logit is a raw score, so it has no unit to convert."""
    return pd.DataFrame(scores / [nats_in_unit, 1, nats_in_unit], columns=SCORE_COLUMNS)


def seen_texts(model: Trained, texts: dict[str, Text]) -> list[str]:
    """The ids of the texts that the model was trained on."""
    return [text_id for text_id, text in texts.items() if fingerprint(text) in model.saved.texts]


def note_language(model: Trained, language: str | None) -> None:
    """Say so if the texts are said to be in a language other than the model's."""
    if language and language_code(model.config.language) not in ("none", language_code(language)):
        note(
            f"The EyeLM model ({model.name}) is for the language {model.config.language}, not {language}. "
            "Leave EyeLM out, or make another with `eyelm train`."
        )


def note_fit(model: Trained, texts: dict[str, Text]) -> None:
    """Say where the model knows these texts, or has met nothing like them."""
    if seen := seen_texts(model, texts):
        note(
            f"The EyeLM model ({model.name}) was trained on {len(seen)} of these {len(texts)} texts, so their scores "
            "are in-sample. In features, --cross-fit 3 gives out-of-sample scores of fixations."
        )
    note_unlike(model, texts)


def note_unlike(model: Trained, texts: dict[str, Text]) -> None:
    """Say where the model has met nothing like these texts."""
    if model.config.language == "en" and not all(text.spaced for text in texts.values()):
        note(f"The EyeLM model ({model.name}) was trained for English. Train one on readers of this script.")
    longest = model.saved.training.get("longest_text", 0)
    if longest and any(len(text.words) > 3 * longest for text in texts.values()):
        note(
            f"The EyeLM model ({model.name}) was trained on texts of at most {longest} words, and some of these are "
            "far longer. One trained on such texts will fit them better."
        )


def _digest(paths: list[Scanpath]) -> str:
    digest = sha256()
    for path in paths:
        digest.update(path.as_bytes())
    return digest.hexdigest()
