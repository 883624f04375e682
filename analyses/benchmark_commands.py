"""Whole commands: a second run, lmer against a plain R script, and how time and memory grow.

    ./run python analyses/benchmark_commands.py "$EYETOOLS_CORPORA"

Each command is its own process, with an empty cache unless it says otherwise.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pandas as pd

import eyetools
from eyetools.demo import FORMULA
from eyetools.mixed.embedded import EmbeddedR
from eyetools.mixed.transfer import encode

EYETOOLS = [sys.executable, "-m", "eyetools"]
RECEIVER = """function(folder) {
  source(file.path(folder, "lmer-serve.R"), local = TRUE)
  function(state, request, bytes) {
    request <- jsonlite::parse_json(request)
    paste(dim(decode_table(request$columns, request$n_rows, bytes)), collapse = " ")
  }
}"""
PLAIN_R = """
arguments <- commandArgs(TRUE)
control <- lme4::lmerControl(calc.derivs = TRUE, check.conv.nobsmax = Inf, check.conv.nparmax = Inf)
model <- lmerTest::lmer(as.formula(arguments[2]), read.csv(arguments[1]), control = control)
cat(lme4::isSingular(model), sprintf("%.12g", coef(summary(model))[, 1]))
"""


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def run(*command: object) -> Run:
    with tempfile.TemporaryFile("w+") as output:
        start = time.monotonic()
        process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise click.ClickException(f"This failed: {' '.join(map(str, command))}")
        seconds = time.monotonic() - start
        output.seek(0)
        return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, output.read())


def main_job(corpora: Path, scratch: Path) -> None:
    print(f"--help: {np.median([run(*EYETOOLS, '--help').seconds for _ in range(5)]):.2f} s")
    first, second = (run(*EYETOOLS, "features", corpora / "ucl", "-o", scratch / f"ucl{n}.csv") for n in (1, 2))
    if (scratch / "ucl1.csv").read_bytes() != (scratch / "ucl2.csv").read_bytes():
        raise click.ClickException("The second run gave another table.")
    print(f"features on UCL: {first}; again: {second}, {first.seconds / second.seconds:.1f} x as fast")
    print(f"lmer on UCL: {run(*EYETOOLS, 'lmer', scratch / 'ucl1.csv', '--formula', FORMULA)}")


def large_lmer(corpora: Path, scratch: Path) -> None:
    """A million simulated rows of 20 columns."""
    random, rows = np.random.default_rng(0), 1_000_000
    table = pd.DataFrame(random.normal(size=(rows, 17)).round(4), columns=[f"x{n}" for n in range(17)])
    readers, texts = random.integers(100, size=rows), random.integers(200, size=rows)
    outcome = (
        0.1 * table["x0"] + random.normal(size=100)[readers] + random.normal(size=200)[texts] + random.normal(size=rows)
    )
    table = table.assign(y=outcome.round(4), reader_id=readers.astype(str), text_id=texts.astype(str))
    table.to_csv(scratch / "large.csv", index=False)
    r, start = EmbeddedR(RECEIVER, str(Path(__file__).parents[1] / "R")), time.monotonic()
    columns, values = encode(table)
    if r.serve(r.new_state(), json.dumps({"columns": columns, "n_rows": rows}), values) != "1000000 20":
        raise click.ClickException("R did not receive the table.")
    print(f"Handing 1M x 20 to R: {time.monotonic() - start:.2f} s")
    formula = "y ~ x0 + x1 + x2 + x3 + x4 + (1|reader_id) + (1|text_id)"
    ours = run(*EYETOOLS, "lmer", scratch / "large.csv", "--formula", formula, "--json")
    plain = run("Rscript", "-e", PLAIN_R.strip().replace("\n", "; "), scratch / "large.csv", formula)
    estimates = [row["estimate"] for row in json.loads(ours.output)["fixed"]]
    if not np.allclose(estimates, [float(value) for value in plain.output.split()[1:]], atol=1e-6):
        raise click.ClickException("The estimates differ.")
    print(f"lmer on 1M x 20: {ours}; a plain R script: {plain}; {ours.seconds / plain.seconds:.2f} x its time")


def growth(corpora: Path, scratch: Path) -> None:
    corpus, runs = eyetools.read_corpus(corpora / "ucl"), []
    fixations = corpus.require_fixations("This")
    run(*EYETOOLS, "features", corpora / "ucl", "--per", "word", "--add", "surprisal,cosine")
    for copies in (1, 10):  # The language models' results are cached, so that they do not hide the growth.
        many = pd.concat([fixations.assign(reader_id=fixations["reader_id"] + f"-{n}") for n in range(copies)])
        replace(corpus, fixations=many, readers=None).save(scratch / f"readers{copies}")
        runs.append(run(*EYETOOLS, "features", scratch / f"readers{copies}", "-o", scratch / "out.parquet"))
        size = pd.read_parquet(scratch / "out.parquet").memory_usage(deep=True).sum() / 1e9
        print(f"{43 * copies} readers: {runs[-1]}, for a table of {size:.2f} GB")
    print(f"  10 x the readers: {runs[1].seconds / runs[0].seconds:.1f} x the time")
    sentences = list(
        dict.fromkeys(
            " ".join(text.words) for text in eyetools.read_corpus(corpora / "geco/words.csv").texts().values()
        )
    )
    for count in (150, 1500):
        (scratch / "texts.txt").write_text("\n".join(sentences[:count]), encoding="utf-8")
        runs.append(
            run(
                *EYETOOLS,
                "features",
                scratch / "texts.txt",
                "--add",
                "length,frequency,surprisal,lm_entropy",
                "--no-cache",
            )
        )
        print(f"{len(runs[-1].output.splitlines()) - 1} words: {runs[-1]}")
    print(f"  10 x the sentences: {runs[3].seconds / runs[2].seconds:.1f} x the time")


def long_text(corpora: Path, scratch: Path) -> None:
    """One text of 5,000 words from the MECO passages, read once by a made-up reader who skips every fourth word."""
    words = np.resize(eyetools.read_corpus(corpora / "meco-l2").words["word"].to_numpy(), 5000)
    fixated = [index for index in range(1, 5001) if index % 4]
    columns = {"fixation_index": range(1, len(fixated) + 1), "word_index": fixated, "duration": 200}
    fixations = pd.DataFrame({"reader_id": "1", "text_id": "1", **columns})
    eyetools.read_corpus({"words": eyetools.read_corpus([" ".join(words)]).words, "fixations": fixations}).save(
        scratch / "long"
    )
    print(f"EyeLM's scores for a text of 5,000 words: {run(*EYETOOLS, 'features', scratch / 'long', '--add', 'eyelm')}")


PARTS: dict[str, Callable[[Path, Path], None]] = {
    "main": main_job,
    "lmer": large_lmer,
    "growth": growth,
    "long": long_text,
}


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True)
def main(corpora: Path, only: tuple[str, ...]) -> None:
    from huggingface_hub.constants import HF_HOME

    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HF_HOME=HF_HOME, XDG_CACHE_HOME=scratch)
        for name in only or PARTS:
            PARTS[name](corpora, Path(scratch))


if __name__ == "__main__":
    main()
