"""Simulated readers: as a corpus, or summed up for each word."""

import numpy as np
import pandas as pd

from ..cache import Arrays
from ..corpus import Corpus
from ..notes import note, progress
from ..runtime import Advance, Runtime
from ..text import Text
from ..wordfeatures import word_keys
from .probing import note_fit, note_unlike
from .scanpaths import first_pass, fixation_table
from .stimuli import prepare, prepare_once
from .trained import Trained

SIMULATED_READERS = 100  # behind each word's values; a probability's standard error is then at most 0.05


def simulated_corpus(model: Trained, source: Corpus, readers: int, seed: int, greedy: bool, runtime: Runtime) -> Corpus:
    """Every text read once by every reader. If the model has reader vectors, each sampled reader takes one of them."""
    from .generation import Request, generate

    texts, known = source.texts(), model.config.readers
    note_unlike(model, texts)
    if greedy and readers > 1:
        note("Greedy decoding has one outcome, so the simulated readers are all the same.")
    random = np.random.default_rng(seed)
    likes = [known[random.integers(len(known))] if known and not greedy else None for _ in range(readers)]
    requests = [Request(text_id, number, like) for number, like in enumerate(likes, 1) for text_id in texts]
    stimuli = prepare(texts, model.config, runtime)
    with progress("simulating", total=len(requests), unit="trial") as bar:
        simulated = generate(
            model.network(runtime), stimuli, requests, seed, greedy, lambda share: bar.update(round(share * bar.total))
        )
    fixations = fixation_table([one.path for one in simulated])
    fixations["reader_id"] = "sim" + fixations["reader_id"]
    record = {"simulated": True, "simulation": {"eyelm": model.record(), "seed": seed, "greedy": greedy}}
    language = {"language": source.record["language"]} if "language" in source.record else {}
    return Corpus(source.words, fixations, record=record | language, files=source.files)


def word_expectations(
    model: Trained, texts: dict[str, Text], seed: int, runtime: Runtime, nats_in_unit: float
) -> pd.DataFrame:
    """What simulated readers do on each word, indexed by `text_id` and `word_index`."""
    note_fit(model, texts)
    ids = {text: text_id for text_id, text in texts.items()}
    stimuli = prepare_once(texts, model.config, runtime)

    def compute(chunk: list[Text], advance: Advance) -> list[Arrays]:
        from .generation import Request, generate

        requests = [Request(ids[text], number) for text in chunk for number in range(SIMULATED_READERS)]
        simulated = iter(generate(model.network(runtime), stimuli(), requests, seed, advance=advance))
        results = []
        for text in chunk:
            readings = [next(simulated) for _ in range(SIMULATED_READERS)]
            results.append({"words": _summarise([(one.path.words, one.scores) for one in readings], len(text.words))})
        return results

    settings = (*model.identity(), seed, SIMULATED_READERS)
    results = runtime.once("simulated readers", settings, list(texts.values()), compute, lambda text: len(text.words))
    values = np.concatenate([result["words"] for result in results]) / [1, 1, nats_in_unit, nats_in_unit]
    columns = ["eyelm_skip_probability", "eyelm_n_fixations", "eyelm_predictability", "eyelm_entropy"]
    return pd.DataFrame(values, index=word_keys(texts), columns=columns)


def _summarise(readings: list[tuple[np.ndarray, np.ndarray]], size: int) -> np.ndarray:
    """Per word: the share of first-pass skips, the mean number of fixations, and those fixations' mean scores."""
    words, scores = (np.concatenate(parts) for parts in zip(*readings, strict=True))
    entered = np.concatenate([np.unique(path[first_pass(path)]) for path, _ in readings])
    counts = np.bincount(words, minlength=size)
    with np.errstate(invalid="ignore"):
        means = [np.bincount(words, scores[:, column], minlength=size) / counts for column in (0, 2)]
    skips = len(readings) - np.bincount(entered, minlength=size)
    return np.column_stack([skips / len(readings), counts / len(readings), *means])
