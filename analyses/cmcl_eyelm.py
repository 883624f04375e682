"""Whether EyeLM's expectations help the recipe `best`: its five-fold errors without them and with them.

The two networks of a pair have the same folds and the same seed. Only the task's training set is read.

python analyses/cmcl_eyelm.py CORPORA
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

import eyetools
from eyetools.cmcl import best, cues, screen
from eyetools.cmcl.data import MEASURES, Words, read_words
from eyetools.cmcl.inputs import Inputs
from eyetools.cmcl.recipes import RecipeOptions, choose_features, prepare_inputs
from eyetools.cmcl.training import out_of_fold
from eyetools.compute.runtime import Runtime

# In characters: the lines of ZuCo's two studies. A new sentence does not say which showed it, so it is read under both.
LINE_WIDTHS = (69, 64)
COLUMNS = [
    "eyelm_skip_probability",
    "eyelm_n_fixations",
    "eyelm_gaze",
    "eyelm_total_time",
    "eyelm_predictability",
    "eyelm_entropy",
]


def expectations(words: Words, line_width: int) -> pd.DataFrame:
    """What EyeLM's simulated readers do on each word, with the sentences wrapped as on ZuCo's screen."""
    forms = pd.Series([word for sentence in cues.with_straight_quotes(words.sentences) for word in sentence.words])
    lines, _ = screen.wrap(forms.str.len().to_numpy(), words.sizes, line_width)
    shown = pd.DataFrame({"text_id": np.arange(len(words.sizes)).repeat(words.sizes), "word": forms, "line": lines + 1})
    shown["word_index"] = shown.groupby("text_id").cumcount() + 1
    table = eyetools.features(shown, add="eyelm", per="word")
    assert table["word"].tolist() == forms.tolist()
    return table[COLUMNS].astype(float)


def predict_pair(training: Inputs, targets: np.ndarray, new: Inputs, seed: int, epochs: int) -> np.ndarray:
    """Words x 2 x measures: the predictions of one network without EyeLM's columns, and of one with them."""
    plain = best.fit(training, targets, seed, without=COLUMNS, members=1, epochs=epochs)
    # The search for line widths needs the effect of a line break in its residuals, and EyeLM's columns would absorb it.
    added = best.fit(training, targets, seed, members=1, epochs=epochs, line_widths=plain.settings["line_widths"])
    return np.stack([best.apply(fitted, new)[:, 0] for fitted in (plain, added)], axis=1)


def comparison(predicted: np.ndarray, targets: np.ndarray, sizes: np.ndarray) -> dict[str, float]:
    """The two mean absolute errors, and their difference with a 95% interval from resampling the sentences."""
    without, with_eyelm = np.abs(predicted - targets[:, None]).mean(axis=2).T
    by_sentence = np.add.reduceat(with_eyelm - without, np.cumsum(sizes) - sizes)
    draws = np.random.default_rng(0).integers(len(sizes), size=(2000, len(sizes)))
    low, high = np.quantile(by_sentence[draws].sum(axis=1) / sizes[draws].sum(axis=1), [0.025, 0.975])
    change = with_eyelm.mean() - without.mean()
    return {"without": without.mean(), "with": with_eyelm.mean(), "change": change, "conf_low": low, "conf_high": high}


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seeds", default=3, show_default=True, help="How many pairs of networks to train on each fold.")
@click.option("--lm", help="The causal model of the recipe. EyeLM has its own.")
@click.option("--bert", help="The encoder.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few sentences.")
def main(corpora: Path, seeds: int, lm: str | None, bert: str | None, quick: bool) -> None:
    words = read_words(corpora / "cmcl2021" / "training_data.csv").sample(300 if quick else None)
    targets, folds = words.targets(), words.folds(2 if quick else 5)
    features, _ = choose_features("best", RecipeOptions(lm=lm, bert=bert))
    inputs = prepare_inputs(words, features, Runtime())
    widths = LINE_WIDTHS[:1] if quick else LINE_WIDTHS
    expected = pd.concat([expectations(words, width) for width in widths]).groupby(level=0).mean()
    inputs = replace(inputs, table=inputs.table.join(expected))

    predicted = {}
    for seed in range(1 if quick else seeds):
        learn = partial(predict_pair, seed=seed, epochs=1 if quick else 12)
        predicted[f"seed {seed}"] = out_of_fold(inputs, targets, folds, learn)
    predicted["their mean prediction"] = np.mean(list(predicted.values()), axis=0)
    rows = {name: comparison(values, targets, words.sizes) for name, values in predicted.items()}
    click.echo(pd.DataFrame(rows).T.to_markdown(floatfmt=".3f"))

    measures = pd.DataFrame(targets, columns=MEASURES)
    for column, measure in (("eyelm_skip_probability", "fixProp"), ("eyelm_n_fixations", "nFix")):
        click.echo(f"{column} correlates with {measure} at {expected[column].corr(measures[measure]):.2f}")


if __name__ == "__main__":
    main()
