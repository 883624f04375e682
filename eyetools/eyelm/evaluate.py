"""Cross-validation beside baselines: the rounds of training, and what each test trial adds to each measure."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compute.runtime import Runtime
from ..corpus import Corpus, Text
from ..messages import InputError, collect_notes, note, progress, spell
from ..options import NATS_IN, as_keywords
from .benchmarks import Benchmarked, benchmarked, cloze_of, word_table
from .config import EvaluationOptions, TrainingOptions
from .data import Dataset, Scanpath, fingerprint
from .evaluation import SACCADE_TABLE, TALLY_COLUMNS, Evaluation
from .folds import cross_validation
from .metrics import LOG_PROBABILITY, MULTIMATCH, Ratio, SaccadeTable, medoid, multimatch, nld, rates, scasim
from .score import score_steps
from .simulate import generate, greedy_paths, grouped_by_text, plan_trials
from .stimuli import lacks_lines, stimuli_of
from .trained import TrainedEyeLM

_OTHER_READERS = 16  # compared with each test trial
# The simulated readings of each text, in the order of their readers.
_Samples = dict[str, list[Scanpath]]


@dataclass(frozen=True)
class _TestFold:
    """One fold of one corpus. Its saccade table is counted on `training`."""

    data: Dataset
    number: int
    training: list[Scanpath]
    test: list[Scanpath]


class _Round(NamedTuple):
    """One training of each model: the trials to learn from, and the folds of any corpus to test on."""

    number: int
    training: Dataset
    folds: list[_TestFold]


class _TrialRatios(NamedTuple):
    """What one test trial adds to the measures of a model or a baseline, or what a simulated reader's `sample` does."""

    model: str
    path: Scanpath
    ratios: list[Ratio]
    sample: int | None = None


@dataclass
class _Readings:
    """The test trials of one corpus over all its folds, and each model's simulated readings of their texts."""

    data: Dataset
    cloze: dict[str, np.ndarray] | None
    human: list[Scanpath] = field(default_factory=list)
    simulated: dict[str, list[Scanpath]] = field(default_factory=dict)

    def add(self, test: list[Scanpath], samples: Mapping[str, _Samples]) -> None:
        self.human += test
        for model, by_text in samples.items():
            self.simulated.setdefault(model, []).extend(chain.from_iterable(by_text.values()))

    def benchmarks(self, models: Iterable[TrainedEyeLM], runtime: Runtime) -> Benchmarked:
        """All the models are judged by one surprisal: that of the first which has a language model."""
        tested = self.data.only(self.human)
        if any(map(lacks_lines, tested.texts.values())):
            note("The benchmarks cannot leave out the words at the ends of lines in passages whose lines are unknown.")
        config = max((model.config for model in models), key=lambda config: config.lm is not None)
        return benchmarked(self.human, self.simulated, word_table(tested, config, runtime, self.cloze))


class _TrainingCost(NamedTuple):
    """A row of `Evaluation.training`."""

    fold: int
    model: str
    steps: int
    seconds: float
    cpu_seconds: float


def evaluate(
    corpora: Sequence[Corpus], trained: Sequence[TrainedEyeLM], design: EvaluationOptions, training: TrainingOptions
) -> Evaluation:
    """Test the `trained` models on every fold, or else train new ones for each. `training.start` is a loaded model."""
    if design.split is None:
        design = replace(design, split="sentence" if trained else "both")
    if trained:
        _check_trained(trained, design, training)
    _check_design(design, len(corpora))
    recipes = {} if trained else _recipes(design, training)
    runtime = Runtime(design.device, cache=design.cache)
    models = {model.name: model for model in trained}
    tallies: list[tuple[object, ...]] = []
    costs = []
    with collect_notes() as notes:
        datasets = _datasets(corpora, trained, training)
        readings = {
            _name_of(data): _Readings(data, cloze_of(corpus, data))
            for corpus, data in zip(corpora, datasets, strict=True)
        }
        for this_round in progress("folds", _rounds(datasets, design), unit="fold"):
            for name, recipe in recipes.items():
                models[name], cost = _timed_fit(name, recipe, this_round, runtime)
                costs.append(cost)
            for fold in this_round.folds:
                samples = {
                    name: _simulated(fold, model, design.samples, training.seed, runtime)
                    for name, model in models.items()
                }
                tallies += _tallies(fold, models, samples, design, training.seed, runtime)
                readings[_name_of(fold.data)].add(fold.test, samples)
        benchmarks = {name: read.benchmarks(models.values(), runtime) for name, read in readings.items() if read.human}

    record: dict[str, Any] = {}
    if len(corpora) == 1:
        record["corpus"] = corpora[0].record
    else:
        record["corpora"] = [corpus.record for corpus in corpora]
    record.update(options=_recorded_options(design, trained, recipes), notes=notes)
    return Evaluation.of(
        pd.DataFrame(tallies, columns=TALLY_COLUMNS),
        list(models),
        benchmarks,
        pd.DataFrame(costs, columns=list(_TrainingCost._fields)),
        record,
        inputs=tuple(file for corpus in corpora for file in corpus.files),
    )


