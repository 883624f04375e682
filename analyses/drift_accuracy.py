"""How well --assign-lines agrees with people, how well its confidence is calibrated, and how fast it is.

python analyses/drift_accuracy.py CORPORA

The line model's constants were chosen on all but the part marked `held out`. The weights for strays were fitted to
passages 1, 3 and 5; --fit refits them. The stress tests alter the Italian trials, so they are partly simulated.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from eyetools import Corpus, read_corpus
from eyetools.prepare import drift
from eyetools.prepare.lines import LOW_CONFIDENCE

TRIAL = ["reader_id", "text_id"]
PUBLISHED = ("line_attach", "line_cluster", "line_warp")
# The Italian screens, in pixels.
TOP = 155
SPACING = 64
LEFT = 360
WIDTH = 1200


def fixations_of(corpus: Corpus) -> pd.DataFrame:
    return corpus.require_fixations("This analysis")


def through(table: pd.DataFrame) -> pd.Series:
    """How far each fixation is through its trial, from 0 to 1."""
    return table.groupby(TRIAL)["fixation_index"].rank(pct=True)


def moved(table: pd.DataFrame, lines: pd.Series | float) -> pd.DataFrame:
    """The fixations moved by so many lines: up in half of the trials, and down in the others."""
    direction = np.where(table.groupby(TRIAL).ngroup() % 2 == 0, -1, 1)
    return table.assign(y=table["y"] + SPACING * lines * direction)


def without_last_line(table: pd.DataFrame) -> pd.DataFrame:
    last_line = table.groupby(TRIAL)["line_gold"].transform("max")
    return table[table["line_gold"] < last_line]


def twice(table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([table, table.assign(fixation_index=table["fixation_index"] + 10_000)])


STRESSES: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "a further offset of 1 line": lambda table: moved(table, 1),
    "a further slope of 1 line": lambda table: moved(table, (table["x"] - LEFT) / WIDTH),
    "a further drift of 1 line": lambda table: moved(table, through(table)),
    "a sudden shift of 0.5 lines": lambda table: moved(table, 0.5 * (through(table) > 0.5)),
    "noise of 0.15 lines": lambda table: moved(table, np.random.default_rng(0).normal(0, 0.15, len(table))),
    "only the first 60% is read": lambda table: table[through(table) < 0.6],
    "the last line is not read": without_last_line,
    "the first line is not read": lambda table: table[table["line_gold"] > 1],
    "line 4 is skipped": lambda table: table[table["line_gold"] != 4],
    "the text is read twice": twice,
}


def with_fixations(corpus: Corpus, fixations: pd.DataFrame) -> Corpus:
    return replace(corpus, fixations=fixations.reset_index(drop=True))


def squeezed(corpus: Corpus, share: float) -> Corpus:
    """The lines closer together, with each fixation as many pixels from its line as before."""
    table = fixations_of(corpus).dropna(subset="line_gold")
    closer = SPACING * (1 - share)
    middle = TOP + SPACING * share * (corpus.words["line"] - 1)
    words = corpus.words.assign(top=middle - SPACING * share / 2, bottom=middle + SPACING * share / 2)
    return with_fixations(replace(corpus, words=words), table.assign(y=table["y"] - closer * (table["line_gold"] - 1)))


def checked_parts(corpora: Path, most: int | None) -> dict[str, Corpus]:
    """The four parts that people corrected, each cut to `most` fixations."""
    italian = read_corpus(corpora / "drift-italian")
    english = read_corpus(corpora / "two-line-sentences")
    is_odd_passage = fixations_of(italian)["text_id"].str[0].isin(["1", "3", "5"])
    is_tuning_reader = fixations_of(english)["reader_id"].astype(int) <= 16

    def part(corpus: Corpus, rows: pd.Series) -> Corpus:
        return with_fixations(corpus, fixations_of(corpus)[rows][:most])

    return {
        "Italian 1, 3, 5": part(italian, is_odd_passage),
        "Italian 2, 4, 6": part(italian, ~is_odd_passage),
        "two-line, tuning": part(english, is_tuning_reader),
        "two-line, held out": part(english, ~is_tuning_reader),
    }


def agreement(table: pd.DataFrame, column: str = "line") -> str:
    kept = table.dropna(subset="line_gold")
    right = kept[column].astype("float64") == kept["line_gold"]
    trials = right.groupby([kept[key] for key in TRIAL]).mean()
    under = f"{(trials < 0.95).sum()} of {len(trials):,} trials under 95%, worst {trials.min():.1%}"
    return f"{right.mean():.2%} of {len(kept):,}; {under}"


def report(name: str, table: pd.DataFrame) -> None:
    print(f"\n{name}: {agreement(table)}")
    for column in PUBLISHED:
        if column in table:
            print(f"  {column}: {agreement(table, column)}")
    discarded = table["line_gold"].isna()
    flagged = table["is_stray"].fillna(False)
    if discarded.any():
        print(
            f"  {discarded.sum()} discarded, {flagged.sum()} flagged, {(discarded & flagged).sum()} both; "
            f"AUC of the confidence {roc_auc_score(~discarded, table['line_confidence']):.3f}"
        )
    table = table.assign(right=table["line"].astype("float64") == table["line_gold"])
    bins = table.groupby(pd.cut(table["line_confidence"], [0, 0.5, 0.8, 0.95, 0.99, 1]), observed=True)
    print(bins.agg(n=("right", "size"), confidence=("line_confidence", "mean"), right=("right", "mean")).round(3))


def stress(corpus: Corpus) -> None:
    altered = {label: with_fixations(corpus, alter(fixations_of(corpus))) for label, alter in STRESSES.items()}
    for share in (0.75, 0.5):
        altered[f"lines at {share:.0%} of their distance"] = squeezed(corpus, share)
    for label, altered_corpus in altered.items():
        table = fixations_of(drift.assign_lines(altered_corpus))
        summary = agreement(table)
        wrong = (table["line"].astype("float64") - table["line_gold"]).abs() > 0
        if wrong.any():
            doubted = (table["line_confidence"][wrong] < LOW_CONFIDENCE).mean()
            summary += f"; {doubted:.0%} of the errors doubted"
        print(f"  {label:32}{summary}")


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--fit", is_flag=True, help="Only print the weights for strays that passages 1, 3 and 5 give.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few trials.")
def main(corpora: Path, fit: bool, quick: bool) -> None:
    parts = checked_parts(corpora, 250 if quick else None)
    if fit:
        cues = drift.decode(parts["Italian 1, 3, 5"])[list(drift.STRAY_WEIGHTS)]
        discarded = fixations_of(parts["Italian 1, 3, 5"])["line_gold"].isna()
        weights = LogisticRegression(C=10, fit_intercept=False, max_iter=1000).fit(cues, discarded).coef_[0]
        print(dict(zip(cues, weights.round(2).tolist(), strict=True)))
        return
    tables = {}
    for name, corpus in parts.items():
        start = time.process_time()
        tables[name] = fixations_of(drift.assign_lines(corpus))
        seconds = (time.process_time() - start) * 1e5 / len(tables[name])
        report(name, tables[name])
        print(f"  {seconds:.0f} s of CPU time for 100,000 fixations")
    italian = pd.concat([tables["Italian 1, 3, 5"], tables["Italian 2, 4, 6"]])
    report("All of Italian", italian)
    print("\nStress tests")
    recorded = italian.drop(columns=["line", "line_confidence", "is_stray"])
    if quick:
        recorded = recorded[:100]
    stress(with_fixations(parts["Italian 1, 3, 5"], recorded))


if __name__ == "__main__":
    main()
