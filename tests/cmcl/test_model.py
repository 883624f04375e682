"""Training, saving, predicting and scoring."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor

from eyetools import InputError, cmcl
from eyetools.cmcl import prediction, screen
from eyetools.cmcl.model import BUNDLED, FORMAT
from eyetools.cmcl.recipes import RecipeOptions, choose_features
from eyetools.messages import collect_notes

MEASURES = ["nFix", "FFD", "GPT", "TRT", "fixProp"]
SAVED = Path(__file__).parents[1] / "saved"
KEYS = ["sentence_id", "word_id", "word"]
VOCABULARY = [
    "a",
    "of",
    "the",
    "None",
    "null",
    "owls",
    "hunt",
    "007",
    "quietly",
    "state�s",
    '"between"',
    "=1+1",
    "understanding",
    "mice,",
]


def made_up(sentences, seed):
    """Sentences in which every measure grows with a word's length."""
    random = np.random.default_rng(seed)
    rows = []
    for sentence in range(sentences):
        words = random.choice(VOCABULARY, random.integers(3, 9)).tolist()
        marked = [*words[:-1], words[-1] + "<EOS>"]
        rows += [(sentence, n, marked[n], len(word)) for n, word in enumerate(words)]
    table = pd.DataFrame(rows, columns=[*KEYS, "letters"])
    for slope, name in enumerate(MEASURES, 1):
        table[name] = 10 + slope * table["letters"] + random.uniform(-3, 3, len(table))
    return table.assign(noise=random.normal(size=len(table)))


@pytest.fixture(scope="module")
def new():
    return made_up(40, seed=1)


@pytest.fixture(scope="module")
def models(tmp_path_factory, tiny_lm, tiny_bert):
    folder = tmp_path_factory.mktemp("models")
    trained = {
        recipe: cmcl.train(made_up(64, seed=0), folder / recipe, recipe, lm=tiny_lm, bert=tiny_bert)
        for recipe in ("best", "paper")
    }
    return trained, folder


@pytest.mark.parametrize("recipe", ["best", "paper"])
def test_a_model_learns_and_reloads_to_identical_predictions(models, new, recipe):
    trained, folder = models
    before = cmcl.predict(new, trained[recipe])
    pd.testing.assert_frame_equal(cmcl.predict(new, folder / recipe), before, check_exact=True)
    assert sorted(path.name for path in (folder / recipe).iterdir()) == [
        ".written-by-eyetools.json",
        "model.json",
        "weights.safetensors",
    ]
    guessing_the_mean = (new[MEASURES] - new[MEASURES].mean()).abs().mean().mean()
    assert (before[MEASURES] - new[MEASURES]).abs().mean().mean() < guessing_the_mean / 3


def test_the_paper_recipe_is_scikit_learns_two_steps_with_the_training_mean_for_gaps(tmp_path, new):
    seen, unseen = (table.assign(elmo=table["noise"].mask(table["word_id"] == 0)) for table in (made_up(30, 2), new))
    unseen["elmo"] += 1  # so that the two tables' means differ
    cmcl.train(seen, tmp_path, "paper", add="none", extra="letters,elmo", seed=3.0)
    x, new_x = (table[["letters", "elmo"]].fillna(seen["elmo"].mean()) for table in (seen, unseen))
    expected = pd.DataFrame(
        {name: GradientBoostingRegressor(random_state=3).fit(x, seen[name]).predict(new_x) for name in MEASURES[:4]}
    )
    three = ["nFix", "GPT", "TRT"]
    expected["fixProp"] = (
        RandomForestRegressor(random_state=3).fit(seen[three], seen["fixProp"]).predict(expected[three])
    )
    np.testing.assert_allclose(cmcl.predict(unseen, tmp_path)[MEASURES], expected, atol=1e-9)
    with pytest.raises(InputError, match="your column elmo"):
        cmcl.predict(new, tmp_path)


def test_a_paper_model_saves_the_recipe_of_each_cosine(models, tiny_bert):
    def recipes(**given):
        features, _ = choose_features("paper", RecipeOptions("cosine,cosine_additive", bert=tiny_bert, **given))
        return features.to_dict()["cosines"]

    first, mean = {"layer": 1, "subtokens": "first"}, {"layer": 2, "subtokens": "mean"}
    assert models[0]["paper"].options["cosines"] == {"cosine": first}
    assert recipes() == {"cosine": first, "cosine_additive": mean}
    assert recipes(layer=2) == {"cosine": first | {"layer": 2}, "cosine_additive": mean}
    assert recipes(layer=2, subtokens="mean") == {"cosine": mean, "cosine_additive": mean}


