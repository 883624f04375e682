"""The model that finds the line of each fixation of one trial.

A fixation's y is the height of its line, plus a tilt that depends on its place on the screen, plus a drift that
wanders in time, plus noise. The tilt shows in short saccades, whatever their line, and is removed first. A hidden
Markov model over (line, drift) then weighs y against how readers move: along a line, and from its end to the start of
the next. Vertical distances are in line spacings, and horizontal ones in mean word widths.

The constants were chosen on the passages of Carr et al. (2022), on readers 1 to 16 of Vasilev et al. (2021), and on two
readers of OneStop. analyses/drift_accuracy.py measures the result.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import expit

from .screens import ScreenLines

_DRIFTS = np.linspace(-2.1, 2.1, 61, dtype="float32")  # the values that the drift can take
_STEP_SIZES = 0.015 * 1.5 ** np.arange(9)  # how much the drift may change from one fixation to the next
_KNOTS = np.linspace(-0.6, 0.6, 7)  # where the tilt may bend, in widths of the text from its middle
_USUAL_NOISE = 0.07
_SHORT_MS = 80
_MOST_CELLS = 12_000_000  # of one trial's lattice: about 1 GB of memory


class _DriftWalk(NamedTuple):
    """How a tracker drifts: the scale of its steps, their degrees of freedom, and the chance of a leap."""

    scale: float
    freedom: int
    leap_chance: float


# A steady tracker, a jumpy one and a wandering one. Any one of these models sometimes puts several lines in the
# wrong place, so their probabilities are averaged.
_WALKS = (_DriftWalk(1, 6, 1e-4), _DriftWalk(1.2, 3, 1e-3), _DriftWalk(2.5, 8, 5e-4))


class DecodedTrial(NamedTuple):
    """For each fixation: its line, that line's probability, its word, and cues that it is not part of reading.

    Attributes
    ----------
    residual
        How far it is from its line, after the tilt and the drift are removed.
    kink
        How far it is above or below both of its neighbours.
    mid_sweep
        How much it looks like a halt in a return sweep, with a long backward saccade before it and after it.
    excursion
        How many lines it is from the fixations around it.
    brief
        How short it is.
    """

    line: np.ndarray
    probability: np.ndarray
    word_index: np.ndarray
    residual: np.ndarray
    kink: np.ndarray
    mid_sweep: np.ndarray
    excursion: np.ndarray
    brief: np.ndarray


def most_fixations(screen: ScreenLines) -> int:
    """The longest trial on this screen that fits into memory."""
    return _MOST_CELLS // (screen.n_lines * max(screen.n_lines, len(_DRIFTS)))


def lacks_heights(screen: ScreenLines, y: np.ndarray) -> bool:
    """Whether y never changes although there are several lines, as after a horizontal calibration."""
    return screen.n_lines > 1 and len(y) >= 10 and np.ptp(y) == 0


def rows_from_x(screen: ScreenLines, x: np.ndarray) -> np.ndarray:
    """Each fixation's most probable line, counted from 0, by x alone."""
    # To leave y out of the model, give it a single drift and the same likelihood on every line.
    likelihoods = np.ones((len(x), screen.n_lines, 1), "float32")
    drift_steps = [np.ones((1, 1), "float32")] * len(x)
    moves = _moves(screen, x * screen.direction)
    posterior = _posterior(screen, moves, drift_steps, likelihoods, np.ones(1, "float32"))
    return posterior.sum(axis=2).argmax(axis=1)


