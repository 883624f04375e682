"""What the compact network sees at each fixation. Nothing here is learnt, and nothing looks at a later fixation.

The order and the scale of every feature are part of the stored weights.

Shapes: B trials, T steps, N words, K likely targets.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from .heads import TYPICAL_LOG_DURATION, landing_features
from .network import START, FixationBatch, ReadingState, one_hot_between, take

# The likely targets lie around the eyes, at the start of the next line, and at three places where reading may resume.
# These are their offsets in words from each such anchor.
_NEAR = range(-3, 6)
_NEXT_LINE = range(3)
_RESUMED = range(2)
N_TARGETS = len(_NEAR) + len(_NEXT_LINE) + 3 * len(_RESUMED)
N_LAYOUT_FEATURES = 17
N_TARGET_FEATURES = 14
N_STEP_FEATURES = 87
N_COUNTS = 9
N_RECENT = 7  # fixations
_SHORT_SACCADE = 5  # in words
_USUAL_SACCADE = 9  # in letters

# Distances share a learnt term within these bins: in words, in letters along a line, and in fixations.
_WORD_BINS = (1, 2, 3, 4, 5, 6, 7, 9, 12, 16, 23, 36)
_LETTER_BINS = (4, 10, 20, 40)
_AGE_BINS = (1, 2, 3, 4, 6, 10, 20, 50)
_N_WORD_BINS = 2 * len(_WORD_BINS) + 1
_N_LETTER_BINS = 2 * len(_LETTER_BINS) + 1
# The number of values in each of `StepFeatures.bins`.
BIN_COUNTS = (
    _N_WORD_BINS,
    _N_WORD_BINS,
    5 * _N_LETTER_BINS + 1,  # five lines around the eyes, and one bin for unknown lines
    2 * (len(_AGE_BINS) + 2),  # each age or never, for words fixated at most once and for the others
)
# Scores fall with distance by these powers whatever is learnt, or a long text's many far words would outweigh the near.
_DISTANCE_DECAY = 2.0
_END_DECAY = 2.0


@dataclass
class CompactState(ReadingState):
    """The texts as they lie on the screen, and a summary of the fixations so far."""

    keys: Tensor  # B x N x members x word size
    last_word: Tensor  # B, as in `Stimulus`
    has_lines: Tensor  # B
    lines: Tensor  # B x N, from 0; a text whose lines are unknown is one long line
    edges: Tensor  # B x N x 2, of each word's area, in letters from the start of its line
    next_line: Tensor  # B x N, the first word of the next line, or N
    memory: Tensor  # B x members x 2 x state size
    visits: Tensor  # B x N
    visited_at: Tensor  # B x N, the number of the latest fixation on each word, or 0
    recent: Tensor  # B x N_RECENT, the words fixated last, in their order
    last_column: Tensor  # B, in letters
    reached: Tensor  # B, the furthest word that was read
    counts: Tensor  # B x N_COUNTS, as in `_Visits`


class TextLayout(NamedTuple):
    """Where the words lie on the screen."""

    edges: Tensor  # as in `CompactState`
    next_line: Tensor  # as in `CompactState`
    features: Tensor  # B x N x N_LAYOUT_FEATURES


class StepFeatures(NamedTuple):
    """The text as seen from each of T fixations."""

    step: Tensor  # B x T x N_STEP_FEATURES
    targets: Tensor  # B x T x K, their positions
    of_targets: Tensor  # B x T x K x N_TARGET_FEATURES; the first is that the word exists
    bins: list[Tensor]  # each B x T x N
    prior: Tensor  # B x T x (N + 1)
    of_landing: Tensor  # B x T x N_LANDING_FEATURES
    from_centre: Tensor  # B x T, of the fixated word, as a share of its area; 0 if that is not known


class _Eyes(NamedTuple):
    """B x T: where the eyes are at each fixation, and how they came there. Words count from 0."""

    here: Tensor  # the fixated word, or START
    word: Tensor  # the same with 0 for START, to index with
    previous: Tensor
    jump: Tensor  # the saccade to here, in words
    jump_before: Tensor
    reached: Tensor  # the furthest word that was read
    furthest: Tensor  # `reached`, or the fixated word if that lies a short saccade further
    furthest_recent: Tensor  # of the last few fixations, which differs from `furthest` in rereading
    landing: Tensor  # as a share of the word's area; it may be missing
    column: Tensor  # in letters from the start of the line
    leap: Tensor  # the saccade to here, in letters along the line
    line: Tensor
    line_change: Tensor


class _Visits(NamedTuple):
    """What has been fixated, up to and including each fixation."""

    of_words: Tensor  # B x T x N, the number of fixations
    of_fixated: Tensor  # B x T, the same for the fixated word
    is_return: Tensor  # B x T, whether the eyes came back to a word that they had left
    latest: Tensor  # B x T x N, the number of the latest fixation on each word, or 0
    ages: Tensor  # B x T x N, the fixations since then
    counts: Tensor  # B x T x N_COUNTS: fixations, six kinds of saccade, forward saccades, and the letters of those


def text_layout(lines: Tensor, widths: Tensor, sizes: Tensor, last_word: Tensor, has_lines: Tensor) -> TextLayout:
    """Each word's place in its text and on its line, from B x N sorted line numbers and widths."""
    line_start = torch.searchsorted(lines, lines)
    next_line = torch.searchsorted(lines, lines, right=True)
    ends = widths.cumsum(dim=1)  # in letters from the start of the text
    rights = ends - (ends - widths).gather(1, line_start)
    lefts = rights - widths
    to_line_end = ends.gather(1, next_line - 1) - ends
    to_text_end = (ends.gather(1, last_word[:, None]) - ends).clamp(min=0)
    positions = torch.arange(lines.shape[1], device=lines.device)
    in_text = [
        positions == 0,
        positions == last_word[:, None],
        (ends / 12).tanh(),
        (ends / 50).tanh() * 2,
        (to_text_end / 12).tanh(),
        (to_text_end / 50).tanh() * 2,
    ]
    on_line = [
        torch.ones_like(ends),
        positions == line_start,
        positions == line_start + 1,
        positions == next_line - 1,
        (lefts / 10).tanh(),
        (lefts / 50).tanh() * 2,
        (to_line_end / 8).tanh(),
        (to_line_end / 30).tanh() * 2,
        lines == 0,
        next_line >= sizes[:, None],
        ((rights + to_line_end) / 80).tanh() * 2,
    ]
    features = torch.cat([_stack(in_text), _stack(on_line) * has_lines[:, None, None]], dim=-1)
    return TextLayout(torch.stack([lefts, rights], dim=-1), next_line, features)