@pytest.mark.parametrize("recipe", ["best", "paper"])
def test_a_model_of_format_1_reads_texts_as_it_did_even_when_saved_again(recipe, tmp_path):
    stored = pd.read_csv(SAVED / f"cmcl-1-{recipe}-typography.csv", keep_default_na=False)
    cmcl.load(SAVED / f"cmcl-1-{recipe}").save(tmp_path)
    found = cmcl.predict([" ".join(stored["word"])], tmp_path)
    np.testing.assert_allclose(found[MEASURES], stored[MEASURES], atol=1e-3)
    assert "punctuation that stands apart" in " ".join(found.attrs["eyetools"]["notes"])


def test_a_paper_model_of_format_2_predicts_as_it_did():
    stored = pd.read_csv(SAVED / "cmcl-2-paper-predictions.csv", keep_default_na=False)
    found = cmcl.predict([" ".join(stored["word"])], SAVED / "cmcl-2-paper")
    np.testing.assert_allclose(found[MEASURES], stored[MEASURES], atol=1e-3)


def test_given_lines_take_the_place_of_zucos():
    # The sentence of 28 words fills three of ZuCo's lines. Its own lines break before words 6 and 19.
    words = ("the owls would often hunt in the quiet fields that lay beyond the farm " * 2).split()
    table = pd.DataFrame({"sentence_id": 1, "word_id": range(28), "word": words})
    lined = table.assign(line=np.repeat([1, 2, 3], [6, 13, 9]))
    usual, own = cmcl.predict(table), cmcl.predict(lined)
    assert (own["fixProp"][[6, 19]] < usual["fixProp"][[6, 19]] - 3).all()  # readers skip a line's first word more
    pd.testing.assert_frame_equal(cmcl.predict(lined, lines=False), usual)
    as_text = lined.rename(columns={"sentence_id": "text_id", "word_id": "word_index"})
    np.testing.assert_allclose(cmcl.predict(as_text[::-1])[MEASURES][::-1], own[MEASURES], atol=1e-3)


def test_given_lines_equal_to_zucos_give_the_same_cues():
    characters, sizes = np.random.default_rng(0).integers(1, 10, 60), np.array([25, 5, 30])
    texts, lines = np.arange(3).repeat(sizes), screen.wrap(characters, sizes, 64)[0].astype(float)
    lines[-1] = np.nan  # so the third text is wrapped
    places = screen.given_places(characters, texts, lines)
    assert np.isnan(places).any(axis=1).tolist() == [False] * 30 + [True] * 30
    np.testing.assert_allclose(screen.line_cues(characters, sizes, 64, places), screen.line_cues(characters, sizes, 64))


def test_a_model_refuses_a_frequency_list_that_has_changed(tmp_path, new):
    own = tmp_path / "counts.csv"
    own.write_text("word,count\nthe,90\nowls,10\n")
    model = cmcl.train(new, recipe="paper", add="frequency", frequencies=own)
    assert cmcl.predict(new, model)[KEYS].equals(new[KEYS])
    own.write_text("word,count\nthe,10\nowls,90\n")
    with pytest.raises(InputError, match="has changed since"):
        cmcl.predict(new, model)
    own.unlink()
    with pytest.raises(InputError, match="needs its frequencies"):
        cmcl.predict(new, model)


def test_the_submission_has_the_inputs_rows_untouched(cli, models, new, tmp_path):
    given = new[KEYS].sample(frac=1, random_state=0).astype(str).assign(sentence_id=lambda t: "0" + t["sentence_id"])
    given.to_csv(tmp_path / "test.csv", index=False)
    result = cli("cmcl", "predict", tmp_path / "test.csv", "--model", models[1] / "best")
    header, *rows = csv.reader(io.StringIO(result.stdout))
    assert header == KEYS + MEASURES
    assert [row[:3] for row in rows] == given.to_numpy().tolist()
    in_order = cmcl.predict(new, models[0]["best"]).loc[given.index, MEASURES]
    np.testing.assert_allclose(np.array([row[3:] for row in rows], dtype=float), in_order, atol=1e-4)
    assert "not milliseconds" in result.stderr


