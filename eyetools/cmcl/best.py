"""The recipe `best`: a few small networks on cues of the word, its place on the screen and an encoder's states.

A sentence to be predicted does not say which of ZuCo's two studies showed it. So each network predicts it under
both, and a classifier of the sentence's mean state weighs the two.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import expit

from ..compute.cache import Arrays
from ..compute.runtime import Runtime
from ..lm import locate
from ..messages import progress
from . import cues, screen
from .data import MEASURES, Words
from .inputs import FeatureSet, Fitted, Inputs, fill_values, filled, sentence_means, with_prefix, without_prefix

DEFAULT_ENCODER = "FacebookAI/roberta-base"
MEMBERS, EPOCHS = 6, 22
_PARTS = 12  # each network leaves out one part of the sentences, on which the intervals are calibrated
_CLASSIFIER_C = 0.005


@dataclass(frozen=True)
class EnsembleSettings:
    """What the networks share.

    Attributes
    ----------
    fill
        The cues in use, each with the value that replaces a missing one.
    line_widths
        For each study, the characters in a line.
    lines, states
        Whether the networks see the cues of lines, and the encoder's states. Only an ablation turns them off.
    """

    fill: dict[str, float]
    line_widths: list[int]
    lines: bool
    states: bool
    members: int
    epochs: int


def prepare(words: Words, features: FeatureSet, runtime: Runtime) -> Inputs:
    """Each word's cues and its state in the encoder."""
    sentences = cues.with_straight_quotes(words.sentences)
    table = cues.word_cues(sentences, locate(features.models["lm"], features.legacy), runtime)
    states = cues.encoder_states(sentences, locate(features.models["bert"], features.legacy), runtime)
    return Inputs(table, states, words.sizes)


def fit(
    inputs: Inputs,
    targets: np.ndarray,
    seed: int,
    without: Sequence[str] = (),
    members: int = MEMBERS,
    epochs: int = EPOCHS,
    line_widths: list[int] | None = None,
) -> Fitted:
    """Train the networks and calibrate their intervals.

    `without` ablates cues, `lines`, `studies` or `states`. Each study's line width is found, unless it is given.
    """
    from .network import TAIL

    fill = fill_values(inputs.table.drop(columns=list(without), errors="ignore"))
    if "studies" in without:
        studies = np.zeros(len(inputs.sizes), dtype=int)
    else:
        studies = screen.find_studies(targets[:, MEASURES.index("fixProp")], inputs.sizes)
    settings = EnsembleSettings(
        fill=fill,
        line_widths=line_widths or _line_widths(inputs, filled(inputs.table, fill), targets, studies),
        lines="lines" not in without,
        states="states" not in without,
        members=members,
        epochs=epochs,
    )

    arrays: Arrays = {}
    relative_errors = []
    for number in progress("networks", range(members), unit="network"):
        is_held = np.arange(len(inputs.sizes)) % _PARTS == number
        is_held_word = is_held.repeat(inputs.sizes)
        member_seed = seed * _PARTS + number
        member = _fit_member(settings, inputs.take(~is_held), targets[~is_held_word], studies[~is_held], member_seed)
        arrays.update(with_prefix(str(number), member))
        median, below, above = _apply_member(settings, member, inputs.take(is_held)).transpose(1, 0, 2)
        error = targets[is_held_word] - median.clip(0, 100)
        relative_errors.append(np.stack([-error / below, error / above], axis=1))

    # The factors by which the intervals must be widened, below and above, to cover held-out words.
    arrays["stretch"] = np.quantile(np.concatenate(relative_errors), 1 - TAIL, axis=0, method="higher").clip(0)
    return Fitted(asdict(settings), arrays)


def apply(fitted: Fitted, inputs: Inputs) -> np.ndarray:
    """Words x 3 x measures: the prediction, and the two ends of its 80% interval."""
    settings = EnsembleSettings(**fitted.settings)
    members = [without_prefix(str(number), fitted.arrays) for number in range(settings.members)]
    outputs = [_apply_member(settings, member, inputs) for member in members]
    median, below, above = np.mean(outputs, axis=0).transpose(1, 0, 2)
    median = median.clip(0, 100)
    stretch_below, stretch_above = fitted.arrays["stretch"]
    return np.stack([median, median - below * stretch_below, median + above * stretch_above], axis=1).clip(0, 100)


