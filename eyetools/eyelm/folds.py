"""Which trials a model learns from, and which are held out. `design.deal` deals every fold."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..design import deal
from ..messages import InputError
from .data import Scanpath

_VALIDATION_ONE_IN = 12
_FEWEST_VALIDATION_FAMILIES = 5


class TrialSplit(NamedTuple):
    """The trials to learn from, and those held out."""

    training: list[Scanpath]
    held_out: list[Scanpath]


def cross_validation(
    paths: Sequence[Scanpath], families: Mapping[str, str], split: str, folds: int
) -> list[TrialSplit]:
    """The training and test trials of each fold. `split` is what a test trial has new: reader, sentence or both.

    Texts are dealt in the order of `families`. With `both`, a trial that shares only its reader or only its text with
    a fold is neither trained nor tested on there.
    """
    folds_of_trials: list[set[int]] = [set() for _ in paths]
    if split != "sentence":
        fold_of_reader = deal((path.reader_id for path in paths), folds, "readers")
        for path, trial_folds in zip(paths, folds_of_trials, strict=True):
            trial_folds.add(fold_of_reader[path.reader_id])
    if split != "reader":
        read = {path.text_id for path in paths}
        labels = [label for key, label in families.items() if key in read]
        fold_of_family = deal(labels, folds, "unrelated texts or items with fixations")
        for path, trial_folds in zip(paths, folds_of_trials, strict=True):
            trial_folds.add(fold_of_family[families[path.text_id]])

    trials = list(zip(paths, folds_of_trials, strict=True))
    splits = []
    for fold in range(folds):
        training = [path for path, trial_folds in trials if fold not in trial_folds]
        test = [path for path, trial_folds in trials if trial_folds == {fold}]
        splits.append(TrialSplit(training, test))
    return splits


def hold_out_validation(paths: Sequence[Scanpath], families: Mapping[str, str]) -> TrialSplit:
    """Training and validation trials. Every twelfth family is held out, or with under five, every twelfth trial."""
    if len(paths) < 2:
        raise InputError(f"Training needs at least 2 trials with fixations on the text, and there are {len(paths)}.")
    groups = [families[path.text_id] for path in paths]
    in_order = sorted(set(groups))
    if len(in_order) < _FEWEST_VALIDATION_FAMILIES:
        groups = in_order = [str(position) for position in range(len(paths))]
    fold_of = deal(in_order, min(_VALIDATION_ONE_IN, len(in_order)), "texts or trials")
    training = [path for path, group in zip(paths, groups, strict=True) if fold_of[group] != 0]
    validation = [path for path, group in zip(paths, groups, strict=True) if fold_of[group] == 0]
    return TrialSplit(training, validation)
