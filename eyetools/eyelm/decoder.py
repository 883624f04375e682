"""The paper's network (Li, Reich and Hsu): a decoder reads the text, then `<eye> index word` for every fixation.

The state at each `<eye>` is the query. The keys are the text's words, each the mean of its subtokens, and `<end>`.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from inspect import signature
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, layer_norm

from ..compute.kernels import speed_up
from ..corpus import Text
from ..lm.batching import TREE_MODELS, grow, tree_states
from ..lm.loading import context_size, fresh_causal, load_tokenizer
from ..lm.tokens import start_token, tokenize
from ..messages import InputError, listing, spell
from .config import Config
from .data import Scanpath
from .lora import add_adapters
from .network import (
    PADDING,
    READER_SIZE,
    START,
    FixationBatch,
    NextFixation,
    ReadingState,
    ScanpathNetwork,
    possible_only,
    take,
)
from .stimuli import Stimulus, language_model

# The two markers have embeddings of their own and no spelling, so a text that contains "<eye>" is just text.
_EYE, _END, _PAD = -1, -2, -3


class TokenizedText(NamedTuple):
    """A text in tokens: its prompt, where its words lie in that, and the `index word <eye>` of each word."""

    prompt: np.ndarray
    edges: np.ndarray
    fixations: list[list[int]]

    def step_tokens(self, word: int) -> list[int]:
        """The tokens that a step adds, up to the `<eye>` at which the next word is predicted."""
        if word == PADDING:
            return []
        return [_EYE] if word == START else self.fixations[word]

    def trial_tokens(self, path: Scanpath) -> tuple[int, ...]:
        """The prompt, and the tokens of every step of a trial."""
        tokens = [*self.prompt.tolist(), _EYE]
        for word in path.words:
            tokens += self.fixations[word]
        return tuple(tokens)


@dataclass
class DecoderState(ReadingState):
    """The tokens that the decoder has read so far."""

    tokenized: list[TokenizedText]
    keys: Tensor  # B x (N + 1) x size
    ids: Tensor  # B x tokens so far, with padding
    cache: Any  # transformers' cache of keys and values, or None

    def keep(self, rows: Tensor) -> Self:
        if self.cache is not None:
            self.cache.batch_select_indices(rows)
        return replace(super().keep(rows), tokenized=[self.tokenized[row] for row in rows.tolist()])


class DecoderNetwork(ScanpathNetwork):
    """`full` trains the whole decoder, `frozen` none of it, and `lora` adapters on its queries and values."""

    def __init__(self, config: Config) -> None:
        model = language_model(config)
        causal = fresh_causal(model)
        embeddings = causal.get_input_embeddings().weight.detach()
        size = causal.get_output_embeddings().weight.shape[1]
        super().__init__(config, size, size)
        self.tokenizer = load_tokenizer(model)
        self.context = context_size(causal, self.tokenizer)
        self.decoder = causal.base_model.requires_grad_(config.mode == "full")
        # The name of this argument depends on the version of transformers.
        self.cache_name = "cache" if "cache" in signature(self.decoder.forward).parameters else "past_key_values"
        self.uses_cache = _ignores_padding(self.decoder)
        if config.mode == "lora":
            add_adapters(self.decoder, config)
        speed_up(self.decoder)
        noise = 0.5 * embeddings.std() * torch.randn(2, embeddings.shape[1])
        self.markers = nn.Parameter(embeddings.mean(dim=0) + noise)
        self.query = nn.Linear(size, size)
        self.key = nn.Linear(size, size)
        self.reader = nn.Linear(READER_SIZE, size, bias=False)
        self.temperature = config.temperature or math.sqrt(size)

    def begin(self, stimuli: Sequence[Stimulus], readers: Tensor) -> DecoderState:
        texts = super().begin(stimuli, readers)
        tokenized = [self._tokenized(stimulus) for stimulus in stimuli]
        ids = self.padded([text.prompt for text in tokenized], _PAD)
        hidden, cache = self._run(ids, ids.shape[1], None)
        keys = self._keys(tokenized, hidden, texts)
        return DecoderState(**vars(texts), tokenized=tokenized, keys=keys, ids=ids, cache=cache)

    def read(self, state: DecoderState, fixations: FixationBatch) -> tuple[NextFixation, DecoderState]:
        tokens, eye_positions = [], []
        for text, words in zip(state.tokenized, fixations.words.tolist(), strict=True):
            steps = [text.step_tokens(word) for word in words]
            tokens.append(np.array(list(chain.from_iterable(steps)), dtype=np.int64))
            eye_positions.append(np.cumsum([len(step) for step in steps]) - 1)
        new_ids = self.padded(tokens, _PAD)
        ids = torch.cat([state.ids, new_ids], dim=1)
        hidden, cache = self._run(ids, new_ids.shape[1], state.cache)
        at_eyes = take(hidden, self.padded(eye_positions, 0).clamp(min=0))
        return self._predict(at_eyes, state.keys, state, fixations.words), replace(state, ids=ids, cache=cache)

    def read_whole(
        self, stimuli: Sequence[Stimulus], paths: Sequence[Scanpath], history: FixationBatch, readers: Tensor
    ) -> tuple[NextFixation, ReadingState]:
        """Read the trials as one tree of tokens, which has no padding, and holds a text once for all its readers."""
        if self.decoder.config.model_type not in TREE_MODELS:
            return super().read_whole(stimuli, paths, history, readers)
        texts = super().begin(stimuli, readers)
        tokenized = [self._tokenized(stimulus) for stimulus in stimuli]
        sequences = [text.trial_tokens(path) for text, path in zip(tokenized, paths, strict=True)]
        distinct = sorted(set(sequences))
        tree = grow(distinct)
        hidden = tree_states(self.decoder, tree, self._embed)

        nodes_of = dict(zip(distinct, tree.paths, strict=True))
        prompt_nodes, eye_nodes = [], []
        for text, tokens in zip(tokenized, sequences, strict=True):
            nodes = np.array(nodes_of[tokens])
            prompt_nodes.append(nodes[: len(text.prompt)])
            eye_nodes.append(nodes[np.array(tokens) == _EYE])
        at_prompts = embedding(self.padded(prompt_nodes, 0), hidden)
        at_eyes = embedding(self.padded(eye_nodes, 0), hidden)
        keys = self._keys(tokenized, at_prompts, texts)
        return self._predict(at_eyes, keys, texts, history.words), texts

    def check_fits(self, stimuli: Mapping[str, Stimulus], paths: Iterable[Scanpath]) -> None:
        too_long = []
        for path in paths:
            needed = len(self._tokenized(stimuli[path.text_id]).trial_tokens(path))
            if needed > self.context:
                too_long.append(f"reader {path.reader_id} on text {path.text_id} needs {needed}")
        if too_long:
            raise InputError(
                f"{len(too_long)} trials exceed the {self.context} tokens that {self.config.lm} can read "
                f"({listing(too_long, 2)}). "
                f"Use {spell('mode', 'compact')}, which has no such limit, or a model with a longer context."
            )

    def has_room(self, state: DecoderState) -> Tensor:
        used = (state.ids != _PAD).sum(dim=1)
        longest_fixation = [max(map(len, text.fixations)) for text in state.tokenized]
        return used + torch.tensor(longest_fixation, device=self.device) <= self.context

    def _tokenized(self, stimulus: Stimulus) -> TokenizedText:
        return _tokenized_text(self.tokenizer, stimulus.text.without_lines)

    def _keys(self, tokenized: Sequence[TokenizedText], hidden: Tensor, texts: ReadingState) -> Tensor:
        """B x (N + 1) x size: a key from the mean state of each word's tokens, and one from the state of `<end>`."""
        n_targets = texts.widths.shape[1] + 1
        pooling = np.zeros((len(tokenized), n_targets, hidden.shape[1]), dtype=np.float32)
        for weights, text in zip(pooling, tokenized, strict=True):
            n_tokens = np.diff(text.edges)
            word_of_token = np.repeat(np.arange(len(n_tokens)), n_tokens)
            weights[word_of_token, np.arange(text.edges[0], text.edges[-1])] = 1 / n_tokens[word_of_token]
            weights[-1, len(text.prompt) - 1] = 1
        return self.key(torch.from_numpy(pooling).to(hidden) @ hidden)

    def _predict(self, at_eyes: Tensor, keys: Tensor, texts: ReadingState, launches: Tensor) -> NextFixation:
        query = self.query(at_eyes) + self.reader(texts.readers)[:, None]
        with torch.autocast("cuda" if query.is_cuda else "cpu", enabled=False):  # half precision can overflow here
            logits = query.float() @ keys.float().transpose(1, 2) / self.temperature
        return NextFixation(
            member_logits=possible_only(logits, texts.sizes, launches)[None],
            query=layer_norm(query, query.shape[-1:]),
            keys=layer_norm(keys[:, :-1], keys.shape[-1:]),
        )

    def _run(self, ids: Tensor, n_new: int, cache: Any) -> tuple[Tensor, Any]:
        """The hidden states of the last `n_new` tokens, and the cache. Padding may stand anywhere."""
        mask = (ids != _PAD).long()
        first_new = ids.shape[1] - n_new
        positions = (mask.cumsum(dim=1) - 1)[:, first_new:]
        if not self.uses_cache:
            # Read everything again, with the padding moved to the end, where it can affect nothing.
            padding_last = mask.argsort(dim=1, descending=True, stable=True)
            longest = int(mask.sum(dim=1).max())
            packed = ids.gather(1, padding_last)[:, :longest]
            hidden = self.decoder(inputs_embeds=self._embed(packed), use_cache=False).last_hidden_state
            return take(hidden, positions), None
        output = self.decoder(
            inputs_embeds=self._embed(ids[:, first_new:]),
            attention_mask=mask,
            position_ids=positions,
            use_cache=True,
            **{self.cache_name: cache},
        )
        return output.last_hidden_state, getattr(output, self.cache_name)

    def _embed(self, ids: Tensor) -> Tensor:
        embedded = self.decoder.get_input_embeddings()(ids.clamp(min=0))
        for marker, vector in zip((_EYE, _END), self.markers, strict=True):
            embedded = torch.where((ids == marker)[..., None], vector, embedded)
        return embedded


