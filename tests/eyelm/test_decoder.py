"""The paper's network."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load

import eyetools
from eyetools import EyeLM, InputError
from eyetools.compute.runtime import Runtime
from eyetools.eyelm.data import scanpaths
from eyetools.eyelm.network import ScanpathNetwork
from eyetools.eyelm.registry import NETWORKS
from eyetools.eyelm.score import score_steps
from eyetools.eyelm.simulate import PlannedTrial, generate
from eyetools.eyelm.stimuli import stimuli_in_language

QUICK = {"max_steps": 2, "learning_rate": 0.01}


@pytest.fixture(scope="module")
def two_readers(rule_readers):
    return rule_readers(skips=[0.5] * 2)


@pytest.fixture(scope="module")
def tiny_llama(make_tiny):
    """Unlike GPT-2, it has separate matrices for queries and values, and rotary positions."""
    return make_tiny("LlamaForCausalLM", "HuggingFaceTB/SmolLM2-135M", intermediate_size=16, num_key_value_heads=1)


@pytest.fixture(scope="module")
def trained(two_readers, tiny_lm, tiny_llama):
    """Give the model of a mode and a decoder, which is trained once, for a few steps."""
    decoders = {"gpt2": tiny_lm, "llama": tiny_llama}
    return cache(lambda mode, decoder: EyeLM.train(two_readers, mode=mode, lm=decoders[decoder], **QUICK))


def slow_logits(network, words, path):
    """The paper's figure 5 as one plain sequence: text <end> <eye> index word <eye> ..., without cache or padding."""
    tokenizer, eye, end = network.tokenizer, *network.markers

    def embed(string):
        ids = tokenizer(string, add_special_tokens=False, split_special_tokens=True).input_ids
        return list(network.decoder.get_input_embeddings().weight[ids])

    sequence, spans = [network.decoder.get_input_embeddings().weight[tokenizer.bos_token_id]], []
    for position, word in enumerate(words):
        tokens = embed(f" {word}" if position else word)
        spans.append(slice(len(sequence), len(sequence) + len(tokens)))
        sequence += tokens
    spans.append(slice(len(sequence), len(sequence) + 1))
    sequence += [end, eye]
    eyes = [len(sequence) - 1]
    for index in path[:-1]:
        sequence += [*embed(f" {index} {words[index]}"), eye]
        eyes.append(len(sequence) - 1)
    hidden = network.decoder(inputs_embeds=torch.stack(sequence)[None]).last_hidden_state[0]
    keys = network.key(torch.stack([hidden[span].mean(0) for span in spans]))
    return (network.query(hidden[eyes]) @ keys.T / network.temperature)[range(len(path)), path].tolist()


@pytest.mark.parametrize(
    ("mode", "decoder"), [("full", "gpt2"), ("lora", "gpt2"), ("frozen", "gpt2"), ("lora", "llama")]
)
def test_logits_equal_the_plain_sequence_after_saving(study, trained, tmp_path, mode, decoder):
    study["words"].loc[1, "word"] = "<eye>"
    trained(mode, decoder).saved.write(tmp_path)
    network = trained(mode, decoder).network(Runtime()).eval()
    table = EyeLM.load(tmp_path).score(study).dropna(subset="word_index")
    texts = eyetools.read_corpus(study).texts()
    for (_, text_id), rows in table.groupby(["reader_id", "text_id"]):
        expected = slow_logits(network, texts[text_id].words, (rows["word_index"] - 1).tolist())
        assert rows["eyelm_logit"].tolist() == pytest.approx(expected, abs=1e-3, rel=1e-4)


def test_each_mode_trains_what_it_should(trained):
    full, frozen = (set(load(trained(mode, "gpt2").saved.weights)) for mode in ("full", "frozen"))
    assert {"markers", "query.weight", "key.weight"} <= full & frozen
    assert "decoder.h.0.attn.c_attn.weight" in full
    assert not any(name.startswith("decoder") for name in frozen)


def test_lora_on_gpt2_changes_queries_and_values_but_not_keys(trained):
    model = trained("lora", "gpt2")
    assert all("lora_" in name for name in load(model.saved.weights) if name.startswith("decoder"))
    fused, inputs = model.network(Runtime()).decoder.h[0].attn.c_attn, torch.randn(3, 16)
    change = (fused(inputs) - fused.base_layer(inputs)).abs().amax(0).view(3, 16).amax(1)
    assert (change > 1e-4).tolist() == [True, False, True]


