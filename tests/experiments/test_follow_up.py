"""Planned comparisons, simple effects, moderators and the further scales, beside lme4 and emmeans run directly."""

import tomllib

import numpy as np
import openpyxl
import pandas as pd
import pytest

import eyetools
from eyetools import InputError

pytestmark = pytest.mark.needs_r
INTERCEPTS = "(1 | subject) + (1 | item)"


@pytest.fixture(scope="module")
def trials():
    """Simulated: a 3 x 2 Latin square in which b is slower only for y, and the less so the higher the score."""
    random = np.random.default_rng(3)
    table = pd.MultiIndex.from_product([range(1, 25), range(1, 25)], names=["subject", "item"]).to_frame(index=False)
    cell = (table["subject"] + table["item"]) % 6
    table["cond"] = np.array([*"abc"])[cell % 3]
    table["font"] = np.array([*"xy"])[cell // 3]
    table["score"] = random.normal(70, 10, 25).round()[table["subject"]]
    is_b = table["cond"] == "b"
    shift = 0.35 * (is_b & (table["font"] == "y")) - 0.015 * is_b * (table["score"] - 70)
    log_times = 5.6 + shift + random.normal(0, 0.15, 25)[table["subject"]] + random.normal(0, 0.1, 25)[table["item"]]
    table["gaze"] = np.exp(log_times + random.normal(0, 0.2, len(table))).round()
    table["count"] = random.binomial(8, 1 / (1 + np.exp(5.8 - log_times)))
    table["skipped"] = (random.random(len(table)) < 1 / (1 + np.exp(log_times - 5.2))).astype(int)
    return table[random.random(len(table)) < 0.9]


@pytest.fixture(scope="module")
def by_hand(trials, in_r, tmp_path_factory):
    """The numbers that R code gives for the table `d`, with `z` as the score standardised over readers."""
    file = tmp_path_factory.mktemp("follow-up") / "trials.csv"
    trials.to_csv(file, index=False)
    setup = (
        f"d <- read.csv('{file.as_posix()}', stringsAsFactors = TRUE); scores <- d$score[!duplicated(d$subject)];"
        "d$z <- (d$score - mean(scores)) / sd(scores); emmeans::emm_options(lmer.df = 'satterthwaite');"
    )
    return lambda code: in_r(setup + code)


@pytest.fixture(scope="module")
def run(trials):
    def analyse(factors="cond,font", table=trials, **options):
        usual = {"measures": "gaze", "random": INTERCEPTS, "simplify": False, "cores": 1}
        return eyetools.experiment(table, factors, **(usual | options))

    return analyse


def numbers(rows, *columns):
    return np.concatenate([rows[name].to_numpy() for name in columns]).tolist()


def prose(results):
    return " ".join(results.text().split())


# Planned comparisons


def test_planned_comparisons_estimate_their_sums_of_means(run, by_hand):
    results = run(hypothesis=["cost=cond.b - cond.a", "rest=(cond.a + cond.b) / 2 - cond.c"])
    effects = results.tables["effects"].set_index("term")
    assert list(effects.index) == ["(Intercept)", "cost", "rest", "font", "cost:font", "rest:font"]
    expected = by_hand(
        f"m <- lmerTest::lmer(log(gaze) ~ cond * font + {INTERCEPTS}, d);"
        "s <- summary(emmeans::contrast(emmeans::emmeans(m, 'cond'), list(c(-1, 1, 0), c(0.5, 0.5, -1))));"
        "c(s$estimate, s$SE, s$df)"
    )
    assert numbers(effects.loc[["cost", "rest"]], "estimate", "std_error", "df") == pytest.approx(expected, rel=1e-3)
    # They take the place of the overall test, and are corrected for each other.
    assert "tests" not in results.tables
    assert effects["n_tests"]["cost"] == 2
    assert "planned comparison cost (b − a) was significant for gaze duration" in prose(results).replace("-", "−")


def test_a_single_comparison_leaves_each_level_its_own_mean_and_is_reported_whatever_comes_of_it(run, by_hand):
    results = run("cond", hypothesis={"check": "cond.c - cond.a"}, labels={"check": "control check"})
    effects = results.tables["effects"]
    assert effects["term"].tolist() == ["(Intercept)", "check"]
    expected = by_hand(f"coef(summary(lme4::lmer(log(gaze) ~ cond + {INTERCEPTS}, d)))['condc', 1:2]")
    assert numbers(effects[1:], "estimate", "std_error") == pytest.approx(expected, rel=1e-3)
    assert "planned comparison control check (c - a) was not significant" in prose(results).replace("−", "-")


def test_a_comparison_of_a_level_that_a_measure_lacks_is_not_made(run, trials):
    table = trials.assign(total_time=trials["gaze"].mask(trials["cond"] == "c"))
    compared = run("cond", table, measures="gaze,total_time", hypothesis="h=cond.c - cond.a").tables["models"]
    assert compared["fitted"].tolist() == [True, False]
    assert compared["note"][1] == "No row has cond = c, which h compares."
    others = run("cond", table, measures="gaze,total_time", hypothesis="h=cond.b - cond.a").tables["effects"]
    assert others["term"].tolist() == ["(Intercept)", "h"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hypothesis": "h=cond.b - cond.d"}, r"\bd\b"),
        ({"hypothesis": "h=cond.b - cond.a", "contrast": "cond=sum"}, "Keep one of the two"),
        ({"hypothesis": "font=cond.b - cond.a"}, "font"),
        ({"random_for": "gaez=(1 | item)"}, "gaez, which is no model here"),
        ({"transform": "score=poisson", "measures": "score", "compute": "score=score + 0.5"}, "only counts"),
    ],
)
def test_a_mistake_is_named(run, options, message):
    with pytest.raises(InputError, match=message):
        run(**options)


