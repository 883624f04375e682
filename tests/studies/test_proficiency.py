"""The proficiency study, on simulated learners with and without planted links."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eyetools
from eyetools import InputError
from eyetools.studies.adjustment import partial_correlation, without_text
from eyetools.studies.proficiency import analyse
from eyetools.studies.reader_variables import HeldConstant

pytestmark = pytest.mark.needs_r


def learners(on_entropy=0.0, on_speed=0.0, on_texts=0.0, of_site=0.0):
    """The study of 120 simulated learners. Proficiency acts on entropy, on speed, or on the choice of texts.

    A site may have better learners, and a tracker that gives more entropy. It is then held constant.
    """
    random = np.random.default_rng(1)
    skill, pace = random.normal(size=(2, 120))
    site = np.arange(120) % 2 * bool(of_site)
    skill += 2 * site
    rows = []
    for reader in range(120):
        for text in np.argsort(random.normal(size=12) + on_texts * skill[reader] * np.linspace(-1, 1, 12))[:5]:
            count = round(100 * np.exp(on_speed * skill[reader] + 0.1 * pace[reader] + random.normal(0, 0.05)))
            entropy = 2 + 0.04 * text + on_entropy * skill[reader] + of_site * site[reader] + random.normal(0, 0.1)
            rows.append((str(reader), str(text), 80, count, 2.5 * count, -entropy, entropy, entropy * count))
    columns = ["reader_id", "text_id", "n_words", "n_fixations", "ms_per_word", "mean_predictability"]
    trials = pd.DataFrame(rows, columns=[*columns, "mean_entropy", "sum_entropy"])
    readers = pd.DataFrame({"test": skill, "site": site}, index=map(str, range(120)))
    frames = analyse(trials, readers[["test"]], HeldConstant(readers[["site"]], readers[[]]))
    slopes = frames["models"].query("term == 'proficiency'").set_index(["outcome", "adjusted_for"])
    return frames["correlations"].set_index(["measure", "adjusted_for"]), slopes


def test_a_planted_link_survives_every_adjustment():
    correlations, slopes = learners(on_entropy=-0.05)
    assert correlations.loc["mean_entropy", "conf_high"].max() < -0.3
    assert slopes.loc["mean_entropy", "estimate"].tolist() == pytest.approx([-0.05, -0.05], abs=0.01)


def test_a_link_through_speed_alone_vanishes_given_speed():
    correlations, slopes = learners(on_speed=-0.1)
    assert correlations.loc[("mean_sum_entropy", "none"), "r"] < -0.5
    assert correlations.loc[("mean_sum_entropy", "all"), "p_value"] > 0.05
    assert slopes.loc[("mean_entropy", "all"), "p_value"] > 0.05


def test_a_link_through_the_choice_of_texts_vanishes_given_text():
    correlations, _ = learners(on_texts=1.0)
    assert correlations.loc[("mean_entropy", "none"), "r"] < -0.5
    assert correlations.loc[("mean_entropy", "text"), "p_value"] > 0.05


def test_a_link_through_the_site_vanishes_once_that_is_held_constant():
    correlations, slopes = learners(of_site=0.3)
    assert correlations.loc[("mean_entropy", "text"), "r"] > 0.5
    assert slopes.loc[("mean_entropy", "text"), "p_value"] < 0.001
    for adjustment in ("held_constant", "all"):
        assert correlations.loc[("mean_entropy", adjustment), "p_value"] > 0.05
        assert slopes.loc[("mean_entropy", adjustment), "p_value"] > 0.05


def test_texts_that_each_have_one_reader_keep_the_readers_differences():
    trials = pd.DataFrame({"reader_id": list("aabb"), "text_id": list("1234"), "n_words": [10, 20, 20, 30]})
    adjusted = without_text(trials.assign(value=2 * trials["n_words"] + [0, 0, 6, 6]), "value")
    assert adjusted.tolist() == pytest.approx([40, 40, 46, 46], abs=0.1)


def test_correlations_equal_scipys_and_the_textbook_partial():
    table = pd.DataFrame(
        np.random.default_rng(0).multivariate_normal([0] * 3, 0.5 + np.eye(3), 40), columns=list("xyz")
    )
    plain, expected = partial_correlation(table["x"], table["y"], table[[]]), stats.pearsonr(table["x"], table["y"])
    assert [plain.r, plain.p_value, plain.conf_low, plain.conf_high] == pytest.approx(
        [*expected, *expected.confidence_interval()]
    )
    r = table.corr()
    textbook = (r.x.y - r.x.z * r.y.z) / np.sqrt((1 - r.x.z**2) * (1 - r.y.z**2))
    assert partial_correlation(table["x"], table["y"], table[["z"]]).r == pytest.approx(textbook)


@pytest.fixture(scope="module")
def school(rule_readers):
    corpus = rule_readers(skips=[0.9] * 3 + list(np.linspace(0.1, 0.8, 11)))
    scores = {
        "l1": ["en"] * 3 + ["xx"] * 11,
        "lab": [1, 2] * 7,
        "Grammar Test": np.arange(14.0),
        "words": [None] * 5 + [3, 1, 4, 1, 5, 9, 2, 6, 5],
    }
    return eyetools.read_corpus(
        corpus, reader_table=pd.DataFrame({"reader_id": [f"r{n}" for n in range(14)], **scores})
    )


def test_natives_train_the_model_and_each_score_keeps_its_own_readers(cli, school, tmp_path, monkeypatch):
    # The study has no option for the length of training.
    monkeypatch.setattr("eyetools.eyelm.schedule.Schedule.total_steps", lambda schedule, paths: 40)
    school.save(tmp_path / "corpus")
    options = ["--score", "grammar test", "--score", "words", "--native", "l1=en", "--lm", "none"]
    options += ["--hold-constant", "lab"]
    assert cli("analyze", "proficiency", tmp_path / "corpus", *options, "-o", tmp_path / "out").exit_code == 0
    correlations, readers = (pd.read_csv(tmp_path / f"out/{name}.csv") for name in ("correlations", "by_reader"))
    assert correlations.groupby("score")["n"].max().to_dict() == {"Grammar Test": 11, "words": 9, "mean_score": 9}
    assert "held_constant" in correlations["adjusted_for"].tolist()
    assert readers["reader_id"].tolist() == [f"r{n}" for n in range(3, 14)]
    assert readers["mean_score"].iloc[-1] == (13 + 5) / 2
    # The better learners skip as the natives do.
    assert correlations.query("score == 'Grammar Test' and measure == 'mean_predictability'")["r"].iloc[0] > 0.8
    assert {"pairs.png", "trend.png", "correlations.png"} <= {file.name for file in (tmp_path / "out").iterdir()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "wrods"}, "Did you mean words"),
        ({"score": "l1"}, "not a number"),
        ({"score": "words", "native": "l1=de"}, "No reader has l1 = de"),
        ({"score": "words", "native": "l1"}, "as in l1=en"),
        ({"score": "words", "native": "l1=xx"}, "at least 8"),
        ({"score": "lab", "hold_constant": "lab"}, "cannot tell the two apart"),
    ],
)
def test_bad_requests_are_refused_before_training(school, options, message):
    with pytest.raises(InputError, match=message):
        eyetools.proficiency(school, **options)
