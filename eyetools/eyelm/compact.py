"""The compact network: an LSTM over the fixations that points at a word.

Every word gets a cheap score from its distance to the eyes and to the furthest word read, its place on the screen, and
when it was last fixated. Eighteen likely targets also pass through a small network. No input grows with the length of
the text. Lines, frequencies and the language model's scores may each be unknown.

Shapes: B trials, T steps, N words, K likely targets.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, silu

from .config import Config
from .network import READER_SIZE, START, Fixations, Network, Prediction, State, possible_only, take
from .stimuli import Stimulus

# The likely targets: around the eyes, at the start of the next line, and at three places where reading may resume.
# Those are the furthest word, the last launch site, and the furthest of the recent words, which differs in rereading.
_NEAR, _NEXT_LINE, _RESUMED = range(-3, 6), range(3), range(2)
_TARGETS = len(_NEAR) + len(_NEXT_LINE) + 3 * len(_RESUMED)
_RECENT = 7  # fixations
_WORD_SIZE = 20
_LAYOUT_FEATURES, _TARGET_FEATURES, _STEP_FEATURES = 17, 14, 87
_NOISE, _CONTINUOUS = 0.2, ("frequency", "surprisal", "lm_entropy")  # in standard deviations
_SHORT_SACCADE, _USUAL_SACCADE = 5, 9  # in words, and in letters
# Distances share a learnt term within these bins: in words, in letters along a line, and in fixations.
_WORD_BINS = (1, 2, 3, 4, 5, 6, 7, 9, 12, 16, 23, 36)
_LETTER_BINS = (4, 10, 20, 40)
_AGE_BINS = (1, 2, 3, 4, 6, 10, 20, 50)
_TERMS = (2 * len(_WORD_BINS) + 1,) * 2 + (5 * (2 * len(_LETTER_BINS) + 1) + 1, 2 * (len(_AGE_BINS) + 2))
# Scores fall with distance by these powers whatever is learnt, or a long text's many far words would outweigh the near.
_DISTANCE_DECAY, _END_DECAY = 2.0, 2.0


@dataclass
class CompactState(State):
    keys: Tensor  # B x N x members x word size
    has_lines: Tensor  # B
    lines: Tensor  # B x N, from 0; a text whose lines are unknown is one long line
    edges: Tensor  # B x N x 2, of each word's area, in letters from the start of its line
    next_line: Tensor  # B x N, the first word of the next line, or N
    memory: Tensor  # B x members x 2 x state size
    visits: Tensor  # B x N
    visited_at: Tensor  # B x N, the number of the latest fixation on each word, or 0
    recent: Tensor  # B x _RECENT, the words fixated last, in their order
    last_column: Tensor  # B, in letters
    furthest: Tensor  # B
    counts: Tensor  # B x 9: fixations, the kinds of saccade, and the letters moved forward so far


class _Features(NamedTuple):
    """The text as seen from each of T fixations."""

    step: Tensor  # B x T x features
    targets: Tensor  # B x T x K, their positions
    of_targets: Tensor  # B x T x K x features; the first is that the word exists
    bins: list[Tensor]  # each B x T x N
    prior: Tensor  # B x T x (N + 1)


class CompactNetwork(Network):
    """An ensemble of pointer networks. Each is trained on its own loss, and their logits are averaged."""

    def __init__(self, config: Config) -> None:
        super().__init__(config, config.members * config.state_size, config.members * _WORD_SIZE)
        self.members: Any = nn.ModuleList(_Member(config) for _ in range(config.members))

    def begin(self, stimuli: Sequence[Stimulus], readers: Tensor) -> CompactState:
        texts = super().begin(stimuli, readers)
        given = [one.text.lines if self.config.has_lines else None for one in stimuli]
        has_lines = torch.tensor([one is not None for one in given], device=self.device)
        numbers = [np.array(one or [1] * len(text)) - 1 for one, text in zip(given, stimuli, strict=True)]
        lines = self.padded(numbers, 2**30)  # a last line of padding keeps them sorted
        widths = self.padded([one.widths for one in stimuli], 0)
        first, next_line = (torch.searchsorted(lines, lines, right=right) for right in (False, True))
        ends = widths.cumsum(dim=1)
        rights = ends - (ends - widths).gather(1, first)
        lefts, to_line_end = rights - widths, ends.gather(1, next_line - 1) - ends
        positions, sizes = torch.arange(lines.shape[1], device=self.device), texts.sizes[:, None]
        of_text = [
            positions == 0,
            positions == sizes - 1,
            (ends / 12).tanh(),
            (ends / 50).tanh() * 2,
            ((ends[:, -1:] - ends) / 12).tanh(),
            ((ends[:, -1:] - ends) / 50).tanh() * 2,
        ]
        of_line = [
            torch.ones_like(ends),
            positions == first,
            positions == first + 1,
            positions == next_line - 1,
            (lefts / 10).tanh(),
            (lefts / 50).tanh() * 2,
            (to_line_end / 8).tanh(),
            (to_line_end / 30).tanh() * 2,
            lines == 0,
            next_line >= sizes,
            ((rights + to_line_end) / 80).tanh() * 2,
        ]
        inputs, known = texts.inputs, self.padded([one.inputs for one in stimuli], 0).isfinite()
        if self.training:  # exact values would identify a word of the training texts
            noise = inputs.new_tensor([_NOISE * (name in _CONTINUOUS) for name in self.config.inputs])
            inputs = inputs + noise * torch.randn_like(inputs)
        words = torch.cat([inputs * known, ~known, _stack(of_text), _stack(of_line) * has_lines[:, None, None]], dim=-1)
        keys = torch.stack([member.word(words) for member in self.members], dim=2)
        zeros, nowhere = ends.new_zeros, torch.full_like(texts.sizes, START)
        return CompactState(
            **vars(texts),
            keys=keys,
            has_lines=has_lines,
            lines=lines.int(),
            edges=torch.stack([lefts, rights], dim=-1),
            next_line=next_line,
            memory=zeros(len(stimuli), self.config.members, 2, self.config.state_size),
            visits=torch.zeros_like(lines, dtype=torch.int32),
            visited_at=torch.zeros_like(lines, dtype=torch.int32),
            recent=nowhere[:, None].expand(-1, _RECENT),
            last_column=zeros(len(stimuli)),
            furthest=nowhere,
            counts=zeros(len(stimuli), 9),
        )

    def hidden_matrices(self) -> list[nn.Parameter]:
        inner = ("embed.weight", "lstm.weight_ih_l0", "lstm.weight_hh_l0", "mix.0.weight", "mix.2.weight")
        return [weight for name, weight in self.named_parameters() if name.endswith(inner)]

    def read(self, state: CompactState, fixations: Fixations) -> tuple[Prediction, CompactState]:
        if self.config.history == "words":
            unknown = torch.full_like(fixations.durations, torch.nan)
            fixations = Fixations(fixations.words, unknown, unknown)
        features, moved = _features(state, fixations)
        # A target that does not exist has a key of zeros.
        target_keys = take(state.keys.flatten(2), features.targets) * features.of_targets[..., :1]
        outputs = [
            member(features, state.keys[:, :, n], own_keys, state.readers, state.memory[:, n])
            for n, (member, own_keys) in enumerate(zip(self.members, target_keys.split(_WORD_SIZE, -1), strict=True))
        ]
        logits, queries, memories = zip(*outputs, strict=True)
        member_logits = possible_only(torch.stack(logits), state.sizes, fixations.words)
        prediction = Prediction(member_logits, torch.cat(queries, dim=-1), state.keys.flatten(2))
        return prediction, replace(moved, memory=torch.stack(memories, dim=1))


class _Member(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        size, target_size = config.state_size, _TARGET_FEATURES + _WORD_SIZE
        self.word = nn.Sequential(
            nn.Linear(2 * len(config.inputs) + _LAYOUT_FEATURES, 64), nn.SiLU(), nn.Linear(64, _WORD_SIZE)
        )
        self.embed = nn.Linear(_STEP_FEATURES + _TARGETS * target_size, size)
        self.reader = nn.Linear(READER_SIZE + 1, 2 * size, bias=False)
        self.lstm = nn.LSTM(size, size, batch_first=True)
        self.mix = nn.Sequential(nn.Linear(2 * size, 2 * size), nn.SiLU(), nn.Linear(2 * size, size))
        self.dropout = nn.Dropout(config.dropout)
        self.sizes = [*_TERMS, _WORD_SIZE, 1, config.pair_size, config.pair_size]
        self.out = nn.Linear(size, sum(self.sizes))
        self.pair = nn.Linear(target_size, config.pair_size, bias=False)
        self.slot = nn.Parameter(0.3 * torch.randn(_TARGETS, config.pair_size))
        nn.init.zeros_(self.out.weight)

    def forward(
        self, features: _Features, keys: Tensor, target_keys: Tensor, readers: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, the query from which they come, and the LSTM's new memory."""
        is_known = readers.any(dim=-1, keepdim=True)
        before, after = self.reader(torch.cat([readers, is_known], dim=-1))[:, None].chunk(2, dim=-1)
        targets = torch.cat([features.of_targets, target_keys], dim=-1)
        seen = silu(self.embed(torch.cat([features.step, targets.flatten(2)], dim=-1)) + before)
        remembered, (hidden, cell) = self.lstm(seen, tuple(part[None].contiguous() for part in memory.unbind(1)))
        query = self.dropout(seen + self.mix(torch.cat([seen + after, remembered], dim=-1)))

        *terms, preference, end, shift, weights = self.out(query).split(self.sizes, dim=-1)
        scores = preference @ keys.transpose(1, 2)
        for term, bins in zip(terms, features.bins, strict=True):
            scores = scores + term.gather(-1, bins)
        likely = (silu(self.pair(targets) + self.slot + shift[:, :, None]) * weights[:, :, None]).sum(dim=-1)
        scores = scores.scatter_add(-1, features.targets, likely * features.of_targets[..., 0])
        return torch.cat([scores, end], dim=-1) + features.prior, query, torch.stack([hidden[0], cell[0]], dim=1)


