"""Cases that can be worked on paper, and mistakes that must not pass in silence."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eyetools import InputError, compare, lmer

pytestmark = pytest.mark.needs_r


@pytest.fixture
def study():
    """10 readers by 12 texts. The noise cancels within each cell, so the means are exactly 200 (low) and 240 (high)."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame([(f"r{r}", f"t{t}") for r in range(10) for t in range(12)], columns=["reader_id", "text_id"])
    table["cond"] = np.tile(["low", "high"], 60)
    table["three"] = np.tile(["a", "b", "c"], 40)
    table["x"], table["z"] = rng.normal(size=(2, 120))
    noise = pd.Series(rng.normal(0, 10, 120) + np.repeat(rng.normal(0, 25, 10), 12))
    table["gaze"] = np.where(table["cond"] == "low", 200, 240) + noise - noise.groupby(table["cond"]).transform("mean")
    return table


@pytest.fixture
def run(cli, tmp_path):
    def run(table, formula, *options):
        table.to_csv(tmp_path / "table.csv", index=False)
        return cli("lmer", tmp_path / "table.csv", "--formula", formula, *options)

    return run


def estimates(fit):
    return dict(zip(fit.fixed["term"], fit.fixed["estimate"], strict=True))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"(Intercept)": 240, "condlow": -40}),
        ({"reference": {"cond": "low"}}, {"(Intercept)": 200, "condhigh": 40}),
        ({"contrast": {"cond": "half"}, "reference": {"cond": "low"}}, {"(Intercept)": 220, "condhigh": 40}),
        ({"contrast": {"cond": "sum"}, "reference": {"cond": "high"}}, {"(Intercept)": 220, "cond1": -20}),
        ({"contrast": {"cond": "helmert"}, "levels": {"cond": ["low", "high"]}}, {"(Intercept)": 220, "cond1": 20}),
        (
            {"contrast": {"cond": "successive"}, "levels": {"cond": ["low", "high"]}},
            {"(Intercept)": 220, "condhigh-low": 40},
        ),
    ],
)
def test_each_coding_gives_its_own_intercept_and_slope(study, options, expected):
    fit = lmer("gaze ~ cond + (1 | reader_id)", study, **options)
    assert estimates(fit) == pytest.approx(expected)
    assert fit.to_dict()["coding"][0]["terms"] == list(expected)[1:]


def test_the_coding_is_printed(study, run):
    done = run(study, "gaze ~ cond + (1 | reader_id)", "--contrast", "cond=half", "--reference", "cond=low")
    lines = [line.split() for line in done.stdout.splitlines()]
    assert ["low", "-0.5"] in lines
    assert ["high", "+0.5"] in lines


@pytest.mark.parametrize("formula", ["gaze ~ 0 + cond", "gaze ~ cond:x + (1 | reader_id)"])
def test_a_contrast_that_r_does_not_use_is_not_printed(study, formula):
    coding = lmer(formula, study, contrast={"cond": "sum"}).to_dict()["coding"][0]
    assert (coding["terms"], coding["matrix"]) == (["condhigh", "condlow"], [[1, 0], [0, 1]])


def test_a_categorical_keeps_its_order_and_loses_unused_levels_aloud(study):
    study["cond"] = pd.Categorical(study["cond"], ["filler", "low", "high"])
    fit = lmer("gaze ~ cond + (1 | reader_id)", study, contrast={"cond": "half"})
    assert estimates(fit) == pytest.approx({"(Intercept)": 220, "condhigh": 40})
    assert "filler" in fit.notes[0]


def test_marginal_means_are_the_cell_means_of_a_balanced_design(study):
    fit = lmer("log(gaze) ~ cond * three + (1 | reader_id)", study, means="cond | three")
    cells = np.log(study["gaze"]).groupby([study["three"], study["cond"]]).mean()
    assert fit.means["estimate"].tolist() == pytest.approx(cells.tolist())
    assert fit.means["response"].tolist() == pytest.approx(np.exp(cells).tolist())
    assert fit.pairs["estimate"].tolist() == pytest.approx((cells[:, "high"] - cells[:, "low"]).tolist())
    assert fit.pairs["by"].tolist() == ["three = a", "three = b", "three = c"]


