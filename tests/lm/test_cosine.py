import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import eyetools
from eyetools import InputError
from eyetools.compute.runtime import Runtime
from eyetools.corpus import Text
from eyetools.lm import locate
from eyetools.lm.cosine import prefix_cosines
from eyetools.lm.sentences import sentence_starts

SENTENCES = ["Rain fell.", "Rain fell on the unbuckled harness, didn't it?", "The [MASK] costs $3.50", "Go"]


@cache
def loaded(name):
    return transformers.AutoTokenizer.from_pretrained(name), transformers.AutoModel.from_pretrained(name)


def slow_cosines(name, sentences, layer, additive=False, first=True):
    """A whole forward pass for every prefix."""
    tokenizer, model = loaded(name)

    @cache
    def states(words):
        encoded = tokenizer(" ".join(words), split_special_tokens=True, return_tensors="pt")
        with torch.no_grad():
            return model(**encoded, output_hidden_states=True).hidden_states[layer][0]

    def word_vector(words, n):
        start, stop = (len(tokenizer(" ".join(words[:k]), split_special_tokens=True).input_ids) - 1 for k in (n, n + 1))
        return states(words)[start : start + 1 if first else stop].mean(0)

    values = []
    for sentence in sentences:
        words = tuple(sentence.split())
        values.append(np.nan)
        for n in range(1, len(words)):
            context = sum(word_vector(words[:n], k) for k in range(n)) if additive else states(words[:n])[0]
            values.append(torch.cosine_similarity(word_vector(words[: n + 1], n), context, dim=0).item())
    return pytest.approx(values, abs=1e-4, nan_ok=True)


def cosines(source, **options):
    return eyetools.features(source, add="cosine", **options)["cosine"].tolist()


def test_the_default_is_the_first_subtoken_of_bert_base_at_layer_1():
    table = eyetools.features(SENTENCES[1:2], add="cosine")
    assert table["cosine"].tolist() == slow_cosines("google-bert/bert-base-cased", SENTENCES[1:2], 1, first=True)
    assert table.attrs["eyetools"]["models"]["bert"].items() >= {"layer": 1, "subtokens": "first"}.items()


def test_the_default_correlates_with_reading_as_in_the_paper(corpora):
    data = pd.read_csv(corpora / "cmcl2021/training_data.csv", keep_default_na=False).query("sentence_id % 8 == 0")
    words = pd.DataFrame({"text_id": data["sentence_id"], "word": data["word"].str.removesuffix("<EOS>")})
    # Salicchi and Lenci (2021) report -0.62, with bert-large-cased.
    assert data["TRT"].corr(pd.Series(cosines(words), data.index), method="spearman") < -0.55


@pytest.mark.parametrize(
    ("options", "layer", "first"),
    [
        ({"subtokens": "mean"}, 1, False),
        ({"layer": 0}, 0, True),
        ({"layer": 3}, 3, True),
        ({"layer": 2, "subtokens": "mean"}, 2, False),
    ],
)
def test_the_layer_and_the_pooling_are_chosen_apart(tiny_bert, options, layer, first):
    assert cosines(SENTENCES, bert=tiny_bert, **options) == slow_cosines(tiny_bert, SENTENCES, layer, first=first)


def test_the_additive_cosine_keeps_its_own_default(tiny_bert):
    table = eyetools.features(SENTENCES, add="cosine,cosine_additive", bert=tiny_bert)
    assert table["cosine"].tolist() == slow_cosines(tiny_bert, SENTENCES, 1, first=True)
    assert table["cosine_additive"].tolist() == slow_cosines(tiny_bert, SENTENCES, 2, additive=True, first=False)
    assert table.attrs["eyetools"]["models"]["bert"]["cosine_additive"] == {"layer": 2, "subtokens": "mean"}


@pytest.mark.parametrize(
    ("architecture", "tokenizer"),
    [("RobertaModel", "FacebookAI/roberta-base"), ("DistilBertModel", "google-bert/bert-base-cased")],
)
def test_other_encoders(make_tiny, architecture, tokenizer):
    folder = make_tiny(architecture, tokenizer, intermediate_size=16, hidden_dim=16)
    assert cosines(SENTENCES, bert=folder, layer=2, subtokens="mean") == slow_cosines(folder, SENTENCES, 2, first=False)


def test_several_layers_and_the_additive_context_in_one_pass(tiny_bert):
    found = prefix_cosines(locate(tiny_bert), [Text(tuple(SENTENCES[1].split()))], [1, 3], Runtime(), additive=True)
    for column, layer in enumerate([1, 3]):
        for context, subtokens in itertools.product(("cls", "additive"), ("first", "mean")):
            expected = slow_cosines(tiny_bert, SENTENCES[1:2], layer, context == "additive", subtokens == "first")
            assert found[f"{context}_{subtokens}"][:, column].tolist() == expected


