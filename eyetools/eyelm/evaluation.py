"""Cross-validation. Every measure is a ratio of two sums over the test trials, which `report` takes from here."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import whole_number
from ..corpus import Corpus
from ..errors import InputError
from ..notes import collect_notes, note, progress
from ..runtime import Runtime
from ..text import Text
from .baselines import SaccadeTable
from .distances import MULTIMATCH, medoid, multimatch, nld, scasim
from .generation import Request, generate
from .probing import note_fit
from .recipe import Recipe
from .report import ADAPTED, EVERY_WORD, HUMAN, OTHER_HUMAN, TABLE, Evaluation
from .scanpaths import Scanpath, first_pass, scanpaths
from .scoring import score_steps
from .splits import cross_validation, text_families
from .stimuli import prepare
from .trained import Trained, texts_read

_OTHER_READERS = 16  # compared with each test trial

Tally = tuple[str, float, float]  # a measure, and one trial's addition to its numerator and denominator
Row = tuple[str, Scanpath, Tally]  # whose it is, and the test trial


@dataclass
class _Fold:
    corpus: Corpus
    texts: dict[str, Text]
    every: list[Scanpath]
    training: list[Scanpath]
    test: list[Scanpath]
    runtime: Runtime
    seed: int


def evaluate(
    corpus: Corpus,
    trained: Sequence[Trained] = (),
    *,
    split: str | None = None,
    folds: int = 5,
    fold: int | None = None,
    against: str | None = None,
    adapt: int | None = None,
    samples: int = 32,
    device: str = "auto",
    cache: bool = True,
    **options: Any,
) -> Evaluation:
    """Train and test on each fold. `options` are the fields of `Recipe`.

    `split` says what is new in a test fold: the `reader`, the `sentence`, or `both`. `fold` runs only one.
    `against` is a second mode, with its own default schedule. `adapt` also scores each test reader after adapting
    to that many of their trials on the training texts. `samples` scanpaths are simulated for each test text.
    Models that are already `trained` are tested as they are; the folds, of texts by default, are then the table's.
    """
    split, recipe = split or ("sentence" if trained else "both"), Recipe.from_options(options)
    if trained and (against or adapt or recipe != Recipe(seed=recipe.seed)):
        raise InputError("A trained model is tested as it is. Leave out the options of training, against and adapt.")
    names = [model.name for model in trained]
    if len(set(names)) < len(names):
        raise InputError(f"Two of the models are called {max(names, key=names.count)}. Save each in its own folder.")
    folds, samples = whole_number("folds", folds, 2), whole_number("samples", samples, 1)
    recipes = [] if trained else _recipes(recipe, against, adapt, split)
    paths, texts = scanpaths(corpus.require_fixations("Evaluating EyeLM")), corpus.texts()
    parts = dict(enumerate(cross_validation(paths, text_families(corpus), split, folds), 1))
    if fold is not None:
        if (fold := whole_number("fold", fold, 1)) > folds:
            raise InputError(f"There is no fold {fold} among {folds}.")
        parts = {fold: parts[fold]}
    runtime, tallies, runs = Runtime(device, cache=cache), [], []
    with collect_notes() as notes:
        if corpus.record.get("simulated"):
            note("These fixations are simulated, so the figures for humans are not those of real readers.")
        for model in trained:
            note_fit(model, texts_read(corpus, paths))
        for number, (training, test) in progress("folds", _with_trials(parts).items(), unit="fold"):
            part = _Fold(corpus, texts, paths, training, test, runtime, recipe.schedule().seed)
            rows = list(_baseline_rows(part))
            for name, model in zip(names, trained, strict=True):
                rows += _model_rows(part, model, name, samples)
            for each in recipes:
                began, began_cpu = time.monotonic(), time.process_time()
                model = Trained.fit(corpus, training, each, runtime)
                spent = (time.monotonic() - began, time.process_time() - began_cpu)
                runs.append((number, each.mode, model.saved.training["steps"], *spent))
                rows += _model_rows(part, model, each.mode, samples)
                if adapt and each is recipes[0]:
                    rows += _adapted_rows(part, model, whole_number("adapt", adapt, 1))
            tallies += [(number, path.text_id, who, *tally) for who, path, tally in rows]
    settings = {"split": split, "folds": folds, "fold": fold, "samples": samples, "against": against, "adapt": adapt}
    about = {"eyelm": [model.record() for model in trained]} if trained else asdict(recipes[0]) | {"lm": str(recipe.lm)}
    return Evaluation.of(
        pd.DataFrame(tallies, columns=["fold", "text_id", "model", "measure", "numerator", "denominator"]),
        names or [each.mode for each in recipes],
        pd.DataFrame(runs, columns=["fold", "model", "steps", "seconds", "cpu_seconds"]),
        {"corpus": corpus.record, "options": settings | about, "notes": notes},
    )


def _recipes(recipe: Recipe, against: str | None, adapt: int | None, split: str) -> list[Recipe]:
    if adapt is not None:
        whole_number("adapt", adapt, 1)
        if split != "both":
            raise InputError("Adapting uses a test reader's trials on the training texts, so it needs the split both.")
        recipe = replace(recipe, reader_vectors=True)
    if against == recipe.mode:
        raise InputError(f"The mode to compare against is {against}, the same as the first. Name another.")
    others = [Recipe(against, recipe.lm, recipe.language, seed=recipe.seed)] if against else []
    for each in (recipe, *others):
        each.schedule()
    return [recipe, *others]


def _with_trials(parts: dict[int, Any]) -> dict[int, Any]:
    usable = {number: part for number, part in parts.items() if all(part)}
    if not usable:
        raise InputError("No fold has both training and test trials. Split by reader or by sentence alone.")
    if len(usable) < len(parts):
        note(f"{len(parts) - len(usable)} folds have no test trials or no training trials, and are left out.")
    return usable


def _baseline_rows(part: _Fold) -> Iterator[Row]:
    table = SaccadeTable(part.training, {text_id: len(text.words) for text_id, text in part.texts.items()})
    by_text = defaultdict(list)
    for path in part.every:
        by_text[path.text_id].append(path)
    random = np.random.default_rng(0)
    for path in part.test:
        text = part.texts[path.text_id]
        others = [other for other in by_text[path.text_id] if other.reader_id != path.reader_id]
        others = [others[n] for n in random.permutation(len(others))[:_OTHER_READERS]]
        found: dict[str, list[Tally]] = {
            TABLE: _likelihood(table.log_probabilities(path)),
            EVERY_WORD: [("nld", nld(path.words, np.arange(len(text.words))), 1)],
            OTHER_HUMAN: [("nld", _mean_nld(path, others), 1), *_likeness(path, others[0], text)] if others else [],
            HUMAN: habits([path], len(text.words)),
        }
        yield from ((who, path, tally) for who, tallies in found.items() for tally in tallies)


def _model_rows(part: _Fold, model: Trained, name: str, samples: int) -> Iterator[Row]:
    network, texts = model.network(part.runtime), texts_read(part.corpus, part.test)
    stimuli = prepare(texts, model.config, part.runtime)
    drawn = generate(network, stimuli, [Request(text, n) for text in texts for n in range(samples)], part.seed)
    sampled = {text: [one.path for one in drawn[n * samples : (n + 1) * samples]] for n, text in enumerate(texts)}
    greedy = generate(network, stimuli, [Request(text, 0) for text in texts], part.seed, greedy=True)
    likeliest = {one.path.text_id: one.path for one in greedy}
    central = {text: medoid(paths) for text, paths in sampled.items()}
    rates = {text: habits(paths, len(texts[text].words)) for text, paths in sampled.items()}
    for number, (path, steps) in enumerate(zip(part.test, score_steps(network, stimuli, part.test), strict=True)):
        tallies = [
            *_likelihood(steps[:, 0]),
            ("nld", _mean_nld(path, sampled[path.text_id]), 1),
            ("nld_greedy", nld(path.words, likeliest[path.text_id].words), 1),
            ("nld_medoid", nld(path.words, central[path.text_id].words), 1),
            *_likeness(path, sampled[path.text_id][number % samples], texts[path.text_id]),
            *rates[path.text_id],
        ]
        yield from ((name, path, tally) for tally in tallies)


def _adapted_rows(part: _Fold, model: Trained, count: int) -> Iterator[Row]:
    taught = {path.text_id for path in part.training}
    spare: dict[str, list[Scanpath]] = {path.reader_id: [] for path in part.test}
    for position in np.random.default_rng(part.seed).permutation(len(part.every)):
        if (path := part.every[position]).reader_id in spare and path.text_id in taught:
            spare[path.reader_id].append(path)
    adapted = model.adapted(part.corpus, [path for paths in spare.values() for path in paths[:count]], part.runtime)
    stimuli = prepare(texts_read(part.corpus, part.test), model.config, part.runtime)
    scores = score_steps(adapted.network(part.runtime), stimuli, part.test, use_readers=True)
    for path, steps in zip(part.test, scores, strict=True):
        yield from ((ADAPTED, path, tally) for tally in _likelihood(steps[:, 0]))


def _likelihood(log_probabilities: np.ndarray) -> list[Tally]:
    nats, steps = -float(log_probabilities.sum()), len(log_probabilities)
    return [("nll_bits", nats / math.log(2), steps), ("nll_nats", nats, steps)]


def _mean_nld(path: Scanpath, others: Sequence[Scanpath]) -> float:
    return sum(nld(path.words, other.words) for other in others) / len(others)


def _likeness(path: Scanpath, other: Scanpath, text: Text) -> list[Tally]:
    """Scasim and MultiMatch, for trials that have every duration and landing position."""
    if not all(np.isfinite(one.durations + one.landings).all() for one in (path, other)):
        return []
    names = ["scasim", *(f"multimatch_{name}" for name in MULTIMATCH)]
    values = [scasim(path, other, text), *multimatch(path, other, text)]
    return [(name, value, 1) for name, value in zip(names, values, strict=True) if np.isfinite(value)]


def habits(paths: Sequence[Scanpath], size: int) -> list[Tally]:
    """Per reading of a text of `size` words: first-pass skips among words, two kinds of saccade, and durations."""
    saccades = np.concatenate([np.diff(path.words) for path in paths])
    durations = np.concatenate([path.durations for path in paths])
    skips = sum(size - len(np.unique(path.words[first_pass(path.words)])) for path in paths)
    totals = [
        ("skip_rate", skips, size * len(paths)),
        ("refixation_rate", (saccades == 0).sum(), len(saccades)),
        ("regression_rate", (saccades < 0).sum(), len(saccades)),
        ("mean_duration", np.nansum(durations), np.isfinite(durations).sum()),
    ]
    return [(name, count / len(paths), among / len(paths)) for name, count, among in totals]
