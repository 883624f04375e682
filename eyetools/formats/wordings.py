"""Recovering whole texts from trials that each have rows for only some of their words.

A wording maps positions to words. It has gaps where rows are missing. Two wordings agree if they share a position, and
have the same word at every position that they share.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from ..corpus import constant_within
from ..grouping import groups_by
from ..messages import InputError, note, spell
from .prose import ends_sentence
from .table import use_column

Wording = dict[int, str]
MISSING_WORD = "(missing)"


def wordings_of(rows: pd.DataFrame, trials: np.ndarray) -> list[Wording]:
    """The words that each trial has rows for."""
    wordings: list[Wording] = [{} for _ in range(trials.max() + 1)]
    for trial, position, word in zip(trials.tolist(), rows["position"].tolist(), rows["word"].tolist(), strict=True):
        if word:
            wordings[trial][position] = word
    return wordings


def frozen(wording: Wording) -> tuple[tuple[int, str], ...]:
    """A wording in order of position, and in a form that can be a key."""
    return tuple(sorted(wording.items()))


def least_length(wording: Wording) -> int:
    """How many words the text has at least.

    Rows that begin late were cut to a target. If they then end no sentence, at least one more word follows. But a text
    that lacks only its first word was not cut: self-paced reading often has no time for that word.

    >>> least_length({3: "darned"}), least_length({3: "slept."}), least_length({2: "owls", 3: "hunt"})
    (4, 3, 3)
    """
    first, last = min(wording), max(wording)
    was_cut = first > 2 or first == last == 2
    return last + 1 if was_cut and not ends_sentence(wording[last]) else last


def completed(wordings: list[Wording], groups: Sequence[object], variables: pd.DataFrame, label: str) -> list[Wording]:
    """Each trial's text, with its gaps filled from the other trials of its group, such as its item.

    A group may have several versions of a text. A trial that lacks the very words in which they differ fits more than
    one. It then takes the version whose trials have the same `variables`, or else only the words that all have.
    """
    versions, fitting = _fitting_versions(wordings, groups)
    texts = [versions[numbers[0]] for numbers in fitting]
    ambiguous = [trial for trial, numbers in enumerate(fitting) if len(numbers) > 1]
    if not ambiguous:
        return texts

    version_of_trial = {trial: numbers[0] for trial, numbers in enumerate(fitting) if len(numbers) == 1}
    conditions = _conditions(variables, version_of_trial)
    condition_of_version = {version: conditions[trial] for trial, version in version_of_trial.items()}
    n_unresolved = 0
    for trial in ambiguous:
        in_condition = [version for version in fitting[trial] if condition_of_version.get(version) == conditions[trial]]
        candidates = [versions[version] for version in in_condition or fitting[trial]]
        texts[trial] = _shared_words(candidates) | wordings[trial]
        if len(candidates) > 1:
            n_unresolved += 1
    if n_unresolved:
        note(
            f"{label}: {n_unresolved:,} trial(s) lack the words that tell the versions of their text apart. "
            f"If other columns do, name them, as in {use_column('text_id', 'item+condition')}."
        )
    return texts


def _fitting_versions(wordings: list[Wording], groups: Iterable[object]) -> tuple[list[Wording], list[list[int]]]:
    """The versions of all the groups' texts, and for each trial the numbers of those that agree with it."""
    trials_of_group: dict[object, list[int]] = defaultdict(list)
    for trial, group in enumerate(groups):
        trials_of_group[group].append(trial)
    keys = [frozen(wording) for wording in wordings]
    versions: list[Wording] = []
    fitting: list[list[int]] = [[] for _ in wordings]
    for trials in trials_of_group.values():
        # Most trials of a group have the same wording, so each distinct one is compared only once.
        distinct = dict.fromkeys(keys[trial] for trial in trials)
        fullest_first = {key: dict(key) for key in sorted(distinct, key=len, reverse=True)}
        first_number = len(versions)
        versions += _versions(list(fullest_first.values()))
        numbers = range(first_number, len(versions))
        fitting_of_key = {}
        for key, wording in fullest_first.items():
            fitting_of_key[key] = [number for number in numbers if _agree(wording, versions[number])]
        for trial in trials:
            fitting[trial] = fitting_of_key[keys[trial]]
    return versions, fitting


