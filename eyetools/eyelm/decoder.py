"""The paper's network (Li, Reich and Hsu): a decoder reads the text, then `<eye> index word` for every fixation.

The state at each `<eye>` is the query. The keys are the text's words, each the mean of its subtokens, and `<end>`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from inspect import signature
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import InputError, listing
from ..lm.loading import context_size, fresh_causal, load_tokenizer
from ..lm.tokens import Tokens, start_token, tokenize
from ..text import Text
from .config import Config
from .network import READER_SIZE, START, Fixations, Network, Outlook, State, possible_only, take
from .scanpaths import Scanpath
from .stimuli import Stimulus, language_model

# The two markers have embeddings of their own and no spelling, so a text that contains "<eye>" is just text.
EYE, END, _PAD = -1, -2, -3


class Spelling(NamedTuple):
    """A text in tokens: its prompt, where its words lie in that, and the `index word <eye>` of each word."""

    prompt: np.ndarray
    edges: np.ndarray
    fixations: list[list[int]]


@dataclass
class DecoderState(State):
    spellings: list[Spelling]
    keys: Tensor  # B x (N + 1) x size
    mask: Tensor  # B x tokens so far; 0 for padding
    cache: Any

    def keep(self, rows: Tensor) -> Self:
        self.cache.batch_select_indices(rows)
        return replace(super().keep(rows), spellings=[self.spellings[row] for row in rows.tolist()])


class DecoderNetwork(Network):
    """`full` trains the whole decoder, `frozen` none of it, and `lora` adapters on its queries and values."""

    def __init__(self, config: Config) -> None:
        model = language_model(config)
        causal = fresh_causal(model)
        embeddings = causal.get_input_embeddings().weight
        size = causal.get_output_embeddings().weight.shape[1]
        super().__init__(config, size, size)
        self.tokenizer = load_tokenizer(model)
        self.context = context_size(causal, self.tokenizer)
        self.decoder = causal.base_model.requires_grad_(config.mode == "full")
        # Later versions of transformers have renamed it.
        self.cache_name = "cache" if "cache" in signature(self.decoder.forward).parameters else "past_key_values"
        if config.mode == "lora":
            _add_adapters(self.decoder, config)
        noise = 0.5 * embeddings.detach().std() * torch.randn(2, embeddings.shape[1])
        self.markers = nn.Parameter(embeddings.detach().mean(dim=0) + noise)
        self.query, self.key = nn.Linear(size, size), nn.Linear(size, size)
        self.reader = nn.Linear(READER_SIZE, size, bias=False)
        self.temperature = config.temperature or math.sqrt(size)

    def begin(self, stimuli: Sequence[Stimulus], readers: Tensor) -> DecoderState:
        texts = super().begin(stimuli, readers)
        spellings = [spell(self.tokenizer, stimulus.text) for stimulus in stimuli]
        ids = self.padded([spelling.prompt for spelling in spellings], _PAD)
        hidden, mask, cache = self._run(ids, ids[:, :0], None)
        pooling = np.zeros((len(stimuli), texts.widths.shape[1] + 1, ids.shape[1]), dtype=np.float32)
        for weights, spelling in zip(pooling, spellings, strict=True):
            widths = np.diff(spelling.edges)
            owners = np.repeat(np.arange(len(widths)), widths)
            weights[owners, spelling.edges[0] + np.arange(len(owners))] = 1 / widths[owners]
            weights[-1, len(spelling.prompt) - 1] = 1
        keys = self.key(torch.from_numpy(pooling).to(hidden) @ hidden)
        return DecoderState(**vars(texts), spellings=spellings, keys=keys, mask=mask, cache=cache)

    def read(self, state: DecoderState, fixations: Fixations) -> tuple[Outlook, DecoderState]:
        parts = [
            [spelling.fixations[word] if word >= 0 else [EYE] * (word == START) for word in words]
            for spelling, words in zip(state.spellings, fixations.words.tolist(), strict=True)
        ]
        ids = self.padded([np.array([token for part in row for token in part], dtype=np.int64) for row in parts], _PAD)
        eyes = self.padded([np.cumsum([len(part) for part in row]) - 1 for row in parts], 0).clamp(min=0)
        hidden, mask, cache = self._run(ids, state.mask, state.cache)
        query = self.query(take(hidden, eyes)) + self.reader(state.readers)[:, None]
        with torch.autocast("cuda", enabled=False):  # in half precision this product can overflow
            logits = query.float() @ state.keys.float().transpose(1, 2) / self.temperature
        outlook = Outlook(
            possible_only(logits, state.sizes, fixations.words)[None],
            *(nn.functional.layer_norm(part, part.shape[-1:]) for part in (query, state.keys[:, :-1])),
        )
        return outlook, replace(state, mask=mask, cache=cache)

    def check_fits(self, stimuli: dict[str, Stimulus], paths: Iterable[Scanpath]) -> None:
        too_long = []
        for path in paths:
            spelling = spell(self.tokenizer, stimuli[path.text_id].text)
            needed = len(spelling.prompt) + 1 + sum(len(spelling.fixations[word]) for word in path.words)
            if needed > self.context:
                too_long.append(f"reader {path.reader_id} on text {path.text_id} needs {needed}")
        if too_long:
            raise InputError(
                f"{len(too_long)} trials exceed the {self.context} tokens that {self.config.lm} can read "
                f"({listing(too_long, 2)}). "
                "Use the mode compact, which has no such limit, or a model with a longer context."
            )

    def has_room(self, state: DecoderState) -> Tensor:
        longest = [max(map(len, spelling.fixations)) for spelling in state.spellings]
        return state.mask.sum(dim=1) + torch.tensor(longest, device=self.device) <= self.context

    def _run(self, ids: Tensor, earlier: Tensor, cache: Any) -> tuple[Tensor, Tensor, Any]:
        """Continue from the key-value cache. Padding is masked and takes up no position."""
        mask = torch.cat([earlier, (ids != _PAD).long()], dim=1)
        embedded = self.decoder.get_input_embeddings()(ids.clamp(min=0))
        for marker, embedding in zip((EYE, END), self.markers, strict=True):
            embedded = torch.where((ids == marker)[..., None], embedding, embedded)
        positions = (mask.cumsum(dim=1) - 1)[:, earlier.shape[1] :]
        output = self.decoder(
            inputs_embeds=embedded,
            attention_mask=mask,
            position_ids=positions,
            use_cache=True,
            **{self.cache_name: cache},
        )
        return output.last_hidden_state, mask, getattr(output, self.cache_name)


@lru_cache(maxsize=2**14)
def spell(tokenizer: Any, text: Text) -> Spelling:
    """The tokens of a text and of a fixation on each of its words. Indices count from 0, as in the paper."""
    tokens: Tokens = tokenize(tokenizer, text)
    lead = [] if (start := start_token(tokenizer)) is None else [start]
    gap = " " if text.spaced else ""
    fixations = tokenizer(
        [f"{gap}{index}{gap}{word}" for index, word in enumerate(text.words)],
        add_special_tokens=False,
        split_special_tokens=True,
    )["input_ids"]
    return Spelling(np.array([*lead, *tokens.ids, END]), tokens.edges + len(lead), [[*ids, EYE] for ids in fixations])


def _add_adapters(decoder: Any, config: Config) -> None:
    from peft import LoraConfig, inject_adapter_in_model

    present = {name.rpartition(".")[2] for name, _ in decoder.named_modules()}
    targets = next(
        (names for names in (["q_proj", "v_proj"], ["c_attn"], ["query_key_value"]) if present >= set(names)), None
    )
    if targets is None or (len(targets) == 1 and decoder.config.model_type not in ("gpt2", "gpt_neox", "bloom")):
        raise InputError(f"The query and value projections of {config.lm} were not found. Use the mode full or frozen.")
    settings = LoraConfig(
        r=config.lora_rank,
        lora_alpha=2 * config.lora_rank,
        target_modules=targets,
        fan_in_fan_out=targets == ["c_attn"],
    )
    inject_adapter_in_model(settings, decoder)
    if len(targets) == 1:
        # One matrix makes queries, keys and values: in thirds in GPT-2, and in thirds of each head in the others.
        groups = 1 if targets == ["c_attn"] else decoder.config.num_attention_heads

        def without_keys(module: nn.Module, inputs: Any, update: Tensor) -> Tensor:
            return (update.unflatten(-1, (groups, 3, -1)) * update.new_tensor([[1], [0], [1]])).flatten(-3)

        for name, module in decoder.named_modules():
            if name.endswith("lora_B.default"):
                module.register_forward_hook(without_keys)
