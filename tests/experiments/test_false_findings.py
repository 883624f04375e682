"""Simulated studies in which nothing has an effect, and the defaults must find none."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eyetools
from eyetools import InputError
from eyetools.examples.export import simulated_reports
from eyetools.studies.fixation_effects import fit_models
from eyetools.studies.proficiency import analyse as relate_to_scores
from eyetools.studies.reader_variables import HeldConstant

pytestmark = pytest.mark.needs_r
NULL_DESIGNS = runpy.run_path(str(Path(__file__).parents[2] / "analyses" / "_null_designs.py"))
# At the level of .05, one null study in twenty has a finding, as that of seed 0 does for this design.
NULL_SEEDS = {"unbalanced": 1}


def row_of(results, term):
    return results.tables["effects"].set_index("term").loc[term]


def words_of(results):
    return " ".join(results.text().split())


@pytest.mark.parametrize("design", NULL_DESIGNS["DESIGNS"])
def test_a_seeded_study_of_each_null_design_finds_nothing(design):
    assert not any(NULL_DESIGNS["findings"](design, NULL_SEEDS.get(design, 0), planted=False).values())


@pytest.mark.parametrize(
    ("name", "options", "term", "by_hand"),
    [
        ("covariate", {"covariates": "x"}, "x", "cond + x + (1 | subject) + (1 | item) + (1 | item:position)"),
        ("factor", {"factors": "kind"}, "kind", "kind + (1 | subject) + (1 | item) + (1 | word)"),
    ],
)
@pytest.mark.parametrize("position", ["position", "w"])
def test_a_predictor_of_the_word_is_tested_over_words(analyse, cases, in_r, name, options, term, by_hand, position):
    path = cases / f"null-word-level-{name}.csv"
    results = analyse(pd.read_csv(path).rename(columns={"position": position}), measures="rt", **options)
    [expected] = in_r(f"""
        m <- lmerTest::lmer(log(rt) ~ {by_hand}, read.csv("{path.as_posix()}")); tail(coef(summary(m))[, 5], 1)""")
    assert row_of(results, term)["p_value"] == pytest.approx(expected, abs=0.01)
    assert "intercepts for readers, items, words" in words_of(results)


@pytest.mark.parametrize("name", ["item_nr", "sentence_id", "sent_nr", "itemid", "Item Number", "stimulus.no"])
def test_items_are_found_under_their_usual_names(analyse, cases, name):
    table = pd.read_csv(cases / "null-items-in-item_nr.csv")
    by_item = np.log(table["rt"]).groupby([table["cond"], table["item_nr"]]).mean()
    expected = stats.ttest_ind(by_item["a"], by_item["b"]).pvalue
    results = analyse(table.rename(columns={"item_nr": name}), measures="rt")
    assert row_of(results, "cond")["p_value"] == pytest.approx(expected, abs=1e-3) == pytest.approx(0.395, abs=1e-3)


def test_without_a_column_of_items_it_stops_unless_there_are_none(analyse, cases):
    table = pd.read_csv(cases / "null-items-in-item_nr.csv").rename(columns={"item_nr": "frame"})
    with pytest.raises(InputError, match='item="none"'):
        analyse(table, measures="rt")
    assert "item" not in row_of(analyse(table, measures="rt", item="none"), "cond")["formula"]


def test_a_covariate_has_slopes_wherever_its_zero_lies(analyse, cases, in_r):
    table = pd.read_csv(cases / "null-covariate-slopes.csv")
    [expected] = in_r(f"""d <- read.csv("{(cases / "null-covariate-slopes.csv").as_posix()}")
        coef(summary(lmerTest::lmer(log(rt) ~ cond + order + (order | subject) + (1 | item), d)))[3, 5]""")
    near, far = (analyse(table.assign(order=table["order"] + at), measures="rt", covariates="order") for at in (0, 500))
    assert row_of(near, "order")["p_value"] == pytest.approx(expected, abs=0.02)
    assert row_of(far, "order")["p_value"] == pytest.approx(row_of(near, "order")["p_value"], abs=1e-3)


def test_a_slope_with_variance_stays_when_another_has_none(analyse):
    table, options = NULL_DESIGNS["two_by_two"](np.random.default_rng(0), False)
    results = analyse(table, measures="rt", **options)
    cells = np.log(table["rt"]).groupby([table[name] for name in ("cond", "other", "subject")]).mean()
    by_reader = cells["b", "y"] - cells["a", "y"] - cells["b", "x"] + cells["a", "x"]
    # Before lme4 had diag(), uncorrelated slopes were written with ||.
    assert "cond:other | subject" in row_of(results, "cond:other")["formula"].replace("||", "|")
    assert row_of(results, "cond:other")["std_error"] == pytest.approx(by_reader.sem(), rel=0.25)


def test_a_variance_that_is_only_stuck_at_zero_is_not_believed(analyse, corpora, in_r):
    path = corpora / "papers" / "phonology-survival" / "SCA.csv"
    expected = in_r(f"""d <- read.csv("{path.as_posix()}")
        d <- transform(d, b = (condition == 2) - 1 / 3, c = (condition == 3) - 1 / 3)
        m <- lmerTest::lmer(log(gzd) ~ b + c + (b + c || subject) + (b + c || item), d,
                            control = lme4::lmerControl("bobyqa"))
        coef(summary(m))[, "df"]""")
    results = analyse(path, "condition", measures="gzd")
    if results.record["versions"]["lme4"] < "2.0-6":
        pytest.skip("without diag(), the correlations of a factor's contrasts stay")
    tables = results.tables
    assert tables["models"]["converged"].all()
    assert tables["effects"]["df"].tolist() == pytest.approx(expected, rel=0.02)


def test_regions_are_corrected_together_unless_one_was_planned(analyse):
    together = (
        analyse("null-eight-regions.csv", measures="rt", random="intercepts").tables["effects"].query("term == 'cond'")
    )
    assert together["p_adjusted"].min() == pytest.approx(8 * together["p_value"].min())
    results = analyse("null-eight-regions.csv", measures="rt", random="intercepts", primary="2")
    planned = results.tables["effects"].query("term == 'cond'").set_index("region")
    assert planned["p_adjusted"]["2"] == planned["p_value"]["2"]
    assert planned["exploratory"].tolist() == [region != "2" for region in planned.index]
    assert planned["p_adjusted"].drop("2").min() == pytest.approx(7 * planned["p_value"].drop("2").min())
    assert "In region 1, where the tests were exploratory," in words_of(results)
    with pytest.raises(InputError, match="9, which is no region"):
        analyse("null-eight-regions.csv", measures="rt", primary="9")


def test_a_factors_contrasts_are_one_family(analyse):
    tables = analyse("three-codes.csv", random="intercepts").tables
    contrasts = tables["effects"].iloc[1:].sort_values("p_value")
    holm = [2 * contrasts["p_value"].iloc[0], contrasts["p_value"].iloc[1]]
    assert contrasts["p_adjusted"].tolist() == pytest.approx(np.maximum(holm, tables["tests"]["p_value"][0]))


def test_a_logistic_effect_between_few_items_has_their_degrees_of_freedom(analyse, in_r, tmp_path):
    table, options = NULL_DESIGNS["binomial_between_items"](np.random.default_rng(0), False)
    row = row_of(analyse(table, **options), "cond")
    table.assign(cond=(table["cond"] == "b") - 0.5).to_csv(path := tmp_path / "table.csv")
    [z] = in_r(f"""exact <- lme4::glmerControl(tolPwrss = 1e-12)
        coef(summary(lme4::glmer({row["formula"]}, read.csv("{path.as_posix()}"), binomial, exact)))[2, 3]""")
    assert (row["df"], row["p_value"]) == (14, pytest.approx(2 * stats.t.sf(abs(z), 14), abs=1e-3))


@pytest.mark.parametrize(
    ("random", "expected"),
    [
        ("(1 + cond | subject) + (1 | item)", [22, 22, 22]),
        ("(1 | subject) + (1 + cond || item)", [15, 22, np.nan]),
        ("intercepts", [np.nan, 22, np.nan]),
    ],
)
def test_a_logistic_effect_with_a_slope_has_the_degrees_of_freedom_of_its_units(analyse, random, expected):
    table, options = NULL_DESIGNS["binomial"](np.random.default_rng(0), False)
    table = table.query("item <= 16").assign(group=lambda rows: np.where(rows["subject"] > 12, "L1", "L2"))
    effects = analyse(table, "cond,group", random=random, simplify=False, **options).tables["effects"]
    assert effects["df"][1:].tolist() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("option", ["drop_long", "drop_blinks"])
def test_a_dropped_long_or_blinked_fixation_makes_no_skip(analyse, cases, option):
    fixations = pd.read_csv(cases / "long-fixations" / "fixations.csv")
    source = {
        "words": cases / "long-fixations" / "words.csv",
        "fixations": fixations.assign(blink=fixations["duration"] > 800),
    }
    cleaning = {option: 800 if option == "drop_long" else True}
    results = analyse(source, regions={"target": "5"}, measures="skipped,gaze", random="intercepts", **cleaning)
    means = results.tables["means"].set_index(["measure", "cond"])
    trials = fixations.assign(on=fixations["word_index"] == 5).groupby(["cond", "reader_id", "text_id"])["on"].any()
    assert means["pooled_mean"]["skipped"].tolist() == (~trials).groupby("cond").mean().tolist()
    on_target = fixations[fixations["word_index"] == 5].groupby(["cond", "reader_id", "text_id"])["duration"]
    sound = on_target.sum()[on_target.max() <= 800].groupby("cond")
    assert means.loc["gaze", ["n_obs", "pooled_mean"]].to_numpy() == pytest.approx(
        sound.agg(["size", "mean"]).to_numpy()
    )


def test_a_score_that_is_only_a_readers_speed_has_no_effect_on_entropy():
    random = np.random.default_rng(0)
    trials = pd.MultiIndex.from_product([range(40), range(15)], names=["reader_id", "text_id"]).to_frame(index=False)
    speed, own = random.normal(0, 0.3, 40), random.normal(0, 0.2, len(trials))
    # Entropy goes with a reader's speed, but not with that of one trial among their others.
    entropy = (
        2 + speed[trials["reader_id"]] + random.normal(0, 0.05, 40)[trials["reader_id"]] + random.normal(0, 0.1, 600)
    )
    trials = trials.astype(str).assign(ms_per_word=250 * np.exp(speed[trials["reader_id"]] + own), n_words=10)
    trials = trials.assign(n_fixations=12, mean_predictability=-entropy, mean_entropy=entropy, sum_entropy=12 * entropy)
    scores = (np.log(trials["ms_per_word"]).groupby(trials["reader_id"]).mean() + random.normal(0, 0.2, 40)).to_frame(
        "score"
    )
    models = relate_to_scores(trials, scores, HeldConstant(scores[[]], scores[[]]))["models"]
    slopes = models.query("term == 'proficiency'").groupby("adjusted_for")["p_value"]
    assert slopes.max()["text"] < 0.001
    assert slopes.min()["all"] > 0.05


def test_the_next_fixations_verdict_must_hold_over_words(cases, in_r):
    path = cases / "null-word-level-covariate.csv"
    names = {
        "subject": "reader_id",
        "item": "text_id",
        "position": "word_index",
        "rt": "nfd",
        "x": "eyelm_predictability",
    }
    table = pd.read_csv(path).rename(columns=names).assign(word="w", within_line=True, saccade_in=1)
    effect = fit_models(table, ["nfd"], ["eyelm_predictability"], []).tables["effects"].iloc[0]
    [expected] = (
        in_r(f"""m <- lmerTest::lmer(log(rt) ~ x + (1 | subject) + (1 | item/position), read.csv("{path.as_posix()}"))
        coef(summary(m))[2, 5]""")
    )
    assert effect["word_intercepts_p_value"] == pytest.approx(expected, abs=1e-3)
    assert (effect["verdict_paper_model"], effect["verdict"]) == ("same", "unclear")


def test_a_covariate_that_is_missing_for_skips_is_no_predictor_of_them(analyse, cases):
    table = pd.read_csv(cases / "skips-as-zero.csv")
    late = np.random.default_rng(0).random(len(table)) < 0.2
    table = table.assign(skipped=table["gaze"] == 0, score=table["item"].mod(7).where((table["gaze"] > 0) | late))
    models = analyse(table, measures="gaze,skipped", covariates="score", random="intercepts").tables["models"]
    assert models["fitted"].tolist() == [True, False]
    assert "depends on skipped" in models["note"][1]


def test_robustness_counts_no_model_that_lacks_a_needed_slope(analyse):
    options = {"factors": "group", "measures": "rt", "repeated": True, "robustness": True}
    usual = analyse("reader-ids-reused-in-groups.csv", **options).tables
    assert usual["robustness"]["p_value"].min() > 0.05
    asked = analyse("reader-ids-reused-in-groups.csv", vary={"random": "intercepts"}, **options).tables
    assert asked["robustness"].query("not defensible")["p_value"].min() < 0.05
    pd.testing.assert_frame_equal(asked["robustness_summary"], usual["robustness_summary"])


@pytest.mark.parametrize("name", ["item_nr", "frame", None])
def test_the_versions_of_an_item_are_one_item(analyse, name):
    def gaze(change):
        fixations, areas = map(change, simulated_reports())
        corpus = eyetools.read_corpus(fixations, words=areas)
        return analyse(corpus, "plaus", regions={"target": "target"}, measures="gaze", random="intercepts")

    renamed = gaze(lambda report: report.rename(columns={"item": name}) if name else report.drop(columns="item"))
    if name:
        assert row_of(renamed, "plaus")["p_value"] == pytest.approx(
            row_of(gaze(lambda report: report), "plaus")["p_value"]
        )
        assert "16 items" in words_of(renamed)
    assert "varied within readers and within items" in words_of(renamed)