def _line_widths(inputs: Inputs, values: np.ndarray, targets: np.ndarray, studies: np.ndarray) -> list[int]:
    """Each study's line width, from what a regression on the cues of a word and its neighbours leaves unexplained."""
    with_neighbours = [np.roll(values, shift, axis=0) for shift in (-1, 0, 1)]
    design = np.column_stack([np.ones(len(values)), *with_neighbours])
    residuals = targets - design @ np.linalg.lstsq(design, targets, rcond=1e-9)[0]
    characters = inputs.table["characters"].to_numpy()
    widths = []
    for study in np.unique(studies):
        sentences = studies == study
        words = sentences.repeat(inputs.sizes)
        widths.append(screen.find_width(characters[words], inputs.sizes[sentences], residuals[words]))
    return widths


def _cues_by_study(settings: EnsembleSettings, inputs: Inputs) -> np.ndarray:
    """Studies x words x cues: each word's own cues, its place on that study's screen, and the study's number."""
    word_cues = filled(inputs.table, settings.fill)
    characters = inputs.table["characters"].to_numpy()
    by_study = []
    for study, width in enumerate(settings.line_widths):
        line_cues = screen.line_cues(characters, inputs.sizes, width, inputs.places)
        if not settings.lines:
            line_cues = np.zeros_like(line_cues)
        by_study.append(np.column_stack([word_cues, line_cues, np.full(len(word_cues), study)]))
    return np.stack(by_study)


def _fit_member(
    settings: EnsembleSettings, inputs: Inputs, targets: np.ndarray, studies: np.ndarray, seed: int
) -> Arrays:
    """One network as it is stored: the scales of its inputs and targets, its parameters, and its classifier."""
    from .network import train_network

    cues_as_shown = _cues_by_study(settings, inputs)[studies.repeat(inputs.sizes), np.arange(len(targets))]
    member = {"cues": _scale(cues_as_shown), "states": _scale(inputs.states), "targets": _scale(targets)}
    states = _standardised(inputs.states, member["states"])
    # The task's score weighs a measure by its SD. The root of that keeps FFD, whose SD is small, from being ignored.
    _, target_deviations, _, _ = member["targets"]
    weights = np.sqrt(target_deviations)
    parameters = train_network(
        cues=_standardised(cues_as_shown, member["cues"]),
        states=states if settings.states else np.zeros_like(states),
        sizes=inputs.sizes,
        targets=_standardised(targets, member["targets"]),
        weights=weights / weights.mean(),
        epochs=settings.epochs,
        seed=seed,
    )
    member.update(with_prefix("network", parameters))
    if studies.any():
        member.update(_fit_classifier(sentence_means(states, inputs.sizes), studies))
    return member


def _fit_classifier(mean_states: np.ndarray, studies: np.ndarray) -> Arrays:
    """A logistic regression of a sentence's study on its mean state."""
    from sklearn.linear_model import LogisticRegression

    scale = _scale(mean_states)
    classifier = LogisticRegression(C=_CLASSIFIER_C, max_iter=1000).fit(_standardised(mean_states, scale), studies)
    return {"means": scale, "slopes": classifier.coef_[0], "intercept": classifier.intercept_}


def _apply_member(settings: EnsembleSettings, member: Arrays, inputs: Inputs) -> np.ndarray:
    """Words x 3 x measures, on the task's scale: the median, and the distances to the two quantiles."""
    from .network import run_network

    parameters = without_prefix("network", member)
    states = _standardised(inputs.states, member["states"])
    network_states = states if settings.states else np.zeros_like(states)
    by_study = [
        run_network(parameters, _standardised(study_cues, member["cues"]), network_states, inputs.sizes)
        for study_cues in _cues_by_study(settings, inputs)
    ]
    output = by_study[0]
    if len(by_study) > 1:
        mean_states = _standardised(sentence_means(states, inputs.sizes), member["means"])
        chance_of_second = expit(mean_states @ member["slopes"] + member["intercept"])
        weight = chance_of_second.repeat(inputs.sizes)[:, None, None]
        output = (1 - weight) * by_study[0] + weight * by_study[1]
    target_means, target_deviations, _, _ = member["targets"]
    output = output * target_deviations
    output[:, 0] += target_means
    return output


def _scale(values: np.ndarray) -> np.ndarray:
    """Four rows: each column's mean, deviation, least and greatest value."""
    deviation = values.std(axis=0)
    deviation = np.where(deviation > 1e-9, deviation, 1)
    return np.stack([values.mean(axis=0), deviation, values.min(axis=0), values.max(axis=0)])


def _standardised(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    # Clipped to the training range, so that an odd word or a very long sentence cannot distort its neighbours.
    mean, deviation, least, greatest = scale
    return (values.clip(least, greatest) - mean) / deviation
