"""The speed of surprisal and cosine against peers: one run, one model, float32, one text, results checked equal.

    ./run pip install --no-deps minicons wonderwords nltk
    ./run python analyses/benchmark_features.py "$EYETOOLS_CORPORA/cmcl2021/training_data.csv"

Times are the processor's, on one thread, with the models already loaded.
"""

import itertools
import time
from collections.abc import Callable
from typing import Any, TypeVar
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


def timed(work: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def ours(sentences: list[str], feature: str = "surprisal", dtype: str = "float32") -> np.ndarray:
    options: dict[str, Any] = {"unit": "nats", "boundary_correction": False, "cache": False, "device": "cpu"}
    return eyetools.features(sentences, add=feature, dtype=dtype, **options)[feature].to_numpy()


def report(
    work: str, ours_seconds: float, peer: str, peer_seconds: float, first: np.ndarray, second: np.ndarray
) -> None:
    difference = np.nanmax(np.abs(first - second))
    if difference > TOLERANCE or (np.isnan(first) != np.isnan(second)).any():
        raise click.ClickException(f"{work}: the results differ by {difference:.2g}.")
    speed = f"{ours_seconds:.1f} s against {peer_seconds:.1f} s for {peer}: {peer_seconds / ours_seconds:.2f} x"
    print(f"{work}: {speed}; largest difference {difference:.1e}")


def matrix_rate() -> float:
    """The best rate of float32 products of the model's sizes, in operations a second."""
    rates = []
    for rows, columns in itertools.product((256, 512, 1024), (768, 3072)):
        left, right = torch.randn(rows, 768), torch.randn(768, columns)
        seconds = np.median([timed(torch.mm, left, right)[1] for _ in range(15)])
        rates.append(2 * rows * 768 * columns / seconds)
    return float(max(rates))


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
    best = min((1, 2, 4, 8, 16, 32), key=lambda size: timed(theirs, trial, size)[1])
    network, tokens = load_causal(locate(DEFAULT_LM), "cpu", "float32"), []
    hook = network.base_model.wte.register_forward_hook(lambda module, inputs, output: tokens.append(inputs[0].numel()))
    before = matrix_rate()
    found, seconds = timed(ours, sentences)
    peak = (before + matrix_rate()) / 2
    hook.remove()
    expected, peer_seconds = timed(theirs, sentences, best)
    report(
        f"Surprisal, {len(sentences)} sentences",
        seconds,
        f"minicons in batches of {best}",
        peer_seconds,
        found,
        expected,
    )
    # Only the products with weights count, and only for tokens that were really run.
    weights = sum(
        weight.numel() for name, weight in network.named_parameters() if weight.dim() == 2 and "wpe" not in name
    )
    rate = 2 * weights * sum(tokens) / seconds
    print(f"  {rate / 1e9:.0f} GFLOPS, {rate / peak:.0%} of the {peak / 1e9:.0f} measured for matrix products")


def shared_beginnings(sentences: list[str]) -> None:
    """A 2 x 2 design made of the sentences: the factors are two adjacent words, 60% of the way through."""
    items = [
        " ".join([*words[: len(words) * 3 // 5], first, second, *words[len(words) * 3 // 5 + 2 :]])
        for words in [sentence.split() for sentence in sentences if len(sentence.split()) >= 10][:30]
        for first, second in itertools.product(("often", "never"), ("praised", "blamed"))
    ]
    found, seconds = timed(ours, items)
    with patch.object(tree, "shared_length", return_value=0):
        expected, peer_seconds = timed(ours, items)
    report(
        f"A 2 x 2 design, {len(items)} sentences", seconds, "the same without sharing", peer_seconds, found, expected
    )


def against_single_prefixes(sentences: list[str]) -> None:
    tokenizer, model = (
        kind.from_pretrained(DEFAULT_BERT) for kind in (transformers.AutoTokenizer, transformers.AutoModel)
    )

    @torch.inference_mode()
    def theirs() -> np.ndarray:
        values = []
        for words in map(str.split, sentences):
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

    table = eyetools.read_corpus(sentences).words.assign(sentence_index=1)
    options: dict[str, Any] = {"add": "cosine", "cache": False, "device": "cpu"}
    found, seconds = timed(lambda: eyetools.features(table, **options)["cosine"].to_numpy())
    expected, peer_seconds = timed(theirs)
    report(f"Cosine, {len(sentences)} sentences", seconds, "one pass for each prefix", peer_seconds, found, expected)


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
