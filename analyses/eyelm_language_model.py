"""What the language model adds to the compact network.

    ./run python analyses/eyelm_language_model.py "$EYETOOLS_CORPORA"

This is the split on which the network was designed. It uses no trial that `eyelm evaluate` tests on.
"""

import math
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eyetools
from eyetools.eyelm.baselines import SaccadeTable
from eyetools.eyelm.building import new_network
from eyetools.eyelm.recipe import Recipe
from eyetools.eyelm.scanpaths import scanpaths
from eyetools.eyelm.scoring import score_steps
from eyetools.eyelm.splits import cross_validation
from eyetools.eyelm.stimuli import Stimulus, fingerprint, prepare
from eyetools.eyelm.training import fit
from eyetools.lm import DEFAULT_LM, locate
from eyetools.lm.loading import load_causal, load_tokenizer
from eyetools.lm.states import word_states
from eyetools.runtime import Runtime
from eyetools.text import Text

LAYER = 6
WORD_AVERAGES = {"geco": ["fix_prob", "first_pass_dur", "reread_prob"], "provo": ["skip_rate", "gaze_ms_skip0"]}


def states_of(corpus: eyetools.Corpus) -> np.ndarray:
    """GPT-2's state for each word, text by text."""
    model, texts = locate(DEFAULT_LM), list(corpus.texts().values())
    network, tokenizer = load_causal(model, "cpu", "float32"), load_tokenizer(model)
    return np.concatenate(word_states(network, tokenizer, texts, [LAYER], True, lambda share: None))[:, 0]


def learnt_projection(corpora: Path, states: np.ndarray) -> np.ndarray:
    """The word averages of other corpora, as a ridge regression on the states predicts them."""
    predictions = []
    for name, measures in WORD_AVERAGES.items():
        other = eyetools.read_corpus(corpora / name / "words.csv")
        order = np.concatenate(
            [rows.sort_values("word_index").index for _, rows in other.words.groupby("text_id", sort=False)]
        )
        averages = other.words.loc[order, measures].to_numpy(dtype=np.float64)
        known = np.isfinite(averages).all(axis=1)
        ridge = make_pipeline(StandardScaler(), Ridge(alpha=3000)).fit(states_of(other)[known], averages[known])
        predictions.append(ridge.predict(states))
    return np.hstack(predictions)


def extended(stimuli: dict[str, Stimulus], texts: dict[str, Text], extra: np.ndarray) -> dict[str, Stimulus]:
    parts = np.split(extra.astype(np.float32), np.cumsum([len(text.words) for text in texts.values()])[:-1])
    return {
        key: Stimulus(texts[key], np.hstack([stimuli[key].inputs, part]))
        for key, part in zip(texts, parts, strict=True)
    }


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(corpora: Path) -> None:
    corpus = eyetools.read_corpus(corpora / "ucl")
    texts, paths = corpus.texts(), scanpaths(corpus.require_fixations("This"))
    prints = {key: fingerprint(text) for key, text in texts.items()}
    tested = {path for _, test in cross_validation(paths, prints, "both", 5) for path in test}
    training, test = cross_validation([path for path in paths if path not in tested], prints, "sentence", 5)[2]
    table = SaccadeTable(training, {key: len(text.words) for key, text in texts.items()})
    baseline = np.concatenate([table.log_probabilities(path) for path in test])
    owners = np.repeat([path.text_id for path in test], [len(path) + 1 for path in test])

    states = states_of(corpus)
    taught = {path.text_id for path in training}
    in_training = np.repeat([key in taught for key in texts], [len(text.words) for text in texts.values()])
    components = make_pipeline(StandardScaler(), PCA(16, random_state=0)).fit(states[in_training]).transform(states)
    variants = {
        "no language model": (None, states[:, :0]),
        "surprisal and entropy": (DEFAULT_LM, states[:, :0]),
        "and 16 components of its states": (DEFAULT_LM, components),
        "and a projection learnt from GECO and Provo": (DEFAULT_LM, learnt_projection(corpora, states)),
    }
    without = None
    for name, (lm, extra) in variants.items():
        recipe = Recipe(lm=lm)
        config = recipe.config(corpus, training)
        stimuli = extended(prepare(texts, config, Runtime()), texts, extra)
        config = replace(config, inputs=(*config.inputs, *map(str, range(extra.shape[1]))))
        network = new_network(config, 0, "cpu")
        fit(network, stimuli, training, recipe.schedule())
        gains = (np.concatenate(score_steps(network, stimuli, test))[:, 0] - baseline) / math.log(2)
        without = gains if without is None else without
        error = stats.sem([(gains - without)[owners == key].mean() for key in set(owners)])
        print(f"{name:<45}{gains.mean():.3f} bits below the table; {(gains - without).mean():+.4f} (SE {error:.4f})")


if __name__ == "__main__":
    main()
