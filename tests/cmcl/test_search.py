"""`select` and `compare`, against scipy and scikit-learn used directly."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from eyetools import InputError, cmcl
from eyetools.compute.runtime import Runtime
from eyetools.corpus import Text
from eyetools.featurize.word_options import WordOptions
from eyetools.featurize.words import word_features

MEASURES = ["nFix", "FFD", "GPT", "TRT", "fixProp"]


@pytest.fixture(scope="module")
def models(tiny_lm, tiny_bert):
    return {"lm": tiny_lm, "bert": tiny_bert}


@pytest.fixture(scope="module")
def table(models):
    """18 sentences with their measures, and their features as `features` gives them."""
    random = np.random.default_rng(0)
    vocabulary = ["a", "of", "the", "owls", "hunt", "quietly", "between", "understanding", "mice", "Mr."]
    texts = {str(n): Text(tuple(random.choice(vocabulary, 5).tolist()), "", (0,) * 5) for n in range(18)}
    add = ["length", "frequency", "surprisal", "cosine", "cosine_additive", "lm_cosine"]
    table = word_features(texts, add, WordOptions(**models), Runtime()).table.reset_index()
    table = table.rename(columns={"text_id": "sentence_id", "word_index": "word_id"})
    table["word"] = [word for text in texts.values() for word in text.words]
    for name in MEASURES:
        table[name] = 20 + 3 * table["length"] + 10 * table["cosine"].fillna(0) + random.uniform(-5, 5, len(table))
    return table.assign(elmo=table["TRT"] + random.normal(size=len(table)))


def test_select_gives_spearmans_correlations_and_averages_by_corpus(table, models):
    other = table.drop(columns=MEASURES).assign(skip_rate=-table["GPT"].mask(table.index == 7))
    found = cmcl.select({"zuco": table, "provo": other}, extra="elmo", **models)
    assert len(found) == 2 + 1 + 2 + 2 * (4 + 4 + 3)
    assert found["mean"].abs().is_monotonic_decreasing
    later = table[table["word_id"] > 1]
    rows = found.fillna({"layer": 0, "subtokens": ""}).set_index(["feature", "layer", "subtokens"])
    for feature, layer, subtokens in [
        ("cosine", 1, "first"),
        ("cosine_additive", 2, "mean"),
        ("lm_cosine", 2, "mean"),
        ("surprisal", 0, ""),
        ("elmo", 0, ""),
    ]:
        row = rows.loc[feature, layer, subtokens]
        zuco = [spearmanr(later[feature], later[name]).statistic for name in MEASURES]
        provo = spearmanr(later[feature].drop(7), later["GPT"].drop(7)).statistic
        # Equal prefixes tie exactly in one run, but another run's batches may part them by rounding.
        assert [row[f"zuco_{name}"] for name in MEASURES] == pytest.approx(zuco, abs=2e-3)
        assert row["provo_skip_rate"] == pytest.approx(-provo, abs=2e-3)
        assert row["mean"] == pytest.approx((np.mean(zuco) + provo) / 2, abs=2e-3)


def test_the_partial_correlation_matches_the_precision_matrix(table):
    found = cmcl.select(table, "none", measures="TRT", extra="elmo").set_index("feature")["partial"]
    precision = np.linalg.inv(table[["elmo", "TRT", "length", "frequency"]].corr("spearman"))
    assert found["elmo"] == pytest.approx(-precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]))
    assert found[["length", "frequency"]].isna().all()


def test_select_from_the_shell_with_vectors_a_sample_and_a_plot(cli, table, tiny_bert, tmp_path):
    table.to_csv(tmp_path / "mine.csv", index=False)
    random = np.random.default_rng(0)
    lines = [f"{word.strip('.')} {random.normal()} {random.normal()}\n" for word in sorted(set(table["word"]))]
    (tmp_path / "glove.txt").write_text("".join(lines))
    files = ["--vectors", tmp_path / "glove.txt", "--plot", tmp_path / "layers.svg"]
    result = cli(
        "cmcl", "select", tmp_path / "mine.csv", "--add", "cosine", "--bert", tiny_bert, "--sample", 45, *files
    )
    found = pd.read_csv(io.StringIO(result.stdout))
    assert found["feature"].value_counts().to_dict() == {"cosine": 8, "vector_cosine": 1, "length": 1, "frequency": 1}
    assert "mine_TRT" in found and "9 of 18 sentences" in result.stderr
    assert "vector_cosine" in (tmp_path / "layers.svg").read_text()


def test_select_refuses_measures_that_are_not_there(table):
    with pytest.raises(InputError, match="none of the eye measures"):
        cmcl.select(table.drop(columns=MEASURES), "none")
    with pytest.raises(InputError, match="No table has the measure gaze"):
        cmcl.select(table, "none", measures="TRT,gaze")


def split(table):
    held = table["sentence_id"].astype(int) % 3 == 0
    table = table.fillna(table[~held].mean(numeric_only=True))
    return table[~held], table[held]


def test_compare_holds_out_a_third_and_imputes_from_the_rest(table, models):
    found = cmcl.compare(table, regressors=["linear"], extra="elmo", **models).set_index("features")
    seen, held = split(table)
    assert len(found) == 8
    for label, row in found.iterrows():
        columns = ["length", "frequency", *label.split("+")[1:]]
        errors = (LinearRegression().fit(seen[columns], seen[MEASURES]).predict(held[columns]) - held[MEASURES]).abs()
        assert row[[*MEASURES, "mean"]].tolist() == pytest.approx([*errors.mean(), errors.mean().mean()], abs=1e-3)
    assert found.loc["baseline", "paper_nFix"] == 4.67


def test_an_xgboost_that_does_not_load_gets_one_message(table, tmp_path, monkeypatch):
    (tmp_path / "xgboost.py").write_text("raise OSError('libomp.dylib is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(InputError, match=r"libomp\.dylib is missing.*brew install libomp"):
        cmcl.compare(table, add="none", regressors="xgboost")


def test_compare_runs_all_ten_regressors(table):
    found = cmcl.compare(table, add="none")
    errors = found.set_index("regressor")["mean"]
    seen, held = split(table)
    assert len(errors) == errors.index.nunique() == 10
    # On 60 words, scikit-learn's 200 steps leave the perceptron untrained, and the user must hear of it.
    assert errors.drop("mlp").max() < (held[MEASURES] - seen[MEASURES].mean()).abs().mean().mean()
    assert any("mlp stopped" in note for note in found.attrs["eyetools"]["notes"])


def test_the_search_for_fixprop_scores_true_and_predicted_inputs(table, models):
    found = cmcl.compare(table, fixprop=True, regressors="linear", **models).set_index("inputs")
    seen, held = split(table)
    features = ["length", "frequency", "surprisal", "cosine"]
    guessed = GradientBoostingRegressor(random_state=0).fit(seen[features], seen["TRT"]).predict(held[features])
    slope, intercept = np.polyfit(seen["TRT"], seen["fixProp"], 1)
    expected = [(slope * values + intercept - held["fixProp"]).abs().mean() for values in (guessed, held["TRT"])]
    assert len(found) == 2**6 - 1
    assert found.loc["TRT", ["mae_from_predicted", "mae_from_true"]].tolist() == pytest.approx(expected, abs=0.02)