def test_against_fits_both_models_to_the_same_rows_by_ml(study, run):
    table = study.iloc[:100].assign(lag=study["z"].mask(study.index % 10 == 0))
    fit = json.loads(
        run(table, "gaze ~ x + lag + (1|reader_id)", "--against", "gaze ~ x + (1|reader_id)", "--json").stdout
    )
    assert (fit["n_obs"], fit["n_dropped"], fit["reml"]) == (90, 10, False)
    alone = [lmer(f"gaze ~ {x} + (1|reader_id)", table.dropna(), reml=False).log_lik for x in ("x + lag", "x")]
    assert fit["comparison"]["delta_log_lik"] == pytest.approx(alone[0] - alone[1])
    assert fit["comparison"]["p_value"] == pytest.approx(stats.chi2.sf(2 * (alone[0] - alone[1]), 1))


@pytest.mark.parametrize(
    ("larger", "smaller", "nested"),
    [
        ("poly(x, 2) + (1|reader_id)", "x + (1|reader_id)", True),
        ("x + (1|reader_id)", "x", True),
        ("cond + (cond|reader_id)", "cond + (1|reader_id)", True),
        ("x + cond + (1|reader_id)", "z + (1|reader_id)", False),
        ("x + z + (1|reader_id)", "x + (1|text_id)", False),
        ("x + (1|reader_id)", "x + (1|reader_id)", False),
    ],
)
def test_only_nested_models_get_a_p_value(study, larger, smaller, nested):
    test = compare(f"gaze ~ {larger}", f"gaze ~ {smaller}", study, retry=False).iloc[0]
    assert test["nested"] == nested
    assert np.isnan(test["p_value"]) != nested


def test_held_out_gain_of_a_linear_model_worked_in_numpy(study):
    study["gaze"] += 8 * study["x"]

    def held_out(columns):
        design, scores = np.column_stack([np.ones(120), study[columns]]), np.empty(120)
        for test in (study["text_id"].eq(text).to_numpy() for text in study["text_id"].unique()):
            slopes, (squares,), *_ = np.linalg.lstsq(design[~test], study["gaze"][~test])
            scores[test] = stats.norm.logpdf(study["gaze"][test], design[test] @ slopes, np.sqrt(squares / 110))
        return scores

    texts = pd.Series(held_out(["z", "x"]) - held_out(["z"])).groupby(study["text_id"]).mean()
    exact = stats.permutation_test([texts], np.mean, permutation_type="samples", alternative="greater")
    gain = lmer("gaze ~ z + x", study, against="gaze ~ z", folds=12).held_out
    assert [gain["gain"], gain["std_error"], gain["p_value"]] == pytest.approx(
        [texts.mean(), texts.sem(), exact.pvalue]
    )


def test_variance_inflation_and_r_squared_of_a_linear_model(study):
    study["z"] += study["x"]
    assert lmer("gaze ~ x + z", study).vif["vif"].tolist() == pytest.approx([1 / (1 - study.x.corr(study.z) ** 2)] * 2)
    fit = lmer("gaze ~ x", study)
    assert fit.r_squared["marginal"] == pytest.approx(study.x.corr(study.gaze) ** 2)
    assert fit.fixed["p_value"][1] == pytest.approx(stats.linregress(study.x, study.gaze).pvalue)
    assert "no random term" in fit.notes[0]


def test_rows_are_excluded_then_dropped_then_scaled(study):
    study.loc[:4, "x"], study.loc[3:9, "gaze"], study.loc[119, "z"] = np.nan, np.nan, np.nan
    study["unused"] = np.nan
    fit = lmer("gaze ~ x", study, where=["reader_id != 'r5'", "z < 99"], scale="x")
    result = fit.to_dict()
    assert [row["n"] for row in result["excluded"]] == [12, 0, 1]
    assert result["dropped"] == [{"reason": "missing gaze", "n": 7}, {"reason": "missing x", "n": 3}]
    assert (fit.n_excluded, fit.n_dropped, fit.n_obs) == (13, 10, 97)
    kept = study.drop(columns="unused").query("reader_id != 'r5'").dropna()
    assert estimates(fit) == pytest.approx(
        {"(Intercept)": kept.gaze.mean(), "x": kept.x.corr(kept.gaze) * kept.gaze.std()}
    )
    assert '12 where reader_id != "r5" is false' in str(fit)