def step_features(state: CompactState, fixations: FixationBatch) -> tuple[StepFeatures, CompactState]:
    """The features at each fixation, and the state after the last."""
    eyes = _follow_eyes(state, fixations)
    visits = _count_visits(state, eyes)
    positions = torch.arange(state.lines.shape[1], device=eyes.here.device)
    from_eyes = positions - eyes.here[..., None]
    from_furthest = positions - eyes.furthest[..., None]
    targets, of_targets = _likely_targets(state, eyes, visits)
    features = StepFeatures(
        step=_of_step(state, eyes, visits, fixations.durations),
        targets=targets,
        of_targets=of_targets,
        bins=[
            _binned(from_eyes, _WORD_BINS),
            _binned(from_furthest, _WORD_BINS),
            _screen_bins(state, eyes),
            _recency_bins(visits),
        ],
        prior=_prior(state, eyes, from_eyes, from_furthest),
        of_landing=landing_features(eyes.landing, state.widths.gather(1, eyes.word)),
        from_centre=eyes.landing.nan_to_num(0.5) - 0.5,
    )
    after = replace(
        state,
        visits=visits.of_words[:, -1],
        visited_at=visits.latest[:, -1],
        recent=torch.cat([state.recent, eyes.here], dim=1)[:, -N_RECENT:],
        last_column=eyes.column[:, -1],
        reached=eyes.reached[:, -1],
        counts=visits.counts[:, -1],
    )
    return features, after