# Simple effects


@pytest.mark.parametrize("coding", ["half", "treatment"])
def test_simple_effects_are_those_of_emmeans(run, by_hand, coding):
    simple = run(contrast={"cond": coding, "font": coding}).tables["simple_effects"]
    assert numbers(simple, "term", "at") == [
        *["condb", "condb", "condc", "condc", "font", "font", "font"],
        *"xyxyabc",
    ]
    expected = by_hand(
        f"m <- lmerTest::lmer(log(gaze) ~ cond * font + {INTERCEPTS}, d);"
        "by <- function(specs) summary(emmeans::contrast(emmeans::emmeans(m, specs), 'trt.vs.ctrl'), adjust = 'none');"
        "a <- by(~ cond | font)[c(1, 3, 2, 4), ]; b <- by(~ font | cond);"
        "c(a$estimate, b$estimate, a$SE, b$SE, a$df, b$df)"
    )
    assert numbers(simple, "estimate", "std_error", "df") == pytest.approx(expected, rel=2e-3)
    assert simple["n_tests"].tolist() == [4] * 4 + [3] * 3


def test_simple_effects_of_a_logistic_model_are_those_of_emmeans(run, by_hand):
    simple = run(measures="skipped").tables["simple_effects"].query("term == 'font'")
    expected = by_hand(
        f"m <- lme4::glmer(skipped ~ cond * font + {INTERCEPTS}, d, binomial, lme4::glmerControl('bobyqa'));"
        "s <- summary(pairs(emmeans::emmeans(m, ~ font | cond), reverse = TRUE)); c(s$estimate, s$SE)"
    )
    assert numbers(simple, "estimate", "std_error") == pytest.approx(expected, rel=0.02, abs=2e-3)


def test_the_prose_follows_up_only_a_significant_interaction(run, trials):
    text = prose(run())
    assert "was significant for font y (" in text
    assert "but not for font x (" in text
    assert "Simple effects of the significant interactions" in text
    flat = run("cond,font", trials[trials["cond"] != "b"])
    assert len(flat.tables["simple_effects"]) == 4
    assert "imple effects" not in prose(flat)


# Moderators


