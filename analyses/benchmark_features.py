"""The speed of surprisal and cosine against peers: one run, one model, float32, one text, results checked equal.

pip install --no-deps minicons wonderwords nltk
python analyses/benchmark_features.py CORPORA --sentences 160

The texts are the CMCL training sentences. Times are the processor's, on one thread, with the models already loaded. A
machine's speed drifts, so the contestants take turns on parts of the sentences.
"""

import itertools
import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import click
import numpy as np
import torch
import transformers

import eyetools
from eyetools.cmcl.data import read_words
from eyetools.compute import kernels
from eyetools.lm import batching, locate
from eyetools.lm.loading import load_causal
from eyetools.lm.tokens import END_OF_TEXT
from eyetools.messages import collect_notes
from eyetools.options import DEFAULT_BERT, DEFAULT_LM

TOLERANCE = 1e-3
Contestant = Callable[[list[str]], np.ndarray]


class Timing(NamedTuple):
    values: np.ndarray
    seconds: float


def timed(contestant: Contestant, sentences: list[str]) -> Timing:
    start = time.process_time()
    values = contestant(sentences)
    return Timing(values, time.process_time() - start)


def in_turns(sentences: list[str], n_parts: int, *contestants: Contestant) -> list[Timing]:
    """Each contestant's values and time over all the sentences."""
    size = math.ceil(len(sentences) / n_parts)
    turns_by_contestant: list[list[Timing]] = [[] for _ in contestants]
    for start in range(0, len(sentences), size):
        for contestant, turns in zip(contestants, turns_by_contestant, strict=True):
            turns.append(timed(contestant, sentences[start : start + size]))
    return [
        Timing(np.concatenate([turn.values for turn in turns]), sum(turn.seconds for turn in turns))
        for turns in turns_by_contestant
    ]


def with_eyetools(sentences: list[str], feature: str, **options: Any) -> np.ndarray:
    """A feature as the peers define it: without the boundary correction, and of the words as typed."""
    options.update(unit="nats", boundary_correction=False, keep_typography=True, cache=False, device="cpu")
    with collect_notes(quiet=True):
        words = eyetools.read_corpus(sentences).words.assign(sentence_index=1)
        return eyetools.features(words, add=feature, **options)[feature].to_numpy()


def report(work: str, product: Timing, peer_name: str, peer: Timing) -> None:
    difference = np.nanmax(np.abs(product.values - peer.values))
    if difference > TOLERANCE or (np.isnan(product.values) != np.isnan(peer.values)).any():
        raise click.ClickException(f"{work}: the results differ by {difference:.2g}.")
    ratio = peer.seconds / product.seconds
    speed = f"{product.seconds:.1f} s against {peer.seconds:.1f} s for {peer_name}: {ratio:.2f} x"
    print(f"{work}: {speed}; largest difference {difference:.1e}")


def matrix_rates(_: list[str]) -> np.ndarray:
    """One row with each kernel's best rate for float32 products of GPT-2's sizes, in operations a second."""
    by_size = [list(kernels.rates(*size).values()) for size in ((512, 768, 3072), (1024, 768, 768))]
    return np.max(by_size, axis=0)[None]


def against_minicons(sentences: list[str], lm: str) -> None:
    from minicons.scorer import IncrementalLMScorer

    scorer = IncrementalLMScorer(lm, "cpu")
    scorer.model.float()  # It loads a model as stored, and many are stored in bfloat16.
    scorer.tokenizer.bos_token = END_OF_TEXT  # A chat model's own start token is a chat marker.

    def with_minicons(part: list[str], batch_size: int) -> np.ndarray:
        surprisals: list[float] = []
        for start in range(0, len(part), batch_size):
            for _, *tokens in scorer.token_score(part[start : start + batch_size], surprisal=True, bos_token=True):
                word_starts = [n for n, (token, _) in enumerate(tokens) if n == 0 or token[0] in "Ġ "]
                surprisals += np.add.reduceat([value for _, value in tokens], word_starts).tolist()
        return np.array(surprisals)

    # Its two best batch sizes in a short trial both run, and the faster counts.
    peers = {size: partial(with_minicons, batch_size=size) for size in (1, 2, 4, 8, 16)}
    sizes = sorted(peers, key=lambda size: timed(peers[size], sentences[:16]).seconds)[:2]
    network = load_causal(locate(lm), "cpu", "float32")
    token_counts = []

    def count_tokens(_: torch.nn.Module, inputs: tuple[torch.Tensor, ...], __: torch.Tensor) -> None:
        token_counts.append(inputs[0].numel())

    with network.get_input_embeddings().register_forward_hook(count_tokens):
        contestants = [partial(with_eyetools, feature="surprisal", lm=lm), *(peers[size] for size in sizes)]
        rates, product, *peer_timings = in_turns(sentences, 3, matrix_rates, *contestants)
    size, peer = min(zip(sizes, peer_timings, strict=True), key=lambda pair: pair[1].seconds)
    report(f"Surprisal, {len(sentences)} sentences", product, f"minicons in batches of {size}", peer)

    # Only the products with weights count, and only for tokens that were really run.
    layers = [module for module in network.modules() if type(module).__name__ in ("Linear", "Conv1D")]
    gflops = 2 * sum(layer.weight.numel() for layer in layers) * sum(token_counts) / product.seconds / 1e9
    limits = dict(zip(kernels.KERNELS, (rates.values.mean(axis=0) / 1e9).round().tolist(), strict=True))
    share = gflops / max(limits.values())
    print(f"  {gflops:.0f} GFLOP/s with the kernel {kernels.fastest()}: {share:.0%} of the best of {limits}")


