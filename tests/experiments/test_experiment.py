"""`analyze experiment`, against lme4 run by hand, a published analysis, and tables whose answers are known."""

import tomllib
from itertools import product

import docx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eyetools
from eyetools import InputError

pytestmark = pytest.mark.needs_r
QUICK = {"cores": 1, "random": "(1 | reader_id)", "simplify": False}
REGIONS = {"target": "target", "spillover": "target+1:target+2"}


def latin_square(levels=("x", "y"), readers=12, items=24, seed=0):
    """Two regions. In the second alone, each level of `a` adds 0.2 to log gaze."""
    random, cells = np.random.default_rng(seed), list(product(range(len(levels)), "pq"))
    rows = [
        (f"s{reader}", item, region, *cells[(reader + item) % len(cells)])
        for reader, item, region in product(range(readers), range(items), ("early", "late"))
    ]
    table = pd.DataFrame(rows, columns=["reader_id", "item", "region", "a", "b"])
    speed = np.repeat(random.normal(5.4, 0.15, readers), 2 * items) + 0.2 * table["a"] * (table["region"] == "late")
    table["gaze"], table["total_time"] = np.exp(speed.to_numpy() + random.normal(0, 0.2, (2, len(table)))).round()
    return table.assign(a=np.array(levels)[table["a"]])


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return eyetools.example_export(tmp_path_factory.mktemp("export"))


def test_each_model_is_that_of_lme4_by_hand_and_the_study_file_repeats_it(export, cli, in_r, tmp_path):
    arguments = ["--factors", "freq,plaus", "--region", "target=target", "--measures", "gaze,regression_out"]
    done = cli("analyze", "experiment", export, *arguments, "--drop-short", 80, "--cores", 2, "-o", tmp_path)
    assert done.exit_code == 0, done.stderr
    effects = pd.read_csv(tmp_path / "effects.csv")
    table = eyetools.features(export, "reader-region", "none", regions={"target": "target"}, drop_short=80)
    table.astype({"regression_out": float}).to_csv(tmp_path / "by_hand.csv")
    for (measure, formula), rows in effects.groupby(["measure", "formula"]):
        fit = (
            "lmerTest::lmer(f, d)" if measure == "gaze" else "lme4::glmer(f, d, binomial, lme4::glmerControl('bobyqa'))"
        )
        *numbers, n_obs, singular = in_r(f"""
            d <- read.csv("{(tmp_path / "by_hand.csv").as_posix()}"); f <- {formula}
            d$freq <- ifelse(d$freq == "low", 0.5, -0.5); d$plaus <- ifelse(d$plaus == "plausible", 0.5, -0.5)
            m <- {fit}; s <- coef(summary(m)); c(s[, c(1, 2, ncol(s))], nobs(m), lme4::isSingular(m))""")
        if measure != "gaze":  # an effect with a slope over 16 items or 32 readers has a t test
            for k in np.flatnonzero(rows["df"].notna()):
                assert rows["df"].iloc[k] in (15, 31)
                numbers[8 + k] = 2 * stats.t.sf(abs(numbers[k] / numbers[4 + k]), rows["df"].iloc[k])
        assert [*rows["estimate"], *rows["std_error"], *rows["p_value"]] == pytest.approx(numbers, abs=2e-3)
        assert rows[["n_obs", "singular"]].drop_duplicates().to_numpy().tolist() == [[n_obs, singular]]
        assert rows["term"].tolist() == ["(Intercept)", "freq", "plaus", "freq:plaus"]
    assert all("(1 + freq * plaus | item)" in start for start in pd.read_csv(tmp_path / "models.csv")["start"])
    assert pd.read_csv(tmp_path / "simplification.csv")["removed"].iloc[0] == "correlations"
    for _, rows in effects.query("term != '(Intercept)'").groupby("term"):
        low, high = sorted(rows["p_value"])
        assert sorted(rows["p_adjusted"]) == pytest.approx([min(2 * low, 1), min(max(2 * low, high), 1)])
    word = docx.Document(tmp_path / "results.docx")
    text = " ".join(paragraph.text for paragraph in word.paragraphs)
    assert all(fact in text for fact in ("simulated", "32 readers and 16 items", "longer gaze durations", "Holm, S."))
    assert "Freq (low − high)" in [cell.text for cell in word.tables[1].columns[0].cells]
    again = eyetools.experiment(config=tmp_path / "study.toml", measures="gaze", cores=1).tables["effects"]
    assert again["estimate"].tolist() == pytest.approx(effects["estimate"][:4].tolist(), abs=1e-12)


