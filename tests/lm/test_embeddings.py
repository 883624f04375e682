"""The features that are off by default, against slow and obvious versions."""

import gzip
import math

import numpy as np
import pytest
import torch
import transformers

from eyetools import InputError
from eyetools.compute.runtime import Runtime
from eyetools.corpus import Text
from eyetools.featurize.word_options import WordOptions
from eyetools.featurize.words import word_features
from eyetools.lm import locate
from eyetools.lm.embeddings import word_states
from eyetools.lm.loading import load_causal, load_encoder, load_tokenizer
from eyetools.messages import collect_notes

WORDS = ("She", "unbuckled", "the", "[MASK]", "saddlebag.")


def features(words, add, context="", **options):
    texts = {"1": Text(tuple(words), context)}
    return word_features(texts, add, WordOptions(**options), Runtime("cpu", cache=False)).table


def cosine(first, second):
    return torch.cosine_similarity(first, second, dim=0).item()


def pieces(tokenizer, words):
    return [
        tokenizer(" " * bool(n) + word, add_special_tokens=False, split_special_tokens=True)["input_ids"]
        for n, word in enumerate(words)
    ]


def word_vectors(network, parts, before, after, layer):
    ids = torch.tensor([[*before, *(token for part in parts for token in part), *after]])
    with torch.no_grad():
        states = network(ids, output_hidden_states=True).hidden_states[layer][0, len(before) :]
    return [chunk.mean(dim=0) for chunk in states[: sum(map(len, parts))].split([len(part) for part in parts])]


def test_additive_cosine_takes_its_context_from_the_prefix_before(tiny_bert):
    network, tokenizer = transformers.BertModel.from_pretrained(tiny_bert), load_tokenizer(locate(tiny_bert))
    parts = pieces(tokenizer, WORDS)
    prefixes = [word_vectors(network, parts[:n], [101], [102], 2) for n in range(1, 6)]
    expected = [math.nan] + [cosine(prefixes[n][-1], sum(prefixes[n - 1])) for n in range(1, 5)]
    found = features(WORDS, ["cosine_additive"], bert=tiny_bert, layer=2)
    assert list(found) == ["cosine_additive"]
    np.testing.assert_allclose(found["cosine_additive"], expected, atol=1e-5)


@pytest.mark.parametrize(("asked", "layer"), [(None, 2), (1.0, 1)])
def test_lm_cosine_is_the_cosine_with_the_sum_of_earlier_words(tiny_lm, asked, layer):
    network, tokenizer = transformers.GPT2Model.from_pretrained(tiny_lm), load_tokenizer(locate(tiny_lm))
    vectors = word_vectors(network, pieces(tokenizer, WORDS), [tokenizer.bos_token_id], [], layer)
    expected = [math.nan] + [cosine(vectors[n], sum(vectors[:n])) for n in range(1, 5)]
    found = features([*WORDS, *WORDS], ["lm_cosine"], lm=tiny_lm, layer=asked)["lm_cosine"]
    np.testing.assert_allclose(found, expected * 2, atol=1e-4)


def test_masked_surprisal_masks_each_token_at_the_end_of_its_prefix(tiny_bert):
    network, tokenizer = transformers.BertForMaskedLM.from_pretrained(tiny_bert), load_tokenizer(locate(tiny_bert))
    seen, expected = [], []
    for part in pieces(tokenizer, WORDS):
        expected.append(0)
        for token in part:
            logits = network(torch.tensor([[101, *seen, tokenizer.mask_token_id, 102]])).logits[0, -2]
            expected[-1] -= math.log2(logits.softmax(dim=0)[token].item())
            seen.append(token)
    found = features(WORDS, ["masked_surprisal"], bert=tiny_bert)["masked_surprisal"]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_context_counts_as_earlier_words(tiny_lm, tiny_bert):
    add, models = ["cosine_additive", "lm_cosine", "masked_surprisal"], {"lm": tiny_lm, "bert": tiny_bert}
    found = features(WORDS[2:], add, context="Rain fell. She unbuckled", **models)
    np.testing.assert_allclose(found, features(WORDS, add, **models)[2:], atol=1e-4)


def test_all_layers_agree_with_each_layer(tiny_lm, tiny_bert):
    add, models = ["cosine", "cosine_additive", "lm_cosine"], {"lm": tiny_lm, "bert": tiny_bert}
    every = features(WORDS, add, layer="all", **models)
    assert every.shape[1] == 4 + 4 + 3
    for layer in range(3):
        alone = features(WORDS, add, layer=layer, **models)
        np.testing.assert_allclose(every[[f"{name}_layer{layer}" for name in add]], alone, atol=1e-5)


