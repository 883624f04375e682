"""How often `--divergence` finds a point, and claims one, where there is none; and how near it comes to a true one.

Most designs are those of _null_designs.py. With --corpora, a real study is also tried with its conditions shuffled.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from _null_designs import DESIGNS, Random, Study, between, crossed, effect, of_each, rotated, with_times
from scipy.stats import binomtest

from eyetools.design import Design
from eyetools.experiments.divergence.comparison import (
    CONFIDENCE_INTERVAL,
    INDIVIDUAL,
    CurveComparison,
    compare_curves,
    with_verdicts,
)
from eyetools.experiments.divergence.gap_test import gap_test
from eyetools.experiments.divergence.pairs import condition_pairs
from eyetools.factorial import ONE_REGION, Correction, Factorial
from eyetools.messages import name_list, progress

Simulate = Callable[[Random, bool], Study]
METHODS = (INDIVIDUAL, CONFIDENCE_INTERVAL)
TIMES = ("first_fixation", "gaze", "go_past", "total_time")
USUAL_DESIGNS = [
    "latin_square",
    "between_items",
    "between_readers",
    "read_twice",
    "three_levels",
    "unbalanced",
    "two_by_two",
    "eight_regions",
    "four_measures",
    "word_factor",
    "skewed",
    "rereading",
]
# The true point and the delay, in ms, and each reader's values in a condition.
KNOWN_POINTS = ((150, 20, 40), (150, 40, 40), (150, 40, 10), (200, 40, 40), (200, 40, 10), (300, 80, 40))


def items_differ(random: Random, planted: bool) -> Study:
    """60 readers by 16 items, which differ much in the effect"""
    table = rotated(crossed(subject=60, item=16))
    return with_times(random, table, effect(table, planted, 0.2), item_cond=0.15), {}


def few_readers(random: Random, planted: bool) -> Study:
    """6 readers by 60 items; the readers differ much in the effect"""
    table = rotated(crossed(subject=6, item=60))
    return with_times(random, table, effect(table, planted, 0.3), subject_cond=0.15), {}


def four_readers(random: Random, planted: bool) -> Study:
    """the same with 4 readers, who differ still more"""
    table = rotated(crossed(subject=4, item=60))
    return with_times(random, table, effect(table, planted, 0.3), subject_cond=0.25), {}


def unequal_groups(random: Random, planted: bool) -> Study:
    """groups of 6 and 24 readers, with 40 items"""
    table = between(crossed(subject=30, item=40), "subject", 6)
    return with_times(random, table, effect(table, planted, 0.3)), {}


def large(random: Random, planted: bool) -> Study:
    """48 readers by 80 items, who both differ in the effect"""
    table = rotated(crossed(subject=48, item=80))
    return with_times(random, table, effect(table, planted, 0.06), subject_cond=0.06, item_cond=0.06), {}


def shuffled(study: pd.DataFrame, random: Random, planted: bool) -> Study:
    """real first fixations of 48 readers, with two conditions shuffled within each"""
    table = study.assign(cond=study.groupby("subject")["cond"].transform(lambda own: random.permutation(own)))
    return table.assign(rt=table["rt"] + effect(table, planted, 10)), {}


def published_study(corpora: Path) -> pd.DataFrame:
    table = pd.read_csv(corpora / "papers" / "phonology-survival" / "SCA.csv").query("wordtype != 'Target'")
    return table.assign(cond=np.where(table["wordtype"] == "Homophone", "a", "b"), rt=table["ffd"])


def with_known_point(random: Random, point: int, delay: int, n_values: int) -> Study:
    """Ex-Gaussian fixations of 40 readers. In one condition, those that outlast `point` are delayed."""
    table = rotated(crossed(subject=40, item=2 * n_values))
    centre = 170 + of_each(random, table, "subject", 20) + of_each(random, table, "item", 10)
    times = (random.normal(centre, 35) + random.exponential(60, len(table))).round().clip(40)
    return table.assign(rt=times + delay * ((times > point) & (table["cond"] == "b"))), {}


def analysed(study: Study, with_points: bool) -> list[CurveComparison]:
    """The comparisons of `cond`. Points are slow and have no part in the verdict, so only the first gets any."""
    table, options = study
    table = table.assign(region=table["region"].astype(str) if "region" in table else ONE_REGION)
    measures = name_list(options.get("measures", "rt")) or list(TIMES)
    levels = {name: sorted(table[name].unique()) for name in name_list(options.get("factors", "cond"))}
    factorial = Factorial(
        design=Design("subject", "item", ("position",) if "position" in table else ()),
        factors=levels,
        measures=dict.fromkeys(measures, "raw"),
        levels=levels,
        contrasts={},
        covariates=[],
        moderators={},
        others=[],
        limits={},
        trim_by=[],
        regions=list(table["region"].unique()),
        primary=[],
    )
    comparisons: list[CurveComparison] = []
    for pair in condition_pairs(table, measures, factorial):
        if pair.factor != "cond" or pair.sample is None:
            continue
        if with_points and not comparisons:
            comparisons.append(compare_curves(pair, seed=0))
        else:
            comparisons.append(CurveComparison(pair, {}, test=gap_test(pair.sample)))
    return with_verdicts(comparisons, factorial, Correction("holm", over_all=True, alpha=0.05))


def share(found: list[bool]) -> str:
    """A share with its exact 95% interval. A star marks one that is above 5% by more than chance."""
    low, high = binomtest(sum(found), len(found)).proportion_ci()
    return f"{np.mean(found):.1%} ({low:.1%} to {high:.1%}){' *' if low > 0.05 else ''}"


def design_row(name: str, simulate: Simulate, null: int, planted: int, points: int) -> tuple[str, list[bool]]:
    """A design's line of the table, and whether each study without an effect claimed one."""
    claims: dict[bool, list[bool]] = {False: [], True: []}
    has_point: dict[str, list[bool]] = {method: [] for method in METHODS}
    for has_effect, n_studies in ((False, null), (True, planted)):
        for seed in progress(name, range(n_studies)):
            study = simulate(np.random.default_rng([seed, has_effect, *name.encode()]), has_effect)
            comparisons = analysed(study, with_points=not has_effect and seed < points)
            claims[has_effect].append(any(each.significant for each in comparisons))
            for method, found in comparisons[0].points.items():
                if method != INDIVIDUAL or comparisons[0].pair.within_readers:
                    has_point[method].append(not np.isnan(found.point))
    returned = " | ".join(f"{np.mean(found):.0%}" if found else "" for found in has_point.values())
    described = str(getattr(simulate, "func", simulate).__doc__).partition("; `--")[0]
    return f"| `{name}`: {described} | {returned} | {share(claims[False])} | {np.mean(claims[True]):.0%} |", claims[
        False
    ]


