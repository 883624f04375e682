"""The compact network: an LSTM over the fixations that points at a word.

Every word gets a cheap score from its distance to the eyes and to the furthest word read, its place on the screen, and
when it was last fixated. Eighteen likely targets also pass through a small network. No input grows with the length of
the text. Lines, frequencies and the language model's scores may each be unknown.

Shapes: B trials, T steps, N words.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from .compact_features import (
    BIN_COUNTS,
    N_COUNTS,
    N_LAYOUT_FEATURES,
    N_RECENT,
    N_STEP_FEATURES,
    N_TARGET_FEATURES,
    N_TARGETS,
    CompactState,
    StepFeatures,
    step_features,
    text_layout,
)
from .config import Config
from .heads import N_LANDING_FEATURES, IndependentHeads, LandingFirstHeads
from .network import READER_SIZE, START, FixationBatch, NextFixation, ScanpathNetwork, possible_only, take
from .stimuli import Stimulus, has_several_lines

_WORD_SIZE = 20
_MORE_HEAD_FEATURES = 6  # the landing position that ends the query, and five of the saccade
_PADDING_LINE = 2**30  # after every real line, so that the line numbers stay sorted
# Training adds noise to these inputs, because their exact values would identify a word of the training texts.
_NOISY_INPUTS = ("frequency", "surprisal", "lm_entropy")
_NOISE = 0.2  # in standard deviations


class CompactNetwork(ScanpathNetwork):
    """An ensemble of pointer networks. Each is trained on its own loss, and their logits are averaged."""

    def __init__(self, config: Config) -> None:
        super().__init__(config, config.members * config.state_size, config.members * _WORD_SIZE)
        self.members: Any = nn.ModuleList(_Member(config) for _ in range(config.members))

    def begin(self, stimuli: Sequence[Stimulus], readers: Tensor) -> CompactState:
        texts = super().begin(stimuli, readers)
        lines, has_lines = self._lines(stimuli)
        widths = self.padded([stimulus.widths for stimulus in stimuli], 0)
        last_word = torch.tensor([stimulus.last_word for stimulus in stimuli], device=self.device)
        layout = text_layout(lines, widths, texts.sizes, last_word, has_lines)

        inputs = texts.inputs
        if self.training:
            noise = inputs.new_tensor([_NOISE if name in _NOISY_INPUTS else 0.0 for name in self.config.inputs])
            inputs = inputs + noise * torch.randn_like(inputs)
        is_known = self.padded([stimulus.inputs for stimulus in stimuli], 0).isfinite()
        words = torch.cat([inputs * is_known, ~is_known, layout.features], dim=-1)

        n_trials, nowhere = len(stimuli), torch.full_like(texts.sizes, START)
        return CompactState(
            **vars(texts),
            keys=torch.stack([member.word(words) for member in self.members], dim=2),
            last_word=last_word,
            has_lines=has_lines,
            lines=lines.int(),
            edges=layout.edges,
            next_line=layout.next_line,
            memory=widths.new_zeros(n_trials, self.config.members, 2, self.config.state_size),
            visits=torch.zeros_like(lines, dtype=torch.int32),
            visited_at=torch.zeros_like(lines, dtype=torch.int32),
            recent=nowhere[:, None].expand(-1, N_RECENT),
            last_column=widths.new_zeros(n_trials),
            reached=nowhere,
            counts=widths.new_zeros(n_trials, N_COUNTS),
        )

    def _lines(self, stimuli: Sequence[Stimulus]) -> tuple[Tensor, Tensor]:
        """Each word's line from 0, and which texts have lines. A network that never saw lines is given none."""
        numbers, has_lines = [], []
        for stimulus in stimuli:
            lines = stimulus.text.lines if self.config.has_lines else None
            # That a text has one line says nothing about its reading, but it would tell the corpora apart.
            if self.config.is_latest_compact and not has_several_lines(stimulus.text):
                lines = None
            has_lines.append(lines is not None)
            numbers.append(np.array(lines or [1] * len(stimulus)) - 1)
        return self.padded(numbers, _PADDING_LINE), torch.tensor(has_lines, device=self.device)

    def new_heads(self, n_inputs: int) -> IndependentHeads | LandingFirstHeads:
        if not self.config.is_latest_compact:
            return super().new_heads(n_inputs)
        return LandingFirstHeads(n_inputs + 2 * len(self.config.inputs) + _MORE_HEAD_FEATURES)

    def head_inputs(self, state: CompactState, prediction: NextFixation, launches: Tensor, targets: Tensor) -> Tensor:
        """Also the word that the eyes leave and the one before the target, whose difficulty spills over."""
        inputs = super().head_inputs(state, prediction, launches, targets)
        if not self.config.is_latest_compact:
            return inputs
        launches = launches.clamp(min=0)
        landing_at_launch = prediction.query[..., -1]
        launch_widths, widths = state.widths.gather(1, launches), state.widths.gather(1, targets)
        launch_site = state.lefts.gather(1, launches) + launch_widths * (0.5 + landing_at_launch)
        distance = state.lefts.gather(1, targets) - launch_site
        is_same_line = state.lines.gather(1, targets) == state.lines.gather(1, launches)
        features = [(distance / 4).tanh(), (distance / 12).tanh() * 2, (distance / widths).clamp(-3, 3), is_same_line]
        features.append(targets == state.last_word[:, None])
        neighbours = [take(state.inputs, launches), take(state.inputs, (targets - 1).clamp(min=0))]
        return torch.cat([inputs, *neighbours, torch.stack(features, dim=-1)], dim=-1)

    def hidden_matrices(self) -> list[nn.Parameter]:
        inner = ("embed.weight", "lstm.weight_ih_l0", "lstm.weight_hh_l0", "mix.0.weight", "mix.2.weight")
        return [weight for name, weight in self.named_parameters() if name.endswith(inner)]

    def read(self, state: CompactState, fixations: FixationBatch) -> tuple[NextFixation, CompactState]:
        features, after = step_features(state, fixations)
        target_exists = features.of_targets[..., :1]
        target_keys = (take(state.keys.flatten(2), features.targets) * target_exists).split(_WORD_SIZE, -1)
        outputs = [
            member(features, state.keys[:, :, number], target_keys[number], state.readers, state.memory[:, number])
            for number, member in enumerate(self.members)
        ]
        logits, queries, memories = zip(*outputs, strict=True)
        member_logits = possible_only(torch.stack(logits), state.sizes, fixations.words)
        query = torch.cat(queries, dim=-1)
        if self.config.is_latest_compact:  # its heads need the launch site exactly
            query = torch.cat([query, features.from_centre[..., None]], dim=-1)
        prediction = NextFixation(member_logits, query, state.keys.flatten(2))
        return prediction, replace(after, memory=torch.stack(memories, dim=1))