def test_a_passage_is_split_into_sentences(tiny_bert):
    parts = ["Dr. Owl flew off.", '"Why?" asked J. Mouse.', "Nobody knew."]
    assert cosines([" ".join(parts)], bert=tiny_bert, layer=2) == slow_cosines(tiny_bert, parts, 2)


def test_a_sentence_index_overrides_the_split(tiny_bert):
    words = pd.DataFrame({"text_id": "1", "word_index": range(1, 6), "word": ["Rain", "fell.", "It", "did", "stop"]})
    found = cosines(words.assign(sentence_index=[1, 1, 1, 2, 2]), bert=tiny_bert, layer=2)
    assert found == slow_cosines(tiny_bert, ["Rain fell. It", "did stop"], 2)


def test_a_sentence_may_begin_in_the_context(tiny_bert):
    words = pd.DataFrame({"text_id": "1", "word_index": [1, 2], "word": ["fell", "hard."]})
    whole = cosines(["The rain fell hard."], bert=tiny_bert)
    assert cosines(words.assign(context="It was May. The rain"), bert=tiny_bert) == pytest.approx(whole[2:], abs=1e-5)
    assert np.isnan(cosines(words.assign(word=["Rain", "fell."], context="It was May."), bert=tiny_bert)[0])


def test_a_sentence_longer_than_the_context_uses_the_nearest_words(tiny_bert, capsys):
    found = cosines([" ".join(["rain", "and", "snow", "and"] * 25)], bert=tiny_bert)
    assert np.isfinite(found[1:]).all()
    assert found[-1] == pytest.approx(found[-5], abs=1e-5)
    assert "38 words lie further into their sentence" in capsys.readouterr().err


def test_words_that_the_model_cannot_spell_are_reported(tiny_bert, capsys):
    cosines(["The 猫头鹰 flew."], bert=tiny_bert)
    assert "cannot spell 1 of the words (猫头鹰)" in capsys.readouterr().err


def test_wrong_models_and_layers_are_refused(tiny_lm, tiny_bert):
    with pytest.raises(InputError, match="no CLS token"):
        cosines(SENTENCES, bert=tiny_lm)
    with pytest.raises(InputError, match="from 0 to 3"):
        cosines(SENTENCES, bert=tiny_bert, layer=4)


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("So did I. Then we left.", [0, 3]),
        ("The U.S. Army came, e.g. Mr. Lee.", [0]),
        ("it rained. we left.", [0, 2]),
        ("It cost 3.50 dollars... or so. (Really.) Yes", [0, 6, 7]),
        ("下雨 了。 我们 走 了。", [0, 2]),
        ('He said, "It is late. We must go." They left.', [0, 5, 8]),
        ("She said no. Then she left . It rained .", [0, 3, 7]),
        ("He was 3. Then he left.", [0, 3]),
        ("John Adams, Jr. (May 1735) came.", [0]),
    ],
)
def test_sentence_starts(text, starts):
    assert sentence_starts(text.split()) == sentence_starts(text.split(), legacy=True) == starts


@pytest.mark.parametrize(
    ("text", "language", "starts"),
    [
        ("See No. 5 now.", "en", [0]),
        ("See p. 12 and Vol. 2 now. Go.", "en", [0, 7]),
        ("Am 3. Mai kam er.", "de", [0]),
        ("Am 3. Mai kam er.", "en", [0]),
        ("Im 19. Jahrhundert kam z. B. Goethe bzw. Schiller. Es war 1805. Dann ging er.", "de", [0, 9, 12]),
        ("Hun kom med. Det var bl.a. Peter.", "da", [0, 3]),
        ("Se oli 3. Mies lähti. Hyvä.", "fi", [0, 5]),
        ('" Go . " He left .', "en", [0, 4]),
    ],
)
def test_ordinals_and_abbreviations_end_no_sentence(text, language, starts):
    assert sentence_starts(text.split(), language) == starts


def test_text_without_punctuation_costs_a_bounded_prefix(make_tiny, capsys):
    folder = make_tiny("BertModel", "google-bert/bert-base-cased", intermediate_size=16)
    words = np.random.default_rng(0).choice(["the", "cat", "unbuckled", "saw"], 130).tolist()
    found = cosines([" ".join(words)], bert=folder)
    assert "30 words lie further into their sentence than 100 words" in capsys.readouterr().err
    assert found[-1] == pytest.approx(cosines([" ".join(words[-101:])], bert=folder)[-1], abs=1e-6)