def test_the_papers_network_learns(two_readers, tiny_lm):
    options = {"mode": "full", "lm": tiny_lm, "epochs": 4, "batch_size": 8, "learning_rate": 0.02, "select": "nld"}
    report = EyeLM.train(two_readers, **options).saved.training
    assert report["validation"][-1]["nll"] < report["validation"][0]["nll"] - 0.1
    assert report["chosen_step"] == min(report["validation"], key=lambda scores: scores["nld"])["step"]


def test_generation_with_the_cache_agrees_with_scoring_afresh(trained):
    model = trained("frozen", "gpt2")
    texts = eyetools.read_corpus(["Owls hunt.", "She unbuckled the harness at last."]).texts()
    network, stimuli = model.network(Runtime()), stimuli_in_language(texts, model.config, Runtime())
    simulated = generate(network, stimuli, [PlannedTrial(text, number) for text in texts for number in range(4)], 0)
    paths = [trial.path for trial in simulated]
    assert len(set(map(len, paths))) > 1
    for trial, steps in zip(simulated, score_steps(network, stimuli, paths), strict=True):
        assert trial.scores == pytest.approx(steps[:-1], abs=1e-4)


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("MistralForCausalLM", {"sliding_window": 6, "intermediate_size": 16, "num_key_value_heads": 2}),
        ("MambaForCausalLM", {"state_size": 4}),
    ],
)
def test_a_window_or_a_recurrent_state_scores_alike_in_a_batch_and_alone(study, make_tiny, architecture, settings):
    model = EyeLM.train(
        study, mode="frozen", lm=make_tiny(architecture, "openai-community/gpt2", **settings), max_steps=1
    )
    table, texts = model.score(study).dropna(subset="word_index"), eyetools.read_corpus(study).texts()
    for (_, text_id), rows in table.groupby(["reader_id", "text_id"]):
        expected = slow_logits(model.network(Runtime()), texts[text_id].words, (rows["word_index"] - 1).tolist())
        assert rows["eyelm_logit"].tolist() == pytest.approx(expected, abs=1e-3)
    assert model.simulate(study, 2).fixations["reader_id"].nunique() == 2


def test_a_trial_that_exceeds_the_context_is_named(study, tiny_lm):
    long = pd.DataFrame(
        {"reader_id": "1", "text_id": "b", "fixation_index": range(1, 61), "word_index": 1, "duration": 200}
    )
    study["fixations"] = pd.concat([study["fixations"], long])
    with pytest.raises(InputError, match=r"exceed the 128 tokens.*reader 1 on text b.*mode=.compact"):
        EyeLM.train(study, mode="frozen", lm=tiny_lm)


def test_chinese_sentences_with_a_bert_tokenizer(chinese_lm):
    words = eyetools.read_corpus(["猫头鹰 在 夜里 捕食 老鼠", "今天 下 了 一 整天 雨", "我们 明天 去 北京"]).words
    fixations = words[["text_id", "word_index"]].assign(reader_id="1", fixation_index=words["word_index"], duration=200)
    corpus = {"words": words, "fixations": fixations}
    model = EyeLM.train(corpus, mode="lora", lm=chinese_lm, language="zh", **QUICK)
    assert np.isfinite(model.score(corpus)["eyelm_predictability"]).all()
    assert model.simulate(words, 2).fixations["text_id"].nunique() == 3


def test_the_defaults_are_the_papers():
    # Appendix A.2.
    full, lora = NETWORKS["full"].schedule, NETWORKS["lora"].schedule
    assert (full.learning_rate, full.batch_size, full.epochs) == (5e-4, 16, 10)
    assert (lora.learning_rate, lora.batch_size, lora.epochs) == (1e-4, 1, 3)
    assert [full.rate_at(step, 1100) for step in (49, 100, 600)] == pytest.approx([2.5e-4, 5e-4, 2.5e-4])


@pytest.mark.parametrize("decoder", ["gpt2", "llama"])
def test_a_batch_as_one_tree_has_the_loss_and_the_gradients_of_padded_trials(two_readers, trained, decoder):
    model = trained("full", decoder)
    network = EyeLM(model.saved).network(Runtime())
    stimuli = stimuli_in_language(two_readers.texts(), model.config, Runtime())
    paths = [path for path in scanpaths(two_readers.fixations) if path.text_id in ("1", "2")]

    def loss_and_gradients():
        loss = sum(network([stimuli[path.text_id] for path in paths], paths, [None] * len(paths)))
        weights = [network.markers, *list(network.decoder.parameters())[2:6]]
        return torch.cat([loss[None], *(grad.flatten() for grad in torch.autograd.grad(loss, weights))]).detach()

    as_tree = loss_and_gradients()
    network.read_whole = partial(ScanpathNetwork.read_whole, network)
    torch.testing.assert_close(as_tree, loss_and_gradients(), atol=2e-3, rtol=1e-3)