def _name_of(data: Dataset) -> str:
    (name,) = data.corpora
    return name


def _check_trained(trained: Sequence[TrainedEyeLM], design: EvaluationOptions, training: TrainingOptions) -> None:
    has_training_options = training != TrainingOptions(seed=training.seed, language=training.language)
    if has_training_options or design.against or design.adapt or design.split == "corpus":
        raise InputError(
            f"A trained model is tested as it is. Leave out the options of training, {spell('against')}, "
            f"{spell('adapt')} and {spell('split', 'corpus')}."
        )
    names = [model.name for model in trained]
    if len(set(names)) < len(names):
        raise InputError(f"Two of the models are called {max(names, key=names.count)}. Save each in its own folder.")


def _check_design(design: EvaluationOptions, n_corpora: int) -> None:
    if design.split == "corpus" and n_corpora < 2:
        raise InputError(f"{spell('split', 'corpus')} leaves out one corpus of several. Give at least two.")
    n_folds = n_corpora if design.split == "corpus" else design.folds
    if design.fold and design.fold > n_folds:
        raise InputError(f"There is no fold {design.fold} among {n_folds}.")
    if design.adapt and design.split != "both":
        raise InputError(
            f"Adapting uses a test reader's trials on the training texts, so it needs {spell('split', 'both')}."
        )


def _recipes(design: EvaluationOptions, training: TrainingOptions) -> dict[str, TrainingOptions]:
    """The options of each model to train, by its name in the results."""
    first = "fine-tuned" if training.start else training.mode
    if design.against == first:
        raise InputError(f"The mode to compare against is {first}, the same as the first. Name another.")
    recipes = {first: replace(training, reader_vectors=training.reader_vectors or bool(design.adapt))}
    if design.against:
        recipes[design.against] = TrainingOptions(mode=design.against, lm=training.lm, seed=training.seed)
    return recipes


def _recorded_options(
    design: EvaluationOptions, trained: Sequence[TrainedEyeLM], recipes: Mapping[str, TrainingOptions]
) -> dict[str, Any]:
    """The options that bear on the results, in JSON's types."""
    options = as_keywords(design)
    del options["device"], options["cache"]
    if trained:
        options["eyelm"] = [model.record() for model in trained]
    else:
        first, *_ = recipes.values()
        options.update(as_keywords(first), lm=str(first.lm), start=first.start.record() if first.start else None)
    return options


def _datasets(corpora: Sequence[Corpus], trained: Sequence[TrainedEyeLM], training: TrainingOptions) -> list[Dataset]:
    """A dataset for each corpus, with notes on whatever makes it a poor test."""
    datasets = Dataset.each_of(corpora, training.language, "Evaluating EyeLM")
    if not trained:
        language = training.start.config.language if training.start else "en"
        datasets = [data.with_default_language(language) for data in datasets]
    if any(corpus.record.get("simulated") for corpus in corpora):
        note("These fixations are simulated, so the figures for humans are not those of real readers.")
    for model in [training.start] if training.start else trained:
        model.note_fit(Dataset.joined(datasets))
    return datasets