def shared_beginnings(sentences: list[str], lm: str) -> None:
    """A 2 x 2 design made of the sentences: the factors are two adjacent words, 60% of the way through."""
    long_sentences = [sentence.split() for sentence in sentences if len(sentence.split()) >= 10]
    items = []
    for words in long_sentences[:16]:
        position = len(words) * 3 // 5
        for pair in itertools.product(("often", "never"), ("praised", "blamed")):
            items.append(" ".join([*words[:position], *pair, *words[position + 2 :]]))

    def without_sharing(part: list[str]) -> np.ndarray:
        with patch.object(batching, "shared_length", return_value=0):
            return with_eyetools(part, "surprisal", lm=lm)

    product, peer = in_turns(items, 2, partial(with_eyetools, feature="surprisal", lm=lm), without_sharing)
    report(f"A 2 x 2 design, {len(items)} sentences", product, "the same without sharing", peer)


def against_single_prefixes(sentences: list[str], bert: str) -> None:
    """The peer is the obvious loop: the whole model on each prefix."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    model = transformers.AutoModel.from_pretrained(bert).float()
    layers = (max(1, model.config.num_hidden_layers // 8), model.config.num_hidden_layers - 1)

    def states_of(words: list[str]) -> torch.Tensor:
        output = model(**tokenizer(" ".join(words), return_tensors="pt"), output_hidden_states=True)
        return torch.cat(output.hidden_states)[layers, :]

    @torch.inference_mode()
    def prefix_by_prefix(part: list[str]) -> np.ndarray:
        values = []
        for words in map(str.split, part):
            states = [states_of(words[:length]) for length in range(1, len(words) + 1)]
            values.append([np.nan, np.nan])
            for before, with_word in itertools.pairwise(states):
                first_token = before.shape[1] - 1  # the word begins where the prefix before had its SEP
                values.append(torch.cosine_similarity(with_word[:, first_token], before[:, 0]).tolist())
        return np.array(values)

    contestants = [partial(with_eyetools, feature="cosine", bert=bert, layer=layer) for layer in layers]
    peer, *products = in_turns(sentences, 2, prefix_by_prefix, *contestants)
    for layer, product, values in zip(layers, products, peer.values.T, strict=True):
        work = f"Cosine at layer {layer}, {len(sentences)} sentences"
        report(work, product, "one pass for each prefix", Timing(values, peer.seconds))


def half_precision(sentences: list[str], **models: str) -> None:
    for feature in ("surprisal", "cosine"):
        exact = with_eyetools(sentences, feature, **models)
        for dtype in ("float16", "bfloat16"):
            errors = np.abs(with_eyetools(sentences, feature, dtype=dtype, **models) - exact)
            print(f"Error of {feature} in {dtype}: mean {np.nanmean(errors):.2g}, largest {np.nanmax(errors):.2g}")


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(["design", "cosine", "surprisal", "half"]), multiple=True)
@click.option("--sentences", "count", default=800, help="Use only the first so many.")
@click.option("--lm", default=DEFAULT_LM, help="The causal model, with a tokenizer like GPT-2's.")
@click.option("--bert", default=DEFAULT_BERT, help="The encoder.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few sentences.")
def main(corpora: Path, only: tuple[str, ...], count: int, lm: str, bert: str, quick: bool) -> None:
    texts = read_words(corpora / "cmcl2021" / "training_data.csv").sentences
    sentences = [" ".join(text.words) for text in texts[: 2 if quick else count]]
    parts: dict[str, Callable[[], None]] = {
        "design": lambda: shared_beginnings(sentences, lm),
        "cosine": lambda: against_single_prefixes(sentences[:16], bert),
        "half": lambda: half_precision(sentences[:3], lm=lm, bert=bert),
        "surprisal": lambda: against_minicons(sentences, lm),
    }
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for feature in ("surprisal", "cosine"):
            with_eyetools(["The models load."], feature, lm=lm, bert=bert)
        for name in only or parts:
            parts[name]()
    finally:
        torch.set_num_threads(threads)


if __name__ == "__main__":
    main()
