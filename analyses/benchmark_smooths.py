"""Smooths on all of Provo's single readings, beside mgcv's bam by hand, each as a whole process with one BLAS thread.

./run python analyses/benchmark_smooths.py CORPORA

All read the same CSV file, and take turns. The ratios are of the median times, by the clock, to that of bam.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click
from _timing import Timing, timed

import eyetools
from eyetools.messages import collect_notes

HERE = Path(__file__).resolve().parent
SMOOTHS = "gaze ~ s(surprisal) + s(surprisal_lag1) + te(length, frequency)"


class RandomTerms(NamedTuple):
    ours: str
    by_hand: str


WORKS = {
    "texts": RandomTerms("(1 | reader_id) + (1 | text_id)", 's(reader_id, bs = "re") + s(text_id, bs = "re")'),
    "words": RandomTerms("(1 | reader_id) + (1 | text_id:word_index)", 's(reader_id, bs = "re") + s(word, bs = "re")'),
}


def write_table(corpora: Path, lm: str, path: Path, quick: bool) -> None:
    with collect_notes(quiet=True):
        table = eyetools.features(
            corpora / "provo-scanpaths", per="reader-word", add="length,frequency,surprisal", lags=1, lm=lm
        )
    columns = ["reader_id", "text_id", "word_index", "gaze", "length", "frequency", "surprisal", "surprisal_lag1"]
    table = table[columns].dropna()
    (table.sample(11_000, random_state=1) if quick else table).to_csv(path, index=False)


def commands_for(terms: RandomTerms, folder: Path) -> dict[str, list[object]]:
    script = HERE / "benchmark_smooths.R"
    formula = f"{SMOOTHS} + {terms.ours}"
    return {
        "bam by hand": ["Rscript", script, "bam", "table.csv", f"{SMOOTHS} + {terms.by_hand}", folder],
        "eyetools lmer": [sys.executable, "-m", "eyetools", "lmer", "table.csv", "--formula", formula, "--json"],
        "et_lmer": ["Rscript", script, "et_lmer", "table.csv", formula, folder],
    }


def show(name: str, timings: list[Timing], peer: list[Timing]) -> None:
    wall = median(timing.wall for timing in timings)
    cpu = median(timing.cpu for timing in timings)
    ratio = wall / median(timing.wall for timing in peer)
    fit = json.loads(timings[0].output)
    edf = ", ".join(f"{smooth['edf']:.4f}" for smooth in fit["smooths"])
    click.echo(
        f"  {name:14}{wall:6.1f} s on the clock, {ratio:.2f} x as long, {cpu:6.1f} s of CPU, "
        f"{timings[0].megabytes:5.0f} MB; {fit['n_obs']:,} rows, log-likelihood {fit['log_lik']:.3f}, edf {edf}"
    )


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(list(WORKS)), multiple=True, help="By default, every work.")
@click.option("--lm", default="gpt2", show_default=True)
@click.option("--runs", default=3, show_default=True)
@click.option(
    "--quick", is_flag=True, help="One run on a sample of the rows, without et_lmer or the words' intercepts."
)
def main(corpora: Path, only: tuple[str, ...], lm: str, runs: int, quick: bool) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_table(corpora, lm, folder / "table.csv", quick)
        if not quick:
            subprocess.run(["R", "CMD", "INSTALL", f"--library={folder}", HERE.parent], check=True, capture_output=True)
        for work in only or (["texts"] if quick else WORKS):
            click.echo(f"{work}: {SMOOTHS} + {WORKS[work].ours}")
            commands = commands_for(WORKS[work], folder)
            if quick:
                del commands["et_lmer"]
            timings: dict[str, list[Timing]] = {name: [] for name in commands}
            for _ in range(1 if quick else runs):
                for name, command in commands.items():
                    timings[name].append(timed(command, folder))
            for name in commands:
                show(name, timings[name], timings["bam by hand"])


if __name__ == "__main__":
    main()
