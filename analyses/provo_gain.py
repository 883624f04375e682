"""The held-out gain of surprisal on Provo's gaze durations, beside that of Pimentel and Meister (2024).

python analyses/provo_gain.py CORPORA

The check is the fit with the authors' own length and frequency as its baseline. The fit with eyetools' length and
frequency shows how much a gain depends on the baseline. CORPORA/provo holds words.csv (text_id, word_id from 0, word,
gaze_ms_skip0), and the authors' reference-baseline.csv and reference-delta-loglik.tsv.
"""

from pathlib import Path

import click
import pandas as pd

import eyetools
from eyetools.io import read_table

LAGS = ("", "_lag1", "_lag2", "_lag3")
BASELINES = {"the authors' baseline": ("word_len", "freq"), "eyetools' baseline": ("length", "frequency")}


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--lm", default="gpt2", help="The causal model. The published figure is gpt2's.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few sentences.")
def main(corpora: Path, lm: str, quick: bool) -> None:
    folder = corpora / "provo"
    keys = ["text_id", "word_id"]
    words = read_table(folder / "words.csv")[[*keys, "word", "gaze_ms_skip0"]]
    words = words.merge(read_table(folder / "reference-baseline.csv"), how="left", on=keys, validate="one_to_one")
    words["word_index"] = words.pop("word_id") + 1
    if quick:
        words = words[:400]
    table = eyetools.features(words, add="length,frequency,surprisal", lags=3, lm=lm)
    for lag in (1, 2, 3):
        table = table.join(table.groupby("text_id")[["word_len", "freq"]].shift(lag).add_suffix(LAGS[lag]))
    for name, (length, frequency) in BASELINES.items():
        baseline = "gaze_ms_skip0 ~ " + " + ".join(f"{length}{lag} * {frequency}{lag}" for lag in LAGS)
        full = baseline + "".join(f" + surprisal{lag}" for lag in LAGS)
        test = eyetools.compare(full, baseline, table, folds=2 if quick else 10).iloc[0]
        print(
            f"{name:23}{test.held_out_gain:.4f} nats a word (SE {test.held_out_std_error:.4f}), "
            f"p = {test.held_out_p_value:.4f}, {test.n_obs:,} words"
        )
    reference = pd.read_csv(folder / "reference-delta-loglik.tsv", sep="\t")
    published = reference.query("name == 'surprisal'")["diff_empty"]
    print(f"{'published':23}{published.mean():.4f} nats a word (SE {published.sem():.4f})")


if __name__ == "__main__":
    main()
