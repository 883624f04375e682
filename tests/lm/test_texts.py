"""Texts as labs type them, and models whose tokenizers or shapes are unusual."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import eyetools
from eyetools.compute.runtime import Runtime
from eyetools.corpus import Text
from eyetools.featurize.word_options import WordOptions
from eyetools.featurize.words import word_features
from eyetools.lm import locate
from eyetools.lm.loading import load_tokenizer
from eyetools.lm.tokens import start_token, tokenize

CASES = Path(__file__).parents[1] / "cases"
COLUMNS = ["length", "frequency", "surprisal", "lm_entropy", "cosine"]


def notes(table):
    return " ".join(table.attrs["eyetools"]["notes"])


def unigram(pieces, **special):
    """A tokenizer like SentencePiece's, which prefers long pieces."""
    vocabulary = ["<unk>", "<s>", "</s>", "▁", "a", "b", "▁a", "▁b", *pieces]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in vocabulary], unk_id=0))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    if first := special.pop("first", None):
        marks = [(first, vocabulary.index(first))]
        tokenizer.post_processor = processors.TemplateProcessing(f"{first} $A", special_tokens=marks)
    special = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"} | special
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special)


@pytest.mark.parametrize(
    "typed",
    ["He said “I didn’t find it.”", 'He said "I didn´t ﬁnd it."', 'He said "I didn`t fi\u00adnd\u200b it."'],
)
def test_typography_changes_no_value(tiny_lm, tiny_bert, typed):
    table = eyetools.features([typed, 'He said "I didn\'t find it."'], add=COLUMNS, lm=tiny_lm, bert=tiny_bert)
    assert table["word"][:6].tolist() == typed.split()
    np.testing.assert_allclose(table[COLUMNS][:6], table[COLUMNS][6:], atol=1e-4)
    assert "were made straight" in notes(table)


def test_a_curly_apostrophe_with_the_real_gpt2():
    found = [eyetools.features(["The baker didn’t know."], add="surprisal", keep_typography=keep) for keep in (0, 1)]
    assert [table["surprisal"][2] for table in found] == pytest.approx([8.0, 42.1], abs=0.06)
    assert not notes(found[1])


def test_typography_in_the_context_and_in_a_users_lists(tiny_lm, tmp_path):
    words = pd.DataFrame({"text_id": ["1", "2"], "word": ["know’s", "know's"], "context": ["It’s he", "It's he"]})
    (tmp_path / "list.csv").write_text("word,zipf\nknow’s,3\n", encoding="utf-8")
    (tmp_path / "vectors.txt").write_text("it's 1 0\nhe 2 4\nknow's 0 1\n")
    files = {"frequencies": tmp_path / "list.csv", "vectors": tmp_path / "vectors.txt"}
    table = eyetools.features(words, add="frequency,surprisal,vector_cosine", lm=tiny_lm, **files)
    assert table["surprisal"][0] == pytest.approx(table["surprisal"][1], abs=1e-4)
    np.testing.assert_allclose(table[["frequency", "vector_cosine"]], [[3, 0.8]] * 2)


def test_loose_punctuation_adds_up_to_the_attached_word():
    table = eyetools.features(CASES / "loose-punctuation.csv", add="surprisal")
    bits = table["surprisal"].to_numpy()
    assert bits[3] == pytest.approx(5.6, abs=0.5)
    assert np.add.reduceat(bits[:9], [0, 1, 2, 4, 5, 6, 7]) == pytest.approx(bits[9:], abs=1e-3)
    assert "In 2 places punctuation stands apart" in notes(table)


def test_loose_marks_that_share_a_token_add_up_too(tiny_lm):
    table = eyetools.features(['" Go . " Now', '"Go." Now'], add="surprisal", lm=tiny_lm)
    assert np.add.reduceat(table["surprisal"][:5].to_numpy(), [0, 4]) == pytest.approx(table["surprisal"][5:], abs=1e-4)
    assert "cannot spell" not in notes(table)


@pytest.mark.parametrize(
    ("text", "language", "running"),
    [
        ('He said , " I did n\'t ( really ) . "', "en", 'He said, "I didn\'t (really)."'),
        ("Wait ... no - yes & 3 %", "en", "Wait ... no - yes & 3 %"),
        ("¿ Vienes ?", "es", "¿Vienes?"),
        ("Tu viens , toi ?", "fr", "Tu viens, toi ?"),
    ],
)
def test_the_model_reads_the_running_text(tiny_lm, text, language, running):
    tokenizer = load_tokenizer(locate(tiny_lm).reading(language))
    assert list(tokenize(tokenizer, Text(tuple(text.split()))).ids) == tokenizer(running).input_ids


def test_a_legacy_model_reads_the_text_as_typed(tiny_lm):
    text = "She didn’t , no"
    table = word_features({"1": Text(tuple(text.split()))}, ["surprisal"], WordOptions(tiny_lm), Runtime(), True).table
    typed = eyetools.features([text], add="surprisal", lm=tiny_lm, keep_typography=True)
    assert table["surprisal"].tolist() == pytest.approx(typed["surprisal"].tolist(), abs=1e-4)
    tokenizer = load_tokenizer(locate(tiny_lm, legacy=True))
    assert list(tokenize(tokenizer, Text(tuple(text.split()))).ids) == tokenizer(text).input_ids


