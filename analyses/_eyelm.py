"""The nine corpora that the bundled EyeLM learns from, how it is trained on them, and the errors of its tests."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import eyetools
from eyetools import Corpus, EyeLM
from eyetools.compute.runtime import Runtime
from eyetools.eyelm.config import TrainingOptions
from eyetools.eyelm.data import Dataset, Scanpath
from eyetools.eyelm.metrics import clustered_variance

LANGUAGES = {
    "ucl": "en",
    "devs2": "en",
    "two-line-sentences": "en",
    "provo-scanpaths": "en",
    "copco": "da",
    "hindi": "hi",
    "reading-brain": "en",
    "meco-ru": "ru",
    "drift-italian": "it",
}
ONE_LINE = ("ucl", "devs2", "hindi")
# Queries for the readers who read their first language and have no dyslexia, in the corpora that also have others.
_TYPICAL = {
    "ucl": "age_en == 0",
    "copco": "group == 'typical'",
    "reading-brain": "group == 'L1'",
    "drift-italian": "age_group == 'adult'",
}
_REREAD = 0.04  # the share of trials from which a synthetic rereading is made
# A fixation that drift puts on the wrong line makes two leaps. Simulated readers are not to imitate those.
_LEAP = 7  # in words
_MOST_LEAPS = 0.03  # as a share of a reader's saccades
BUNDLED_RECIPE = TrainingOptions(reader_vectors=True, epochs=12, members=2)
# One network with a third of the epochs, so that all nine left-out models take under an hour together.
LEFT_OUT_RECIPE = TrainingOptions(reader_vectors=True, epochs=4)
QUICK_RECIPE = TrainingOptions(reader_vectors=True, lm=None, max_steps=1, epochs=1)


def read(corpora: Path, name: str, quick: bool = False) -> Corpus:
    """One of the corpora, with its lines and its language. With `quick`, a few trials of it."""
    corpus = eyetools.read_corpus(corpora / name)
    words = corpus.words.assign(line=1) if name in ONE_LINE else corpus.words
    fixations = corpus.require_fixations("Training EyeLM")
    if quick:
        words = words[words["text_id"].isin(words["text_id"].unique()[:6])]
        fixations = fixations[fixations["text_id"].isin(words["text_id"])]
        fixations = fixations[fixations["reader_id"].isin(fixations["reader_id"].unique()[:6])]
    return replace(corpus, words=words, fixations=fixations, record=corpus.record | {"language": LANGUAGES[name]})


def read_datasets(corpora: Path, quick: bool = False) -> tuple[dict[str, Dataset], list[str]]:
    """Each corpus's dataset, and the typical readers: of their first language, without dyslexia, and with few leaps."""
    datasets, typical = {}, []
    for name in ("devs2", "hindi") if quick else LANGUAGES:
        corpus = read(corpora, name, quick)
        datasets[name] = Dataset.of(corpus).with_trials().prefixed(name)
        assert corpus.readers is not None
        readers = corpus.readers.query(_TYPICAL[name]) if name in _TYPICAL else corpus.readers
        reader_ids = [f"{name}/{reader}" for reader in readers["reader_id"]]
        steady = _steady_readers(datasets[name])
        typical += [reader for reader in reader_ids if reader in steady]
    return datasets, typical


def _steady_readers(data: Dataset) -> set[str]:
    is_leap = defaultdict(list)
    for path in data.paths:
        is_leap[path.reader_id].append(np.abs(np.diff(path.words)) > _LEAP)
    return {reader for reader, trials in is_leap.items() if np.concatenate(trials).mean() <= _MOST_LEAPS}


def train(data: Dataset, typical: list[str], recipe: TrainingOptions) -> EyeLM:
    """A model whose simulated readers imitate the typical ones."""
    data = replace(data, paths=data.paths + _rereadings(data))
    model = EyeLM.fit(data, recipe, Runtime("cpu"))
    imitated = tuple(reader for reader in typical if reader in model.config.readers)
    return EyeLM(replace(model.saved, config=replace(model.config, typical_readers=imitated)))


def _rereadings(data: Dataset) -> list[Scanpath]:
    """Synthetic trials of rereading. These corpora have few readers who go through a text twice, and others many."""
    random, rereadings = np.random.default_rng(0), []
    for paths in data.by_text.values():
        for first, second in pairwise(sorted(paths, key=len)):
            if random.random() < _REREAD:
                rereadings.append(_rereading(first, second, random))
    return rereadings


def _rereading(first: Scanpath, second: Scanpath, random: np.random.Generator) -> Scanpath:
    """All or part of one reader's scanpath, then a jump back, and from there a similar reader's."""
    stop = len(first) if random.random() < 0.5 else random.integers(len(first) // 3, len(first)) + 1
    back_to = 0 if random.random() < 0.5 else random.integers(first.words[stop - 1] + 1)
    start = np.argmax(second.words >= back_to)
    return Scanpath(
        "synthetic rereader",
        first.text_id,
        words=np.append(first.words[:stop], second.words[start:]),
        durations=np.append(first.durations[:stop], second.durations[start:]),
        landings=np.append(first.landings[:stop], second.landings[start:]),
    )


def ratio_error(numerators: pd.Series, denominators: pd.Series) -> float:
    """The standard error of one sum over another. Each row is one cluster's part of both, such as a reader's."""
    total = denominators.sum()
    influences = (numerators - numerators.sum() / total * denominators) / total
    return float(np.sqrt(clustered_variance(influences)))