def _ignores_padding(decoder: Any) -> bool:
    """Whether masked padding inside a sequence leaves the states as they are.

    It does not where it uses up a window of attention, enters a recurrent state, or counts as distance.
    """
    config = decoder.config.get_text_config()
    layers = getattr(config, "layer_types", None) or getattr(config, "attention_layers", None) or ()
    has_window = getattr(config, "sliding_window", None) or getattr(config, "attention_chunk_size", None)
    attends_to_all = set(layers) <= {"full_attention", "global"} and not has_window
    is_recurrent = getattr(decoder, "_is_stateful", False)
    takes_positions = "position_ids" in signature(decoder.forward).parameters
    return attends_to_all and takes_positions and not is_recurrent


@lru_cache(maxsize=2**14)
def _tokenized_text(tokenizer: Any, text: Text) -> TokenizedText:
    """The tokens of a text and of a fixation on each of its words. Indices count from 0, as in the paper."""
    tokens = tokenize(tokenizer, text)
    start = start_token(tokenizer)
    lead = [] if start is None else [start]
    gap = " " if text.spaced else ""
    fixations = [f"{gap}{index}{gap}{word}" for index, word in enumerate(text.words)]
    fixation_ids = tokenizer(fixations, add_special_tokens=False, split_special_tokens=True)["input_ids"]
    return TokenizedText(
        prompt=np.array([*lead, *tokens.ids, _END]),
        edges=tokens.edges + len(lead),
        fixations=[[*ids, _EYE] for ids in fixation_ids],
    )
