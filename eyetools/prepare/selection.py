"""The options that lay an experiment's design over a corpus: the trials to leave out, and the regions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..corpus import Corpus
from ..formats.source import TableSource
from ..messages import named_values, spell
from ..options import Pairs, option, option_group
from ..paths import user_path
from .display_changes import by_changes, checked_limit
from .exclusions import by_list, by_reader_means, by_values, trial_numbers, without_trials
from .regions import with_regions


@option_group
class Selection:
    """The trials to leave out, and the regions."""

    exclude: Pairs = option(
        None, "Trials to leave out, as in type=practice,filler or reader_id=s07.", "COLUMN=VALUES", repeat=True
    )
    exclude_readers: str | Sequence[str] | None = option(
        None, "Readers to leave out, by their mean over all their trials, as in accuracy<0.75.", "RULE", repeat=True
    )
    exclude_trials: TableSource | None = option(
        None,
        "A table of single trials to leave out, by reader_id and item, text_id or words, as inspect saves.",
        "FILE",
    )
    drop_bad_changes: float | None = option(
        None,
        "Drop trials whose display change was not triggered by a saccade across the boundary, came with a blink, or "
        "ended over this many ms into the next fixation.",
        "MS",
        kind=float,
    )
    regions: Pairs = option(
        None, "A named span of words, as in critical=start:end or spillover=end+1.", "NAME=FIRST:LAST", repeat=True
    )


def apply_selection(corpus: Corpus, selection: Selection) -> Corpus:
    """Leave out trials, and then name the regions."""
    corpus = _without_excluded(corpus, selection)
    return with_regions(corpus, selection.regions)


def _without_excluded(corpus: Corpus, selection: Selection) -> Corpus:
    values_by_column = _values_to_exclude(selection.exclude)
    reader_rules = selection.exclude_readers or []
    if isinstance(selection.exclude_readers, str):
        reader_rules = [selection.exclude_readers]
    trial_list = selection.exclude_trials
    longest_delay = selection.drop_bad_changes
    if not values_by_column and not reader_rules and trial_list is None and longest_delay is None:
        return corpus

    trials = trial_numbers(corpus)
    exclusions = [by_values(corpus, trials, column, values) for column, values in values_by_column.items()]
    exclusions += [by_reader_means(corpus, trials, str(rule)) for rule in reader_rules]
    if trial_list is not None:
        exclusions.append(by_list(corpus, trial_list))
    if longest_delay is not None:
        is_left = np.ones(len(trials), dtype=bool)
        for exclusion in exclusions:
            is_left &= ~exclusion.flags
        exclusions += by_changes(corpus, trials, checked_limit(longest_delay), is_left)
    corpus = without_trials(corpus, trials, exclusions)
    if isinstance(trial_list, str | Path):
        corpus = replace(corpus, files=(*corpus.files, user_path(trial_list)))
    return corpus


def _values_to_exclude(exclude: Pairs) -> dict[str, list[str]]:
    form = f"a column and its values, as in {spell('exclude', {'type': 'filler'})}"
    values_by_column: dict[str, list[str]] = {}
    for column, values in named_values(spell("exclude"), form, exclude):
        values_by_column.setdefault(column, []).extend(value.strip() for value in values.split(","))
    return values_by_column
