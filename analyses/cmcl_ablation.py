"""What each group of features adds to the recipe `best`: five-fold errors of one briefly trained network.

python analyses/cmcl_ablation.py CORPORA --row all --row "without width"
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

from eyetools.cmcl import best, cues, screen
from eyetools.cmcl.data import Words, read_words
from eyetools.cmcl.inputs import Inputs
from eyetools.cmcl.recipes import RecipeOptions, choose_features, prepare_inputs
from eyetools.cmcl.regressors import Regression, run_xgboost
from eyetools.cmcl.training import out_of_fold
from eyetools.compute.runtime import Runtime
from eyetools.corpus import bare
from eyetools.lm import lexical

# The measures to learn from each corpus. The second of each says how often a word is fixated or skipped.
OTHER_CORPORA = {"geco": ["n_fix", "fix_prob", "total_fix_dur"], "provo": ["gaze_ms_skip0", "skip_rate"]}
# A spelling's mean residual is shrunk as if it had this many more words with a residual of 0.
SHRINKAGE = 5
QUICK_ROWS = ("all", "with GECO and Provo", "averaged with XGBoost", "with BERT's cosine", "without lines and studies")


def network(training: Inputs, targets: np.ndarray, new: Inputs, epochs: int, without: Sequence[str] = ()) -> np.ndarray:
    fitted = best.fit(training, targets, seed=0, without=without, members=1, epochs=epochs)
    return best.apply(fitted, new)[:, 0]


def with_neighbours(table: pd.DataFrame, sizes: np.ndarray, columns: list[str]) -> np.ndarray:
    """The table, and for `columns` their sentence's mean and their values two words to either side."""
    by_sentence = table[columns].groupby(np.arange(len(sizes)).repeat(sizes))
    neighbours = [by_sentence.shift(distance) for distance in (-2, -1, 1, 2)]
    return np.column_stack([table, by_sentence.transform("mean"), *neighbours])


def boosted(training: Inputs, targets: np.ndarray, new: Inputs, n_trees: int) -> np.ndarray:
    """XGBoost on the same cues and line widths, without the states."""
    widths = best.fit(training, targets, seed=0, members=1, epochs=1).settings["line_widths"]

    def design(inputs: Inputs) -> np.ndarray:
        lines = [screen.line_cues(inputs.table["characters"].to_numpy(), inputs.sizes, width) for width in widths]
        nearby = with_neighbours(inputs.table, inputs.sizes, ["width", "frequency", "root_surprisal", "capitalised"])
        return np.column_stack([nearby, *lines])

    [[predicted]] = run_xgboost(
        [Regression(design(training), targets, [design(new)])],
        objective="reg:absoluteerror",
        n_estimators=n_trees,
        learning_rate=0.05,
        max_depth=5,
        min_child_weight=20,
        max_bin=64,
        colsample_bytree=0.4,
        subsample=0.8,
    )
    return predicted.clip(0, 100)


def spellings(words: Words) -> pd.Series:
    return pd.Series([bare(word).lower() for sentence in words.sentences for word in sentence.words])


def lexical_design(words: Words) -> np.ndarray:
    forms = list(spellings(words))
    table = pd.DataFrame({"length": lexical.length(forms), "frequency": lexical.zipf(forms, "en")})
    return with_neighbours(table, words.sizes, list(table))


def from_other_corpora(words: Words, folder: Path, names: Sequence[str]) -> pd.DataFrame:
    """What each corpus predicts for a word from length and frequency, and its mean residual for that spelling."""
    columns: dict[str, np.ndarray | pd.Series] = {}
    for name in names:
        corpus = read_words(folder / name / "words.csv")
        measures = OTHER_CORPORA[name]
        targets = corpus.columns(measures, allow_missing=True).dropna()
        design = lexical_design(corpus)[targets.index]
        regression = Regression(design, targets.to_numpy(), [lexical_design(words), design])
        [[predicted, fitted]] = run_xgboost([regression], n_estimators=80, max_depth=4, learning_rate=0.1)
        columns.update(zip(measures, predicted.T, strict=True))
        residuals = (targets - fitted)[measures[1]].groupby(spellings(corpus))
        columns[name] = spellings(words).map(residuals.sum() / (residuals.size() + SHRINKAGE)).fillna(0)
    return pd.DataFrame(columns)


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--row", "asked", multiple=True, help="A row to compute. By default, all.")
@click.option("--lm", help="The causal model.")
@click.option("--bert", help="The encoder, for the states and for the cosine.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few sentences.")
def main(corpora: Path, asked: tuple[str, ...], lm: str | None, bert: str | None, quick: bool) -> None:
    words = read_words(corpora / "cmcl2021" / "training_data.csv").sample(300 if quick else None)
    targets = words.targets()
    folds = words.folds(2 if quick else 5)
    learn = partial(network, epochs=1 if quick else 12)
    other_corpora = ["provo"] if quick else list(OTHER_CORPORA)
    runtime = Runtime()

    def inputs_of(recipe: str, options: RecipeOptions) -> Inputs:
        features, _ = choose_features(recipe, options)
        return prepare_inputs(words, features, runtime)

    inputs = inputs_of("best", RecipeOptions(lm=lm, bert=bert))

    @cache
    def without(*names: str) -> np.ndarray:
        return out_of_fold(inputs, targets, folds, partial(learn, without=names))

    def adding(columns: pd.DataFrame) -> np.ndarray:
        return out_of_fold(replace(inputs, table=inputs.table.join(columns)), targets, folds, learn)

    @cache
    def trees() -> np.ndarray:
        return out_of_fold(inputs, targets, folds, partial(boosted, n_trees=2 if quick else 300))

    rows: dict[str, Callable[[], np.ndarray]] = {
        "all": without,
        "with GECO and Provo": lambda: adding(from_other_corpora(words, corpora, other_corpora)),
        "averaged with XGBoost": lambda: (without() + trees()) / 2,
        "with BERT's cosine": lambda: adding(inputs_of("paper", RecipeOptions("cosine", bert=bert)).table),
        "without lines and studies": partial(without, "lines", "studies"),
        "without studies": partial(without, "studies"),
        "without states": partial(without, "states"),
        **{f"without {group}": partial(without, *names) for group, names in cues.GROUPS.items() if group != "length"},
        "with gpt2's cosine": lambda: adding(inputs_of("paper", RecipeOptions("lm_cosine", lm=lm)).table),
        "XGBoost instead": trees,
    }
    default_rows = QUICK_ROWS if quick else rows
    for name in asked or default_rows:
        print(f"{name:28}{np.abs(rows[name]() - targets).mean():.4f}", flush=True)


if __name__ == "__main__":
    main()