def test_simple_slopes_and_effects_along_a_moderator_are_those_of_emmeans(run, by_hand, trials):
    results = run("cond", moderators="score")
    simple = results.tables["simple_effects"]
    along, slopes = simple.query("term == 'condb'"), simple.query("term == 'score'")
    assert along["at"].tolist() == ["mean - 1 SD", "mean", "mean + 1 SD"]
    expected = by_hand(
        f"m <- lmerTest::lmer(log(gaze) ~ cond * z + {INTERCEPTS}, d);"
        "means <- emmeans::emmeans(m, ~ cond | z, at = list(z = -1:1));"
        "a <- summary(emmeans::contrast(means, list(c(-1, 1, 0)))); b <- summary(emmeans::emtrends(m, 'cond', 'z'));"
        "c(a$estimate, a$SE, a$df, b$z.trend, b$SE, b$df)"
    )
    found = numbers(along, "estimate", "std_error", "df") + numbers(slopes, "estimate", "std_error", "df")
    assert found == pytest.approx(expected, rel=2e-3)
    assert f"at score {along['at_value'].iloc[2]:.0f} (+1 SD; b = " in prose(results)
    scores = trials.drop_duplicates("subject")["score"]
    assert along["at_value"].tolist() == pytest.approx([scores.mean() + n * scores.std() for n in (-1, 0, 1)])
    assert "the slope of score was" in prose(results)


def test_what_holds_only_at_a_reference_level_says_so(run):
    text = prose(run(moderators="score", contrast={"font": "treatment"}))
    assert "× score interaction where font was x was significant" in text
    assert "the slope of score where font was x was" in text


def test_values_of_a_moderator_that_no_row_has_are_pointed_out(run, trials):
    skewed = trials.assign(years=np.exp((trials["score"] - 70) / 6))
    assert "1 SD, beyond the data" in prose(run("cond", skewed, moderators="years"))
    grouped = trials.assign(group=np.where(trials["score"] > trials["score"].median(), "L1", "L2"))
    assert "extrapolated" in run("cond,group", grouped, moderators="score").tables["models"]["note"][0]
    with pytest.raises(InputError, match="only two values"):
        run("cond", trials.assign(bilingual=trials["subject"] % 2), moderators="bilingual")


def test_the_methods_count_only_the_readers_in_some_model(run, trials):
    lacking = trials.assign(score=trials["score"].mask(trials["subject"] > 20))
    assert "the analysis covered 20 readers" in prose(run("cond", lacking, moderators="score"))


def test_a_moderators_figure_draws_the_models_lines_in_the_users_units(run, by_hand, trials):
    [axes] = run("cond", moderators="score").figures["moderator"].axes
    lines = [line for line in axes.lines if len(line.get_xdata()) > 2]
    lowest = trials["score"].min()
    expected = by_hand(
        f"m <- lme4::lmer(log(gaze) ~ cond * score + {INTERCEPTS}, d);"
        f"exp(predict(m, data.frame(cond = c('a', 'b', 'c'), score = {lowest}), re.form = NA))"
    )
    assert [line.get_xdata()[0] for line in lines] == pytest.approx([lowest] * 3)
    assert [line.get_ydata()[0] for line in lines] == pytest.approx(expected, rel=1e-3)


# Scales


@pytest.mark.parametrize(
    ("measure", "transform", "call"),
    [
        ("gaze", "inverse", "lme4::lmer(I(-1000 / gaze) ~ {})"),
        ("gaze", "gamma", "glmmTMB::glmmTMB(gaze ~ {}, Gamma('identity'), start = list(beta = c(300, 0), theta = 4))"),
        ("gaze", "gamma-log", "glmmTMB::glmmTMB(gaze ~ {}, Gamma('log'))"),
        ("count", "poisson", "lme4::glmer(count ~ {}, poisson)"),
    ],
)
def test_each_scale_gives_the_model_that_it_names(run, by_hand, measure, transform, call):
    results = run("font", measures=measure, transform={measure: transform}, random="(1 | subject)")
    model = call.format("I((font == 'y') - 0.5) + (1 | subject), d")
    expected = by_hand(f"s <- coef(summary({model})); if (is.list(s)) s <- s$cond; c(s[, 1:2])")
    effects = results.tables["effects"]
    assert numbers(effects, "estimate", "std_error") == pytest.approx(expected, rel=0.01)
    assert ("glmmTMB" in prose(results)) == transform.startswith("gamma")


