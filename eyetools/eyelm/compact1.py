"""The compact network of stored models of format 1: a small LSTM over the fixations, which knows no lines.

No new model is made with it. Its features and layers must not change, or the stored weights would give other values.

Shapes: B trials, T steps, N words.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .config import Config
from .heads import TYPICAL_LOG_DURATION
from .network import (
    READER_SIZE,
    START,
    FixationBatch,
    NextFixation,
    ReadingState,
    ScanpathNetwork,
    one_hot_between,
    possible_only,
    take,
)
from .stimuli import Stimulus

_NEAR = range(-4, 7)  # in words from the eyes
_SEEN = slice(3, 8)  # those of them, -1 to +3, that the LSTM sees
_PLACE_SCALES = (8, 20, 50)  # in letters from the start of the text
_NEAR_FEATURES = 14
_STEP_FEATURES = 42
_REACH = 7  # distances in words beyond this share one learnt term
_DISTANCE_TERMS = 2 * _REACH + 1
_FAR_TERMS = 2 * _DISTANCE_TERMS + 6
# Scores fall with distance by these powers whatever is learnt, or a long text's many far words would outweigh the near.
_DISTANCE_DECAY = 3.0
_END_DECAY = 2.0


@dataclass
class _Format1State(ReadingState):
    memory: Tensor  # B x members x 2 x state size
    visits: Tensor  # B x N
    last: Tensor  # B, the word fixated last
    last_place: Tensor  # B, in letters
    furthest: Tensor  # B
    counts: Tensor  # B x 4: fixations, regressions, refixations and skips so far


class _Format1Eyes(NamedTuple):
    """B x T: where the eyes are at each fixation, and where they have been."""

    here: Tensor  # the fixated word, or START
    previous: Tensor
    furthest: Tensor
    landing: Tensor  # as a share of the word's area; it may be missing
    place: Tensor  # in letters from the start of the text
    leap: Tensor  # the saccade to here, in letters
    visits: Tensor  # B x T x N
    counts: Tensor  # B x T x 4, as in the state


class _Format1Features(NamedTuple):
    """The text as seen from each of T fixations."""

    words: Tensor  # B x N x features
    step: Tensor  # B x T x features
    near: Tensor  # B x T x near words, their positions
    of_near: Tensor  # B x T x near words x features; the first is that the word exists
    terms: list[Tensor]  # each B x T x N, an index into the learnt far terms
    prior: Tensor  # B x T x (N + 1)


class Format1Network(ScanpathNetwork):
    """An ensemble of pointer networks, whose logits are averaged."""

    def __init__(self, config: Config) -> None:
        super().__init__(config, config.members * config.state_size, 0)
        self.members = nn.ModuleList(_Pointer(config) for _ in range(config.members))

    def begin(self, stimuli: Sequence[Stimulus], readers: Tensor) -> _Format1State:
        texts = super().begin(stimuli, readers)
        n_trials, nowhere = len(stimuli), torch.full_like(texts.sizes, START)
        return _Format1State(
            **vars(texts),
            memory=texts.widths.new_zeros(n_trials, self.config.members, 2, self.config.state_size),
            visits=torch.zeros_like(texts.widths, dtype=torch.int32),
            last=nowhere,
            last_place=texts.widths.new_zeros(n_trials),
            furthest=nowhere,
            counts=texts.widths.new_zeros(n_trials, 4),
        )

    def read(self, state: _Format1State, fixations: FixationBatch) -> tuple[NextFixation, _Format1State]:
        eyes = _follow_eyes(state, fixations)
        features = _features(state, eyes, fixations.durations)
        outputs = [
            member(features, state.readers, state.memory[:, number]) for number, member in enumerate(self.members)
        ]
        logits, queries, memories = zip(*outputs, strict=True)
        member_logits = possible_only(torch.stack(logits), state.sizes, fixations.words)
        no_keys = state.inputs[..., :0]
        after = replace(
            state,
            memory=torch.stack(memories, dim=1),
            visits=eyes.visits[:, -1],
            last=eyes.here[:, -1],
            last_place=eyes.place[:, -1],
            furthest=eyes.furthest[:, -1],
            counts=eyes.counts[:, -1],
        )
        return NextFixation(member_logits, torch.cat(queries, dim=-1), no_keys), after


class _Pointer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        size, near_size = config.state_size, _NEAR_FEATURES + len(config.inputs)
        self.dropout = nn.Dropout(config.dropout)
        self.embed = nn.Linear(_STEP_FEATURES + len(_NEAR[_SEEN]) * near_size, size)
        self.reader = nn.Linear(READER_SIZE, 2 * size, bias=False)
        self.lstm = nn.LSTM(size, size, batch_first=True)
        self.merge = nn.Linear(2 * size, size)
        self.far = nn.Linear(size, _FAR_TERMS + len(config.inputs) + len(_PLACE_SCALES) + 1)
        self.pair = nn.Linear(near_size, config.pair_size, bias=False)
        self.slot = nn.Parameter(torch.zeros(len(_NEAR), config.pair_size))
        self.ask = nn.Linear(size, 2 * config.pair_size)

    def forward(self, features: _Format1Features, readers: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, the query from which they come, and the LSTM's new memory."""
        before, after = self.reader(readers)[:, None].chunk(2, dim=-1)
        in_view = torch.cat([features.step, features.of_near[:, :, _SEEN].flatten(2)], dim=-1)
        seen = self.dropout((self.embed(in_view) + before).relu())
        remembered, (hidden, cell) = self.lstm(seen, tuple(part[None].contiguous() for part in memory.unbind(1)))
        query = self.dropout((self.merge(torch.cat([seen, remembered], dim=-1)) + after).relu())

        terms, preference, end = self.far(query).split([_FAR_TERMS, features.words.shape[-1], 1], dim=-1)
        scores = preference @ features.words.transpose(1, 2)
        for index in features.terms:
            scores = scores + terms.gather(-1, index)

        shift, weights = self.ask(query)[:, :, None].chunk(2, dim=-1)
        near_units = (self.pair(features.of_near) + self.slot + shift).relu()
        near_scores = (near_units * weights).sum(dim=-1)
        scores = scores.scatter_add(-1, features.near, near_scores * features.of_near[..., 0])

        logits = torch.cat([scores, end], dim=-1) + features.prior
        return logits, query, torch.stack([hidden[0], cell[0]], dim=1)


