"""`analyze materials`, on stimuli whose confounds are planted."""

import pandas as pd
import pytest
from scipy import stats

import eyetools
from eyetools import InputError

SHORT = ["cat", "dog", "hen", "cow", "pig", "fox", "owl", "bee", "ant", "rat", "bat", "elk"]
OTHER = [
    "elephants",
    "crocodile",
    "butterfly",
    "porcupine",
    "chameleon",
    "ram",
    "eel",
    "yak",
    "emu",
    "doe",
    "ape",
    "cod",
]


@pytest.fixture
def stimuli():
    rows = [
        (f"i{item}", kind, verb, f"They {verb} the {noun} today.")
        for item, pair in enumerate(zip(SHORT, OTHER, strict=True))
        for kind, noun in zip(("common", "rare"), pair, strict=True)
        for verb in ("fed", "washed")
    ]
    return pd.DataFrame(
        [*rows, ("f1", None, None, "A filler is long enough.")], columns=["item", "frequency", "verb", "text"]
    )


def test_a_confound_is_flagged_with_the_items_that_cause_it(stimuli, cli, tmp_path):
    stimuli.to_csv(tmp_path / "stimuli.csv", index=False)
    options = ["--factors", "frequency,verb", "--region", "verb=2", "--region", "noun=4", "--add", "length,frequency"]
    done = cli(
        "analyze",
        "materials",
        tmp_path / "stimuli.csv",
        *options,
        "--intended",
        "verb=length,frequency",
        "-o",
        tmp_path,
    )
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