def decode_trial(screen: ScreenLines, x: np.ndarray, y: np.ndarray, durations: np.ndarray) -> DecodedTrial:
    """Put the fixations of one trial, in time order, on lines and words."""
    along = x * screen.direction
    down = y / screen.spacing
    heights = screen.heights / screen.spacing
    step = np.diff(along) / screen.word_width
    rise = np.diff(down)
    noise = _noise(step, rise)

    # The place on the screen, measured from the middle of the text.
    text_width = screen.ends.max() - screen.starts.min()
    across = ((along - screen.starts.min()) / text_width - 0.5).clip(-0.7, 0.7)
    depth = (down.clip(heights.min(), heights.max()) - heights.mean()) / 10
    untilted = down - _tilt(across, depth, rise, np.abs(step) < 4, noise)
    offsets = untilted[:, None] - heights
    if lacks_heights(screen, y):
        offsets = np.zeros_like(offsets)

    # The drift can change more over a long saccade, since the tilt is known only roughly.
    from_saccade = np.r_[0, (0.1 * np.diff(across)) ** 2 + (0.05 * rise) ** 2]
    step_sizes = np.sqrt((0.25 * noise) ** 2 + from_saccade)
    posterior = _summed_posterior(screen, along, _likelihoods(offsets, durations, noise), step_sizes)

    fixations = np.arange(len(x))
    rows = posterior.sum(axis=2).argmax(axis=1)
    drifts_given_line = posterior[fixations, rows]
    line_weight = drifts_given_line.sum(axis=1)
    offset = offsets[fixations, rows]
    residual = np.abs(offset - drifts_given_line @ _DRIFTS / line_weight)

    offset_changes = np.abs(np.diff(offset))
    smaller_change = np.minimum(np.r_[offset_changes, np.inf], np.r_[np.inf, offset_changes])
    smaller_step_back = -np.maximum(np.r_[step, 0], np.r_[0, step])
    return DecodedTrial(
        line=screen.numbers[rows],
        probability=(line_weight / len(_WALKS)).clip(max=1),
        word_index=_fixated_words(screen, rows, x, y, residual),
        residual=np.sqrt(residual.clip(max=3)),
        kink=np.sqrt(smaller_change.clip(max=3)),
        mid_sweep=(smaller_step_back - 1).clip(0, 3),
        excursion=np.abs(rows - median_filter(rows, 7, mode="mirror")).clip(max=2),
        brief=np.log(200 / np.nan_to_num(durations, nan=200).clip(20, 200)),
    )


def _noise(step: np.ndarray, rise: np.ndarray) -> float:
    """The typical change of y over a short forward saccade, shrunk towards the usual one."""
    changes = np.abs(rise[(step > 0) & (step < 3)])
    typical = np.median(np.r_[changes, _USUAL_NOISE])
    return (len(changes) * typical + 10 * _USUAL_NOISE) / (len(changes) + 10)


def _tilt(across: np.ndarray, depth: np.ndarray, rise: np.ndarray, is_short: np.ndarray, noise: float) -> np.ndarray:
    """The part of y that follows x: a slope, which may change down the page, and a curve.

    It is a robust ridge regression of each short saccade's rise, with each term scaled by its prior SD.
    """

    def terms(across: np.ndarray, depth: np.ndarray) -> np.ndarray:
        bumps = np.exp(-(((across[:, None] - _KNOTS) / 0.2) ** 2))
        return np.column_stack([0.6 * across, 0.7 * across * depth, 0.06 * bumps])

    at_fixations = terms(across, depth)
    within_line = is_short & (np.abs(rise) < 0.6)
    # Both ends of a saccade are taken at the same depth, so that only its move along the line counts.
    at_launch = terms(across[:-1], depth[1:])
    design = (at_fixations[1:] - at_launch)[within_line]
    rise = rise[within_line]
    coefficients = np.zeros(design.shape[1])
    ridge = np.eye(len(coefficients))
    for _ in range(4):
        # A saccade that the last round fitted badly counts for less in this one.
        residuals = rise - design @ coefficients
        weighted = design.T / (1.3 * noise**2 + 0.25 * residuals**2)
        coefficients = np.linalg.solve(weighted @ design + ridge, weighted @ rise)
    return (at_fixations - at_fixations.mean(axis=0)) @ coefficients


def _likelihoods(offsets: np.ndarray, durations: np.ndarray, noise: float) -> np.ndarray:
    """Fixation x line x drift: the density of the fixation's y. That of a short fixation is less precise."""
    errors = offsets.clip(-99, 99).astype("float32")[:, :, None] - _DRIFTS
    jitter = np.maximum(noise * np.where(durations < _SHORT_MS, 2.2, 1.1), 0.04).astype("float32")
    return _student(errors, jitter[:, None, None]) + 0.002 / (1 + errors**2)


