"""How like real readers are EyeLM's simulated ones, on a corpus that the model has not seen?

\b
    ./run python analyses/eyelm_simulation.py "$EYETOOLS_CORPORA" left-out/provo-scanpaths

train_bundled_eyelm.py --left-out makes such models. The word means are set beside a regression on length, frequency and
surprisal that is fitted to the other English corpora, or on length and frequency for another language.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from _eyelm import LANGUAGES, read
from sklearn.linear_model import LinearRegression

import eyetools
from eyetools import Corpus, EyeLM
from eyetools.eyelm.data import Dataset
from eyetools.eyelm.metrics import Ratio, rates
from eyetools.options import DEFAULT_LM

KEYS = ["text_id", "word_index"]
TIMES = ["gaze", "total_time"]


def reading_rates(corpus: Corpus) -> pd.Series:
    """The rates of skips, regressions and the rest, over all trials."""
    data = Dataset.of(corpus)
    ratios = []
    for path in data.paths:
        ratios += rates([path], data.texts[path.text_id])
    ratios += [Ratio("starts_on_first_three_words", int(path.words[0] < 3), 1) for path in data.paths]
    sums = pd.DataFrame(ratios).groupby("measure", sort=False).sum()
    return sums["numerator"] / sums["denominator"]


def word_table(corpus: Corpus, predictors: list[str], lm: str) -> pd.DataFrame:
    """Each word's predictors, and its mean times and share of skips."""
    means = eyetools.features(corpus, "reader-word", "none").groupby(KEYS)[[*TIMES, "skipped"]].mean()
    words = eyetools.features(corpus, "word", predictors, lm=lm if "surprisal" in predictors else DEFAULT_LM)
    return words.set_index(KEYS)[predictors].join(means).astype("float64").dropna()


def slopes(tables: dict[str, pd.DataFrame], predictors: list[str]) -> pd.DataFrame:
    """The slopes of each measure's word means, for the humans and for the simulated readers."""
    coefficients = {}
    for measure in [*TIMES, "skipped"]:
        for readers, table in tables.items():
            coefficients[measure, readers] = LinearRegression().fit(table[predictors], table[measure]).coef_
    return pd.DataFrame(coefficients, index=predictors).T


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("model", default="bundled")
@click.option("--name", type=click.Choice(list(LANGUAGES)), default="provo-scanpaths", help="The corpus to test on.")
@click.option("--readers", default=100, help="How many to simulate.")
@click.option("--lm", default=DEFAULT_LM, help="The language model for the regression's surprisal.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few Hindi trials.")
def main(corpora: Path, model: str, name: str, readers: int, lm: str, quick: bool) -> None:
    if quick:
        name, readers = "hindi", 4
    human, eyelm = read(corpora, name, quick), EyeLM.load(model)
    simulated = eyelm.simulate(human, readers)
    print(pd.DataFrame({"humans": reading_rates(human), "simulated": reading_rates(simulated)}).round(3), end="\n\n")

    predictors = ["length", "frequency"]
    others = [other for other in LANGUAGES if other != name]
    if LANGUAGES[name] == "en":
        predictors.append("surprisal")
        others = [other for other in others if LANGUAGES[other] == "en"]
    if quick:
        others = ["devs2"]
    observed = word_table(human, predictors, lm)
    print("Slopes of the word means, each given the others:")
    print(slopes({"humans": observed, "simulated": word_table(simulated, predictors, lm)}, predictors).round(4))

    training = pd.concat(word_table(read(corpora, other, quick), predictors, lm) for other in others)
    regression = LinearRegression().fit(training[predictors], training[TIMES]).predict(observed[predictors])
    expected = eyetools.features(human, "word", "eyelm", eyelm=eyelm).set_index(KEYS).loc[observed.index]
    print("\nCorrelation with the humans' word means:")
    for measure, fitted in zip(TIMES, regression.T, strict=True):
        of_eyelm = observed[measure].corr(expected[f"eyelm_{measure}"])
        of_regression = np.corrcoef(observed[measure], fitted)[0, 1]
        print(f"{measure:<12}eyelm_{measure} {of_eyelm:.3f}, regression {of_regression:.3f}")


if __name__ == "__main__":
    main()
