"""Simulated studies as labs make them. Each has no effect, or with `planted` one of a usual size on its first term.

A design gives the source and the options that describe it. Every choice of the analysis is left at its default.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import eyetools
from eyetools.messages import collect_notes

Study = tuple[Any, dict[str, Any]]
Random = np.random.Generator
DESIGNS: dict[str, Callable[[Random, bool], Study]] = {}


def design(simulate: Callable[[Random, bool], Study]) -> Callable[[Random, bool], Study]:
    DESIGNS[simulate.__name__] = simulate
    return simulate


def findings(name: str, seed: int, planted: bool) -> dict[str, bool]:
    """For each effect of one study, whether the write-up calls any test of it significant."""
    source, options = DESIGNS[name](np.random.default_rng([seed, planted, *name.encode()]), planted)
    usual: dict[str, Any] = {"factors": "cond", "measures": "rt", "cores": 1}
    with collect_notes(quiet=True):
        results = eyetools.experiment(source, **(usual | options))
    assert not isinstance(results, str)  # only a plan is
    tables = results.tables
    tests = pd.concat([tables[kind] for kind in ("effects", "tests") if kind in tables]).query("term != '(Intercept)'")
    found = _any_of_each(_effects(tests), tests["p_adjusted"] < 0.05)
    if "simple_effects" in tables:
        simple = tables["simple_effects"]
        found |= _any_of_each(_effects(simple) + " at each " + simple["by"], simple["p_adjusted"] < 0.05)
    if "bayes_factors" in tables:
        found["BF10 over 3"] = bool((tables["bayes_factors"]["bf10"] > 3).any())
    if "divergence" in tables:
        found["divergence"] = bool(tables["divergence"]["significant"].any())
    return found


def _effects(tests: pd.DataFrame) -> pd.Series:
    """Each test's effect. The contrasts and the planned comparisons of `cond` all have names that begin with it."""
    return tests["term"].str.replace(r"^cond[^:]+", "cond", regex=True)


def _any_of_each(effects: pd.Series, is_found: pd.Series) -> dict[str, bool]:
    return {str(name): bool(found.any()) for name, found in is_found.groupby(effects.to_numpy(), sort=False)}


def crossed(**sizes: int) -> pd.DataFrame:
    """Every combination of the numbers from 1 up to each size."""
    return pd.MultiIndex.from_product([range(1, n + 1) for n in sizes.values()], names=list(sizes)).to_frame(
        index=False
    )


def rotated(table: pd.DataFrame, levels: str = "ab") -> pd.DataFrame:
    """With the conditions of a Latin square."""
    return table.assign(cond=np.array(list(levels))[(table["subject"] + table["item"]) % len(levels)])


def of_each(random: Random, table: pd.DataFrame, unit: str, sd: float) -> np.ndarray:
    """A normal deviate for each unit, which some columns name, as in `subject cond`."""
    codes = table.groupby(unit.split()).ngroup().to_numpy()
    return random.normal(0, sd, codes.max() + 1)[codes]


def with_times(random: Random, table: pd.DataFrame, shift: Any = 0, **sds: float) -> pd.DataFrame:
    """Log-normal times that differ between readers and items, and between the further units in `sds`."""
    log_times = 5.7 + shift + random.normal(0, 0.25, len(table))
    for unit, sd in ({"subject": 0.2, "item": 0.15} | sds).items():
        log_times = log_times + of_each(random, table, unit.replace("_", " "), sd)
    return table.assign(rt=np.exp(log_times).round())


def with_skips(random: Random, table: pd.DataFrame, shift: Any = 0, **sds: float) -> pd.DataFrame:
    """Skips at a rate of about 30%."""
    logits = -1 + shift
    for unit, sd in ({"subject": 0.6, "item": 0.6} | sds).items():
        logits = logits + of_each(random, table, unit.replace("_", " "), sd)
    return table.assign(skipped=(random.random(len(table)) < 1 / (1 + np.exp(-logits))).astype(int))


def effect(table: pd.DataFrame, planted: bool, size: float, column: str = "cond", level: str = "b") -> np.ndarray:
    return np.where(table[column] == level, size, 0) if planted else np.zeros(len(table))


def between(table: pd.DataFrame, unit: str, first: int) -> pd.DataFrame:
    """With the first few readers or items in one condition, and the rest in the other."""
    return table.assign(cond=np.where(table[unit] <= first, "a", "b"))