def known_point_row(point: int, delay: int, n_values: int, n_studies: int) -> str:
    """How the points compare with the true one, in the studies whose write-up claims a divergence."""
    claimed = []
    for seed in progress(f"A point at {point} ms", range(n_studies)):
        study = with_known_point(np.random.default_rng([seed, point, delay, n_values]), point, delay, n_values)
        claimed += [each for each in analysed(study, with_points=True) if each.diverges]
    cells: list[Any] = [point, delay, n_values, f"{len(claimed) / n_studies:.0%}"]
    if claimed:
        for method in METHODS:
            found = pd.DataFrame([each.points[method] for each in claimed])
            covered = (found["conf_low"] <= point) & (point <= found["conf_high"])
            cells += [f"{found['point'].mean() - point:+.0f}", f"{covered.mean():.0%}"]
        apart_by = np.array([each.apart_by for each in claimed], dtype=float)
        cells += [f"{np.nanmean(apart_by) - point:+.0f}", f"{(apart_by < point).mean():.0%}"]
    return f"| {' | '.join(map(str, cells))} |"


@click.command(help=__doc__)
@click.option("--corpora", type=click.Path(exists=True, path_type=Path), help="The folder of real data.")
@click.option("--null", default=300, show_default=True, help="How many studies of each design have no effect.")
@click.option("--planted", default=40, show_default=True, help="How many have one.")
@click.option("--points", default=10, show_default=True, help="In how many without one the points are estimated too.")
@click.option("--known", default=20, show_default=True, help="How many studies have each known point.")
@click.option("--quick", is_flag=True, help="One study of each kind.")
def main(corpora: Path | None, null: int, planted: int, points: int, known: int, quick: bool) -> None:
    if quick:
        null = planted = points = known = 1
    designs: dict[str, Simulate] = {name: DESIGNS[name] for name in USUAL_DESIGNS}
    designs |= {
        simulate.__name__: simulate for simulate in (items_differ, few_readers, four_readers, unequal_groups, large)
    }
    if corpora:
        designs["shuffled"] = partial(shuffled, published_study(corpora))

    click.echo(
        f"{null} studies of each design without an effect, {points} of them with points, and {planted} with one.\n"
    )
    click.echo("| design | individual point | confidence-interval point | false claims (95% interval) | power |")
    click.echo("|---" * 5 + "|")
    every_claim = []
    for name, simulate in designs.items():
        row, claims = design_row(name, simulate, null, planted, points)
        click.echo(row)
        every_claim += claims
    click.echo(f"\nFalse claims in all designs together: {share(every_claim)}\n")

    click.echo(
        "| true point | delay | values | claimed | individual: bias | coverage | confidence-interval: bias | coverage "
        "| `apart_by`: bias | too early |"
    )
    click.echo("|---" * 10 + "|")
    for point, delay, n_values in KNOWN_POINTS[:1] if quick else KNOWN_POINTS:
        click.echo(known_point_row(point, delay, n_values, known))


if __name__ == "__main__":
    main()