def _follow_eyes(state: _Format1State, fixations: FixationBatch) -> _Format1Eyes:
    here = fixations.words.clamp(min=START)
    has_started, word = here >= 0, here.clamp(min=0)
    previous = torch.cat([state.last[:, None], here[:, :-1]], dim=1)
    jump = here - previous
    width = state.widths.gather(1, word)
    landing = (fixations.landings / width).clamp(-0.5, 1.5)
    place = (state.lefts.gather(1, word) + landing.nan_to_num(0.5) * width) * has_started
    is_fixated = here[..., None] == torch.arange(state.widths.shape[1], device=here.device)
    events = torch.stack([has_started, jump < 0, has_started & (jump == 0), jump > 1], dim=-1)
    return _Format1Eyes(
        here=here,
        previous=previous,
        furthest=torch.maximum(here.cummax(dim=1).values, state.furthest[:, None]),
        landing=landing,
        place=place,
        leap=place - torch.cat([state.last_place[:, None], place[:, :-1]], dim=1),
        visits=state.visits[:, None] + is_fixated.cumsum(dim=1, dtype=torch.int32),
        counts=state.counts[:, None] + events.cumsum(dim=1),
    )


def _features(state: ReadingState, eyes: _Format1Eyes, durations: Tensor) -> _Format1Features:
    """The features at each fixation, which use that fixation and earlier ones only."""
    positions = torch.arange(state.widths.shape[1], device=eyes.here.device)
    from_eyes = positions - eyes.here[..., None]
    from_furthest = positions - eyes.furthest[..., None]
    # The three kinds of term lie one after the other in one output.
    terms = [
        from_eyes.clamp(-_REACH, _REACH) + _REACH,
        from_furthest.clamp(-_REACH, _REACH) + _REACH + _DISTANCE_TERMS,
        eyes.visits.clamp(max=2).long() + 3 * (positions == 0) + 2 * _DISTANCE_TERMS,
    ]
    # After a long regression, the way back to the furthest word counts as short.
    distance = torch.minimum(from_eyes.abs(), from_furthest.abs() + 3)
    prior = pad(-_DISTANCE_DECAY * (distance / 2).log1p(), (0, 1))
    prior[..., -1] = -_END_DECAY * (state.sizes[:, None] - 1 - eyes.furthest).log1p()

    places = (state.lefts + state.widths / 2)[..., None] / state.widths.new_tensor(_PLACE_SCALES)
    words = torch.cat([0.2 * state.inputs, places.tanh()], dim=-1)
    near, of_near = _near_words(state, eyes)
    return _Format1Features(words, _of_step(state, eyes, durations), near, of_near, terms, prior)


