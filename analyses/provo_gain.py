"""The held-out gain of surprisal on Provo, beside Pimentel and Meister's (2024).

./run python analyses/provo_gain.py PROVO_FOLDER

The folder holds words.csv (text_id, word_id from 0, word, gaze_ms_skip0) and their reference-delta-loglik.tsv.
"""

import sys
from pathlib import Path

import pandas as pd

import eyetools
from eyetools.tables import read_table

LAGS = ("", "_lag1", "_lag2", "_lag3")


def main(folder: Path) -> None:
    words = read_table(folder / "words.csv")
    words = words.assign(word_index=words["word_id"] + 1)[["text_id", "word_index", "word", "gaze_ms_skip0"]]
    table = eyetools.features(words, add="length,frequency,surprisal", lags=3)
    baseline = "gaze_ms_skip0 ~ " + " + ".join(f"length{lag} * frequency{lag}" for lag in LAGS)
    test = eyetools.compare(baseline + "".join(f" + surprisal{lag}" for lag in LAGS), baseline, table, folds=10).iloc[0]
    theirs = pd.read_csv(folder / "reference-delta-loglik.tsv", sep="\t").query("name == 'surprisal'")["diff_empty"]
    print(
        f"eyetools   {test.held_out_gain:.4f} nats a word (SE {test.held_out_std_error:.4f}), "
        f"p = {test.held_out_p_value:.4f}, {test.n_obs:,} words"
    )
    print(f"published  {theirs.mean():.4f} nats a word (SE {theirs.sem():.4f})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