def _follow_eyes(state: CompactState, fixations: FixationBatch) -> _Eyes:
    here = fixations.words.clamp(min=START)
    word = here.clamp(min=0)
    trail = torch.cat([state.recent, here], dim=1)
    previous = trail[:, N_RECENT - 1 : -1]
    jump = here - previous
    jump_before = previous - trail[:, N_RECENT - 2 : -2]

    # A stray fixation far ahead does not count as reading: a word is reached by two short saccades in a row.
    is_reading = _is_short(jump) & _is_short(jump_before)
    reached = torch.where(is_reading, here, START).cummax(dim=1).values.maximum(state.reached[:, None])

    landing = (fixations.landings / state.widths.gather(1, word)).clamp(-0.5, 1.5)
    left, right = take(state.edges, word).unbind(-1)
    column = torch.lerp(left, right, landing.nan_to_num(0.5)) * (here >= 0)
    previous_column = torch.cat([state.last_column[:, None], column[:, :-1]], dim=1)
    line = state.lines.gather(1, word)
    return _Eyes(
        here=here,
        word=word,
        previous=previous,
        jump=jump,
        jump_before=jump_before,
        reached=reached,
        furthest=torch.where(here - reached <= _SHORT_SACCADE, here.maximum(reached), reached),
        furthest_recent=trail.unfold(1, N_RECENT + 1, 1).amax(dim=-1),
        landing=landing,
        column=column,
        leap=column - previous_column,
        line=line,
        line_change=line - state.lines.gather(1, previous.clamp(min=0)),
    )


def _is_short(jump: Tensor) -> Tensor:
    return jump.abs() <= _SHORT_SACCADE


def _count_visits(state: CompactState, eyes: _Eyes) -> _Visits:
    positions = torch.arange(state.lines.shape[1], device=eyes.here.device)
    is_fixated = eyes.here[..., None] == positions
    of_words = state.visits[:, None] + is_fixated.cumsum(dim=1, dtype=torch.int32)
    of_fixated = of_words.gather(-1, eyes.word[..., None])[..., 0]
    is_return = (of_fixated > 1) & (eyes.jump != 0)

    has_started, is_short = eyes.here >= 0, _is_short(eyes.jump)
    is_forward = (eyes.jump > 0) & is_short & (eyes.line_change == 0) & (eyes.previous >= 0)
    events = [
        has_started,
        eyes.jump < 0,
        has_started & (eyes.jump == 0),
        eyes.jump > 1,
        eyes.jump > 2,
        ~is_short,
        is_return,
        is_forward,
        is_forward * eyes.leap,
    ]
    counts = state.counts[:, None] + _stack(events).cumsum(dim=1)
    now = counts[..., 0].int()[..., None]
    latest = (is_fixated * now).cummax(dim=1).values.maximum(state.visited_at[:, None])
    return _Visits(of_words, of_fixated, is_return, latest, now - latest, counts)


def _screen_bins(state: CompactState, eyes: _Eyes) -> Tensor:
    """Where each word lies from the eyes, in lines and in letters. The bin is 0 where the lines are unknown."""
    across = (state.edges.mean(dim=-1)[:, None] - eyes.column[..., None]).long()
    down = (state.lines[:, None] - eyes.line[..., None]).clamp(-2, 2) + 2
    bins = 1 + down * _N_LETTER_BINS + _binned(across, _LETTER_BINS)
    return bins * state.has_lines[:, None, None]


def _recency_bins(visits: _Visits) -> Tensor:
    """How long ago each word was fixated, if ever, and whether that was more than once."""
    age = _binned(visits.ages.long(), _AGE_BINS) - len(_AGE_BINS) + 1  # from 1, since no age is negative
    recency = age * (visits.of_words > 0)
    return 2 * recency + (visits.of_words > 1)


def _prior(state: CompactState, eyes: _Eyes, from_eyes: Tensor, from_furthest: Tensor) -> Tensor:
    """The fixed part of the score of each word and of the end."""
    # After a long regression, the way back to the furthest word counts as short.
    distance = torch.minimum(from_eyes.abs(), from_furthest.abs() + 3)
    words_left = (state.last_word[:, None] - eyes.furthest.maximum(eyes.here)).clamp(min=0)
    of_words = -_DISTANCE_DECAY * (distance / 2).log1p()
    of_end = -_END_DECAY * words_left.log1p()
    return torch.cat([of_words, of_end[..., None]], dim=-1)