def _of_step(state: ReadingState, eyes: _Format1Eyes, durations: Tensor) -> Tensor:
    """The last saccade, how far the reading has come, and the rate of each kind of saccade so far."""
    here, furthest, place = eyes.here, eyes.furthest, eyes.place
    n_fixations, saccade_counts = eyes.counts[..., 0], eyes.counts[..., 1:]
    last_word = state.sizes[:, None] - 1
    letters = (state.lefts + state.widths).gather(1, last_word)
    duration = (durations.clamp(20, 2000).log() - TYPICAL_LOG_DURATION) * 2
    measures = [
        here < 0,
        (eyes.leap / 8).tanh(),
        (eyes.leap / 24).tanh(),
        1 / (1 + n_fixations / 4),
        1 / (1 + (n_fixations - furthest).clamp(min=0) / 8),
        (n_fixations / (furthest + 4)).clamp(max=3),
        (place / 12).tanh(),
        (place / 40).tanh() * 2,
        (letters / 50).tanh().expand_as(place) * 2,
        ((letters - place) / 12).tanh(),
        ((letters - place) / 36).tanh() * 2,
        ((state.lefts.gather(1, furthest.clamp(min=0)) - place) / 16).tanh() * 2,
        duration.nan_to_num(),
        duration.isnan(),
        (eyes.landing.nan_to_num(0.5) - 0.5) * 3,
        eyes.landing.isnan(),
    ]
    parts = [
        torch.stack([measure.float() for measure in measures], dim=-1),
        3 * saccade_counts / (n_fixations[..., None] + 3),
        one_hot_between(here - eyes.previous, -3, 4),
        one_hot_between(furthest - here, 0, 4),
        one_hot_between(last_word - here, 0, 4),
        one_hot_between(last_word - furthest, 0, 4),
    ]
    return torch.cat([part.float() for part in parts], dim=-1)


def _near_words(state: ReadingState, eyes: _Format1Eyes) -> tuple[Tensor, Tensor]:
    """The positions of the words around the eyes, and their features, which are zeros for a word outside the text."""
    wanted = eyes.here[..., None] + torch.tensor(_NEAR, device=eyes.here.device)
    last_word = state.sizes[:, None, None] - 1
    near = wanted.clamp(min=0).minimum(last_word)
    left, width = take(torch.stack([state.lefts, state.widths], dim=-1), near).unbind(-1)
    to_left = left - eyes.place[..., None]
    to_right = to_left + width
    n_visits = eyes.visits.gather(-1, near)
    columns = [
        torch.ones_like(left),
        (to_left / 6).tanh(),
        (to_right / 6).tanh(),
        (to_left / 16).tanh() * 2,
        (to_right / 16).tanh() * 2,
        n_visits > 0,
        n_visits > 1,
        n_visits > 2,
        near > eyes.furthest[..., None],
        near == eyes.previous[..., None],
        (left / 12).tanh(),
        (left / 40).tanh() * 2,
        near == 0,
        near == last_word,
    ]
    of_places = torch.stack([column.float() for column in columns], dim=-1)
    features = torch.cat([of_places, take(state.inputs, near)], dim=-1)
    return near, features * (near == wanted)[..., None]
