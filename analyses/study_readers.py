"""What reading tells of a reader: dyslexia on EyeBench's folds of CopCo, and the English of Reading Brain's learners.

It runs `analyze readers`, saves each run in a folder of its own, and prints the tables of docs/results/readers.md.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import pandas as pd

import eyetools
from eyetools import Corpus
from eyetools.studies import Study

PARTS = ("dyslexia", "shuffles", "learners")
DYSLEXIA = "group=dyslexic"


def with_interval(rows: pd.DataFrame, column: str, places: int) -> pd.Series:
    cells = [
        f"{value:.{places}f}" + ("" if pd.isna(low) else f" ({low:.2f} to {high:.2f})")
        for value, low, high in rows[[column, "conf_low", "conf_high"]].to_numpy()
    ]
    return pd.Series(cells, index=rows.index)


def table_of(study: Study, metric: str) -> pd.DataFrame:
    """By unit and regime: the measure for each set of predictors, and the gains of the full model."""
    keys = ["unit", "regime"]
    scores = study.tables["scores"].query("metric == @metric").set_index(keys)
    gains = study.tables["gains"].query("metric == @metric and predictors == 'full'").set_index(keys)
    columns = {name: with_interval(rows, "estimate", 3) for name, rows in scores.groupby("predictors", sort=False)}
    columns |= {f"gain over {name}": with_interval(rows, "gain", 3) for name, rows in gains.groupby("over", sort=False)}
    return pd.DataFrame(columns).reset_index()


def show(title: str, table: pd.DataFrame) -> None:
    click.echo(f"\n{title}\n\n{table.to_markdown(index=False, disable_numparse=True)}")


def chance_of(study: Study) -> pd.DataFrame:
    """The full model's AUROC over the shuffles, and how often an interval claims a finding."""
    keys = ["unit", "regime"]
    shuffles = study.tables["shuffles"].query("metric == 'auroc' and predictors == 'full'")
    groups = shuffles.assign(above=shuffles["conf_low"] > 0.5, below=shuffles["conf_high"] < 0.5).groupby(
        keys, sort=False
    )
    table = groups["estimate"].agg(["mean", "sem", "max"]).join(groups[["above", "below"]].sum())
    return table.round(3).reset_index()


def few_trials(corpus: Corpus) -> Corpus:
    """Each reader's first six."""
    fixations = corpus.require_fixations("The study")
    order = fixations.groupby("reader_id")["trial_order"].rank(method="dense")
    return replace(corpus, fixations=fixations[order <= 6])


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--models", type=Path, help="A folder with a model for each corpus that was trained without it.")
@click.option("--part", "parts", multiple=True, type=click.Choice(PARTS), help="Run only this. Can be repeated.")
@click.option("--shuffles", default=30, help="How often to shuffle the labels of CopCo's readers.")
@click.option("-o", "--output", type=Path, default=Path(), help="The folder to write.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few trials and without EyeLM.")
def main(corpora: Path, models: Path | None, parts: tuple[str, ...], shuffles: int, output: Path, quick: bool) -> None:
    parts = parts or PARTS
    output.mkdir(parents=True, exist_ok=True)

    def read(name: str) -> Corpus:
        corpus = eyetools.read_corpus(corpora / name)
        return few_trials(corpus) if quick else corpus

    def run(name: str, corpus: Corpus, target: str, **options: Any) -> Study:
        return eyetools.predict_readers(corpus, target, output / name, **options | ({"eyelm": "none"} if quick else {}))

    if "dyslexia" in parts or "shuffles" in parts:
        copco = read("copco")
        eyebench = {"splits": corpora / "copco" / "eyebench-folds.csv.gz", "language": "da"}
    if "dyslexia" in parts:
        runs: dict[str, dict[str, Any]] = {"dyslexia": {}, "dyslexia-train-only": {"train_only": True}}
        if models:
            runs["dyslexia-left-out"] = {"eyelm": models / "copco"}
        for name, options in runs.items():
            show(name, table_of(run(name, copco, DYSLEXIA, **eyebench, **options), "auroc"))
    if "shuffles" in parts:
        study = run("shuffles", copco, DYSLEXIA, **eyebench, shuffles=2 if quick else shuffles)
        show("shuffles", chance_of(study))
    if "learners" in parts:
        learners = read("reading-brain")
        shared = {"passage": "passage", "eyelm": models / "reading-brain" if models else None}
        for name, held in {"learners": None, "learners-by-site": "site"}.items():
            show(name, table_of(run(name, learners, "self_reading", hold_constant=held, **shared), "r"))


if __name__ == "__main__":
    main()