def _summed_posterior(
    screen: ScreenLines, along: np.ndarray, likelihoods: np.ndarray, step_sizes: np.ndarray
) -> np.ndarray:
    """The sum of `_posterior` over the kinds of tracker."""
    moves = _moves(screen, along)
    log_ratios = np.log(step_sizes[:, None] / _STEP_SIZES)
    posterior = np.zeros_like(likelihoods)
    for walk in _WALKS:
        by_size = _drift_steps(walk)
        nearest_sizes = np.abs(log_ratios + np.log(walk.scale)).argmin(axis=1)
        drift_steps = [by_size[size] for size in nearest_sizes]
        posterior += _posterior(screen, moves, drift_steps, likelihoods, _student(_DRIFTS, 0.3))
    return posterior


def _fixated_words(
    screen: ScreenLines, rows: np.ndarray, x: np.ndarray, y: np.ndarray, residual: np.ndarray
) -> np.ndarray:
    """The word at each fixation's x on its line, or NaN off the text."""
    words = screen.words
    on_line = words.row == rows[:, None]
    within_width = (words.left <= x[:, None]) & (x[:, None] < words.right)
    within_height = (words.top <= y[:, None]) & (y[:, None] < words.bottom)
    # A fixation that misses its line by a whole spacing is off the text, unless the word's box reaches that far.
    near_line = (residual < 1)[:, None]
    inside = on_line & within_width & (near_line | within_height)
    return np.where(inside.any(axis=1), words.word_index[inside.argmax(axis=1)], np.nan)


def _student(values: np.ndarray, scale: float | np.ndarray) -> np.ndarray:
    """The density of Student's t with 3 degrees of freedom, whose heavy tails allow for outliers."""
    return 0.3676 / scale / (1 + (values / scale) ** 2 / 3) ** 2


@cache
def _drift_steps(walk: _DriftWalk) -> np.ndarray:
    """Step size x drift before x drift: a walk that is drawn slowly to 0, and now and then leaps as the head moves."""
    change = _DRIFTS - 0.993 * _DRIFTS[:, None]
    scaled = change / _STEP_SIZES[:, None, None]
    step = (1 + scaled**2 / walk.freedom) ** (-(walk.freedom + 1) / 2)  # Student's t, up to a constant
    leap = _student(change, 0.5) * _student(_DRIFTS, 0.6)
    by_step = (1 - walk.leap_chance) * step / step.sum(axis=2, keepdims=True)
    by_leap = walk.leap_chance * leap / leap.sum(axis=1, keepdims=True)
    return (by_step + by_leap).astype("float32")


