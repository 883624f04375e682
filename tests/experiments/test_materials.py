"""`analyze materials`, on stimuli whose confounds are planted."""

import pandas as pd
import pytest
from scipy import stats

import eyetools
from eyetools import InputError

SHORT = ["cat", "dog", "hen", "cow", "pig", "fox", "owl", "bee", "ant", "rat", "bat", "elk"]
LONG = ["elephants", "crocodile", "butterfly", "porcupine", "chameleon"]
OTHER = [*LONG, "ram", "eel", "yak", "emu", "doe", "ape", "cod"]


@pytest.fixture
def stimuli():
    rows = []
    for item, (common, rare) in enumerate(zip(SHORT, OTHER, strict=True)):
        for frequency, noun in (("common", common), ("rare", rare)):
            for verb in ("fed", "washed"):
                rows.append((f"i{item}", frequency, verb, f"They {verb} the {noun} today."))
    rows.append(("f1", None, None, "A filler is long enough."))
    return pd.DataFrame(rows, columns=["item", "frequency", "verb", "text"])


def summary_of(results):
    """What is printed, on one line."""
    return " ".join(repr(results).split())


def test_a_confound_is_flagged_with_the_items_that_cause_it(stimuli, cli, tmp_path):
    stimuli.to_csv(tmp_path / "stimuli.csv", index=False)
    options = ["--factors", "frequency,verb", "--region", "verb=2", "--region", "noun=4", "--add", "length,frequency"]
    options += ["--intended", "verb=length,frequency"]
    done = cli("analyze", "materials", tmp_path / "stimuli.csv", *options, "-o", tmp_path)
    assert done.exit_code == 0, done.stderr
    tests = pd.read_csv(tmp_path / "tests.csv").query("feature == 'length'").set_index(["region", "term"])
    expected = stats.ttest_rel([*map(len, OTHER)], [*map(len, SHORT)])
    found = tests.loc["noun", "frequency"]
    assert found[["difference", "statistic", "p_value"]].tolist() == pytest.approx([2.5, *expected])
    assert found["items"] == "i0, i1, i2, i3, i4"
    assert tests.query("confound").index.tolist() == [("noun", "frequency")]
    assert tests.loc[("verb", "verb"), ["difference", "differs", "intended"]].tolist() == [3, True, True]
    assert "It comes from items i0, i1, i2, i3, i4" in " ".join(done.stdout.split())


def test_a_factor_between_items_gets_welchs_test_and_models_score_each_region(stimuli, tiny_lm):
    stimuli = stimuli.dropna().assign(item=lambda table: table["item"] + table["frequency"])
    tables = eyetools.materials(
        stimuli, "frequency", add="length,surprisal", regions={"noun": "3:4"}, lm=tiny_lm, between_items="frequency"
    ).tables
    # The common nouns all have 3 letters, so Welch's test is the one-sample test of the others.
    expected = stats.ttest_1samp([*map(len, OTHER)], 3)
    assert tables["tests"].loc[0, ["test", "p_value"]].tolist() == ["Welch", pytest.approx(expected.pvalue)]
    alone = eyetools.features(["They fed the cat today."], add="surprisal", lm=tiny_lm)["surprisal"]
    assert tables["regions"]["surprisal"][0] == pytest.approx(alone[2:4].sum(), abs=1e-3)


def test_stimuli_without_items_are_refused(stimuli):
    with pytest.raises(InputError, match="pairs an item's versions"):
        eyetools.materials(stimuli.drop(columns="item"), "verb", add="length")


def test_a_level_with_a_minus_sign_gets_its_label(stimuli):
    stimuli["frequency"] = stimuli["frequency"].replace({"common": "4 − 6", "rare": "1 − 3"})
    labels = {"4 − 6": "common", "1 − 3": "rare"}
    results = eyetools.materials(stimuli, "frequency", add="length", regions={"noun": "4"}, labels=labels)
    assert "length differs with frequency (common - rare), by -2.50" in summary_of(results)


def test_an_item_with_a_comma_counts_as_one(stimuli):
    stimuli = stimuli.dropna().assign(item=lambda table: table["item"] + ", list A, set 1")
    results = eyetools.materials(stimuli, "frequency", add="length", regions={"noun": "4"})
    causes = ", ".join(f"i{item}, list A, set 1" for item in range(5))
    assert f"It comes from items {causes}." in summary_of(results)
    assert results.tables["tests"]["n_causes"].tolist() == [5]


@pytest.mark.parametrize("term", ["frequency:verb", "verb:frequency"])
def test_an_intended_interaction_is_named_in_either_order(stimuli, term):
    results = eyetools.materials(stimuli, "frequency,verb", add="length", intended={term: "length"})
    assert results.tables["tests"].query("intended")["term"].tolist() == ["frequency:verb"]
    assert "Intended, but significant in no region - Length by frequency × verb." in summary_of(results)


def test_each_text_can_be_its_own_item(stimuli):
    texts = stimuli.query("verb == 'fed'").drop(columns="item")
    results = eyetools.materials(texts, "frequency", add="length", item="text_id", between_items="frequency")
    assert results.tables["tests"].loc[0, ["test", "n_items", "difference"]].tolist() == ["Welch", 24, 2.5]
