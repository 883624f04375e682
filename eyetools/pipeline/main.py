"""The public function: it sorts its options, builds the table and records how."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd

from ..arguments import name_list, require_choice, require_known, whole_number
from ..errors import InputError
from ..eyelm import EyeLM
from ..formats import read_corpus
from ..notes import collect_notes, note
from ..rhost import for_caller
from ..runtime import Runtime
from ..tables import provenance
from ..wordfeatures import DEFAULT_FEATURES, FEATURES, WordOptions
from .job import Job
from .levels import LEVELS

MOST_LAGS = 20
_WORD_OPTIONS = [field.name for field in fields(WordOptions)]


def features(
    source: Any,
    per: str | None = None,
    add: str | Iterable[str] | None = None,
    *,
    lags: int = 0,
    eyelm: str | Path | EyeLM | None = None,
    cross_fit: int | None = None,
    use_readers: bool = False,
    seed: int = 0,
    device: str = "auto",
    dtype: str = "float32",
    cache: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """One table of features, ready for `lmer`. `table.attrs["eyetools"]` records the models, options and notes.

    `source` is a path, a list of texts, a data frame or a corpus. `per` is word (the default for texts), fixation
    (the default for a corpus), reader-word, region, reader-region, trial or reader. `add` is any of length,
    frequency, surprisal, lm_entropy, cosine and eyelm; all of them by default. Further options are `lm`, `bert`,
    `layer`, `unit`, `boundary_correction`, `bos`, `language`, `frequencies`, and those of `read_corpus`.
    docs/features.md defines every column.

    >>> features(["Owls hunt mice."], add="length", lags=1).iloc[:, 1:]
       word_index   word  length  length_lag1
    0           1   Owls       4          NaN
    1           2   hunt       4          4.0
    2           3  mice.       4          4.0
    """
    word_options = {name: value for name in _WORD_OPTIONS if (value := options.pop(name, None)) is not None}
    own, reading = (list(signature(function).parameters)[1:-1] for function in (features, read_corpus))
    require_known("option", options, [*own, *_WORD_OPTIONS, *reading])
    with collect_notes() as notes:
        corpus = read_corpus(source, **options)
        usual = "word" if corpus.fixations is None else "fixation"
        per = require_choice("per", usual if per is None else per, LEVELS)
        job = Job(
            corpus,
            _feature_names(add),
            WordOptions(**{"language": corpus.record.get("language") or "en", **word_options}),
            Runtime(device, dtype, cache),
            eyelm,
            None if cross_fit is None else whole_number("cross_fit", cross_fit, 2),
            use_readers,
            whole_number("lags", lags),
            whole_number("seed", seed),
        )
        _check(job, per)
        if per in ("trial", "reader") and (lags or (add is not None and set(job.add) - {"eyelm"})):
            note(f"A table per {per} has no features of words and no lags.")
        if corpus.fixations is not None and corpus.record.get("simulated") and per not in ("word", "region"):
            note("These fixations are simulated. They are not recordings of readers.")
        table = LEVELS[per](job).reset_index(drop=True)
    table.attrs = {"eyetools": _record(job, per, notes)}
    return for_caller(table)


def _feature_names(add: str | Iterable[str] | None) -> list[str]:
    if add is None:
        return [*DEFAULT_FEATURES, "eyelm"]
    names = [name for name in name_list(add) if name != "none"]
    require_known("feature", names, [*FEATURES, "eyelm"])
    return names


def _check(job: Job, per: str) -> None:
    """Refuse before the long work, rather than after it or by ignoring an option."""
    if job.lags > MOST_LAGS:
        raise InputError(f"lags can be at most {MOST_LAGS}, not {job.lags}.")
    scores_fixations = "eyelm" in job.add and per in ("fixation", "reader-word", "trial", "reader")
    if (job.cross_fit or job.use_readers) and not scores_fixations:
        raise InputError(
            "cross_fit and use_readers are about EyeLM's scores of real fixations. "
            "They need the feature eyelm, and a table per fixation, reader-word, trial or reader."
        )
    if "eyelm" in job.add and not (job.cross_fit and job.eyelm is None) and "region" not in per:
        job.model.identity()


def _record(job: Job, per: str, notes: list[str]) -> dict[str, Any]:
    settings = {name: str(value) if isinstance(value, Path) else value for name, value in asdict(job.options).items()}
    settings |= {name: getattr(job, name) for name in ("add", "lags", "cross_fit", "use_readers", "seed")}
    return {
        "models": job.models,
        "unit": job.options.unit,
        "options": {"per": per, **settings, "device": job.runtime.device, "dtype": job.runtime.dtype},
        "corpus": job.corpus.record,
        "notes": notes,
        "versions": provenance("torch", "transformers", "wordfreq", "pandas", "numpy"),
    }