class _Member(nn.Module):
    """One pointer network. The names of its layers are those of the stored weights."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        size, target_size = config.state_size, N_TARGET_FEATURES + _WORD_SIZE
        self.word = nn.Sequential(
            nn.Linear(2 * len(config.inputs) + N_LAYOUT_FEATURES, 64), nn.SiLU(), nn.Linear(64, _WORD_SIZE)
        )
        self.embed = nn.Linear(N_STEP_FEATURES + N_TARGETS * target_size, size)
        self.reader = nn.Linear(READER_SIZE + 1, 2 * size, bias=False)
        self.lstm = nn.LSTM(size, size, batch_first=True)
        self.mix = nn.Sequential(nn.Linear(2 * size, 2 * size), nn.SiLU(), nn.Linear(2 * size, size))
        self.dropout = nn.Dropout(config.dropout)
        self.output_sizes = [*BIN_COUNTS, _WORD_SIZE, 1, config.pair_size, config.pair_size]
        self.out = nn.Linear(size, sum(self.output_sizes))
        self.pair = nn.Linear(target_size, config.pair_size, bias=False)
        self.slot = nn.Parameter(0.3 * torch.randn(N_TARGETS, config.pair_size))
        nn.init.zeros_(self.out.weight)
        self.landing = nn.Linear(N_LANDING_FEATURES, size, bias=False) if config.is_latest_compact else None

    def forward(
        self, features: StepFeatures, keys: Tensor, target_keys: Tensor, readers: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, the query from which they come, and the LSTM's new memory."""
        # The reader's vector shifts the state once before the LSTM and once after it.
        has_vector = readers.any(dim=-1, keepdim=True)
        before, after = self.reader(torch.cat([readers, has_vector], dim=-1))[:, None].chunk(2, dim=-1)
        if self.landing is not None:
            before = before + self.landing(features.of_landing)
        targets = torch.cat([features.of_targets, target_keys], dim=-1)
        seen = silu(self.embed(torch.cat([features.step, targets.flatten(2)], dim=-1)) + before)
        remembered, (hidden, cell) = self.lstm(seen, tuple(part[None].contiguous() for part in memory.unbind(1)))
        query = self.dropout(seen + self.mix(torch.cat([seen + after, remembered], dim=-1)))

        # Every word is scored by its key and its bins.
        *bin_scores, preference, end, shift, weights = self.out(query).split(self.output_sizes, dim=-1)
        scores = preference @ keys.transpose(1, 2)
        for score_of_bin, bins in zip(bin_scores, features.bins, strict=True):
            scores = scores + score_of_bin.gather(-1, bins)

        # The likely targets get a further score from a small network.
        target_units = silu(self.pair(targets) + self.slot + shift[:, :, None])
        target_scores = (target_units * weights[:, :, None]).sum(dim=-1)
        target_exists = features.of_targets[..., 0]
        scores = scores.scatter_add(-1, features.targets, target_scores * target_exists)

        logits = torch.cat([scores, end], dim=-1) + features.prior
        return logits, query, torch.stack([hidden[0], cell[0]], dim=1)
