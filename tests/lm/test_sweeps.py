"""Surprisal and entropy from a limited context and from earlier layers."""

import io
import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import eyetools
from eyetools import InputError
from eyetools.lm import locate
from eyetools.lm.loading import load_causal
from eyetools.lm.next_token import BITS_IN_NAT, TILE, summarise
from eyetools.record import Record
from eyetools.report.document import plain
from eyetools.report.labels import Labels
from eyetools.report.methods import feature_sentences

TEXTS = ["Owls hunt unbuckled mice at dusk.", "Owls hunt.", "No"]
GPT2 = "openai-community/gpt2"


def scored(source, lm, **options):
    return eyetools.features(source, add="surprisal,lm_entropy", lm=lm, unit="nats", **options)


@cache
def slow_model(folder, layer=None):
    """The tokenizer, and the model with its blocks after `layer` cut out, so that its own code does the rest."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32").eval()
    if layer is not None:
        decoder = model.get_decoder()
        del (decoder.h if hasattr(decoder, "h") else decoder.layers)[layer:]
    return transformers.AutoTokenizer.from_pretrained(folder), model


@cache
def starts_word(tokenizer):
    return torch.tensor([token[0] == "Ġ" for token in tokenizer.convert_ids_to_tokens(range(len(tokenizer)))])


def slow_scores(folder, texts, n_words=None, layer=None, bos=True):
    """Each word's corrected surprisal and entropy, from a pass of its own over only the words that it may see."""
    tokenizer, model = slow_model(folder, layer)
    spaced = starts_word(tokenizer)
    is_boundary = spaced.clone()
    is_boundary[tokenizer.eos_token_id] = True
    rows = []
    for words in map(str.split, texts):
        pieces = [words[0], *(f" {word}" for word in words[1:])]
        for place, piece in enumerate(pieces):
            seen = pieces[max(0, place - n_words) if n_words else 0 : place]
            before = [tokenizer.eos_token_id] * bos + tokenizer.encode("".join(seen), add_special_tokens=False)
            own = tokenizer.encode(piece, add_special_tokens=False)
            if not before:
                rows.append((np.nan, np.nan))
                continue
            with torch.no_grad():
                logits = model(torch.tensor([before + own]), use_cache=False).logits
            chances = logits[0, len(before) - 1 :].double().softmax(-1)
            surprisal = -sum(math.log(chances[n, token]) for n, token in enumerate(own))
            opening = chances[0, is_boundary if place else ~spaced].sum()
            surprisal += math.log(opening) - math.log(chances[-1, is_boundary].sum())
            rows.append((surprisal, float(torch.special.entr(chances[0]).sum())))
    return np.array(rows)


def pair(table, suffix=""):
    return table[[f"surprisal{suffix}", f"lm_entropy{suffix}"]].to_numpy()


@pytest.fixture(scope="module")
def small_tokenizer():
    """Of GPT-2's kind, but with so few tokens that the tests take no time."""
    return transformers.AutoTokenizer.from_pretrained(GPT2).train_new_from_iterator(TEXTS, 270, show_progress=False)


@pytest.fixture(scope="module")
def lm(make_tiny, small_tokenizer):
    return make_tiny("GPT2LMHeadModel", small_tokenizer, n_positions=64)


@pytest.mark.parametrize(
    ("architecture", "sizes"),
    [
        ("GPT2LMHeadModel", {}),
        ("GPTNeoXForCausalLM", {"intermediate_size": 16}),
        ("LlamaForCausalLM", {"intermediate_size": 16, "num_key_value_heads": 1}),
        ("BloomForCausalLM", {}),
        ("OPTForCausalLM", {"ffn_dim": 16, "word_embed_proj_dim": 8, "do_layer_norm_before": False, "init_std": 0.3}),
        ("Gemma2ForCausalLM", {"intermediate_size": 16, "num_key_value_heads": 1, "final_logit_softcapping": 2.0}),
    ],
)
def test_each_context_at_each_layer_equals_a_pass_of_its_own(make_tiny, small_tokenizer, architecture, sizes):
    folder = make_tiny(architecture, small_tokenizer, **sizes)
    table = scored(TEXTS, folder, context_words=[1, 3, "all"], lm_layer="all")
    for context, suffix in [(1, "_context1"), (3, "_context3"), (None, "")]:
        for layer in (0, 1, 2):
            expected = slow_scores(folder, TEXTS, context, layer)
            assert pair(table, f"{suffix}_layer{layer}") == pytest.approx(expected, abs=2e-4)
    assert pair(table, "_layer2") == pytest.approx(pair(scored(TEXTS, folder)), abs=1e-4)
    assert pair(scored(TEXTS, folder, context_words=1)) == pytest.approx(slow_scores(folder, TEXTS, 1), abs=2e-4)


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from(["Owls", "hunt", "unbuckled", "mice,", "Žofie"]), min_size=1, max_size=6),
    st.sets(st.integers(1, 7), min_size=2, max_size=3),
    st.booleans(),
)
def test_any_contexts_with_or_without_a_start_token(lm, words, sizes, bos):
    texts = [" ".join(words)]
    table = scored(texts, lm, context_words=sizes, bos=bos)
    for size in sizes:
        expected = slow_scores(lm, texts, size, bos=bos)
        assert pair(table, f"_context{size}") == pytest.approx(expected, abs=2e-4, nan_ok=True)


def test_a_context_beyond_the_models_own_runs_in_the_same_windows(lm):
    text = [" ".join(TEXTS * 8)]
    table = scored(text, lm, context_words=[2, 1000, "all"])
    assert pair(table, "_context1000") == pytest.approx(pair(scored(text, lm)), abs=1e-4)
    assert pair(table, "_context2") == pytest.approx(slow_scores(lm, text, 2), abs=2e-4)


