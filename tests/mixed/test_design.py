"""`lmer`, `compare` and `power` hold a formula against the table's design."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eyetools
from eyetools import InputError, compare, lmer
from eyetools.mixed.vocabulary import vocabulary

pytestmark = pytest.mark.needs_r
CASES = Path(__file__).parents[1] / "cases" / "analysis"
CROSSED = "(1 | subject) + (1 | item)"


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    export = eyetools.example_export(tmp_path_factory.mktemp("export"))
    table = eyetools.features(export, "reader-word", "length")
    # Like EyeLM's scores, this has a value only for a word that was fixated in the first pass.
    scores = np.random.default_rng(0).normal(-2, 1, len(table))
    return table.assign(eyelm_predictability=np.where(table["skipped"], np.nan, scores))


def test_r_has_the_names_that_python_has():
    stored = (Path(__file__).parents[2] / "R" / "vocabulary.R").read_text(encoding="utf-8")
    assert stored == vocabulary(), "Run python -m eyetools.mixed.vocabulary > R/vocabulary.R"


@pytest.mark.parametrize(
    ("name", "fixed", "random", "lacking"),
    [
        ("null-word-level-covariate", "log(rt) ~ x", CROSSED, "item:position"),
        ("null-word-level-factor", "log(rt) ~ kind", CROSSED, "item:position"),
        ("null-items-in-item_nr", "log(rt) ~ cond", "(1 | subject)", "item_nr"),
        ("reader-score", "log(gaze) ~ score", "(1 | item)", "subject"),
    ],
)
def test_a_formula_that_lacks_a_needed_intercept_is_warned_of_and_left_alone(name, fixed, random, lacking):
    formula = f"{fixed} + {random}"
    fit = lmer(formula, CASES / f"{name}.csv")
    assert fit.formula == formula
    assert fit.messages[0].endswith(f"Add (1 | {lacking}).")
    assert not [text for text in lmer(f"{formula} + (1 | {lacking})", CASES / f"{name}.csv").messages if "Add" in text]


@pytest.mark.parametrize("outcome", ["skipped", "n_fixations"])
def test_a_predictor_that_is_missing_because_of_the_outcome_is_refused(words, outcome):
    with pytest.raises(InputError, match=r"depends on the outcome.*eyelm_p_skipped"):
        lmer(f"as.numeric({outcome}) ~ eyelm_predictability", words)
    with_track_loss = words.assign(score=words["eyelm_predictability"].where(words.index % 14 > 0))
    with pytest.raises(InputError, match="depends on the outcome"):
        lmer(f"as.numeric({outcome}) ~ score", with_track_loss)
    first_words_lack_it = words.assign(before=words["length"].where(words["word_index"] > 1))
    assert lmer(f"as.numeric({outcome}) ~ before", first_words_lack_it).n_dropped == 512


@pytest.mark.parametrize("lowest", [0, 1])
def test_codes_that_rotate_as_conditions_do_are_asked_about(lowest):
    table = pd.read_csv(CASES / "three-codes.csv")
    table = table.assign(
        code=table["cond"] + lowest, contrast=table["cond"] - 1, order=table.groupby("subject").cumcount()
    )
    with pytest.raises(InputError, match=r'factor="code".*as.numeric\(code\)'):
        lmer(f"log(gaze) ~ code + {CROSSED}", table)
    as_factor = lmer(f"log(gaze) ~ code + {CROSSED}", table, factor="code")
    assert as_factor.fixed["estimate"][1] == pytest.approx(0.15, abs=0.01)
    with pytest.raises(InputError, match='factor="cond"'):
        lmer(f"log(gaze) ~ cond + {CROSSED}", table.assign(cond=10 * table["code"]))
    for number in ("as.numeric(code)", "contrast", "order"):
        assert len(lmer(f"log(gaze) ~ {number} + {CROSSED}", table).fixed) == 2


def test_ids_that_spell_numbers_are_compared_as_numbers(tmp_path):
    table = pd.read_csv(CASES / "reader-score.csv")
    path = tmp_path / "table.csv"
    table.assign(item=table["item"].map("{:03}".format)).to_csv(path)
    for where, expected in (
        ("item <= 8", "item <= 8"),
        ("item %in% 9:12", "9 <= item <= 12"),
        ("item != 10", "item != 10"),
    ):
        assert lmer(f"gaze ~ cond + {CROSSED}", path, where=where).n_obs == len(table.query(expected))


def test_repeated_rows_and_mistyped_readers_stop_the_fit():
    with pytest.raises(InputError, match="Row 65 repeats row 1"):
        lmer(f"gaze ~ cond + {CROSSED}", CASES / "rows-twice.csv")
    with pytest.raises(InputError, match="No row has subject equal to '99'"):
        lmer(f"gaze ~ cond + {CROSSED}", pd.read_csv(CASES / "reader-score.csv"), where="subject != 99")


def test_limits_and_reasons_reach_the_methods():
    table = pd.read_csv(CASES / "reader-score.csv")
    fit = lmer("gaze ~ cond", table, limits={"gaze": ":500"}, where="!(cond == 'a' & item < 2)", reason="limits=lapses")
    assert fit.n_obs == len(table.query("gaze <= 500 and not (cond == 'a' and item < 2)"))
    assert "in which either cond was not a or item was at least 2" in fit.methods()
    assert "in which gaze duration was at most 500 ms (reason: lapses)" in fit.methods()


def test_an_items_versions_share_a_fold(words):
    def gain(table, **options):
        return compare("gaze ~ length", "gaze ~ 1", table, folds=4, **options)

    assert gain(words).attrs["eyetools"]["held_out"]["n_groups"] == 16
    pd.testing.assert_frame_equal(gain(words.rename(columns={"item": "item_nr"})), gain(words, fold_by="item"))
    versions = words.assign(item=words["item"].astype(str) + words["freq"].str[0]).drop(columns="text_id")
    assert gain(versions).attrs["eyetools"]["held_out"]["n_groups"] == 16
    within_texts = words.drop(columns="item").assign(sentence_id=words["word_index"] // 4)
    assert gain(within_texts).attrs["eyetools"]["held_out"]["fold_by"] == "text_id"


@pytest.mark.parametrize("levels", [["p", "q"], [0, 1], [1, 2]])
def test_power_is_that_of_the_main_effect(levels):
    # With independent rows, the main effect is a two-sample t test of 32 against 32. A simple effect has half of them.
    design = pd.DataFrame({"reader_id": range(64), "a": ["x", "y"] * 32, "b": np.repeat(levels, 32)})
    stated = {"effect": {"a": 0.7}, "sd": {"residual": 1}, "readers": 64, "simulations": 200, "cores": 1}
    exact = stats.nct.sf(stats.t.ppf(0.975, 60), 60, 0.7 * 4)
    assert eyetools.power("y ~ a * b", design, **stated).table["power"][0] == pytest.approx(exact, abs=0.08)


def test_power_centres_a_dummy_in_whatever_case_the_formula_has_it():
    design = pd.DataFrame({"reader_id": range(64), "a": ["x", "y"] * 32, "b": np.repeat([0, 1], 32)})
    stated = {"effect": {"a": 0.7}, "sd": {"residual": 1}, "readers": 8, "simulations": 1, "cores": 1}
    assert "B (0 -0.5, 1 0.5)" in str(eyetools.power("y ~ a * B", design, **stated))


def test_power_takes_the_tables_readers_before_another_group_of_the_formula():
    design = pd.MultiIndex.from_product([range(6), range(8)], names=["reader_id", "item"]).to_frame(index=False)
    design = design.assign(a=np.where((design["reader_id"] + design["item"]) % 2, "x", "y"), noun=design["item"] // 2)
    stated = {"effect": {"a": 1}, "sd": {"residual": 1, "item": 1, "noun": 1}, "simulations": 1, "cores": 1}
    table = eyetools.power("y ~ a + (1 | item) + (1 | noun)", design, **stated).table
    assert table[["readers", "n_obs"]].to_numpy().tolist() == [[6, 48], [12, 96], [18, 144]]


def test_a_simulated_pilot_keeps_its_mark(words):
    result = eyetools.power("gaze ~ freq", words, where="word_index == 5", readers=8, simulations=1, cores=1)
    assert result.table["simulated_pilot"].all()
    assert "The pilot is simulated" in str(result)


def test_adjusted_intervals_and_simple_effects_are_headed_as_such(tmp_path):
    fit = lmer("log(gaze) ~ prime * target", CASES / "shared-level-names.csv", means=["prime * target"])
    assert "Adjusted 95% CI" in str(fit)
    assert fit.pairs["contrast"][0] == "primehigh targethigh - primelow targethigh"
    assert "Adjusted" not in str(lmer("log(gaze) ~ prime", CASES / "shared-level-names.csv", means="prime"))
    fit.save(tmp_path / "fit.md")
    assert "(low − high) where target is high" in (tmp_path / "fit.md").read_text(encoding="utf-8")