@pytest.mark.parametrize("recipe", ["best", "paper"])
def test_a_sentence_gets_the_same_values_however_it_comes(models, recipe, monkeypatch):
    model = models[0][recipe]
    task = pd.DataFrame({"sentence_id": 7.0, "word_id": [0.0, 1, 2], "word": ["Owls", "hunt", "None.<EOS>"]})
    alone = cmcl.predict(task, model)[MEASURES]
    texts = ["Rain fell on the roof.<EOS> Owls hunt None. Mice hide.", "Go", "Owls hunt None."]
    together = cmcl.predict(texts, model)
    assert list(together) == ["text_id", "word_index", "word", *MEASURES]
    np.testing.assert_allclose(together[MEASURES][5:8], alone, atol=1e-3)
    np.testing.assert_allclose(together[MEASURES][-3:], alone, atol=1e-3)
    monkeypatch.setattr(prediction, "_WORDS_AT_ONCE", 4)
    np.testing.assert_allclose(cmcl.predict(texts, model)[MEASURES], together[MEASURES], atol=1e-3)


def test_only_an_option_that_the_tasks_table_ignores_gets_a_note(new):
    def notes(**options):
        found = cmcl.predict(new[:3], SAVED / "cmcl-2-paper", **options)
        return [note for note in found.attrs["eyetools"]["notes"] if "has no effect" in note]

    assert notes() == []
    assert [note.split()[0] for note in notes(region_marker="|")] == ["`region_marker`"]


def test_an_endless_sentence_gets_values_and_a_note(models):
    with collect_notes() as notes:
        found = cmcl.predict(["the owls " * 100], models[0]["best"])
    assert found[MEASURES].stack().between(0, 100).all()
    assert any("longer than any" in note for note in notes)


def test_intervals_cover_about_four_fifths_of_new_words(models, new):
    found = cmcl.predict(new, models[0]["best"], intervals=True)
    inside = [new[name].between(found[f"{name}_low"], found[f"{name}_high"]).mean() for name in MEASURES]
    assert 0.7 < np.mean(inside) < 0.93
    with pytest.raises(InputError, match="gives no intervals"):
        cmcl.predict(new, models[0]["paper"], intervals=True)


@pytest.mark.parametrize(("suffix", "start"), [(".png", b"\x89PNG"), (".html", b"<!doctype")])
def test_a_heat_map_keeps_text_as_text(models, tmp_path, suffix, start):
    cmcl.predict([r"Pay $\frac$ <b>now</b>."], models[0]["best"], heatmap=tmp_path / f"map{suffix}", measure="nfix")
    content = (tmp_path / f"map{suffix}").read_bytes()
    assert content.startswith(start)
    if suffix == ".html":
        assert b"&lt;b&gt;now" in content and b"<b>" not in content and b"Predicted nFix" in content


def test_evaluate_holds_out_sentences_by_id():
    table = made_up(40, seed=4)
    table = table.assign(fold=table["sentence_id"] % 5, nFix=20.0 * (table["sentence_id"] % 5 == 3))
    found = cmcl.evaluate(table, "paper", add="none", extra="fold").set_index("measure")
    # Only fold 3 has an nFix, which is 20, so a model that has not seen that fold predicts 0 for it.
    assert found.loc["nFix", "mae_fold3"] == pytest.approx(20)
    means = table["fold"].map({fold: table["TRT"][table["fold"] != fold].mean() for fold in range(5)})
    assert found.loc["TRT", "training_mean_mae"] == pytest.approx((table["TRT"] - means).abs().mean())


def test_a_line_width_is_found_from_the_words_that_begin_lines():
    import textwrap

    random = np.random.default_rng(0)
    sentences = [["x" * n for n in random.integers(1, 10, 25)] for _ in range(150)]
    lines = [(n, line) for words in sentences for n, line in enumerate(textwrap.wrap("  ".join(words), 57))]
    opens = np.array([n > 0 and place == 0 for n, line in lines for place in range(len(line.split()))])
    characters = np.array([len(word) for words in sentences for word in words])
    residuals = random.normal(size=(len(opens), 2)) - opens[:, None]
    assert screen.find_width(characters, np.full(150, 25), residuals) == 57