def _rounds(datasets: list[Dataset], design: EvaluationOptions) -> list[_Round]:
    """A round for each fold, in which the corpora's folds of that number are tested, or for each corpus left out."""
    by_corpus = design.split == "corpus"
    folds_of_round: dict[int, list[_TestFold]] = {}
    for position, data in enumerate(datasets, 1):
        if not by_corpus:
            for fold in _usable_folds(data, str(design.split), design.folds, only=design.fold):
                folds_of_round.setdefault(fold.number, []).append(fold)
        elif design.fold in (None, position):
            # A corpus that is left out still has folds, for its saccade table and its standard errors.
            folds_of_round[position] = _usable_folds(data, "sentence", design.folds)

    whole = Dataset.joined(datasets)
    rounds = []
    for number, folds in folds_of_round.items():
        paths = whole.paths if by_corpus else [path for fold in folds for path in fold.training]
        if design.split != "reader":
            paths = _without_test_texts(paths, folds, whole.texts)
        rounds.append(_Round(number, whole.only(paths), folds))
    return rounds


def _usable_folds(data: Dataset, split: str, count: int, only: int | None = None) -> list[_TestFold]:
    """A corpus's folds, or just the one numbered `only`, without those that lack training or test trials."""
    splits = cross_validation(data.paths, data.families, split, count)
    folds = [_TestFold(data, number, *trials) for number, trials in enumerate(splits, 1) if only in (None, number)]
    usable = [fold for fold in folds if fold.training and fold.test]
    if not usable:
        raise InputError("No fold has both training and test trials. Split by reader or by sentence alone.")
    if len(usable) < len(folds):
        note(f"{len(folds) - len(usable)} folds have no test trials or no training trials, and are left out.")
    return usable


def _without_test_texts(paths: list[Scanpath], folds: list[_TestFold], texts: Mapping[str, Text]) -> list[Scanpath]:
    """Leave out every reading of a test text, which another corpus may have used too."""
    fingerprints = {key: fingerprint(text) for key, text in texts.items()}
    tested = {fingerprints[path.text_id] for fold in folds for path in fold.test}
    return [path for path in paths if fingerprints[path.text_id] not in tested]


def _timed_fit(
    name: str, options: TrainingOptions, this_round: _Round, runtime: Runtime
) -> tuple[TrainedEyeLM, _TrainingCost]:
    began, began_cpu = time.monotonic(), time.process_time()
    model = TrainedEyeLM.fit(this_round.training, options, runtime)
    seconds, cpu_seconds = time.monotonic() - began, time.process_time() - began_cpu
    return model, _TrainingCost(this_round.number, name, model.saved.training["steps"], seconds, cpu_seconds)


def _simulated(fold: _TestFold, model: TrainedEyeLM, n_samples: int, seed: int, runtime: Runtime) -> _Samples:
    test = fold.data.only(fold.test)
    planned = plan_trials(test.texts, range(n_samples), model.config.typical_readers, seed)
    trials = generate(model.network(runtime), stimuli_of(test, model.config, runtime), planned, seed)
    return {key: [trial.path for trial in of_text] for key, of_text in grouped_by_text(trials).items()}


def _tallies(
    fold: _TestFold,
    models: Mapping[str, TrainedEyeLM],
    samples: Mapping[str, _Samples],
    design: EvaluationOptions,
    seed: int,
    runtime: Runtime,
) -> Iterator[tuple[object, ...]]:
    """A fold's rows of `TALLY_COLUMNS`, for the baselines and every model. Only the first model is also adapted."""
    trials = list(_test_baselines(fold))
    for position, (name, model) in enumerate(models.items()):
        trials += _test_model(fold, model, name, samples[name], runtime)
        trials += _test_samples(fold, name, samples[name])
        if design.adapt and position == 0:
            trials += _test_adapted(fold, model, design.adapt, seed, runtime)
    for trial in trials:
        for ratio in trial.ratios:
            yield (_name_of(fold.data), fold.number, trial.path.text_id, trial.model, trial.sample, *ratio)


def _test_baselines(fold: _TestFold) -> Iterator[_TrialRatios]:
    table, random = SaccadeTable(fold.training, fold.data.texts), np.random.default_rng(0)
    for path in fold.test:
        text = fold.data.texts[path.text_id]
        yield _TrialRatios(SACCADE_TABLE, path, _likelihood(table.log_probabilities(path)))
        yield _TrialRatios("every word once", path, [Ratio("nld", nld(path.words, np.arange(len(text.words))), 1)])
        others = [other for other in fold.data.by_text[path.text_id] if other.reader_id != path.reader_id]
        others = [others[position] for position in random.permutation(len(others))[:_OTHER_READERS]]
        if others:
            yield _TrialRatios("another human", path, [_mean_nld(path, others), *_likeness(path, others[0], text)])
        yield _TrialRatios("human", path, rates([path], text))