def test_functions_that_handle_missing_values_keep_their_rows(study):
    study.loc[:9, "x"] = np.nan
    assert lmer("gaze ~ is.na(x)", study).n_obs == 120
    assert lmer("gaze ~ poly(x, 2)", study).n_dropped == 10
    assert lmer("gaze ~ factor(three, levels = c('a', 'b'))", study).n_dropped == 40


@pytest.mark.parametrize("dtype", ["boolean", "object"])
def test_a_missing_truth_value_is_dropped(study, dtype):
    study["skipped"] = pd.Series([True] * 20 + [False] * 60 + [None] * 40, dtype=dtype)
    fit = lmer("skipped ~ 1", study, family="binomial")
    assert fit.n_dropped == 40
    assert estimates(fit) == pytest.approx({"(Intercept)": np.log(1 / 3)})


def test_ids_that_a_number_would_merge_stay_apart(study, run):
    study["subject"] = study["reader_id"].str[1:].replace({"0": "01", "2": "1.0"})
    assert json.loads(run(study, "gaze ~ x + (1|subject)", "--json").stdout)["groups"] == {"subject": 10}
    study["subject"] = 2**60 + np.repeat(np.arange(10), 12)
    assert lmer("gaze ~ x + (1|subject)", study).to_dict()["groups"] == {"subject": 10}


@pytest.mark.parametrize("name", ["cond", "three"])
def test_double_bars_with_a_factor_get_a_warning_whose_remedy_works(study, name):
    fit = lmer(f"gaze ~ {name} + ({name} || reader_id)", study, retry=False)
    assert "keeps the correlations" in fit.messages[0]
    assert fit.random["correlation"].notna().any()
    assert f"diag({name} | reader_id)" in fit.messages[0]
    if not fit.to_dict()["versions"]["lme4"].startswith(("1.", "2.0-1")):
        assert lmer(f"gaze ~ {name} + diag({name} | reader_id)", study, retry=False).random["correlation"].isna().all()


def test_codes_taken_as_a_number_get_a_note(study, run):
    study["cond"] = np.tile([1, 2, 10], 40)
    assert "--factor cond" in run(study, "gaze ~ cond + (1|reader_id)").stderr
    done = run(study, "gaze ~ cond + (1|reader_id) + (1|text_id)", "--factor", "cond", "--json")
    assert [row["term"] for row in json.loads(done.stdout)["fixed"]] == ["(Intercept)", "cond2", "cond10"]
    assert done.stderr == ""


def test_an_outcome_that_is_constant_within_a_group_is_called_degenerate(study, run):
    study["score"] = study.groupby("reader_id")["gaze"].transform("mean")
    done = run(study, "score ~ x + (1|reader_id)")
    assert "constant within each reader_id" in done.stderr


def test_a_redundant_term_is_named(study):
    for random in ("", "+ (1|reader_id)"):
        fit = lmer(f"gaze ~ x + twice + z {random}", study.assign(twice=2 * study["x"]))
        assert any("determine them: twice" in text for text in fit.messages)
        assert fit.vif["term"].tolist() == ["x", "z"]


def test_a_misspelt_label_in_a_condition_is_refused(study):
    with pytest.raises(InputError, match="Did you mean high"):
        lmer("gaze ~ x", study, where="cond != 'hihg'")


def test_convergence_is_checked_above_ten_thousand_rows():
    rng = np.random.default_rng(2)
    group, x = np.repeat(np.arange(30), 400), rng.normal(0, 3000, 12000)
    y = rng.normal(size=30)[group] + rng.normal(0, 3e-4, 30)[group] * x + rng.normal(size=12000)
    fit = lmer("y ~ x + (x | g)", pd.DataFrame({"y": y, "x": x, "g": group}), optimizer="nloptwrap", retry=False)
    assert not fit.converged
    assert "failed to converge" in str(fit).lower()


