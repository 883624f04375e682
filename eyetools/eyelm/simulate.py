"""Simulated scanpaths. Shapes: B trials that are still being read, N words."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..compute.memory import halving
from ..compute.precision import full_precision
from ..compute.runtime import Advance
from .data import Scanpath, fingerprint
from .heads import Mixture, draw_category
from .network import IMPOSSIBLE, START, FixationBatch, NextFixation, ReadingState, ScanpathNetwork
from .score import target_scores
from .stimuli import Stimulus

# Greedy decoding can circle for ever. It ends because no word may be fixated more often than this.
GREEDY_VISITS = 3
# Sampling ends by itself. This is only a backstop for a network that has hardly been trained.
MOST_FIXATIONS_A_WORD = 20
# Recordings often begin with a stray fixation, left over from the screen before. Simulated readers begin within these.
_FIRST_WORDS = 3
_DRAWS_A_STEP = 5  # for the word, the components of duration and landing, and the places within those
_STEPS_DRAWN = 16  # at a time, since a call for each trial and step would be slow


class PlannedTrial(NamedTuple):
    """One scanpath to simulate. `number` sets it apart from others of that text; `like` names a reader's vector."""

    text_id: str
    number: int
    like: str | None = None


class SimulatedTrial(NamedTuple):
    """A scanpath, with each fixation's expected duration, and its log probability, logit and entropy in nats.

    `chances` sums for each word, over the steps, the probability of four events: a fixation in its first pass, the
    first of those, any fixation, and the first of those.
    """

    path: Scanpath
    expected_durations: np.ndarray
    scores: np.ndarray
    chances: np.ndarray


def plan_trials(texts: Collection[str], numbers: range, imitated: Sequence[str], seed: int) -> list[PlannedTrial]:
    """Every text for each of some numbered readers. Each takes the vector of one of `imitated`, if there are any."""
    random = np.random.default_rng(seed)
    trials = []
    for number in numbers:
        like = imitated[int(random.integers(len(imitated)))] if imitated else None
        trials += [PlannedTrial(text_id, number, like) for text_id in texts]
    return trials


def grouped_by_text(trials: Sequence[SimulatedTrial]) -> dict[str, list[SimulatedTrial]]:
    """The trials of each text, in their order."""
    groups: dict[str, list[SimulatedTrial]] = {}
    for trial in trials:
        groups.setdefault(trial.path.text_id, []).append(trial)
    return groups


def greedy_paths(
    network: ScanpathNetwork, stimuli: Mapping[str, Stimulus], texts: Collection[str]
) -> dict[str, Scanpath]:
    """The scanpath of each text that always takes the likeliest word."""
    trials = generate(network, stimuli, [PlannedTrial(text_id, 0) for text_id in texts], seed=0, greedy=True)
    return {trial.path.text_id: trial.path for trial in trials}


@torch.no_grad()
def generate(
    network: ScanpathNetwork,
    stimuli: Mapping[str, Stimulus],
    planned: Sequence[PlannedTrial],
    seed: int,
    greedy: bool = False,
    advance: Advance | None = None,
    as_scored: bool = False,
) -> list[SimulatedTrial]:
    """Simulate each trial. Its random numbers depend on the seed, its text and its number, not on the other trials.

    A reader reacts to where the eyes landed, if the network can. With `as_scored`, it knows only what the scores of
    real fixations know, so that its own scores mean the same.
    """
    network.eval()
    shows_landings = network.config.reacts_to_landings and not (as_scored or greedy)
    texts = {trial.text_id: stimuli[trial.text_id] for trial in planned}
    network.check_fits(stimuli, [_every_word_once(text_id, len(text)) for text_id, text in texts.items()])
    text_seeds = {text_id: int(fingerprint(stimulus.text), 16) for text_id, stimulus in texts.items()}

    def run(positions: Sequence[int]) -> list[SimulatedTrial]:
        batch = [planned[position] for position in positions]
        readers = network.vectors_of([trial.like for trial in batch])
        generators = [np.random.default_rng([seed, text_seeds[trial.text_id], trial.number]) for trial in batch]
        with full_precision(network.device):
            state = network.begin([texts[trial.text_id] for trial in batch], readers)
            all_rows, all_chances = _read_through(network, state, _Draws(generators), greedy, shows_landings)
        return [
            _as_trial(trial, rows, chances[: len(texts[trial.text_id])])
            for trial, rows, chances in zip(batch, all_rows, all_chances, strict=True)
        ]

    results: dict[int, SimulatedTrial] = {}
    for positions in _batches(network, [len(texts[trial.text_id]) for trial in planned]):
        results.update(zip(positions, halving(run, positions), strict=True))
        if advance:
            advance(len(positions) / len(planned))
    return [results[position] for position in range(len(planned))]


