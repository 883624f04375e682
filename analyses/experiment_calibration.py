"""How often `analyze experiment`, with its defaults, finds an effect that is not there, and one that is.

The designs are in _null_designs.py. OUTPUT gets a line for each study as it is done, so a run that was stopped resumes.
"""

import json
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import click
import pandas as pd
from _null_designs import DESIGNS, findings
from scipy.stats import binomtest

from eyetools.messages import progress
from eyetools.mixed.pool import usable_cores

# A design's name, a seed, and whether an effect is planted.
Task = tuple[str, int, bool]


def simulate(tasks: list[Task], log: Path, cores: int) -> pd.DataFrame:
    """A row for each effect of each study."""
    lines = log.read_text(encoding="utf-8").splitlines() if log.exists() else []
    done = {tuple(task): found for task, found in map(json.loads, lines)}
    left = [task for task in tasks if task not in done]
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool, log.open("a", encoding="utf-8") as file:
        results = (map if cores == 1 else pool.map)(findings, *zip(*left, strict=True)) if left else ()
        for task, found in zip(left, progress("Studies", results, len(left)), strict=True):
            done[task] = found
            print(json.dumps([task, found]), file=file, flush=True)
    rows = [(*task, effect, found) for task in tasks for effect, found in done[task].items()]
    return pd.DataFrame(rows, columns=["design", "seed", "planted", "effect", "found"])


def share(found: pd.Series) -> str:
    """A share with its exact 95% interval. A star marks one that is above 5% by more than chance."""
    low, high = binomtest(int(found.sum()), len(found)).proportion_ci()
    return f"{found.mean():.1%} ({low:.1%} to {high:.1%}){' *' if low > 0.05 else ''}"


@click.command(help=__doc__)
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--null", default=200, show_default=True, help="How many studies of each design have no effect.")
@click.option("--planted", default=50, show_default=True, help="How many have one.")
@click.option("--design", "names", multiple=True, type=click.Choice(list(DESIGNS)), help="By default, all.")
@click.option("--cores", type=int, help="By default, all.")
@click.option("--quick", is_flag=True, help="One study of each kind, of the first design.")
def main(output: Path, null: int, planted: int, names: tuple[str, ...], cores: int | None, quick: bool) -> None:
    if quick:
        null, planted, names, cores = 1, 1, ("latin_square",), 1
    counts = {False: null, True: planted}
    every = product(range(max(null, planted)), counts, names or DESIGNS)
    tasks = [(name, seed, has_effect) for seed, has_effect, name in every if seed < counts[has_effect]]
    output.mkdir(parents=True, exist_ok=True)
    studies = simulate(tasks, output / "studies.jsonl", cores or usable_cores())
    click.echo(f"Simulated data: {null} studies of each design without an effect, and {planted} with one.\n")
    click.echo("| design | false findings (95% interval) | power |\n|---|---|---|")
    for name, rows in studies.groupby("design", sort=False):
        absent = rows[~rows["planted"]].groupby("effect", sort=False)["found"]
        shares = [f"{effect} {share(found)}" if len(absent) > 1 else share(found) for effect, found in absent]
        power = rows["found"][rows["planted"] & (rows["effect"] == "cond")].mean()
        click.echo(f"| `{name}`: {DESIGNS[str(name)].__doc__} | {'; '.join(shares)} | {power:.0%} |")
    click.echo(f"\nAll effects together: {share(studies['found'][~studies['planted']])}")


if __name__ == "__main__":
    main()