def test_the_published_analysis_of_devs2(corpora):
    # Vasilev, Parmentier and Kirkby (2021): the authors' FFD.csv and SM1_FixDur.csv.
    tables = eyetools.experiment(
        corpora / "devs2-published" / "dat.csv",
        "sound_type,del",
        measures="N1",
        random="(del | sub) + (1 | item)",
        contrast={"sound_type": "treatment", "del": "treatment"},
        reference={"sound_type": "STD"},
        pooled=True,
        simplify=False,
        cores=1,
    ).tables
    assert tables["effects"]["estimate"].round(3).tolist() == [5.413, 0.033, -0.002, 0.042]
    assert tables["effects"]["statistic"][1:].tolist() == pytest.approx([3.108, -0.145, 2.792], abs=6e-4)
    assert tables["means"]["mean"].round().tolist() == [235, 235, 242, 255]
    assert tables["means"]["std_dev"].round(2).tolist() == [75.56, 78.59, 79.04, 89.74]


def test_three_levels_a_covariate_and_a_factor_between_readers(in_r, tmp_path):
    table = latin_square(("x", "y", "z"), readers=12, items=12).query("region == 'late'")
    table = table.assign(group=np.where(table["reader_id"].str.len() > 2, "old", "young"), n=table["item"] % 5 * 100)
    table.to_csv(path := tmp_path / "table.csv")
    results = eyetools.experiment(table, "a,group", measures="gaze", covariates="n", cores=1, item="none")
    effects, tests, models = (results.tables[name] for name in ("effects", "tests", "models"))
    assert models["start"][0] == "log(gaze) ~ a * group + n + (1 + a + scale(n) | reader_id)"
    assert effects["term"].tolist() == ["(Intercept)", "ay", "az", "group", "n", "ay:group", "az:group"]
    expected = in_r(f"""
        d <- read.csv("{path.as_posix()}"); d$a <- C(factor(d$a), contr.treatment(3) - 1/3)
        d$group <- (d$group == "young") - 0.5
        m <- lmerTest::lmer({models["formula"][0]}, d); c(lme4::fixef(m), anova(m)[c("a", "a:group"), "Pr(>F)"])""")
    assert [*effects["estimate"], *tests["p_value"]] == pytest.approx(expected, rel=1e-3)
    assert "Group varied between readers" in " ".join(results.text().split())


def test_the_means_and_the_models_use_the_same_rows():
    table = latin_square(items=48)
    table["accuracy"] = np.where(table["reader_id"] == "s0", table["item"] % 2, 1)
    table.loc[(table["a"] == "y") & (table["item"] < 20) & (table["region"] == "late"), "gaze"] = np.nan
    table.loc[[200, 210], "gaze"] = [0, 9000]
    trials = pd.DataFrame({"reader_id": ["s5"], "item": [47]})
    rules = {"exclude_readers": "accuracy < 75%", "exclude_trials": trials, "where": "item != 46", "trim_sd": 2.5}
    results = eyetools.experiment(table, "a,b", measures="gaze", **rules, **QUICK)
    kept = table.query("reader_id != 's0' and not (reader_id == 's5' and item == 47) and item != 46 and gaze > 0")
    scores = np.log(kept["gaze"]).groupby([kept[name] for name in ("region", "reader_id", "a", "b")])
    kept = kept[~(scores.transform(lambda own: (own - own.mean()) / own.std()).abs() > 2.5)]
    assert kept["gaze"].max() < 9000
    means, effects, losses = (results.tables[name] for name in ("means", "effects", "losses"))
    by_hand = kept.groupby(["region", "a", "b", "reader_id"])["gaze"].mean().groupby(level=[0, 1, 2]).mean()
    assert means["mean"].tolist() == pytest.approx(by_hand.tolist())
    assert effects.groupby("region")["n_obs"].first().to_dict() == kept["region"].value_counts().to_dict()
    assert effects.query("term == 'a'")["estimate"].tolist() == pytest.approx([0, 0.2], abs=0.05)
    totals = losses[losses["a"].isna()]
    assert totals["n_lost"][:3].tolist() == [48, 1, 22]
    assert totals.query("uneven")[["step", "region"]].to_numpy().tolist() == [["missing", "late"]]
    assert "name its file" in results.record["study"]