@pytest.mark.parametrize(
    ("texts", "language", "warning"),
    [
        (["The baker did not know.", "Le boulanger ne savait pas."], None, "If the language is fr"),
        (["The baker did not know that it was ready."], "de", "does not look like the language de"),
        (["Der Bäcker wusste nicht, dass das Brot fertig war."], "de", None),
        (["Colorless green ideas sleep furiously.", "Quintus Fabius Maximus Verrucosus hesitated."], None, None),
    ],
)
def test_a_text_in_another_language_is_pointed_out(texts, language, warning):
    message = notes(eyetools.features(texts, add="frequency", language=language))
    assert warning in message if warning else "does not look" not in message


def test_english_frequencies_are_refused_for_another_language_unless_english_is_stated():
    texts = ["Der Bäcker wusste nicht, dass das Brot fertig war."]
    with pytest.raises(eyetools.InputError, match=r'does not look English.*give language="de"'):
        eyetools.features(texts, add="frequency")
    assert len(eyetools.features(texts, add="frequency", language="en")) == 9


def test_a_context_that_is_a_conditions_name_is_refused_unless_it_is_stated(tiny_lm):
    table = pd.DataFrame(
        {"text": ["Owls hunt.", "Rain fell.", "Mice hide.", "Snow lay."], "context": ["yes", "no"] * 2}
    )
    with pytest.raises(eyetools.InputError, match="context"):
        eyetools.features(table, add="surprisal", lm=tiny_lm)
    assert len(eyetools.features(table, add="surprisal", lm=tiny_lm, columns={"context": "context"})) == 8


def test_garbled_words_are_pointed_out():
    message = notes(eyetools.features(["He didnâ€™t say fÃ¼r, NÃO or caf\ufffd."], add="length"))
    assert "3 words (didnâ€™t, fÃ¼r,, caf\ufffd.) look garbled" in message


def test_an_option_without_effect_is_pointed_out(tiny_lm):
    message = notes(eyetools.features(["Owls hunt."], add="length", lm=tiny_lm, layer=3, bos=False))
    assert all(f"{name} has no effect here" in message for name in ("`lm`", "`layer`", "bos=False"))


def test_words_without_spaces_get_the_tokens_of_the_running_text(make_tiny):
    folder = make_tiny("GPT2LMHeadModel", unigram([*"猫捕食老鼠了", "捕食", "老鼠", "鼠了"]))
    tokenizer = load_tokenizer(locate(folder))

    def pieces(*words):
        return tokenizer.convert_ids_to_tokens(tokenize(tokenizer, Text(words)).ids)

    assert pieces("猫", "捕食", "老鼠") == tokenizer.tokenize("猫捕食老鼠") == ["▁", "猫", "捕食", "老鼠"]
    # No token may span two words.
    assert pieces("猫", "鼠", "了") == ["▁", "猫", "鼠", "了"]


@pytest.mark.parametrize(
    ("pieces", "special", "start"),
    [
        ([], {}, "<s>"),
        ([], {"first": "</s>"}, "</s>"),  # XGLM
        (["<|im_start|>", "<|endoftext|>"], {"bos_token": "<|im_start|>"}, "<|endoftext|>"),  # SmolLM2-Instruct
    ],
)
def test_the_start_token_is_the_one_from_training(make_tiny, pieces, special, start):
    tokenizer = load_tokenizer(locate(make_tiny("GPT2LMHeadModel", unigram(pieces, **special))))
    assert tokenizer.convert_ids_to_tokens(start_token(tokenizer)) == start


def test_a_start_token_without_an_embedding_is_left_out(make_tiny):
    folder = make_tiny("GPT2LMHeadModel", unigram([]))
    unigram([], bos_token="<|endoftext|>", eos_token="<|endoftext|>").save_pretrained(folder)
    assert json.loads(Path(folder, "config.json").read_text())["vocab_size"] == 8
    table = eyetools.features(["a b a"], add="surprisal,lm_cosine", lm=folder, boundary_correction=False, unit="nats")
    logs = transformers.AutoModelForCausalLM.from_pretrained(folder)(torch.tensor([[6, 7]])).logits[0].log_softmax(-1)
    np.testing.assert_allclose(table["surprisal"], [np.nan, -logs[0, 7].item(), -logs[1, 6].item()], atol=1e-4)
    assert "has no start token" in notes(table)


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("GPTNeoForCausalLM", {"num_layers": 2, "attention_types": [[["global", "local"], 1]], "window_size": 2}),
        ("XGLMForCausalLM", {"ffn_dim": 16}),
        ("OPTForCausalLM", {"ffn_dim": 16, "word_embed_proj_dim": 8, "do_layer_norm_before": False}),
        ("MambaForCausalLM", {}),
        ("MistralForCausalLM", {"intermediate_size": 16, "num_key_value_heads": 1, "sliding_window": 2}),
    ],
)
def test_models_of_other_shapes(make_tiny, architecture, settings):
    folder = make_tiny(architecture, unigram([]), **settings)
    network, ids = transformers.AutoModelForCausalLM.from_pretrained(folder), torch.tensor([[1, 6, 7, 7, 6]])
    with torch.no_grad():
        states = network.base_model(ids).last_hidden_state[0, 1:]
        nats = torch.nn.functional.cross_entropy(network(ids).logits[0, :-1], ids[0, 1:], reduction="none")
    options = {"add": "surprisal,lm_cosine", "lm": folder, "boundary_correction": False, "unit": "nats"}
    table = eyetools.features(["a b b a", "b a b b a b a"], layer="all", **options)[:4]
    np.testing.assert_allclose(table["surprisal"], nats, atol=1e-4)
    cosines = torch.cosine_similarity(states[1:], states.cumsum(0)[:-1])
    np.testing.assert_allclose(table["lm_cosine_layer2"][1:], cosines, atol=1e-4)