def _versions(wordings: list[Wording]) -> list[Wording]:
    """The texts behind wordings with gaps, of which the fullest come first."""
    versions: list[Wording] = []
    _add_new_versions(versions, wordings)
    # Only now that the versions are known can a wording be seen to fit just one, and fill its gaps.
    for wording in wordings:
        fitting = [version for version in versions if _agree(wording, version)]
        if not fitting:
            versions.append(dict(wording))
        elif len(fitting) == 1:
            fitting[0].update(wording)
    # A wording that fitted several versions may fit none, now that their gaps are filled.
    _add_new_versions(versions, wordings)
    return versions


def _add_new_versions(versions: list[Wording], wordings: list[Wording]) -> None:
    for wording in wordings:
        if not any(_agree(wording, version) for version in versions):
            versions.append(dict(wording))


def _agree(first: Wording, second: Wording) -> bool:
    no_word_differs = all(second.get(position, word) == word for position, word in first.items())
    return no_word_differs and not first.keys().isdisjoint(second)


def _conditions(variables: pd.DataFrame, version_of_trial: dict[int, int]) -> np.ndarray:
    """A number for each trial's values of those variables that are the same in all known trials of a version."""
    known = variables.iloc[list(version_of_trial)]
    versions = pd.factorize(np.array(list(version_of_trial.values()), dtype="int64"))[0]
    n_versions = len(set(version_of_trial.values()))
    # With only a trial or two for each version, any variable would seem to go with it.
    if len(known) <= 2 * n_versions:
        return np.zeros(len(variables), dtype="int64")
    return groups_by(variables, [name for name in known if constant_within(known[name], versions)])


def _shared_words(versions: list[Wording]) -> Wording:
    shared = {}
    for position, word in versions[0].items():
        if all(version.get(position) == word for version in versions):
            shared[position] = word
    return shared


def among_texts(
    wordings: list[Wording], names: pd.DataFrame, texts: Mapping[str, Sequence[str]], label: str
) -> list[str]:
    """The id of the one text that has each trial's words. Of several, one of the trial's `names` must pick it."""
    texts_with_word: dict[tuple[int, str], set[str]] = defaultdict(set)
    for text_id, words in texts.items():
        for position, word in enumerate(words, 1):
            texts_with_word[position, word].add(text_id)
    text_ids = []
    for wording, trial_names in zip(wordings, names.to_numpy().tolist(), strict=True):
        fitting = set.intersection(*(texts_with_word[position, word] for position, word in wording.items()))
        fitting = fitting.intersection(trial_names) or fitting
        # Several ids may have the very same words, and then any will do.
        if len({tuple(texts[text_id]) for text_id in fitting}) != 1:
            raise _no_one_text(wording, bool(fitting), label)
        text_ids.append(min(fitting))
    return text_ids


def _no_one_text(wording: Wording, fits_several: bool, label: str) -> InputError:
    shown = " ".join(word for _, word in frozen(wording))[:80]
    quantity, verb = ("several", "have") if fits_several else ("none", "has")
    return InputError(
        f"{label}: {quantity} of the texts in {spell('words')} {verb} the words {shown!r} at these positions. "
        "Spell the words alike, with their punctuation, and give each text the id that the table has for it."
    )


def with_gaps(wordings: Mapping[str, Wording], lengths: Mapping[str, int]) -> tuple[pd.DataFrame, dict[str, list[int]]]:
    """The words table of texts of these lengths, and the positions in each whose word is not known."""
    rows = []
    missing: dict[str, list[int]] = {}
    for text_id, wording in wordings.items():
        for position in range(1, lengths[text_id] + 1):
            rows.append((text_id, position, wording.get(position, MISSING_WORD)))
            if position not in wording:
                missing.setdefault(text_id, []).append(position)
    return pd.DataFrame(rows, columns=["text_id", "word_index", "word"]), missing