@design
def latin_square(random: Random, planted: bool) -> Study:
    """24 readers by 16 items, who both differ in the effect"""
    table = rotated(crossed(subject=24, item=16))
    return with_times(random, table, effect(table, planted, 0.12), subject_cond=0.06, item_cond=0.06), {}


@design
def between_items(random: Random, planted: bool) -> Study:
    """8 items in each condition"""
    table = between(crossed(subject=24, item=16), "item", 8)
    return with_times(random, table, effect(table, planted, 0.25)), {}


@design
def item_nr(random: Random, planted: bool) -> Study:
    """the same, with the items in a column `item_nr`"""
    table, options = between_items(random, planted)
    return table.rename(columns={"item": "item_nr"}), options


@design
def items_renumbered(random: Random, planted: bool) -> Study:
    """the same, numbered from 1 in each condition; `--between-items`"""
    table, _ = between_items(random, planted)
    return table.assign(item=(table["item"] - 1) % 8 + 1), {"between_items": "cond"}


@design
def between_readers(random: Random, planted: bool) -> Study:
    """12 readers in each group"""
    table = between(crossed(subject=24, item=16), "subject", 12)
    return with_times(random, table, effect(table, planted, 0.25)), {}


@design
def ids_reused_in_groups(random: Random, planted: bool) -> Study:
    """the same, numbered from 1 in each group; `--between-readers`"""
    table, _ = between_readers(random, planted)
    return table.assign(subject=(table["subject"] - 1) % 12 + 1), {"between_readers": "cond"}