def test_wrong_layers_and_models_are_refused(tiny_lm):
    with pytest.raises(InputError, match="has no layer 3"):
        features(WORDS, ["lm_cosine"], lm=tiny_lm, layer=3)
    with pytest.raises(InputError, match="not 'top'"):
        features(WORDS, ["lm_cosine"], lm=tiny_lm, layer="top")
    with pytest.raises(InputError, match="has no mask"):
        features(WORDS, ["masked_surprisal"], bert=tiny_lm)


def test_a_sentence_longer_than_the_context_has_every_value(tiny_lm, tiny_bert):
    with collect_notes() as notes:
        found = features(["the", "cat"] * 75, ["lm_cosine", "masked_surprisal"], lm=tiny_lm, bert=tiny_bert)
    assert np.isfinite(found[1:]).all(axis=None)
    assert any(note.startswith("88 words lie further") for note in notes)


@pytest.mark.parametrize("causal", [True, False])
def test_states_of_a_long_text_come_from_the_right_window(tiny_lm, tiny_bert, causal):
    model = locate(tiny_lm if causal else tiny_bert)
    network, tokenizer = (load_causal if causal else load_encoder)(model, "cpu", "float32"), load_tokenizer(model)
    words = np.random.default_rng(0).choice(["the", "cat", "dog", "saw", "a"], 150).tolist()
    (found,) = word_states(network, tokenizer, [Text(tuple(words))], [2], causal, lambda _: None)
    parts = pieces(tokenizer, words)
    # GPT-2 has room for 127 tokens and BERT for 62; windows move by half of that.
    if causal:
        expected, words_kept = word_vectors(network, parts[63:], [50256], [], 2)[64:], slice(127, 150)
    else:
        expected, words_kept = word_vectors(network, parts[31:93], [101], [102], 2)[16:47], slice(47, 78)
    assert len(found) == 150
    np.testing.assert_allclose(found[words_kept, 0], torch.stack(expected), atol=1e-4)


GLOVE = "owls 3 0\nhunt 0 4\n. . . 9 9\nMice 0 1\nmice 1 0\ncafé 0 2\n"
VECTOR_FILES = {
    "glove": GLOVE.encode(),
    "word2vec": ("6 2\n" + GLOVE.replace("\n", " \n")).encode(),
    "gzip": gzip.compress(GLOVE.encode()),
    "windows": GLOVE.replace("\n", "\r\n").replace(" ", "\t").encode("utf-8-sig"),
    "utf-16": GLOVE.encode("utf-16"),
}


@pytest.mark.parametrize("kind", VECTOR_FILES)
def test_vector_cosine_worked_by_hand(tmp_path, kind):
    (tmp_path / "v").write_bytes(VECTOR_FILES[kind])
    with collect_notes() as notes:
        found = features(
            ["Owls", "hunt", "grey", "mice.", "Mice", "café", "."], ["vector_cosine"], vectors=tmp_path / "v"
        )
    # mice (1, 0) against owls + hunt (3, 4); then a new sentence, where Mice (0, 1) lies along café (0, 2).
    np.testing.assert_allclose(found["vector_cosine"], [np.nan, 0, np.nan, 0.6, np.nan, 1, np.nan])
    assert [note[:17] for note in notes] == ["2 words (grey, .)"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "does not begin like"),
        (b"Owls hunt mice at night.\n", "does not begin like"),
        (b"2 2\nowls \0\0\x80?\0\0\0\0", "is binary"),
        (b"owls 1 2 3\nhunt 1 2\n", "line 2: hunt is not followed by 3 numbers"),
        (b"owls 1 2\nhunt 1 2 3\n", "line 2: hunt is not followed by 2 numbers"),
        (b"owls 1 2\nhunt 0,5 2\n", "line 2"),
        (b"eulen 1 2\n", "none of the texts' words"),
        (gzip.compress(GLOVE.encode(), mtime=0)[:-12], "damaged"),
    ],
)
def test_bad_vectors_are_refused(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(InputError, match=message):
        features(["Owls", "hunt."], ["vector_cosine"], vectors=tmp_path / "v")


def test_vector_cosine_without_vectors_is_refused():
    with pytest.raises(InputError, match="needs vectors"):
        features(WORDS, ["vector_cosine"])
