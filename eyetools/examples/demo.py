"""The demo: the main job on a small corpus of simulated readers."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..corpus import Corpus, check_corpus_folder
from ..eyelm import EyeLM
from ..featurize import features
from ..io import check_folder, replacing_folder, write_table
from ..paths import user_path

SENTENCES = Path(__file__).parents[1] / "data" / "demo" / "sentences.txt"
FORMULA = (
    "log(nfd) ~ eyelm_predictability + surprisal + cosine + word_index + length"
    " + (1|reader_id) + (1|text_id) + (1|text_id:word_index)"
)
PREVIEW = ["reader_id", "text_id", "word_index", "word", "nfd", "surprisal", "cosine", "eyelm_predictability"]
_READERS = 16
# These spreads of log duration give each random intercept something to find, whatever EyeLM simulates.
_SPREADS = {("reader_id",): 0.12, ("text_id",): 0.05, ("text_id", "word_index"): 0.08}


def demo_corpus() -> Corpus:
    """Thirty sentences, read by sixteen readers whom the bundled EyeLM simulates."""
    corpus = EyeLM.load().simulate(SENTENCES, _READERS, seed=0)
    fixations = corpus.require_fixations("The demo")
    random = np.random.default_rng(0)
    durations = fixations["duration"]
    for columns, spread in _SPREADS.items():
        groups = fixations.groupby(list(columns), sort=False)
        durations = durations * random.lognormal(0, spread, groups.ngroups)[groups.ngroup()]
    return replace(corpus, fixations=fixations.assign(duration=durations.round()))


def demo_table(output: str | Path | None = None) -> pd.DataFrame:
    """The demo corpus's features. With `output`, that folder keeps them as table.csv, and the corpus as corpus/."""
    if output is None:
        return features(demo_corpus())
    folder = user_path(output)
    check_folder(folder, "demo", ["table.csv", "table.csv.json"])
    check_corpus_folder(folder / "corpus", simulated=True)
    corpus = demo_corpus()
    table = features(corpus)
    corpus.save(folder / "corpus")
    with replacing_folder(folder, "demo") as scratch:
        write_table(table, scratch / "table.csv", table.attrs["eyetools"])
    return table