def _features(state: CompactState, fixations: Fixations) -> tuple[_Features, CompactState]:
    """The features at each fixation, which use that fixation and earlier ones only, and the state after the last."""
    here = fixations.words.clamp(min=START)
    started, word, last_word = here >= 0, here.clamp(min=0), state.sizes[:, None] - 1
    trail = torch.cat([state.recent, here], dim=1)
    previous, jumps = trail[:, _RECENT - 1 : -1], trail[:, _RECENT - 2 :].diff(dim=1)
    lately = trail.unfold(1, _RECENT + 1, 1).amax(dim=-1)
    jump, short = jumps[:, 1:], jumps.abs() <= _SHORT_SACCADE
    # A stray fixation far ahead does not count as reading: a word is reached by two short saccades in a row.
    reached = torch.where(short[:, 1:] & short[:, :-1], here, START).cummax(dim=1).values
    reached = reached.maximum(state.furthest[:, None])
    furthest = torch.where(here - reached <= _SHORT_SACCADE, here.maximum(reached), reached)

    landing = (fixations.landings / state.widths.gather(1, word)).clamp(-0.5, 1.5)
    left, right = take(state.edges, word).unbind(-1)
    column = torch.lerp(left, right, landing.nan_to_num(0.5)) * started
    leap = column - torch.cat([state.last_column[:, None], column[:, :-1]], dim=1)
    line = state.lines.gather(1, word)
    line_change = line - state.lines.gather(1, previous.clamp(min=0))

    positions = torch.arange(state.lines.shape[1], device=here.device)
    fixated = here[..., None] == positions
    visits = state.visits[:, None] + fixated.cumsum(dim=1, dtype=torch.int32)
    revisited = (visits.gather(-1, word[..., None])[..., 0] > 1) & (jump != 0)
    kinds = [started, jump < 0, started & (jump == 0), jump > 1, jump > 2, ~short[:, 1:], revisited]
    forward = (jump > 0) & short[:, 1:] & (line_change == 0) & (previous >= 0)
    counts = state.counts[:, None] + _stack([*kinds, forward, forward * leap]).cumsum(dim=1)
    count, forwards, letters = counts[..., 0], counts[..., -2], counts[..., -1]
    now = count.int()[..., None]
    visited_at = (fixated * now).cummax(dim=1).values.maximum(state.visited_at[:, None])
    ages = now - visited_at

    offsets, ahead = positions - here[..., None], positions - furthest[..., None]
    across = (state.edges.mean(dim=-1)[:, None] - column[..., None]).long()
    down = (state.lines[:, None] - line[..., None]).clamp(-2, 2) + 2
    on_screen = 1 + down * (2 * len(_LETTER_BINS) + 1) + _binned(across, _LETTER_BINS)
    recency = (_binned(ages.long(), _AGE_BINS) - len(_AGE_BINS) + 1) * (visits > 0)
    bins = [
        _binned(offsets, _WORD_BINS),
        _binned(ahead, _WORD_BINS),
        on_screen * state.has_lines[:, None, None],
        2 * recency + (visits > 1),
    ]
    # After a long regression, the way back to the furthest word counts as short.
    distance = torch.minimum(offsets.abs(), ahead.abs() + 3)
    end = -_END_DECAY * (last_word - furthest.maximum(here)).log1p()
    prior = torch.cat([-_DISTANCE_DECAY * (distance / 2).log1p(), end[..., None]], dim=-1)

    anchors = [
        (here, _NEAR),
        (state.next_line.gather(1, word), _NEXT_LINE),
        *((anchor, _RESUMED) for anchor in (furthest, previous, lately)),
    ]
    wanted = torch.cat([anchor[..., None] + here.new_tensor(steps) for anchor, steps in anchors], dim=-1)
    targets = wanted.clamp(min=0).minimum(last_word[..., None])
    to_left, to_right = (take(state.edges, targets) - column[..., None, None]).unbind(-1)
    times, below = visits.gather(-1, targets), down.gather(-1, targets) - 2
    of_targets = [
        torch.ones_like(to_left),
        (to_left / 6).tanh(),
        (to_right / 6).tanh(),
        (to_left / 18).tanh() * 2,
        (to_right / 18).tanh() * 2,
        below > 0,
        below < 0,
        times > 0,
        times > 1,
        (times > 0) * 3 / (ages.gather(-1, targets) + 2),
        targets > furthest[..., None],
        targets == previous[..., None],
        targets > lately[..., None],
        (times > 0) & (ages.gather(-1, targets) <= _RECENT),
    ]

    read = take(state.lefts[..., None], furthest.clamp(min=0))[..., 0]
    duration = (fixations.durations.clamp(20, 2000).log() - 5.3) * 2
    measures = [
        ~started,
        (leap / 8).tanh(),
        (leap / 24).tanh(),
        (jump / 12).tanh() * 2,
        ((furthest - here) / 12).tanh() * 2,
        line_change > 0,
        line_change < 0,
        revisited,
        1 / (1 + count / 4),
        1 / (1 + count / 30),
        1 / (1 + (count - furthest).clamp(min=0) / 8),
        ((count + 4) / (furthest + 5)).log().clamp(-2, 2),
        ((count + 4) / (read / 6 + 4)).log().clamp(-2, 2),
        (count / (last_word + 4)).clamp(max=4),
        ((last_word - furthest) / 12).tanh(),
        (last_word / 20).tanh().expand_as(count) * 2,
        (letters - _USUAL_SACCADE * forwards) / (forwards + 3) / 2,
        (letters - _USUAL_SACCADE * forwards) / (forwards + 20),
        duration.nan_to_num(),
        duration.isnan(),
        (landing.nan_to_num(0.5) - 0.5) * 3,
        landing.isnan(),
    ]
    # The rates of each kind of saccade so far tell the reader's style.
    step = [
        _stack(measures),
        4 * counts[..., 1:-2] / (counts[..., :1] + 4),
        8 * counts[..., 1:-2] / (counts[..., :1] + 30),
        one_hot(jump.clamp(-6, 6) + 6, 13),
        one_hot(jumps[:, :-1].clamp(-4, 4) + 4, 9),
        one_hot((furthest - here).clamp(-1, 6) + 1, 8),
        one_hot((lately - here).clamp(max=4), 5),
        one_hot((last_word - here).clamp(max=5), 6),
        one_hot((last_word - furthest).clamp(max=5), 6),
        one_hot(visits.gather(-1, word[..., None])[..., 0].clamp(max=5).long(), 6),
    ]
    features = _Features(
        torch.cat([part.float() for part in step], dim=-1),
        targets,
        _stack(of_targets) * (targets == wanted)[..., None],
        bins,
        prior,
    )
    ends = {"visits": visits, "visited_at": visited_at, "last_column": column, "furthest": reached, "counts": counts}
    return features, replace(
        state, recent=trail[:, -_RECENT:], **{name: values[:, -1] for name, values in ends.items()}
    )


def _binned(distances: Tensor, edges: tuple[int, ...]) -> Tensor:
    """The bin of each whole distance, from 0. The bins are mirrored for negative distances."""
    every = torch.arange(-edges[-1], edges[-1] + 1, device=distances.device)
    table = every.sign() * torch.bucketize(every.abs(), every.new_tensor(edges), right=True) + len(edges)
    places = distances.clamp(-edges[-1], edges[-1]) + edges[-1]
    return table.index_select(0, places.flatten()).view_as(places)  # Tensor.take has no kernel for MPS


def _stack(features: list[Tensor]) -> Tensor:
    shape = torch.broadcast_shapes(*(feature.shape for feature in features))
    return torch.stack([feature.float().expand(shape) for feature in features]).movedim(0, -1)
