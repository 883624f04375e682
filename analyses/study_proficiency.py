"""What EyeLM's entropy says of readers' proficiency, beyond their speed, and how much that depends on the model.

It runs `analyze proficiency` on three corpora with a model that has not seen them, and on the English ones also with a
model of the native readers for each seed. It writes proficiency.csv, and prints the table of docs/results/readers.md.
"""

from pathlib import Path
from typing import Any, NamedTuple

import click
import pandas as pd

import eyetools
from eyetools.io import write_table


class ScoredCorpus(NamedTuple):
    """A corpus whose readers took a test. `native` picks the readers who count as native.

    `site` is the column that says where each reader was tested, if that differs.
    """

    folder: str
    language: str
    score: str
    native: str
    site: str | None


CORPORA = {
    "Reading Brain": ScoredCorpus("reading-brain", "en", "self_reading", "group=L1", "site"),
    "CopCo": ScoredCorpus("copco", "da", "reading_test", "group=typical", None),
    "MECO": ScoredCorpus("meco-l2", "en", "lextale", "l1=en", "l1"),
}
# The table's correlations, each by its measure and what it is adjusted for.
SHOWN = {
    "speed": ("ms_per_word", "none"),
    "speed, given the site": ("ms_per_word", "held_constant"),
    "mean entropy": ("mean_entropy", "none"),
    "given the site": ("mean_entropy", "held_constant"),
    "the same, adjusted": ("mean_entropy", "all"),
    "summed entropy": ("mean_sum_entropy", "none"),
    "the sum, given the site": ("mean_sum_entropy", "held_constant"),
    "the sum, adjusted": ("mean_sum_entropy", "all"),
}


def runs_for(source: ScoredCorpus, models: Path | None, seeds: int) -> list[tuple[str, dict[str, Any]]]:
    """The name of each model to try, with the options of `proficiency` that choose it."""
    runs: list[tuple[str, dict[str, Any]]] = []
    if models and (models / source.folder).exists():
        runs.append(("left out", {"eyelm": models / source.folder, "native": source.native}))
    else:
        runs.append(("bundled", {"eyelm": "bundled", "native": source.native}))
    if source.language == "en":
        runs += [("of the natives", {"native": source.native, "seed": seed}) for seed in range(seeds)]
    return runs


def results_of(correlations: pd.DataFrame) -> dict[str, float]:
    """The correlations that are shown, and the interval of the mean entropy's when all is adjusted for."""
    rows = correlations.set_index(["measure", "adjusted_for"])
    adjusted = rows.loc["mean_entropy", "all"]
    shown = {name: rows["r"].get(row, float("nan")) for name, row in SHOWN.items()}
    return {"readers": adjusted["n"], **shown, "adjusted from": adjusted["conf_low"], "to": adjusted["conf_high"]}


def range_over_seeds(values: pd.Series) -> str:
    if values.name == "readers":
        return f"{values.iloc[0]:g}"
    if values.isna().all():
        return ""
    low, high = f"{values.min():+.2f}", f"{values.max():+.2f}"
    return low if low == high else f"{low} to {high}"


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--models", type=Path, help="A folder with a model for each corpus that was trained without it.")
@click.option("--seeds", default=1, help="How many models of the native readers to train.")
@click.option("-o", "--output", type=Path, default=Path(), help="The folder to write.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few readers.")
def main(corpora: Path, models: Path | None, seeds: int, output: Path, quick: bool) -> None:
    names = ["MECO"] if quick else list(CORPORA)
    rows = []
    for name in names:
        source = CORPORA[name]
        excluded = f"{source.score} < 93" if quick else None
        language = "none" if quick else source.language
        corpus = eyetools.read_corpus(corpora / source.folder, exclude_readers=excluded)
        for model, options in runs_for(source, models, seeds=0 if quick else seeds):
            study = eyetools.proficiency(corpus, source.score, language=language, hold_constant=source.site, **options)
            results = results_of(study.tables["correlations"])
            rows.append({"corpus": name, "model": model, "seed": options.get("seed"), **results})
    table = pd.DataFrame(rows)
    output.mkdir(parents=True, exist_ok=True)
    write_table(table, output / "proficiency.csv")
    ranges = table.drop(columns="seed").groupby(["corpus", "model"], sort=False).agg(range_over_seeds)
    click.echo(ranges.reset_index().to_markdown(index=False, disable_numparse=True))


if __name__ == "__main__":
    main()
