"""eyetools' mixed models beside lmerTest, glmer and glmmTMB by hand, each as a whole process with one BLAS thread.

./run python analyses/benchmark_models.py CORPORA --only devs2

All read the same CSV file. The ratios compare a row with lme4's, by the clock. The memory is the peak of the largest
process. The work `power` is on simulated data, and the others are on real data.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
import pandas as pd
from _timing import Timing, timed

import eyetools
from eyetools.messages import collect_notes

HERE = Path(__file__).resolve().parent
EYETOOLS = [sys.executable, "-m", "eyetools"]
FITTERS = ("lme4", "command", "et_lmer", "glmmTMB")
# In ms. The random effects are uncorrelated in truth, and the model estimates their correlations.
POWER_DESIGN: dict[str, Any] = {
    "formula": "gaze ~ a * b + (a * b | reader_id) + (a * b | item)",
    "readers": 40,
    "items": 40,
    "simulations": 100,
    "effects": {"a": 20, "b": 15, "a:b": 25},
    "sds": {
        **{"reader_id": 45, "reader_id:a": 20, "reader_id:b": 15, "reader_id:a:b": 15},
        **{"item": 25, "item:a": 15, "item:b": 10, "item:a:b": 10},
        "residual": 100,
    },
}
QUICK_POWER = {"readers": 8, "items": 8, "simulations": 2, "cores": 1}


class Work(NamedTuple):
    write_table: Callable[[Path, Path], None]
    formula: str
    family: str = "gaussian"


def devs2(corpora: Path, path: Path) -> None:
    trials = pd.read_csv(corpora / "devs2-published" / "dat.csv", sep=";", decimal=",")
    trials = trials.assign(a=(trials["sound_type"] != "STD") - 0.5, b=(trials["del"] != 0) - 0.5)
    trials[["sub", "item", "a", "b", "N1"]].to_csv(path, index=False, na_rep="NA")


def preview(corpora: Path, path: Path) -> None:
    trials = pd.read_csv(corpora / "papers" / "preview-2b" / "data" / "target.csv")
    trials["deg"] = trials["deg"].map({0: 1, 20: -1})  # as the authors code it
    trials[["sub", "item", "prev", "deg", "GD", "regIN"]].to_csv(path, index=False, na_rep="NA")


def provo(corpora: Path, path: Path) -> None:
    with collect_notes(quiet=True):
        words = eyetools.features(corpora / "provo-scanpaths", per="reader-word", add="length,frequency")
    words = words.dropna(subset="gaze")
    words["word_id"] = words.groupby(["text_id", "word_index"]).ngroup()
    words[["reader_id", "word_id", "word_index", "length", "frequency", "gaze"]].to_csv(path, index=False)


def insteval(_corpora: Path, path: Path) -> None:
    code = "write.csv(lme4::InstEval, commandArgs(TRUE), row.names = FALSE)"
    subprocess.run(["Rscript", "-e", code, path], check=True)


WORKS = {
    "devs2": Work(devs2, "log(N1) ~ a * b + (a * b | sub) + (a * b | item)"),
    "preview": Work(preview, "log(GD) ~ prev * deg + (prev * deg | sub) + (prev * deg | item)"),
    "binomial": Work(preview, "regIN ~ prev * deg + (prev + deg | sub) + (prev + deg | item)", "binomial"),
    "provo": Work(provo, "log(gaze) ~ length + frequency + word_index + (1 | reader_id) + (1 | word_id)"),
    "insteval": Work(insteval, "y ~ service + (1 | s) + (1 | d) + (1 | dept)"),
}


def show(name: str, timing: Timing, peer: Timing | None, found: str) -> None:
    line = f"  {name:15}{timing}"
    if peer is not None:
        line += f", {peer.wall / timing.wall:5.2f} x as fast, {timing.megabytes / peer.megabytes:.2f} x the memory"
    click.echo(f"{line}; {found}")


def shrunk(work: Work) -> Work:
    """The work on 1,000 of its rows, without random slopes."""

    def write_sample(corpora: Path, path: Path) -> None:
        work.write_table(corpora, path)
        pd.read_csv(path).sample(1000, random_state=1).to_csv(path, index=False, na_rep="NA")

    return Work(write_sample, re.sub(r"\([^()|]*\|", "(1 |", work.formula), work.family)


def time_model(work: Work, corpora: Path, folder: Path, fitters: list[str]) -> None:
    work.write_table(corpora, folder / "table.csv")
    names = {"lme4": "lmerTest" if work.family == "gaussian" else "glmer", "command": "eyetools lmer"}
    script = str(HERE / "benchmark_models.R")
    peer = None
    for fitter in fitters:
        name = names.get(fitter, fitter)
        if fitter == "command":
            command = [*EYETOOLS, "lmer", "table.csv", "--formula", work.formula, "--family", work.family, "--json"]
        else:
            command = ["Rscript", script, name, "table.csv", work.formula, work.family, str(folder)]
        timing = timed(command, folder)
        fit = json.loads(timing.output)
        found = f"{fit['n_obs']:,} rows, log-likelihood {fit['log_lik'] or float('nan'):.4f}"
        if "optimizer" in fit:
            found += f" by {fit['optimizer']}"
        show(name, timing, peer, found)
        if fitter == "lme4":
            peer = timing


def power_command(design: dict[str, Any]) -> list[str]:
    command = [*EYETOOLS, "power", "--levels=a=low,high", "--levels=b=low,high", "-o", "power.csv"]
    command += [f"--{name}={design[name]}" for name in ("formula", "readers", "items", "simulations", "cores")]
    command += [f"--effect={term}={size}" for term, size in design["effects"].items()]
    return command + [f"--sd={name}={size}" for name, size in design["sds"].items()]


def time_power(design: dict[str, Any], folder: Path, fitters: list[str]) -> None:
    peer = None
    if "lme4" in fitters:
        peer = timed(["Rscript", HERE / "benchmark_models_power.R", json.dumps(design)], folder)
        show("R loop", peer, None, f"power {list(json.loads(peer.output).values())}")
    if "command" in fitters:
        timing = timed(power_command(design), folder)
        show("eyetools power", timing, peer, f"power {pd.read_csv(folder / 'power.csv')['power'].round(4).tolist()}")


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice([*WORKS, "power"]), multiple=True, help="By default, every work.")
@click.option("--skip", type=click.Choice(FITTERS), multiple=True, help="Leave out this row of each work.")
@click.option("--product-only", is_flag=True, help="Skip lme4 and glmmTMB.")
@click.option("--cores", default=2, show_default=True, help="For power, and for its loop in R.")
@click.option("--quick", is_flag=True, help="Small models: two rows of devs2, or all that --only names.")
def main(
    corpora: Path, only: tuple[str, ...], skip: tuple[str, ...], product_only: bool, cores: int, quick: bool
) -> None:
    if product_only:
        skip += ("lme4", "glmmTMB")
    if quick and not only:
        skip += ("et_lmer", "glmmTMB")
    fitters = [fitter for fitter in FITTERS if fitter not in skip]
    design = POWER_DESIGN | {"cores": cores} | (QUICK_POWER if quick else {})
    with tempfile.TemporaryDirectory() as folder:
        if "et_lmer" in fitters:
            subprocess.run(["R", "CMD", "INSTALL", "--library=" + folder, HERE.parent], check=True, capture_output=True)
        for name in only or (["devs2"] if quick else [*WORKS, "power"]):
            if name == "power":
                size = "{simulations} simulated studies of {readers} readers by {items} items".format(**design)
                click.echo(f"power: {design['formula']}, {size}, on {design['cores']} core(s)")
                time_power(design, Path(folder), fitters)
            else:
                work = shrunk(WORKS[name]) if quick else WORKS[name]
                click.echo(f"{name}: {work.formula}")
                time_model(work, corpora, Path(folder), fitters)


if __name__ == "__main__":
    main()
