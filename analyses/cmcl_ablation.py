"""What each group of features adds to the recipe `best`: five-fold errors of one briefly trained network.

Run: EYETOOLS_CORPORA=DIR ./run python analyses/cmcl_ablation.py [ROW ...], where a row is, say, "without width".
"""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from xgboost import XGBRegressor

from eyetools.cmcl import best, cues, layout
from eyetools.cmcl.candidates import one_layer
from eyetools.cmcl.inputs import Inputs
from eyetools.cmcl.task import Words, read_words
from eyetools.cmcl.training import feature_options, out_of_fold, prepare
from eyetools.runtime import Runtime
from eyetools.text import bare
from eyetools.wordfeatures import WordOptions, lexical

EPOCHS = 12
OTHER_CORPORA = {"geco": ["n_fix", "fix_prob", "total_fix_dur"], "provo": ["gaze_ms_skip0", "skip_rate"]}


def network(seen: Inputs, targets: np.ndarray, new: Inputs, without: Sequence[str] = ()) -> np.ndarray:
    return best.apply(best.fit(seen, targets, 0, without, members=1, epochs=EPOCHS), new)[:, 0]


def with_neighbours(table: pd.DataFrame, sizes: np.ndarray, columns: list[str]) -> np.ndarray:
    grouped = table[columns].groupby(np.arange(len(sizes)).repeat(sizes))
    return np.column_stack([table, grouped.transform("mean"), *(grouped.shift(n) for n in (-2, -1, 1, 2))])


def boosted(seen: Inputs, targets: np.ndarray, new: Inputs) -> np.ndarray:
    """XGBoost on the same cues and line widths, without the states."""
    widths = best.fit(seen, targets, 0, members=1, epochs=1).settings["line_widths"]

    def design(inputs: Inputs) -> np.ndarray:
        lines = [layout.line_cues(inputs.table["characters"].to_numpy(), inputs.sizes, width) for width in widths]
        nearby = with_neighbours(inputs.table, inputs.sizes, ["width", "frequency", "root_surprisal", "capitalised"])
        return np.column_stack([nearby, *lines])

    shape = {"n_estimators": 300, "max_depth": 5, "min_child_weight": 20, "max_bin": 64}
    model = XGBRegressor(
        objective="reg:absoluteerror", learning_rate=0.05, colsample_bytree=0.4, subsample=0.8, **shape
    )
    return model.fit(design(seen), targets).predict(design(new)).clip(0, 100)


def from_other_corpora(words: Words, folder: Path) -> pd.DataFrame:
    """What GECO and Provo predict for each word from its length and frequency, and GECO's residual for its spelling."""

    def spellings(corpus: Words) -> pd.Series:
        return pd.Series([bare(word).lower() for sentence in corpus.sentences for word in sentence.words])

    def design(corpus: Words) -> np.ndarray:
        forms = list(spellings(corpus))
        table = pd.DataFrame({"length": lexical.length(forms), "frequency": lexical.zipf(forms, "en")})
        return with_neighbours(table, corpus.sizes, list(table))

    columns: dict[str, np.ndarray | pd.Series] = {}
    for name, measures in OTHER_CORPORA.items():
        corpus = read_words(folder / name / "words.csv")
        targets = corpus.columns(measures, missing=True).dropna()
        known = design(corpus)[targets.index]
        model = XGBRegressor(n_estimators=80, max_depth=4, learning_rate=0.1).fit(known, targets)
        columns |= dict(zip(measures, model.predict(design(words)).T, strict=True))
        by_word = (targets - model.predict(known))[measures[1]].groupby(spellings(corpus))
        columns[name] = spellings(words).map(by_word.sum() / (by_word.size() + 5)).fillna(0)
    return pd.DataFrame(columns)


def main(asked: list[str]) -> None:
    folder, runtime = Path(os.environ["EYETOOLS_CORPORA"]), Runtime()
    words = read_words(folder / "cmcl2021" / "training_data.csv")
    inputs, targets = prepare(words, "best", feature_options("best")[0], runtime), words.targets()
    fold = words.folds(5)

    @cache
    def without(*names: str) -> np.ndarray:
        return out_of_fold(inputs, targets, fold, partial(network, without=names))

    def adding(columns: pd.DataFrame) -> np.ndarray:
        return out_of_fold(replace(inputs, table=inputs.table.join(columns)), targets, fold, network)

    trees = cache(partial(out_of_fold, inputs, targets, fold, boosted))
    large = WordOptions(bert="bert-large-cased")
    rows: dict[str, Callable[[], np.ndarray]] = {
        "all": without,
        **{f"without {group}": partial(without, *names) for group, names in cues.GROUPS.items() if group != "length"},
        "without states": partial(without, "states"),
        "without studies": partial(without, "studies"),
        "without lines and studies": partial(without, "lines", "studies"),
        "with GECO and Provo": lambda: adding(from_other_corpora(words, folder)),
        "XGBoost instead": trees,
        "averaged with XGBoost": lambda: (without() + trees()) / 2,
        "with gpt2's cosine": lambda: adding(one_layer(words.sentences, ["lm_cosine"], large, runtime)),
        "with BERT's cosines": lambda: adding(
            one_layer(words.sentences, ["cosine", "cosine_additive"], large, runtime)
        ),
    }
    for name in asked or rows:
        print(f"{name:28}{np.abs(rows[name]() - targets).mean():.4f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