def test_counts_that_vary_too_much_get_wider_errors(run, trials):
    counts = np.random.default_rng(0).negative_binomial(1, 0.2, len(trials))
    results = run("font", trials.assign(count=counts), measures="count", transform="count=poisson")
    is_y = (trials["font"] == "y").to_numpy()
    # The log of a ratio of two means, by the delta method. A Poisson model's would be under half of it.
    error = sum(part.var() / len(part) / part.mean() ** 2 for part in (counts[is_y], counts[~is_y])) ** 0.5
    assert results.tables["effects"]["std_error"][1] == pytest.approx(error, rel=0.15)
    assert "standard errors were multiplied" in prose(results)


def test_robustness_sets_a_planned_scale_beside_the_usual_ones(run):
    options = {"hypothesis": "cost=cond.b - cond.a", "transform": "gaze=inverse", "moderators": "score"}
    table = run("cond", robustness=True, vary="trim_sd=none", **options).tables["robustness"]
    costs = table[table["term"] == "cost"]
    assert costs["scale"].tolist() == ["planned", "log", "raw"]
    assert [formula.split(" ~")[0] for formula in costs["formula"]] == ["I(-1000/gaze)", "log(gaze)", "gaze"]
    # The true effect is 0.35 in half of the trials, so about 20% on any scale.
    assert costs["size"].tolist() == pytest.approx([20] * 3, abs=5)


# The folder


def test_each_measure_may_have_its_own_random_terms(run):
    results = run("font", measures="gaze,skipped", random_for={"skipped": "(1 | subject)"})
    assert ["item" in formula for formula in results.tables["models"]["formula"]] == [True, False]
    assert "For skipping, the model had the random terms (1 | subject) instead." in prose(results)


def test_a_plan_and_a_record_repeat_every_new_choice(trials, tmp_path):
    trials.to_csv(tmp_path / "trials.csv", index=False)
    options = {
        "compute": {"size": "ifelse(font == 'x', 'small', 'big')"},
        "hypothesis": {"cost": "cond.b - cond.a"},
        "measures": "gaze",
        "moderators": "score",
        "transform": {"gaze": "inverse"},
        "random_for": {"gaze": INTERCEPTS},
        "prior": [0.3],
        "robustness": True,
        "vary": {"trim_sd": "none"},
    }
    eyetools.experiment(tmp_path / "trials.csv", "cond,size", plan=True, output=tmp_path / "plan", **options)
    assert "cond" not in tomllib.loads((tmp_path / "plan" / "study.toml").read_text(encoding="utf-8"))["contrast"]
    direct = eyetools.experiment(tmp_path / "trials.csv", "cond,size", output=tmp_path / "first", cores=1, **options)
    for folder in ("plan", "first"):
        again = eyetools.experiment(config=tmp_path / folder / "study.toml", cores=1)
        for name in ("effects", "simple_effects", "bayes_factors"):
            pd.testing.assert_frame_equal(again.tables[name], direct.tables[name])
    assert {"brms.R", "moderator.png", "bayes_factors.tex"} <= {file.name for file in (tmp_path / "first").iterdir()}


@pytest.mark.parametrize("mistake", [{"hypothesis": "h=cond.a + cond.b"}, {"compute": "x=system('ls')"}])
def test_a_plan_is_checked_before_it_is_registered(mistake, tmp_path):
    with pytest.raises(InputError):
        eyetools.experiment(factors="cond", plan=True, output=tmp_path / "plan", **mistake)
    assert not (tmp_path / "plan").exists()


def test_the_workbook_has_every_table_with_its_text_as_text(run, trials, tmp_path):
    results = run(table=trials.assign(font=trials["font"].map({"x": "=1+1", "y": "007"})), output=tmp_path)
    book = openpyxl.load_workbook(tmp_path / "tables.xlsx")
    assert book.sheetnames == list(results.tables)
    header, *rows = book["simple_effects"].iter_rows()
    cells = [dict(zip([cell.value for cell in header], row, strict=True)) for row in rows]
    assert [(row["at"].value, row["at"].data_type) for row in cells[:2]] == [("007", "s"), ("=1+1", "s")]
    assert [row["estimate"].value for row in cells] == pytest.approx(results.tables["simple_effects"]["estimate"])
