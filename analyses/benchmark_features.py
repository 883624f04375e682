"""The speed of surprisal and cosine against peers: one run, one model, float32, one text, results checked equal.

    ./run pip install --no-deps minicons wonderwords nltk
    ./run python analyses/benchmark_features.py "$EYETOOLS_CORPORA/cmcl2021/training_data.csv"

Times are the processor's, on one thread, with the models already loaded. A machine's speed drifts, so the contestants
take turns on parts of the sentences.
"""

import itertools
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar
from unittest.mock import patch

import click
import numpy as np
import pandas as pd
import torch
import transformers

import eyetools
from eyetools.lm import DEFAULT_BERT, DEFAULT_LM, locate, tree
from eyetools.lm.loading import load_causal

Result = TypeVar("Result")
TOLERANCE = 1e-3


class Run(NamedTuple):
    values: np.ndarray
    seconds: float


def timed(work: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def in_turns(sentences: list[str], parts: int, *contestants: Callable[[list[str]], np.ndarray]) -> list[Run]:
    """Each contestant's values and time over all the sentences."""
    size = math.ceil(len(sentences) / parts)
    turns = [[timed(work, sentences[n : n + size]) for work in contestants] for n in range(0, len(sentences), size)]
    return [
        Run(np.concatenate([values for values, _ in own]), sum(seconds for _, seconds in own))
        for own in zip(*turns, strict=True)
    ]


def ours(sentences: list[str], feature: str = "surprisal", dtype: str = "float32") -> np.ndarray:
    words = eyetools.read_corpus(sentences).words.assign(sentence_index=1)
    options: dict[str, Any] = {"unit": "nats", "boundary_correction": False, "cache": False, "device": "cpu"}
    return eyetools.features(words, add=feature, dtype=dtype, **options)[feature].to_numpy()


def report(work: str, own: Run, peer: str, theirs: Run) -> None:
    difference = np.nanmax(np.abs(own.values - theirs.values))
    if difference > TOLERANCE or (np.isnan(own.values) != np.isnan(theirs.values)).any():
        raise click.ClickException(f"{work}: the results differ by {difference:.2g}.")
    speed = f"{own.seconds:.1f} s against {theirs.seconds:.1f} s for {peer}: {theirs.seconds / own.seconds:.2f} x"
    print(f"{work}: {speed}; largest difference {difference:.1e}")


def matrix_rate(_: list[str]) -> np.ndarray:
    """The best rate of float32 products of the model's sizes, in operations a second."""
    rates = []
    for rows, columns in itertools.product((256, 512, 1024), (768, 3072)):
        left, right = torch.randn(rows, 768), torch.randn(768, columns)
        seconds = np.median([timed(torch.mm, left, right)[1] for _ in range(15)])
        rates.append(2 * rows * 768 * columns / seconds)
    return np.array([max(rates)])


def against_minicons(sentences: list[str]) -> None:
    from minicons.scorer import IncrementalLMScorer

    scorer = IncrementalLMScorer(DEFAULT_LM, "cpu")

    def theirs(some: list[str], size: int) -> np.ndarray:
        words: list[float] = []
        for start in range(0, len(some), size):
            for tokens in scorer.token_score(some[start : start + size], surprisal=True, bos_token=True):
                opens = [n for n, (token, _) in enumerate(tokens[1:]) if n == 0 or token[0] in "Ġ "]
                words += np.add.reduceat([value for _, value in tokens[1:]], opens).tolist()
        return np.array(words)

    trial = sentences[:: max(1, len(sentences) // 32)][:32]
    # Its two best sizes in a short trial both run, and the faster counts.
    sizes = sorted((1, 2, 4, 8, 16, 32), key=lambda size: timed(theirs, trial, size)[1])[:2]
    network, tokens = load_causal(locate(DEFAULT_LM), "cpu", "float32"), []
    hook = network.base_model.wte.register_forward_hook(lambda module, inputs, output: tokens.append(inputs[0].numel()))
    rates, own, *peers = in_turns(sentences, 6, matrix_rate, ours, *(partial(theirs, size=size) for size in sizes))
    hook.remove()
    size, peer = min(zip(sizes, peers, strict=True), key=lambda pair: pair[1].seconds)
    report(f"Surprisal, {len(sentences)} sentences", own, f"minicons in batches of {size}", peer)
    # Only the products with weights count, and only for tokens that were really run.
    weights = sum(
        weight.numel() for name, weight in network.named_parameters() if weight.dim() == 2 and "wpe" not in name
    )
    rate, peak = 2 * weights * sum(tokens) / own.seconds, rates.values.mean()
    print(f"  {rate / 1e9:.0f} GFLOPS, {rate / peak:.0%} of the {peak / 1e9:.0f} measured for matrix products")


def shared_beginnings(sentences: list[str]) -> None:
    """A 2 x 2 design made of the sentences: the factors are two adjacent words, 60% of the way through."""
    items = [
        " ".join([*words[: len(words) * 3 // 5], first, second, *words[len(words) * 3 // 5 + 2 :]])
        for words in [sentence.split() for sentence in sentences if len(sentence.split()) >= 10][:30]
        for first, second in itertools.product(("often", "never"), ("praised", "blamed"))
    ]

    def unshared(some: list[str]) -> np.ndarray:
        with patch.object(tree, "shared_length", return_value=0):
            return ours(some)

    own, peer = in_turns(items, 2, ours, unshared)
    report(f"A 2 x 2 design, {len(items)} sentences", own, "the same without sharing", peer)


def against_single_prefixes(sentences: list[str]) -> None:
    tokenizer, model = (
        kind.from_pretrained(DEFAULT_BERT) for kind in (transformers.AutoTokenizer, transformers.AutoModel)
    )

    @torch.inference_mode()
    def theirs(some: list[str]) -> np.ndarray:
        values = []
        for words in map(str.split, some):
            before = None
            for count in range(1, len(words) + 1):
                encoded = tokenizer(" ".join(words[:count]), return_tensors="pt")
                states = model(**encoded, output_hidden_states=True).hidden_states[11][0]
                values.append(
                    np.nan
                    if before is None
                    else torch.cosine_similarity(states[len(before) - 1 : -1].mean(0), before[0], 0).item()
                )
                before = states
        return np.array(values)

    own, peer = in_turns(sentences, 2, partial(ours, feature="cosine"), theirs)
    report(f"Cosine, {len(sentences)} sentences", own, "one pass for each prefix", peer)


def half_precision(sentences: list[str]) -> None:
    for feature, dtype in itertools.product(("surprisal", "cosine"), ("float16", "bfloat16")):
        errors = np.abs(ours(sentences, feature, dtype) - ours(sentences, feature))
        print(f"Error of {feature} in {dtype}: mean {np.nanmean(errors):.2g}, largest {np.nanmax(errors):.2g}")


@click.command(help=__doc__)
@click.argument("table")
@click.option("--only", type=click.Choice(["surprisal", "design", "cosine", "half"]), multiple=True)
@click.option("--sentences", "limit", type=int, help="Use only the first so many.")
def main(table: str, only: tuple[str, ...], limit: int | None) -> None:
    torch.set_num_threads(1)
    words = pd.read_csv(table, keep_default_na=False)
    sentences = words["word"].str.removesuffix("<EOS>").groupby(words["sentence_id"]).agg(" ".join).tolist()[:limit]
    for feature in ("surprisal", "cosine"):
        ours(["The models load."], feature)
    parts: dict[str, Callable[[], None]] = {
        "surprisal": lambda: against_minicons(sentences),
        "design": lambda: shared_beginnings(sentences),
        "cosine": lambda: against_single_prefixes(sentences[:80]),
        "half": lambda: half_precision(sentences[:3]),
    }
    for name in only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