def test_a_better_optimum_is_taken_aloud_unless_an_optimizer_was_chosen():
    rng = np.random.default_rng(2)
    group, x = np.repeat(np.arange(30), 20), rng.normal(0, 3000, 600)
    y = rng.normal(size=30)[group] + rng.normal(0, 3e-4, 30)[group] * x + rng.normal(size=600)
    table = pd.DataFrame({"y": y, "x": x, "g": group})
    assert lmer("y ~ x + (x | g)", table).log_lik > lmer("y ~ x + (x | g)", table, optimizer="nloptwrap").log_lik + 0.01
    # A model without fixed effects is left to lme4's optimizers.
    chosen, retried = lmer("y ~ 0 + (x | g)", table, optimizer="nloptwrap"), lmer("y ~ 0 + (x | g)", table)
    assert retried.log_lik > chosen.log_lik + 0.01
    assert f"The results are those of {retried.to_dict()['optimizer']}" in " ".join(retried.messages)
    assert "found a better fit than the one shown" in " ".join(chosen.messages)


def test_a_singular_fit_is_kept_and_a_simpler_one_suggested(study):
    # Each reader has the same slope, exactly.
    study["x"] = np.tile(np.arange(12) - 5.5, 10)
    study["gaze"] = np.repeat(np.arange(10) * 9, 12) + np.tile(np.random.default_rng(0).normal(0, 9, 12), 10)
    fit = lmer("gaze ~ x + (1 + x || reader_id)", study)
    assert fit.singular
    assert fit.formula == "gaze ~ x + (1 + x || reader_id)"
    assert [attempt["optimizer"] for attempt in fit.to_dict()["attempts"]] == ["gradient"]
    assert len(lmer(fit.formula, study, optimizer="bobyqa").to_dict()["attempts"]) == 4
    assert fit.messages[-1].endswith("gaze ~ x + (1 | reader_id)")


def test_fits_from_several_threads_do_not_mix(study):
    with ThreadPoolExecutor(3) as pool:
        fits = list(pool.map(lambda shift: lmer("gaze ~ 1", study.assign(gaze=study.gaze + shift)), range(3)))
    assert [fit.residuals()["fitted"][0] for fit in fits] == pytest.approx([220, 221, 222])


