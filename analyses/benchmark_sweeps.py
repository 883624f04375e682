"""The speed of sweeps over layers and contexts, against the obvious loops in transformers, with results checked equal.

python analyses/benchmark_sweeps.py CORPORA --passages 4

The texts are Provo's passages. Times are the processor's, on one thread, with the model already loaded. The loops give
the surprisal with the word-boundary correction, as eyetools does by default.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
import transformers
from benchmark_features import in_turns, report

import eyetools
from eyetools.messages import collect_notes
from eyetools.options import DEFAULT_LM

CONTEXTS = (1, 2, 5, 10)


def with_eyetools(passages: list[str], lm: str, **options: Any) -> np.ndarray:
    """Words x settings."""
    with collect_notes(quiet=True):
        table = eyetools.features(
            passages, add="surprisal", lm=lm, unit="nats", keep_typography=True, cache=False, device="cpu", **options
        )
    return table.filter(like="surprisal").to_numpy()


class Loops:
    """The slow and obvious versions, for a model with a tokenizer like GPT-2's."""

    def __init__(self, lm: str) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(lm)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(lm, dtype="float32").eval()
        self.start = self.tokenizer.convert_tokens_to_ids("<|endoftext|>")
        tokens = self.tokenizer.convert_ids_to_tokens(range(len(self.tokenizer)))
        self.is_boundary = torch.tensor([token.startswith("Ġ") for token in tokens])
        self.has_no_space = ~self.is_boundary
        self.is_boundary[self.start] = True

    def by_layer(self, passages: list[str]) -> np.ndarray:
        """For each layer, the model with its later blocks cut out."""
        decoder = self.model.get_decoder()
        name = "h" if hasattr(decoder, "h") else "layers"
        blocks = getattr(decoder, name)
        columns = []
        for layer in range(len(blocks) + 1):
            setattr(decoder, name, blocks[:layer])
            columns.append([value for passage in passages for value in self._surprisals(self._words(passage))])
        return np.array(columns).T

    def by_context(self, passages: list[str]) -> np.ndarray:
        """A pass for each word and each context."""
        rows = []
        for words in map(self._words, passages):
            for place in range(len(words)):
                rows.append([self._surprisals(words[max(0, place - size) : place + 1])[-1] for size in CONTEXTS])
        return np.array(rows)

    def _words(self, passage: str) -> list[list[int]]:
        first, *later = passage.split()
        return [self.tokenizer.encode(word, add_special_tokens=False) for word in [first, *(f" {w}" for w in later)]]

    @torch.inference_mode()
    def _surprisals(self, words: Sequence[list[int]]) -> list[float]:
        ids = [self.start, *(token for word in words for token in word)]
        log_chances = self.model(torch.tensor([ids]), use_cache=False).logits[0].log_softmax(-1)
        values, place = [], 0
        for word in words:
            opening = self.is_boundary if self.is_boundary[word[0]] else self.has_no_space
            before = log_chances[place, opening].logsumexp(0)
            after = log_chances[place + len(word), self.is_boundary].logsumexp(0)
            values.append(float(before - after - log_chances[range(place, place + len(word)), word].sum()))
            place += len(word)
        return values


@click.command(help=__doc__)
@click.argument("corpora", envvar="EYETOOLS_CORPORA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--passages", "count", default=4, help="Use only the first so many.")
@click.option("--lm", default=DEFAULT_LM, help="The causal model, with a tokenizer like GPT-2's.")
@click.option("--quick", is_flag=True, help="Only check that the script runs, on a few words.")
def main(corpora: Path, count: int, lm: str, quick: bool) -> None:
    passages = (corpora / "provo" / "passages.txt").read_text(encoding="utf-8").splitlines()[:count]
    if quick:
        passages = [" ".join(passages[0].split()[:3])]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        compare(passages, lm)
    finally:
        torch.set_num_threads(threads)


def compare(passages: list[str], lm: str) -> None:
    loops = Loops(lm)
    ours = partial(with_eyetools, lm=lm)
    ours(["The model loads."])
    n_words = sum(len(passage.split()) for passage in passages)

    plain, layers, layer_loop = in_turns(passages, 1, ours, partial(ours, lm_layer="all"), loops.by_layer)
    report(f"All {layers.values.shape[1]} layers, {n_words} words", layers, "a pass for each layer", layer_loop)
    gap = np.abs(layers.values[:, -1] - plain.values[:, 0]).max()
    print(f"  {layers.seconds / plain.seconds:.1f} x the time of plain surprisal; the last layer differs by {gap:.1e}")

    sweeps = [partial(ours, context_words=sizes) for sizes in (CONTEXTS, max(CONTEXTS))]
    contexts, longest, context_loop = in_turns(passages, 1, *sweeps, loops.by_context)
    report(f"Contexts of {CONTEXTS} words", contexts, "a pass for each word and context", context_loop)
    ratios = contexts.seconds / plain.seconds, contexts.seconds / longest.seconds
    print(f"  {ratios[0]:.1f} x the time of plain surprisal, and {ratios[1]:.1f} x that of the longest context alone")


if __name__ == "__main__":
    main()
