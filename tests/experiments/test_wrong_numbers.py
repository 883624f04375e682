"""Tables as labs keep them, whose numbers and words the analyses must get right or refuse."""

import numpy as np
import pandas as pd
import pytest

import eyetools
from eyetools import InputError

pytestmark = pytest.mark.needs_r
QUICK = {"random": "intercepts"}


def words_of(results):
    return " ".join(results.text().split())


def means_by_hand(table, measure, cells="cond"):
    return table.groupby([*np.atleast_1d(cells), "subject"])[measure].mean().groupby(cells).mean().tolist()


@pytest.mark.parametrize("name", ["gaze", "FirstFixDur", "GD", "IA_DWELL_TIME"])
def test_a_time_of_0_is_a_skip_on_every_scale(analyse, cases, name):
    table = pd.read_csv(cases / "skips-as-zero.csv").rename(columns={"gaze": name})
    expected = means_by_hand(table[table[name] > 0], name)
    assert np.round(expected).tolist() == [247, 256]
    assert eyetools.describe(table, "cond", name)["mean"].tolist() == pytest.approx(expected)
    results = analyse(table, measures=name, transform={name: "raw"}, **QUICK)
    assert results.tables["means"]["mean"].tolist() == pytest.approx(expected)
    assert eyetools.lmer(f"{name} ~ cond", table).n_obs == results.tables["effects"]["n_obs"][0] == 374


def test_zeros_are_real_in_rereading_and_asked_about_in_a_column_of_the_users(analyse, cases):
    table = pd.read_csv(cases / "rereading-with-zeros.csv")
    real, skips = means_by_hand(table, "rereading"), means_by_hand(table.query("rereading > 0"), "rereading")
    assert analyse(table, measures="rereading", **QUICK).tables["means"]["mean"].tolist() == pytest.approx(real)
    table = table.rename(columns={"rereading": "later"})
    for means_of in (
        lambda **options: analyse(table, measures="later", **QUICK, **options).tables["means"],
        lambda **options: eyetools.describe(table, "cond", "later", **options),
    ):
        with pytest.raises(InputError, match=r'missing=0.*transform=\{"later": "raw"\}'):
            means_of()
        assert means_of(transform={"later": "raw"})["mean"].tolist() == pytest.approx(real)
        assert means_of(missing=0)["mean"].tolist() == pytest.approx(skips)


@pytest.mark.parametrize("code", [-999, -1, 9999])
def test_a_code_for_a_missing_time_is_named_and_then_read(analyse, cases, code):
    table = pd.read_csv(cases / "missing-code-minus-999.csv").replace({"rt": {-999: code}})
    clean = table.assign(rt=table["rt"].mask(table["rt"] == code))
    for run in (
        lambda data, **options: analyse(data, measures="rt", **QUICK, **options).tables["effects"],
        lambda data, **options: eyetools.describe(data, "cond", "rt", **options),
        lambda data, **options: eyetools.lmer("rt ~ cond + (1 | subject)", data, **options).fixed,
    ):
        with pytest.raises(InputError, match=f"rt is {code} in 6 row.*row 24.*missing"):
            run(table)
        pd.testing.assert_frame_equal(run(table, missing=code), run(clean))


def test_a_code_for_any_column_spares_yes_or_no_and_contrasts(analyse, cases):
    table = pd.read_csv(cases / "skips-as-zero.csv").rename(columns={"gaze": "rt"})
    table = table.assign(missed=(table["rt"] == 0).astype(int), side=table["item"] // 2 % 2 * 2 - 1)
    results = analyse(table, measures="rt,missed", covariates="side", missing=[0, -1], **QUICK)
    assert results.tables["models"]["n_obs"].tolist() == [374, 480]


def test_a_score_is_no_factor_but_a_moderator(analyse, cases, in_r):
    with pytest.raises(InputError, match='moderators="score"'):
        analyse("reader-score.csv", "cond,score")
    effects = analyse("reader-score.csv", moderators="score").tables["effects"]
    expected = in_r(f"""
        d <- read.csv("{(cases / "reader-score.csv").as_posix()}"); d$cond <- (d$cond == "b") - 0.5
        own <- d$score[!duplicated(d$subject)]; d$score <- (d$score - mean(own)) / sd(own)
        coef(summary(lmerTest::lmer({effects["formula"][0]}, d)))[, c(1, 5)]""")
    assert effects["term"].tolist() == ["(Intercept)", "cond", "score", "cond:score"]
    assert [*effects["estimate"], *effects["p_value"]] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "factor", "option", "column", "told"),
    [
        (
            "reader-ids-reused-in-groups",
            "group",
            "between_readers",
            "subject",
            "24 readers and 16 items. Group varied between readers",
        ),
        (
            "items-numbered-per-condition",
            "cond",
            "between_items",
            "item",
            "24 readers and 16 items. Cond varied within readers and between",
        ),
    ],
)
def test_reused_ids_are_asked_about(analyse, cases, name, factor, option, column, told):
    table = pd.read_csv(cases / f"{name}.csv")
    distinct = table.assign(**{column: table[column].astype(str) + table[factor]})
    formula = f"log(rt) ~ {factor} + (1 | subject) + (1 | item)"
    for run in (
        lambda data, **options: analyse(data, factor, measures="rt", **options).tables["effects"]["p_value"],
        lambda data, **options: eyetools.describe(data, factor, "rt", **options)["std_error"],
        lambda data, **options: eyetools.lmer(formula, data, **options).fixed["p_value"],
    ):
        with pytest.raises(InputError, match=r"between_readers.*between_items.*repeated"):
            run(table)
        assert run(table, **{option: factor}).tolist() == pytest.approx(run(distinct).tolist(), abs=1e-4)
    assert told in words_of(analyse(table, factor, measures="rt", **{option: factor}))


