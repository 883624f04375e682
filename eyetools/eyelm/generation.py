"""Simulated scanpaths."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..runtime import Advance
from .network import IMPOSSIBLE, START, Fixations, Network, Outlook, State, pick
from .scanpaths import Scanpath
from .scoring import step_scores
from .stimuli import Stimulus, fingerprint

# Greedy decoding can circle for ever. It ends because no word may be fixated more often than this.
GREEDY_VISITS = 3
# Sampling ends by itself. This is only a backstop for a network that has hardly been trained.
MOST_FIXATIONS_A_WORD = 20
_STEPS_DRAWN = 16  # at a time, since a call for each trial and step would be slow
_DRAWS = 5  # random numbers a step: the word, then two each for duration and landing


class Request(NamedTuple):
    """One scanpath to simulate. `number` sets it apart from others of that text; `like` names a reader's vector."""

    text_id: str
    number: int
    like: str | None = None


class Simulated(NamedTuple):
    """A scanpath, with each fixation's log probability, logit and entropy in nats."""

    path: Scanpath
    scores: np.ndarray


@torch.no_grad()
def generate(
    network: Network,
    stimuli: Mapping[str, Stimulus],
    requests: Sequence[Request],
    seed: int,
    greedy: bool = False,
    advance: Advance | None = None,
) -> list[Simulated]:
    """Simulate each request. Its random numbers depend on the seed, its text and its number, not on the others."""
    network.eval()
    nothing = np.empty(0, dtype=np.int64)
    texts = dict.fromkeys(request.text_id for request in requests)
    network.check_fits(
        dict(stimuli),
        [Scanpath("(simulated)", text, np.arange(len(stimuli[text])), nothing, nothing) for text in texts],
    )
    entropy = {text: int(fingerprint(stimuli[text].text), 16) for text in texts}
    most_trials, most_words = (2048, 500_000) if network.config.mode == "compact" else (64, 1024)
    waiting = sorted(range(len(requests)), key=lambda n: -len(stimuli[requests[n].text_id]))
    results: dict[int, Simulated] = {}
    while waiting:
        count = max(1, min(most_trials, most_words // len(stimuli[requests[waiting[0]].text_id])))
        positions, waiting = waiting[:count], waiting[count:]
        batch = [requests[position] for position in positions]
        state = network.begin([stimuli[one.text_id] for one in batch], network.vectors_of([one.like for one in batch]))
        streams = [np.random.default_rng([seed, entropy[one.text_id], one.number]) for one in batch]
        for position, one, rows in zip(positions, batch, _read_through(network, state, streams, greedy), strict=True):
            path = Scanpath(str(one.number), one.text_id, rows[:, 0].astype(np.int64), rows[:, 1], rows[:, 2])
            results[position] = Simulated(path, rows[:, 3:])
        if advance:
            advance(len(batch) / len(requests))
    return [results[position] for position in range(len(requests))]


def _read_through(network: Network, state: State, streams: list[np.random.Generator], greedy: bool) -> list[np.ndarray]:
    """For each trial, a row per fixation: word, duration, landing and the three scores."""
    reading = torch.arange(len(streams), device=network.device)
    visits = torch.zeros_like(state.widths)
    unknown = torch.full((len(streams), 1), torch.nan, device=network.device)
    last = Fixations(torch.full_like(unknown, START, dtype=torch.long), unknown, unknown)
    owners: list[Tensor] = []
    rows: list[Tensor] = []
    while len(reading):
        if len(rows) % _STEPS_DRAWN == 0:
            draws = np.zeros((len(streams), _STEPS_DRAWN, _DRAWS), dtype=np.float32)
            for trial in reading.tolist():
                draws[trial] = streams[trial].random((_STEPS_DRAWN, _DRAWS))
        uniform = torch.from_numpy(draws[:, len(rows) % _STEPS_DRAWN][reading.tolist()]).to(network.device)
        outlook, state = network.read(state, last)
        logits = outlook.logits[:, 0]
        if greedy:
            words = logits.masked_fill(torch.nn.functional.pad(visits, (0, 1)) >= GREEDY_VISITS, IMPOSSIBLE).argmax(-1)
        else:
            words = pick(logits.softmax(dim=-1), uniform[:, 0])
        allowed = network.has_room(state) & (len(rows) < MOST_FIXATIONS_A_WORD * state.sizes + 50)
        going = ((words < state.sizes) & (allowed | (not rows))).nonzero()[:, 0]
        fixated = _complete(
            network, state, outlook, last.words, words.minimum(state.sizes - 1), None if greedy else uniform
        )
        owners.append(reading[going])
        rows.append(torch.cat([*(part.float() for part in fixated), step_scores(logits, words)], dim=1)[going])
        visits = visits.scatter_add(1, fixated.words, torch.ones_like(fixated.durations))[going]
        last = Fixations(*(part[going] for part in fixated))
        if len(going) < len(reading):
            reading, state = reading[going], state.keep(going)
    owner = torch.cat(owners).cpu().numpy()
    in_order = torch.cat(rows).cpu().numpy().astype(np.float64)[np.argsort(owner, kind="stable")]
    return np.split(in_order, np.cumsum(np.bincount(owner, minlength=len(streams)))[:-1])


def _complete(
    network: Network, state: State, outlook: Outlook, launches: Tensor, words: Tensor, uniform: Tensor | None
) -> Fixations:
    """Give the chosen words a duration and a landing position: drawn, or without random numbers the typical ones."""
    words = words[:, None]
    heads = network.fixation_heads(state, outlook, launches, words)
    if uniform is None:
        log_duration, share = (head.mean() for head in heads)
    else:
        normal = (2 * uniform[:, 3:] - 1).clamp(-0.9999, 0.9999).erfinv() * 2**0.5
        log_duration, share = (head.draw(uniform[:, [1 + n]], normal[:, [n]]) for n, head in enumerate(heads))
    durations = log_duration.exp().clamp(1, 10_000) * (1 if network.config.has_duration else torch.nan)
    landings = share.clamp(0, 0.99) * state.widths.gather(1, words) * (1 if network.config.has_landing else torch.nan)
    return Fixations(words, durations, landings)