def test_studies_are_told_apart_by_their_readers():
    of_12, of_17 = [100 * 5 / 12, 100], [100 * 3 / 17, 0]
    assert screen.find_studies(np.array([*of_12, *of_17] * 50), np.full(100, 2)).tolist() == [0, 1] * 50
    assert not screen.find_studies(np.array(of_12 * 95 + of_17 * 5), np.full(100, 2)).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="TRT"), "no column TRT"),
        (lambda t: t.assign(TRT=t["TRT"].mask(t.index == 4, 250)), "row 5: TRT is 250.*not in ms"),
        (lambda t: t.assign(GPT=t["GPT"].mask(t.index == 2)), "row 3: GPT is missing"),
        (lambda t: t.assign(word=t["word"].mask(t.index == 1)), "row 2: the word is missing"),
        (lambda t: t.drop(index=1), "row 2: words are missing before word 2"),
        (lambda t: pd.concat([t, t[:1]]), "occurs twice"),
        (lambda t: t[t["sentence_id"] < 3], "has 3 sentences"),
        (lambda t: t[:0], "has no rows"),
    ],
)
def test_bad_training_tables_are_refused(new, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        cmcl.train(change(new), tmp_path / "model", "paper", add="length")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "paper", "add": "length", "extra": "trt"}, "cannot be an extra feature"),
        ({"recipe": "paper", "add": "suprisal"}, "Did you mean surprisal"),
        ({"recipe": "paper", "add": "none"}, "no feature to learn from"),
        ({"layer": 3}, "Only recipe=.paper. takes `layer`"),
    ],
)
def test_bad_options_are_refused(new, options, message):
    with pytest.raises(InputError, match=message):
        cmcl.train(new, **options)


def test_a_damaged_or_later_model_is_refused(models, tmp_path):
    models[0]["paper"].save(tmp_path)
    weights, about = tmp_path / "weights.safetensors", tmp_path / "model.json"
    weights.write_bytes(weights.read_bytes()[:-8] + b"12345678")
    with pytest.raises(InputError, match="damaged"):
        cmcl.load(tmp_path)
    about.write_text(json.dumps(json.loads(about.read_text()) | {"format_version": 3}))
    with pytest.raises(InputError, match="later eyetools"):
        cmcl.load(tmp_path)
    with pytest.raises(InputError, match=r"has no model\.json"):
        cmcl.load(tmp_path / "elsewhere")


GOLD = "sentence_id,word_id,word,nFix,FFD,GPT,TRT,fixProp\n0,0,None,10,2,4,4,50\n0,1,hunt.<EOS>,20,4,8,6,100\n"
GUESS = "sentence_id,word_id,word,nFix,FFD,GPT,TRT,fixProp\n0,1,hunt.<EOS>,16,4,9,6,80\n0,0,None,12,3,5,4,60\n"


def run_score(cli, folder, guess):
    (folder / "gold.csv").write_text(GOLD)
    (folder / "guess.csv").write_text(guess)
    return cli("cmcl", "score", folder / "guess.csv", folder / "gold.csv")


def test_score_worked_by_hand(cli, tmp_path):
    found = pd.read_csv(io.StringIO(run_score(cli, tmp_path, GUESS).stdout), index_col="measure")
    assert found["mae"].to_dict() == {"nFix": 3, "FFD": 0.5, "GPT": 1, "TRT": 0, "fixProp": 15, "mean": 3.9}
    assert found.loc["mean", ["paper_test", "winner_test"]].tolist() == [4.3877, 3.8134]


@pytest.mark.parametrize(
    ("guess", "message"),
    [
        (GUESS.replace("0,0,None,12,3,5,4,60\n", ""), "guess.csv lacks 1 of the 2 rows"),
        (GUESS + "1,0,Go,1,1,1,1,1\n", "gold.csv lacks 1 of the 3 rows"),
        (GUESS + "0,0,None,1,1,1,1,1\n", "occurs twice"),
        (GUESS.replace("None", "Owls"), "row 2 has the word 'Owls'"),
        (GUESS.replace(",80", ","), "row 1: fixProp is missing"),
    ],
)
def test_score_refuses_rows_that_do_not_match(cli, tmp_path, guess, message):
    result = run_score(cli, tmp_path, guess)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_bundled_model_is_small_current_and_names_no_local_path():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 8e6
    assert json.loads((BUNDLED / "model.json").read_text())["format_version"] == FORMAT.version
    assert [name.split("@")[0] for name in map(cmcl.load().options.get, ("lm", "bert"))] == [
        "openai-community/gpt2",
        "FacebookAI/roberta-base",
    ]


def test_the_bundled_model_still_fits_its_training_data(corpora):
    # A change in a cue or in a library that the weights do not expect shows here. The winner had 3.81 on new sentences.
    gold = pd.read_csv(corpora / "cmcl2021" / "training_data.csv", keep_default_na=False).query("sentence_id < 25")
    assert cmcl.score(cmcl.predict(gold), gold)["mae"].iloc[-1] < 3.5