def test_readers_with_reused_ids_are_excluded_one_by_one(analyse, cases):
    table = pd.read_csv(cases / "reader-ids-reused-in-groups.csv")
    table["accuracy"] = np.where((table["subject"] == 1) & (table["group"] == "L2"), 0.6, 1)
    options = {"between_readers": "group", "exclude_readers": "accuracy < 0.75"}
    assert analyse(table, "group", measures="rt", **options, **QUICK).tables["means"]["n"].tolist() == [12, 11]


def test_files_tell_readers_apart(analyse, cases, tmp_path):
    table = pd.read_csv(cases / "self-paced-item_nr.csv")
    for reader, rows in table.groupby("subject"):
        rows.assign(subject=0).to_csv(tmp_path / f"{reader}.csv", index=False)
    options = {"measures": "rt", "regions": {"target": "5"}}
    results = analyse(tmp_path, **options)
    assert "4 readers and 4 items. Cond varied within readers and within items" in words_of(results)
    pd.testing.assert_frame_equal(results.tables["means"], analyse(table, **options).tables["means"])


def test_one_readers_blocks_stay_one_reader(cases, tmp_path):
    for block, rows in pd.read_csv(cases / "self-paced-item_nr.csv").query("subject == 's1'").groupby("item_nr"):
        rows.to_csv(tmp_path / f"block{block}.csv", index=False)
    assert eyetools.features(tmp_path, add="none")["reader_id"].unique().tolist() == ["s1"]


@pytest.mark.parametrize("options", [{}, {"repeated": True}, {"item": "none"}])
def test_rows_that_come_twice_are_named(analyse, cases, options):
    table = pd.read_csv(cases / "rows-twice.csv")
    with pytest.raises(InputError, match="Row 65 repeats row 1"):
        analyse(table.reset_index(), measures="gaze", **options)


def test_one_copied_row_is_named_and_a_trial_shown_again_is_kept(analyse, cases):
    table = pd.read_csv(cases / "small-experiment.csv")
    with pytest.raises(InputError, match="Row 65 repeats row 8"):
        analyse(pd.concat([table, table.iloc[[7]]]), measures="gaze")
    again = pd.concat([table, table.iloc[[7]].assign(gaze=222)])
    assert analyse(again, measures="gaze", **QUICK).tables["models"]["n_obs"][0] == 65


def test_one_stray_cell_loses_no_other(analyse, cases):
    regions = {"target": "5", "start": "1:2"}
    with pytest.raises(InputError, match="row 1: rt holds 'n/a'"):
        analyse("self-paced-one-n-a.csv", measures="rt", regions=regions)
    table = eyetools.features(cases / "self-paced-one-n-a.csv", "reader-region", "none", regions=regions)
    assert table["rt"].isna().tolist() == [True, *[False] * 31]


def test_a_sum_over_words_hides_no_code(cases):
    words = pd.read_csv(cases / "self-paced-item_nr.csv")
    words.loc[0, "rt"] = -999
    table = eyetools.features(words, "reader-region", "none", regions={"start": "1:2"})
    assert table["rt"].isna().tolist() == [True, *[False] * 15]