def _test_model(
    fold: _TestFold, model: TrainedEyeLM, name: str, sampled: _Samples, runtime: Runtime
) -> Iterator[_TrialRatios]:
    network, test = model.network(runtime), fold.data.only(fold.test)
    stimuli = stimuli_of(test, model.config, runtime)
    greedy = greedy_paths(network, stimuli, test.texts)
    medoids = {key: medoid(paths) for key, paths in sampled.items()}
    scores = score_steps(network, stimuli, fold.test)
    for number, (path, steps) in enumerate(zip(fold.test, scores, strict=True)):
        key = path.text_id
        ratios = [
            *_likelihood(steps[:, LOG_PROBABILITY]),
            Ratio("nld_greedy", nld(path.words, greedy[key].words), 1),
            Ratio("nld_medoid", nld(path.words, medoids[key].words), 1),
            *_likeness(path, sampled[key][number % len(sampled[key])], test.texts[key]),
        ]
        yield _TrialRatios(name, path, ratios)


def _test_samples(fold: _TestFold, name: str, sampled: _Samples) -> Iterator[_TrialRatios]:
    """Each simulated reading's NLD and rates. Together, those of a text weigh as much as its test trials."""
    for key, humans in fold.data.only(fold.test).by_text.items():
        weight = len(humans) / len(sampled[key])
        for number, path in enumerate(sampled[key]):
            ratios = [_mean_nld(path, humans), *rates([path], fold.data.texts[key])]
            weighted = [Ratio(measure, weight * part, weight * whole) for measure, part, whole in ratios]
            yield _TrialRatios(name, path, weighted, sample=number)


def _test_adapted(
    fold: _TestFold, model: TrainedEyeLM, n_trials: int, seed: int, runtime: Runtime
) -> Iterator[_TrialRatios]:
    """The likelihood after adapting to some of each test reader's trials on the training texts."""
    training_texts = {path.text_id for path in fold.training}
    trials_of: dict[str, list[Scanpath]] = {path.reader_id: [] for path in fold.test}
    for position in np.random.default_rng(seed).permutation(len(fold.data.paths)):
        path = fold.data.paths[position]
        if path.reader_id in trials_of and path.text_id in training_texts:
            trials_of[path.reader_id].append(path)
    chosen = [path for paths in trials_of.values() for path in paths[:n_trials]]
    if not chosen:
        note("In some folds no test reader also read a training text, so there was nothing to adapt to.")
        return
    adapted = model.adapted(fold.data.only(chosen), runtime)
    stimuli = stimuli_of(fold.data.only(fold.test), model.config, runtime)
    scores = score_steps(adapted.network(runtime), stimuli, fold.test, use_readers=True)
    for path, steps in zip(fold.test, scores, strict=True):
        yield _TrialRatios("adapted", path, _likelihood(steps[:, LOG_PROBABILITY]))


def _likelihood(log_probabilities: np.ndarray) -> list[Ratio]:
    nats, steps = -float(log_probabilities.sum()), len(log_probabilities)
    return [Ratio("nll_bits", nats / NATS_IN["bits"], steps), Ratio("nll_nats", nats, steps)]


def _mean_nld(path: Scanpath, others: Sequence[Scanpath]) -> Ratio:
    return Ratio("nld", sum(nld(path.words, other.words) for other in others) / len(others), 1)


def _likeness(path: Scanpath, other: Scanpath, text: Text) -> list[Ratio]:
    """Scasim and MultiMatch, for trials that have every duration and every position on the screen."""
    if not (_is_complete(path) and _is_complete(other)):
        return []
    if lacks_lines(text):
        note("Scasim and MultiMatch need positions on the screen, so they leave out passages whose lines are unknown.")
        return []
    values = {"scasim": scasim(path, other, text)}
    for name, value in zip(MULTIMATCH, multimatch(path, other, text), strict=True):
        values[f"multimatch_{name}"] = value
    return [Ratio(name, value, 1) for name, value in values.items() if np.isfinite(value)]


def _is_complete(path: Scanpath) -> bool:
    return bool(np.isfinite(path.durations).all() and np.isfinite(path.landings).all())