def test_what_cannot_be_fitted_gets_a_line_and_the_rest_come_out(tmp_path):
    table = latin_square().query("not (region == 'early' and a == 'y' and b == 'q')")
    table = table.assign(one="only", skipped=(table["item"] % 3 == 0) & (table["a"] == "x"), never=0, nothing=np.nan)
    results = eyetools.experiment(table, "a,b,one", measures="gaze,skipped,never,nothing", output=tmp_path, **QUICK)
    terms = results.tables["effects"].query("measure == 'gaze'").groupby("region")["term"].agg(list)
    assert terms.tolist() == [["(Intercept)", "a", "b"], ["(Intercept)", "a", "b", "a:b"]]
    assert results.tables["models"]["fitted"].tolist()[4:] == [True, False, False, False]
    assert results.tables["means"]["n_obs"][:4].tolist() == [72, 72, 72, 0]
    for text in (" ".join(str(results).split()), (tmp_path / "report.html").read_text(encoding="utf-8")):
        for line in (
            "No row has a = y with b = q",
            "only the level only",
            "(separation)",
            "is 0 in every row",
            "usable",
        ):
            assert line in text


def test_names_and_levels_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"a": "a`b\\ v1_", "reader_id": "file.create('RAN')", "gaze": "Größe (ms)"}
    table = latin_square(("<b>&$_%", "\\input{x}"), items=12).query("region == 'late'").rename(columns=names)
    eyetools.experiment(table, names["a"], measures=names["gaze"], reader=names["reader_id"], cores=1, output="out")
    assert not (tmp_path / "RAN").exists()
    assert pd.read_csv("out/effects.csv")["term"][1] == names["a"]
    assert "<b>" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "\\input{x}" not in (tmp_path / "out" / "results.tex").read_text(encoding="utf-8")


def test_robustness_counts_analyses_that_can_each_be_run_alone(export, tmp_path):
    options = {"regions": {"target": "target"}, "measures": "gaze", **QUICK}
    vary = {"merge_short": "none", "drop_long": "none", "trim_sd": "none", "random": "reduced"}
    results = eyetools.experiment(export, "freq", robustness=True, vary=vary, output=tmp_path, **options)
    curve = results.tables["robustness"].set_index(["drop_short", "scale"])
    alone = eyetools.experiment(export, "freq", drop_short=80, transform={"gaze": "raw"}, output=tmp_path, **options)
    assert curve["estimate"]["80", "raw"] == pytest.approx(alone.tables["effects"]["estimate"][1])
    assert "of 4 distinct analyses, all gave that sign" in results.tables["robustness_summary"]["sentence"][0]
    assert not list(tmp_path.glob("robustness*"))


def test_a_plan_needs_no_data_and_is_run_once_they_exist(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    choices = ["--factors", "a", "--measures", "gaze", "--where", "region == 'late'", "--random", "intercepts"]
    assert cli("analyze", "experiment", "later.csv", *choices, "--plan", "-o", "plan").exit_code == 0
    plan = tomllib.loads((tmp_path / "plan" / "study.toml").read_text())
    assert (plan["adjust"], plan["transform"], plan["contrast"]) == ("holm", {"gaze": "log"}, {"a": "half"})
    latin_square().to_csv("later.csv", index=False)
    assert (
        "In the late region, there was an effect of a"
        in cli("analyze", "experiment", "--config", "plan/study.toml", "--cores", 1).stdout
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factors": "aa"}, "no column aa"),
        ({"factors": "total_time", "measures": "gaze"}, "is a number with"),
        ({"factors": "a,b,row", "measures": "gaze"}, "limit is 128"),
        ({"where": "a == 'x'", "factors": "a"}, "nothing to compare"),
        ({"drop_short": 80}, "does not apply"),
        ({"labels": {"c": "C"}}, "no column, level or term"),
        ({"random": "(1 | reader_id) + system('ls')"}, "only random terms"),
        ({"transform": {"gaze": "binomial"}}, "other than 0 and 1"),
        ({"vary": {"scale": "raw"}}, "Add that"),
    ],
)
def test_a_bad_choice_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        eyetools.experiment(
            latin_square().assign(row=lambda rows: rows.index % 50), **{"factors": "a,b", "cores": 1} | options
        )


def test_error_bars_within_readers_are_those_of_a_paired_test():
    table = latin_square().query("region == 'late'")
    means = eyetools.describe(table, "a", "gaze")
    own = table.pivot_table("gaze", "reader_id", "a")
    # With two conditions, Cousineau and Morey's error is that of the differences over the square root of 2.
    assert means["within_error"].tolist() == pytest.approx([stats.sem(own["y"] - own["x"]) / 2**0.5] * 2)