@pytest.mark.parametrize(
    "code",
    [
        "system('touch f')",
        "I(base::system('touch f'))",
        "(system)('touch f')",
        "'system'('touch f')",
        "log(x, base = file.create('f'))",
        "I((function() file.create('f'))())",
        "(1 | file.create('f'))",
        "splines::ns(file.create('f'))",
        "x; file.create('f')",
    ],
)
def test_code_in_a_formula_or_condition_is_refused_and_not_run(study, run, tmp_path, monkeypatch, code):
    monkeypatch.chdir(tmp_path)
    hostile = f"gaze ~ x + {code} + (1|reader_id)"
    for arguments in (
        [hostile],
        *(["gaze ~ x", *more] for more in (["--against", hostile], ["--where", code], ["--means", code])),
    ):
        done = run(study, *arguments)
        assert (done.exit_code, done.stdout) == (2, "")
        assert not (tmp_path / "f").exists()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("log(zeros) ~ x", {}, r"log\(zeros\) is not a finite number in 3 rows .*row 5.*zeros > 0"),
        ("scale(log(zeros)) ~ x", {}, r"^log\(zeros\) is not a finite number in 3 rows"),
        ("gaze ~ poly(log(zeros), 2)", {}, r"^log\(zeros\) is not a finite number in 3 rows"),
        ("sqrt(zeros - 1) ~ x", {}, "not a finite number in 3 rows"),
        ("gaze ~ stray", {}, "row 8: stray holds 'n/a'"),
        ("log(stray) ~ x", {}, "row 8: stray holds 'n/a'"),
        ("gaze ~ x", {"where": "stray > 0"}, "row 8: stray holds 'n/a'"),
        ("gaze ~ commas", {}, "decimal mark"),
        ("gaze ~ x", {"where": "reader_id > 3"}, "needs numbers"),
        ("gaze ~ x + (1|reader)", {}, "no column reader. Did you mean reader_id"),
        ("gaez ~ x", {}, "Did you mean gaze"),
        ("gaze ~ x + 1|reader_id", {}, "without brackets"),
        ("gaze ~ x + (1|reader_id", {}, "not valid R"),
        ("~ x", {}, "needs an outcome"),
        ("gaze ~ .", {}, "Name each column"),
        ("gaze ~ empty", {}, "missing empty in 120 rows"),
        ("cond ~ x", {}, 'family="binomial"'),
        ("three ~ x", {"family": "binomial"}, "must have two values"),
        ("gaze ~ x", {"family": "poisson"}, "must be a count"),
        ("gaze ~ x", {"family": "normal"}, "Choose from: gaussian"),
        ("gaze ~ x + (1|reader_id:text_id)", {}, "R could not fit"),
        ("gaze ~ x + (1|reader_id)", {"where": "reader_id == 'r1'"}, "only one reader_id"),
        ("gaze ~ cond", {"where": "cond == 'low'"}, "one level"),
        ("gaze ~ x", {"where": "x > 99"}, "No row meets"),
        ("gaze ~ x", {"where": "x"}, "true or false"),
        ("gaze ~ x", {"where": "cond = 'low'"}, "not allowed"),
        ("gaze ~ cond", {"reference": {"cond": "lo"}}, "Did you mean low"),
        ("gaze ~ three", {"levels": {"three": ["a", "b"]}}, "must list each"),
        ("gaze ~ factor(three)", {"contrast": {"three": "sum"}}, "by itself"),
        ("gaze ~ x", {"factor": "cond"}, "does not use it"),
        ("gaze ~ cond", {"scale": "cond"}, "cannot be scaled"),
        ("log(gaze) ~ x", {"scale": "gaze"}, "would change what log"),
        ("gaze ~ x", {"means": "x"}, "need a factor"),
        ("gaze ~ x", {"against": "gaze ~ x + z"}, "Swap"),
        ("gaze ~ x", {"against": "log(gaze) ~ 1"}, "different outcomes"),
        ("gaze ~ x", {"folds": 5}, "against="),
        ("gaze ~ x", {"against": "gaze ~ 1", "folds": 13}, "only 12 values of text_id"),
        ("gaze ~ text_id", {"against": "gaze ~ 1", "folds": 3}, "occurs only there"),
    ],
)
def test_bad_input_names_its_cause(study, formula, options, message):
    study["zeros"] = study["gaze"].mask(study.index.isin([4, 5, 6]), 0)
    study["stray"] = study["gaze"].astype("str").mask(study.index == 7, "n/a").mask(study.index == 2, "NA")
    study["commas"] = study["x"].round(2).astype("str").str.replace(".", ",")
    study["empty"] = np.nan
    with pytest.raises(InputError, match=message):
        lmer(formula, study, **options)


def test_a_stray_cell_in_a_file_never_makes_a_factor(study, run):
    study["z"] = np.tile(["1", "2", "3", "4"], 30)
    study.loc[50, "z"] = "4?"
    done = run(study, "gaze ~ z + (1|reader_id)")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "table.csv, row 51: z holds '4?'" in done.stderr


def test_the_record_of_a_table_is_passed_on_truthfully():
    table = pd.DataFrame({"y": [1, 2, 4, 3], "frequency": list("abab"), "eyelm_entropy": [1.0, 3, 2, 5]})
    notes = ["so their scores are in-sample."]
    table.attrs["eyetools"] = {"notes": notes, "options": {"add": ["eyelm"]}, "models": {"eyelm": {}}}
    assert any("in-sample" in text for text in lmer("y ~ eyelm_entropy", table).messages)
    own_factor = lmer("y ~ frequency", table)
    assert "wordfreq" not in own_factor.methods()
    assert not any("in-sample" in text for text in own_factor.messages)
