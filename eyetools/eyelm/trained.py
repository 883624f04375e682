"""A trained model as the library uses it: on datasets, with a runtime. `model.EyeLM` adds the user's methods."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ..compute.cache import Arrays
from ..compute.runtime import Advance, Runtime
from ..corpus import Corpus, Text, word_keys
from ..io import provenance
from ..messages import InputError, listing, note, spell
from .config import TrainingOptions, checked_seed
from .data import Dataset, Scanpath, fingerprint
from .metrics import word_means
from .saved import Saved
from .score_tables import UNIT_COLUMNS, ScoredTrial, ScoreTables, Units, check_unit, in_unit
from .stimuli import language_for, language_model, note_unlike, stimuli_of, uses_lm

if TYPE_CHECKING:  # it imports torch
    from .network import ScanpathNetwork

_WORD_MEANS = [
    "eyelm_skip_probability",
    "eyelm_n_fixations",
    "eyelm_predictability",
    "eyelm_entropy",
    "eyelm_gaze",
    "eyelm_total_time",
]
WORD_COLUMNS = [*_WORD_MEANS, *(f"{name}_std_error" for name in _WORD_MEANS)]
SIMULATED_READERS = 100  # behind each word's values; a probability's standard error is then at most 0.05


@dataclass(frozen=True, repr=False, eq=False)
class _CachedText:
    """One text and its trials, as an item of the cache. The repr holds all that their results depend on."""

    key: str
    text: Text
    language: str
    paths: Sequence[Scanpath]
    unit_of_word: Sequence[int]

    def __repr__(self) -> str:
        trials = hashlib.sha256(b"".join(path.as_bytes() for path in self.paths)).hexdigest()
        return repr(((self.text, self.language, trials), self.text.lines, self.unit_of_word))


class TrainedEyeLM:
    """Saved weights under a name, with the network built from them on first use."""

    def __init__(self, saved: Saved, name: str = "unsaved") -> None:
        self.saved = saved
        self.config = saved.config
        self.name = name
        self._networks: dict[str, ScanpathNetwork] = {}

    @classmethod
    def fit(cls, data: Dataset, options: TrainingOptions, runtime: Runtime, checkpoint: Path | None = None) -> Self:
        """Train on the trials of a dataset. `options.start` is None or a loaded model."""
        from .train import train

        start = options.start.saved if options.start else None
        saved, network = train(data, options, runtime, start, checkpoint)
        model = cls(saved)
        model._networks[runtime.torch_device()] = network
        return model

    def adapted(self, data: Dataset, runtime: Runtime) -> Self:
        """A copy that also has a vector for each reader of a dataset."""
        from .train import adapt

        self._require_reader_vectors()
        known = [reader for reader in data.readers if reader in self.config.readers]
        if known:
            note(f"The model had vectors under {len(known)} of these reader ids ({listing(known)}). They are replaced.")
        return type(self)(adapt(self.saved, self.network(runtime), data, runtime))

    def network(self, runtime: Runtime) -> "ScanpathNetwork":
        """The network, on the runtime's device."""
        from .registry import build_network

        device = runtime.torch_device()
        if device not in self._networks:
            self._networks[device] = build_network(self.config, device, self.saved.weights)
        return self._networks[device]

    @cached_property
    def revision(self) -> str:
        """A digest of the settings and the weights."""
        return hashlib.sha256(self.config.as_bytes() + self.saved.weights).hexdigest()[:16]

    def identity(self) -> tuple[object, ...]:
        """All that the model's results depend on, besides the texts and the trials."""
        local_lm = language_model(self.config) if self.config.has_local_lm else False
        return self.revision, local_lm, provenance("wordfreq")["wordfreq"]

    def record(self, corpus: Corpus | None = None, language: str | None = None) -> dict[str, Any]:
        """What an output's record says of the model, and of its use on a corpus."""
        config = self.config
        about = {
            "name": self.name,
            "revision": self.revision,
            "mode": config.mode,
            "history": config.history,
            "lm": config.lm,
            "lm_revision": config.lm_revision,
            "corpora": [learnt_from["name"] for learnt_from in self.saved.corpora],
        }
        if corpus is None:
            return about
        data = Dataset.of_texts(corpus)
        language = language or corpus.record.get("language")
        return about | {
            "in_sample": bool(self.seen_in(data)),
            "language": language_for(config, language),
            "used_lm": uses_lm(config, language),
            "used_lines": config.has_lines and any(text.lines for text in data.texts.values()),
        }

    def seen_texts(self, corpus: Corpus) -> list[str]:
        """The ids of those of a corpus's texts that the model was trained on."""
        return self.seen_in(Dataset.of_texts(corpus))

    def seen_in(self, data: Dataset) -> list[str]:
        """The keys of those of a dataset's texts that the model was trained on."""
        return [key for key, text in data.texts.items() if fingerprint(text) in self.saved.texts]

    def note_fit(self, data: Dataset) -> None:
        """Say if the model was trained on these texts, or on nothing like them."""
        seen = self.seen_in(data)
        if seen:
            note(
                f"The EyeLM model ({self.name}) was trained on {len(seen)} of these {len(data.texts)} texts, so their "
                f"scores are in-sample. In features, {spell('cross_fit', 3)} gives out-of-sample scores of fixations."
            )
        self.note_unlike(data)

    def note_unlike(self, data: Dataset) -> None:
        """Say if the model was trained on nothing like these texts."""
        note_unlike(f"The EyeLM model ({self.name})", self.config, self.saved.longest_text, data)

    def fixation_scores(self, corpus: Corpus, runtime: Runtime, **settings: Any) -> pd.DataFrame:
        """`score_tables` by fixation."""
        return self.score_tables(corpus, runtime, **settings).by_fixation()

    def score_tables(
        self,
        corpus: Corpus,
        runtime: Runtime,
        *,
        unit: str = "bits",
        language: str | None = None,
        use_readers: bool = False,
        use_landings: bool = False,
        readers: Collection[str] | None = None,
        key: str = "word_index",
    ) -> ScoreTables:
        """Score a corpus's trials, or those of `readers`. With the key `region`, each region is one long word."""
        corpus.require_fixations("Scoring with EyeLM")
        check_unit(unit)
        units, data = Units.of(corpus, key), Dataset.of(corpus, language)
        if use_landings:
            self.require_landings(data)
        data = data.only(data.paths, readers)
        self.note_fit(data)
        if use_readers:
            data = self._with_stored_reader_ids(data)
        trials = self.score_trials(data, units, runtime, use_readers, use_landings) if data.paths else []
        return ScoreTables(units, trials, unit)

    def require_landings(self, data: Dataset) -> None:
        """Refuse to use landing positions that the trials lack, or that the model never learnt to read."""
        flag = spell("use_landings", True)
        if not any(np.isfinite(path.landings).any() for path in data.paths):
            raise InputError(f"{flag} needs landing positions, and these fixations have none. Leave it out.")
        if not (self.config.reacts_to_landings or self.config.history == "full"):
            raise InputError(
                f"The EyeLM model ({self.name}) has not learnt to read landing positions. Use the bundled one, or "
                f"leave out {flag}."
            )

    def score_trials(
        self, data: Dataset, units: Units, runtime: Runtime, use_readers: bool, use_landings: bool = False
    ) -> list[ScoredTrial]:
        """The scores of every fixation and unit of a dataset's trials."""
        if self.config.history == "full":
            note(
                "This EyeLM also reads durations and landing positions, so its scores reflect the earlier ones. Its "
                "chances for the saccade out of a fixation reflect that fixation's too."
            )
        stimuli, unit_of_word = stimuli_of(data, self.config, runtime), units.of_dataset(data)

        def compute(chunk: list[_CachedText], advance: Advance) -> list[Arrays]:
            from .next_step import expectations

            paths = [path for text in chunk for path in text.paths]
            network = self.network(runtime)
            expected = expectations(network, stimuli, paths, unit_of_word, use_readers, use_landings, advance)
            of_path = dict(zip(paths, expected, strict=True))
            return [
                {
                    "scores": np.concatenate([of_path[path].of_fixations for path in text.paths]),
                    "p_skipped": np.stack([of_path[path].p_skipped for path in text.paths]),
                }
                for text in chunk
            ]

        def n_fixations(text: _CachedText) -> int:
            return sum(map(len, text.paths))

        texts = [self._cached_text(data, key, paths, unit_of_word[key].tolist()) for key, paths in data.by_text.items()]
        # With the columns in the key, an entry that was stored with other columns is never found.
        settings = (*self.identity(), use_readers, use_landings, UNIT_COLUMNS)
        results = runtime.once("EyeLM", settings, texts, compute, n_fixations, "fixation")
        trials: list[ScoredTrial] = []
        for text, result in zip(texts, results, strict=True):
            scores = np.split(result["scores"], np.cumsum([len(path) for path in text.paths])[:-1])
            trials += map(ScoredTrial, [path.rows for path in text.paths], scores, result["p_skipped"])
        return trials

    def word_expectations(
        self, corpus: Corpus, runtime: Runtime, *, unit: str = "bits", language: str | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """`WORD_COLUMNS`: means over simulated readers, and their errors, indexed by `text_id` and `word_index`."""
        data = Dataset.of_texts(corpus, language)
        check_unit(unit)
        seed = checked_seed(seed)
        self.note_fit(data)
        stimuli = stimuli_of(data, self.config, runtime)

        def compute(chunk: list[_CachedText], advance: Advance) -> list[Arrays]:
            from .simulate import generate, grouped_by_text, plan_trials

            keys = [text.key for text in chunk]
            planned = plan_trials(keys, range(SIMULATED_READERS), self.config.typical_readers, seed)
            network = self.network(runtime)
            simulated = grouped_by_text(generate(network, stimuli, planned, seed, advance=advance, as_scored=True))
            results = []
            for key in keys:
                trials = simulated[key]
                # A duration's expected value has the same mean as a draw of it, and less noise.
                paths = [replace(trial.path, durations=trial.expected_durations) for trial in trials]
                scores, chances = [trial.scores for trial in trials], [trial.chances for trial in trials]
                results.append({"words": np.hstack(word_means(paths, scores, chances))})
            return results

        texts = [self._cached_text(data, key) for key in data.texts]
        settings = (*self.identity(), seed, SIMULATED_READERS, *WORD_COLUMNS)
        results = runtime.once("simulated readers", settings, texts, compute, lambda text: len(stimuli[text.key]))
        values = np.concatenate([result["words"] for result in results])
        return in_unit(pd.DataFrame(values, index=word_keys(data.texts), columns=WORD_COLUMNS), unit)

    def _cached_text(
        self, data: Dataset, key: str, paths: Sequence[Scanpath] = (), unit_of_word: Sequence[int] = ()
    ) -> _CachedText:
        return _CachedText(key, data.texts[key], language_for(self.config, data.languages[key]), paths, unit_of_word)

    def _require_reader_vectors(self) -> None:
        if not self.config.readers:
            raise InputError(
                f"The EyeLM model ({self.name}) has no reader vectors. Use the bundled model, or train one with "
                f"{spell('reader_vectors', True)}."
            )

    def _with_stored_reader_ids(self, data: Dataset) -> Dataset:
        """The trials under the ids of their readers' vectors.

        A model that learnt from several corpora stores a reader's id behind the name of the corpus.
        """
        self._require_reader_vectors()
        known = set(self.config.readers)
        (corpus_name,) = data.corpora
        stored_ids = {}
        for reader in data.readers:
            if reader in known:
                stored_ids[reader] = reader
            elif f"{corpus_name}/{reader}" in known:
                stored_ids[reader] = f"{corpus_name}/{reader}"
        unknown = [reader for reader in data.readers if reader not in stored_ids]
        if unknown:
            note(
                f"EyeLM has no vector for {len(unknown)} readers ({listing(unknown)}), who are scored as an average "
                "reader. Adapting the model to them gives them one."
            )
        if stored_ids and not self.seen_in(data):
            note(
                f"{len(stored_ids)} readers ({listing(stored_ids)}) get the vectors stored under their ids. "
                "Check that they are the same people."
            )
        paths = [replace(path, reader_id=stored_ids.get(path.reader_id, path.reader_id)) for path in data.paths]
        return replace(data, paths=paths)