def _every_word_once(text_id: str, n_words: int) -> Scanpath:
    return Scanpath("(simulated)", text_id, np.arange(n_words), np.empty(0), np.empty(0))


def _batches(network: ScanpathNetwork, text_sizes: Sequence[int]) -> Iterator[list[int]]:
    """The positions of trials to simulate together, from the longest texts to the shortest."""
    most_trials, most_words = (2048, 500_000) if network.config.is_compact else (64, 1024)
    waiting = sorted(range(len(text_sizes)), key=lambda position: -text_sizes[position])
    while waiting:
        count = max(1, min(most_trials, most_words // text_sizes[waiting[0]]))
        yield waiting[:count]
        waiting = waiting[count:]


def _as_trial(planned: PlannedTrial, rows: np.ndarray, chances: np.ndarray) -> SimulatedTrial:
    words, durations, landings, expected_durations = rows[:, :4].T
    path = Scanpath(str(planned.number), planned.text_id, words.astype(np.int64), durations, landings)
    return SimulatedTrial(path, expected_durations, rows[:, 4:], chances)


class _Draws:
    """Uniform random numbers for each step, from a generator for each trial."""

    def __init__(self, generators: list[np.random.Generator]) -> None:
        self.generators = generators
        self.drawn = np.zeros((len(generators), _STEPS_DRAWN, _DRAWS_A_STEP), dtype=np.float32)

    def at(self, step: int, trials: Tensor) -> Tensor:
        """B x `_DRAWS_A_STEP`. The steps must be asked for in their order."""
        numbers = trials.tolist()
        if step % _STEPS_DRAWN == 0:
            for trial in numbers:
                self.drawn[trial] = self.generators[trial].random((_STEPS_DRAWN, _DRAWS_A_STEP))
        return torch.from_numpy(self.drawn[numbers, step % _STEPS_DRAWN]).to(trials.device)


@dataclass
class _OpenTrials:
    """The trials of a batch that have not ended, and what their readers have fixated."""

    numbers: Tensor  # B, their positions in the batch
    last: FixationBatch  # B x 1
    visits: Tensor  # B x N
    furthest: Tensor  # B x 1
    in_first_pass: Tensor  # B x 1, whether the last fixation was

    @classmethod
    def at_start(cls, state: ReadingState) -> Self:
        nowhere = torch.full_like(state.sizes, START)[:, None]
        unknown = torch.full_like(nowhere, torch.nan, dtype=torch.float32)
        return cls(
            numbers=torch.arange(len(state.sizes), device=state.sizes.device),
            last=FixationBatch(nowhere, unknown, unknown),
            visits=torch.zeros_like(state.widths),
            furthest=nowhere,
            in_first_pass=torch.zeros_like(nowhere, dtype=torch.bool),
        )

    def events(self) -> Tensor:
        """B x N x 4: which of the events of `SimulatedTrial.chances` a fixation on each word would now be."""
        positions = torch.arange(self.visits.shape[1], device=self.visits.device)
        begins_first_pass = positions > self.furthest
        in_first_pass = begins_first_pass | ((positions == self.last.words) & self.in_first_pass)
        return torch.stack([in_first_pass, begins_first_pass, torch.ones_like(in_first_pass), self.visits == 0], dim=-1)

    def after(self, fixations: FixationBatch, events: Tensor, going_on: Tensor) -> "_OpenTrials":
        """The trials `going_on`, once they have made these fixations."""
        return _OpenTrials(
            numbers=self.numbers[going_on],
            last=fixations.keep(going_on),
            visits=self.visits.scatter_add(1, fixations.words, torch.ones_like(fixations.durations))[going_on],
            furthest=self.furthest.maximum(fixations.words)[going_on],
            in_first_pass=events[..., 0].gather(1, fixations.words)[going_on],
        )


def _read_through(
    network: ScanpathNetwork, state: ReadingState, draws: _Draws, greedy: bool, shows_landings: bool
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each trial's rows of word, duration, landing, expected duration and the three scores; and its `chances`."""
    trials = _OpenTrials.at_start(state)
    chances = state.widths.new_zeros(*state.widths.shape, 4)
    rows: list[Tensor] = []
    trial_of_rows: list[Tensor] = []
    step = 0
    while len(trials.numbers):
        prediction, state = network.read(state, network.as_seen(trials.last, shows_landings))
        logits = allowed = prediction.logits[:, 0]
        if step == 0 and network.config.sees_layout:
            too_far = torch.arange(logits.shape[1], device=logits.device) >= _FIRST_WORDS
            allowed = logits.masked_fill(too_far, IMPOSSIBLE)
        probabilities, events = allowed.softmax(dim=-1), trials.events()
        chances.index_add_(0, trials.numbers, probabilities[:, :-1, None] * events)

        uniform = None if greedy else draws.at(step, trials.numbers)
        targets = _likeliest(allowed, trials.visits) if uniform is None else draw_category(probabilities, uniform[:, 0])
        # A trial that ends here gets a fixation on its last word, which is dropped below.
        words = targets.minimum(state.sizes - 1)[:, None]
        fixations, expected_durations = _fixations_on(
            words, network, state, prediction, trials.last.words, uniform, shows_landings
        )
        row = [words.float(), fixations.durations, fixations.landings, expected_durations]

        going_on = _going_on(network, state, targets, step)
        rows.append(torch.cat([*row, target_scores(logits, targets)], dim=1)[going_on])
        if len(going_on) < len(trials.numbers):
            state = state.keep(going_on)
        trials = trials.after(fixations, events, going_on)
        trial_of_rows.append(trials.numbers)
        step += 1
    return _split_by_trial(torch.cat(rows), torch.cat(trial_of_rows), len(chances)), chances.cpu().numpy()


def _likeliest(logits: Tensor, visits: Tensor) -> Tensor:
    """The likeliest target, of the end and the words that may be fixated again."""
    used_up = torch.nn.functional.pad(visits, (0, 1)) >= GREEDY_VISITS
    return logits.masked_fill(used_up, IMPOSSIBLE).argmax(-1)


def _going_on(network: ScanpathNetwork, state: ReadingState, targets: Tensor, step: int) -> Tensor:
    """The rows of the trials that make another fixation. Every trial makes its first."""
    goes_on = targets < state.sizes
    if step > 0:
        goes_on = goes_on & network.has_room(state) & (step < MOST_FIXATIONS_A_WORD * state.sizes + 50)
    return goes_on.nonzero()[:, 0]


def _fixations_on(
    words: Tensor,
    network: ScanpathNetwork,
    state: ReadingState,
    prediction: NextFixation,
    launches: Tensor,
    uniform: Tensor | None,
    shows_landings: bool,
) -> tuple[FixationBatch, Tensor]:
    """The fixations on the chosen words, and their expected durations.

    Durations and landing positions are drawn, or without random numbers are the typical ones.
    """
    summary = network.heads(network.head_inputs(state, prediction, launches, words))
    widths, landing = state.widths.gather(1, words), network.heads.landing(summary)
    shares = _drawn(landing, None if uniform is None else uniform[:, [2, 4]]).clamp(0, 0.99)
    shown = shares if shows_landings else torch.full_like(shares, torch.nan)
    duration = network.heads.duration(summary, shown, widths)
    durations = _drawn(duration, None if uniform is None else uniform[:, [1, 3]]).exp().clamp(1, 10_000)
    expected, landings = duration.mean_in_ms(), shares * widths
    if not network.config.has_duration:
        durations = expected = torch.full_like(durations, torch.nan)
    if not network.config.has_landing:
        landings = torch.full_like(landings, torch.nan)
    return FixationBatch(words, durations, landings), expected


def _drawn(mixture: Mixture, uniform: Tensor | None) -> Tensor:
    """B x 1: the value that two uniform numbers stand for, or without them the mean."""
    if uniform is None:
        return mixture.mean()
    normal = (2 * uniform[:, 1:] - 1).clamp(-0.9999, 0.9999).erfinv() * 2**0.5
    return mixture.draw(uniform[:, :1], normal)


def _split_by_trial(rows: Tensor, trial_of_rows: Tensor, n_trials: int) -> list[np.ndarray]:
    """The rows of each trial, in the order of their steps."""
    trials = trial_of_rows.cpu().numpy()
    by_trial = rows.cpu().numpy().astype(np.float64)[np.argsort(trials, kind="stable")]
    return np.split(by_trial, np.cumsum(np.bincount(trials, minlength=n_trials))[:-1])
