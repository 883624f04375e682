"""`EyeLM`, the class that users meet. Its methods read their sources and check their options, and then hand over."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from ..compute import torchrun
from ..compute.runtime import Runtime
from ..corpus import Corpus
from ..io import with_added
from ..messages import InputError, note, progress, spell, whole_number
from ..options import (
    CACHE,
    DEFAULT_LM,
    DEVICE,
    LANGUAGE,
    SEED,
    UNIT,
    USE_LANDINGS,
    option,
    parse_options,
    takes_options,
)
from ..paths import user_path
from ..prepare import read_corpus
from .config import EvaluationOptions, TrainingOptions, bounded, checked_seed
from .cross_fit import options_like, score_by_folds
from .data import Dataset, fixation_table
from .saved import ABOUT_FILE, BUNDLED_FOLDER, CHECKPOINT_FILE, FORMAT, Saved
from .score_tables import ScoreTables, Units, check_unit
from .stimuli import stimuli_of
from .trained import TrainedEyeLM

if TYPE_CHECKING:  # it imports scipy.stats, which is slow
    from .evaluation import Evaluation

_MOST_READERS = 10_000
_MOST_SIMULATED_WORDS = 20_000_000


class EyeLM(TrainedEyeLM):
    """A model of which word a reader fixates next. Get one from `EyeLM.load` or `EyeLM.train`.

    A corpus or a source is anything that `read_corpus` takes.
    """

    def __init__(self, saved: Saved, name: str = "unsaved") -> None:
        super().__init__(saved, name)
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
            The model's folder. By default, or as `"bundled"`, the model that comes with eyetools.
        """
        if isinstance(folder, EyeLM):
            return folder
        # A user's own model in a folder called "bundled" comes first.
        if folder is None or (folder == "bundled" and not Path("bundled", ABOUT_FILE).exists()):
            return cls(Saved.read(BUNDLED_FOLDER), "bundled")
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
        training = parse_options(options, TrainingOptions)
        runtime = Runtime(device, cache=cache)
        checkpoint = None
        if output is not None:
            FORMAT.check(output)
            checkpoint = user_path(output) / CHECKPOINT_FILE
        training = _with_start_loaded(training)
        datasets = Dataset.each_of(_read_corpora(corpus), training.language, "Training EyeLM")
        model = cls.fit(Dataset.joined(datasets), training, runtime, checkpoint)
        if checkpoint and torchrun.is_first_rank():
            if (checkpoint.parent / ABOUT_FILE).exists():
                note(f"This replaces the model that was in {output}.")
            model.save(checkpoint.parent)
            checkpoint.unlink(missing_ok=True)
        return model

    @staticmethod
    @takes_options(EvaluationOptions, TrainingOptions)
    def evaluate(
        corpus: Any,
        *,
        eyelm: "str | Path | EyeLM | Sequence[str | Path | EyeLM] | None" = option(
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
            It prints as a table, and holds the data frames `measures`, `comparisons`, `by_fold`, `benchmarks`,
            `curves` and `training`. Its `plot` draws the benchmarks, and its `save` writes a folder.
        """
        from .evaluate import evaluate

        design, training = parse_options(options, EvaluationOptions, TrainingOptions)
        corpora = _read_corpora(corpus)
        return evaluate(corpora, _load_models(eyelm), design, _with_start_loaded(training))

    @takes_options()
    def score(
        self,
        corpus: Any,
        *,
        unit: str = UNIT,
        language: str | None = LANGUAGE,
        use_readers: bool = option(False, "Score each reader's fixations with the model's vector for that reader."),
        use_landings: bool = USE_LANDINGS,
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
            The fixations with `eyelm_predictability`, `eyelm_logit` and `eyelm_entropy`; the chances for the saccade
            out of each, `eyelm_p_refixation`, `eyelm_p_skip` and `eyelm_p_regression`; and its expected duration in
            ms, `eyelm_duration`. All are missing off the text.
        """
        corpus, runtime = read_corpus(corpus), Runtime(device, cache=cache)
        scores = self.fixation_scores(
            corpus, runtime, unit=unit, language=language, use_readers=use_readers, use_landings=use_landings
        )
        return with_added(corpus.require_fixations("Scoring with EyeLM"), scores)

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
        from .simulate import generate, plan_trials

        readers, seed = bounded("readers", readers, 1, _MOST_READERS), checked_seed(seed)
        corpus, runtime = read_corpus(source), Runtime(device)
        if readers * len(corpus.words) > _MOST_SIMULATED_WORDS:
            raise InputError(
                f"{readers:,} readers of {len(corpus.words):,} words exceed the limit of {_MOST_SIMULATED_WORDS:,} "
                f"words read. Lower {spell('readers')}, or split the texts."
            )
        data = Dataset.of_texts(corpus, language)
        self.note_unlike(data)
        if greedy and readers > 1:
            note("Greedy decoding has one outcome, so the simulated readers are all the same.")

        imitated = () if greedy else (self.config.typical_readers or self.config.readers)
        planned = plan_trials(data.texts, range(1, readers + 1), imitated, seed)
        network, stimuli = self.network(runtime), stimuli_of(data, self.config, runtime)
        with progress("simulating", total=len(planned), unit="trial") as bar:
            trials = generate(
                network, stimuli, planned, seed, greedy, lambda share: bar.update(round(share * bar.total))
            )
        fixations = fixation_table([trial.path for trial in trials])
        fixations["reader_id"] = "sim" + fixations["reader_id"]

        record = {"simulated": True, "simulation": {"eyelm": self.record(), "seed": seed, "greedy": greedy}}
        language = language or corpus.record.get("language")
        if language:
            record["language"] = language
        return Corpus(corpus.words, fixations, record=record, files=corpus.files)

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

    @classmethod
    def cross_fit(
        cls, corpus: Corpus, folds: int, runtime: Runtime, **settings: Any
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        """`cross_fitted_tables` by fixation, and the models' record."""
        tables, record = cls.cross_fitted_tables(corpus, folds, runtime, **settings)
        return tables.by_fixation(), record

    @classmethod
    def cross_fitted_tables(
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
        use_landings: bool = False,
        key: str = "word_index",
    ) -> tuple[ScoreTables, dict[str, Any]]:
        """Score each fold of texts with a model trained on the others, and give the scores and the models' record.

        The models are of the kind of `like`, by default the bundled one. With `train_on`, only those readers teach.
        """
        corpus.require_fixations("Cross-fitting")
        check_unit(unit)
        base = cls.load(like)
        folds = whole_number(spell("cross_fit"), folds, 2)
        units, data = Units.of(corpus, key), Dataset.of(corpus, language)
        if use_landings:
            base.require_landings(data)
        options = options_like(base, data, TrainingOptions(lm=lm, reader_vectors=use_readers, seed=seed))
        if base.config.is_compact:
            data = data.with_default_language(base.config.language)
        else:  # the paper's network is bound to the language of its decoder
            data = data.all_in_language(base.config.language)
        fitted = score_by_folds(data, units, folds, options, runtime, train_on, use_landings)
        record = fitted.last_model.record(corpus, language) | {
            "name": "cross-fitted",
            "revision": " ".join(fitted.revisions),
            "in_sample": False,
            "folds": folds,
            "seed": options.seed,
            "start": base.name if options.start else None,
        }
        return ScoreTables(units, fitted.scored, unit), record


def _read_corpora(given: Any) -> list[Corpus]:
    """One source, or a list of them. An empty list goes to `read_corpus`, which says what is wrong with it."""
    sources = given if isinstance(given, list | tuple) and given else [given]
    return [read_corpus(source) for source in sources]


def _load_models(given: str | Path | EyeLM | Sequence[str | Path | EyeLM] | None) -> list[EyeLM]:
    if given is None:
        return []
    if isinstance(given, Sequence) and not isinstance(given, str):
        return [EyeLM.load(model) for model in given]
    return [EyeLM.load(given)]


def _with_start_loaded(options: TrainingOptions) -> TrainingOptions:
    return options if options.start is None else replace(options, start=EyeLM.load(options.start))
