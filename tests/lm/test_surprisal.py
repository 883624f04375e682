import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import eyetools
from eyetools import InputError
from eyetools.compute.memory import halving
from eyetools.compute.runtime import devices
from eyetools.lm.batching import grow, stretches
from eyetools.lm.next_token import windows

ITEMS = ["Owls hunt.", "Owls hunt mice at 12 o'clock.", "Owls sleep.", '"Žofie here"', "She unbuckled it.", "No"]


def surprisal(texts, **options):
    return eyetools.features(texts, add="surprisal", unit="nats", **options)["surprisal"].to_numpy()


def slow_scores(folder, texts, marker="Ġ"):
    """Plain surprisal, corrected surprisal and entropy of each word, from one whole softmax at a time."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder).eval()
    spaced = torch.tensor(
        [token.startswith(marker) for token in tokenizer.convert_ids_to_tokens(range(len(tokenizer)))]
    )

    @cache
    def after(ids):
        with torch.no_grad():
            return model(torch.tensor([ids])).logits[0, -1].double().softmax(-1)

    def boundary(ids):
        return float(after(ids)[spaced].sum() + after(ids)[tokenizer.eos_token_id])

    rows = []
    for words in map(str.split, texts):
        before = (tokenizer.bos_token_id,)
        for count in range(1, len(words) + 1):
            prefix = " ".join(words[:count])
            ids = (before[0], *tokenizer(prefix, add_special_tokens=False, split_special_tokens=True).input_ids)
            plain = -sum(math.log(after(ids[:n])[ids[n]]) for n in range(len(before), len(ids)))
            opening = boundary(before) if spaced[ids[len(before)]] else float(after(before)[~spaced].sum())
            entropy = float(torch.special.entr(after(before)).sum())
            rows.append((plain, plain - math.log(boundary(ids)) + math.log(opening), entropy))
            before = ids
    return np.array(rows)


def sentencepiece_like():
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.train_from_iterator(ITEMS, trainers.BpeTrainer(vocab_size=60, special_tokens=["<unk>", "<s>", "</s>"]))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")


@pytest.mark.parametrize(
    ("architecture", "tokenizer", "settings"),
    [
        ("GPT2LMHeadModel", "openai-community/gpt2", {}),
        ("GPT2LMHeadModel", "openai-community/gpt2", {"scale_attn_by_inverse_layer_idx": True}),
        ("GPTNeoXForCausalLM", "openai-community/gpt2", {"intermediate_size": 16}),
        ("LlamaForCausalLM", None, {"intermediate_size": 16, "num_key_value_heads": 1}),
        ("BloomForCausalLM", "openai-community/gpt2", {}),  # ALiBi, which the tree of tokens would get wrong
    ],
)
def test_scores_equal_one_softmax_at_a_time(make_tiny, architecture, tokenizer, settings):
    folder = make_tiny(architecture, tokenizer or sentencepiece_like(), **settings)
    expected = slow_scores(folder, ITEMS, "Ġ" if tokenizer else "▁")
    table = eyetools.features(ITEMS, add="surprisal,lm_entropy", lm=folder, unit="nats")
    assert surprisal(ITEMS, lm=folder, boundary_correction=False) == pytest.approx(expected[:, 0], abs=1e-4)
    assert table[["surprisal", "lm_entropy"]].to_numpy() == pytest.approx(expected[:, 1:], abs=1e-4)


def test_the_real_gpt2_gives_what_transformers_does():
    # Random models have no biases, and none of the huge activations of a trained one.
    texts = ["Owls hunt.", "Owls hunt mice.", "Owls sleep."]
    expected = slow_scores("openai-community/gpt2", texts)
    table = eyetools.features(texts, add="surprisal,lm_entropy", unit="nats", cache=False)
    assert table[["surprisal", "lm_entropy"]].to_numpy() == pytest.approx(expected[:, 1:], abs=2e-4)


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple), min_size=1), st.integers(1, 20))
def test_trees_hold_every_sequence_and_each_beginning_once(sequences, budget):
    ordered = sorted(sequences)
    parts = [ordered[stretch] for stretch in stretches(ordered, budget)]
    assert [ids for part in parts for ids in part] == ordered
    for part in parts:
        tree = grow(part)
        assert [tuple(tree.ids[node] for node in path) for path in tree.paths] == part
        assert len(tree.ids) == len({ids[:n] for ids in part for n in range(1, len(ids) + 1)})
        for path in tree.paths:
            for position, node in enumerate(path):
                assert tree.positions[node] == position


def test_provo_matches_pimentel_and_meister(corpora):
    reference = pd.read_csv(corpora / "provo/reference-surprisal.tsv", sep="\t", quoting=3)
    reference = reference.sort_values(["text_id", "word_id"])
    for corrected, column in ((True, "surprisal"), (False, "surprisal_buggy")):  # the second comes from the cache
        found = surprisal(corpora / "provo/passages.txt", boundary_correction=corrected, keep_typography=True)
        assert len(found) == 2745
        assert found == pytest.approx(reference[column].to_numpy(), abs=0.005)


def test_words_add_up_to_the_sentence(tiny_lm):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_lm)
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_lm)
    options = {"lm": tiny_lm, "unit": "nats", "boundary_correction": False, "keep_typography": True}
    for text in ("She unbuckled it.", "“Žofie’s here”", "a <|endoftext|> [MASK] <eye>"):
        ids = torch.tensor([[50256, *tokenizer(text, split_special_tokens=True).input_ids]])
        assert 50256 not in ids[0, 1:]
        total = model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
        table = eyetools.features([text], add="surprisal", **options)
        assert table["word"].tolist() == text.split()
        assert table["surprisal"].sum() == pytest.approx(total, abs=1e-3)


def test_a_first_word_is_scored_or_missing_but_never_partial(tiny_lm):
    table = eyetools.features(["Owls hunt."], add="surprisal,lm_entropy", lm=tiny_lm, bos=False)
    assert table[["surprisal", "lm_entropy"]].isna().to_numpy().tolist() == [[True, True], [False, False]]
    assert surprisal(["Owls hunt."], lm=tiny_lm)[0] > 1


def test_bits_are_the_default(tiny_lm):
    bits = eyetools.features(["Owls hunt."], add="surprisal", lm=tiny_lm)["surprisal"]
    assert bits.tolist() == pytest.approx(slow_scores(tiny_lm, ["Owls hunt."])[:, 1] / math.log(2), abs=1e-4)


def test_other_texts_in_the_file_change_nothing(tiny_lm, tiny_bert):
    both = [" ".join(["Owls watched the quiet field"] * 6), "Owls hunt."]
    options = {"add": "surprisal,cosine", "lm": tiny_lm, "bert": tiny_bert, "cache": False}
    alone, together = eyetools.features(both[1:], **options), eyetools.features(both, **options)
    assert together["surprisal"][-2:].tolist() == pytest.approx(alone["surprisal"].tolist(), abs=1e-3)
    assert together["cosine"].iloc[-1] == pytest.approx(alone["cosine"].iloc[-1], abs=1e-4)
    pd.testing.assert_frame_equal(together, eyetools.features(both, **options), check_exact=True)


def test_a_text_longer_than_the_context(tiny_lm):
    text = " ".join(["Owls hunt mice."] * 400)
    found = surprisal([text], lm=tiny_lm, boundary_correction=False)
    assert len(found) == 1200
    assert np.isfinite(found).all()
    # The last word, "mice.", is two tokens. Its window starts at the last multiple of 64 that leaves it 64 or more.
    ids = [50256, *transformers.AutoTokenizer.from_pretrained(tiny_lm)(text).input_ids]
    window = torch.tensor([ids[(len(ids) - 3) // 64 * 64 - 64 :]])
    logs = transformers.AutoModelForCausalLM.from_pretrained(tiny_lm)(window).logits[0].log_softmax(-1)
    assert found[-1] == pytest.approx(-(logs[-3, ids[-2]] + logs[-2, ids[-1]]).item(), abs=1e-4)


@given(st.integers(1, 300), st.integers(2, 40))
def test_every_token_is_scored_once_with_half_a_window_before_it(length, context):
    scored = []
    for window in windows(tuple(range(length)), context):
        assert len(window.ids) <= context
        assert window.skip >= min(window.ids[window.skip], context // 2)
        scored += window.ids[window.skip :]
    assert scored == list(range(length))


def test_context_is_read_but_not_scored(tiny_lm):
    words = pd.DataFrame({"text_id": "1", "word_index": [1, 2], "word": ["hunt", "mice."], "context": "Grey owls"})
    expected = slow_scores(tiny_lm, ["Grey owls hunt mice."])[2:, 1]
    assert surprisal(words, lm=tiny_lm) == pytest.approx(expected, abs=1e-4)


def test_chinese_is_joined_without_spaces_and_not_corrected(chinese_lm, capsys):
    found = surprisal(["猫 捕食 老鼠"], lm=chinese_lm)
    assert "correction is off" in capsys.readouterr().err
    ids = torch.tensor([transformers.AutoTokenizer.from_pretrained(chinese_lm)("猫捕食老鼠").input_ids[:-1]])
    logs = transformers.AutoModelForCausalLM.from_pretrained(chinese_lm)(ids).logits[0].log_softmax(-1)
    each = [-logs[n, ids[0, n + 1]].item() for n in range(5)]
    assert found == pytest.approx([each[0], each[1] + each[2], each[3] + each[4]], abs=1e-4)


def test_a_masked_model_is_refused_as_the_causal_one(tiny_bert):
    with pytest.raises(InputError, match="sees the words that follow"):
        surprisal(["Owls hunt."], lm=tiny_bert)


def test_absent_weights_are_never_made_up(make_tiny):
    headless = make_tiny("LlamaModel", sentencepiece_like(), intermediate_size=16)
    with pytest.raises(InputError, match="lacks weights"):
        surprisal(["Owls hunt."], lm=headless)


def test_half_precision_is_close_but_cached_apart(tiny_lm):
    exact, half = surprisal(ITEMS, lm=tiny_lm), surprisal(ITEMS, lm=tiny_lm, dtype="bfloat16")
    assert 0 < np.abs(exact - half).max() < 0.3


def test_a_batch_is_halved_when_memory_runs_out():
    def run(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return [10 * item for item in batch]

    assert halving(run, list(range(7))) == [0, 10, 20, 30, 40, 50, 60]


@pytest.mark.skipif(devices() == ["cpu"], reason="there is no GPU")
def test_a_gpu_gives_what_the_cpu_does():
    options = {"add": "surprisal,lm_entropy,cosine", "cache": False}
    on_gpu, on_cpu = eyetools.features(ITEMS, **options), eyetools.features(ITEMS, device="cpu", **options)
    pd.testing.assert_frame_equal(on_gpu, on_cpu, atol=1e-3)