def _likely_targets(state: CompactState, eyes: _Eyes, visits: _Visits) -> tuple[Tensor, Tensor]:
    """The positions of the likely targets, and their features, which are zeros for a target outside the text."""
    anchors = [
        (eyes.here, _NEAR),
        (state.next_line.gather(1, eyes.word), _NEXT_LINE),
        (eyes.furthest, _RESUMED),
        (eyes.previous, _RESUMED),
        (eyes.furthest_recent, _RESUMED),
    ]
    wanted = torch.cat([anchor[..., None] + eyes.here.new_tensor(offsets) for anchor, offsets in anchors], dim=-1)
    targets = wanted.clamp(min=0).minimum(state.sizes[:, None, None] - 1)
    to_left, to_right = (take(state.edges, targets) - eyes.column[..., None, None]).unbind(-1)
    target_lines = state.lines.gather(1, targets.flatten(1)).view_as(targets)
    n_visits, ages = visits.of_words.gather(-1, targets), visits.ages.gather(-1, targets)
    was_fixated = n_visits > 0
    features = [
        torch.ones_like(to_left),
        (to_left / 6).tanh(),
        (to_right / 6).tanh(),
        (to_left / 18).tanh() * 2,
        (to_right / 18).tanh() * 2,
        target_lines > eyes.line[..., None],
        target_lines < eyes.line[..., None],
        was_fixated,
        n_visits > 1,
        was_fixated * 3 / (ages + 2),
        targets > eyes.furthest[..., None],
        targets == eyes.previous[..., None],
        targets > eyes.furthest_recent[..., None],
        was_fixated & (ages <= N_RECENT),
    ]
    return targets, _stack(features) * (targets == wanted)[..., None]


def _of_step(state: CompactState, eyes: _Eyes, visits: _Visits, durations: Tensor) -> Tensor:
    """The last saccades, how far and how fast the reading has come, and the reader's style so far."""
    here, furthest, last_word = eyes.here, eyes.furthest, state.last_word[:, None]
    n_fixations, saccade_counts = visits.counts[..., 0], visits.counts[..., 1:-2]
    n_forward, forward_letters = visits.counts[..., -2], visits.counts[..., -1]
    extra_letters = forward_letters - _USUAL_SACCADE * n_forward
    letters_read = state.lefts.gather(1, furthest.clamp(min=0))
    duration = (durations.clamp(20, 2000).log() - TYPICAL_LOG_DURATION) * 2
    measures = [
        here < 0,
        (eyes.leap / 8).tanh(),
        (eyes.leap / 24).tanh(),
        (eyes.jump / 12).tanh() * 2,
        ((furthest - here) / 12).tanh() * 2,
        eyes.line_change > 0,
        eyes.line_change < 0,
        visits.is_return,
        1 / (1 + n_fixations / 4),
        1 / (1 + n_fixations / 30),
        1 / (1 + (n_fixations - furthest).clamp(min=0) / 8),
        ((n_fixations + 4) / (furthest + 5)).log().clamp(-2, 2),
        ((n_fixations + 4) / (letters_read / 6 + 4)).log().clamp(-2, 2),
        (n_fixations / (last_word + 4)).clamp(max=4),
        ((last_word - furthest) / 12).tanh(),
        (last_word / 20).tanh().expand_as(n_fixations) * 2,
        extra_letters / (n_forward + 3) / 2,
        extra_letters / (n_forward + 20),
        duration.nan_to_num(),
        duration.isnan(),
        (eyes.landing.nan_to_num(0.5) - 0.5) * 3,
        eyes.landing.isnan(),
    ]
    parts = [
        _stack(measures),
        # The rate of each kind of saccade, estimated once quickly and once cautiously.
        4 * saccade_counts / (n_fixations[..., None] + 4),
        8 * saccade_counts / (n_fixations[..., None] + 30),
        one_hot_between(eyes.jump, -6, 6),
        one_hot_between(eyes.jump_before, -4, 4),
        one_hot_between(furthest - here, -1, 6),
        one_hot_between(eyes.furthest_recent - here, 0, 4),
        one_hot_between(last_word - here, 0, 5),
        one_hot_between(last_word - furthest, 0, 5),
        one_hot_between(visits.of_fixated.long(), 0, 5),
    ]
    return torch.cat([part.float() for part in parts], dim=-1)


def _binned(distances: Tensor, edges: tuple[int, ...]) -> Tensor:
    """The bin of each whole distance, from 0. The bins are mirrored for negative distances."""
    limit = edges[-1]
    possible = torch.arange(-limit, limit + 1, device=distances.device)
    bin_of = possible.sign() * torch.bucketize(possible.abs(), possible.new_tensor(edges), right=True) + len(edges)
    places = distances.clamp(-limit, limit) + limit
    return bin_of.index_select(0, places.flatten()).view_as(places)  # Tensor.take has no kernel for MPS


def _stack(features: list[Tensor]) -> Tensor:
    """Features of shapes that broadcast together, as floats along a new last axis."""
    shape = torch.broadcast_shapes(*(feature.shape for feature in features))
    return torch.stack([feature.float().expand(shape) for feature in features]).movedim(0, -1)