def test_a_sum_over_words_hides_no_zero_and_no_negative_time(analyse, cases):
    words = pd.read_csv(cases / "self-paced-item_nr.csv")

    def means(first_time, region="1:2", **options):
        table = words.assign(rt=words["rt"].mask(words.index == 0, first_time))
        return analyse(table, measures="rt", regions={"start": region}, **options, **QUICK).tables["means"]

    with pytest.raises(InputError, match=r"rt is 0 in 1 .*missing=0"):
        means(0)
    without = means(np.nan)
    for same in (means(0, missing=0), means(0, limits="rt=100:"), means(0, transform="rt=log"), means(-37)):
        pd.testing.assert_frame_equal(same, without)
    assert means(0, transform="rt=raw")["n_obs"].sum() == means(0, "3:4")["n_obs"].sum() == without["n_obs"].sum() + 1


def test_a_code_is_read_before_a_sum_also_if_the_measure_is_not_named(analyse, cases):
    words = pd.read_csv(cases / "self-paced-item_nr.csv")

    def results(first_time, **options):
        table = words.assign(rt=words["rt"].mask(words.index == 0, first_time))
        return analyse(table, regions={"start": "1:2"}, **options, **QUICK)

    with_code = results(777, missing="rt=777")
    pd.testing.assert_frame_equal(with_code.tables["means"], results(np.nan).tables["means"])
    assert "We took 777 in rt (1 value) as missing." in " ".join(with_code.text().split())


@pytest.mark.parametrize(("scale", "code"), [("rating", 99), ("rating", -9), ("rating", -1), ("seconds", -1)])
def test_a_code_among_small_numbers_is_named(analyse, cases, scale, code):
    table = pd.read_csv(cases / "reader-score.csv")
    table = table.assign(rating=table["gaze"] % 7 + 1, seconds=table["gaze"] / 1000)
    table.loc[:4, scale] = code
    for run in (lambda: analyse(table, measures=scale), lambda: eyetools.lmer(f"{scale} ~ cond", table)):
        with pytest.raises(InputError, match=f"{scale} is {code} in 5 row"):
            run()


def test_a_percentage_of_0_is_no_question(cases):
    table = pd.read_csv(cases / "reader-score.csv").assign(correct=lambda rows: rows["gaze"] % 2 * 100)
    means = eyetools.describe(table, "cond", "correct")["mean"]
    assert means.tolist() == pytest.approx(means_by_hand(table, "correct"))


@pytest.mark.parametrize("name", ["roi", "Region Nr"])
def test_regions_under_another_name_are_kept_apart_or_crossed(analyse, cases, name):
    table = pd.read_csv(cases / "null-eight-regions.csv").query("region <= 3").rename(columns={"region": name})
    expected = means_by_hand(table, "rt", [name, "cond"])
    for by in ("cond", [name, "cond"]):
        assert eyetools.describe(table, by, "rt")["mean"].tolist() == pytest.approx(expected)
        assert analyse(table, by, measures="rt", **QUICK).tables["means"]["mean"].tolist() == pytest.approx(expected)
    assert eyetools.lmer(f"rt ~ cond * `{name}` + (1 | subject) + (1 | item)", table).n_obs == len(table)


@pytest.mark.parametrize(
    ("name", "message"), [("numbered-1a-1b", "1a, 1b look like versions"), ("item-mistyped", "2, 22 lack a level")]
)
def test_stimuli_that_do_not_pair_are_named(cases, name, message):
    options = {"factors": "freq", "regions": {"target": "target"}, "add": "length"}
    assert eyetools.materials(cases / "stimuli.csv", **options).tables["tests"]["confound"].all()
    with pytest.raises(InputError, match=message):
        eyetools.materials(cases / f"stimuli-{name}.csv", **options)
    between = eyetools.materials(cases / f"stimuli-{name}.csv", between_items="freq", **options)
    assert between.tables["tests"][["test", "n_items"]].to_numpy().tolist() == [["Welch", 24]]


def test_describe_keeps_regions_apart_and_finds_the_readers(cases):
    table = pd.read_csv(cases / "null-eight-regions.csv")
    means = eyetools.describe(table, "cond", "rt")
    assert means["mean"].tolist() == pytest.approx(means_by_hand(table, "rt", ["region", "cond"]))


def test_the_prose_has_the_models_means_where_the_arithmetic_ones_disagree(analyse, cases):
    table = pd.read_csv(cases / "log-against-means.csv")
    a, b = np.exp(np.log(table["gaze"]).groupby(table["cond"]).mean())
    expected = (
        f"model’s means were {b:.0f} vs. {a:.0f} ms, but the arithmetic means, 276 vs. 252 ms, point the other way"
    )
    assert expected in words_of(analyse(table, measures="gaze"))