def _moves(screen: ScreenLines, along: np.ndarray) -> np.ndarray:
    """Fixation x state before x state: the probability density of coming to that state at the fixation's x.

    Each line has three states: it is being read, or it is glanced at as the line above, or as the line below.
    Readers often glance at a neighbouring line and come back. They seldom skip a line or read one twice.
    """
    x = along[:, None] / screen.word_width
    starts = screen.starts / screen.word_width
    ends = screen.ends / screen.word_width
    from_start = x - starts
    to_end = ends - x
    step = np.diff(x, axis=0, prepend=x[:1])
    pace = max(1, np.median(np.abs(step)) / 1.1)  # over 1 for a reader who skims
    lines = np.arange(screen.n_lines)

    # Line before x line: which line a saccade goes to.
    lines_down = lines - lines[:, None]
    same_line = lines_down == 0
    next_line = lines_down == 1
    line_after_next = lines_down == 2
    previous_line = lines_down == -1

    # Where on a line each kind of saccade lands.
    anywhere = 1 / (ends - starts + 2)
    after_step = (0.98 * _student(step - 0.7 * pace, 0.8 * pace) + 0.02 * anywhere)[:, None]
    near_start = (0.9 * _student(from_start - pace, 0.8 * pace) + 0.1 * anywhere)[:, None]
    near_end = (0.5 * _student(to_end - 2, 2) + 0.5 * anywhere)[:, None]
    glance = (0.5 * anywhere + 0.5 * _student(step, 1.2))[:, None]

    # A return sweep is likely only from near a line's end, and a regression to the line before only from its start.
    launch_to_end = np.roll(to_end, 1, axis=0)
    launch_from_start = np.roll(from_start, 1, axis=0)
    sweep_chance = 0.003 + 0.7 * expit(2 * (0.8 - launch_to_end / pace))[:, :, None]
    regression_chance = 0.02 * expit(2 * (2 - launch_from_start))[:, :, None] * previous_line
    # Only skimmers, and readers who look back from the last line, often leave a line in its middle and do not return.
    from_last_line = lines[:, None] == lines[-1]
    leaving_chance = np.where(from_last_line, 0.04, min(0.001 * pace**4, 0.04))
    leaving_chance = leaving_chance / np.maximum(np.abs(lines_down), 1) ** 1.5
    # A sweep aims at the next line. Less often it goes to the first line, or misses by one.
    aim = np.select([next_line, lines == 0, same_line | line_after_next], [1, 0.015, 0.005], 0.0015)

    # The kinds of saccade.
    within = (1 - sweep_chance) * same_line * after_step
    sweep = sweep_chance * near_start
    regression = regression_chance * near_end
    # The ways into each state from reading, and back to reading from each glance.
    read = within + sweep * aim + glance * leaving_chance * ~same_line
    above = regression + 0.01 * glance * previous_line
    below = 0.01 * glance * next_line
    from_above = (0.25 * glance + sweep) * next_line + 0.3 * sweep * line_after_next
    from_below = 0.25 * glance * previous_line + regression + 0.3 * sweep * same_line
    # Rows are the state before and columns the state after: reading, a glance above, and a glance below.
    # A glance goes on, or ends with a return, or now and then becomes the reading of that line.
    moves = np.block(
        [
            [read, above, below],
            [0.02 * read + from_above, 0.75 * within + 0.01 * above, 0.01 * below],
            [0.01 * read + from_below, 0.01 * above, 0.75 * within + 0.01 * below],
        ]
    ).astype("float32")
    # A trial nearly always starts by reading the first line.
    moves[0] = np.r_[1, 0.003 / lines[1:], np.zeros(2 * len(lines))]
    # In every state, a fixation is unlikely to lie beyond the ends of its line.
    within_line_ends = 0.01 + expit(3 * np.minimum(from_start + 1, to_end + 1))
    moves *= np.tile(within_line_ends, 3)[:, None]
    return moves


def _posterior(
    screen: ScreenLines,
    moves: np.ndarray,
    drift_steps: Sequence[np.ndarray],
    likelihoods: np.ndarray,
    first_drift: np.ndarray,
) -> np.ndarray:
    """Fixation x line x drift: the probabilities given the whole trial, by the forward-backward algorithm.

    The state also says whether the last line has been reached, since few trials end without it, unless that
    line is only a word or two.
    """
    n_fixations, n_states = moves.shape[:2]
    last_line = screen.n_lines - 1
    likelihoods = np.tile(likelihoods, (1, 3, 1))
    # Fixation x whether the last line was reached x state x drift.
    lattice = np.empty((n_fixations, 2, n_states, len(first_drift)), "float32")
    floor = 1e-18  # it keeps products within float32's range

    forward = np.zeros_like(lattice[0])
    forward[0, 0] = first_drift
    for n in range(n_fixations):
        forward = moves[n].T @ forward @ drift_steps[n] * likelihoods[n]
        # Whatever comes to read the last line has now reached it.
        forward[1, last_line] += forward[0, last_line]
        forward[0, last_line] = 0
        forward = forward / forward.sum() + floor
        lattice[n] = forward

    backward = np.ones_like(forward)
    words_on_last_line = (screen.ends[-1] - screen.starts[-1]) / screen.word_width
    backward[0] = 0.003 + np.exp(-words_on_last_line)  # the chance of ending without having reached the last line
    for n in reversed(range(n_fixations)):
        lattice[n] *= backward
        backward[0, last_line] = backward[1, last_line]
        backward = moves[n] @ (backward * likelihoods[n]) @ drift_steps[n].T
        backward = backward / backward.max() + floor

    # Sum over whether the last line was reached, and over each line's three states.
    posterior = lattice.reshape(n_fixations, 2 * 3, screen.n_lines, -1).sum(axis=1)
    return posterior / posterior.sum(axis=(1, 2), keepdims=True)
