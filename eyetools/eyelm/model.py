"""A trained EyeLM: loading, training, saving, scoring and simulating. torch is imported only to compute."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ..compute import torchrun
from ..compute.cache import Arrays
from ..compute.runtime import Advance, Runtime
from ..corpus import Corpus, Text, with_untimed, word_keys
from ..io import provenance, with_computed
from ..messages import InputError, listing, note, progress, require_choice, require_known, spell, tell, whole_number
from ..options import CACHE, DEFAULT_LM, DEVICE, LANGUAGE, NATS_IN, SEED, UNIT, option, options_of, pick, takes_options
from ..paths import user_path
from ..prepare import read_corpus
from .config import MOST_SEED, EvaluationOptions, TrainingOptions, bounded, mode_of
from .data import Dataset, Scanpath, cross_validation, fingerprint, fixation_table
from .metrics import word_means
from .saved import ABOUT_FILE, BUNDLED, CHECKPOINT_FILE, FORMAT, Saved
from .stimuli import language_for, language_model, note_unlike, stimuli_of, uses_lm

if TYPE_CHECKING:
    from .evaluate import Evaluation
    from .network import Network

FIXATION_COLUMNS = ["eyelm_predictability", "eyelm_logit", "eyelm_entropy"]
WORD_COLUMNS = [
    f"eyelm_{name}" for name in ("skip_probability", "n_fixations", "predictability", "entropy", "gaze", "total_time")
]
SIMULATED_READERS = 100  # behind each word's values; a probability's standard error is then at most 0.05
MOST_READERS, MOST_SIMULATED_WORDS = 10_000, 20_000_000


class EyeLM:
    """A model of which word a reader fixates next. Get one from `EyeLM.load` or `EyeLM.train`.

    A corpus or a source is anything that `read_corpus` takes.
    """

    def __init__(self, saved: Saved, name: str = "unsaved") -> None:
        self.saved, self.config, self.name = saved, saved.config, name
        self._networks: dict[str, Network] = {}
        # Called on a model, `evaluate` tests that model. Called on the class, it trains new ones.
        self.evaluate = partial(EyeLM.evaluate, eyelm=self)  # type: ignore[method-assign]

    def __repr__(self) -> str:
        return f"<EyeLM ({self.name}): {self.saved.summary()}>"

    @classmethod
    def load(cls, folder: "str | Path | EyeLM | None" = None) -> "EyeLM":
        """Load a trained model.

        Parameters
        ----------
        folder : path, optional
            The model's folder. By default, or as `"bundled"`, the model that comes with eyetools. `"bundled-1"` is the
            one that came with version 0.1.
        """
        if isinstance(folder, EyeLM):
            return folder
        if folder is None or (folder in BUNDLED and not (Path(folder) / ABOUT_FILE).exists()):
            return cls(Saved.read(BUNDLED[name := str(folder or "bundled")]), name)
        return cls(Saved.read(folder), str(folder))

    def save(self, folder: str | Path) -> None:
        """Write the model as JSON and safetensors.

        Parameters
        ----------
        folder : path
            The folder to write. A model that is already in it is replaced.
        """
        self.saved.write(folder)
        self.name = str(folder)

    @classmethod
    @takes_options(TrainingOptions)
    def train(
        cls, corpus: Any, output: str | Path | None = None, *, device: str = DEVICE, cache: bool = CACHE, **options: Any
    ) -> Self:
        """Train a new model, or fine-tune one.

        Parameters
        ----------
        corpus : corpus, or list of corpora
            The readings to learn from.
        output : path, optional
            The folder to save the model in. A run that was killed resumes from there when it is called again.
        """
        require_known("option", options, options_of(TrainingOptions))
        settings, runtime = TrainingOptions(**options), Runtime(device, cache=cache)
        checkpoint = None
        if output is not None:
            FORMAT.check(output)
            checkpoint = user_path(output) / CHECKPOINT_FILE
        if settings.start is not None:
            settings = replace(settings, start=cls.load(settings.start))
        data = Dataset.joined(Dataset.each_of(_corpora(corpus), settings.language, "Training EyeLM"))
        model = cls.fit(data, settings, runtime, checkpoint)
        if checkpoint and torchrun.is_first_rank():
            if (checkpoint.parent / ABOUT_FILE).exists():
                note(f"This replaces the model that was in {output}.")
            model.save(checkpoint.parent)
            checkpoint.unlink(missing_ok=True)
        return model

    @classmethod
    def fit(cls, data: Dataset, options: TrainingOptions, runtime: Runtime, checkpoint: Path | None = None) -> Self:
        """Train on the trials of a dataset. `options.start` is None or an `EyeLM`."""
        from .train import train

        saved, network = train(data, options, runtime, options.start and options.start.saved, checkpoint)
        model = cls(saved)
        model._networks[runtime.torch_device()] = network
        return model

    @staticmethod
    @takes_options(EvaluationOptions, TrainingOptions)
    def evaluate(
        corpus: Any,
        *,
        eyelm: Any = option(
            None, "Test this trained model, a folder or bundled, instead of new ones.", "DIR", kind=str, repeat=True
        ),
        **options: Any,
    ) -> "Evaluation":
        """Cross-validate new models, or test trained ones, beside three baselines.

        Called on a model, it tests that model.

        Parameters
        ----------
        corpus : corpus, or list of corpora
            The readings to train and test on. Each corpus of a list gets its own results.

        Returns
        -------
        Evaluation
            It prints as a table, and holds the data frames `measures`, `comparisons`, `by_fold` and `training`.
        """
        from .evaluate import evaluate

        require_known("option", options, options_of(EvaluationOptions) | options_of(TrainingOptions))
        design = EvaluationOptions(**pick(EvaluationOptions, options))
        training = TrainingOptions(**pick(TrainingOptions, options))
        given = eyelm if isinstance(eyelm, list | tuple) else [] if eyelm is None else [eyelm]
        return evaluate(_corpora(corpus), [EyeLM.load(model) for model in given], design, training)

    @takes_options()
    def score(
        self,
        corpus: Any,
        *,
        unit: str = UNIT,
        language: str | None = LANGUAGE,
        use_readers: bool = option(False, "Score each reader's fixations with the model's vector for that reader."),
        device: str = DEVICE,
        cache: bool = CACHE,
    ) -> pd.DataFrame:
        """Score every fixation.

        Parameters
        ----------
        corpus : corpus
            The readings to score.

        Returns
        -------
        DataFrame
            The fixations with `eyelm_predictability`, `eyelm_logit` and `eyelm_entropy`, missing when off the text.
        """
        corpus, runtime = read_corpus(corpus), Runtime(device, cache=cache)
        scores = self.fixation_scores(corpus, runtime, unit=unit, language=language, use_readers=use_readers)
        return with_computed(corpus.require_fixations("Scoring with EyeLM"), scores)

    @takes_options()
    def simulate(
        self,
        source: Any,
        readers: int = option(10, "How many readers to simulate.", "N"),
        *,
        language: str | None = LANGUAGE,
        seed: int = SEED,
        greedy: bool = option(False, "Always take the likeliest word, as the paper does, instead of sampling."),
        device: str = DEVICE,
    ) -> Corpus:
        """Simulate readers, each of whom reads every text once.

        Parameters
        ----------
        source : texts or a corpus
            The texts, with their lines if it has them.

        Returns
        -------
        Corpus
            The source's words and the simulated fixations, marked as simulated.
        """
        from .simulate import generate, requests_for

        count, seed = bounded("readers", readers, 1, MOST_READERS), bounded("seed", seed, 0, MOST_SEED)
        corpus, runtime = read_corpus(source), Runtime(device)
        if count * len(corpus.words) > MOST_SIMULATED_WORDS:
            raise InputError(
                f"{count:,} readers of {len(corpus.words):,} words exceed the limit of {MOST_SIMULATED_WORDS:,} words "
                f"read. Lower {spell('readers')}, or split the texts."
            )
        data = Dataset.of_texts(corpus, language)
        self.note_unlike(data)
        if greedy and count > 1:
            note("Greedy decoding has one outcome, so the simulated readers are all the same.")
        imitated = () if greedy else self.config.typical_readers or self.config.readers
        requests = requests_for(data.texts, range(1, count + 1), imitated, seed)
        network, stimuli = self.network(runtime), stimuli_of(data, self.config, runtime)
        with progress("simulating", total=len(requests), unit="trial") as bar:
            drawn = generate(network, stimuli, requests, seed, greedy, lambda part: bar.update(round(part * bar.total)))
        fixations = fixation_table([one.path for one in drawn])
        fixations["reader_id"] = "sim" + fixations["reader_id"]
        record = {"simulated": True, "simulation": {"eyelm": self.record(), "seed": seed, "greedy": greedy}}
        stated = language or corpus.record.get("language")
        return Corpus(
            corpus.words, fixations, record=record | ({"language": stated} if stated else {}), files=corpus.files
        )

    @takes_options()
    def adapt(self, corpus: Any, *, language: str | None = LANGUAGE, device: str = DEVICE) -> Self:
        """Make a copy of the model that also has a vector for each reader of a corpus, and simulates those readers.

        Parameters
        ----------
        corpus : corpus
            Readings by the new readers. A few trials each will do.
        """
        corpus = read_corpus(corpus)
        corpus.require_fixations("Adapting EyeLM")
        return self.adapted(Dataset.of(corpus, language).with_trials(), Runtime(device))

    def adapted(self, data: Dataset, runtime: Runtime) -> Self:
        """A copy that also has a vector for each reader of a dataset."""
        from .train import with_readers

        self._require_reader_vectors()
        if known := [reader for reader in data.readers if reader in self.config.readers]:
            note(f"The model had vectors under {len(known)} of these reader ids ({listing(known)}). They are replaced.")
        return type(self)(with_readers(self.saved, self.network(runtime), data, runtime))

    def fixation_scores(
        self,
        corpus: Corpus,
        runtime: Runtime,
        *,
        unit: str = "bits",
        language: str | None = None,
        use_readers: bool = False,
        readers: Collection[str] | None = None,
    ) -> pd.DataFrame:
        """`FIXATION_COLUMNS`, with the index of the fixations. With `readers`, other readers' rows are missing."""
        fixations, nats = corpus.require_fixations("Scoring with EyeLM"), _nats_in(unit)
        data = Dataset.of(corpus, language)
        data = data.only(data.paths, readers)
        self.note_fit(data)
        if use_readers:
            data = self._matched_readers(data)
        scores = np.full((len(with_untimed(fixations)), len(FIXATION_COLUMNS)), np.nan)
        if data.paths:
            rows, values = self._scores(data, runtime, use_readers)
            scores[rows] = values
        return pd.DataFrame(scores[: len(fixations)] / [nats, 1, nats], index=fixations.index, columns=FIXATION_COLUMNS)

    def word_expectations(
        self, corpus: Corpus, runtime: Runtime, *, unit: str = "bits", language: str | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """`WORD_COLUMNS`, which are means over simulated readers, indexed by `text_id` and `word_index`."""
        data, nats, seed = Dataset.of_texts(corpus, language), _nats_in(unit), bounded("seed", seed, 0, MOST_SEED)
        self.note_fit(data)
        stimuli = stimuli_of(data, self.config, runtime)

        def compute(chunk: list[_Cached], advance: Advance) -> list[Arrays]:
            from .simulate import generate, requests_for

            keys = [one.key for one in chunk]
            requests = requests_for(keys, range(SIMULATED_READERS), self.config.typical_readers, seed)
            drawn = generate(self.network(runtime), stimuli, requests, seed, advance=advance)
            # A duration's expected value has the same mean as a draw of it, and less noise.
            paths = [replace(one.path, durations=one.expected_durations) for one in drawn]
            scores, step = [one.scores for one in drawn], len(keys)
            chances = [np.sum([one.chances for one in drawn[n::step]], axis=0) for n in range(step)]
            return [{"words": word_means(paths[n::step], scores[n::step], chances[n])} for n in range(step)]

        units = [self._cached(data, key, []) for key in data.texts]
        settings = (*self.identity(), seed, SIMULATED_READERS)
        results = runtime.once("simulated readers", settings, units, compute, lambda one: len(stimuli[one.key]))
        values = np.concatenate([result["words"] for result in results]) / [1, 1, nats, nats, 1, 1]
        return pd.DataFrame(values, index=word_keys(data.texts), columns=WORD_COLUMNS)

    @classmethod
    def cross_fit(
        cls,
        corpus: Corpus,
        folds: int,
        runtime: Runtime,
        *,
        unit: str = "bits",
        like: "str | Path | EyeLM | None" = None,
        train_on: Collection[str] | None = None,
        lm: str | Path | None = DEFAULT_LM,
        language: str | None = None,
        seed: int = 0,
        use_readers: bool = False,
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Score each fold of texts with a model trained on the others, and give the scores and the models' record.

        The models are of the kind of `like`, by default the bundled one. A current compact model that has seen none of
        the texts is fine-tuned; otherwise they are trained from nothing. With `train_on`, only those readers teach.
        """
        fixations, nats, base = corpus.require_fixations("Cross-fitting"), _nats_in(unit), cls.load(like)
        folds, data = whole_number(spell("cross_fit"), folds, 2), Dataset.of(corpus, language)
        options = base._cross_fitting_options(data, lm, seed, use_readers)
        data = data.in_language(base.config.language, replace_stated=not base.config.sees_layout)
        # In order, the texts 1a, 1b, 2a, 2b would give each condition a model of its own.
        families = list(data.families.items())
        shuffled = dict(families[n] for n in np.random.default_rng(options.seed).permutation(len(families)))
        scores, revisions = np.full((len(with_untimed(fixations)), len(FIXATION_COLUMNS)), np.nan), []
        for training, held_out in progress("cross-fitting", cross_validation(data.paths, shuffled, "sentence", folds)):
            model = cls.fit(data.only(training, train_on), options, runtime)
            rows, values = model._scores(data.only(held_out), runtime, use_readers)
            # A softmax ignores a shift of all its scores, so each model's logits have a level of their own.
            scores[rows] = values - [0, values[:, 1].mean(), 0]
            revisions.append(model.revision)
        about = {"name": "cross-fitted", "revision": " ".join(revisions), "in_sample": False, "folds": folds}
        about |= {"seed": options.seed, "start": options.start and base.name}
        table = pd.DataFrame(
            scores[: len(fixations)] / [nats, 1, nats], index=fixations.index, columns=FIXATION_COLUMNS
        )
        return table, model.record(corpus, language) | about

    def _cross_fitting_options(self, data: Dataset, lm: Any, seed: int, use_readers: bool) -> TrainingOptions:
        config, shared = self.config, TrainingOptions(reader_vectors=use_readers, seed=seed)
        if config.sees_layout and not self._seen(data.with_trials()):
            tell(f"Cross-fitting starts from the EyeLM model ({self.name}), which has seen none of these texts.")
            return replace(shared, start=self, lm=lm)
        kind = replace(
            shared, mode=mode_of(config), history=config.history, lm=config.lm, temperature=config.temperature
        )
        if config.mode == "compact":
            return kind if lm == DEFAULT_LM else replace(kind, lm=lm)
        names = ("learning_rate", "batch_size", "epochs", "max_steps", "select")
        return replace(kind, **{name: self.saved.training[name] for name in names if name in self.saved.training})

    def seen_texts(self, corpus: Corpus) -> list[str]:
        """The ids of those of a corpus's texts that the model was trained on."""
        return self._seen(Dataset.of_texts(corpus))

    def record(self, corpus: Corpus | None = None, language: str | None = None) -> dict[str, Any]:
        """What an output's record says of the model, and of its use on a corpus."""
        config = self.config
        about: dict[str, Any] = {"name": self.name, "revision": self.revision}
        about |= {name: getattr(config, name) for name in ("mode", "history", "lm", "lm_revision")}
        about["corpora"] = ["ucl"] if self.name == "bundled-1" else [one["name"] for one in self.saved.corpora]
        if corpus is None:
            return about
        data, language = Dataset.of_texts(corpus), language or corpus.record.get("language")
        use = {
            "in_sample": bool(self._seen(data)),
            "language": language_for(config, language),
            "used_lm": uses_lm(config, language),
            "used_lines": config.has_lines and any(text.lines for text in data.texts.values()),
        }
        return about | use

    @cached_property
    def revision(self) -> str:
        """A digest of the settings and the weights."""
        return hashlib.sha256(self.config.as_bytes() + self.saved.weights).hexdigest()[:16]

    def network(self, runtime: Runtime) -> "Network":
        """The network, on the runtime's device."""
        from .network import build_network

        if (device := runtime.torch_device()) not in self._networks:
            self._networks[device] = build_network(self.config, device, self.saved.weights)
        return self._networks[device]

    def note_fit(self, data: Dataset) -> None:
        """Say if the model was trained on these texts, or on nothing like them."""
        if seen := self._seen(data):
            note(
                f"The EyeLM model ({self.name}) was trained on {len(seen)} of these {len(data.texts)} texts, so their "
                f"scores are in-sample. In features, {spell('cross_fit', 3)} gives out-of-sample scores of fixations."
            )
        self.note_unlike(data)

    def note_unlike(self, data: Dataset) -> None:
        """Say if the model was trained on nothing like these texts."""
        note_unlike(f"The EyeLM model ({self.name})", self.config, self.saved.training.get("longest_text", 0), data)

    def _seen(self, data: Dataset) -> list[str]:
        return [key for key, text in data.texts.items() if fingerprint(text) in self.saved.texts]

    def _require_reader_vectors(self) -> None:
        if not self.config.readers:
            raise InputError(
                f"The EyeLM model ({self.name}) has no reader vectors. Use the bundled model, or train one with "
                f"{spell('reader_vectors', True)}."
            )

    def _matched_readers(self, data: Dataset) -> Dataset:
        """The trials with the ids of their readers' vectors. Of several corpora, these begin with its name."""
        self._require_reader_vectors()
        known, (name,) = set(self.config.readers), data.corpora
        ids = {one: f"{name}/{one}" if one not in known and f"{name}/{one}" in known else one for one in data.readers}
        if unknown := [reader for reader in ids if ids[reader] not in known]:
            note(
                f"EyeLM has no vector for {len(unknown)} readers ({listing(unknown)}), who are scored as an average "
                "reader. Adapting the model to them gives them one."
            )
        if (matched := [reader for reader in ids if ids[reader] in known]) and not self._seen(data):
            note(
                f"{len(matched)} readers ({listing(matched)}) get the vectors stored under their ids. "
                "Check that they are the same people."
            )
        return replace(data, paths=[replace(path, reader_id=ids[path.reader_id]) for path in data.paths])

    def _scores(self, data: Dataset, runtime: Runtime, use_readers: bool) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the fixations table that the trials have, and their `FIXATION_COLUMNS` in nats."""
        if self.config.history == "full":
            note("This EyeLM also reads earlier durations and landing positions, so its scores reflect them.")
        stimuli = stimuli_of(data, self.config, runtime)

        def compute(chunk: list[_Cached], advance: Advance) -> list[Arrays]:
            from .score import score_steps

            every = [path for one in chunk for path in one.paths]
            steps = iter(score_steps(self.network(runtime), stimuli, every, use_readers, advance))
            return [{"scores": np.concatenate([next(steps)[:-1] for _ in one.paths])} for one in chunk]

        units = [self._cached(data, key, paths) for key, paths in data.by_text.items()]
        settings = (*self.identity(), use_readers)
        results = runtime.once("EyeLM", settings, units, compute, lambda one: sum(map(len, one.paths)), "fixation")
        rows = np.concatenate([path.rows for one in units for path in one.paths])
        return rows, np.concatenate([result["scores"] for result in results])

    def identity(self) -> tuple[Any, ...]:
        """All that the model's results depend on, besides the texts and the trials."""
        local = str(self.config.lm_revision).startswith("local-")  # a folder's files can change
        return self.revision, local and language_model(self.config), provenance("wordfreq")["wordfreq"]

    def _cached(self, data: Dataset, key: str, paths: Sequence[Scanpath]) -> "_Cached":
        digest = hashlib.sha256(b"".join(path.as_bytes() for path in paths)).hexdigest()
        return _Cached(key, paths, (data.texts[key], language_for(self.config, data.languages[key]), digest))


@dataclass(frozen=True, repr=False, eq=False)
class _Cached:
    """One text and its trials, as an item of the cache. The repr holds all that their results depend on."""

    key: str
    paths: Sequence[Scanpath]
    content: tuple[Text, str, str]

    def __repr__(self) -> str:
        return repr((self.content, self.content[0].lines))


def _corpora(given: Any) -> list[Corpus]:
    return [read_corpus(one) for one in (given if isinstance(given, list | tuple) and given else [given])]


def _nats_in(unit: str) -> float:
    return NATS_IN[require_choice(spell("unit"), unit, NATS_IN)]