@design
def ids_reused_in_lists(random: Random, planted: bool) -> Study:
    """a Latin square with readers numbered from 1 in each list; `--between-readers`"""
    table = rotated(crossed(subject=24, item=16))
    table = with_times(random, table, effect(table, planted, 0.08))
    return table.assign(list=table["subject"] % 2, subject=(table["subject"] + 1) // 2), {"between_readers": "list"}


@design
def read_twice(random: Random, planted: bool) -> Study:
    """every item in both conditions; `--repeated`"""
    table = crossed(subject=16, item=12).merge(pd.DataFrame({"cond": ["a", "b"]}), how="cross")
    table = with_times(random, table, effect(table, planted, 0.1), subject_cond=0.06, subject_item=0.1)
    return table, {"repeated": True}


@design
def three_levels(random: Random, planted: bool) -> Study:
    """18 readers by 18 items, each reader with a mean of their own in each condition"""
    table = rotated(crossed(subject=18, item=18), "abc")
    return with_times(random, table, effect(table, planted, 0.15), subject_cond=0.1), {}


@design
def unbalanced(random: Random, planted: bool) -> Study:
    """conditions 3 to 1, groups of 6 and 18, and a fifth of the rows lost"""
    table = rotated(crossed(subject=24, item=16), "aaab")
    table["group"] = np.where(table["subject"] <= 6, "L1", "L2")
    table = with_times(random, table, effect(table, planted, 0.18), subject_cond=0.1)
    return table[random.random(len(table)) < 0.8], {"factors": "cond,group"}


@design
def two_by_two(random: Random, planted: bool) -> Study:
    """readers differ in the interaction, and in neither main effect"""
    table = crossed(subject=24, item=16)
    cell = (table["subject"] + table["item"]) % 4
    table = table.assign(cond=np.where(cell % 2, "a", "b"), other=np.where(cell // 2, "x", "y"))
    product = np.where((table["cond"] == "a") == (table["other"] == "x"), 0.25, -0.25)
    shift = effect(table, planted, 0.08) + product * of_each(random, table, "subject", 0.4)
    return with_times(random, table, shift), {"factors": "cond,other"}


@design
def covariate(random: Random, planted: bool) -> Study:
    """readers differ in their slope of the trial's order"""
    table = rotated(crossed(subject=24, item=16))
    table["order"] = np.concatenate([random.permutation(16) + 1 for _ in range(24)])
    shift = effect(table, planted, 0.08) + of_each(random, table, "subject", 0.02) * (table["order"] - 8.5)
    return with_times(random, table, shift), {"covariates": "order"}


@design
def moderator(random: Random, planted: bool) -> Study:
    """a reader's score, while readers differ in the effect; `--moderators`"""
    table = rotated(crossed(subject=24, item=16))
    table["score"] = (75 + of_each(random, table, "subject", 10)).round(1)
    return with_times(random, table, effect(table, planted, 0.12), subject_cond=0.08), {"moderators": "score"}


@design
def eight_regions(random: Random, planted: bool) -> Study:
    """self-paced reading, 12 readers by 8 items; the planted effect is in one region"""
    table = rotated(crossed(subject=12, item=8, region=8))
    shift = effect(table, planted, 0.25) * (table["region"] == 5)
    return with_times(random, table, shift, item_region=0.1), {}


@design
def four_measures(random: Random, planted: bool) -> Study:
    """four times that build on each other"""
    table, _ = latin_square(random, planted)
    more = random.exponential(200, (3, len(table))).round() * (random.random((3, len(table))) < 0.25)
    table = table.assign(first_fixation=table["rt"], gaze=table["rt"] + more[0])
    return table.assign(go_past=table["gaze"] + more[1], total_time=table["gaze"] + more[2]), {"measures": None}


@design
def word_factor(random: Random, planted: bool) -> Study:
    """two passages of 40 words, and a factor that belongs to the word"""
    table = crossed(subject=16, item=2, position=40)
    table["word"] = "w" + (100 * table["item"] + table["position"]).astype(str)
    table["cond"] = np.where(table["position"] % 2, "a", "b")
    return with_times(random, table, effect(table, planted, 0.12), word=0.15), {}


@design
def word_covariate(random: Random, planted: bool) -> Study:
    """8 sentences of 12 words, and a covariate that belongs to the word"""
    table = rotated(crossed(subject=16, item=8, position=12))
    table["x"] = of_each(random, table, "item position", 1).round(3)
    return with_times(random, table, effect(table, planted, 0.05), item_position=0.15), {"covariates": "x"}


@design
def binomial(random: Random, planted: bool) -> Study:
    """skipping in a Latin square of 24 by 24, where both differ in the effect"""
    table = rotated(crossed(subject=24, item=24))
    table = with_skips(random, table, effect(table, planted, 0.7), subject_cond=0.3, item_cond=0.3)
    return table, {"measures": "skipped"}


@design
def binomial_between_items(random: Random, planted: bool) -> Study:
    """skipping, with 8 items in each condition"""
    table = between(crossed(subject=24, item=16), "item", 8)
    return with_skips(random, table, effect(table, planted, 1.2)), {"measures": "skipped"}


@design
def binomial_between_readers(random: Random, planted: bool) -> Study:
    """skipping, with 10 readers in each group"""
    table = between(crossed(subject=20, item=20), "subject", 10)
    return with_skips(random, table, effect(table, planted, 1.1)), {"measures": "skipped"}


@design
def skewed(random: Random, planted: bool) -> Study:
    """ex-Gaussian times, with 2% lapses of seconds"""
    table = rotated(crossed(subject=24, item=16))
    tail = random.exponential(120 * np.exp(of_each(random, table, "subject", 0.4)))
    lapses = random.uniform(1000, 4000, len(table)) * (random.random(len(table)) < 0.02)
    centre = (
        250 + of_each(random, table, "subject", 30) + of_each(random, table, "item", 20) + effect(table, planted, 45)
    )
    return table.assign(rt=(random.normal(centre, 30) + tail + lapses).round()), {}


@design
def rereading(random: Random, planted: bool) -> Study:
    """a time that is mostly 0"""
    table = rotated(crossed(subject=24, item=16))
    table = with_skips(random, with_times(random, table), effect(table, planted, 0.8))
    return table.assign(rereading=table["rt"] * table["skipped"]), {"measures": "rereading"}


@design
def skips_as_zero(random: Random, planted: bool) -> Study:
    """gaze is 0 for a skip, and one condition is skipped four times as often"""
    table, _ = latin_square(random, planted)
    skipped = random.random(len(table)) < np.where(table["cond"] == "b", 0.4, 0.1)
    return table.assign(gaze=table["rt"].mask(skipped, 0)), {"measures": "gaze"}


@design
def long_fixations(random: Random, planted: bool) -> Study:
    """skipping from fixations, of which one condition has many long ones; `--drop-long`"""
    trials = rotated(crossed(subject=24, item=16))
    trials = with_skips(random, trials, effect(trials, planted, 0.8)).rename(columns={"subject": "reader_id"})
    words = crossed(item=16, word_index=3).assign(word="word")
    fixations = trials.merge(words[["item", "word_index"]]).query("word_index != 2 or skipped == 0")
    is_long = (fixations["cond"] == "b") & (fixations["word_index"] == 2) & (random.random(len(fixations)) < 0.3)
    fixations = fixations.assign(duration=np.where(is_long, 900, 220)).drop(columns="skipped")
    options = {"measures": "skipped", "regions": {"target": "2"}, "drop_long": 800}
    return {"words": words, "fixations": fixations}, options


@design
def planned(random: Random, planted: bool) -> Study:
    """`three_levels`, with two planned comparisons; `--hypothesis`"""
    table, _ = three_levels(random, planted)
    return table, {"hypothesis": ["cond_ba=cond.b - cond.a", "cond_bc=cond.b - cond.c"]}


@design
def planned_beside_an_effect(random: Random, planted: bool) -> Study:
    """one planned comparison of two levels, while the third is far slower; `--hypothesis`"""
    table, _ = three_levels(random, planted)
    table["rt"] = (table["rt"] * np.where(table["cond"] == "c", 1.5, 1)).round()
    return table, {"hypothesis": "cond_ba=cond.b - cond.a"}


@design
def moderator_of_items(random: Random, planted: bool) -> Study:
    """an item's rating, while items differ in the effect; `--moderators`"""
    table = rotated(crossed(subject=24, item=16))
    table["rating"] = (4 + of_each(random, table, "item", 1)).round(2)
    return with_times(random, table, effect(table, planted, 0.12), item_cond=0.08), {"moderators": "rating"}


@design
def binomial_groups(random: Random, planted: bool) -> Study:
    """skipping by two groups of 10 readers, who differ in the effect"""
    table = rotated(crossed(subject=20, item=24))
    table["group"] = np.where(table["subject"] <= 10, "L1", "L2")
    table = with_skips(random, table, effect(table, planted, 0.8), subject_cond=0.4)
    return table, {"factors": "cond,group", "measures": "skipped"}


@design
def inverse(random: Random, planted: bool) -> Study:
    """`latin_square`; `--transform rt=inverse`"""
    return latin_square(random, planted)[0], {"transform": "rt=inverse"}


@design
def gamma(random: Random, planted: bool) -> Study:
    """`latin_square`; `--transform rt=gamma`"""
    return latin_square(random, planted)[0], {"transform": "rt=gamma"}


@design
def gamma_between_items(random: Random, planted: bool) -> Study:
    """`between_items`; `--transform rt=gamma-log`"""
    return between_items(random, planted)[0], {"transform": "rt=gamma-log"}


@design
def gamma_skewed(random: Random, planted: bool) -> Study:
    """`skewed`; `--transform rt=gamma-log`"""
    return skewed(random, planted)[0], {"transform": "rt=gamma-log"}


def with_counts(random: Random, planted: bool, row_sd: float) -> Study:
    """About two fixations a trial, in a Latin square. `row_sd` makes them vary more than Poisson counts do."""
    table = rotated(crossed(subject=24, item=16))
    log_means = 0.7 + effect(table, planted, 0.35) + random.normal(0, row_sd, len(table))
    for unit, sd in {"subject": 0.3, "item": 0.2, "subject cond": 0.08}.items():
        log_means = log_means + of_each(random, table, unit, sd)
    table["n_fixations"] = random.poisson(np.exp(log_means))
    return table, {"measures": "n_fixations", "transform": "n_fixations=poisson"}


@design
def poisson(random: Random, planted: bool) -> Study:
    """counts of fixations; `--transform n_fixations=poisson`"""
    return with_counts(random, planted, row_sd=0)


@design
def overdispersed(random: Random, planted: bool) -> Study:
    """the same, varying over twice as much as Poisson counts do"""
    return with_counts(random, planted, row_sd=0.7)


@design
def bayes_factor(random: Random, planted: bool) -> Study:
    """`latin_square`; `--prior 0.1`"""
    return latin_square(random, planted)[0], {"prior": 0.1}


@design
def divergence(random: Random, planted: bool) -> Study:
    """24 readers by 48 items, who both differ in the effect; `--divergence`"""
    table = rotated(crossed(subject=24, item=48))
    table = with_times(random, table, effect(table, planted, 0.12), subject_cond=0.06, item_cond=0.06)
    return table, {"divergence": "rt"}