def test_the_words_of_a_context_column_count(lm):
    words = pd.DataFrame({"text_id": "1", "word": ["mice", "at", "dusk."], "context": "Owls hunt unbuckled"})
    expected = slow_scores(lm, TEXTS[:1], 2)[3:]
    assert pair(scored(words.assign(word_index=[1, 2, 3]), lm, context_words=2)) == pytest.approx(expected, abs=2e-4)


def test_loose_punctuation_is_no_word_of_the_context(lm):
    loose = scored(["Owls hunt , mice run ."], lm, context_words=1)["surprisal"]
    expected = slow_scores(lm, ["Owls hunt, mice run."], 1)[:, 0]
    assert loose.groupby([1, 2, 2, 3, 4, 4]).sum().to_numpy() == pytest.approx(expected, abs=2e-4)


def test_a_script_without_spaces_counts_the_tables_words(chinese_lm):
    table = scored(["猫 捕食 老鼠 很快", "狗 捕食 老鼠 很快"], chinese_lm, context_words=[1, 2], language="zh")
    first, second = table[["surprisal_context1", "surprisal_context2"]].to_numpy().reshape(2, 4, 2)
    assert np.isclose(first, second, atol=1e-5).tolist() == [[0, 0], [0, 0], [1, 0], [1, 1]]


def test_a_sweep_over_layers_is_one_pass(lm):
    network = load_causal(locate(lm), "cpu", "float32")

    def passes(**options):
        """The number of tokens in each pass through the first block."""
        sizes = []
        with network.transformer.h[0].register_forward_hook(
            lambda _, inputs, __: sizes.append(inputs[0][..., 0].numel())
        ):
            scored(TEXTS, lm, cache=False, device="cpu", **options)
        return sizes

    (n_tokens,) = passes()
    assert passes(lm_layer="all") == [4, n_tokens]  # the lens is first tried on four tokens
    (together,) = passes(context_words=[1, 2, 3])
    assert together < 0.6 * sum(passes(context_words=size)[0] for size in (1, 2, 3))


def test_a_class_that_is_too_unlikely_for_float32_keeps_its_log_probability():
    logits = torch.zeros(1, 2 * TILE)
    logits[0, 0] = 500
    in_second_tile = (torch.arange(2 * TILE) >= TILE).float()[None]
    summary = summarise(logits.split(TILE, dim=1), in_second_tile)
    assert float(summary[0, 2]) * BITS_IN_NAT == pytest.approx(math.log2(TILE) - 500)


def test_names_with_several_models_and_lags(lm, tiny_lm, cli, tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    models = ["--lm", lm, "--lm", tiny_lm]
    flags = ["--add", "surprisal", "--context-words", "2,all", "--context-words", 1, "--lm-layer", 1, "--lags", 1]
    table = pd.read_csv(io.StringIO(cli("features", tmp_path / "texts.txt", *models, *flags, "--unit", "nats").stdout))
    suffix = locate(lm).folder.name.lower()
    names = [f"surprisal_context1_{suffix}", f"surprisal_context2_{suffix}", f"surprisal_{suffix}"]
    assert list(table.columns[3:6]) == names
    expected = slow_scores(lm, TEXTS, 2, layer=1)[:5, 0]
    assert table[f"{names[1]}_lag1"][:6].tolist() == pytest.approx([np.nan, *expected], abs=2e-4, nan_ok=True)


def test_regions_sum_each_context(lm):
    words = eyetools.read_corpus(TEXTS[:1]).words.assign(region=list("aabbbc"))
    table = scored(words, lm, per="region", context_words=[1, 2])
    expected = slow_scores(lm, TEXTS[:1], 1)
    assert pair(table, "_context1")[1] == pytest.approx([expected[2:5, 0].sum(), expected[2, 1]], abs=2e-4)


def test_the_methods_name_only_the_contexts_and_layers_of_the_columns_used(lm):
    record = Record.from_dict(scored(TEXTS, lm, context_words=[1, 5, "all"], lm_layer=[1, 2], lags=1).attrs["eyetools"])

    def methods(*columns):
        return plain(" ".join(feature_sentences(record, columns)))

    assert "only the 5 words before each word" in methods("surprisal_context5_layer1_lag1")
    assert "read from layer 1 of 2" in methods("surprisal_context5_layer1_lag1")
    assert "either the whole text so far or only the word before" in methods(
        "surprisal_layer2", "lm_entropy_context1_layer2"
    )
    assert "Kuribayashi" not in methods("surprisal_layer2")
    assert Labels().column("surprisal_context5_layer1_gpt2_lag1") == "surprisal gpt2, 5-word context, layer 1, lag 1"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"context_words": 0}, "whole numbers from 1, or all.*not '0'"),
        ({"context_words": [2, 1.5]}, "not '1.5'"),
        ({"context_words": []}, "whole numbers"),
        ({"context_words": True}, "not 'True'"),
        ({"lm_layer": -1}, "whole numbers from 0"),
        ({"lm_layer": "1,3"}, "has no layer 3. Choose one from 0 to 2"),
    ],
)
def test_bad_values_are_refused(lm, options, message):
    with pytest.raises(InputError, match=message):
        scored(TEXTS, lm, **options)


def test_a_model_whose_head_the_lens_cannot_repeat_is_refused(make_tiny, small_tokenizer, monkeypatch):
    folder = make_tiny("GPT2LMHeadModel", small_tokenizer)
    monkeypatch.setattr("eyetools.lm.lens._FINAL_STEPS", ())  # as if its final norm had a name that is not known
    with pytest.raises(InputError, match=r"earlier layers of .* cannot be read"):
        scored(TEXTS, folder, lm_layer=1, cache=False)
