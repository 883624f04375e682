"""Survival curves and divergence points, against slow and obvious versions, a published study and known truths."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eyetools.design import Design
from eyetools.experiments.divergence import divergence_points
from eyetools.experiments.divergence.gap_test import gap_test
from eyetools.experiments.divergence.pairs import condition_pairs
from eyetools.experiments.divergence.procedures import first_lasting_gap, first_run_of_ranks, group_point
from eyetools.factorial import Correction, Factorial
from eyetools.messages import InputError
from eyetools.report import render
from eyetools.report.document import Document, Paragraph
from eyetools.report.labels import Labels
from eyetools.style import figure_bytes

HOLM = Correction("holm", over_all=True, alpha=0.05)
NUMBERS = ["point", "conf_low", "conf_high", "n", "p_value"]


def study(seed=0, readers=12, items=24, levels="ab", between=None, item_slopes=0):
    """Times with no effect, in a Latin square or with the condition between readers or items."""
    random = np.random.default_rng(seed)
    reader, item = np.divmod(np.arange(readers * items), items)
    level = {None: reader + item, "readers": reader, "items": item}[between] % len(levels)
    logs = 5.4 + random.normal(0, 0.1, readers)[reader] + random.normal(0, 0.1, items)[item]
    logs += random.normal(0, item_slopes, (items, len(levels)))[item, level] + random.normal(0, 0.25, len(item))
    columns = {"subject": reader, "item": item, "cond": np.array(list(levels))[level], "rt": np.exp(logs).round()}
    return pd.DataFrame(columns).assign(region="all")


def delayed(table, by=80, beyond=0, level="b"):
    return table.assign(rt=table["rt"] + by * ((table["cond"] == level) & (table["rt"] > beyond)))


def factorial_of(table, factors=("cond",), measures=("rt",), **changes):
    levels = {name: sorted(table[name].unique()) for name in factors}
    factorial = Factorial(
        design=Design("subject", "item" if "item" in table else None),
        factors=levels,
        measures=dict.fromkeys(measures, "log"),
        levels=levels,
        contrasts={},
        covariates=[],
        moderators={},
        others=[],
        limits={},
        trim_by=[],
        regions=sorted(table["region"].unique()),
        primary=[],
    )
    return replace(factorial, **changes)


def analysed(table, factorial=None, correction=HOLM, seed=1):
    factorial = factorial or factorial_of(table)
    return divergence_points(table, list(factorial.measures), factorial, Labels(), correction, seed, simulated=False)


def sample_of(table, factors=("cond",)):
    return next(condition_pairs(table, ["rt"], factorial_of(table, factors))).sample


def text_of(found):
    blocks = [Paragraph(" ".join(found.methods())), *found.blocks("Table 4", "Figure 2")]
    return " ".join(render.as_text(Document("Results", blocks)).split())


def first_run(flags, length):
    return next((start for start in range(len(flags) - length + 1) if flags[start : start + length].all()), None)


def mean_survival(readers, time):
    return np.mean([(np.asarray(times)[:, None] > time).mean(axis=0) for times in readers], axis=0)


# Against slow and obvious versions


def test_the_run_of_ranks_is_that_of_sorted_samples():
    random = np.random.default_rng(0)
    n_found = 0
    for _ in range(300):
        pools = random.integers(100, 100 + random.choice([5, 30, 300]), (2, random.integers(1, 60)))
        faster, slower = (np.sort(random.choice(pool, 1200)) for pool in pools)
        rank = first_run(slower > faster, 100)
        values = np.union1d(*pools)
        counts = [np.searchsorted(drawn, values, side="right")[None] for drawn in (faster, slower)]
        expected = np.nan if rank is None else (faster[rank] + slower[rank]) / 2
        np.testing.assert_equal(first_run_of_ranks(values, *counts), [expected])
        n_found += rank is not None
    assert 100 < n_found < 290


def test_the_lasting_gap_is_that_of_bins_of_one_ms():
    random = np.random.default_rng(0)
    for _ in range(300):
        time = np.cumsum([0, *random.integers(1, 6, 12)])
        gaps = np.append(random.choice([-0.02, 0.0149, 0.015, 0.03], 12), 0)
        start = first_run(np.repeat(gaps[:-1], np.diff(time)) >= 0.015, 5)
        np.testing.assert_equal(first_lasting_gap(time, gaps[None]), [np.nan if start is None else start])


@pytest.mark.parametrize("between", [None, "readers"])
def test_the_confidence_interval_procedure_matches_a_plain_bootstrap(between):
    table = delayed(study(between=between), by=50)
    random = np.random.default_rng(1)
    groups = [[own.to_numpy() for _, own in rows.groupby("subject")["rt"]] for _, rows in table.groupby("cond")]
    points = []
    for _ in range(600):
        if between:
            drawn = [[group[place] for place in random.integers(len(group), size=len(group))] for group in groups]
        else:
            drawn = [[random.choice(times, len(times)) for times in group] for group in groups]
        faster, slower = (mean_survival(group, np.arange(400)) for group in drawn)
        points.append(first_run(slower - faster >= 0.015, 5))
    found = group_point(sample_of(table), seed=2)
    assert found[:3] == pytest.approx(np.quantile(points, [0.5, 0.025, 0.975]), abs=4)


def test_a_curve_is_the_mean_of_readers_shares_of_longer_times():
    table = delayed(study().sample(frac=0.7, random_state=0), by=30.5, level="a")
    curves = analysed(table).tables["survival"].set_index("time")
    time = np.arange(900.0)
    for column, level in (("survival_level", "b"), ("survival_against", "a")):
        readers = [own for _, own in table[table["cond"] == level].groupby("subject")["rt"]]
        np.testing.assert_allclose(curves[column].reindex(time).ffill(), mean_survival(readers, time), atol=1e-9)


def test_without_items_the_mean_gap_gets_a_paired_t_test_over_readers():
    table = study().drop(columns="item")
    table["rt"] += (table["cond"] == "b") * table["subject"] ** 2
    test = gap_test(sample_of(table))
    shares = table.assign(share=(table["rt"].to_numpy()[:, None] > test.time).mean(axis=1))
    means = shares.pivot_table("share", "subject", "cond")
    assert test.mean_gap == pytest.approx((means["b"] - means["a"]).mean())
    assert test.p_of_mean == pytest.approx(2 * stats.ttest_rel(means["b"], means["a"]).pvalue)


# Real data


def test_the_published_study(corpora):
    # Leinenger's Experiment 1: 173 ms [152, 193] from 41 readers. The column `divergence` has each reader's point.
    table = pd.read_csv(corpora / "papers" / "phonology-survival" / "SCA.csv").query("wordtype != 'Target'")
    found = analysed(table.assign(cond=table["wordtype"], rt=table["ffd"], region="all"))
    row = found.tables["divergence"].set_index("method").loc["individual"]
    assert list(row[["point", "conf_low", "conf_high"]]) == pytest.approx([173, 152, 193], abs=3)
    assert (row["n"], row["slower"]) == (41, "Ortho_control")
    readers = found.tables["divergence_readers"].astype({"reader_id": int}).set_index("reader_id")
    assert list(readers.index[~readers["included"]]) == [19, 20, 21, 25, 27, 30, 38]
    errors = (readers["point"] - table.groupby("subject")["divergence"].first()).abs()
    assert errors.median() == 0
    assert (errors < 3).mean() > 0.9
    # The means are 241 and 245 ms.
    assert not row["significant"]
    assert "no evidence of a difference" in text_of(found)


# Known truths


def test_a_planted_point_is_found_and_claimed():
    found = analysed(delayed(study(readers=30, items=80), by=60, beyond=160))
    rows = found.tables["divergence"]
    assert list(rows.columns[:9]) == ["region", "measure", "level", "against", "method", *NUMBERS[:4]]
    assert list(rows["method"]) == ["individual", "confidence-interval"]
    assert list(rows["point"]) == pytest.approx([160, 160], abs=25)
    assert rows["significant"].all()
    assert rows["apart_by"].between(160, 200).all()
    assert "differed (p < .001), with longer times in the cond b condition. The divergence point" in text_of(found)


def test_a_point_from_chance_is_in_the_table_but_is_not_claimed():
    found = analysed(study())
    rows = found.tables["divergence"]
    assert rows["point"].notna().all()
    assert not rows["significant"].any()
    assert rows["note"].str.contains("no evidence").all()
    assert "did not differ reliably" in text_of(found)
    assert "The divergence point was" not in text_of(found)


@pytest.mark.parametrize(
    "design",
    [
        {"readers": 40, "items": 12, "item_slopes": 0.2},
        {"readers": 40, "items": 4, "item_slopes": 0.25},
        {"readers": 30, "items": 12, "between": "items"},
        {"readers": 12, "items": 30, "between": "readers"},
    ],
    ids=["items differ in the effect", "four items", "between items", "between readers"],
)
def test_false_claims_are_rare(design):
    n_claims = sum(gap_test(sample_of(study(seed, **design))).p_value < 0.05 for seed in range(100))
    assert n_claims <= stats.binom.ppf(0.95, 100, 0.05)


def test_another_factor_that_is_unevenly_spread_gives_no_finding():
    table = study(readers=30, items=40)
    is_hard = np.random.default_rng(0).random(len(table)) < np.where(table["cond"] == "b", 0.8, 0.2)
    table = table.assign(other=np.where(is_hard, "hard", "easy"), rt=table["rt"] + 80 * is_hard)
    assert gap_test(sample_of(table)).p_value < 0.001
    assert gap_test(sample_of(table, ("cond", "other"))).p_value > 0.05


def test_curves_that_first_part_the_other_way_have_no_onset():
    table = study(readers=30, items=40)
    wider = (220 * (table["rt"] / 220) ** 2).round()
    found = analysed(table.assign(rt=table["rt"].mask(table["cond"] == "b", wider)))
    row = found.tables["divergence"].iloc[0]
    assert row["significant"]
    assert row["reversed_by"] < 220 < row["apart_by"]
    assert "does not mark the onset" in text_of(found)


# Which pairs, and their correction


def test_a_pair_gives_the_same_whatever_else_is_analysed():
    table = delayed(study(levels="abc"), by=30)
    alone = analysed(table[table["cond"] != "c"]).tables["divergence"]
    more = pd.concat([study(1, levels="abc").assign(region="after"), table]).sample(frac=1, random_state=0)
    more["gaze"] = more["rt"] + 7
    among = analysed(more, factorial_of(more, measures=("gaze", "rt")))
    turned = analysed(table, replace(factorial_of(table), factors={"cond": ["c", "b", "a"]}))
    for found, pair in ((among, "level == 'b' and against == 'a'"), (turned, "level == 'a' and against == 'b'")):
        rows = found.tables["divergence"].query(f"region == 'all' and measure == 'rt' and {pair}")
        np.testing.assert_array_equal(rows[NUMBERS], alone[NUMBERS])


@pytest.mark.parametrize(
    ("levels", "coding", "pairs"),
    [("abc", "half", "ba ca cb"), ("abcde", "half", "ba ca da ea"), ("abcde", "sum", "ae be ce de")],
)
def test_which_pairs_are_compared(levels, coding, pairs):
    table = study(levels=levels)
    found = condition_pairs(table, ["rt"], factorial_of(table, contrasts={"cond": coding}))
    assert [pair.level + pair.against for pair in found] == pairs.split()


def test_p_values_are_corrected_over_pairs_and_regions_but_apart_for_the_planned_one():
    table = pd.concat(study(seed, 6, levels="abc").assign(region=name) for seed, name in enumerate("xyz"))
    found = analysed(table, factorial_of(table, primary=["y"]), replace(HOLM, method="bonferroni"))
    rows = found.tables["divergence"]
    n_tests = np.where(rows["region"] == "y", 3, 6)
    np.testing.assert_allclose(rows["p_adjusted"], np.minimum(n_tests * rows["p_value"], 1))
    assert "across the pairs of levels and regions by Bonferroni’s method, with the exploratory" in text_of(found)
    assert "In nine comparisons, the curves did not differ reliably." in text_of(found)


def test_a_factor_between_readers_has_no_individual_points():
    found = analysed(delayed(study(readers=24, between="readers")))
    rows = found.tables["divergence"].set_index("method")
    assert np.isnan(rows.loc["individual", "point"])
    assert rows.loc["individual", "note"] == "not possible between readers"
    assert rows.loc["confidence-interval", "n"] == 24
    assert found.tables["divergence_readers"].empty
    assert "the individual-participant procedure did not apply" in text_of(found)


# Awkward data


def test_a_reader_without_values_in_a_condition_is_listed_and_left_out():
    table = delayed(study())
    table.loc[(table["subject"] == 3) & (table["cond"] == "b"), "rt"] = np.nan
    found = analysed(table)
    reader = found.tables["divergence_readers"].set_index("reader_id").loc["3"]
    assert list(reader[["included", "n_level", "n_against"]]) == [False, 0, 12]
    without = analysed(table[table["subject"] != 3])
    np.testing.assert_array_equal(found.tables["divergence"][NUMBERS], without.tables["divergence"][NUMBERS])
    assert "11 of 12 readers" in text_of(found)


@pytest.mark.parametrize(
    ("table", "said"),
    [
        (study().assign(rt=200.0), "No divergence point was found"),
        (study().assign(rt=np.nan), "too few values to compare"),
        (study().assign(rt=lambda rows: rows["rt"].where(rows["cond"] == "a")), "too few values to compare"),
        (delayed(study(readers=1)), "could not be tested"),
        (delayed(study(items=2, between="items")), "could not be tested"),
        (delayed(study(readers=2, between="readers")), "could not be tested"),
    ],
    ids=["constant", "empty", "one condition", "one reader", "one item in each", "one reader in each"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_data_that_allow_no_claim(table, said):
    found = analysed(table)
    assert len(found.tables["divergence"]) == 2
    assert not found.tables["divergence"]["significant"].any()
    assert said in text_of(found)


def test_long_times_have_late_points_and_take_little_memory():
    table = delayed(study(readers=20, items=100), by=60, beyond=160)
    table["rt"] *= 1000.3
    tracemalloc.start()
    rows = analysed(table).tables["divergence"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert list(rows["point"]) == pytest.approx([160_000, 160_000], rel=0.2)
    assert peak < 100e6


@pytest.mark.parametrize(
    ("name", "values", "said"),
    [
        ("skipped", lambda rt: rt > 200, "skipped is not a time"),
        ("rating", lambda rt: rt % 7, "does not look like a time in ms"),
        ("gaze", np.log, "does not look like a time in ms"),
        ("residual", lambda rt: rt - 220, "has values below 0"),
    ],
)
def test_a_measure_that_is_no_time_is_refused(name, values, said):
    table = study()
    table[name] = values(table["rt"])
    with pytest.raises(InputError, match=said):
        analysed(table, factorial_of(table, measures=[name]))


def test_a_measure_that_is_not_analysed_is_refused():
    with pytest.raises(InputError, match=r"names gaze, which is not among the measures analysed \(rt\)"):
        divergence_points(study(), ["gaze"], factorial_of(study()), Labels(), HOLM, 0, simulated=False)


def test_the_table_and_the_figure_have_their_files_name():
    table = delayed(study())
    found = divergence_points(table, ["RT"], factorial_of(table), Labels({"b": "rare"}), HOLM, 0, simulated=True)
    *_, text_table, picture = found.blocks("Table 4", "Figure 2")
    assert (text_table.name, picture.name) == ("divergence", "divergence")
    assert text_table.cell_rows()[0][0] == "rare vs. cond a"
    assert picture.figure.get_suptitle() == "The data are simulated."
    assert figure_bytes(picture.figure, dpi=30)
