"""Tables as labs keep them: a column for each region, a file for each experiment, and columns yet to be computed."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eyetools
from eyetools import InputError
from eyetools.experiments.options import Analysis
from eyetools.experiments.stacking import read_long_table
from eyetools.mixed.options import FileOptions

pytestmark = pytest.mark.needs_r
REGIONS = ["verb", "noun", "end"]
QUICK = {"random": "intercepts", "cores": 1}


def long_table(seed=0):
    """Simulated: 8 readers by 8 items by 3 regions."""
    random = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product([REGIONS, range(1, 9), range(1, 9)], names=["region", "subject", "item"])
    table = index.to_frame(index=False)
    table["cond"] = np.where((table["subject"] + table["item"]) % 2, "a", "b")
    table["gaze"] = random.lognormal(5.5, 0.3, len(table)).round()
    table["total_time"] = table["gaze"] + random.integers(100, 400, len(table)) * (random.random(len(table)) < 0.5)
    return table


def wide(table, measure):
    return table.pivot(index=["subject", "item", "cond"], columns="region", values=measure).reset_index()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "lab").mkdir()
    for measure in ("gaze", "total_time"):
        wide(long_table(), measure).to_csv(tmp_path / "lab" / f"{measure}.csv", index=False)
    return tmp_path / "lab"


# A column for each region


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_files_are_matched_by_trial_whatever_their_order_and_gaps(seed):
    table = long_table(seed)
    with tempfile.TemporaryDirectory() as folder:
        for place, measure in enumerate(("gaze", "total_time")):
            rows = wide(table, measure).sample(frac=0.9, random_state=seed + place)
            is_kept = table.set_index(["subject", "item"]).index.isin(rows.set_index(["subject", "item"]).index)
            table[measure] = table[measure].where(is_kept)
            # One program pads its ids with zeros, and another saves them as fractions.
            rows["subject"] = rows["subject"].map(str if place else "{:.1f}".format)
            rows["item"] = rows["item"].map("{:03}".format if place else str)
            rows.to_csv(Path(folder) / f"{measure}.csv", index=False)
        found = read_long_table(folder, Analysis(region_columns="noun,verb"), ["cond"], FileOptions()).rows
    assert found["region"].unique().tolist() == ["noun", "verb"]
    keys = ["region", "subject", "item"]
    found = found.astype({"subject": int, "item": int}).set_index(keys).sort_index()
    expected = table.query("region != 'end'").dropna(subset=["gaze", "total_time"], how="all").set_index(keys)
    pd.testing.assert_frame_equal(found, expected.sort_index(), check_dtype=False, check_index_type=False)


def test_a_folder_a_file_and_frames_give_the_results_of_the_long_table(folder):
    expected = eyetools.experiment(long_table(), "cond", **QUICK).tables["effects"]
    frames = {measure: wide(long_table(), measure) for measure in ("gaze", "total_time")}
    for source in (folder, frames):
        found = eyetools.experiment(source, "cond", region_columns=REGIONS, **QUICK).tables["effects"]
        pd.testing.assert_frame_equal(found, expected)
    one = eyetools.experiment(folder / "gaze.csv", "cond", region_columns="noun", **QUICK).tables["effects"]
    assert one["estimate"].tolist() == pytest.approx(expected.query("region == 'noun'")["estimate"][:2].tolist())


def test_describe_and_lmer_take_such_a_file(folder):
    means = eyetools.describe(folder / "gaze.csv", "cond", region_columns=REGIONS).set_index(["region", "cond"])
    expected = long_table().groupby(["region", "cond"])["gaze"].mean()
    assert means["mean"].to_dict() == pytest.approx(expected.to_dict())
    fit = eyetools.lmer("gaze ~ cond + (1 | subject) + (1 | item)", folder / "gaze.csv", region_columns="end")
    assert fit.fixed["estimate"][1] == pytest.approx(expected["end", "b"] - expected["end", "a"])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda rows: rows.assign(cond=rows["cond"].mask(rows.index == 4, "c")),
            r"cond differs.*total_time.csv, row 5",
        ),
        (lambda rows: pd.concat([rows, rows[:1]]), "total_time.csv, row 65 has the same subject, item"),
        (lambda rows: rows.assign(verb=rows["verb"].astype(str).mask(rows.index == 2, "lost")), "row 3: verb holds"),
        (lambda rows: rows.assign(region=1), "has a column region"),
    ],
)
def test_a_file_that_does_not_fit_is_named(folder, spoil, message):
    spoil(wide(long_table(), "total_time")).to_csv(folder / "total_time.csv", index=False)
    with pytest.raises(InputError, match=message):
        eyetools.experiment(folder, "cond", region_columns=REGIONS, **QUICK)


def test_a_mistyped_region_is_named(folder):
    with pytest.raises(InputError, match=r"names nuon.*noun"):
        eyetools.experiment(folder, "cond", region_columns="verb,nuon", **QUICK)


# Several experiments


def test_appended_readers_are_never_taken_for_the_same_people_unasked(tmp_path):
    first, second = (long_table(seed).query("region == 'verb'") for seed in (1, 2))
    first.assign(item=first["item"].map("{:02}".format)).to_csv(tmp_path / "first.csv", index=False)
    second.rename(columns=str.upper).to_csv(tmp_path / "second.csv", index=False)
    options = {"append": tmp_path / "second.csv", "where": "item != 7", "measures": "gaze", **QUICK}
    with pytest.raises(InputError, match="Reader 1 is in first and second"):
        eyetools.experiment(tmp_path / "first.csv", "cond", **options)
    found = eyetools.experiment(tmp_path / "first.csv", "cond", between_readers="file", **options).tables["effects"]
    pooled = pd.concat([first, second.assign(subject=second["subject"] + 8)]).query("item != 7")
    expected = eyetools.experiment(pooled, "cond", measures="gaze", **QUICK).tables["effects"]
    assert found["std_error"].tolist() == pytest.approx(expected["std_error"].tolist(), rel=1e-4)
    assert found["n_obs"][0] == 2 * 8 * 7


# Computed columns, and rereading


def test_rereading_follows_from_a_computed_gaze_with_skips_as_zeros():
    table = long_table().query("region == 'verb'").reset_index(drop=True)
    was_skipped, never_fixated = table.index % 5 == 0, table.index % 10 == 0
    saccades = np.where(was_skipped, 0, table.index % 3 * 20)
    lab = table[["subject", "item", "cond"]].assign(
        gdur=(table["gaze"] + saccades).mask(was_skipped, 0),
        gsacc=saccades,
        totfixdur=table["total_time"].mask(never_fixated, 0),
    )
    options = {"measures": "gaze,rereading,reread", "missing": 0, **QUICK}
    found = eyetools.experiment(lab, "cond", compute="gaze=gdur - gsacc", **options).tables["observations"]
    rereading = (table["total_time"] - table["gaze"].mask(was_skipped, 0)).mask(never_fixated)
    np.testing.assert_array_equal(found["gaze"], table["gaze"].mask(was_skipped))
    np.testing.assert_array_equal(found["rereading"], rereading.mask(rereading == 0))
    np.testing.assert_array_equal(found["reread"], np.sign(rereading))
    with pytest.raises(InputError, match="gdur is longer than totfixdur"):
        eyetools.experiment(lab, "cond", **(options | {"measures": "rereading"}))


def test_a_mistyped_input_is_named_even_where_it_hides_the_measure():
    lab = long_table().rename(columns={"gaze": "gdur"}).drop(columns="total_time")
    with tempfile.TemporaryDirectory() as folder, pytest.raises(InputError, match=r"gdru.*gdur"):
        lab.to_csv(Path(folder) / "lab.csv", index=False)
        eyetools.experiment(Path(folder) / "lab.csv", "cond", compute="gaze=gdru - 10", **QUICK)


@pytest.fixture
def corpus():
    """Simulated: three words, each fixated once, and conditions 1 to 4."""
    trials = long_table().query("region == 'verb'").rename(columns={"subject": "reader_id"})
    trials = trials.assign(cond=(trials["reader_id"] + trials["item"]) % 4 + 1)[["reader_id", "item", "cond", "gaze"]]
    words = pd.DataFrame({"item": np.repeat(range(1, 9), 3), "word_index": [1, 2, 3] * 8, "word": "word"})
    fixations = trials.merge(words[["item", "word_index"]]).rename(columns={"gaze": "duration"})
    return {"words": words, "fixations": fixations}


def test_a_factor_computed_from_the_fixations_counts_their_losses_and_a_measure_follows_each_cleaning(corpus):
    answers = corpus["fixations"].drop_duplicates(["reader_id", "item"])[["reader_id", "item", "cond"]]
    answers["score"] = np.where((answers["cond"] == 4) & (answers["item"] < 5), 0, 1)
    results = eyetools.experiment(
        corpus,
        "font",
        trial_table=answers,
        item_table=pd.DataFrame({"item": range(1, 9), "pass_mark": 1}),
        compute=["font=ifelse(cond > 2, 'big', 'small')", "wrong=score < pass_mark", "per_letter=gaze / length"],
        exclude="wrong=TRUE",
        regions={"target": "2"},
        measures="gaze,per_letter",
        robustness=True,
        vary=["merge_short=none", "drop_short=none", "drop_long=300", "trim_sd=none", "scale=log"],
        **QUICK,
    )
    losses = results.tables["losses"].query("step == 'exclude'").dropna(subset="font")
    assert losses.set_index("font")["n_lost"].to_dict() == {"big": 8, "small": 0}
    rows = results.tables["observations"]
    assert (rows["gaze"] / rows["per_letter"]).tolist() == [4] * 56
    n_obs = results.tables["robustness"].query("measure == 'per_letter'")["n_obs"]
    assert n_obs.tolist() == [56, (rows["gaze"] <= 300).sum()]


def test_a_table_of_trials_joins_a_table_of_measures():
    table = long_table()
    answers = table.drop_duplicates(["subject", "item"])[["subject", "item"]].sample(frac=1, random_state=1)
    answers["correct"] = ((answers["subject"] * answers["item"]) % 7 > 0).astype(int)
    results = eyetools.experiment(table, "cond", trial_table=answers, where="correct == 1", measures="gaze", **QUICK)
    assert results.tables["effects"]["n_obs"].unique().tolist() == [7 * 7]


@pytest.fixture
def verbs():
    return long_table().query("region == 'verb'").reset_index(drop=True)


def test_a_gaze_that_is_unknown_is_no_skip(verbs):
    is_unknown = verbs.index % 4 == 0
    lab = verbs.assign(gaze=verbs["gaze"].mask(is_unknown, -999))
    found = eyetools.experiment(lab, "cond", measures="rereading", missing=-999, **QUICK).tables["observations"]
    np.testing.assert_array_equal(found["rereading"], (verbs["total_time"] - verbs["gaze"]).mask(is_unknown))


def test_a_code_of_zero_spares_counts_and_untransformed_rereading(verbs):
    options = {"measures": "visits,rereading", "transform": {"visits": "poisson", "rereading": "raw"}, "missing": 0}
    results = eyetools.experiment(verbs.assign(visits=verbs.index % 3), "cond", **options, **QUICK)
    assert results.tables["models"]["n_obs"].tolist() == [64, 64]


@pytest.mark.parametrize("renamed", ["item", "cond", "gaze"])
def test_an_appended_table_is_never_dropped_for_a_columns_name(verbs, renamed):
    later = {"later": verbs.rename(columns={renamed: "other"})}
    with pytest.raises(InputError, match=f"later has no value of {renamed}"):
        eyetools.experiment(verbs, "cond", append=later, between_readers="file", measures="gaze", **QUICK)


def test_two_readers_with_one_id_never_share_a_row_of_the_table_of_readers(verbs):
    ages = pd.DataFrame({"subject": range(1, 9), "age": range(20, 28)})
    options = {
        "append": long_table(1).query("region == 'verb'"),
        "between_readers": "file",
        "moderators": "age",
        **QUICK,
    }
    with pytest.raises(InputError, match="has no column file, so they would share its row"):
        eyetools.experiment(verbs, "cond", reader_table=ages, **options)
    both = pd.concat([ages.assign(file=1), ages.assign(file=2, age=ages["age"] + 30)])
    assert "(M = 38.50," in " ".join(eyetools.experiment(verbs, "cond", reader_table=both, **options).text().split())


def test_a_table_of_readers_matches_without_its_leading_zeros_and_a_reader_that_it_lacks_is_named(verbs):
    padded = verbs.assign(subject=verbs["subject"].map("{:02}".format))
    ages = pd.DataFrame({"subject": range(1, 8), "age": range(21, 28)})
    results = eyetools.experiment(padded, "cond", reader_table=ages, covariates="age", **QUICK)
    found = results.tables["observations"].dropna(subset="age").groupby("subject", observed=True)["age"].first()
    assert found.to_dict() == {f"0{reader}": 20 + reader for reader in range(1, 8)}
    assert any("has no row for subject 08" in text for text in results.record["notes"])


def test_a_control_condition_without_display_changes_is_not_dropped_unasked(verbs):
    changed = verbs["cond"] == "b"
    lab = verbs.assign(change_delay=np.where(changed, 2, np.nan), change_blink=False)
    lab["change_trigger"] = pd.Series("saccade", lab.index).where(changed)
    with pytest.raises(InputError, match="No trial with cond = a has a display change") as refusal:
        eyetools.experiment(lab, "cond", drop_bad_changes=10, **QUICK)
    remedy = re.findall(r"change_\w+=ifelse\(.*?\)", str(refusal.value))
    results = eyetools.experiment(lab, "cond", drop_bad_changes=10, compute=remedy, measures="gaze", **QUICK)
    assert results.tables["effects"]["n_obs"][0] == 64


def test_labels_without_their_levels_are_refused(verbs):
    lab = verbs.assign(soa=np.where(verbs["cond"] == "a", 50, 100))
    with pytest.raises(InputError, match="which value gets which label"):
        eyetools.experiment(lab, "delay", compute="delay=factor(soa, labels=c('short', 'long'))", **QUICK)
    named = "delay=factor(soa, levels=c(50, 100), labels=c('short', 'long'))"
    rows = eyetools.experiment(lab, "delay", compute=named, measures="gaze", **QUICK).tables["observations"]
    assert rows["delay"].tolist() == np.where(lab["soa"] == 50, "short", "long").tolist()
