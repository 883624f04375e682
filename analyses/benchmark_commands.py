"""Whole commands: a first and a second run, lmer against a plain R script, and how time and memory grow.

python analyses/benchmark_commands.py CORPORA --only passages

Each command is its own process, and the cache starts empty. Times are the processor's, so other work on the machine
matters little.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import click
import numpy as np
import pandas as pd
from _timing import measured

import eyetools
from eyetools.examples.demo import FORMULA

EYETOOLS = [sys.executable, "-m", "eyetools"]
PLAIN_R = """
arguments <- commandArgs(TRUE)
control <- lme4::lmerControl(calc.derivs = TRUE, check.conv.nobsmax = Inf, check.conv.nparmax = Inf)
model <- lmerTest::lmer(as.formula(arguments[2]), read.csv(arguments[1]), control = control)
cat(lme4::isSingular(model), sprintf("%.12g", coef(summary(model))[, 1]))
"""
# The time of a step of the paper's network, over 24 steps. The first two, which set up memory, are left out.
TRAINING_STEP = """
import sys, time, eyetools
from torch.optim.optimizer import register_optimizer_step_post_hook
times = []
def stepped(*_):
    times.append(time.process_time())
    if len(times) == 26:
        print((times[-1] - times[1]) / 24)
        sys.exit()
register_optimizer_step_post_hook(stepped)
eyetools.EyeLM.train(sys.argv[1], mode="full", lm="distilbert/distilgpt2")
"""


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def run(*command: object) -> Run:
    timing = measured(command)
    return Run(timing.cpu, timing.megabytes / 1000, timing.output)


def twice(name: str, corpora: Path, scratch: Path, *options: str) -> None:
    """`features` with an empty cache, and again with the cache that it filled."""
    outputs = [scratch / f"table{n}.csv" for n in (1, 2)]
    first, second = (run(*EYETOOLS, "features", corpora / name, "-o", output, *options) for output in outputs)
    if outputs[0].read_bytes() != outputs[1].read_bytes():
        raise click.ClickException("The second run gave another table.")
    print(f"features on {name}: {first}; again: {second}, {first.seconds / second.seconds:.1f} x as fast")


def main_job(corpora: Path, scratch: Path) -> None:
    twice("ucl", corpora, scratch)
    print(f"lmer on that table: {run(*EYETOOLS, 'lmer', scratch / 'table1.csv', '--formula', FORMULA)}")


def large_lmer(corpora: Path, scratch: Path) -> None:
    """A million simulated rows of 20 columns."""
    random, rows = np.random.default_rng(0), 1_000_000
    table = pd.DataFrame(random.normal(size=(rows, 17)).round(4), columns=[f"x{n}" for n in range(17)])
    readers, texts = random.integers(100, size=rows), random.integers(200, size=rows)
    reader_effects, text_effects = random.normal(size=100), random.normal(size=200)
    outcome = 0.1 * table["x0"] + reader_effects[readers] + text_effects[texts] + random.normal(size=rows)
    table = table.assign(y=outcome.round(4), reader_id=readers.astype(str), text_id=texts.astype(str))
    table.to_csv(scratch / "large.csv", index=False)
    formula = "y ~ x0 + x1 + x2 + x3 + x4 + (1|reader_id) + (1|text_id)"
    ours = run(*EYETOOLS, "lmer", scratch / "large.csv", "--formula", formula, "--json")
    plain = run("Rscript", "-e", PLAIN_R.strip().replace("\n", "; "), scratch / "large.csv", formula)
    estimates = [row["estimate"] for row in json.loads(ours.output)["fixed"]]
    _is_singular, *plain_estimates = plain.output.split()
    if not np.allclose(estimates, [float(value) for value in plain_estimates], atol=1e-6):
        raise click.ClickException("The estimates differ.")
    print(f"lmer on 1M x 20: {ours}; a plain R script: {plain}; {ours.seconds / plain.seconds:.2f} x its time")


def growth(corpora: Path, scratch: Path) -> None:
    corpus = eyetools.read_corpus(corpora / "ucl")
    fixations = corpus.require_fixations("This")
    # The language models' results are cached first, so that they do not hide the growth.
    run(*EYETOOLS, "features", corpora / "ucl", "--per", "word", "--add", "surprisal,cosine")
    for copies in (1, 10):
        many = pd.concat([fixations.assign(reader_id=fixations["reader_id"] + f"-{n}") for n in range(copies)])
        replace(corpus, fixations=many, readers=None).save(scratch / f"readers{copies}")
        found = run(*EYETOOLS, "features", scratch / f"readers{copies}", "-o", scratch / "out.parquet")
        print(f"{many['reader_id'].nunique()} readers: {found}")
    texts = eyetools.read_corpus(corpora / "geco" / "words.csv").texts().values()
    sentences = list(dict.fromkeys(" ".join(text.words) for text in texts))
    for count in (150, 1500):
        (scratch / "texts.txt").write_text("\n".join(sentences[:count]), encoding="utf-8")
        found = run(*EYETOOLS, "features", scratch / "texts.txt", "--add", "surprisal,lm_entropy", "--no-cache")
        print(f"Surprisal and entropy of {len(found.output.splitlines()) - 1} words: {found}")


def long_text(corpora: Path, scratch: Path) -> None:
    """One text of 5,000 words from the MECO passages, read once by a made-up reader who skips every fourth word."""
    words = np.resize(eyetools.read_corpus(corpora / "meco-l2").words["word"].to_numpy(), 5000)
    fixated = [index for index in range(1, 5001) if index % 4]
    columns = {"fixation_index": range(1, len(fixated) + 1), "word_index": fixated, "duration": 200}
    fixations = pd.DataFrame({"reader_id": "1", "text_id": "1", **columns})
    corpus = eyetools.read_corpus({"words": eyetools.read_corpus([" ".join(words)]).words, "fixations": fixations})
    corpus.save(scratch / "long")
    print(f"EyeLM's scores for a text of 5,000 words: {run(*EYETOOLS, 'features', scratch / 'long', '--add', 'eyelm')}")


def uncached(corpora: Path, scratch: Path) -> None:
    found = run(*EYETOOLS, "features", corpora / "provo-scanpaths", "--no-cache", "-o", scratch / "table.csv")
    print(f"features on provo-scanpaths, without the cache: {found}")


def training_step(corpora: Path, scratch: Path) -> None:
    seconds = float(run(sys.executable, "-c", TRAINING_STEP, corpora / "ucl").output)
    print(f"A training step of the paper's network on UCL: {seconds:.2f} s")


PARTS: dict[str, Callable[[Path, Path], None]] = {
    "main": main_job,
    "passages": partial(twice, "provo-scanpaths"),
    "lmer": large_lmer,
    "growth": growth,
    "long": long_text,
    "uncached": uncached,
    "training": training_step,
}


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True)
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a small corpus without models.")
def main(corpora: Path, only: tuple[str, ...], quick: bool) -> None:
    from huggingface_hub.constants import HF_HOME

    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, HF_HOME=HF_HOME, XDG_CACHE_HOME=scratch):
        print(f"--help: {run(*EYETOOLS, '--help').seconds:.2f} s")
        if quick:
            twice("drift-italian", corpora, Path(scratch), "--add", "length")
            return
        for name in only or PARTS:
            PARTS[name](corpora, Path(scratch))


if __name__ == "__main__":
    main()