def test_a_level_that_two_factors_share_is_named_with_its_factor(analyse):
    text = words_of(analyse("shared-level-names.csv", "prime,target", **QUICK))
    assert "the effect of target (low - high) was significant for prime " in text
    assert "prime high, target low" in text
    assert " high, low " not in text


def test_the_methods_have_words_and_reasons_and_claim_no_idle_trimming(analyse, cases):
    table = pd.read_csv(cases / "reader-score.csv").assign(total_time=lambda rows: rows["gaze"] + rows["item"] * 9)
    table.loc[0, "total_time"] = 9000
    reasons = ["subject=3=did not finish", "item %in% 0:11 & score > 1=the first block", "limits=lapses"]
    rules = {"exclude": "subject=3", "where": "item %in% 0:11 & score > 1", "limits": {"gaze": (None, 500)}}
    results = analyse(table, trim_sd=2.5, reason=reasons, robustness=True, **rules, **QUICK)
    text = words_of(results)
    n_long = len(table.query("subject != 3 and item <= 11 and gaze > 500"))
    for told in (
        "the trials whose subject was 3 (1 reader; 24 trials, 4.2%; reason: did not finish)",
        "in which item was 0 to 11 (reason: the first block)",
        f"values of gaze duration over 500 ({n_long} of 276",
        ", corrected p = ",
    ):
        assert told in text
    assert "We trimmed" not in text
    assert "%in%" not in text.partition("Findings")[0]
    by_trimming = results.tables["robustness"].query("measure == 'total_time'").groupby("trim_sd")["n_obs"].min()
    assert by_trimming["2.5"] < by_trimming["none"] == 276
    with pytest.raises(InputError, match="no rule of this analysis"):
        analyse(table, reason="subject=4=left", **rules)


@pytest.mark.parametrize(("time", "skip"), [("gaze", "skipped"), ("pass1", "jumped")])
@pytest.mark.parametrize("where", ["{0} < 300 & item > 1", "{0} > 0 & {0} < 300 & item > 1"])
def test_a_condition_on_a_time_leaves_the_rate_of_skips_alone(analyse, cases, where, time, skip):
    table = pd.read_csv(cases / "skips-as-zero.csv").rename(columns={"gaze": time})
    table = table.assign(**{skip: table[time] == 0, time: table[time].where(table[time] > 0)})
    where, later = where.format(time), table.query("item > 1")
    expected = means_by_hand(later, skip) + means_by_hand(later.query(f"{time} < 300"), time)
    assert eyetools.describe(table, "cond", skip, where=where)["mean"].tolist() == pytest.approx(expected[:2])
    results = analyse(table, measures=[skip, time], where=where, **QUICK)
    assert results.tables["means"]["mean"].tolist() == pytest.approx(expected)
    assert results.tables["models"]["n_obs"].tolist() == [len(later), (later[time] < 300).sum()]
    assert "were not applied to" in words_of(results)
    with pytest.raises(InputError, match=f"would change the rate of {skip}"):
        eyetools.lmer(f"{skip} ~ cond", table, family="binomial", where=f"is.na({time}) | {time} < 300")


def test_limits_touch_only_their_own_measure(analyse, cases):
    table = pd.read_csv(cases / "skips-as-zero.csv").assign(skipped=lambda rows: rows["gaze"] == 0)
    means = analyse(table, limits="gaze=150:400", **QUICK).tables["means"]
    expected = means_by_hand(table.query("150 <= gaze <= 400"), "gaze") + means_by_hand(table, "skipped")
    assert means["mean"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"exclude": "subject=1,22"}, "subject = 22, which no trial has"),
        ({}, {"where": "three != 'xx'"}, "No row has three equal to 'xx'"),
        ({}, {"limits": "gaze=800:80"}, "lower first"),
        ({}, {"limits": "rt=80:"}, "not among the measures"),
        ({}, {"missing": "none"}, "takes a number"),
        ({"cond": ["a", "b", "NA", "a"] * 16}, {}, "condition or the lack of one"),
        ({"cond": ["low", "high", "Low", "high"] * 16}, {}, "both Low and low"),
        ({"gaze": np.linspace(5, 6, 64)}, {}, "not in ms"),
        ({"gaze": [-12.5, *range(200, 263)]}, {}, "below 0 in 1 row"),
    ],
)
def test_what_the_data_cannot_settle_stops_the_analysis(analyse, cases, change, options, message):
    with pytest.raises(InputError, match=message):
        analyse(pd.read_csv(cases / "small-experiment.csv").assign(**change), measures="gaze", **options)
